"""One pass over a log, a piece at a time, so that the working memory does not grow with it."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from estimators.analyses.settings import Range
from estimators.analyses.state_values.sums import Sums
from estimators.analyses.state_values.visits import Visit, Visits, from_next_step, tail_sums
from estimators.arrays import Array, Ints, encode
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.runner import Runner

PIECE_STEPS = 1 << 21


def summarise(
    log: Log, columns: list[Array], visit: Visit, gamma: float, runner: Runner
) -> tuple[list[Sums], Range]:
    """The sums of V and of Q, and the least and greatest return from any step.

    `columns` holds each step's row in the table of V and then, if Q is wanted, in that of Q.
    """
    tables: dict[int, tuple[Ints, Sums]] = {}
    low, high = np.inf, -np.inf
    for episodes, rows in _pieces(log.episodes):
        returns = tail_sums(episodes, log.reward[rows], gamma)
        low, high = min(low, float(returns.min())), max(high, float(returns.max()))
        log_weights = tail_sums(episodes, log.log_ratio[rows])
        for index, codes in enumerate(columns):
            if index:
                log_weights = from_next_step(episodes, log_weights)
            visits = Visits.of(episodes, codes[rows]).counted(visit)
            groups, sums = visits.groups, Sums.of(visits, returns, log_weights)
            if index in tables:
                joint = encode(np.concatenate([groups, tables[index][0]]))
                groups, sums = joint.labels, sums.merged(tables[index][1], joint.codes)
            tables[index] = groups, sums
        runner.progress(rows.stop / log.episodes.n_steps)
    return [sums for _, sums in tables.values()], (low, high)


def _pieces(episodes: Episodes) -> Iterator[tuple[Episodes, slice]]:
    """Runs of whole episodes, and their rows."""
    firsts = np.searchsorted(episodes.starts, np.arange(0, episodes.n_steps, PIECE_STEPS))
    for first, stop in pairwise(np.union1d(firsts, [episodes.n])):
        piece, start = Episodes(episodes.lengths[first:stop]), int(episodes.starts[first])
        yield piece, slice(start, start + piece.n_steps)
