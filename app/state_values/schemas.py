"""The request and the result of `state-values`."""

from typing import Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ModelWrapValidatorHandler,
    ValidationError,
    model_validator,
)
from pydantic_core import PydanticCustomError

from app.analysis import AnalysisRequest, AnalysisResult
from app.data.schemas import Data
from app.options import Discounting, Range, Resampling
from estimators.analyses.state_values.results import (
    FORMAT_VERSION,
    OTHER_VERSION,
    ActionValue,
    Checkpoint,
    StateValue,
)
from estimators.analyses.state_values.visits import Visit
from estimators.diagnostics import Explanation

_LOG: dict[str, Any] = {
    "trajectory_length": [2, 1, 2, 2],
    "state": ["ill", "mending", "ill", "ill", "mending", "ill", "mending"],
    "action": [0, 0, 1, 0, 1, 0, 0],
    "reward": [0, 1, 0, 0, 0, 0, 1],
    "pscore": [0.5, 0.5, 0.5, 0.5, 0.5, 0.5, 0.5],
    "evaluation_policy_pscore": [0.8, 0.8, 0.2, 0.8, 0.2, 0.8, 0.8],
}


class Previous(BaseModel):
    """An earlier result of `state-values`, as it came. Only its checkpoint is read."""

    model_config = ConfigDict(allow_inf_nan=False)

    checkpoint: Checkpoint

    @model_validator(mode="wrap")
    @classmethod
    def _explain(cls, value: Any, handler: ModelWrapValidatorHandler[Self]) -> Self:
        """Nobody writes a checkpoint by hand, so the cause of a fault matters, not its place."""
        try:
            return handler(value)
        except ValidationError:
            saved = value.get("checkpoint") if isinstance(value, dict) else None
        message = "must be an earlier result of state-values, just as it came, with its checkpoint"
        if isinstance(saved, dict) and saved.get("format_version") not in (FORMAT_VERSION, None):
            message = OTHER_VERSION
        raise PydanticCustomError("invalid_previous", "{message}", {"message": message})


class StateValuesRequest(Discounting, Resampling, AnalysisRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"data": _LOG, "visit": "first"}]})

    data: Data = Field(default_factory=Data)
    visit: Visit = Field("first", description="Count an episode's first visit, or every one.")
    ci: Literal["score", "bootstrap"] | None = Field(
        "score",
        description="The interval; null for none. So that one set of settings serves every route,"
        " bootstrap is answered with the score interval and a note, and nothing is resampled.",
    )
    return_range: Range | None = Field(
        None, description="Bounds on the return from any state; by default, those seen in the log."
    )
    previous: Previous | None = Field(
        None, description="An earlier result, for the same target and other episodes, to update."
    )


class StateValuesResult(AnalysisResult):
    n_trajectories: int = Field(description="In all batches so far.")
    n_steps: int
    gamma: float
    visit: Visit
    states: list[StateValue]
    actions: list[ActionValue] = Field(description="Empty unless the log has discrete actions.")
    explanations: list[Explanation] = Field(description="A sentence for each code in `reasons`.")
    checkpoint: Checkpoint = Field(description="What `previous` needs. It is not for reading.")
