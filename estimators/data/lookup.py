"""A policy as a table: the values of some columns choose an action, or a chance of each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from estimators.arrays import Array, Coded, Floats, Ints, encode, take
from estimators.data import checks
from estimators.data.actions import Actions, spelt
from estimators.data.lists import Lists
from estimators.data.log import Log
from estimators.data.offers import Offer, lined_up
from estimators.data.policy import Deterministic, Policy, Smoothed
from estimators.data.scored import summing_to_one
from estimators.data.sparse import tabled
from estimators.errors import DataError, suggest

CHANCE = "probability"


class _Matched(NamedTuple):
    """The key of each row of the table, from 0, and of each row of the log."""

    table: Ints
    log: Ints


class _Table(NamedTuple):
    keys: dict[str, Coded]
    action: Array
    chance: Floats | None
    labels: Array | None


def looked_up(log: Log, name: str, table: Any, on: Any) -> Policy:
    """`table` is rows, columns, or a matrix with a row for each action. `on` names columns of it,
    or maps those names to the log's values.
    """
    assert log.given is not None
    field, keys = f"{name}.table", _log_keys(log, f"{name}.on", on)
    columns = _columns(field, table, keys, log.given.actions)
    try:
        own, action, chance, labels = _read(log, columns, list(keys))
    except DataError as error:
        row = "" if error.row is None else f", row {error.row} from 0"
        raise DataError(field, f"column {error.field!r}{row}: {error.message}") from None
    matched = _match(log, name, keys, own, len(action))
    order = np.argsort(matched.table, kind="stable")
    lists = Lists(action[order], np.bincount(matched.table))
    try:
        chances = _checked_chances(field, lists, take(chance, order))
    except DataError as error:
        key = _shown(own, order[lists.starts[error.row or 0]])
        raise DataError(field, f"at {key}, {error.message}" if key else error.message) from None
    if lists.width > 1:
        offer = Offer(lists, matched.log, lists.place(matched.log, log.need("action", name)))
        return tabled(log, offer, chances, labels)
    chosen = lists.values[matched.log]
    return Smoothed(log, chosen) if log.continuous else Deterministic(log, chosen, labels=labels)


def _read(log: Log, columns: Mapping[str, Any], keys: list[str]) -> _Table:
    assert log.given is not None
    action: Array
    if log.continuous:
        action, labels = checks.matrix("action", columns["action"]), None
        if action.shape[1] != (dimensions := log.need("action", "a table").shape[1]):
            raise DataError("action", f"must have {dimensions} dimensions, as the log's has")
    else:
        action, labels = log.given.actions.read_choices(columns["action"], None, "action")
    chance = _chances(columns[CHANCE]) if CHANCE in columns else None
    for name in [*keys, *[CHANCE] * (chance is not None)]:
        checks.same_length(name, columns[name], len(action), "action")
    return _Table({key: _labels(key, columns[key]) for key in keys}, action, chance, labels)


def _chances(cells: Any) -> Floats:
    """A row that gives none has 1. Were that a slip, its key's chances would not sum to 1."""
    if isinstance(cells, list):
        cells = [1 if cell is None else cell for cell in cells]
    chances = checks.floats(CHANCE, cells, (1,))
    return checks.probabilities(CHANCE, np.where(np.isnan(chances), 1, chances))


def _checked_chances(field: str, lists: Lists, chances: Floats | None) -> Floats:
    if lists.width > 1 and (chances is None or lists.values.ndim > 1):
        why = "a continuous target takes one" if lists.values.ndim > 1 else f"none has a {CHANCE}"
        raise DataError(
            field, f"there are several actions, but {why}", int((lists.lengths > 1).argmax())
        )
    if lists.width > 1 and (key := lists.first_repeat()) is not None:
        raise DataError(field, "an action comes twice", key)
    return summing_to_one(field, lists.holding(np.ones(len(lists)) if chances is None else chances))


def _log_keys(log: Log, field: str, on: Any) -> dict[str, Coded]:
    assert log.given is not None
    keys = {}
    on = [on] if isinstance(on, str) else on
    for name, values in (on if isinstance(on, Mapping) else dict.fromkeys(on or ())).items():
        if values is not None:
            column = _labels(f"{field}.{name}", values)
            if len(column) == 1 < log.given.n_rows:
                checks.same_length(f"{field}.{name}", column, log.given.n_rows, "reward")
            keys[name] = take(
                column, lined_up(f"{field}.{name}", len(column), log.given, log.episodes)
            )
        elif name == "step" or (name == "state" and log.state is not None):
            keys[name] = encode(log.episodes.step if name == "step" else log.need("state", field))
        else:
            raise DataError(
                field,
                f"names {name[:80]!r}, which the log lacks. Name a stored column, state or step, or"
                " map the name to its values",
            )
    return keys


def _labels(field: str, values: Any) -> Coded:
    """Any number is a label here, such as a dose of 0.5. A time is its ISO 8601 text."""
    if isinstance(values, np.ndarray) and values.dtype.kind == "M":
        times = encode(values)
        spellings = encode(np.datetime_as_string(times.labels, "auto"))
        return take(spellings, times.codes)  # type: ignore[no-any-return]
    if isinstance(values, list) and any(isinstance(cell, str) for cell in values):
        values = [cell if cell is None else str(cell) for cell in values]
    elif not isinstance(values, Coded) and _has_floats(values):
        return encode(checks.numbers(field, values) + 0)
    return encode(checks.labels(field, values))


def _has_floats(values: Any) -> bool:
    if isinstance(values, list):
        return any(isinstance(cell, float) for cell in values)
    return bool(np.asarray(values).dtype.kind == "f")


def _columns(field: str, table: Any, keys: dict[str, Coded], actions: Actions) -> Mapping[str, Any]:
    if hasattr(table, "columns"):
        table = {name: np.asarray(table[name]) for name in table.columns}
    if isinstance(table, str) or not len(table):
        raise DataError(field, "must hold rows, each with an action")
    if not isinstance(table, Mapping):
        table = (
            _of_rows(field, table)
            if isinstance(table[0], Mapping)
            else _of_grid(field, table, keys, actions)
        )
    wanted = [*keys, "action"]
    for name in wanted:
        if name not in table:
            raise DataError(field, f"has no column {name[:80]!r}{suggest(name, table)}")
    return table  # type: ignore[no-any-return]


def _of_rows(field: str, rows: Sequence[Any]) -> dict[str, list[Any]]:
    if not all(isinstance(row, Mapping) for row in rows):
        raise DataError(field, "must hold rows that are all objects")
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name) for row in rows] for name in names}


def _of_grid(field: str, grid: Any, keys: dict[str, Coded], actions: Actions) -> dict[str, Any]:
    """As Open Bandit Pipeline has it: a row for each action, and a column for each position."""
    matrix = checks.floats(field, grid, (2,))
    values = [key.labels for key in keys.values()]
    if [len(each) for each in values] != [matrix.shape[1]]:
        raise DataError(
            field,
            f"is a matrix of {matrix.shape[1]} columns, so `on` must name one column of the log"
            " that has as many values. Else give rows that hold the action and its probability",
        )
    try:
        rising = values[0][np.argsort(values[0].astype(np.float64), kind="stable")]
    except ValueError:
        problem = "is a matrix, but the `on` column holds text, which gives its columns no order"
        raise DataError(field, f"{problem}. Give rows that hold that text") from None
    actions.check_width(len(matrix))
    action, column = np.indices(matrix.shape).reshape(2, -1)
    action = action if actions.labels is None else actions.labels[action]
    return {next(iter(keys)): rising[column], "action": action, CHANCE: matrix.ravel()}


def _match(
    log: Log, name: str, keys: dict[str, Coded], own: dict[str, Coded], size: int
) -> _Matched:
    assert log.given is not None
    joint = np.zeros(size + log.episodes.n_steps, np.int64)
    for key in keys:
        theirs, ours = own[key], keys[key]
        both = _together(theirs.labels, ours.labels)
        codes = np.append(both.codes[theirs.codes], both.codes[len(theirs.labels) + ours.codes])
        joint = encode(joint * len(both.labels) + codes).codes
    listed = encode(joint[:size])
    places = np.full(int(joint.max()) + 1, -1)
    places[listed.labels] = np.arange(len(listed.labels))
    found = places[joint[size:]]
    if found.min() < 0:
        lacking = np.flatnonzero(found < 0)
        row = int(lacking[log.given.origin[lacking].argmin()])
        problem = f"{_shown(keys, row)} has no row in the table. Add one"
        raise DataError(f"{name}.on", problem, int(log.given.origin[row]))
    return _Matched(listed.codes, found)


def _together(first: Array, second: Array) -> Coded:
    if first.dtype.kind == second.dtype.kind == "i":
        return encode(np.append(first, second))
    return encode(np.array([*spelt(first), *spelt(second)], dtype=np.dtypes.StringDType()))


def _shown(keys: dict[str, Coded], row: int) -> str:
    cells = [f"{name[:40]} = {str(key.label(row))[:80]}" for name, key in keys.items()]
    return ", ".join(cells)
