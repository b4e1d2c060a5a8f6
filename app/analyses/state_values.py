"""`state-values`: its request, and how it is planned."""

from dataclasses import replace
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

from app.analyses.options import Discounting, Range, Resampling, settings_of
from app.analysis import Analysis, AnalysisRequest, result_model
from app.data.logs import load_log
from app.data.schemas import Data
from app.data.source import Source
from app.data.stored_fields import Wanted
from estimators import (
    FORMAT_VERSIONS,
    OTHER_VERSION,
    Checkpoint,
    StateValues,
    Task,
    Visit,
    plan_state_values,
)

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
        if isinstance(saved, dict) and saved.get("format_version") not in (*FORMAT_VERSIONS, None):
            message = OTHER_VERSION
        raise PydanticCustomError("invalid_previous", "{message}", {"message": message})


class StateValuesRequest(Discounting, Resampling, AnalysisRequest):
    model_config = ConfigDict(json_schema_extra={"examples": [{"data": _LOG, "visit": "first"}]})

    data: Data = Field(default_factory=Data)
    visit: Visit = Field("first", description="Count an episode's first visit, or every one.")
    ci: Literal["auto", "score", "bootstrap"] | None = Field(
        "auto",
        description="The interval; null for none. So that one set of settings serves every route,"
        " bootstrap is answered with the score interval and a note, and nothing is resampled.",
    )
    return_range: Range | None = Field(
        None, description="Bounds on the return from any state; by default, those seen in the log."
    )
    previous: Previous | None = Field(
        None, description="An earlier result, for the same target and other episodes, to update."
    )


def plan(request: StateValuesRequest, source: Source, seed: int) -> Task[StateValues]:
    log, settings = load_log(source, request.data, Wanted(states=True)), settings_of(request)
    if settings.ci == "bootstrap":
        settings = replace(settings, ci="score")
        source.notes.append(
            "The intervals are score intervals: a bootstrap has no width where a state's few"
            " returns agree, and cannot be carried from batch to batch."
        )
    if log.action is None or log.continuous:
        source.notes.append(
            "Only states are valued: the value of an action needs discrete actions."
        )
    previous = request.previous.checkpoint if request.previous else None
    if settings.ci == "auto" and previous and previous.whole is None:
        source.notes.append(
            "The intervals are score intervals, since previous keeps too little for auto. To get"
            " that, run its batches again."
        )
    return plan_state_values(log, request.visit, settings, previous)


STATE_VALUES = Analysis(
    "state-values",
    "state-values",
    "What is each state, and each action in it, worth?",
    StateValuesRequest,
    result_model("StateValuesResult", StateValues),
    plan,
)
