"""Logged and target actions, as indices from 0 or as vectors."""

import re
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Coded, Ints, encode
from estimators.data import checks
from estimators.errors import DataError

_WHOLE = re.compile(r"^(-?\d+)\.0$")
_CONTINUOUS = '. For continuous actions, set action_type to "continuous"'


@dataclass(frozen=True)
class Actions:
    """The action fields by name, and what each index is called."""

    fields: dict[str, Array]
    labels: Array | None = None


def continuous_actions(given: dict[str, object]) -> Actions:
    fields = {name: checks.matrix(name, values) for name, values in given.items()}
    widths = [values.shape[1] for values in fields.values()]
    if len(set(widths)) > 1:
        raise DataError(
            "evaluation_policy_action", f"has {widths[1]} dimensions, but action has {widths[0]}"
        )
    return Actions(fields)


def discrete_actions(
    given: dict[str, object], action_labels: object | None, n_actions: int | None
) -> Actions:
    """`n_actions` is the number of columns of the matrices that the actions index, if any."""
    fields = {name: checks.labels(name, values, _CONTINUOUS) for name, values in given.items()}
    if action_labels is not None:
        labels = _check_labels(action_labels, n_actions)
    elif n_actions is not None:
        return Actions({name: _indices(name, fields[name], n_actions) for name in fields})
    elif not fields:
        return Actions({})
    else:
        return _own_labels({name: encode(values) for name, values in fields.items()})
    return Actions({name: _look_up(name, encode(fields[name]), labels) for name in fields}, labels)


def _check_labels(action_labels: object, n_actions: int | None) -> Array:
    listed = encode(checks.labels("action_labels", action_labels))
    if len(listed.labels) < len(listed):
        raise DataError("action_labels", "lists a label twice")
    if n_actions not in (None, len(listed)):
        raise DataError(
            "action_labels",
            f"lists {len(listed)} actions, but the matrices have {n_actions} columns",
        )
    labels: Array = listed.labels[listed.codes]
    return labels


def _indices(field: str, values: Array | Coded, n_actions: int) -> Ints:
    if isinstance(values, Coded) or values.dtype.kind != "i":
        coded = encode(values)
        row = int(np.argmin(np.strings.isdecimal(coded.labels)[coded.codes]))
        raise DataError(
            field,
            f"{str(coded.label(row))[:80]!r} is text, not an index. If the actions have names, list"
            " them in action_labels, in the order of the columns",
            row,
        )
    low, high = values.min(), values.max()
    if low < 0 or high >= n_actions:
        hint = (
            "The actions seem to be counted from 1: subtract 1, or list them in action_labels"
            if low >= 1 and high == n_actions
            else "To use other names, list them in action_labels"
        )
        problem = f"is not an index from 0 to {n_actions - 1}. {hint}"
        checks.refuse(field, values, (values < 0) | (values >= n_actions), problem)
    return values


def _spelt(labels: Array) -> list[str]:
    """Labels as text, such that 7, "7" and "7.0" agree: a file's reader may give any of them."""
    return [_WHOLE.sub(r"\1", str(label)) for label in labels.tolist()]


def _look_up(field: str, values: Coded, labels: Array) -> Ints:
    places = {label: place for place, label in enumerate(_spelt(labels))}
    if len(places) < len(labels):
        raise DataError("action_labels", "lists one number in two spellings")
    table = np.array([places.get(label, -1) for label in _spelt(values.labels)])
    indices: Ints = table[values.codes]
    if indices.min() < 0:
        row = int(indices.argmin())
        raise DataError(field, f"{str(values.label(row))[:80]!r} is not in action_labels", row)
    return indices


def _own_labels(fields: dict[str, Coded]) -> Actions:
    """With no matrix to index, any names will do."""
    names = [values.labels for values in fields.values()]
    if len({labels.dtype.kind == "i" for labels in names}) > 1:
        names = [np.array(_spelt(labels)) for labels in names]
        if not np.isin(names[0], names[1]).any():
            raise DataError(
                "evaluation_policy_action",
                "must name actions as action does: one holds text, the other numbers",
            )
    if names[0].dtype.kind != "i":
        names = [labels.astype(np.dtypes.StringDType()) for labels in names]
    joint = encode(np.concatenate(names))
    tables = np.split(joint.codes, [len(names[0])])
    indices = {name: tables[i][values.codes] for i, (name, values) in enumerate(fields.items())}
    return Actions(indices, joint.labels)
