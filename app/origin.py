"""Where a result came from: its date, log and columns, and the request that gives it again.

A job stores these in its settings, which is the request as it was read, and `ORIGIN` beside it.
"""

import re
from datetime import UTC, datetime
from typing import Any

import numpy as np

from app.analysis import AnalysisRequest
from app.data.source import Source
from app.errors import ServiceError

Json = dict[str, Any]

ORIGIN = "origin"
# In these, null differs from a field that is left out: it asks for no interval, or no column.
_NULL_COUNTS = ("ci", "data", "policies", "metrics")
_ARRAY = re.compile(r"<(array of shape \[.*\]|\d+ (texts|lists)|a table)>")


def origin_of(request: AnalysisRequest, source: Source) -> Json:
    """The dataset's names as they stand now, and the stored columns that each field took."""
    return {
        "date": datetime.now(UTC).isoformat(timespec="minutes"),
        "names": source.whole.known_as if source.whole else [],
        "columns": source.columns,
        "tables": {name: table.id for name, table in source.tables.items()},
        "continues": getattr(request, "previous", None) is not None,
    }


def request_of(settings: Json) -> Json:
    """The request that gives the same numbers. An inline array stands in it as its shape."""
    left_out = [ORIGIN, *["data"] * _is_default(settings.get("data", {}))]
    tables = settings.get(ORIGIN, {}).get("tables", {})
    return {
        name: _pinned(value, tables) if name in _NULL_COUNTS else _without_nulls(value)
        for name, value in settings.items()
        if name not in left_out and (value is not None or name == "ci")
    }


def _pinned(value: Any, tables: dict[str, str]) -> Any:
    """With each rule's table named by its id, since a name may move on to another dataset."""
    if not isinstance(value, dict):
        return value
    if isinstance(name := value.get("table"), str) and "on" in value:
        return value | {"table": tables.get(name, name)}
    return {key: _pinned(each, tables) for key, each in value.items()}


def _is_default(data: Json) -> bool:
    """Settings spell out a `data` that was left out: all null, even the field that is required."""
    has_required = "reward" in data or "value" in data
    return has_required and all(value in (None, "discrete") for value in data.values())


def _without_nulls(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {name: _without_nulls(each) for name, each in value.items() if each is not None}


def is_whole(settings: Json) -> bool:
    """Whether `request_of` needs nothing added: no array, and no earlier result."""
    continues = settings.get(ORIGIN, {}).get("continues")
    return bool(settings.get("dataset_id") and not continues and not _has_array(settings))


def _has_array(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_has_array, value.values()))
    return stands_for_array(value)


def stands_for_array(value: Any) -> bool:
    return isinstance(value, str) and bool(_ARRAY.fullmatch(value))


def check_rows_agree(request: AnalysisRequest, source: Source) -> None:
    """Before any column is read, since whatever fault that met would hide this cause."""
    fields, dataset = vars(request), source.whole
    model = fields.get("return_model") or ()
    if dataset is None or any(isinstance(column, str) for _, column in model):
        return  # The dataset may hold that model, and not the log.
    first = vars(next(iter((fields.get("metrics") or {"": fields["data"]}).values())))
    rows = first.get("reward", first.get("value"))
    lengths = {dataset.n_rows, *(column.n_rows for column in dataset.manifest.columns)}
    if isinstance(rows, np.ndarray) and rows.ndim and len(rows) not in lengths:
        raise _not_of_dataset(
            f"has {dataset.n_rows:,} rows, but the inline arrays have {len(rows):,}"
        )


def check_dataset_is_read(source: Source) -> None:
    """Else the answer would carry the dataset's id, and speak of other rows."""
    if source.whole is not None and not (source.columns or source.where):
        raise _not_of_dataset("is not read, since every field is an inline array")


def _not_of_dataset(fault: str) -> ServiceError:
    detail = (
        f"dataset_id: the dataset {fault}. To ask about the dataset, put the names of its columns"
        " in place of the arrays. To ask about the arrays, leave dataset_id out."
    )
    return ServiceError(422, "invalid_request", detail, field="dataset_id")
