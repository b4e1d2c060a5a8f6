"""`where`: the episodes of a dataset whose first row matches."""

import json
from functools import partial
from typing import Any

import numpy as np

from app.analysis import Between, Exactly
from app.data.markers import group_rows, marking_key
from app.data.schemas import LoggedFields
from app.data.source import Source
from app.data.witnesses import settle_episodes
from app.datasets.errors import quote
from estimators import DataError
from estimators.arrays import Array, Bools, Coded, Ints


def keep_rows(source: Source) -> None:
    """For a log in which every row stands alone."""
    assert source.dataset is not None
    matches, notes = _matching(source)
    source.dataset = source.dataset.select(_some(matches), _key(source, ""))
    source.notes += notes


def keep_episodes(source: Source, data: LoggedFields, named: dict[str, Any]) -> dict[str, Any]:
    """Narrow `source.dataset` to them. The choice is kept, so that asking again costs no search."""
    dataset = source.dataset
    assert dataset is not None
    if named.get("step_per_trajectory") == 1:
        keep_rows(source)
        return named
    key = _key(source, markers) if (markers := marking_key(data, named)) else None
    choose = partial(_choose, source, data, named)
    chosen = dataset.derived(key, choose) if key else choose()
    source.dataset = dataset.select(chosen["rows"], key)
    source.notes += chosen["notes"].tolist()
    if "trajectory_length" not in named:
        return named
    assert source.whole is not None
    by_row = np.zeros(source.whole.n_rows, np.int64)
    by_row[source.dataset.rows] = np.repeat(chosen["lengths"], chosen["lengths"])
    return named | {"trajectory_length": by_row}


def _key(source: Source, markers: str) -> tuple[str, ...]:
    return "where", json.dumps(source.where, default=repr), markers


def _choose(source: Source, data: LoggedFields, named: dict[str, Any]) -> dict[str, Array]:
    """Only the episodes that have a matching row are put in order, if ids tell which those are."""
    dataset, (matches, notes) = source.dataset, _matching(source)
    assert dataset is not None
    near = np.arange(dataset.n_rows)
    if isinstance(column := named.get("trajectory_id"), str):
        near = _sharing_an_id(source.read("trajectory_id", column, "labels"), _some(matches))
        source.dataset = dataset.select(near)
    rows = group_rows(source, settle_episodes(source, data, named))
    kept = matches[near[rows.first_rows()]]
    ordered = near if rows.order is None else near[rows.order]
    chosen = ordered[np.repeat(kept, rows.lengths)]
    _some(kept)
    return {"rows": np.sort(chosen), "lengths": rows.lengths[kept], "notes": np.array(notes, str)}


def _sharing_an_id(labels: Array | Coded, rows: Ints) -> Ints:
    ids = labels.codes if isinstance(labels, Coded) else labels
    wanted = ids[rows]
    within = np.flatnonzero((ids >= wanted.min()) & (ids <= wanted.max()))
    return within[np.isin(ids[within], wanted)]


def _matching(source: Source) -> tuple[Bools, list[str]]:
    """The rows, and a note for each list with a value that none has."""
    from app.datasets.absent import absent_values, check_spelling
    from app.datasets.matching import Condition, matching

    assert source.dataset is not None
    found, notes = np.ones(source.dataset.n_rows, bool), []
    for name, given in source.where.items():
        column = source.dataset.cells(source.resolve("where", [name])[0])
        if isinstance(given, Between):
            condition = Condition(low=given.low, high=given.high)
        elif isinstance(given, Exactly):
            condition = Condition(tuple(given.exactly))
        else:
            condition = Condition(tuple(given) if isinstance(given, list) else (given,))
        if not condition.given:
            raise DataError("where", "needs from, to or both in a range")
        if sum(map(len, column.pieces)) != len(found):
            raise DataError("where", "needs a column with one value a row")
        try:
            found &= (met := matching(column, condition))
            if absent := absent_values(source.dataset, column.name, condition, met):
                if not isinstance(given, Exactly):
                    check_spelling(column, absent, met)
                listed = ", ".join(map(quote, absent[:10])) + ", …" * (len(absent) > 10)
                notes.append(f"In where, no row of column {quote(column.name)} has {listed}.")
        except DataError as error:
            raise DataError("where", error.message) from None
    del source.columns["where"]
    return found, notes


def _some(matches: Bools) -> Ints:
    if not matches.any():
        raise DataError("where", "keeps no episode. Values must be spelled as in the data")
    return np.flatnonzero(matches)
