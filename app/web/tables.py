"""What the previews of a dataset hold. This runs in a process of the pool."""

from typing import Any

from pydantic import BaseModel, Field

from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.web.cells import cells_of, some_rows
from app.web.guesses import Guesses, guess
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


def guesses_of(store: DatasetStore, id: str) -> Guesses:
    return guess(store.open(id))


def rows_of(store: DatasetStore, id: str, offset: int, limit: int) -> Rows:
    rows = some_rows(store.open(id), offset, limit)
    names = rows.names[:MOST_COLUMNS]
    gaps: list[Any] = [None] * rows.n_rows
    columns = [cells_of(rows, name) or gaps for name in names]
    cut = [[cell and cell[:MOST_CHARACTERS] for cell in row] for row in zip(*columns, strict=True)]
    return Rows(columns=names, rows=cut)


def values_of(store: DatasetStore, id: str, column: str) -> Values:
    try:
        coded = encode(store.open(id).labels(column))
    except DataError as error:
        detail = f"column {column[:80]!r}: {error.message}."
        raise ServiceError(422, "invalid_data", detail, field="column", row=error.row) from None
    labels = coded.labels
    return Values(values=list(map(str, labels[:MOST_VALUES].tolist())), n_values=len(labels))
