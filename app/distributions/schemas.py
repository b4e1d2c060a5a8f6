"""The request and the result of `distributions`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import ConfigDict, Field

from app.analysis import AnalysisRequest, AnalysisResult, Schema
from app.data.arrays import Labels, Vector
from app.data.schemas import Data
from app.options import Resampling, Weighting
from estimators.analyses.distribution.catalogue import (
    CDF_ESTIMATORS,
    DEFAULT_CDF_ROWS,
    DEFAULT_LEVELS,
)
from estimators.analyses.distribution.results import Distribution
from estimators.diagnostics import Explanation
from estimators.nuisance import FitReport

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


class DistributionsRequest(Weighting, Resampling, AnalysisRequest):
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
        list(DEFAULT_LEVELS),
        min_length=1,
        max_length=MAX_LEVELS,
        description="The probabilities at which to give the quantile and the CVaR.",
    )
    return_model: ReturnModel | None = Field(
        None, description="By default it is fitted from `state` or `state_features`."
    )
    ci: Literal["bootstrap"] | None = Field("bootstrap", description="null for points only.")
    max_cdf_rows: int = Field(
        DEFAULT_CDF_ROWS,
        ge=2,
        le=MAX_CDF_ROWS,
        description="The most `cdf` rows an estimator lists. The statistics do not depend on it.",
    )


class DistributionsResult(AnalysisResult):
    n_trajectories: int
    n_steps: int
    behavior_value: float = Field(description="The log's own mean return.")
    recommended: str | None = Field(description="The estimator to read first.")
    distributions: list[Distribution]
    explanations: list[Explanation] = Field(description="A sentence for each code in `reasons`.")
    fitted: list[FitReport] = Field(description="What was fitted, how, and how well.")
    bandwidth: list[float] | None = Field(description="The kernel's width in each dimension.")
