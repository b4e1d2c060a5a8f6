"""Which steps may share one table of transitions.

A pool is a run of steps that share their rows. The last step is always a pool of its own: its
rows have no known successor, and pooled with the rest they would pass for endings.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from estimators.arrays import Array, Floats, Ints, centred, combine, encode, magnitude
from estimators.nuisance.rows import representatives
from estimators.nuisance.steps import Steps
from estimators.nuisance.thin_steps import stands_out

# Each step of a recursion reads its pool's whole table. Tables may hold this many times the rows
# of an average step, plus a number too small to matter beside the cost of the calls.
TABLE_STEPS = 100
TABLE_SLACK = 5000
MAX_POOLS = 2000
# The z score past which steps are taken to differ. A false alarm costs only some precision.
DRIFT_Z = 5.0
UNPOOLED = "each step fitted on its own rows"


def cut(steps: Steps, starts: Array) -> list[range]:
    edges = np.unique(np.concatenate([starts, [0, steps.horizon - 1, steps.horizon]]))
    return [range(start, stop) for start, stop in pairwise(edges.tolist())]


def split_steps(steps: Steps, pooled: bool, table_size: int) -> list[range]:
    """Pools as long as the cost allows if `pooled`, and otherwise as short."""
    if not pooled:
        return cut(steps, np.arange(0, steps.horizon, -(-steps.horizon // MAX_POOLS)))
    allowed = TABLE_STEPS * steps.size // steps.horizon + TABLE_SLACK
    marks = np.arange(0, steps.size if table_size > allowed else 1, allowed)
    return cut(steps, steps.step[marks])


def describe_pooling(pooled_steps: list[range]) -> str:
    if all(len(pool) == 1 for pool in pooled_steps):
        return UNPOOLED
    runs = len(pooled_steps) - 1
    return "steps pooled" if runs == 1 else f"steps pooled in {runs} runs"


def pair_ids(steps: Steps, state: Ints) -> Ints:
    """Of each row's state and action or, without discrete actions, of its state."""
    log = steps.log
    if log.continuous or log.action is None:
        return state
    return combine(state, log.action[steps.rows])


def is_one_process(steps: Steps, state: Ints) -> bool:
    """Whether nothing at all varies with the step: not the level of rewards, not the chance of an
    ending, and not what the last step pays.
    """
    log, reward = steps.log, steps.log.reward[steps.rows]
    pair = pair_ids(steps, state)
    chance = steps.ratio if log.continuous else steps.policy.prob[steps.rows]
    exact = [reward, chance, steps.ended]
    if target_has_memory(steps, state) or not steps_are_alike(steps, state, pair, [], exact):
        return False
    every, last = np.arange(steps.size), steps.step == steps.horizon - 1
    if stands_out(steps, pair, reward) or stands_out(steps, pair[~last], steps.ended[~last]):
        return False
    residual = steps.weight * _residual(reward, pair, None, steps.weight) * last
    return not any(
        _Cells.of(cell, steps, every).differ(residual) for cell in (0 * pair, state, pair)
    )


def steps_are_alike(
    steps: Steps, state: Ints, pair: Ints, levels: Sequence[Array], exact: Sequence[Array]
) -> bool:
    """Whether states recur at other steps, and what follows a state and action is the same there.

    Successors and the columns in `exact` must not vary with the step at all. The columns in
    `levels` may shift by the same amount in all states, which the models allow for.
    """
    if steps.horizon < 3 or combine(state, steps.step).max() < len(encode(state).labels):
        return False
    inner = np.arange(steps.bounds[-2])
    moving = np.flatnonzero(steps.continues)
    # Random numbers stand in for the successors: if their distribution moves, so do these means.
    marks = np.random.default_rng(0).standard_normal((3, state.max() + 1))
    checks = [
        (inner, levels, True),
        (inner, exact, False),
        (moving, list(marks[:, state[steps.successor]]), False),
    ]
    quarter = steps.step * 4 // steps.horizon
    by_step = combine(steps.step, pair)
    groupings = [by_step, combine(steps.step, state), combine(quarter, pair)]
    for rows, columns, centre in checks:
        weight, step = steps.weight[rows], steps.step[rows] if centre else None
        tests = [_Cells.of(grouping[rows], steps, rows) for grouping in groupings]
        for column in columns:
            residual = weight * _residual(column[rows], pair[rows], step, weight)
            if any(cells.differ(residual) for cells in tests):
                return False
    return True


def target_has_memory(steps: Steps, state: Ints) -> bool:
    """Whether the target acts on something that lasts within an episode and is not in the state.

    Its chance of an action, given the state and the step, is then high or low in whole episodes.
    """
    log = steps.log
    if log.continuous or log.action is None:
        return False
    pair = pair_ids(steps, state)
    chance = steps.policy.prob[steps.rows]
    residual = _residual(chance, combine(steps.step, pair), None, steps.weight)
    if not residual.any():
        return False
    cell = combine(steps.rank, pair)
    # With roots, a product of two rows of one episode holds that episode's weight once.
    products, variances = _products(np.sqrt(steps.weight) * residual, cell)
    variance = variances.sum()
    if steps.cluster is not None and variance > 0:  # A cluster's episodes may repeat one another.
        excess = products - products.sum() * variances / variance
        by_cluster = np.bincount(steps.cluster[representatives(cell)], excess)
        variance = max(variance, by_cluster @ by_cluster)
    return _significant(products, variance)


def _residual(values: Array, pair: Ints, step: Ints | None, weight: Floats) -> Floats:
    """What the pair, and the step if given, leave unexplained; rounding errors count as 0."""
    residual = centred(values / magnitude(values.astype(np.float64, copy=False)), pair, weight)
    if step is not None:
        for _ in range(3):
            residual = centred(centred(residual, step, weight), pair, weight)
    return np.where(np.abs(residual) > 1e-6, residual, 0.0)


class _Cells(NamedTuple):
    """Groups of independent terms. A term is a row, or the sum of the rows that share a `term`."""

    cell: Ints
    term: Ints | None = None

    @classmethod
    def of(cls, cell: Ints, steps: Steps, rows: Ints) -> Self:
        if steps.log.design.simple:
            return cls(cell)
        # A cluster's rows are alike at any step, and sampling by outcome ties those of an episode.
        term = combine(cell, (steps.rank if steps.cluster is None else steps.cluster)[rows])
        return cls(cell[representatives(term)], term)

    def differ(self, residual: Floats) -> bool:
        terms = residual if self.term is None else np.bincount(self.term, residual)
        products, variances = _products(terms, self.cell)
        return _significant(products, variances.sum())


def _products(terms: Array, cell: Ints) -> tuple[Floats, Floats]:
    """Σ x_i x_j over the pairs in each cell, and its variance if the terms are independent."""
    squared = terms * terms
    sums, squares = np.bincount(cell, terms), np.bincount(cell, squared)
    variances = 2 * (squares * squares - np.bincount(cell, squared * squared))
    return np.asarray(sums * sums - squares), np.asarray(variances)


def _significant(products: Floats, variance: float) -> bool:
    return bool(variance > 0 and products.sum() > DRIFT_Z * np.sqrt(variance))
