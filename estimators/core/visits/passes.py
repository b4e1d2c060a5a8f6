"""One pass over a log, a piece at a time, so that the working memory does not grow with it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from estimators.arrays import Array, Ints, Range, encode
from estimators.core.visits.sums import Sums
from estimators.core.visits.visits import Visit, Visits, run_starts
from estimators.data.design import Design
from estimators.data.policy import Policy
from estimators.runner import Runner

PIECE_STEPS = 1 << 21


def summarise(
    policy: Policy, columns: list[Array], visit: Visit, gamma: float, runner: Runner
) -> tuple[list[Sums], Range]:
    """The sums of V and of Q, and the least and greatest return from any step.

    `columns` holds each step's row in the table of V and then, if Q is wanted, in that of Q.
    """
    log, tables, done = policy.log, dict[int, tuple[Ints, Sums]](), 0
    low, high = np.inf, -np.inf
    for design, rows in _pieces(log.design):
        episodes = design.episodes
        returns = episodes.tail_sums(log.reward[rows], gamma)
        low, high = min(low, float(returns.min())), max(high, float(returns.max()))
        log_weights = episodes.tail_sums(policy.log_ratio[rows])
        for index, codes in enumerate(columns):
            if index:  # The action is taken as given.
                log_weights = episodes.following(log_weights)
            visits = Visits.of(design, codes[rows]).counted(visit)
            groups, sums = visits.groups, Sums.of(visits, returns, log_weights)
            if index in tables:
                joint = encode(np.concatenate([groups, tables[index][0]]))
                groups, sums = joint.labels, sums.merged(tables[index][1], joint.codes)
            tables[index] = groups, sums
        done += episodes.n_steps
        runner.progress(done / log.episodes.n_steps)
    return [sums for _, sums in tables.values()], (low, high)


def _pieces(design: Design) -> Iterator[tuple[Design, slice | Ints]]:
    """Runs of whole units, and their rows."""
    episodes = design.episodes
    order = design.by_cluster(np.arange(episodes.n))
    starts = np.append(0, np.cumsum(episodes.lengths[order]))
    units = np.flatnonzero(run_starts(design.unit[order])) if design.clustered else order
    firsts = starts[units].searchsorted(np.arange(0, episodes.n_steps, PIECE_STEPS), "right") - 1
    for first, stop in pairwise(np.union1d(units[firsts], [episodes.n])):
        piece = order[first:stop]
        rows = episodes.rows_of(piece) if design.clustered else slice(starts[first], starts[stop])
        yield design.select(piece), rows
