"""`estimates`: its request, and how it is planned."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from app.analyses.options import Estimating, EstimatorName, settings_of
from app.analysis import Analysis, AnalysisRequest, result_model
from app.data.logs import load_log
from app.data.schemas import Data
from app.data.source import Source
from app.data.stored_fields import Wanted
from estimators import CATALOGUE, Evaluation, Task, plan_estimate
from estimators.fields import GROUPS, LOGGER_RULE, MODELS, RULE

_LOG: dict[str, Any] = {
    "step_per_trajectory": 2,
    "action": [0, 1, 1, 0],
    "reward": [1, 0, 0, 2],
    "pscore": [0.5, 0.5, 0.5, 0.5],
    "evaluation_policy_action_dist": [[0.8, 0.2], [0.5, 0.5], [0.8, 0.2], [0.75, 0.25]],
}
_MODELS: dict[str, Any] = {
    "state_action_value_prediction": [[1.5, 1.0], [0.5, 0.1], [1.5, 1.0], [1.8, 0.2]],
    "state_marginal_importance_weight": [1, 1.6, 1, 0.4],
}


class EstimatesRequest(Estimating, AnalysisRequest):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"data": _LOG, "estimators": ["snpdis"], "random_state": 0},
                {"data": _LOG | _MODELS, "estimators": ["sm_sndr"], "gamma": 0.9, "n_step_pdis": 1},
            ]
        }
    )

    data: Data = Field(default_factory=Data)
    estimators: Annotated[list[EstimatorName], Field(min_length=1)] | None = Field(
        None, description="By default, those that the data allows."
    )


def plan(request: EstimatesRequest, source: Source, seed: int) -> Task[Evaluation]:
    settings, names = settings_of(request), request.estimators
    rows = [CATALOGUE[name] for name in names or ()]
    wanted = Wanted(rows, () if names else MODELS, settings.fit.pscore)
    log = load_log(source, request.data, wanted)
    # Groups that only a stored column gives must not cost an older request its rows.
    brief = log.groups is None or bool(request.data.model_fields_set & {GROUPS, RULE, LOGGER_RULE})
    return plan_estimate(log, names, settings, seed, brief)


ESTIMATES = Analysis(
    "estimates",
    "estimate",
    "What is this policy worth?",
    EstimatesRequest,
    result_model("EstimatesResult", Evaluation),
    plan,
)
