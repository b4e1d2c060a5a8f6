"""A look into a stored dataset: its rows, a column's values, and what its columns seem to be."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.http.admission import Admission
from app.web.cells import cells_of, some_rows
from app.web.guesses import Guesses, guess
from app.web.offload import offload
from estimators import DataError
from estimators.arrays import encode

MOST_COLUMNS, MOST_CHARACTERS, MOST_VALUES = 200, 200, 200


class Rows(BaseModel):
    columns: list[str] = Field(description=f"The names of the first {MOST_COLUMNS} columns.")
    rows: list[list[str | None]] = Field(
        description=f"Each cell as text, cut to {MOST_CHARACTERS} characters. Null where a column"
        " has no cell of its own in each row."
    )


class Values(BaseModel):
    values: list[str] = Field(description=f"The first {MOST_VALUES} distinct values, in order.")
    n_values: int = Field(description="How many there are in all.")


def make_router(store: DatasetStore, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1/datasets/{id}", tags=["datasets"])

    @router.get("/rows")
    async def show_rows(
        id: str,
        limit: Annotated[int, Query(ge=1, le=100)] = 10,
        offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
    ) -> Rows:
        """Some rows, as the file has them. An error's `row` serves as `offset`."""
        return await offload(admission, _rows, store, id, offset, limit)

    @router.get("/values")
    async def list_values(
        id: str, column: Annotated[str, Query(description="A column of labels, such as actions.")]
    ) -> Values:
        """The distinct values of a column."""
        return await offload(admission, _values, store, id, column)

    @router.get("/guesses")
    async def guess_columns(id: str) -> Guesses:
        """Which column seems to be what, for a person to check. No analysis acts on a guess."""
        return await offload(admission, _guesses, store, id)

    return router


def _guesses(store: DatasetStore, id: str) -> Guesses:
    return guess(store.open(id))


def _rows(store: DatasetStore, id: str, offset: int, limit: int) -> Rows:
    rows = some_rows(store.open(id), offset, limit)
    names = rows.names[:MOST_COLUMNS]
    gaps: list[Any] = [None] * rows.n_rows
    columns = [cells_of(rows, name) or gaps for name in names]
    cut = [[cell and cell[:MOST_CHARACTERS] for cell in row] for row in zip(*columns, strict=True)]
    return Rows(columns=names, rows=cut)


def _values(store: DatasetStore, id: str, column: str) -> Values:
    try:
        coded = encode(store.open(id).labels(column))
    except DataError as error:
        detail = f"column {column[:80]!r}: {error.message}."
        raise ServiceError(422, "invalid_data", detail, field="column", row=error.row) from None
    labels = coded.labels
    return Values(values=list(map(str, labels[:MOST_VALUES].tolist())), n_values=len(labels))
