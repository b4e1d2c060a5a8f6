"""The process on state ids: the Markov chain that replays logged rows as the target would.

From a state, the target picks an action and then one of that pair's rows. For an action that the
state never saw, it picks among the state's rows; and from a state with none, among all rows.
"""

from math import hypot
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from estimators.arrays import Floats, Ints, centred, combine
from estimators.data.nuisances import Process
from estimators.data.policy import Listed
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.pooling import is_one_process
from estimators.nuisance.process.memory import follow_past_actions, residuals_last
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.steps import Steps
from estimators.nuisance.values.target_table import ROUNDING, list_target
from estimators.nuisance.values.task import STATES_ONLY
from estimators.runner import Runner

PATIENCE = 50_000


class Replay(NamedTuple):
    """Each row's chance of being replayed from its state, and the pair that it stands for.
    `unseen` is the target's chance, in each state, of actions that the state never saw.
    """

    chance: Floats
    pair: Ints
    unseen: Floats
    by_ratio: bool


def learn(task: ProcessTask, runner: Runner) -> Fitted[Process]:
    steps, state = task.steps, task.folds.state[task.steps.rows]
    drifts = steps.horizon > 2 and not is_one_process(steps, state)
    replay, size = _replay(task, state), int(state.max()) + 1
    # One more state stands for all that have no row. It leads where the log's rows do at large.
    stranded = np.bincount(state, replay.chance, size) == 0
    state, size = np.where(stranded[state], size, state), size + 1
    origin = np.append(state, np.full(steps.size, size - 1))
    chance = np.append(replay.chance, task.known / task.known.sum())
    cells = origin, np.tile(state[steps.successor], 2)
    moves = csr_array((chance * np.tile(steps.continues, 2), cells), (size, size))
    reward = np.bincount(origin, chance * np.tile(task.reward, 2), size)[:, None]
    start = np.bincount(state[steps.at(0)], task.start, size).astype(np.float64)[:, None]
    one = np.ones(size)

    visits, reach = task.occupancy(moves.T.tocsr().dot, start, one, PATIENCE)
    first, later = task.solve(lambda v, _: reward + task.gamma * (moves @ v), start, reach, runner)
    visits = np.maximum(visits[:, 0], 0)
    weight, unseen = visits[state] * replay.chance, visits[:-1] @ replay.unseen + visits[-1]
    targets = task.targets(later[state, 0])
    residual = _residuals(task, targets, state, replay.pair, weight, unseen)
    share = -np.expm1(-unseen) if not task.average else unseen
    # A step that the log cannot replay may differ from its stand-in as much as any two rows do.
    doubt = float(unseen * targets[task.known > 0].std())
    if task.average:  # Chance may decide which of several long runs an episode enters.
        gains = first[:, 0] - visits @ first[:, 0]
        undecided = max(float((visits - start[:, 0]) @ gains**2), 0) / np.count_nonzero(task.start)
        doubt = hypot(doubt, undecided**0.5)
    initial = first[state[steps.at(0)], 0]
    # In the long run even a rare step is taken, and it may lead anywhere.
    unchecked = task.average and unseen > 1e-9
    # What changes with the step in all episodes alike is no memory.
    own = centred(residual, combine(steps.step, replay.pair), steps.weight) if drifts else residual
    # A lone row's residual is set against other pairs, so it says how the episode came there.
    within = centred(own, replay.pair, steps.weight)
    remembers = residuals_last(task, own) or follow_past_actions(task, within)
    flags = drifts, bool(unchecked), remembers, not replay.by_ratio
    fitted = Process(initial, weight, residual, doubt, float(share), *flags)
    details = "steps pooled; stationary weights" + f"; {STATES_ONLY}" * replay.by_ratio
    return Fitted(fitted, "tabular", details, task.folds.unseen_share)


def _replay(task: ProcessTask, state: Ints) -> Replay:
    steps, known = task.steps, task.known
    target = list_target(steps, state)
    pair = combine(state, target.action)
    # Where a pair's ratio varies, a policy acts on more than the state, which only ratios undo.
    if target.ratio is not None or _varies(steps.ratio, pair, steps):
        chance = _shares(known * steps.ratio, state)
        unseen = np.bincount(state, known) * (np.bincount(state, chance) == 0) > 0
        chance += unseen[state] * _shares(known, state)
        return Replay(chance, state, unseen.astype(np.float64), True)
    chance = steps.policy.prob[steps.rows] * _shares(known, pair)
    total = np.bincount(state, chance)
    least = 1e-6 if isinstance(steps.policy, Listed) else ROUNDING / 10
    unseen = np.where((total < 1 - least) & (np.bincount(state, known) > 0), 1 - total, 0)
    chance += unseen[state] * _shares(known, state)
    return Replay(_shares(chance, state), pair, unseen, False)


def _varies(ratio: Floats, pair: Ints, steps: Steps) -> bool:
    return steps.log.pscore_fit is None and bool(
        np.any(np.abs(centred(ratio, pair, steps.weight)) > ROUNDING * ratio + 1e-9)
    )


def _shares(weight: Floats, group: Ints) -> Floats:
    return np.asarray(weight / np.maximum(np.bincount(group, weight), 1e-300)[group])


def _residuals(
    task: ProcessTask, targets: Floats, state: Ints, pair: Ints, weight: Floats, unseen: float
) -> Floats:
    """Each row against the others of its pair or, if there are none, against its state or the log.

    Such lone rows show what the fallback misses, so their mean stands for the unseen pairs (Good,
    1953). The residuals of any other pair sum to 0, and only measure its noise.
    """
    residual, lone = np.zeros(len(targets)), task.known > 0
    for group in (pair, state, 0 * state):
        mass = weight if group is pair else task.known
        rows = np.bincount(group, mass > 0)[group]
        own = centred(targets, group, mass) * np.sqrt(rows / np.maximum(rows - 1, 1))
        residual = np.where(lone, own, residual)
        lone = lone & (rows == 1)
        if group is pair:
            single = lone
    if (mass := weight @ single) > 0:
        residual[single] += (weight * single) @ residual / mass * (unseen / mass - 1)
    return residual
