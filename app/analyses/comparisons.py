"""`comparisons`: its request, and how it is planned."""

from dataclasses import fields
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from app.analyses.options import Estimating, EstimatorName, Number, Preferring, settings_of
from app.analysis import Analysis, AnalysisRequest, result_model
from app.data.metrics import Metric, read_metrics, with_first_reward, with_segment
from app.data.policies import load_policies
from app.data.schemas import PolicyFields, SharedData
from app.data.source import Source
from app.data.stored_fields import Wanted
from estimators import CATALOGUE, MOST_METRICS, Comparison, Criteria, RankBy, Task, plan_comparison
from estimators.fields import MODELS

MAX_POLICIES = 1000

_LOG: dict[str, Any] = {
    "step_per_trajectory": 1,
    "action": [0, 1, 1, 0, 1, 0],
    "reward": [0, 1, 1, 1, 1, 0],
    "pscore": [0.5] * 6,
}
_METRICS: dict[str, Any] = {
    "clicks": {"reward": _LOG["reward"]},
    "basket": {"reward": [0, 20, 35, 15, 40, 0], "per": _LOG["reward"], "max_harm": 0.02},
}
_DEVICES: dict[str, Any] = {"segment": ["phone", "desktop"] * 3}
_POLICIES: dict[str, Any] = {
    "always 1": {"evaluation_policy_action": [1] * 6},
    "mostly 0": {"evaluation_policy_action_dist": [[0.8, 0.2]] * 6},
}


class ComparisonsRequest(Preferring, Estimating, AnalysisRequest):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"data": _LOG, "policies": _POLICIES, "random_state": 0},
                {
                    "data": _LOG,
                    "policies": _POLICIES,
                    "estimator": "pdis",
                    "rank_by": "cvar",
                    "level": 0.5,
                    "true_values": {"always 1": 0.9, "mostly 0": 0.5},
                },
                {
                    "data": {k: v for k, v in _LOG.items() if k != "reward"} | _DEVICES,
                    "policies": _POLICIES,
                    "baseline": "mostly 0",
                    "metrics": _METRICS,
                    "target_lift": 0.02,
                },
            ]
        }
    )

    data: SharedData = Field(default_factory=SharedData)
    policies: dict[str, PolicyFields] = Field(
        min_length=1,
        max_length=MAX_POLICIES,
        description="Each policy's name and its own fields, as arrays or names of stored columns."
        " A policy uses no stored column that it does not name.",
    )
    baseline: str | None = Field(
        None,
        description="The policy that gains are measured from, such as the one that is live now. By"
        " default it is the log's own mean, which mixes all the policies that made the log.",
    )
    metrics: Annotated[dict[str, Metric], Field(min_length=1, max_length=MOST_METRICS)] | None = (
        Field(
            None, description="In place of `data.reward`: each metric by name. The first decides."
        )
    )
    target_lift: Annotated[float, Field(ge=1e-9, le=1e9)] | None = Field(
        None, description="The relative gain worth finding, for `episodes_needed`: 0.02 is 2%."
    )
    estimator: EstimatorName | None = Field(
        None, description="One for all policies. By default, each gets the best for it."
    )
    rank_by: RankBy = Field(
        "value",
        description="The value, its interval's lower end, or the return's quantile or CVaR.",
    )
    level: float = Field(
        Criteria.level, gt=0, le=1, description="The level of the quantile or CVaR."
    )
    true_values: dict[str, Number] | None = Field(
        None, description="Every policy's true value, where known. Each estimator is then scored."
    )
    true_behavior_value: Number | None = Field(
        None, description="The logging policy's true value; the log's mean return by default."
    )
    safety_threshold: Number | None = Field(
        None, description="The least value that is safe; the logging policy's by default."
    )
    scored_estimators: Annotated[list[EstimatorName], Field(min_length=1)] | None = Field(
        None, description="The estimators to score. By default, those that all policies allow."
    )


def plan(request: ComparisonsRequest, source: Source, seed: int) -> Task[Comparison]:
    settings = settings_of(request)
    criteria = Criteria(**{field.name: getattr(request, field.name) for field in fields(Criteria)})
    names = [*filter(None, [request.estimator]), *(request.scored_estimators or ())]
    scores_all = request.true_values is not None and request.scored_estimators is None
    rows, others = [CATALOGUE[name] for name in names], request.estimator is None or scores_all
    wanted = Wanted(rows, MODELS if others else (), settings.fit.pscore)
    data = with_first_reward(source, request.data, request.metrics)
    log, policies = load_policies(source, data, request.policies, wanted)
    metrics, log = read_metrics(source, request.metrics), with_segment(source, data, log)
    return plan_comparison(log, policies, request.estimator, settings, criteria, seed, metrics)


COMPARISONS = Analysis(
    "comparisons",
    "compare",
    "Which of these policies is best, and does it beat the baseline?",
    ComparisonsRequest,
    result_model("ComparisonsResult", Comparison),
    plan,
)
