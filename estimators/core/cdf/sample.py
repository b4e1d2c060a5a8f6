"""The logged returns in rising order, under a policy's weights or the logging policy's own."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.caching import cached
from estimators.core.cdf.bins import TIE, exact_statistics
from estimators.core.cdf.support import Support
from estimators.core.pooling import EpisodeWeights
from estimators.data.design import Design


@dataclass(frozen=True, eq=False)
class Sample:
    """`weights` are of whole episodes."""

    support: Support
    weights: EpisodeWeights

    @property
    def design(self) -> Design:
        return self.weights.design

    @cached
    def log_weights(self) -> Floats:
        """Of each unit."""
        return np.concatenate([block[0] for block in self.weights.by_unit.logs])

    @cached
    def shares(self) -> Floats:
        """Each episode's share of Σ s W, in the support's order. All are 0 where that is."""
        design, weights = self.design, self.weights.by_unit
        shares = weights.at(0)
        if design.clustered or not design.episodes.equal:
            shares = shares[design.unit] * self.weights.shares
        shares = shares.take(self.support.order)
        shares /= max(weights.total[0], 1)
        return shares

    @cached
    def cdf(self) -> Floats:
        """Self-normalised. It is exactly 1 from the last return that has any weight."""
        cdf = self.support.running(self.shares)
        cdf /= cdf[-1] or 1
        return cdf

    def variance_parts(self, centred: bool = False) -> Floats:
        """Each unit's part of the variance, in any order. If `centred`, less its share of it."""
        values, shares = self.support.repeated(self.support.values), self.shares
        parts = values - values[shares.argmax()]  # So that equal returns leave exactly 0.
        parts -= shares @ parts
        parts *= parts
        if centred:
            parts -= shares @ parts
        parts *= shares
        return self._by_unit(parts, slice(None))

    def tail_sizes(self, quantiles: Floats) -> Floats:
        """The effective units on the thinner side of each quantile, those at it included.

        A tail may rest on a few heavy units although the weights look healthy as a whole.
        """
        support, shares = self.support, self.shares
        stops, starts = (
            support.below(support.values.searchsorted(quantiles, side=side))
            for side in ("right", "left")
        )
        if self.design.clustered:
            sides = [*map(slice, stops), *(slice(start, None) for start in starts)]
            found = np.array([_two_sums(self._by_unit(shares[side], side)) for side in sides])
        else:
            edges = np.unique([0, *stops, *starts, len(shares)])
            bands = [(0.0, 0.0), *(_two_sums(shares[a:b]) for a, b in pairwise(edges))]
            running = np.cumsum(bands, axis=0)
            below, above = (running[edges.searchsorted(at)] for at in (stops, starts))
            found = np.vstack([below, running[-1] - above])
        sums, squares = found.T
        sizes = np.divide(sums**2, squares, out=np.zeros_like(sums), where=squares > 0)
        return np.asarray(sizes.reshape(2, -1).min(axis=0))

    @cached
    def _units(self) -> Ints:
        return self.design.unit[self.support.order]

    def _by_unit(self, numbers: Floats, run: slice) -> Floats:
        """The sums of numbers for this run of the episodes in order."""
        if not self.design.clustered:
            return numbers
        return np.asarray(np.bincount(self._units[run], numbers, self.design.n), np.float64)


def _two_sums(shares: Floats) -> tuple[float, float]:
    return float(shares.sum()), float(shares @ shares)


def logged_risk(support: Support, design: Design, levels: Floats) -> tuple[Floats, Floats]:
    """The quantile and the CVaR of the logged returns themselves, at each level."""
    if design.weighted:
        running = support.running(design.weight[support.order])
        found = exact_statistics(support.values, running / running[-1], levels)
        return found.quantile[0], found.cvar[0]
    # Equal weights need no F: the worst are the first so many.
    values = support.repeated(support.values)
    counts = levels * len(values)
    places = np.ceil(counts * (1 - TIE)).astype(np.int64).clip(1) - 1
    quantiles = values[places]
    return quantiles, quantiles - _shortfalls(values, places) / counts


def _shortfalls(values: Floats, places: Ints) -> Floats:
    """By how much, in all, the sorted values before each place fall short of the one there."""
    edges, totals = np.unique([0, *places]), [0.0]
    for start, stop in pairwise(edges.tolist()):
        rise = start * (values[stop] - values[start])
        totals.append(totals[-1] + rise + (values[stop] - values[start:stop]).sum())
    return np.array(totals)[edges.searchsorted(places)]
