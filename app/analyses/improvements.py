"""`improvements`: its request, and how it is planned."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from app.analyses.options import (
    Confounding,
    Discounting,
    EstimatorName,
    IntervalName,
    Preferring,
    Range,
    Resampling,
    settings_of,
)
from app.analysis import Analysis, AnalysisRequest, result_model
from app.data.limits import MAX_STEPS
from app.data.logs import load_log
from app.data.schemas import Data
from app.data.source import Source
from app.data.stored_fields import Wanted
from estimators import HOLDOUT, Auto, Improvement, Task, plan_improvement

_LOG: dict[str, Any] = {
    "step_per_trajectory": 1,
    "state": ["mild", "mild", "severe", "severe"] * 10,
    "action": ["rest", "drug", "rest", "drug"] * 10,
    "reward": [1, 0, 0, 1] * 10,
    "pscore": [0.5] * 40,
}


class ImprovementsRequest(Preferring, Discounting, Resampling, AnalysisRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"data": _LOG, "random_state": 0}]})

    data: Data = Field(default_factory=Data, description="No target is needed, and none is read.")
    holdout: float = Field(
        HOLDOUT,
        gt=0,
        lt=1,
        description="The share of episodes, or of clusters, kept back to value the policy.",
    )
    estimator: EstimatorName | None = Field(
        None,
        description="How to value the policy; by default sm_sndr, or snpdis on a bandit log.",
    )
    n_step_pdis: Annotated[int, Field(ge=0, le=MAX_STEPS)] | Auto = Field(
        0, description="k: how many recent ratios follow the marginal weight."
    )
    ci: IntervalName | None = Field("auto", description="The interval; null for none.")
    confounding: Confounding = 1.0
    return_range: Range | None = Field(
        None, description="Bounds on an episode's discounted return: [low, high]."
    )


def plan(request: ImprovementsRequest, source: Source, seed: int) -> Task[Improvement]:
    # A log that was written for another analysis may name a target, which plays no part here.
    log = load_log(source, request.data.logged(), Wanted(states=True))
    return plan_improvement(log, request.estimator, request.holdout, settings_of(request), seed)


IMPROVEMENTS = Analysis(
    "improvements",
    "improve",
    "Which greedy policy does the log suggest?",
    ImprovementsRequest,
    result_model("ImprovementsResult", Improvement),
    plan,
)
