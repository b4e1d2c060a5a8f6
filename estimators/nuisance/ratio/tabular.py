"""ρ_t(s) on state ids, by the forward recursion.

The chance of each state at each step is carried forward twice through the logged transitions:
as they are for the logging policy, and weighted by their ratios for the target. ρ is the quotient.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np
from scipy.sparse import csr_array

from estimators.arrays import Floats, Ints, combine, encode, safe_log
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.pooling import (
    describe_pooling,
    pair_ids,
    split_steps,
    steps_are_alike,
    target_has_memory,
)
from estimators.nuisance.ratio.task import LOG_MAX, MAX_WEIGHT, RatioTask
from estimators.nuisance.recursion import Recursion, at_places
from estimators.nuisance.rows import representatives
from estimators.nuisance.steps import Steps
from estimators.runner import Runner

# A state with no more arrivals than this is not trusted to the table at all.
PENALTY = 3.0
# Imaginary rows of ratio 1 behind a state's total ratio, for each unit of penalty.
PRIOR_ROWS = 3.0
LEAST_RATIO_CAP = 3.0
LEAST_WEIGHT_CAP = 10.0


def learn(task: RatioTask, runner: Runner) -> Fitted[Floats]:
    steps, options, unseen = task.steps, task.folds.options, task.folds.unseen_share
    state = task.folds.state[steps.rows]
    if target_has_memory(steps, state):
        details = "per-decision weights, since the target acts on more than `state` holds"
        return Fitted(_per_decision(steps), "tabular", details, unseen)
    penalty = PENALTY if options.weight_penalty is None else options.weight_penalty
    pool_steps = options.pool_steps
    if pool_steps is None:
        pool_steps = _policies_and_moves_are_steady(steps, state)
    pooled_steps = split_steps(steps, pool_steps, int(combine(state, state[steps.successor]).max()))
    weight = np.ones(steps.size)
    start = encode(state[steps.at(0)])
    known = start.labels
    logged = steps.training_sums(start.codes, len(known), steps.at(0))
    target = logged
    for pool in pooled_steps[:-1]:
        chain = _Chain(steps, state, pool, penalty)
        logged, target = chain.adopt(known, logged), chain.adopt(known, target)
        known = chain.states
        for run in steps.runs(range(pool.start + 1, pool.stop + 1)):
            runner.progress(run.start / steps.horizon)
            masses, rows = chain.advance(logged, target, len(run)), steps.during(run)
            logged, target = (mass[-1] for mass in masses)
            place = np.searchsorted(known, state[rows])
            by_fold = [
                *(at_places(mass, place) for mass in masses),
                chain.trust.take(place, axis=0),
            ]
            own = (steps.held_out(x.reshape(-1, steps.folds), rows) for x in by_fold)
            _fill(steps, weight, run, own, capped=penalty > 0)
    return Fitted(weight, "tabular", describe_pooling(pooled_steps), unseen)


def _carry(steps: Steps, weight: Floats, run: range) -> Floats:
    """ρ_{t−1} c_{t−1} at the rows of a run, shape (steps, episodes)."""
    episodes = steps.counts[run.start]
    before = steps.bounds[run.start - 1] + np.arange(episodes)
    if len(run) > 1:
        before = np.append(before, np.arange(steps.bounds[run.start], steps.bounds[run.stop - 1]))
    carried: Floats = np.minimum(weight[before] * steps.ratio[before], MAX_WEIGHT)
    return carried.reshape(-1, episodes)


def _per_decision(steps: Steps) -> Floats:
    weight = np.ones(steps.size)
    for run in steps.runs(range(1, steps.horizon)):
        # The run's own weights are still 1, so all but its first row hold plain ratios.
        logs = np.cumsum(safe_log(_carry(steps, weight, run)), axis=0)
        excess = np.maximum.accumulate(np.maximum(logs - LOG_MAX, 0))
        steps.table(weight, run)[:] = np.exp(logs - excess)
    return weight


def _policies_and_moves_are_steady(steps: Steps, state: Ints) -> bool:
    log = steps.log
    pair = pair_ids(steps, state)
    policies = [steps.ratio, log.need("pscore", "marginal weights")[steps.rows]]
    return steps_are_alike(steps, state, pair, [steps.continues], policies)


def _fill(steps: Steps, weight: Floats, run: range, table: Iterable[Floats], capped: bool) -> None:
    """The table's quotient where it has evidence, and else the episode's own last weight.

    ρ_{t−1} c_{t−1} has mean ρ_t(s) given s, so leaning on it adds noise but no bias. Where no
    state ever recurs, this gives per-decision importance sampling.
    """
    logged, target, trust = (column.reshape(len(run), -1) for column in table)
    reached = logged > 1 / MAX_WEIGHT
    known = trust * np.divide(target, logged, out=np.zeros_like(target), where=reached)
    lean, own = 1 - trust * reached, steps.table(weight, run)
    rows_left = steps.size - np.array(steps.bounds[run.start : run.stop])
    # Each pass settles one more step at least, and a few settle all where the table is trusted.
    for _ in run:
        blended = np.minimum(known + lean * _carry(steps, weight, run), MAX_WEIGHT)
        if capped:
            _truncate(blended, rows_left)
        if np.array_equal(blended, own):
            break
        own[:] = blended


def _truncate(weight: Floats, rows_left: Ints) -> None:
    """Cap each step's weights at the root of the rows that they can rest on (Ionides, 2008).

    Noise in how long a state holds an episode compounds from step to step. The cap rises with the
    median, since a target that keeps episodes going makes all late weights large.
    """
    cap = np.maximum(np.sqrt(rows_left), LEAST_WEIGHT_CAP)[:, None]
    if (weight > cap).any():
        median = np.median(weight, axis=1, keepdims=True)
        np.minimum(weight, cap * np.maximum(median, 1), out=weight)


def _calibrate(
    steps: Steps, rows: slice, origin: Ints, size: int, penalty: float
) -> tuple[Floats, Floats]:
    """Each row's ratio, and for each state and fold the factor that turns ratios into chances.

    Dividing by the state's total ratio removes noise, but in a state seen once it would also
    remove the ratio, so such totals are shrunk to their expectation. Not so where episodes come
    back: there the recursion uses a row again and again, and would raise its noise to a power.
    """
    visits = np.bincount(origin, minlength=size)
    stay = combine(origin, steps.rank[rows])
    revisited = np.bincount(origin[representatives(stay)], minlength=size) < visits
    ratio = steps.ratio[rows]
    if penalty:
        # No single row may decide where a state leads, and if none follows the target, all count.
        tamed = np.clip(ratio, 1e-6, np.maximum(np.sqrt(visits) / penalty, LEAST_RATIO_CAP)[origin])
        ratio = np.where(revisited[origin], tamed, ratio)
    prior = np.where(revisited, 0, PRIOR_ROWS * penalty)[:, None]
    count = steps.training_sums(origin, size, rows)
    total = steps.training_sums(origin, size, rows, ratio)
    return ratio, (count + prior) / np.maximum(count * (total + prior), 1e-100)


class _Chain:
    """One pool's transitions. Every array of numbers has a column for each fold."""

    def __init__(self, steps: Steps, state: Ints, pool: range, penalty: float) -> None:
        rows = steps.during(pool)
        states = encode(np.concatenate([state[rows], state[steps.successor[rows]]]))
        self.states, size = states.labels, len(states.labels)
        origin, arrival = np.split(states.codes, 2)
        per_visit = 1 / np.maximum(steps.training_sums(origin, size, rows), 1e-100)
        ratio, per_ratio = _calibrate(steps, rows, origin, size, penalty)

        moving = np.flatnonzero(steps.continues[rows])
        move = combine(origin[moving], arrival[moving])
        first = moving[representatives(move)]
        n_moves = len(first)
        counts = steps.training_sums(move, n_moves, moving + rows.start)
        weighted = steps.training_sums(move, n_moves, moving + rows.start, ratio[moving])
        chances = counts * per_visit[origin[first]], weighted * per_ratio[origin[first]]
        cells = (arrival[first], np.arange(n_moves))
        by_arrival = csr_array((np.ones(n_moves), cells), (size, n_moves))
        arrivals = np.asarray(by_arrival @ steps.training_rows(move, n_moves, moving + rows.start))
        self.trust = np.maximum(1 - (penalty / np.maximum(arrivals, 1e-9)) ** 2, 0)
        self.recursions = [
            Recursion(partial(_move, by_arrival, origin[first], chance), self.trust, len(pool))
            for chance in chances
        ]

    def adopt(self, states: Ints, mass: Floats) -> Floats:
        """The mass on an earlier pool's states, laid out on this one's."""
        place = np.minimum(np.searchsorted(states, self.states), len(states) - 1)
        return np.where((states[place] == self.states)[:, None], mass[place], 0.0)

    def advance(self, logged: Floats, target: Floats, count: int) -> tuple[Floats, Floats]:
        """Both distributions at the next `count` steps, rescaled alike lest they underflow."""
        pairs = zip(self.recursions, (logged, target), strict=True)
        logged, target = (recursion.run(mass, count) for recursion, mass in pairs)
        total = np.maximum(np.einsum("tsf->tf", logged), 1 / MAX_WEIGHT)[:, None]
        return logged / total, np.minimum(target, MAX_WEIGHT * total) / total


def _move(by_arrival: csr_array, origin: Ints, chance: Floats, mass: Floats) -> Floats:
    return np.asarray(by_arrival @ (chance * mass.take(origin, axis=0)))
