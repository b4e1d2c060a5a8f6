"""A log's rows laid out step by step, which is the order that every recursion reads them in."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints, centred, magnitude
from estimators.caching import cached
from estimators.data.design import Design
from estimators.data.log import Log
from estimators.data.policy import Policy
from estimators.nuisance.recursion import LONG_HORIZON, RUN_STEPS, fading_sums
from estimators.nuisance.rows import rescaled

# Models learn from ratios no larger than this, so that their sums of squares stay finite.
MAX_RATIO = 1e12
MIN_STEP_ROWS = 50
MIN_TESTED_CLUSTERS = 10
RUN_ROWS = 4096


def discounted_steps(gamma: float, steps: Any) -> Any:
    """Σ γ^t over so many steps, for a number or an array of them."""
    return steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)


def modelled_horizon(design: Design) -> int:
    """The number of steps that at least two of the independent units reach."""
    lengths = design.units.lengths
    return int(np.partition(lengths, -2)[-2]) if len(lengths) > 1 else 1


@dataclass(frozen=True, eq=False)
class Steps:
    """Rows sorted by step, and within a step from the longest episode to the shortest.

    The successors of a step's rows are thus the next step's rows, in the same order, and the rows
    left over are endings. Steps that only one cluster reaches are left out: nothing about them
    can be both learned and held out.
    """

    policy: Policy
    episode_fold: Ints

    @property
    def log(self) -> Log:
        return self.policy.log

    @cached
    def folds(self) -> int:
        return int(self.episode_fold.max()) + 1

    @cached
    def counts(self) -> Ints:
        """How many episodes reach each step."""
        reaching = np.cumsum(np.bincount(self.log.episodes.lengths)[::-1])[::-1][1:]
        return reaching[: modelled_horizon(self.log.design)]

    @property
    def horizon(self) -> int:
        return len(self.counts)

    @cached
    def bounds(self) -> list[int]:
        return [0, *np.cumsum(self.counts).tolist()]

    @property
    def size(self) -> int:
        return self.bounds[-1]

    @property
    def is_crowded(self) -> bool:
        """Whether the average step has the rows for a regression of its own."""
        return self.size >= MIN_STEP_ROWS * self.horizon

    def at(self, step: int) -> slice:
        return slice(self.bounds[step], self.bounds[step + 1])

    def during(self, pool: range) -> slice:
        return slice(self.bounds[pool.start], self.bounds[pool.stop])

    @cached
    def _run_starts(self) -> Bools:
        if self.horizon <= LONG_HORIZON:
            return np.ones(self.horizon, dtype=bool)
        rows = np.maximum(self.counts, self.size // self.horizon)
        length = np.clip(RUN_ROWS // rows, 1, RUN_STEPS)
        fewer = np.diff(self.counts, prepend=0) != 0
        return np.asarray(fewer | (np.arange(self.horizon) % length == 0))

    def runs(self, pool: range) -> list[range]:
        """The steps that a recursion takes at once: single ones, unless they are many and thin.

        No episode ends inside a run, so its rows are a table of steps by episodes.
        """
        edges = np.append(self._run_starts[pool.start : pool.stop], True)
        edges[0] = True
        return [range(*ends) for ends in pairwise((pool.start + np.flatnonzero(edges)).tolist())]

    def table(self, column: Array, run: range) -> Array:
        """A view of a run's rows, of shape (steps, episodes, …)."""
        return column[self.during(run)].reshape(len(run), -1, *column.shape[1:])

    @cached
    def step(self) -> Ints:
        return np.repeat(np.arange(self.horizon), self.counts)

    @cached
    def rank(self) -> Ints:
        """Each row's place within its step, which names its episode."""
        return np.arange(self.size) - np.array(self.bounds, dtype=np.int64)[self.step]

    @cached
    def rows(self) -> Ints:
        """Where each row stands in the log."""
        episodes = self.log.episodes
        return np.asarray(episodes.starts[episodes.order][self.rank] + self.step, np.int64)

    @cached
    def fold(self) -> Ints:
        return self.episode_fold[self.log.episodes.order][self.rank]

    @cached
    def cluster(self) -> Ints | None:
        """Each row's cluster, if there are enough for a test to compare.

        With fewer, a test takes episodes as independent: a false alarm costs only precision, but
        a test with no power would leave a bias.
        """
        design = self.log.design
        if not design.clustered or design.n < MIN_TESTED_CLUSTERS:
            return None
        return design.unit[self.log.episodes.order][self.rank]

    @cached
    def weight(self) -> Floats:
        """Each row's sample weight. Their mean is 1, so a penalty is still a number of rows."""
        weight = self.log.design.step_weight
        return np.ones(self.size) if weight is None else rescaled(weight[self.rows])

    def centred(self, values: Array) -> Floats:
        """Each row's value, less the weighted mean of its step."""
        return centred(values, self.step, self.weight)

    @cached
    def training(self) -> Floats:
        """1 where a fold's model may learn from an episode, shape (episodes by rank, folds)."""
        return (1 - np.eye(self.folds))[self.fold[self.at(0)]]

    @cached
    def continues(self) -> Bools:
        return self.rank < np.append(self.counts[1:], 0)[self.step]

    @cached
    def ended(self) -> Bools:
        """The rows after which an episode really ended."""
        episodes = self.log.episodes
        unfinished = self.log.unfinished | (episodes.lengths > self.horizon)
        if self.log.outlook is None:  # The horizon ends an episode whatever its state.
            unfinished |= episodes.lengths == self.horizon
        return np.asarray(~unfinished[episodes.order][self.rank] & ~self.continues)

    @cached
    def successor(self) -> Ints:
        """The next row of the same episode; the row itself where there is none."""
        return np.arange(self.size) + self.continues * self.counts[self.step]

    @cached
    def ratio(self) -> Floats:
        capped: Floats = np.minimum(
            self.policy.log_ratio[self.rows], np.log(MAX_RATIO), dtype=float
        )
        return np.exp(capped)

    @property
    def has_plain_ratios(self) -> bool:
        """Whether Q̂ may read the ratios: those from a kernel would tie it to the bandwidth."""
        return self.log.pscore is not None and not self.policy.smoothed

    def accumulate(self, values: Floats, fade: Floats) -> Floats:
        """Each row's value, plus the next row's total times that row's `fade`."""
        totals, carried = values.copy(), values[:0]
        for run in reversed(self.runs(range(self.horizon))):
            own, fades = self.table(totals, run), self.table(fade, run)
            own[-1, : len(carried)] += carried
            own[:] = fading_sums(own, fades)
            carried = fades[0] * own[0]
        return totals

    def targets(self, reward: Floats, gamma: float, v: Floats) -> Floats:
        """r + γ V̂ of the next row."""
        return reward + gamma * self.continues * v[self.successor]

    def held_out(self, by_fold: Floats, rows: slice) -> Floats:
        """From one column a fold, each row's entry in the column that did not learn from it."""
        return by_fold[np.arange(len(by_fold)), self.fold[rows]]

    def training_sums(
        self, group: Array, size: int, rows: slice | Array, values: Array | float = 1.0
    ) -> Floats:
        """Weighted totals by group, over what each fold learns from: shape (size, folds)."""
        return self.training_rows(group, size, rows, self.weight[rows] * values)

    def training_rows(
        self, group: Array, size: int, rows: slice | Array, counts: Array | None = None
    ) -> Floats:
        """The same for the number of rows, which measures evidence."""
        cells = group * self.folds + self.fold[rows]
        own = np.bincount(cells, counts, size * self.folds).reshape(size, self.folds)
        return own @ (1 - np.eye(self.folds))

    def to_log_order(self, values: Floats) -> Floats:
        """One value for each row of the log, with 0 for the steps left out."""
        column = np.zeros(self.log.episodes.n_steps)
        column[self.rows] = values
        return column

    @cached
    def reward_scale(self) -> float:
        return magnitude(self.log.reward)

    def rewards(self, gamma: float) -> Floats:
        """In units of the largest. An episode's last row also earns its lone rows' rewards."""
        episodes, lone = self.log.episodes, self.lone_rows
        scaled = self.log.reward / self.reward_scale
        later = scaled[lone] * gamma ** (episodes.step[lone] - self.horizon + 1.0)
        by_rank = np.bincount(episodes.index[lone], later, episodes.n)[episodes.order]
        reward = scaled[self.rows]
        reward[self.at(self.horizon - 1)] += by_rank[: self.counts[-1]]
        return reward

    @cached
    def lone_rows(self) -> Ints:
        """The log's rows that were left out: the ends of one cluster's longest episodes."""
        return np.flatnonzero(self.log.episodes.step >= self.horizon)
