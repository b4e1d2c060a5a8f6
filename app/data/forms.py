"""Reads the fields that are more than one array: rules, lists, and a column for each logger."""

from collections.abc import Callable
from typing import Any

import numpy as np

from app.data.rules import Rule
from app.data.source import Source
from app.datasets.dataset import Dataset
from estimators import DataError, Lists
from estimators.arrays import Coded, encode
from estimators.fields import CANDIDATES, EACH_LOGGER, GROUPS, LOGGER_RULE, RULE

COMPOSITE = (RULE, LOGGER_RULE, CANDIDATES, GROUPS, EACH_LOGGER)
# The fields of a log that a table may be looked up by.
_KEYS = ("state", "step", "cluster_id", "logger_id", "trajectory_id")


def read_composite(source: Source, field: str, value: Any, continuous: bool) -> Any:
    if field == EACH_LOGGER:
        return {name: source.read(f"{field}.{name}", x, "numbers") for name, x in value.items()}
    if not isinstance(value, Rule):
        return _lists(source, field, value, labels=True)
    parts = {name: part for name, part in value if part is not None}
    for name in parts.keys() & {"scores", "probabilities"}:
        parts[name] = in_action_order(source, parts[name], value.actions)
    for name in parts.keys() & {"scores", "probabilities", "actions"}:
        parts[name] = _lists(source, f"{field}.{name}", parts[name], labels=name == "actions")
    for name in parts.keys() & {"mean", "std"}:
        parts[name] = _numbers(source, f"{field}.{name}", parts[name])
    if "on" in parts:
        on = [parts["on"]] if isinstance(parts["on"], str) else parts["on"]
        on = on if isinstance(on, dict) else dict.fromkeys(on)
        read = _grid_key if source.where and _is_grid(value.table) else _key
        parts["on"] = {key: read(source, f"{field}.on.{key}", key, on[key]) for key in on}
    if isinstance(value.table, str):
        keys = list(parts.get("on", ()))
        parts["table"] = _stored_table(source, f"{field}.table", value.table, keys, continuous)
    return parts


def in_action_order(source: Source, columns: Any, actions: Any = None) -> Any:
    """Columns that are named after the actions go by name, and not by place."""
    labels = source.log_fields.get("action_labels") if actions is None else actions
    if not (isinstance(columns, list) and isinstance(labels, list)):
        return columns
    named = all(isinstance(each, str) for each in (*columns, *labels))
    return labels if named and sorted(columns) == sorted(labels) else columns


def stored_loggers(source: Source) -> dict[str, str]:
    """Columns such as logger_pscore.old, as an object in a record or a struct gives them."""
    names, prefix = source.dataset.names if source.dataset else [], f"{EACH_LOGGER}."
    return {name[len(prefix) :]: name for name in names if name.lower().startswith(prefix)}


def _numbers(source: Source, field: str, value: Any) -> Any:
    shared = isinstance(value, float) or (
        isinstance(value, np.ndarray) and not _by_row(source, value)
    )
    return value if shared else source.read(field, value, "numbers")


def _by_row(source: Source, values: Any) -> bool:
    return source.whole is not None and np.ndim(values) > 0 and len(values) == source.whole.n_rows


def _lists(source: Source, field: str, value: Any, labels: bool) -> Any:
    source.columns.pop(field, None)
    if isinstance(value, str):
        return _stored_lists(source, field, value, labels)
    if isinstance(value, list) and not labels:
        return source.read(field, value, "numbers")
    # A rule's actions are labels even where columns, such as their scores, are named after them.
    if isinstance(value, list) and field in COMPOSITE and all(map(source.has, value[:1000])):
        return _side_by_side(source, field, value)
    if isinstance(value, Lists):
        rows = source.chosen(field, np.arange(len(value)))
        return value if len(rows) == len(value) else value[rows]
    # One list for all rows has nothing to do with which of them are chosen.
    by_row = np.ndim(value) > 1 or (field == GROUPS and _by_row(source, value))
    return source.chosen(field, value) if by_row else value


def _stored_lists(source: Source, field: str, name: str, labels: bool) -> Any:
    from app.datasets.lists import holds_lists, read_lists

    (name,) = source.resolve(field, [name])
    assert source.dataset is not None
    assert source.whole is not None
    by_row = source.whole.describe(name).n_rows == source.whole.n_rows
    dataset = source.dataset if by_row else source.whole
    try:
        if holds_lists(dataset, name):
            if source.where and not by_row and dataset.describe(name).n_rows > 1:
                raise DataError(field, "must have a list for each row, so that where can choose")
            return read_lists(dataset, name, labels)
        column = dataset.labels(name) if labels else dataset.numbers(name)
    except DataError as error:
        raise DataError(field, error.message, error.row) from None
    if by_row and field == CANDIDATES:
        raise DataError(field, "must hold a list in each row, such as [3, 17, 4]")
    return column


def _side_by_side(source: Source, field: str, names: list[str]) -> Lists:
    """Columns of labels, as a list a row."""
    columns = [encode(source.read(field, name, "labels")) for name in names]
    source.resolve(field, names)
    labels = [column.labels for column in columns]
    if any(each.dtype.kind != "i" for each in labels):
        labels = [each.astype(np.dtypes.StringDType()) for each in labels]
    joint, starts = encode(np.concatenate(labels)), np.cumsum([0, *map(len, labels)])
    if len({len(column) for column in columns}) > 1:
        raise DataError(field, "lists columns of unlike shapes")
    codes = [joint.codes[start + x.codes] for start, x in zip(starts, columns, strict=False)]
    lists = Lists.of_matrix(np.column_stack(codes))
    return lists.holding(Coded(lists.values, joint.labels))


def _key(source: Source, field: str, name: str, value: Any) -> Any:
    """The log's values of one of a table's keys. None leaves it to the library."""
    if value is None and name in _KEYS:
        value = source.log_fields.get(name)
    if value is None and source.dataset is not None and (name != "step" or source.has(name)):
        value = name
    if isinstance(value, list) and source.dataset is not None and all(map(source.has, value[:21])):
        return source.read(name if name in _KEYS else field, value, "labels")
    if value is None:
        return None
    timed = isinstance(value, str) and source.dataset and _holds_times(source.dataset, value)
    return source.read(field, value, "positions" if timed else "labels")


def _holds_times(dataset: Dataset, name: str) -> bool:
    """As such, and not as text. Their labels would be counts of some unit."""
    if dataset.find(name) is None or dataset.describe(name).type != "timestamp":
        return False
    return not any(piece.stored.has_text for piece in dataset.cells(name).pieces)


def _is_grid(table: Any) -> bool:
    rows = isinstance(table, list | np.ndarray) and len(table)
    return bool(rows and isinstance(table[0], list | np.ndarray))


def _grid_key(source: Source, field: str, name: str, value: Any) -> Any:
    """A matrix has a column for each value of the whole dataset, whichever rows `where` keeps."""
    whole = Source(source.whole)
    whole.log_fields = source.log_fields
    values = _key(whole, field, name, value)
    if values is None or (isinstance(values, np.ndarray) and values.ndim != 1):
        return values  # The library reads the one, and refuses the other.
    coded = encode(np.asarray(values) if isinstance(values, list) else values)
    return Coded(source.chosen(field, coded.codes), coded.labels)


def _stored_table(
    source: Source, field: str, name: str, keys: list[str], continuous: bool
) -> dict[str, Any]:
    table = source.table(field, name)
    # A table may call its actions what the log does.
    action = next(filter(table.find, ["action", *source.columns.get("action", [])]), "action")
    readers: dict[str, Callable[[Dataset, str], Any]] = {
        key: Dataset.positions if _holds_times(table, key) else Dataset.labels for key in keys
    }
    readers[action] = Dataset.numbers if continuous else Dataset.labels
    if table.find("probability"):  # A row may leave out a chance of 1.
        blanks = table.gaps("probability").any()
        readers["probability"] = Dataset.features if blanks else Dataset.numbers
    columns = {}
    for column, read in readers.items():
        try:
            columns["action" if column == action else column] = read(table, column)
        except DataError as error:
            place = "" if error.row is None else f", {table.place(error.row)}"
            raise DataError(field, f"column {column[:80]!r}{place}: {error.message}") from None
    return columns
