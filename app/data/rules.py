"""A policy that a request describes by a rule, and not by a column of probabilities."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field, PlainSerializer, PlainValidator, WithJsonSchema

from app.analysis import Schema, about
from app.data.arrays import Keys, Labels, NumberLists, VectorOrMatrix, fault

_CELL = {"type": ["string", "number", "boolean"]}
_CELLS = {"type": "array", "items": _CELL, "minItems": 1}
_TABLES = [
    {"type": "array", "items": {"type": "object", "additionalProperties": _CELL}, "title": "Rows"},
    {"type": "object", "additionalProperties": _CELLS, "title": "Columns"},
    {"type": "array", "items": {"type": "array", "items": {"type": "number"}}, "title": "A matrix"},
    {"type": "string", "title": "A dataset's id or name"},
]


def _table(value: Any) -> Any:
    """The library checks the cells."""
    if isinstance(value, dict):
        if all(
            isinstance(cells, list | np.ndarray) and np.size(cells[:1]) == 1
            for cells in value.values()
        ):
            return value
    elif isinstance(value, str | list) or (isinstance(value, np.ndarray) and value.ndim):
        return value
    raise fault("must be a list of rows, an object of columns, or a dataset's id")


def _action(value: Any) -> Any:
    plain = value.tolist() if isinstance(value, np.ndarray) else value
    numbers = plain if isinstance(plain, list) else [plain]
    if isinstance(plain, bool):  # A stored column of flags is read as 0 and 1 too.
        return int(plain)
    if isinstance(plain, str) or (numbers and {*map(type, numbers)} <= {int, float}):
        return plain
    raise fault("must be an index, a label, or the numbers of a continuous action")


Table = Annotated[
    Any,
    PlainValidator(_table),
    PlainSerializer(lambda table: table if isinstance(table, str) else "<a table>"),
    WithJsonSchema({"anyOf": _TABLES}),
]
Action = Annotated[
    Any,
    PlainValidator(_action),
    WithJsonSchema({"anyOf": [_CELL, {"type": "array", "items": {"type": "number"}}]}),
]


class Rule(Schema):
    """One of `action`, `uniform`, `scores`, `probabilities`, `mean` and `table`."""

    action: Action | None = about("Always this action.")
    uniform: bool | None = about("Every action alike or, with `candidates`, every candidate.")
    scores: NumberLists | None = about(
        "A score for each action or candidate: a list a row, a list an episode, or one for all."
        " Alone, it takes the best, and ties share their chance."
    )
    temperature: Annotated[float, Field(gt=0)] | None = about("Softmax of scores / temperature.")
    epsilon: Annotated[float, Field(ge=0, le=1)] | None = about(
        "With this chance any action, and else the one of best score."
    )
    top_k: Annotated[int, Field(ge=1, le=2**31)] | None = about("Uniform over the k best scores.")
    probabilities: NumberLists | None = about("The chances themselves, laid out as `scores` are.")
    actions: Labels | int | None = about(
        "What `uniform` is over, or what the columns of `scores` are: a list, or their number."
    )
    mean: VectorOrMatrix | float | None = about("Of a Gaussian over continuous actions.")
    std: VectorOrMatrix | float | None = about("The Gaussian's standard deviation.")
    table: Table | None = about(
        "A lookup: rows that hold the `on` columns, `action` and, unless it is 1, `probability`."
    )
    on: list[str] | str | dict[str, Keys | None] | None = about(
        "The columns that choose the table's rows: stored ones, `state` or `step`. An"
        " object maps each of the table's names to a column or an array."
    )
