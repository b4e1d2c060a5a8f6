"""One pass over a log, a piece at a time, so that the working memory does not grow with it."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from estimators.arrays import Array, Ints, Range, encode
from estimators.core.visits.sums import Sums
from estimators.core.visits.visits import Visit, Visits, run_starts
from estimators.data.design import Design
from estimators.data.policy import Policy
from estimators.runner import Runner

# A piece fits the cache. Long tables are costly to join, so it grows with each so many rows.
PIECE_STEPS, _TABLE_ROWS, _MOST_GROWTH = 1 << 16, 2048, 32


class _Summary(NamedTuple):
    """For V and then Q, the rows that have a visit and their sums; and the range of the returns."""

    tables: list[tuple[Ints, Sums]]
    seen: Range

    def joined(self, other: "_Summary") -> "_Summary":
        tables = []
        for (rows, sums), (more_rows, more) in zip(self.tables, other.tables, strict=True):
            joint = encode(np.concatenate([rows, more_rows]))
            tables.append((joint.labels, sums.merged(more, joint.codes)))
        lows, highs = zip(self.seen, other.seen, strict=True)
        return _Summary(tables, (min(lows), max(highs)))


def summarise(
    policy: Policy, columns: list[Array], visit: Visit, gamma: float, runner: Runner
) -> tuple[list[Sums], Range]:
    """The sums of V and of Q, and the least and greatest return from any step.

    `columns` holds each step's row in the table of V and then, if Q is wanted, in that of Q.
    """
    log = policy.log

    def of_piece(design: Design, rows: slice | Ints) -> _Summary:
        episodes, tables = design.episodes, []
        returns = episodes.tail_sums(log.reward[rows], gamma)
        log_weights = episodes.tail_sums(policy.log_ratio[rows])
        for index, codes in enumerate(columns):
            if index:  # The action is taken as given.
                log_weights = episodes.following(log_weights)
            visits = Visits.of(design, codes[rows]).counted(visit)
            tables.append((visits.groups, Sums.of(visits, returns, log_weights)))
        return _Summary(tables, (float(returns.min()), float(returns.max())))

    size = PIECE_STEPS * min(1 + int(columns[-1].max()) // _TABLE_ROWS, _MOST_GROWTH)
    whole, done = None, 0
    for design, rows in _pieces(log.design, size):
        piece = of_piece(design, rows)
        whole = piece if whole is None else piece.joined(whole)
        done += design.episodes.n_steps
        runner.progress(done / log.episodes.n_steps)
    assert whole is not None
    return [sums for _, sums in whole.tables], whole.seen


def _pieces(design: Design, size: int) -> Iterator[tuple[Design, slice | Ints]]:
    """Runs of whole units, and their rows."""
    episodes = design.episodes
    order = design.by_cluster(np.arange(episodes.n))
    starts = np.append(0, np.cumsum(episodes.lengths[order]))
    units = np.flatnonzero(run_starts(design.unit[order])) if design.clustered else order
    firsts = starts[units].searchsorted(np.arange(0, episodes.n_steps, size), "right") - 1
    for first, stop in pairwise(np.union1d(units[firsts], [episodes.n])):
        piece = order[first:stop]
        rows = episodes.rows_of(piece) if design.clustered else slice(starts[first], starts[stop])
        yield design.select(piece), rows
