"""Pydantic types for per-step arrays, which check a whole array at once.

Each accepts an array or, for a stored dataset, a column's name. They settle type and shape;
`estimators.make_log` then checks the values, the same way for inline and stored data.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import chain
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic.fields import FieldInfo
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from estimators import Lists
from estimators.arrays import Array

# An array, a column's name, or a list of text: labels, or the names of a matrix's columns.
Value = Array | str | list[str] | Lists
_NUMBER_TYPES = {int, float}


def fault(message: str, row: int | None = None) -> PydanticCustomError:
    return PydanticCustomError("invalid_data", "{message}", {"message": message, "row": row})


def _shown(value: object) -> str:
    if isinstance(value, list | dict):
        return "a list" if isinstance(value, list) else "an object"
    return json.dumps(value)[:60]


def _check_cells(rows: list[Any], allowed: set[type], wanted: str) -> None:
    """Refuse the first row that is not of the same shape as row 0, or holds another type."""
    nested = isinstance(rows[0], list)
    regular = not nested or (set(map(type, rows)) == {list} and len(set(map(len, rows))) == 1)
    if regular and set(map(type, chain.from_iterable(rows) if nested else rows)) <= allowed:
        return
    for index, row in enumerate(rows):
        if nested and not (isinstance(row, list) and len(row) == len(rows[0])):
            found = f"has {len(row)} values" if isinstance(row, list) else f"is {_shown(row)}"
            raise fault(f"{found}, but row 0 is a list of {len(rows[0])}", index)
        for cell in row if nested else [row]:
            if type(cell) not in allowed:
                mend = ": fill it in, or drop its whole episode" if cell is None else ""
                raise fault(f"{_shown(cell)} is not {wanted}{mend}", index)


def _numbers(rows: list[Any]) -> Array:
    _check_cells(rows, _NUMBER_TYPES, "a number")
    array = np.array(rows)
    if array.dtype == object:
        raise fault("holds an integer past 64 bits: write it with an exponent, or an id as text")
    return array


def _features(rows: list[Any]) -> Array:
    _check_cells(rows, {str, type(None), *_NUMBER_TYPES}, "a number, text or null")
    cells = chain.from_iterable(rows) if isinstance(rows[0], list) else rows
    return (
        _numbers(rows) if set(map(type, cells)) <= _NUMBER_TYPES else np.array(rows, dtype=object)
    )


def _flags(rows: list[Any]) -> Array:
    _check_cells(rows, {bool, *_NUMBER_TYPES}, "true or false")
    return np.array(rows)


def _labels(rows: list[Any]) -> Array:
    if isinstance(rows[0], str):
        _check_cells(rows, {str}, "text, as row 0 is")
    return _numbers(rows)


def _keys(rows: list[Any]) -> Array:
    return _flags(rows) if isinstance(rows[0], bool) else _labels(rows)


def _parts(given: dict[str, Any]) -> Lists:
    cells, lengths = given.get("values"), given.get("lengths")
    if isinstance(lengths, list) and lengths:
        lengths = _numbers(lengths)
    flat = isinstance(cells, list) or (isinstance(cells, np.ndarray) and cells.ndim == 1)
    if len(given) != 2 or cells is None or not flat or not isinstance(lengths, np.ndarray):
        raise fault("as an object, holds the arrays values and lengths")
    whole = lengths.ndim == 1 and lengths.dtype.kind in "iu" and len(lengths)
    if not whole or not 0 <= lengths.min() <= lengths.max() <= len(cells) == lengths.sum():
        raise fault("must have lengths that add up to the number of its values")
    return Lists(cells, lengths.astype(np.int64))


def _lists(rows: Any, text: bool) -> Array | Lists:
    """Rows of any length, or their `values` and `lengths`. Cells are numbers, or may be `text`."""
    if isinstance(rows, dict):
        lists = _parts(rows)
    elif not isinstance(rows[0], list):
        return _labels(rows) if text else _numbers(rows)
    else:
        for row in (row for row, cells in enumerate(rows) if not isinstance(cells, list)):
            raise fault(f"is {_shown(rows[row])}, but row 0 is a list", row)
        lists = Lists(list(chain.from_iterable(rows)), np.fromiter(map(len, rows), np.int64))
    cells = lists.values
    if not isinstance(cells, list) or not cells:
        return lists
    allowed = {str} if text and isinstance(cells[0], str) else _NUMBER_TYPES
    if not set(map(type, cells)) <= allowed:
        at = next(at for at, cell in enumerate(cells) if type(cell) not in allowed)
        wanted = "text, as the first is" if str in allowed else "a number"
        raise fault(f"{_shown(cells[at])} is not {wanted}", lists.list_of(at))
    return lists.holding(np.array(cells, dtype=object) if str in allowed else _numbers(cells))


def _times(texts: list[str]) -> Array:
    times = [_time(text, row) for row, text in enumerate(texts)]
    zoned = [time.tzinfo is not None for time in times]
    if any(zoned) and not all(zoned):
        raise fault("mixes times with and without a time zone", zoned.index(not zoned[0]))
    return np.array([time.replace(tzinfo=None) for time in times], dtype="datetime64[us]")


def _time(text: str, row: int) -> datetime:
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC) if time.tzinfo else time
    except (ValueError, OverflowError):
        raise fault(f"{_shown(text)} is neither a number nor an ISO 8601 time", row) from None


def _list_of(item: dict[str, Any], title: str) -> dict[str, Any]:
    return {"type": "array", "items": item, "minItems": 1, "title": title}


_NUMBER = {"type": "number"}
_TEXT = {"type": "string"}
_FLAG = {"enum": [True, False, 0, 1]}
_VECTOR = _list_of(_NUMBER, "Numbers")
_MATRIX = _list_of(_list_of(_NUMBER, "Row"), "Rows of numbers")
_NAME = _TEXT | {"title": "A column's name"}
_NAMES = _list_of(_TEXT, "Column names")
_PARTS = {
    "type": "object",
    "title": "Lists, end to end",
    "properties": {
        "values": {"type": "array"},
        "lengths": _list_of({"type": "integer"}, "Lengths"),
    },
    "required": ["values", "lengths"],
    "additionalProperties": False,
}
_LABELS = [_list_of({"type": "integer"}, "Integers"), _list_of(_TEXT, "Text")]


@dataclass(frozen=True, eq=False)
class Column:
    """How an array field is validated, described, and read from a stored dataset."""

    reader: Literal["numbers", "features", "labels", "flags", "positions"]
    from_list: Callable[[Any], Array | Lists]
    forms: list[dict[str, Any]]

    @property
    def takes_several(self) -> bool:
        """Whether several stored columns can make one value of the field."""
        return _NAMES in self.forms or _MATRIX in self.forms

    def validate(self, value: object) -> Value:
        if isinstance(value, str | np.ndarray):
            return value
        if isinstance(value, dict) and _PARTS in self.forms:
            return self.from_list(value)
        if not isinstance(value, list):
            raise fault(f"must be an array, with one entry a row, not {_shown(value)}")
        if not value:
            raise fault("has no rows")
        if set(map(type, value)) == {str}:
            return _times(value) if self.reader == "positions" else value
        return self.from_list(value)

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> CoreSchema:
        summary = core_schema.plain_serializer_function_ser_schema(_summary)
        return core_schema.no_info_plain_validator_function(self.validate, serialization=summary)

    def __get_pydantic_json_schema__(
        self, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> Any:
        return {"anyOf": [dict(form) for form in (*self.forms, _NAME)]}


def column_of(field: FieldInfo) -> Column | None:
    """How a schema's field holds an array, if it does."""
    parts = (part for option in get_args(field.annotation) for part in get_args(option))
    return next((part for part in parts if isinstance(part, Column)), None)


def _summary(value: Value) -> str | list[str]:
    """Arrays are never echoed; names of columns are."""
    if isinstance(value, np.ndarray):
        return f"<array of shape {list(value.shape)}>"
    if isinstance(value, Lists):
        return f"<{len(value)} lists>"
    return value if isinstance(value, str) or len(value) <= 200 else f"<{len(value)} texts>"


Vector = Annotated[Value, Column("numbers", _numbers, [_VECTOR])]
Matrix = Annotated[Value, Column("numbers", _numbers, [_MATRIX, _NAMES])]
VectorOrMatrix = Annotated[Value, Column("numbers", _numbers, [_VECTOR, _MATRIX, _NAMES])]
_CELL = {"type": ["number", "string", "null"]}
_TABLE = [
    _list_of({"type": ["number", "null"]}, "Numbers"),
    _list_of(_list_of(_CELL, "Row"), "Rows"),
    _NAMES,
]
Features = Annotated[Value, Column("features", _features, _TABLE)]
Labels = Annotated[Value, Column("labels", _labels, _LABELS)]
Keys = Annotated[Value, Column("labels", _keys, [*_LABELS, _VECTOR, _list_of(_FLAG, "Flags")])]
JointLabels = Annotated[Value, Column("labels", _labels, [*_LABELS, _NAMES])]
Actions = Annotated[Value, Column("labels", _labels, [*_LABELS, _VECTOR, _MATRIX])]
NumberLists = Annotated[
    Value, Column("numbers", partial(_lists, text=False), [_MATRIX, _VECTOR, _PARTS, _NAMES])
]
_LABEL_ROWS = _list_of({"anyOf": _LABELS}, "Rows of labels")
LabelLists = Annotated[
    Value, Column("labels", partial(_lists, text=True), [_LABEL_ROWS, *_LABELS, _PARTS, _NAMES])
]
Steps = Annotated[Value, Column("positions", _labels, [_VECTOR, _list_of(_TEXT, "ISO 8601 times")])]
Flags = Annotated[
    Value,
    Column(
        "flags",
        _flags,
        [_list_of(_FLAG, "Flags"), _list_of(_list_of(_FLAG, "Row"), "Rows"), _NAMES],
    ),
]
