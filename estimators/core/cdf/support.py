"""The returns at which F steps. Returns that differ only by rounding are one return."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints, magnitude
from estimators.caching import cached
from estimators.data.log import Log
from estimators.runner import map_rows

_EPSILON = float(np.finfo(np.float64).eps)
# A model's returns were summed elsewhere, by an unknown number of steps.
_MODEL_ROUNDINGS = 16


@dataclass(frozen=True, eq=False)
class Support:
    """Distinct returns in rising `values`, and the episodes in that `order`.

    `edges` bound each return's run of episodes, and are None where no two tie. `slack` gives each
    episode's rounding error, which few logs need.
    """

    values: Floats
    order: Ints
    edges: Ints | None
    slack: Callable[[], Floats]

    @classmethod
    def of(cls, values: Floats, slack: Callable[[], Floats], widest: float) -> Self:
        """Neighbours no further apart than their `slack`, which is at most `widest`, become the
        least of them.
        """
        order, ordered = _sorted(values)
        if not _any_within(ordered, widest):
            return cls(ordered, order, None, slack)
        starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
        if _any_within(distinct := ordered[starts], widest):
            starts = starts[_run_starts(distinct, np.maximum.reduceat(slack()[order], starts))]
        return cls(ordered[starts], order, np.append(starts, len(order)), slack)

    @classmethod
    def of_log(cls, log: Log, gamma: float) -> Self:
        episodes, reward = log.episodes, log.reward

        def slack() -> Floats:
            return episodes.returns(np.abs(reward), gamma) * (_EPSILON * (episodes.lengths + 1))

        widest = magnitude(reward) * _EPSILON * (episodes.horizon + 1) ** 2
        return cls.of(episodes.returns(reward, gamma), cache(slack), widest)

    @cached
    def mirrored(self) -> "Support":
        """Of the negated returns."""
        edges = None if self.edges is None else len(self.order) - self.edges[::-1]
        return Support(0.0 - self.values[::-1], self.order[::-1], edges, self.slack)

    @cached
    def places(self) -> Ints:
        """Each episode's place among the `values`."""
        places = np.empty(len(self.order), dtype=np.int64)
        places[self.order] = self.repeated(np.arange(len(self.values)))
        return places

    def repeated(self, by_return: Array) -> Array:
        """For each episode in `order`, the entry of its return."""
        return by_return if self.edges is None else np.repeat(by_return, np.diff(self.edges))

    def below(self, places: Ints) -> Ints:
        """How many episodes have a return before each of these places."""
        return places if self.edges is None else self.edges[places]

    def running(self, shares: Floats) -> Floats:
        """The sum up to each return, of one number for each episode in `order`."""
        return np.cumsum(shares if self.edges is None else np.add.reduceat(shares, self.edges[:-1]))

    def joined(self, values: Floats) -> tuple[Floats, Ints, Ints]:
        """The returns with a model's added, then the places of the episodes and of the model's."""
        size = len(self.values)
        slack = np.zeros(size + len(values))
        np.maximum.at(slack, self.places, self.slack())
        sizes = np.abs(values, out=slack[size:])
        # Terms of the usual size may have cancelled in a return near 0.
        sizes += np.median(sizes[:: 1 + len(sizes) // 1000])
        sizes *= _MODEL_ROUNDINGS * _EPSILON
        both = Support.of(np.append(self.values, values), lambda: slack, slack.max())
        return both.values, both.places[self.places], both.places[size:]


def _sorted(values: Floats) -> tuple[Ints, Floats]:
    """A plain sort is several times as fast as `argsort`. So each value carries its place in its
    last bits, and those that differ in no other bits are then sorted again.
    """
    bits = (1 << len(values).bit_length()) - 1
    order = np.ascontiguousarray(values, np.float64).view(np.int64) & ~bits
    order |= np.arange(len(values), dtype=np.min_scalar_type(-bits))
    order.view(np.float64).sort()
    order &= bits
    ordered = np.asarray(values, np.float64).take(order)
    if (ordered[1:] < ordered[:-1]).any():
        alike = _of_neighbours(ordered.view(np.uint64), lambda a, b: a ^ b <= bits)
        near = np.flatnonzero(np.append(alike, False) | np.append(False, alike))
        mended = near[np.argsort(ordered[near], kind="stable")]
        order[near], ordered[near] = order[mended], ordered[mended]
    return order, ordered


def _any_within(ordered: Floats, gap: float) -> bool:
    return bool(_of_neighbours(ordered, lambda a, b: b - a <= gap).any())


def _of_neighbours(values: Array, test: Callable[[Array, Array], Bools]) -> Bools:
    """The test of each value and the next."""
    return np.concatenate(
        map_rows(lambda rows: test(values[:-1][rows], values[1:][rows]), len(values))
    )


def _run_starts(ordered: Floats, slack: Floats) -> Bools:
    """Which values, that all differ, do not tie with the one below."""
    first = np.append(True, np.diff(ordered) > np.maximum(slack[1:], slack[:-1]))
    if first.all():
        return first
    starts = np.flatnonzero(first)
    lengths = np.diff(starts, append=len(ordered))
    # Dense values far from 0 can chain into a run much wider than rounding could make.
    wide = ordered[starts + lengths - 1] - ordered[starts] > 2 * np.maximum.reduceat(slack, starts)
    return np.asarray(first | np.repeat(wide, lengths))
