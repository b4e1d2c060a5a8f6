"""What no learner's residuals can show, as standard deviations of the value."""

from math import hypot

import numpy as np

from estimators.data.nuisances import Process
from estimators.nuisance.process.task import ProcessTask

# The rule of three: so many rows' worth of an outcome may have been missed by chance.
UNSEEN_ROWS = 3
FEW_STARTS = 10
TRAIT_LEVEL = 0.01


def unshown(task: ProcessTask, fitted: Process) -> float:
    weight = np.abs(fitted.weight)
    typical = float(weight @ weight / (weight.sum() or 1))
    return hypot(
        UNSEEN_ROWS / 2 * typical * _rare_reward(task, fitted, typical),
        typical * _rare_ending(task, fitted),
        _other_starts(task, fitted),
        _lasting_traits(task, fitted),
    )


def _rare_reward(task: ProcessTask, fitted: Process, typical: float) -> float:
    """How far the log's rewards reach past those that the weighty rows happened to have."""
    order = np.argsort(task.reward)
    reward, weight = task.reward[order], np.abs(fitted.weight)[order]
    gaps = []
    for rewards, weights in ((reward, weight), (reward[::-1], weight[::-1])):
        shown = np.searchsorted(np.cumsum(weights)[:-1], UNSEEN_ROWS * typical)
        gaps.append(abs(rewards[shown] - rewards[0]))
    return float(max(gaps))


def _rare_ending(task: ProcessTask, fitted: Process) -> float:
    """What one missed ending would cost. If the log has none at all, that counts only past an
    episode's logged steps; and not in the average reward, whose process never ends.
    """
    logged = task.span(task.steps.size / np.count_nonzero(task.start))
    beyond = max(1 - logged / task.mass, 0) * (task.log.outlook not in (None, "average"))
    return abs(float(task.start @ fitted.initial)) * max(beyond, float(task.steps.ended.any()))


def _other_starts(task: ProcessTask, fitted: Process) -> float:
    """A few trajectories show little of where episodes start. The pieces' starts stand in."""
    starts = np.count_nonzero(task.start)
    return float(fitted.initial.std() / starts**0.5) * (starts < min(FEW_STARTS, len(task.start)))


def _lasting_traits(task: ProcessTask, fitted: Process) -> float:
    """Where the residuals differ more between trajectories than their pieces explain, only the
    trajectories are independent.
    """
    from scipy.special import chdtri, stdtrit

    log = task.log
    if log.opening is None or log.design.clustered or (n := np.count_nonzero(log.opening)) < 2:
        return 0.0
    source = (np.cumsum(log.opening) - 1)[log.episodes.order][task.steps.rank]
    mean = fitted.weight @ fitted.residual / (fitted.weight.sum() or 1)
    sums = np.bincount(source, fitted.weight * (fitted.residual - mean))
    between = sums @ sums * n / (n - 1)
    within = task.noise(fitted.weight, fitted.residual) ** 2
    if between * (n - 1) <= chdtri(n - 1, TRAIT_LEVEL) * within:
        return 0.0
    return float(np.sqrt(between) * stdtrit(n - 1, 0.975) / 2)
