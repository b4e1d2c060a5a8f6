"""Whether ratios that average 1 over the log do so in each stretch of it, and in each state.

A rollout from 20% to 80% that is logged as 50% passes every check of the whole log. Its bias is the
covariance, between such cells, of the mean ratio and the mean return.
"""

from dataclasses import replace

import numpy as np

from estimators.arrays import (
    Array,
    Floats,
    Ints,
    centred,
    centred_ranks,
    encode,
    from_others,
    magnitude,
)
from estimators.core.support import ROUNDING_GAP
from estimators.data.design import Design
from estimators.data.episodes import Episodes
from estimators.data.policy import Policy
from estimators.diagnostics.dependence import MOST_EPISODES
from estimators.diagnostics.overlap import Overlap

_STRETCHES, _FEWEST_EPISODES, _FEWEST_CLUSTERS = 32, 200, 100
# A bias under this many of the estimate's standard errors is harmless, however sure.
_HARMLESS = 0.5
# Rare large ratios that a cell missed leave it short of 1. Only a wrong pscore puts one above.
_EXCESS_Z = 3
# In a sorted file, neighbours' returns are this alike, or runs are this many times too long.
_ALIKE, _LONG_RUN = 0.5, 10
# An imbalance of this many errors, between clusters, could decide a comparison by itself.
_ALIGNED_T = 2
_LARGEST_LOG_RATIO = 50


def stretches(n: int) -> list[slice]:
    """All of n episodes or, of a large log, runs that are spread evenly over it."""
    if n <= MOST_EPISODES:
        return [slice(0, n)]
    firsts = (index * n // _STRETCHES for index in range(_STRETCHES))
    return [slice(first, first + MOST_EPISODES // _STRETCHES) for first in firsts]


def imbalance_z(policy: Policy, returns: Floats) -> float:
    """That bias in its standard errors, by each episode's first step."""
    log, episodes = policy.log, policy.log.episodes
    # A mixture's ratios average 1 only over all its loggers.
    if log.continuous or log.logger_pscores is not None or episodes.n < _FEWEST_EPISODES:
        return 0.0
    spans, design = stretches(episodes.n), log.design
    if len(spans) > 1:
        design = design.select(np.r_[tuple(spans)])
    gap = np.expm1(np.minimum(_firsts(episodes, policy.log_ratio, spans), _LARGEST_LOG_RATIO))
    in_time = np.arange(len(gap)) * _STRETCHES // len(gap)
    cells = [in_time]
    if log.state is not None:
        cells.append(encode(_firsts(episodes, log.state.codes, spans)).codes)
    if not (cells := [each for each in cells if _has_excess(gap, each, design.weight)]):
        return 0.0
    earned, lengths = _sampled(returns, spans), _sampled(episodes.lengths, spans)
    # Where no action is logged, whether the target favours it is the nearest thing.
    taken = 1 * (gap > 0) if log.action is None else _firsts(episodes, log.action, spans)
    action = encode(taken).codes
    scaled = earned / magnitude(earned)
    residual = centred(scaled, action, design.weight)
    if design.n < _FEWEST_CLUSTERS and _aligned_across(design, gap, residual, scaled):
        design = replace(design, cluster=None)
    if cells[0] is in_time and _is_sorted(residual, action, 1 * (earned != 0), lengths):
        del cells[0]
    return max((_between(design, gap, residual, each) for each in cells), default=0.0)


def _has_excess(gap: Floats, cell: Ints, weight: Floats) -> bool:
    """Whether the ratios surely average more than 1 in some cell."""
    weighted, mass = weight * gap, np.bincount(cell, weight)
    excess, noise = np.bincount(cell, weighted), np.sqrt(np.bincount(cell, weighted * weighted))
    return bool((excess > np.maximum(_EXCESS_Z * noise, ROUNDING_GAP * mass)).any())


def _is_sorted(residual: Floats, *labels: Ints) -> bool:
    """By the return, or by one of these. Such a file's order says nothing of time."""

    def in_runs(column: Ints) -> bool:
        shares = np.bincount(encode(column).codes) / len(column)
        return bool(_LONG_RUN * np.mean(column[1:] != column[:-1]) < 1 - shares @ shares - 1e-9)

    alike = residual[1:] @ residual[:-1] >= _ALIKE * (residual @ residual)
    return bool(alike) or any(map(in_runs, labels))


def _aligned_across(design: Design, gap: Floats, residual: Floats, earned: Floats) -> bool:
    """Whether actions were drawn within the clusters, at shares that move with their returns.

    A few days could not prove that imbalance, so their episodes must. But sites whose users were
    each drawn once differ in their shares by chance. Pearson's test tells the two apart, and
    Spearman's does where one unusual day would blind it.
    """
    unit, weight = design.unit, design.weight
    if (within := centred(gap, unit, weight)).var() <= gap.var() / 2:
        return False
    # Where the target is good, an episode's own ratio and return covary, and so would their sums.
    residual = residual - gap * design.mean(within * residual) / (design.mean(within**2) + 1e-300)
    root = np.sqrt(np.bincount(unit, weight)).clip(1e-150)
    sums = [design.total(z - design.mean(z)) / root for z in (gap, residual)]
    # A cluster that earned nothing has a residual made of its gap, so plain returns must agree.
    plain = design.total(earned) / root**2
    x, *ys = map(centred_ranks, (*sums, plain))
    return _correlated(*sums) or all(y.any() and _correlated(x, y) for y in ys)


def _correlated(x: Floats, y: Floats) -> bool:
    shared = (x @ y) ** 2
    return bool(shared * (len(x) - 2) >= _ALIGNED_T**2 * ((x @ x) * (y @ y) - shared))


def _sampled(column: Array, spans: list[slice]) -> Array:
    return np.concatenate([column[span] for span in spans])


def _firsts(episodes: Episodes, column: Array, spans: list[slice]) -> Array:
    """A long column is read by runs of rows."""
    if episodes.horizon == 1:
        return _sampled(column, spans)
    starts = (episodes.starts[span] for span in spans)
    return np.concatenate([column[x[0] : x[-1] + 1][x - x[0]] for x in starts])


def _between(design: Design, gap: Floats, residual: Floats, cell: Ints) -> float:
    """Each episode meets only the others of its cell, since its own ratio and return may covary."""
    weight, gap = design.weight, gap - design.mean(gap)
    influence = residual * from_others(gap, cell, weight) + gap * from_others(
        residual, cell, weight
    )
    bias = abs(design.mean(influence)) / 2
    own_error = design.std_error(design.total((1 + gap) * residual))
    if not bias > _HARMLESS * own_error + 1e-9:
        return 0.0
    return bias / design.std_error(design.total(influence - design.mean(influence)))


def missed_by_chance(policy: Policy, weights: Overlap) -> float:
    """How far a weighted mean of the model's values may be off for want of rare large weights,
    were those just where the model is highest, or lowest.
    """
    share = float(np.clip((1 - weights.means + weights.mean_errors).max(), 0, 1))
    values = np.sort(_sampled(policy.initial_value, stretches(policy.log.episodes.n)))
    count, values = int(share * len(values)) + 1, values - values.mean()
    return float(max(-values[:count].sum(), values[-count:].sum())) / len(values)
