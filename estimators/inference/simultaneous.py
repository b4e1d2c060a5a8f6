"""The level at which each member of a stack must hold, so that all hold at once."""

from collections.abc import Mapping, Sequence

import numpy as np

from estimators.arrays import Floats, finite, stream
from estimators.core.statistic import SUBTRACT, Arithmetic, Statistic, correlations
from estimators.inference.engine.replicates import Replicates

# Replicates are summed in float32, so a spread under this share of the terms' is only rounding.
_ROUNDING = 1e-6


def member_alpha(
    members: Sequence[Statistic], drawn: Mapping[Statistic, Replicates], alpha: float
) -> float:
    """With no resamples to show how the members vary together, α is split evenly among them."""
    if members[0] not in drawn:
        return alpha / len(members)
    varying = [drawn[member].values for member in members if not cancels(member)]
    return 2 * simultaneous_tail(np.array(varying), alpha) if len(varying) > 1 else alpha


def normal_replicates(
    members: Sequence[Statistic], size: int, seed: int
) -> dict[Statistic, Replicates]:
    """Draws from the members' joint normal law. They show how the members vary together as well as
    resamples do, at a cost that does not grow with the log (Hothorn, Bretz and Westfall, 2008).
    """
    variances, axes = np.linalg.eigh(correlations(members))
    # What is left of 0 would part the draws of members that are equal.
    deviations = np.sqrt(variances * (variances > 1e-12))
    draws = (axes * deviations) @ axes.T @ stream(seed, "family").normal(size=(len(members), size))
    errors = (finite(member.std_error) or 0.0 for member in members)
    return {
        member: Replicates(member.centre + error * row, np.zeros(size, dtype=bool))
        for member, error, row in zip(members, errors, draws, strict=True)
    }


def cancels(statistic: Statistic) -> bool:
    if not (isinstance(statistic, Arithmetic) and statistic.operation is SUBTRACT):
        return False
    return statistic.std_error <= _ROUNDING * statistic.left.std_error < np.inf


def simultaneous_tail(draws: Floats, alpha: float) -> float:
    """The chance to leave in each tail, so that a resample leaves some interval with chance α.

    `draws` is (members, B). Working on ranks (Besag et al., 1995) needs no standard error, so a
    skewed or constant row does no harm, and members that are alike cost less than Bonferroni's
    α/2m. Too few resamples to see that far into the tails fall back on Bonferroni.
    """
    n_members, n_resamples = draws.shape
    depth = np.full(n_resamples, n_resamples)
    for row in draws:
        order = np.argsort(row)[: np.count_nonzero(~np.isnan(row))]
        ordered = row[order]
        at_most = ordered.searchsorted(ordered, side="right")
        at_least = len(ordered) - ordered.searchsorted(ordered)
        depth[order] = np.minimum(depth[order], np.minimum(at_most, at_least))
    place = int(alpha * n_resamples)
    tail = (np.partition(depth, place)[place] - 1) / (n_resamples + 1)
    return float(np.clip(tail, alpha / (2 * n_members), alpha / 2))
