"""Whether episodes that no `cluster_id` joins are plainly not independent."""

import numpy as np

from estimators.arrays import Array, Coded, Floats, Ints, encode, magnitude
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.diagnostics.rules import judge

# So many episodes show any dependence that matters, and bound the work.
MOST_EPISODES = 200_000
_FEWEST_GROUPS = 20
# To count, the excess variance must be this many standard errors, rest on this many groups, and be
# this share of an episode's variance: in a large log, any feature at all passes the first two.
_SURE_Z, _FEWEST_CARRIERS, _LEAST_CORRELATION = 5, 5, 0.01


def design_effect(log: Log, values: Floats) -> float:
    """By what factor the variance of the mean of one value an episode is understated, were runs of
    episodes, or the suspected clusters, the units (Kish, 1965). It is 1 where the log shows none.
    """
    design = log.design
    if design.cluster is not None or len(values) < 2 * _FEWEST_GROUPS:
        return 1.0
    residuals = _residuals(log, values)
    totals, largest, size = residuals, suspected_effect(log, values), 1
    squares = totals * totals
    while len(totals) >= 4 * _FEWEST_GROUPS:
        starts, size = np.arange(0, len(totals), 4), 4 * size
        totals, squares = np.add.reduceat(totals, starts), np.add.reduceat(squares, starts)
        largest = max(largest, _effect(totals, squares, size))
    return largest


def suspected_effect(log: Log, values: Floats) -> float:
    """That of the suspected clusters alone."""
    suspected = log.design.suspected
    return 1.0 if suspected is None else _of_groups(_residuals(log, values), suspected.codes)


def seem_clustered(log: Log, ids: Array | Coded) -> bool:
    """Whether episodes that share one of these ids, given for each row, have alike returns."""
    assert log.given is not None
    codes = ids.codes if isinstance(ids, Coded) else ids
    groups = log.given.rows.by_episode("cluster_id", codes, "spans two clusters")
    groups = groups if log.given.kept is None else groups[log.given.kept]
    effect = _of_groups(_residuals(log, log.episodes.sum(log.reward)), groups)
    return bool(judge({"design_effect": effect}).reasons)


def _residuals(log: Log, values: Floats) -> Floats:
    """A log may be sorted by its loggers, first states and actions, and be none the worse."""
    values = values[:MOST_EPISODES] / magnitude(values[:MOST_EPISODES])
    head, cells = Episodes(log.episodes.lengths[: len(values)]), np.zeros(len(values), np.int64)
    if (logger := log.design.logger) is not None:
        cells = encode(logger.codes[: len(values)]).codes
    states = None if log.state is None else log.state.codes
    for column in (states, None if log.continuous else log.action):
        if column is not None:
            finer = encode(cells * len(values) + encode(head.firsts(column[: head.n_steps])).codes)
            cells = finer.codes if len(finer.labels) <= len(values) / 5 else cells
    return np.asarray(values - (np.bincount(cells, values) / np.bincount(cells))[cells])


def _of_groups(residuals: Floats, groups: Ints) -> float:
    codes = encode(groups[: len(residuals)]).codes
    sizes = np.bincount(codes)
    if not _FEWEST_GROUPS <= len(sizes) < len(codes):
        return 1.0
    totals, squares = np.array([np.bincount(codes, residuals**power) for power in (1, 2)])
    return _effect(totals, squares, float(sizes @ sizes) / len(codes))


def _effect(totals: Floats, squares: Floats, size: float) -> float:
    """From each group's Σ e and Σ e². Their difference is the sum of its pairs' products."""
    variance, pairs = float(squares.sum()), totals * totals - squares
    excess, fourth = float(pairs.sum()), float(pairs @ pairs)
    # Among values that are all alike, the residuals are only rounding.
    sure = variance > 1e-18 and excess > _SURE_Z * np.sqrt(2 * squares @ squares)
    spread = excess**2 > _FEWEST_CARRIERS * fourth
    matters = excess > _LEAST_CORRELATION * (size - 1) * variance
    # Neighbours that are much alike show a drift, a sorted file or the effect of an age.
    apart = float(totals[1:] @ totals[:-1]) < 0.75 * excess
    return 1 + excess / variance if sure and spread and matters and apart else 1.0
