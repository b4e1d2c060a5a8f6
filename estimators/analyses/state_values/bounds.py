"""Estimates and score intervals for every row of a table at once, from its sums alone.

A bootstrap cannot be merged across batches, and a t interval has no width for a state whose few
returns happen to agree. So each end is found as in Wilson's interval for a proportion: mix in the
most extreme return until the estimate is z standard errors from the mixture's mean.
"""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from estimators.analyses.state_values.sums import Sums
from estimators.arrays import Bools, Floats, safe_log
from estimators.caching import cached
from estimators.diagnostics import overlap

FEWEST_EPISODES = 3
# A mean weight of e^200 is as wrong as any, and its square is still a float.
_LARGEST_LOG = 200.0


@dataclass(frozen=True, eq=False)
class Estimates:
    """NaN stands for undefined. `low` and `high` bound the return from any state."""

    sums: Sums
    low: float
    high: float

    @cached
    def weighted(self) -> Floats:
        return np.where(self.sums.weight > 0, self.sums.mean, np.nan)

    @cached
    def ordinary(self) -> Floats:
        return self._unscaled(self.sums.mean * self._mean_weight)

    def weighted_bounds(self, alpha: float) -> tuple[Floats, Floats]:
        sums, z = self.sums, _quantile(alpha)
        size = np.maximum(sums.effective_sample_size, 1.0)
        variance = sums.dd / np.maximum(sums.weight, 1.0) ** 2
        lower, upper = _score_interval(sums.mean, variance, size, self.low, self.high, z)
        unseen = self._unseen(z)
        lower += unseen * (self.low - lower)
        upper += unseen * (self.high - upper)
        return self._withheld(lower), self._withheld(upper)

    def ordinary_bounds(self, alpha: float) -> tuple[Floats, Floats]:
        sums, z, w = self.sums, _quantile(alpha), self._mean_weight
        # An episode's residual, Σ (W G − ordinary), is d + mean · (b − w m).
        squares = sums.dd + sums.mean * (2 * (sums.db - w * sums.dm) + sums.mean * self._scatter)
        variance = np.maximum(squares, 0) / self._visits**2
        low, high = min(self.low, 0), max(self.high, 0)  # A weight can be 0.
        typical = sums.bb / np.maximum(sums.bm, 1.0)  # The weight that a typical unit of it has.
        ends = _score_interval(
            sums.mean * w, variance, self._visits**2 / sums.mm, typical * low, typical * high, z
        )
        lower, upper = map(self._unscaled, ends)
        unseen = self._unseen(z)
        return self._withheld(lower + unseen * low), self._withheld(upper + unseen * high)

    def reasons(self, length: float) -> dict[str, Bools]:
        """The rows that each reason applies to, by the rules for a policy's value. `length` is that
        of an average episode, each of whose steps may have a rounded pscore.
        """
        n, size = self.sums.episodes, self.sums.effective_sample_size
        harmless = np.maximum(overlap.harmless_mass(1) / np.sqrt(n), overlap.ROUNDING_GAP * length)
        return {
            **overlap.count_rules(n),
            **overlap.size_rules(n, size, self.sums.weight),
            **overlap.mean_rules(size, *self._coverage, harmless),
            "overflow": np.isnan(self.ordinary),
            "no_variation": (size > 0) & self._constant,
        }

    @cached
    def _visits(self) -> Floats:
        return self.sums.visits.astype(np.float64)

    @cached
    def _mean_weight(self) -> Floats:
        """Σ W / visits, in the units of the sums."""
        return self.sums.weight / self._visits

    @cached
    def _scatter(self) -> Floats:
        """Σ (b − w m)², where w is the mean weight."""
        sums, w = self.sums, self._mean_weight
        return np.maximum(sums.bb - w * (2 * sums.bm - w * sums.mm), 0)

    @cached
    def _coverage(self) -> tuple[Floats, Floats]:
        """The mean weight, whose expectation is 1, and its standard error."""
        unit = np.exp(np.minimum(self.sums.log_scale, _LARGEST_LOG))
        return unit * self._mean_weight, unit * np.sqrt(self._scatter) / self._visits

    def _unseen(self, z: float) -> Floats:
        """The share of the target's paths that the log is sure to lack. They can earn anything."""
        mean, error = self._coverage
        return np.maximum(1 - mean - z * error, 0)

    @property
    def _constant(self) -> bool:
        return self.high - self.low <= 1e-12 * abs(self.high)

    def _withheld(self, end: Floats) -> Floats:
        """No interval where there is next to nothing to judge the spread by."""
        least = overlap.COLLAPSED_SIZE if self._constant else 0.5
        known = (self.sums.episodes >= FEWEST_EPISODES) & (self.sums.effective_sample_size >= least)
        return np.where(known, end, np.nan)

    def _unscaled(self, values: Floats) -> Floats:
        """Values times exp(`log_scale`), which may itself be past float64 when they are small."""
        scale = self.sums.log_scale
        with np.errstate(over="ignore", invalid="ignore"):
            by_logs = np.copysign(np.exp(scale + safe_log(np.abs(values))), values)
            product = np.where(scale < _LARGEST_LOG, values * np.exp(scale), by_logs)
        return np.where(np.isfinite(product), product, np.nan)


def _quantile(alpha: float) -> float:
    return -NormalDist().inv_cdf(max(alpha / 2, 1e-300))


def _score_interval(
    centre: Floats,
    variance: Floats,
    size: Floats,
    low: Floats | float,
    high: Floats | float,
    z: float,
) -> tuple[Floats, Floats]:
    """Moving a share λ of the weight to an extreme that lies D away shifts the mean by λ D, and
    makes the estimate's variance (1 − λ)(variance + λ D² / size). Solve shift = z · its root.
    """
    error = z * np.sqrt(variance * size / np.maximum(size - 1, 1.0))
    k = z * z / size

    def reach(distance: Floats) -> Floats:
        distance = np.maximum(distance, 0)
        v = (error / np.maximum(distance, 1e-4 * error + 1e-300)) ** 2
        return distance * (k - v + np.sqrt((k - v) ** 2 + 4 * v * (1 + k))) / (2 * (1 + k))

    return centre - reach(centre - low), centre + reach(high - centre)
