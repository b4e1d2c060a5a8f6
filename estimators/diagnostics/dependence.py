"""Whether episodes that no `cluster_id` joins are plainly not independent."""

from typing import Literal

import numpy as np

from estimators.arrays import Array, Coded, Floats, Ints, combine, encode, magnitude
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
    residuals = within_cells(log, values)
    return max(serial_effect(residuals), suspected_effect(log, values))


def serial_effect(residuals: Floats) -> float:
    """That of runs of 4, 16, 64, … neighbours."""
    totals, squares, largest, size = residuals, residuals * residuals, 1.0, 1
    while len(totals) >= 4 * _FEWEST_GROUPS:
        starts, size = np.arange(0, len(totals), 4), 4 * size
        totals, squares = np.add.reduceat(totals, starts), np.add.reduceat(squares, starts)
        largest = max(largest, _effect(totals, squares, _LEAST_CORRELATION * (size - 1)))
    return largest


def suspected_effect(log: Log, values: Floats) -> float:
    """That of the suspected clusters alone."""
    suspected = log.design.suspected
    return 1.0 if suspected is None else _of_groups(within_cells(log, values), suspected.codes, 0)


def seem_clustered(log: Log, ids: Array | Coded, units: bool) -> Literal["units", "groups", ""]:
    """What these ids, given for each row, are if the episodes that share one have alike returns.

    They are `units` if the caller knows so, or if each got one action throughout. Then the faintest
    likeness counts: that of rare clicks is faint, and over many rows it multiplies the variance.
    """
    assert log.given is not None
    codes = ids.codes if isinstance(ids, Coded) else ids
    groups = log.given.rows.by_episode("cluster_id", codes, "spans two clusters")
    groups = groups if log.given.kept is None else groups[log.given.kept]
    units = units or _have_one_action(log, groups[:MOST_EPISODES])
    least = 0 if units else _LEAST_CORRELATION
    effect = _of_groups(within_cells(log, log.episodes.sum(log.reward)), groups, least)
    return ("units" if units else "groups") if judge({"design_effect": effect}).reasons else ""


def _have_one_action(log: Log, groups: Ints) -> bool:
    """Though `pscore` says that they had a choice."""
    if log.action is None or log.continuous or log.pscore is None:
        return False
    head, codes = Episodes(log.episodes.lengths[: len(groups)]), encode(groups).codes
    action, pscore = (head.firsts(x[: head.n_steps]) for x in (log.action, log.pscore))
    return bool(pscore.mean() < 0.95 and combine(codes, encode(action).codes).max() == codes.max())


def within_cells(log: Log, values: Floats, most: int = MOST_EPISODES) -> Floats:
    """The first episodes' residuals. A log may be sorted by its loggers, segments, first states and
    actions, and be none the worse.
    """
    values = values[:most] / magnitude(values[:most])
    head, cells = Episodes(log.episodes.lengths[: len(values)]), np.zeros(len(values), np.int64)
    if (logger := log.design.logger) is not None:
        cells = encode(logger.codes[: len(values)]).codes
    by_step = None if log.state is None else log.state.codes, None if log.continuous else log.action
    columns = [] if log.segment is None else [log.segment.codes[: len(values)]]
    for column in columns + [head.firsts(x[: head.n_steps]) for x in by_step if x is not None]:
        finer = encode(cells * len(values) + encode(column).codes)
        cells = finer.codes if len(finer.labels) <= len(values) / 5 else cells
    return np.asarray(values - (np.bincount(cells, values) / np.bincount(cells))[cells])


def _of_groups(residuals: Floats, groups: Ints, least_correlation: float) -> float:
    codes = encode(groups[: len(residuals)]).codes
    sizes = np.bincount(codes)
    if not _FEWEST_GROUPS <= len(sizes) < len(codes):
        return 1.0
    totals, squares = np.array([np.bincount(codes, residuals**power) for power in (1, 2)])
    return _effect(totals, squares, least_correlation * (sizes @ sizes / len(codes) - 1))


def _effect(totals: Floats, squares: Floats, least_excess: float) -> float:
    """From each group's Σ e and Σ e². Their difference is the sum of its pairs' products."""
    variance, pairs = float(squares.sum()), totals * totals - squares
    excess, fourth = float(pairs.sum()), float(pairs @ pairs)
    # Among values that are all alike, the residuals are only rounding.
    sure = variance > 1e-18 and excess > _SURE_Z * np.sqrt(2 * squares @ squares)
    spread = excess**2 > _FEWEST_CARRIERS * fourth
    matters = excess > least_excess * variance
    # Neighbours that are much alike show a drift, a sorted file or the effect of an age.
    apart = float(totals[1:] @ totals[:-1]) < 0.75 * excess
    return 1 + excess / variance if sure and spread and matters and apart else 1.0
