"""The request and the result of `improvements`."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field

from app.analysis import AnalysisRequest, AnalysisResult
from app.data.limits import MAX_STEPS
from app.data.schemas import Data
from app.options import Discounting, EstimatorName, IntervalName, Range, Resampling
from estimators.analyses.improve.results import HOLDOUT, Choice
from estimators.analyses.settings import Auto
from estimators.analyses.state_values.visits import Label
from estimators.diagnostics import Explanation, Reliability

_LOG: dict[str, Any] = {
    "step_per_trajectory": 1,
    "state": ["mild", "mild", "severe", "severe"] * 10,
    "action": ["rest", "drug", "rest", "drug"] * 10,
    "reward": [1, 0, 0, 1] * 10,
    "pscore": [0.5] * 40,
}


class ImprovementsRequest(Discounting, Resampling, AnalysisRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"data": _LOG, "random_state": 0}]})

    data: Data = Field(default_factory=Data, description="No target is needed, and none is read.")
    holdout: float = Field(
        HOLDOUT, gt=0, lt=1, description="The share of episodes kept back to value the policy."
    )
    estimator: EstimatorName | None = Field(
        None,
        description="How to value the policy; by default sm_sndr, or snpdis on a bandit log.",
    )
    n_step_pdis: Annotated[int, Field(ge=0, le=MAX_STEPS)] | Auto = Field(
        0, description="k: how many recent ratios follow the marginal weight."
    )
    ci: IntervalName | None = Field("bootstrap", description="The interval; null for none.")
    return_range: Range | None = Field(
        None, description="Bounds on an episode's discounted return: [low, high]."
    )


class ImprovementsResult(AnalysisResult):
    n_trajectories: int
    n_steps: int
    n_training_trajectories: int
    n_held_out_trajectories: int
    policy: list[Choice] = Field(description="One row for each state that training saw.")
    fallback: Literal["logging_policy"] = Field(description="What acts in any other state.")
    unseen_states: list[Label] = Field(description="Held-out states that training never saw.")
    fallback_share: float = Field(description="The share of held-out steps in those states.")
    n_sweeps: int = Field(description="Rounds of evaluation and improvement.")
    estimator: str
    value: float | None = Field(description="Of `policy` with its fallback, on held-out episodes.")
    lower: float | None
    upper: float | None
    std_error: float | None
    effective_sample_size: float | None
    reliability: Reliability
    reasons: list[str]
    explanations: list[Explanation] = Field(description="A sentence for each code in `reasons`.")
    behavior_value: float = Field(description="The whole log's own mean return.")
