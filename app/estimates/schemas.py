"""The request and the result of `estimates`."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field

from app.analysis import AnalysisRequest, AnalysisResult
from app.data.schemas import Data
from app.options import Estimating, EstimatorName
from estimators.analyses.value import Estimate, SpectrumRow
from estimators.diagnostics import Diagnostics
from estimators.nuisance import FitReport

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


class EstimatesResult(AnalysisResult):
    n_trajectories: int
    n_steps: int
    behavior_value: float = Field(description="The log's own mean return.")
    recommended: str | None = Field(description="The estimator to quote; null if none has a value.")
    recommended_reason: str
    estimates: list[Estimate]
    diagnostics: Diagnostics = Field(description="The measurements behind `reliability`.")
    fitted: list[FitReport] = Field(description="What was fitted, how, and how well.")
    bandwidth: list[float] | None = Field(description="The kernel's width in each dimension.")
    spectrum: list[SpectrumRow] = Field(description='Every setting that "auto" tried.')
