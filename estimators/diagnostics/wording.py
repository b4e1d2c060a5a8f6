"""What each code of a verdict means, and what to do about it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from estimators.data.design import Design
from estimators.diagnostics.rules import SEVERITY, Reliability, verdict


class Wording(NamedTuple):
    """An empty part leaves the usual one as it is."""

    cause: str = ""
    advice: str = ""


Wordings = Mapping[str, Wording]

_USUAL = {
    "no_overlap": Wording(
        "No logged episode follows the target policy to the end",
        "evaluate a target closer to the logging policy, or log more exploration",
    ),
    "target_counts_from_1": Wording(
        "The target seems to count its actions from 1, and the log from 0",
        "subtract 1 from evaluation_policy_action",
    ),
    "pscore_of_one_action": Wording(
        "pscore seems to be the chance of one action in every row, such as that of treatment",
        "where the other action was taken, give 1 minus it",
    ),
    "log_counts_from_1": Wording(
        "The log seems to count its actions from 1, and the target from 0",
        "add 1 to evaluation_policy_action",
    ),
    "unsupported_actions": Wording(
        "The target takes actions that the log never tries, so no estimator can know what they"
        " earn",
        "check pscore, restrict the target to the logged actions, or log those actions",
    ),
    "overflow": Wording(
        "The weights are too large for floating point",
        "use a self-normalised estimator",
    ),
    "zero_denominator": Wording(
        "The ratio has no value, since its denominator is estimated at 0",
        "log more, or compare the numerator alone",
    ),
    "out_of_range": Wording(
        "The value is too large or too small for floating point",
        "read log_normalizing_constant, or rescale a density",
    ),
    "endless_episodes": Wording(
        "From some states the learned policy is never seen to end an episode, so no logged"
        " episode can show what it earns there",
        "log episodes that are cut at a time limit",
    ),
    "too_few_episodes": Wording(
        "There are too few episodes to tell signal from chance",
        "log more",
    ),
    "dominant_episode": Wording(
        "One episode holds much of the weight, so the estimate is largely its outcome",
        "check its pscore, and if that is right, log more episodes like it",
    ),
    "collapsed_weights": Wording(
        "The weight rests on a handful of episodes",
        "evaluate a target closer to the logging policy, use marginal weights, or log many more"
        " episodes",
    ),
    "impossible_value": Wording(
        "The estimate lies outside any possible return",
        "use a self-normalised estimator, and check the model if there is one",
    ),
    "invalid_weights": Wording(
        "The weights must average 1 and are far from it",
        "check that pscore is the chance that the logging policy gave the logged action, and"
        " check any marginal weights",
    ),
    "unbalanced_weights": Wording(
        "The weights favour some times, states or model predictions over others, which true ones"
        " cannot",
        "give each row the pscore that held at its time and state. Check that the state was"
        " recorded before the action, and that neither Q̂ nor the target was fitted on these rows",
    ),
    "selective_dropout": Wording(
        "Episodes were cut short for how they were going, so those that remain cannot stand for"
        " them",
        "mark leaving as terminated, with the reward that it deserves, or ask for a horizon that"
        " nearly all episodes reach",
    ),
    "contradicted_model": Wording(
        "The logged rewards contradict the model's value",
        "quote a doubly robust estimate, or mend the model",
    ),
    "contradicted_marginal_weights": Wording(
        "Per-decision weights give a clearly different answer, so the marginal weights are wrong"
        " or the state hides something",
        "raise n_step_pdis, or quote sndr or snpdis",
    ),
    "contradicted_assumption": Wording(
        "Weights that assume less give a clearly different answer, so a reward depends on more of"
        " the list, or of the action, than this estimator weighs",
        "quote sntis for a ranking, and sndr or snpdis for groups",
    ),
    "unlike_loggers": Wording(
        "The loggers' mixture misjudges what one of them earned, so they met unlike contexts or"
        " times, or a column of logger_pscore is wrong",
        "give logger_id and each row's own pscore, without logger_pscore",
    ),
    "contradicted_process": Wording(
        "True ratios give a clearly different answer from the model of the process, so the state"
        " hides something that the policies or the rewards depend on",
        "add it to the state",
    ),
    "changing_process": Wording(
        "Rewards, moves or the target change with the step, but the model takes all steps as alike",
        "put the step into the state, or ask for a horizon that the episodes reach",
    ),
    "leaves_the_log": Wording(
        "The target often comes to states or actions unlike any in the log, where the model can"
        " only guess",
        "log episodes that get there, or ask for a shorter horizon",
    ),
    "uneven_censoring": Wording(
        "Episodes that were cut short took other actions than the rest, as when the logger changed"
        " with the date, so the logging policy's value is that of the complete ones",
        "name a policy as the baseline",
    ),
    "hidden_state": Wording(
        "The model's errors last from step to step, so the state hides something, which the target"
        " may change",
        "add it to the state, such as a trait of the user or what was done before",
    ),
    "uncertain_fit": Wording(
        "Models that fit the log about equally well may give clearly different values",
        "go by the interval, and log more episodes closer to the target",
    ),
    "inconsistent_model": Wording(
        "The predicted state values are not the target's average of the predicted action values,"
        " which biases a doubly robust estimate",
        "compute both from one model",
    ),
    "large_bias": Wording(
        "Trading variance for bias has moved the estimate by more than its standard error",
        "loosen the threshold, or quote sndr or snpdis",
    ),
    "dependent_gains": Wording(
        "Episodes that share a column's value gain alike from the policy, so the gain's interval is"
        " far too narrow",
        "give their user or site as cluster_id",
    ),
    "actions_by_period": Wording(
        "The actions come in long spells, which differ in their returns, so the spells are the"
        " independent units and the interval is far too narrow",
        "give each period, user or site as cluster_id. If each row had its own draw, and the file"
        " is sorted within groups such as countries, give those as state or segment",
    ),
    "dependent_episodes": Wording(
        "Episodes that follow each other, or share a column's value, have alike returns, so they"
        " are not independent and the interval is too narrow",
        "give their user, site or period as cluster_id",
    ),
    "wide_interval": Wording(
        "The interval spans over two standard deviations of the logged returns, so it says little",
        "evaluate a target closer to the logging policy, or log more",
    ),
    "few_episodes": Wording(
        "With so few episodes an interval is only approximate",
        "log more",
    ),
    "low_effective_sample_size": Wording(
        "Few episodes carry most of the weight, so the interval is only approximate",
        "log more, or use empirical_likelihood or betting with a return_range",
    ),
    "some_unsupported_actions": Wording(
        "The target now and then takes actions that the log never tries, so what they earn is"
        " unknown",
        "restrict the target to the logged actions",
    ),
    "heavy_tail": Wording(
        "The weights have a heavy tail, so larger ones are likely still unseen",
        "state a return_range, or evaluate a target closer to the logging policy",
    ),
    "extreme_returns": Wording(
        "A few returns dwarf the rest, so far larger ones are likely still unseen, and the mean may"
        " lie beyond the interval",
        "check the largest rewards for errors, cap them in the log, or log many more episodes",
    ),
    "unconfirmed_weights": Wording(
        "Somewhere in the log, pscore is wrong or the target takes actions that are never tried,"
        " and this row's visits cannot show that it is spared",
        "check pscore, and restrict the target to the logged actions",
    ),
    "mean_weight_off": Wording(
        "The weights must average 1 and miss it by more than chance explains",
        "check pscore. If it is right, large weights are still unseen, which the default interval"
        " allows for",
    ),
    "rare_outcomes": Wording(
        "A few episodes with rare rewards or large weights decide the interval's width",
        "log more, or use the default interval",
    ),
    "thin_tail": Wording(
        "Few episodes lie beyond this level, so its intervals are rough, and an end that the log"
        " cannot bound is left out",
        "ask for a level nearer 0.5, or log more",
    ),
    "no_variation": Wording(
        "The episodes show no variation, so nothing tells of outcomes not yet seen",
        "unless the return is constant by design, state a return_range",
    ),
    "beyond_logged_returns": Wording(
        "The estimate lies beyond every logged return, so it is an extrapolation",
        "confirm it with a log made closer to the target",
    ),
    "unconfirmed_model": Wording(
        "The value carries the model's own error, and the log cannot show that error to be small",
        "quote a doubly robust estimate",
    ),
    "unconfirmed_marginal_weights": Wording(
        "The value takes the marginal weights as right, and the log cannot show that they are",
        "compare with a larger n_step_pdis, or with sndr or snpdis",
    ),
    "unconfirmed_assumption": Wording(
        "The value takes a reward to depend on only some of a list's slots, or on the action's"
        " group alone, and the log cannot show that it does",
        "go by the default interval, and log more exploration",
    ),
    "possible_bias": Wording(
        "This estimator trades variance for a bias, and the log cannot show that bias to be small",
        "compare with sndr or snpdis",
    ),
    "smoothed_actions": Wording(
        "A kernel blurs the target's actions, which biases the value",
        "see how the estimate moves with a smaller bandwidth",
    ),
    "fitted_pscore": Wording(
        "The logging policy was fitted, which is right only if the state holds all that it acted"
        " on",
        "record pscore when logging",
    ),
    "estimators_disagree": Wording(
        "Estimators that should agree do not, so an input is likely wrong",
        "check pscore and the model",
    ),
    "empty_resamples": Wording(
        "In some resamples no episode followed the target, so the interval rests on a few episodes",
        "log more of them",
    ),
    "few_resamples": Wording(
        "So few resamples make the interval too narrow",
        "raise n_bootstrap_samples",
    ),
    "value_range_exceeded": Wording(
        "Some episode's value lies outside value_range, so the interval has no finite-sample"
        " guarantee",
        "widen the range",
    ),
    "return_range_exceeded": Wording(
        "Some logged return lies outside return_range",
        "widen the range, or check the rewards and gamma",
    ),
}
_FINER = "log more clusters or, if they are independent too, name finer ones"
# Where the units are clusters, more episodes of the same clusters are no mend.
_OF_CLUSTERS = {
    "too_few_episodes": Wording("There are too few clusters to tell signal from chance", _FINER),
    "few_episodes": Wording("With so few clusters the interval is only approximate", _FINER),
    "dominant_episode": Wording(
        "One cluster holds much of the weight, so the estimate is largely its outcome",
        f"check its pscore, and {_FINER}",
    ),
    "collapsed_weights": Wording("The weight rests on a handful of clusters", _FINER),
    "low_effective_sample_size": Wording(
        "Few clusters carry most of the weight, so the interval is only approximate", _FINER
    ),
    "rare_outcomes": Wording("A few large or unusual clusters decide the interval's width", _FINER),
    "thin_tail": Wording(
        "Few clusters lie beyond this level, so its intervals are rough, and an end that the log"
        " cannot bound is left out"
    ),
}


@dataclass(frozen=True)
class Explanation:
    """What a code means, and the reliability that it leaves at best."""

    code: str
    reliability: Reliability
    message: str


def explain(
    codes: Iterable[str], design: Design | None = None, own: Wordings | None = None
) -> list[Explanation]:
    """One sentence for each distinct code, the gravest first. An analysis that lacks some of the
    usual remedies gives its `own` words.
    """
    layers = [_OF_CLUSTERS if design and design.clustered else {}, own or {}, _USUAL]

    def message(code: str) -> str:
        found = [layer[code] for layer in layers if code in layer]
        cause, advice = (next(filter(None, parts)) for parts in zip(*found, strict=True))
        return f"{cause}: {advice}."

    return [Explanation(code, SEVERITY[code], message(code)) for code in verdict(codes).reasons]


def advised(**advice: str) -> dict[str, Wording]:
    return {code: Wording(advice=text) for code, text in advice.items()}


REASONS = {row.code: row for row in explain(SEVERITY)}

_MORE = "log more episodes"
_CLOSER = "evaluate a target closer to the logging policy, or log many more episodes"
# For the analyses that have no marginal weights, and few kinds of interval.
WITH_FEW_REMEDIES = advised(
    few_episodes=_MORE,
    rare_outcomes=_MORE,
    no_variation="unless the return is constant by design, log more episodes",
    invalid_weights="check that pscore is the logging policy's chance of the logged action",
    collapsed_weights=_CLOSER,
    low_effective_sample_size=_CLOSER,
    heavy_tail=_CLOSER,
    mean_weight_off="check pscore, and if it is right, log more episodes",
)
