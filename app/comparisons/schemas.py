"""The request and the result of `comparisons`."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, model_validator
from pydantic_core import PydanticCustomError

from app.analysis import AnalysisRequest, AnalysisResult
from app.data.arrays import Matrix
from app.data.schemas import LoggedFields, PolicyFields, about
from app.options import Estimating, EstimatorName, Number
from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.results import (
    EstimatorScore,
    PolicyFit,
    RankBy,
    RankedPolicy,
    TopK,
)
from estimators.diagnostics import Explanation

MAX_POLICIES = 1000
MAX_NAME_LENGTH = 200

_LOG: dict[str, Any] = {
    "step_per_trajectory": 1,
    "action": [0, 1, 1, 0, 1, 0],
    "reward": [0, 1, 1, 1, 1, 0],
    "pscore": [0.5] * 6,
}
_POLICIES: dict[str, Any] = {
    "always 1": {"evaluation_policy_action": [1] * 6},
    "mostly 0": {"evaluation_policy_action_dist": [[0.8, 0.2]] * 6},
}


class SharedData(LoggedFields):
    """The log that all policies share. With `dataset_id`, an omitted field is the stored column of
    that name.
    """

    state_action_value_prediction: Matrix | None = about(
        "Only for one-step episodes with discrete actions, where it is the same for every policy:"
        " the predicted reward of each action, (N, A)."
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_policy_fields(cls, data: Any) -> Any:
        for name in data if isinstance(data, dict) else ():
            if name in PolicyFields.model_fields and name not in cls.model_fields:
                message = "{name} describes one policy, so it belongs in its entry of policies"
                raise PydanticCustomError("misplaced", message, {"name": name})
        return data


class ComparisonsRequest(Estimating, AnalysisRequest):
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
    estimator: EstimatorName | None = Field(
        None, description="One for all policies. By default, the best that all of them allow."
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


class ComparisonsResult(AnalysisResult):
    n_trajectories: int
    n_steps: int
    estimator: str
    rank_by: RankBy
    behavior_value: float = Field(description="The log's own mean return.")
    behavior_lower: float | None
    behavior_upper: float | None
    behavior_risk: float | None = Field(description="The log's own quantile or CVaR, if ranked so.")
    recommended: str | None = Field(
        description="The highest-ranked policy whose decision is `better` and, if ranked by risk,"
        " whose risk is no lower than the logging policy's. Null if there is none."
    )
    policies: list[RankedPolicy] = Field(description="Best first.")
    explanations: list[Explanation] = Field(description="A sentence for each code in `reasons`.")
    fitted: list[PolicyFit] = Field(description="What was fitted for each policy, and how well.")
    safety_threshold: float | None = Field(description="Null without `true_values`.")
    estimator_scores: list[EstimatorScore] = Field(description="Empty without `true_values`.")
    top_k: list[TopK] = Field(description="Empty without `true_values`.")
