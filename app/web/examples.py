"""`/v1/examples`: synthetic logs to try the service on, each with a question to ask of it."""

from enum import StrEnum
from typing import Annotated, Any

from fastapi import APIRouter, Path, Response
from pydantic import BaseModel, Field

from app.examples import EXAMPLES

router = APIRouter(prefix="/v1/examples", tags=["datasets"])
Name = StrEnum("Name", {name: name for name in EXAMPLES})  # type: ignore[misc]


class ExampleInfo(BaseModel):
    name: str = Field(description="`GET /v1/examples/NAME` gives its file.")
    title: str = Field(description="The decision to be made.")
    story: str = Field(description="What the log holds.")
    analysis: str = Field(description="The analysis that answers it.")
    request: dict[str, Any] = Field(
        description="The request. Upload the file with its `dataset_id` as `name`."
    )


class ExampleList(BaseModel):
    items: list[ExampleInfo]


@router.get("")
async def list_examples() -> ExampleList:
    """The example logs."""
    items = [
        ExampleInfo(name=name, title=x.title, story=x.story, analysis=x.analysis, request=x.request)
        for name, x in EXAMPLES.items()
    ]
    return ExampleList(items=items)


@router.get(
    "/{name}",
    response_class=Response,
    responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
)
def download_example(name: Annotated[Name, Path(description="The example's name.")]) -> Response:
    """An example log, as a CSV file."""
    saved_as = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(EXAMPLES[name].csv, headers=saved_as, media_type="text/csv")
