"""Fitted Q evaluation on state ids.

Q̂_t(s, a) is the mean of r + γ V̂_{t+1}(s′) over a pool's rows of (s, a), built up as

    overall mean + effect of s + effect of a + effect of (s, a),

where each effect is a mean of what the earlier ones leave, shrunk to 0 by imaginary rows. A pair
seen seldom or never thus falls back on its state and its action.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from estimators.arrays import Floats, Ints, combine, encode
from estimators.data.policy import Values
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.pooling import describe_pooling, split_steps, steps_are_alike
from estimators.nuisance.recursion import Recursion, at_places
from estimators.nuisance.rows import representatives
from estimators.nuisance.steps import Steps
from estimators.nuisance.values.target_table import TargetTable, list_target
from estimators.nuisance.values.task import STATES_ONLY, ValueTask
from estimators.runner import Runner

PRIOR_ROWS = (0.01, 0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 4096.0)


class Shrinkage(NamedTuple):
    """The number of imaginary rows behind each effect."""

    state: float = 1.0
    action: float = 16.0
    pair: float = 4.0


def learn(task: ValueTask, runner: Runner) -> Fitted[Values]:
    steps, pool_steps = task.steps, task.folds.options.pool_steps
    state = task.folds.state[steps.rows]
    target = list_target(steps, state)
    pair = combine(state, target.action)
    if pool_steps is None:
        chance = steps.policy.prob[steps.rows] if target.ratio is None else target.ratio
        pool_steps = steps_are_alike(steps, state, pair, [task.reward, steps.continues], [chance])
    moves = combine(pair, target.situation[steps.successor]).max() + target.policy.nnz
    pooled_steps = split_steps(steps, pool_steps, int(moves))
    tables = []
    for pool, before in zip(pooled_steps, [range(0), *pooled_steps], strict=False):
        runner.progress(0.3 * pool.start / steps.horizon)
        tables.append(_Table(task, target, pool, before))
    pilot, means = _sweep(task, tables, Shrinkage(), runner.stage(0.3, 0.6))
    shrinkage = _choose_shrinkage(steps, tables, task.pilot_targets(pilot.v, means))
    values, _ = _sweep(task, tables, shrinkage, runner.stage(0.7, 1))
    shrunk = f"pairs shrunk by {shrinkage.pair:g} imaginary rows"
    details = f"{describe_pooling(pooled_steps)}; {shrunk if target.ratio is None else STATES_ONLY}"
    return Fitted(values, "tabular", details, task.folds.unseen_share)


def _summing(group: Ints, size: int) -> csr_array:
    """The matrix that adds up rows by group."""
    return csr_array((np.ones(len(group)), (group, np.arange(len(group)))), (size, len(group)))


class _Table:
    """One pool's counts. Every array of numbers has a column for each fold."""

    def __init__(self, task: ValueTask, target: TargetTable, pool: range, before: range) -> None:
        steps = task.steps
        self.pool, self.target = pool, target
        self.rows = rows = steps.during(pool)
        self.ratio = np.ones(rows.stop - rows.start)
        if target.ratio is not None:
            self.ratio = target.ratio[rows]
        # The pool before needs values wherever its own rows lead.
        span = slice(steps.bounds[before.start + 1] if before else 0, rows.stop)
        visited = np.concatenate([np.arange(span.start, span.stop), steps.successor[rows]])
        situations = encode(target.situation[visited])
        self.situations = situations.labels
        self.situation = np.searchsorted(self.situations, target.situation[rows])
        states = encode(target.state[visited[representatives(situations.codes)]])
        self.state_of_situation = states.codes
        self._count_pairs(steps, len(states.labels))
        self._list_policy()
        self.reward = self.sums(steps, task.reward[rows])
        self._count_moves(steps)

    def _count_pairs(self, steps: Steps, n_states: int) -> None:
        state = self.state_of_situation[self.situation]
        actions = encode(self.target.action[self.rows])
        self.pair, self.actions = combine(state, actions.codes), actions.labels
        first = representatives(self.pair)
        self.state, self.action = state[first], actions.codes[first]
        self.by_state = _summing(self.state, n_states)
        self.by_action = _summing(self.action, len(self.actions))
        self.count = self.sums(steps, 1.0)
        self.state_count = self.by_state @ self.count
        self.action_count = self.by_action @ self.count
        self.total_count = np.maximum(self.count.sum(axis=0), 1e-300)

    def _list_policy(self) -> None:
        """The target's probability, in each situation, of each action and pair of this pool."""
        self.action_policy = self.target.policy[self.situations][:, self.actions]
        entries = self.action_policy.tocoo()
        keys = self.state * len(self.actions) + self.action
        wanted = self.state_of_situation[entries.row] * len(self.actions) + entries.col
        pair = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
        seen = keys[pair] == wanted
        cells = (entries.row[seen], pair[seen])
        self.pair_policy = csr_array((entries.data[seen], cells), (len(self.situations), len(keys)))

    def _count_moves(self, steps: Steps) -> None:
        """Each distinct move from a pair to a next situation, with its count for each fold."""
        moving = np.flatnonzero(steps.continues[self.rows])
        rows = moving + self.rows.start
        arrival = np.searchsorted(self.situations, self.target.situation[steps.successor[rows]])
        move = combine(self.pair[moving], arrival)
        first = representatives(move)
        self.arrival = arrival[first]
        self.move_count = steps.training_sums(move, len(first), rows, self.ratio[moving])
        self.by_pair = _summing(self.pair[moving][first], len(self.state))

    def sums(self, steps: Steps, values: Floats | float) -> Floats:
        return steps.training_sums(self.pair, len(self.state), self.rows, self.ratio * values)

    def fit(self, sums: Floats, shrinkage: Shrinkage) -> tuple[Floats, Floats]:
        """Q̂ of each pair and V̂ of each situation, from each pair's total of targets."""
        mean = np.einsum("pf->f", sums) / self.total_count
        left = self.by_state @ sums - self.state_count * mean
        base = mean + left / (self.state_count + shrinkage.state)
        q, v = base.take(self.state, axis=0), base.take(self.state_of_situation, axis=0)
        if self.target.ratio is not None:
            return q, v
        if self.target.complete:
            effect = self.by_action @ (sums - self.count * q)
            effect /= self.action_count + shrinkage.action
            q += effect.take(self.action, axis=0)
            v += self.action_policy @ effect
        effect = (sums - self.count * q) / (self.count + shrinkage.pair)
        return q + effect, v + self.pair_policy @ effect

    def backup(self, gamma: float, shrinkage: Shrinkage, v: Floats) -> Floats:
        """From V̂ of one step to that of the step before, with its Q̂ below it."""
        future = self.by_pair @ (self.move_count * v.take(self.arrival, axis=0))
        return np.concatenate(self.fit(self.reward + gamma * future, shrinkage)[::-1])


def _sweep(
    task: ValueTask, tables: list[_Table], shrinkage: Shrinkage, runner: Runner
) -> tuple[Values, Floats]:
    """The backward recursion, for all folds at once: each row's held-out values, and each fold's
    mean V̂ at each step.
    """
    steps = task.steps
    values = Values(np.empty(steps.size), np.empty(steps.size))
    v, known = np.zeros((1, steps.folds)), np.zeros(1, dtype=np.int64)
    row_v, means = v[:0], np.empty((steps.horizon, steps.folds))
    for table in reversed(tables):
        # Situations that the later pool lacks are never arrived at from this one.
        v = v.take(np.searchsorted(known, table.situations), axis=0, mode="clip")
        known = table.situations
        recursion = Recursion(partial(table.backup, task.gamma, shrinkage), v, len(table.pool))
        for run in reversed(steps.runs(table.pool)):
            runner.progress(1 - run.stop / steps.horizon)
            outputs, rows = recursion.run(v, len(run))[::-1], steps.during(run)
            local = slice(rows.start - table.rows.start, rows.stop - table.rows.start)
            places = len(v) + table.pair[local], table.situation[local]
            own = Values(*(at_places(outputs, place) for place in places))
            v = outputs[0, : len(v)] + task.level(run, own, row_v, table.target.ratio)
            row_v = own.v[0]
            means[run.start : run.stop] = np.einsum("tif->tf", own.v) / len(row_v)
            for column, by_fold in zip(values, own, strict=True):
                column[rows] = steps.held_out(by_fold.reshape(-1, steps.folds), rows)
    return values, means


def _choose_shrinkage(steps: Steps, tables: list[_Table], targets: Floats) -> Shrinkage:
    """One effect at a time, the shrinkage that best predicts held-out targets."""
    # A few tables, spread over the steps, are evidence enough for three numbers.
    tables = tables[:: -(-len(tables) // 16)]
    sums = [table.sums(steps, targets[table.rows]) for table in tables]
    # Held-out squared error needs only each pair's count and total within the fold itself.
    own = [(_own(table.count), _own(total)) for table, total in zip(tables, sums, strict=True)]

    def error(shrinkage: Shrinkage) -> float:
        fits = (table.fit(total, shrinkage)[0] for table, total in zip(tables, sums, strict=True))
        return sum(np.sum(q * (n * q - 2 * y)) for q, (n, y) in zip(fits, own, strict=True))

    best = Shrinkage()
    for effect in ("pair", "state", "action", "pair"):
        best = min((best._replace(**{effect: rows}) for rows in PRIOR_ROWS), key=error)
    return best


def _own(training: Floats) -> Floats:
    """Totals within each fold, from the totals over all the others."""
    return np.asarray(training.sum(axis=1, keepdims=True) / (training.shape[1] - 1) - training)
