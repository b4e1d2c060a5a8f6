"""How a stored dataset's rows form episodes, and whether its other columns agree."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from app.data.limits import MAX_STEPS
from app.data.schemas import LoggedFields
from app.data.source import Source
from app.datasets.errors import EMPTY
from estimators import Grouping, by_id
from estimators.arrays import Array, Bools, Coded
from estimators.errors import DataError
from estimators.fields import ENDINGS, MARKERS


def stored_count(source: Source) -> int:
    field = "step_per_trajectory"
    values = np.unique(source.read(field, field, "numbers"))
    if len(values) != 1 or not 1 <= values[0] <= MAX_STEPS or values[0] % 1:
        raise DataError(field, "must be one whole number, the same in every row")
    return int(values[0])


def stored_grouping(source: Source, ids: str, step: str | None) -> Grouping:
    """The order of a dataset's rows, which is worked out once and kept with it."""
    key = source.resolve("trajectory_id", [ids]) + (source.resolve("step", [step]) if step else [])
    assert source.dataset is not None

    def build() -> dict[str, Any]:
        steps = source.read("step", step, "positions") if step else None
        rows = by_id(source.read("trajectory_id", ids, "labels"), steps)
        return {name: array for name, array in vars(rows).items() if array is not None}

    return Grouping(**source.dataset.derived(("grouping", *key), build))


# For each column that tells of episodes: its reader, and where it shows that one ends.
_ENDS = ("flags", lambda values: values[:-1], "is true")
_WITNESSES: dict[str, tuple[str, Callable[[Array], Bools], str]] = {
    "trajectory_id": ("labels", lambda ids: ids[1:] != ids[:-1], "changes"),
    "step": ("positions", lambda steps: steps[1:] <= steps[:-1], "stops rising"),
    "done": _ENDS,
    "terminated": _ENDS,
    "truncated": _ENDS,
}


def check_markers(
    source: Source,
    data: LoggedFields,
    used: Collection[str],
    rows: Grouping,
) -> None:
    """Hold the episodes against the stored columns that were not used to form them.

    A contradiction is an error if the marker was merely stored, and a note if the request named it.
    """
    if source.dataset is None or rows.lengths.max() == 1:
        return
    marker = next(name for name in (*MARKERS, *ENDINGS) if name in used)
    for name in _WITNESSES:
        if name in used or name in data.model_fields_set:
            continue
        if (row := _contradiction(source, name, rows)) is None:
            continue
        problem = (
            f"{_WITNESSES[name][2]} inside an episode, as {marker} marks them. Map trajectory_id"
            " and step, or list every column that ends an episode in done"
        )
        error = DataError(name, problem, row)
        if marker not in data.model_fields_set:
            raise DataError(name, f"{problem}. If {marker} is right, name it in the request", row)
        source.notes.append(source.explain(error).problem.detail)


def stored_endings(
    source: Source, data: LoggedFields, used: Collection[str], rows: Grouping
) -> dict[str, Bools]:
    """The stored flags that the request left out, if they agree with the episodes and may show that
    one was cut short.
    """
    short, n_rows = rows.lengths < rows.lengths.max(), rows.lengths.sum()
    if source.dataset is None or not short.any():
        return {}
    ends, flags = rows.last_rows()[short], {}
    for name in ENDINGS:
        if name in used or name in data.model_fields_set or not source.has(name):
            continue
        column = _stored_flags(source, name)
        if (
            column is not None
            and column.shape == (n_rows,)
            and _contradiction(source, name, rows) is None
        ):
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


def _contradiction(source: Source, name: str, rows: Grouping) -> int | None:
    """The file's row at which a column first disagrees. One that is unfit says nothing."""
    reader, disagrees, _ = _WITNESSES[name]
    try:
        column = source.read(name, name, reader) if source.has(name) else None
    except DataError:
        return None
    ends, order = np.cumsum(rows.lengths) - 1, rows.order
    values = column.codes if isinstance(column, Coded) else column
    if values is None or values.shape != (ends[-1] + 1,):
        return None
    bad = np.append(disagrees(values if order is None else values[order]), False)
    bad[ends] = False
    if not bad.any():
        return None
    return int(bad.argmax() if order is None else order[bad.argmax()])
