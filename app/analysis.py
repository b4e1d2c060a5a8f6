"""What an analysis is: a request model paired with a function."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Annotated, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field, create_model

from estimators import Task

if TYPE_CHECKING:
    from app.data.source import Source

# The largest integer that a JavaScript dashboard can read and send back unchanged.
MAX_SEED = 2**53 - 1


class Schema(BaseModel):
    """A part of a request. Nothing is coerced, and an unknown field is an error."""

    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)


def about(description: str) -> Any:
    """An optional field. With a dataset, null keeps the stored column of its name out."""
    return Field(None, description=description)


Cell = (
    Annotated[str, Field(max_length=1000)]
    | bool
    | Annotated[int, Field(gt=-(10**40), lt=10**40)]
    | float
)


class Between(Schema):
    """Both ends are included, and either may be left out."""

    model_config = ConfigDict(serialize_by_alias=True)

    low: Cell | None = Field(None, alias="from")
    high: Cell | None = Field(None, alias="to")


Cells = Annotated[list[Cell], Field(min_length=1, max_length=100_000)]


class Exactly(Schema):
    """A fixed list. A value that no row has is never taken for a misspelling of another."""

    exactly: Cells


Where = dict[str, Cell | Cells | Between | Exactly]


class AnalysisRequest(Schema):
    dataset_id: str | None = Field(
        None, description="The id or name of a stored dataset that `data` refers to."
    )
    where: Where | None = Field(
        None,
        description="Keep the episodes whose first row has, in each of these stored columns, the"
        " value, one of the values, or one in the range.",
    )
    random_state: Annotated[int, Field(ge=0, le=MAX_SEED)] | None = Field(
        None, description="The seed. If omitted, one is drawn and returned."
    )


class AnalysisResult(BaseModel):
    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    random_state: int
    dataset_id: str | None = Field(None, description="The id of the dataset, if one was read.")
    notes: list[str] = Field(default=[], description="What to know of how the input was read.")


def result_model(name: str, result: type) -> type[AnalysisResult]:
    """The schema of a reply: the fields of one of the library's results, which declares them."""
    own: dict[str, Any] = {
        field.name: (field.type, Field(description=field.metadata.get("description")))
        for field in fields(result)
    }
    return create_model(name, __base__=AnalysisResult, **own)


Request = TypeVar("Request", bound=AnalysisRequest)


@dataclass(frozen=True)
class Analysis(Generic[Request]):
    """One row of the analyses table, which yields a direct route, a job route and a command.

    `plan` takes the request, where its arrays come from, and the seed. It checks the data and
    leaves all slow work to the task that it returns.
    """

    name: str
    command: str
    question: str
    request: type[Request]
    result: type[AnalysisResult]
    plan: Callable[[Request, "Source", int], Task[Any]]
