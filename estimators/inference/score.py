"""Score intervals, for every row of a table at once and from its sums alone.

A bootstrap cannot be merged across batches, and a t interval has no width for a state whose few
returns happen to agree. So each end is found as in Wilson's (1927) interval for a proportion: mix
in the most extreme return until the estimate is z standard errors from the mixture's mean.
"""

import numpy as np

from estimators.arrays import Floats, Range, finite
from estimators.core.formula import PolicyValue
from estimators.core.statistic import Statistic
from estimators.core.visits.passes import summarise
from estimators.core.visits.sums import Sums
from estimators.inference.interval import Guarantee, Interval, Method, z_quantile
from estimators.runner import Runner

# With fewer units, or fewer effective ones where no return differs, nothing shows the spread.
_FEWEST_UNITS, _FEWEST_ALIKE = 3, 10


def score(statistic: Statistic, method: Method) -> Interval:
    """That of the one row of a table in which all episodes start."""
    assert isinstance(statistic, PolicyValue)
    evaluator = statistic.evaluator
    start = np.zeros(evaluator.log.episodes.n_steps, dtype=np.int64)
    (sums,), seen = summarise(evaluator.policy, [start], "first", evaluator.gamma, Runner())
    ends = score_ends(sums, seen, method, statistic.estimator.normalised)
    lower, upper = (finite(end[0]) for end in ends)
    guarantee: Guarantee | None = None if lower is None else "asymptotic"
    return Interval(statistic.centre, lower, upper, statistic.std_error, guarantee)


def score_ends(sums: Sums, seen: Range, method: Method, normalised: bool) -> tuple[Floats, Floats]:
    """The ends of each row, or NaN. `seen` are the least and the greatest return from any step."""
    stated = method.return_range or seen
    low, high, z = min(stated[0], seen[0]), max(stated[1], seen[1]), z_quantile(method.alpha)
    # The share of the target's paths that the log is sure to lack. They can earn anything.
    mean, error = sums.mean_weight
    unseen = np.maximum(1 - mean - z * error, 0)
    lower, upper = (_weighted if normalised else _ordinary)(sums, low, high, z, unseen)
    least = _FEWEST_ALIKE if high - low <= 1e-12 * abs(high) else 0.5
    known = (sums.units >= _FEWEST_UNITS) & (sums.effective_sample_size >= least)
    return np.where(known, lower, np.nan), np.where(known, upper, np.nan)


def _weighted(
    sums: Sums, low: float, high: float, z: float, unseen: Floats
) -> tuple[Floats, Floats]:
    size = np.maximum(sums.effective_sample_size, 1.0)
    lower, upper = _score_interval(sums.mean, sums.weighted_variance, size, low, high, z)
    return lower + unseen * (low - lower), upper + unseen * (high - upper)


def _ordinary(
    sums: Sums, low: float, high: float, z: float, unseen: Floats
) -> tuple[Floats, Floats]:
    w, variance = sums.weight / sums.mass, sums.ordinary_variance
    low, high = min(low, 0), max(high, 0)  # A weight can be 0.
    typical = sums.bb / np.maximum(sums.bm, 1e-100)  # The weight that a typical unit of it has.
    size = sums.mass**2 / sums.mm
    ends = _score_interval(sums.mean * w, variance, size, typical * low, typical * high, z)
    lower, upper = map(sums.unscaled, ends)
    return lower + unseen * low, upper + unseen * high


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
