"""Discrete actions as integers: indices, the caller's own ids, or places in a list of names."""

import re
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Coded, Ints, encode
from estimators.data import checks
from estimators.errors import DataError
from estimators.fields import CHOICE

_WHOLE = re.compile(r"^(-?\d+)\.0$")
_CONTINUOUS = '. For continuous actions, set action_type to "continuous"'


@dataclass(frozen=True, eq=False)
class Actions:
    """The logged actions, in the caller's row order. `codes` index the `labels`, if there are any.

    Labels are `listed` by the caller, in the order of a matrix's columns, or else found in the log.
    """

    codes: Ints | None
    labels: Array | None = None
    listed: bool = False

    def name(self, code: int) -> str:
        """How a message shows an action."""
        return str(code) if self.labels is None else repr(str(self.labels[code])[:80])

    def check_width(self, n_actions: int) -> None:
        """Raise unless the actions index a matrix with this many columns."""
        assert self.codes is not None
        if not self.listed:
            named = self.codes if self.labels is None else Coded(self.codes, self.labels)
            _indices("action", named, n_actions)
        elif self.labels is not None and len(self.labels) != n_actions:
            raise DataError(
                "action_labels",
                f"lists {len(self.labels)} actions, but the matrices have {n_actions} columns",
            )

    def read_choices(
        self, values: object, n_actions: int | None, field: str = CHOICE
    ) -> tuple[Ints, Array | None]:
        """A policy's actions in the same coding, and the labels with any new ones."""
        chosen = checks.labels(field, values, _CONTINUOUS)
        if self.listed and self.labels is not None:
            return _look_up(field, encode(chosen), self.labels), self.labels
        if n_actions is not None:
            return _indices(field, chosen, n_actions), None
        if self.labels is None and (numbers := _as_numbers(chosen)) is not None:
            return numbers, None
        return self._matched(field, encode(chosen))

    def _matched(self, field: str, chosen: Coded) -> tuple[Ints, Array | None]:
        """With no matrix to index, any names will do. Those never logged get codes of their own."""
        assert self.codes is not None
        logged = encode(self.codes).labels if self.labels is None else self.labels
        mixed = (logged.dtype.kind == "i") != (chosen.labels.dtype.kind == "i")
        ours, theirs = (
            np.array(spelt(labels) if mixed else labels, dtype=np.dtypes.StringDType())
            for labels in (logged, chosen.labels)
        )
        joint = encode(np.concatenate([ours, theirs]))
        places = np.full(len(joint.labels), -1)
        places[joint.codes[: len(ours)]] = np.arange(len(ours))
        table = places[joint.codes[len(ours) :]]
        new = table < 0
        if mixed and new.all():
            problem = "must name actions as action does: one holds text, the other numbers"
            raise DataError(field, problem)
        table[new] = len(ours) + np.arange(new.sum())
        if self.labels is not None:
            return table[chosen.codes], np.concatenate([ours, theirs[new]])
        unused = np.setdiff1d(np.arange(len(joint.labels)), logged)
        return np.concatenate([logged, unused])[table][chosen.codes], None


def read_actions(action: object | None, action_labels: object | None) -> Actions:
    given = None if action is None else checks.labels("action", action, _CONTINUOUS)
    if action_labels is not None:
        labels = _check_labels(action_labels)
        codes = None if given is None else _look_up("action", encode(given), labels)
        return Actions(codes, labels, listed=True)
    if given is None:
        return Actions(None)
    if (numbers := _as_numbers(given)) is not None:
        return Actions(numbers)
    coded = encode(given)
    return Actions(coded.codes.astype(np.int64, copy=False), coded.labels)


def _as_numbers(values: Array | Coded) -> Ints | None:
    """Labels that are whole numbers, as such; None for text."""
    if isinstance(values, Coded):
        return values.labels[values.codes] if values.labels.dtype.kind == "i" else None
    return values if values.dtype.kind == "i" else None


def _check_labels(action_labels: object) -> Array:
    listed = encode(checks.labels("action_labels", action_labels))
    if len(listed.labels) < len(listed):
        raise DataError("action_labels", "lists a label twice")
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


def spelt(labels: Array) -> list[str]:
    """Labels as text, such that 7, "7" and "7.0" agree: a file's reader may give any of them."""
    return [_WHOLE.sub(r"\1", str(label)) for label in labels.tolist()]


def _look_up(field: str, values: Coded, labels: Array) -> Ints:
    places = {label: place for place, label in enumerate(spelt(labels))}
    if len(places) < len(labels):
        raise DataError("action_labels", "lists one number in two spellings")
    table = np.array([places.get(label, -1) for label in spelt(values.labels)])
    indices: Ints = table[values.codes]
    if indices.min() < 0:
        row = int(indices.argmin())
        raise DataError(field, f"{str(values.label(row))[:80]!r} is not in action_labels", row)
    return indices
