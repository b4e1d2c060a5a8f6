"""How a stored dataset's rows form episodes."""

import json
import re
from collections.abc import Collection
from typing import Any

import numpy as np

from app.data.limits import MAX_STEPS
from app.data.schemas import Data, LoggedFields
from app.data.source import Source, array_fields
from app.datasets.errors import EMPTY
from estimators import Grouping, by_id
from estimators.arrays import Array, Bools
from estimators.errors import DataError
from estimators.fields import ENDINGS, MARKERS

MARKING = (*MARKERS, "terminated", "truncated", "step")
_ZONE = r":[\d.]+ ?(Z|UTC|[-+][\d:]+)$"


def read_markers(source: Source, named: dict[str, Any]) -> dict[str, Any]:
    """The fields that form episodes, with the columns that they name read."""
    kinds, fields = array_fields(Data), {name: named[name] for name in MARKING if name in named}
    if isinstance(fields.get("trajectory_id"), str) and isinstance(fields.get("step", ""), str):
        step = fields.pop("step", None)
        fields["trajectory_id"] = stored_grouping(source, fields["trajectory_id"], step)
    if isinstance(fields.get("step_per_trajectory"), str):
        fields["step_per_trajectory"] = stored_count(source)
    for name, value in fields.items():
        if name in kinds and not isinstance(value, Grouping):
            fields[name] = source.read(name, value, kinds[name].reader)
    return fields


def marking_key(data: LoggedFields, named: dict[str, Any]) -> str | None:
    """Equal for requests that form the same episodes. None if an inline array has a part in it."""
    markers = [named.get(name, name in data.model_fields_set) for name in MARKING]
    return None if any(isinstance(each, np.ndarray) for each in markers) else json.dumps(markers)


def group_rows(source: Source, named: dict[str, Any]) -> Grouping:
    """The episodes that `make_log` will form, unless it refuses the flags."""
    assert source.dataset is not None
    fields, n_rows = read_markers(source, named), source.dataset.n_rows
    ends = np.zeros(n_rows, bool)
    ends[-1] = True
    for name in filter(fields.__contains__, ENDINGS):
        if np.shape(fields[name])[:1] != (n_rows,):
            raise DataError(name, f"must have a value for each of the {n_rows} rows")
        ends |= fields[name].reshape(n_rows, -1).any(axis=1)
    return Grouping.of(fields, n_rows, {"done": ends})


def stored_count(source: Source) -> int:
    field = "step_per_trajectory"
    values = source.read(field, field, "numbers")
    if (count := values.min()) != values.max() or not 1 <= count <= MAX_STEPS or count % 1:
        raise DataError(field, "must be one whole number, the same in every row")
    return int(count)


def stored_grouping(source: Source, ids: str, step: str | None) -> Grouping:
    """The order of a dataset's rows, which is worked out once and kept with it."""
    key = source.resolve("trajectory_id", [ids]) + (source.resolve("step", [step]) if step else [])
    assert source.dataset is not None

    def build() -> dict[str, Any]:
        readings: list[Any] = source.read("step", step, "readings") if step else [None]
        labels = source.read("trajectory_id", ids, "labels")
        rows, *others = (by_id(labels, steps) for steps in readings)
        if others and not np.array_equal(np.asarray(rows.order), np.asarray(others[0].order)):
            source.read("step", step, "positions")  # Which refuses a date with two readings.
        if step and rows.order is not None and readings[0].dtype.kind == "M":
            _check_clock_change(source, step, rows, readings[0])
        return {name: array for name, array in vars(rows).items() if array is not None}

    return Grouping(**source.dataset.derived(("grouping", *key), build))


def _check_clock_change(source: Source, step: str, rows: Grouping, times: Array) -> None:
    """Rows that follow the time, or run against it, except in an hour that local time repeats."""
    from app.datasets.times import in_repeated_hour

    assert source.dataset is not None
    assert rows.order is not None
    inside, swapped = np.ones(len(times), bool), np.append(np.diff(rows.order) < 0, False)
    inside[np.cumsum(rows.lengths) - 1] = False
    moved, kept = inside & swapped, inside & ~swapped
    odd = np.flatnonzero(kept if 0 < np.count_nonzero(kept) < np.count_nonzero(moved) else moved)
    odd = odd[:: len(odd) // 20 + 1]
    if len(odd) == 0 or not in_repeated_hour(times[rows.order[np.column_stack([odd, odd + 1])]]):
        return
    row = int(rows.order[odd[len(odd) // 2]])
    cells = source.dataset.select(np.array([row])).cells(step)
    if not (cells.has_text and re.search(_ZONE, cells.text()[0].as_py())):
        problem = (
            "is out of order only in an hour that comes twice when clocks go back. Write the times"
            " with their offset, as in 2024-10-27 02:30:00+01:00, or as seconds since 1970; if each"
            " episode's rows lie in order, set step to null"
        )
        raise DataError("step", problem, row)


def stored_endings(
    source: Source, data: LoggedFields, used: Collection[str], rows: Grouping
) -> dict[str, Bools]:
    """The stored flags that the request left out, if they agree with the episodes and may show that
    one was cut short.
    """
    if source.dataset is None or rows.lengths.min() == (longest := rows.lengths.max()):
        return {}
    short, n_rows = rows.lengths < longest, rows.lengths.sum()
    ends, flags = rows.last_rows()[short], {}
    for name in ENDINGS:
        if name in used or name in data.model_fields_set or not source.has(name):
            continue
        column = _stored_flags(source, name)
        if column is not None and column.shape == (n_rows,) and only_at_ends(column, rows):
            flags[name] = column
    cut = any((column[ends] == (name == "truncated")).any() for name, column in flags.items())
    return flags if cut or not {*used}.isdisjoint(ENDINGS) else {}


def _stored_flags(source: Source, name: str) -> Bools | None:
    """None for a column that holds something else. One with a gap may hide a cut, so is refused."""
    try:
        return source.read(name, name, "flags")  # type: ignore[no-any-return]
    except DataError as error:
        if error.message == EMPTY:
            problem = f"the cell is empty. Write 0 or 1 in every row, or set {name} to null"
            raise DataError(name, problem, error.row) from None
        return None


def only_at_ends(flags: Bools, rows: Grouping) -> bool:
    return bool(np.count_nonzero(flags) == np.count_nonzero(flags[rows.last_rows()]))
