"""Intervals for the statistics of F, and a band for all of it, from its resamples."""

from dataclasses import dataclass

import numpy as np

from estimators.analyses.distribution.bins import MASS_BINS, Statistics, monotone
from estimators.analyses.distribution.curve import Curve, Resamples
from estimators.arrays import Floats
from estimators.caching import cached

# Resamples of many returns are compared with F only at the ends of bins. A Brownian bridge seen at
# k points peaks about 0.58/√k too low (Siegmund's correction), against a 95% point of 1.36.
_BETWEEN_BINS = 1 + 0.58 / 1.36 / np.sqrt(MASS_BINS)
# A resample of tied returns may have no spread at all, which would stretch an interval for ever.
_MOST_STRETCH = 5


def table(statistics: Statistics) -> Floats:
    """A column for the mean, the variance, the interquartile range, each quantile and each CVaR.

    The last two levels are the quartiles, and get no columns of their own.
    """
    mean, variance, quantile, cvar, _ = statistics
    spread = quantile[:, -1] - quantile[:, -2]
    return np.column_stack([mean, variance, spread, quantile[:, :-2], cvar[:, :-2]])


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """`draws` are the rows of `curve.resample`, `size` is the effective number of episodes, and
    `extreme` is the largest part of the variance that one of them holds.
    """

    curve: Curve
    draws: Floats
    size: float
    alpha: float
    extreme: float

    @property
    def n_empty(self) -> int:
        return int(self.draws[:, 0].sum())

    @cached
    def defined(self) -> Resamples:
        return self.curve.read(self.draws[~np.isnan(self.draws[:, 1])])

    @property
    def n_defined(self) -> int:
        return len(self.defined.distance)

    @cached
    def radius(self) -> float:
        """Half the band's height: how far a resample's F strays from the log's, at its furthest.

        No resample holds an outcome that the log lacks. `unseen` is the chance of one that the log
        could well have missed, and keeps the band open where the returns hardly vary.
        """
        distance = np.quantile(
            np.minimum(self.defined.distance, 1), 1 - self.alpha, method="higher"
        )
        unseen = np.log(2 / self.alpha) / self.size
        return float(np.hypot(distance * (_BETWEEN_BINS if self.curve.bins.merged else 1), unseen))

    def band(self, shown: Curve) -> tuple[Floats, Floats]:
        """Bounds on F from each return up to the next, which take in the `shown` estimate too."""
        lower = np.minimum(monotone(self.curve.raw), shown.cdf) - self.radius
        upper = np.maximum(self.curve.cdf, shown.cdf) + self.radius
        return np.maximum(lower, 0), np.minimum(upper, 1)

    def ends(self, shown: Curve) -> tuple[Floats, Floats]:
        """Intervals for the columns of `table`, stretched to stand around `shown` too."""
        _, drawn, from_below = self.defined
        centre, point = table(self.curve.point)[0], table(shown.point)[0]
        lower, upper = self._percentiles(table(drawn))
        if from_below is not drawn:
            low, high = self._percentiles(table(from_below))
            lower, upper = np.minimum(lower, low), np.maximum(upper, high)
        low, high = self._studentised(drawn, centre)
        offset = point - centre
        low = np.minimum(low, lower) + np.minimum(offset, 0)
        high = np.maximum(high, upper) + np.maximum(offset, 0)
        # No resample goes beyond the log's most extreme return, yet the next episode may well.
        high[1] += self.extreme
        # Stretching may pass what any distribution on these returns could give.
        held = self.curve.values[np.diff(self.curve.cdf, prepend=0) > 0]
        floor, ceiling = np.full(len(centre), held[0]), np.full(len(centre), held[-1])
        floor[1:3], ceiling[1:3] = 0, np.inf
        return (
            np.min([lower, point, np.maximum(low, floor)], axis=0),
            np.max([upper, point, np.minimum(high, ceiling)], axis=0),
        )

    def _studentised(self, drawn: Statistics, centre: Floats) -> tuple[Floats, Floats]:
        """Bootstrap-t intervals for the mean, the variance and the CVaRs; elsewhere `centre`.

        A log that has missed the worst of a tail is too hopeful and too sure at once. Percentiles
        alone do not allow for that.
        """
        bins, levels = self.curve.bins, self.curve.levels[:-2]
        own = bins.statistics(self.curve.cdf[None, bins.ends], levels, with_scales=True).scales
        scales = np.maximum(drawn.scales[:, :-2], own / _MOST_STRETCH)
        ratios = np.divide(own, scales, out=np.zeros_like(scales), where=scales > 0)
        means = np.r_[0, 1, len(centre) - len(levels) : len(centre)]
        least, most = self._percentiles((table(drawn)[:, means] - centre[means]) * ratios)
        low, high = centre.copy(), centre.copy()
        low[means] -= most
        high[means] -= least
        return low, high

    def _percentiles(self, columns: Floats) -> tuple[Floats, Floats]:
        """Resampled values, never a blend of two: a quantile of tied returns is a return."""
        ordered = np.sort(np.ascontiguousarray(columns.T))
        outside = max(int(self.alpha / 2 * (len(columns) + 1)) - 1, 0)
        return ordered[:, outside].copy(), ordered[:, -1 - outside].copy()

    def bounded(self, tail: float) -> bool:
        """Whether the log is likely enough to hold any episode from a tail of this chance."""
        return bool((1 - tail) ** self.size <= self.alpha / 2)
