"""What follows each visit to a state: its return and its weight, with the visits in groups."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from estimators.arrays import Array, Bools, Coded, Ints, Label, encode
from estimators.caching import cached
from estimators.data.design import Design
from estimators.data.log import Log
from estimators.errors import DataError, missing

Visit = Literal["first", "every"]


def states_of(log: Log) -> Coded:
    """The state ids, without labels that no row has."""
    if log.state is None and log.state_features is not None:
        raise DataError(
            "state_features",
            "cannot index a table. Give state: one id a row, as whole numbers or text, for"
            " example by binning the features",
        )
    if log.state is None:
        raise missing("state", "is required: one id a row, as whole numbers or text")
    used = encode(log.state.codes)
    return Coded(used.codes, log.state.labels[used.labels])


def actions_of(log: Log) -> Coded:
    """The logged discrete actions by name, in sorted order."""
    used = encode(log.need("action", "the value of each action"))
    if log.action_labels is None:
        return used
    names = encode(log.action_labels[used.labels])
    return Coded(names.codes[used.codes], names.labels)


@dataclass(frozen=True)
class Pairs:
    """The (state, action) pairs that occur, sorted. Row i of the log has pair `codes[i]`."""

    codes: Ints
    state: Coded
    action: Coded

    @classmethod
    def of(cls, states: Coded, actions: Coded) -> Self:
        width = len(actions.labels)
        cells = encode(states.codes.astype(np.int64, copy=False) * width + actions.codes)
        state, action = np.divmod(cells.labels, width)
        return cls(cells.codes, Coded(state, states.labels), Coded(action, actions.labels))


def names(coded: Coded) -> list[Label]:
    return coded.labels[coded.codes].tolist()  # type: ignore[no-any-return]


def run_starts(*keys: Array) -> Bools:
    """Where a run of rows that agree in every key begins."""
    fresh = np.zeros(len(keys[0]), dtype=bool)
    fresh[:1] = True
    for key in keys:
        fresh[1:] |= key[1:] != key[:-1]
    return fresh


@dataclass(frozen=True, eq=False)
class Runs:
    """An array cut into consecutive runs, none of them empty."""

    fresh: Bools

    @cached
    def starts(self) -> Ints:
        return np.flatnonzero(self.fresh)

    @cached
    def sizes(self) -> Ints:
        stops: Ints = np.concatenate([self.starts[1:], [len(self.fresh)]])
        return stops - self.starts

    def sum(self, values: Array) -> Array:
        return self._reduce(np.add, values)

    def max(self, values: Array) -> Array:
        return self._reduce(np.maximum, values)

    def spread(self, values: Array) -> Array:
        """One value a run, repeated for each of its rows."""
        return np.repeat(values, self.sizes)

    def _reduce(self, operation: np.ufunc, values: Array) -> Array:
        if len(self.starts) == len(values):
            return values
        return operation.reduceat(values, self.starts)


@dataclass(frozen=True, eq=False)
class Visits:
    """Rows of a log, sorted by group and then as logged.

    The log must keep each cluster's episodes together. One unit's visits are then adjacent.
    """

    design: Design
    rows: Ints
    group: Ints
    episode: Ints

    @classmethod
    def of(cls, design: Design, codes: Array) -> Self:
        # One plain sort of both numbers packed together is several times faster than an argsort.
        keys = codes.astype(np.int64) << 32
        keys |= np.arange(len(codes))
        keys.sort()
        rows = keys & 0xFFFFFFFF
        return cls(design, rows, keys >> 32, design.episodes.index[rows])

    @property
    def groups(self) -> Ints:
        """The groups that have a visit."""
        return self.group[run_starts(self.group)]

    def where(self, kept: Bools) -> Self:
        at = np.flatnonzero(kept)
        return type(self)(self.design, self.rows[at], self.group[at], self.episode[at])

    def counted(self, visit: Visit) -> Self:
        if visit == "every" or self.design.episodes.horizon == 1:
            return self
        return self.where(run_starts(self.group, self.episode))
