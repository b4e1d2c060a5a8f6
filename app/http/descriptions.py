"""What the API's own page says of the fields that do not describe themselves.

Many rows share a field, such as `reliability` or the ends of an interval, so each is described once
here: as `Schema.field` where that schema gives it a meaning of its own, and else as `field`.
"""

from typing import Any

Json = dict[str, Any]

# By the end of a field's name. The rest of the name is the number that it is about.
_SUFFIXES = {
    "lower": "The lower end of the interval of `{}`; null if there is none, or nothing bounds it.",
    "upper": "The upper end of the interval of `{}`; null if there is none, or nothing bounds it.",
    "std_error": "The standard error of `{}`.",
    "reliability": "How far to trust `{}`: `ok`, `caution` or `unreliable`.",
    "reasons": "Stable codes for what lowered the reliability of `{}`.",
}
# A checkpoint is sent back as it came, so its parts are not described one by one.
_OPAQUE = (
    "Checkpoint",
    "SavedTable",
    "Support",
    "WholeLog",
    "Outcomes",
    "Weighty",
    "Masses",
    "Longest",
    "Sample",
)
_KEPT = "Part of a checkpoint, to be sent back unchanged."

_FIELDS = {
    # Requests
    "data": "The log: inline arrays or, with `dataset_id`, the names of stored columns.",
    "action_type": "Whether an action is one of a set, or a number such as a dose.",
    "from": "The least value to keep.",
    "to": "The greatest value to keep.",
    "exactly": "The values to keep.",
    "checkpoint": "The `checkpoint` of the earlier result.",
    "limit": "The most items to give.",
    "offset": "How many items to skip.",
    "job_id": "The job's `id`.",
    "id": "The dataset's id, or a name that leads to it.",
    # Every analysis
    "random_state": "The seed. The same request with this seed gives the same numbers.",
    "n_trajectories": "The episodes that were read.",
    "n_steps": "The steps that were read, over all episodes.",
    "estimator": "The estimator's name. `GET /v1/estimators` explains those of a value.",
    "value": "The estimate; null where it is undefined, and `reasons` then says why.",
    "guarantee": "Whether the interval holds its level at any size of log, or only as that grows.",
    "effective_sample_size": "(Σ W)² / Σ W²: how many equally weighted units would say as much.",
    "reliability": "How far to trust it: `ok`, `caution` or `unreliable`.",
    "reasons": "Stable codes for what lowered `reliability`. `explanations` puts them in words.",
    "explanations": "A sentence for each code in `reasons`.",
    "n_empty_resamples": "The resamples in which some step had no weight; null if none was drawn.",
    "n_step_pdis": "k, the number of recent ratios that was used, where it applies.",
    "threshold": "λ, the limit on the weights that was used, where it applies.",
    "policy": "The policy's name, as in the request.",
    "state": "The state, as the log names it.",
    "action": "The action, as the log names it.",
    "code": "A stable name for the reason.",
    "Explanation.reliability": "The best reliability that a row with this reason can have.",
    "Explanation.message": "The cause, and what to do about it.",
    # Estimates
    "estimates": "One row for each estimator.",
    "recommended_reason": "Why that estimator is the one to quote.",
    "Estimate.value": "The target's expected discounted return; null where it is undefined.",
    "Estimate.mean": "The mean of the resampled values, or the value itself if none was drawn.",
    "steps": "The weights at each step, or at 100 of them.",
    "step": "The step's place in its episode, counted from 0.",
    "worst_step": "The step with the least effective sample size, counted from 0.",
    "mean_weight": "The mean weight, which should be near 1.",
    "pareto_k": "The Pareto index of the weights' tail. Above 0.7, larger ones are likely unseen.",
    "largest_episodes": "The episodes with the most weight.",
    "episode": "Its `trajectory_id`, its `cluster_id` if there are clusters, or its place from 0.",
    "share": "Its part of the total weight.",
    "n_zero_weights": "The episodes with no weight.",
    "weight_histogram": "The weights, in bins that are equally wide on a log scale.",
    "WeightBin.lower": "The bin's least weight, as a multiple of the mean weight.",
    "WeightBin.upper": "The bin's greatest weight, as a multiple of the mean weight.",
    "WeightBin.episodes": "The episodes in the bin.",
    "mean_ratio": "The mean of π / `pscore` over all steps. Untried actions take it below 1.",
    "unsupported_mass": "The target's mass, at an average step, on actions that are never logged.",
    "largest_possible_ratio": "The most that one step could multiply a weight by, if known.",
    "model_residual": "What `sndr` adds to the model's value: near 0 for a right Q̂.",
    "lowest_return": "The lowest logged return.",
    "highest_return": "The highest logged return.",
    "disagreement": "The largest gap between two rows that are otherwise `ok`, in standard errors.",
    "parameter": "The setting that was searched.",
    "setting": "The value of it that was tried.",
    "chosen": "Whether this is the value that was used.",
    # Fitted models
    "field": "The field that was fitted.",
    "method": "The kind of model.",
    "folds": "The folds of episodes that it was cross-fitted on.",
    "details": "How the model was set up, in words.",
    "score": "Its error on held-out episodes. Lower is better.",
    "baseline_score": "The error of a model that ignores states and actions.",
    "score_meaning": "What the two scores measure.",
    "unseen_share": "For a table: the share of rows whose state no other fold holds.",
    # Comparisons
    "rank_by": "What the policies are ranked by.",
    "rank": "1 for the best. Equal policies share a rank.",
    "behavior_lower": _SUFFIXES["lower"].format("behavior_value"),
    "behavior_upper": _SUFFIXES["upper"].format("behavior_value"),
    "difference": "The gain over the baseline. The gains' intervals all hold at once.",
    "probability_best": "The share of resamples in which it ranks first.",
    "decision": "Whether its mean return is shown to be `better` or `worse`, or is `undecided`.",
    "undecided_because": "Why there is no decision; null if there is one.",
    "RankedPolicy.risk": "Its quantile or CVaR, if the ranking is by one.",
    "true_value": "Its entry of `true_values`.",
    "mean_squared_error": "The mean, over policies, of the squared gap to the true value.",
    "rank_correlation": "Spearman's correlation of the estimates with the true values.",
    "EstimatorScore.regret": "The best true value, less that of the policy ranked first.",
    "type_i_error_rate": "The share of safe policies that were estimated as unsafe.",
    "type_ii_error_rate": "The share of unsafe policies that were estimated as safe.",
    "n_undefined": "The policies for which the estimator has no value.",
    "k": "How many of the highest-ranked policies are taken.",
    "best": "The highest true value among them.",
    "worst": "The lowest true value among them.",
    "TopK.mean": "The mean of their true values.",
    "TopK.std": "The standard deviation of their true values; null for one policy.",
    "TopK.regret": "The best true value of all, less `best`.",
    "safety_violation_rate": "The share of them that lie below the safety threshold.",
    "sharpe_ratio": "The gain of `best` over the logging policy, or 0, divided by `std`.",
    # Distributions
    "distributions": "One entry for each estimator.",
    "Distribution.mean": "The mean of the return.",
    "variance": "The variance of the return.",
    "interquartile_range": "The return's upper quartile less its lower one.",
    "Distribution.risk": "The quantile and the CVaR at each level.",
    "level": "The share of episodes that the row is about.",
    "quantile": "The least return at which the CDF reaches `level`.",
    "cvar": "The mean of the worst `level` of returns.",
    "cdf": "The cumulative distribution of the return, with a band that holds all of it at once.",
    "return": "A return at which the CDF steps.",
    "probability": "The chance of this return or less.",
    "CdfRow.lower": "The band's lower edge, from this return up to the next row's.",
    "CdfRow.upper": "The band's upper edge, from this return up to the next row's.",
    "upper_below": "The band's upper edge below the first row. Its lower edge there is 0.",
    "n_returns": "How many steps the CDF has.",
    "cdf_thinned": "Whether `cdf` lists only some of them. The statistics come from all.",
    "model": "Where the model of the return came from; null if the estimator uses none.",
    # State values
    "gamma": "The discount.",
    "visit": "Whether an episode's first visit to a state counts, or every one.",
    "states": "One row for each logged state.",
    "visits": "The visits that were counted.",
    "episodes": "The episodes that those visits fall in.",
    "clusters": "The independent units that those visits fall in.",
    "ordinary": "Σ W G / visits, of the return G from a visit on. Unbiased, but can vary wildly.",
    "behavior_value": "What the logging policy earned from the same visits, to hold `weighted`"
    " against. Null if `previous` did not keep it.",
    "weighted": "Σ W G / Σ W, of the return G from a visit on. The one to quote.",
    # Improvements and expectations
    "n_training_trajectories": "The episodes that the policy was learned on.",
    "n_held_out_trajectories": "The other episodes, on which it was valued.",
    "Choice.visits": "The training steps that took this action in this state.",
    "n_actions_tried": "The actions that training saw in this state.",
    "n_samples": "The draws that were read.",
    # Datasets, jobs and the service
    "items": "The items, newest first where they have a date.",
    "created_at": "When it was accepted.",
    "n_rows": "How many rows it has.",
    "columns": "Its columns, in the file's order.",
    "type": "What its cells hold.",
    "fault": "Why it cannot be read as numbers; null if it can.",
    "Fault.message": "What is wrong there.",
    "Job.id": "What the routes under `/v1/jobs` take.",
    "analysis": "The analysis that it runs.",
    "Job.status": "Where it stands. The last three are final.",
    "progress": "The share of the work that is done.",
    "finished_at": "When it ended.",
    "Problem.title": "The name of the HTTP status.",
    "Problem.status": "The HTTP status.",
    "Health.status": "Always `ok`. A fault is an error reply.",
    "EstimatorList.estimators": "Every estimator of a policy's value.",
    "EstimatorInfo.name": "What a request calls it.",
    "EstimatorInfo.title": "What the literature calls it.",
    "inputs": "The fields of `data` that it reads.",
    "settings": "The settings that bear on it.",
    "self_normalized": "Whether it divides by the sum of the weights, in place of their count.",
    "assumptions": "What must hold for it to be right.",
    "reference": "Where it was published.",
}


def describe(document: Json) -> None:
    """Fill in each field and parameter that has no description."""
    for title, schema in document["components"]["schemas"].items():
        for name, field in schema.get("properties", {}).items():
            if not field.get("description") and (text := _meaning(title.partition("-")[0], name)):
                field["description"] = text
    for operations in document["paths"].values():
        for operation in operations.values():
            for parameter in operation.get("parameters", ()):
                if not parameter.get("description") and parameter["name"] in _FIELDS:
                    parameter["description"] = _FIELDS[parameter["name"]]


def _meaning(schema: str, name: str) -> str | None:
    if schema in _OPAQUE:
        return _KEPT
    if text := _FIELDS.get(f"{schema}.{name}", _FIELDS.get(name)):
        return text
    for suffix, text in _SUFFIXES.items():
        if name == suffix or name.endswith(f"_{suffix}"):
            return text.format(name.removesuffix(suffix).rstrip("_") or "value")
    return None
