"""What follows each visit to a state: its return and its weight, with the visits in groups."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from estimators.arrays import Array, Bools, Coded, Floats, Ints, encode
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.errors import DataError

Visit = Literal["first", "every"]
Label = int | str


def states_of(log: Log) -> Coded:
    """The state ids, without labels that no row has."""
    if log.state is None and log.state_features is not None:
        raise DataError(
            "state_features",
            "cannot index a table. Give state: one id a row, as whole numbers or text, for"
            " example by binning the features",
        )
    if log.state is None:
        raise DataError("state", "is required: one id a row, as whole numbers or text")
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


def tail_sums(episodes: Episodes, column: Array, gamma: float = 1.0) -> Floats:
    """Σ_{k ≥ t} γ^(k−t) x_k at each row, within its episode.

    Each pass doubles the steps that a cell covers. Nothing is subtracted or divided by γ^t, so
    long episodes stay exact, and a −∞ reaches only the rows up to its own.
    """
    sums = np.empty(episodes.n_steps)
    for panel in episodes.panels:
        block, reach = panel.take(column), 1
        while reach < panel.width:
            block[:-reach] += gamma**reach * block[reach:]
            reach *= 2
        rows = panel.starts + np.arange(panel.width)[:, None]
        live = slice(None) if panel.live is None else panel.live
        sums[rows[live]] = block[live]
    return sums


def from_next_step(episodes: Episodes, tails: Floats) -> Floats:
    """`tail_sums` without each row's own term."""
    following = np.roll(tails, -1)
    following[episodes.ends] = 0.0
    return following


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
        return np.diff(self.starts, append=len(self.fresh))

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
    """Rows of a log, sorted by group and then as logged, so one episode's visits are adjacent."""

    rows: Ints
    group: Ints
    episode: Ints

    @classmethod
    def of(cls, episodes: Episodes, codes: Array) -> Self:
        # One plain sort of both numbers packed together is several times faster than an argsort.
        keys = codes.astype(np.int64) << 32
        keys |= np.arange(len(codes))
        keys.sort()
        rows = keys & 0xFFFFFFFF
        return cls(rows, keys >> 32, episodes.index[rows])

    @property
    def groups(self) -> Ints:
        """The groups that have a visit."""
        return self.group[run_starts(self.group)]

    def where(self, kept: Bools) -> Self:
        at = np.flatnonzero(kept)
        return type(self)(self.rows[at], self.group[at], self.episode[at])

    def counted(self, visit: Visit) -> Self:
        return self if visit == "every" else self.where(run_starts(self.group, self.episode))
