"""A few of a large log's units, which stand for all where sums cannot: in skew and in tails."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Floats, magnitude, stream
from estimators.core.outcomes import KEPT, Moments, Weighty
from estimators.data.masses import Masses


@dataclass(frozen=True, eq=False)
class Sketch:
    """A column is a unit that stands for so many `copies`. It has a row of `weights` for each
    policy, and a row of `values`, its mean, for each reward.
    """

    weights: Floats
    values: Floats
    copies: Floats

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*map(np.hstack, zip(*(vars(part).values() for part in parts), strict=True)))

    def thinned(self, gram: Floats, size: int) -> Self:
        """About `size` units for the weights, whose Σ w wᵀ is `gram`, and as many for each reward.

        Drawing by leverage keeps the sum of squares of any mix of the policies' weights (Drineas,
        Mahoney and Muthukrishnan, 2006), so the few units where two policies differ are all kept.
        Drawing by leverage times a reward's square keeps those that carry such a mix's variance.
        Each reward's extremes are all kept, since a tail is fitted to them.
        """
        if not np.isfinite(gram).all():
            return type(self)(self.weights[:, :0], self.values[:, :0], self.copies[:0])
        variances, axes = np.linalg.eigh(gram)
        kept = variances > 1e-12 * variances[-1]
        whitened = (axes[:, kept] / np.sqrt(variances[kept])).T @ self.weights
        leverage = np.einsum("pi,pi,i->i", whitened, whitened, self.copies) / kept.sum()
        squares = self.values - (self.values @ leverage)[:, None]
        squares *= squares
        chances = size * leverage * (1 + 1 / np.maximum(squares @ leverage, 1e-300) @ squares)
        if len(chances) > KEPT:
            for row in self.values:
                ordered = np.sort(row)
                chances[(row < ordered[KEPT]) | (row > ordered[-KEPT - 1])] = 1
        drawn = np.flatnonzero(stream(len(chances), "sketch").random(len(chances)) < chances)
        copies = self.copies[drawn] / np.minimum(chances[drawn], 1)
        return type(self)(self.weights[:, drawn], self.values[:, drawn], copies)

    def moments(self, values: Floats, weights: Floats) -> Moments:
        """`weighted_moments` of the whole log, from these units' values and weights."""
        powers = [self.copies]
        for _ in range(5):
            powers.append(powers[-1] * weights)
        total, scale = Masses(tuple(float(each.sum()) for each in powers)), magnitude(values)
        mean = float(powers[1] @ values) / total.powers[1]
        first = (values - mean) / scale
        second = first * first
        pairs = (2, first), (2, second), (3, first), (3, second), (3, second * first)
        return Moments(total, mean, scale, tuple(float(powers[p] @ each) for p, each in pairs))

    def weighty(self, values: Floats, weights: Floats) -> Weighty:
        """`Weighty.of` the whole log. In its tails each unit comes as often as it has copies."""
        order = np.flatnonzero(weights)[np.argsort(values[weights > 0])]
        ends = np.cumsum(self.copies[order])
        ranks = np.arange(min(ends[-1] / 2, KEPT)) + 0.5
        units = order[ends.searchsorted(np.append(ranks, ends[-1] - ranks))]
        tails = Weighty.of(values[units], weights[units])
        moments = vars(self.moments(values, weights))
        return Weighty(**moments, lowest=tails.lowest, highest=tails.highest)
