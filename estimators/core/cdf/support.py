"""The returns at which F steps. Returns that differ only by rounding are one return."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Bools, Floats, Ints
from estimators.data.log import Log
from estimators.runner import map_rows

_EPSILON = float(np.finfo(np.float64).eps)
# A model's returns were summed elsewhere, by an unknown number of steps.
_MODEL_ROUNDINGS = 16


@dataclass(frozen=True, eq=False)
class Support:
    """Distinct returns in rising order; and each episode's place among them, and rounding error."""

    values: Floats
    places: Ints
    slack: Floats

    @classmethod
    def of_log(cls, log: Log, gamma: float) -> Self:
        episodes = log.episodes
        slack = episodes.returns(np.abs(log.reward), gamma)
        slack *= _EPSILON * (episodes.lengths + 1)
        return cls(*merge(episodes.returns(log.reward, gamma), slack), slack)

    def joined(self, values: Floats) -> tuple[Floats, Ints, Ints]:
        """The returns with a model's added, then the places of the episodes and of the model's."""
        size = len(self.values)
        slack = np.zeros(size + len(values))
        np.maximum.at(slack, self.places, self.slack)
        sizes = np.abs(values, out=slack[size:])
        # Terms of the usual size may have cancelled in a return near 0.
        sizes += np.median(sizes[:: 1 + len(sizes) // 1000])
        sizes *= _MODEL_ROUNDINGS * _EPSILON
        both, places = merge(np.append(self.values, values), slack)
        return both, places[self.places], places[size:]


def merge(values: Floats, slack: Floats) -> tuple[Floats, Ints]:
    """The distinct values in order, and where each went. Neighbours no further apart than their
    `slack` become the least of them.
    """
    (order, ordered), widest = _sorted(values), slack.max()
    # Only values with a close neighbour can tie, and among continuous returns those are few.
    close = np.concatenate(map_rows(lambda rows: _gaps(ordered, rows) <= widest, len(values)))
    near = np.flatnonzero(np.append(close, False) | np.append(False, close))
    ranks = np.arange(len(values))
    if len(near):
        first = np.ones(len(values), dtype=bool)
        first[near] = _distinct(ordered[near], slack[order[near]])
        ordered = ordered[first]
        np.cumsum(first[1:], out=ranks[1:])
    places = np.empty_like(ranks)
    places[order] = ranks
    return ordered, places


def _sorted(values: Floats) -> tuple[Ints, Floats]:
    """A plain sort is several times as fast as `argsort`. So each value carries its place in its
    last bits, and a stable sort, which is quick on runs, mends what that put out of order.
    """
    bits = (1 << len(values).bit_length()) - 1
    keys = np.ascontiguousarray(values, np.float64).view(np.int64) & ~bits
    keys |= np.arange(len(values))
    keys.view(np.float64).sort()
    keys &= bits
    ordered = values.take(keys)
    if (ordered[1:] < ordered[:-1]).any():
        mended = np.argsort(ordered, kind="stable")
        return keys.take(mended), ordered.take(mended)
    return keys, ordered


def _gaps(ordered: Floats, rows: slice) -> Floats:
    return np.diff(ordered[rows.start : rows.stop + 1])


def _distinct(ordered: Floats, slack: Floats) -> Bools:
    """Which values do not tie with the one below."""
    first = np.append(True, ordered[1:] > ordered[:-1])
    first[first] = _run_starts(ordered[first], np.maximum.reduceat(slack, np.flatnonzero(first)))
    return first


def _run_starts(ordered: Floats, slack: Floats) -> Bools:
    """The same, among values that all differ."""
    first = np.append(True, np.diff(ordered) > np.maximum(slack[1:], slack[:-1]))
    if first.all():
        return first
    starts = np.flatnonzero(first)
    lengths = np.diff(starts, append=len(ordered))
    # Dense values far from 0 can chain into a run much wider than rounding could make.
    wide = ordered[starts + lengths - 1] - ordered[starts] > 2 * np.maximum.reduceat(slack, starts)
    return np.asarray(first | np.repeat(wide, lengths))
