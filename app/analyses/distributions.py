"""`distributions`: its request, and how it is planned."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import ConfigDict, Field

from app.analyses.options import Preferring, Resampling, Weighting, settings_of
from app.analysis import Analysis, AnalysisRequest, Schema, result_model
from app.data.arrays import Labels, Vector
from app.data.logs import load_log
from app.data.schemas import Data
from app.data.source import Source
from app.data.stored_fields import Wanted
from estimators import CDF_ESTIMATORS, Asked, Distributions, Log, Task, plan_distributions
from estimators.fields import STATES, VALUES

if TYPE_CHECKING:
    CdfName = str
else:
    CdfName = Literal[*CDF_ESTIMATORS]

MAX_LEVELS = 200
MAX_CDF_ROWS = 100_000

_LOG: dict[str, Any] = {
    "step_per_trajectory": 1,
    "state": [0, 0, 0, 0, 0, 0, 0, 0],
    "action": [0, 0, 0, 0, 1, 1, 1, 1],
    "reward": [1, 1, 1, 1, -4, 3, 3, 3],
    "pscore": [0.5] * 8,
    "evaluation_policy_action_dist": [[0.2, 0.8]] * 8,
}
_MODEL: dict[str, Any] = {
    "state": [0, 0, 0],
    "action": [0, 1, 1],
    "value": [1, -4, 3],
    "probability": [1, 0.25, 0.75],
}


class ReturnModel(Schema):
    """A model of the target's discounted return from the first step, with one row an outcome."""

    state: Labels = Field(description="The first state, named as in `data.state`.")
    action: Labels | None = Field(
        None,
        description="The first action, named as in `data.action`. If omitted, the model is of the"
        " return when the target chooses it.",
    )
    value: Vector = Field(description="A return.")
    probability: Vector = Field(description="Its chance. Those of a state and action sum to 1.")


class DistributionsRequest(Preferring, Weighting, Resampling, AnalysisRequest):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {"data": _LOG, "estimators": ["cdf_sntis"], "levels": [0.25], "random_state": 0},
                {"data": _LOG, "return_model": _MODEL, "ci": None},
            ]
        }
    )

    data: Data = Field(default_factory=Data)
    estimators: Annotated[list[CdfName], Field(min_length=1)] | None = Field(
        None, description="By default, those that the data allows."
    )
    levels: list[Annotated[float, Field(gt=0, le=1)]] = Field(
        list(Asked.levels),
        min_length=1,
        max_length=MAX_LEVELS,
        description="The probabilities at which to give the quantile and the CVaR.",
    )
    return_model: ReturnModel | None = Field(
        None, description="By default it is fitted from `state` or `state_features`."
    )
    ci: Literal["auto", "bootstrap"] | None = Field("auto", description="null for points only.")
    max_cdf_rows: int = Field(
        Asked.max_cdf_rows,
        ge=2,
        le=MAX_CDF_ROWS,
        description="The most `cdf` rows an estimator lists. The statistics do not depend on it.",
    )


def plan(request: DistributionsRequest, source: Source, seed: int) -> Task[Distributions]:
    log, model = _log(request, source), request.return_model
    table = _table(model, source) if model else None
    asked = Asked(levels=request.levels, return_model=table, max_cdf_rows=request.max_cdf_rows)
    return plan_distributions(log, request.estimators, settings_of(request), asked, seed)


def _log(request: DistributionsRequest, source: Source) -> Log:
    """The log, with the stored states, or else Q̂, only if an estimator can use them."""
    modelled = any(CDF_ESTIMATORS[name].model for name in request.estimators or CDF_ESTIMATORS)
    direct = "cdf_dm" in (request.estimators or ())
    needs_states = bool(direct or request.return_model or (request.fit and request.fit.pscore))
    has_states = source.named(request.data, STATES).keys() & STATES
    optional = ["state" if has_states else VALUES] * modelled
    return load_log(source, request.data, Wanted(optional=optional, states=needs_states))


def _table(model: ReturnModel, source: Source) -> dict[str, Any]:
    readers = {"state": "labels", "action": "labels", "value": "numbers", "probability": "numbers"}
    return {
        name: source.read(f"return_model.{name}", value, readers[name])
        for name, value in model
        if value is not None
    }


DISTRIBUTIONS = Analysis(
    "distributions",
    "distribution",
    "How is its return spread, and how bad is the tail?",
    DistributionsRequest,
    result_model("DistributionsResult", Distributions),
    plan,
)
