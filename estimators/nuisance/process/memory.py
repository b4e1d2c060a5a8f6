"""Whether a model's errors last within an episode, as they do where the state hides something."""

import numpy as np

from estimators.arrays import Floats
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.steps import Steps

# The errors before a row fade by these factors a step: one for a short memory, one for a long.
FADES = (0.0, 0.9)
# To count, their covariance with its own must be this many standard errors, and this share of the
# outcome's variance.
SURE_Z, LEAST_SHARE = 4, 0.01
PAST_ACTIONS_Z, _MOST_RATIO = 3, 5.0


def residuals_last(task: ProcessTask, residual: Floats) -> bool:
    """Residuals far smaller than the rewards' spread are only rounding."""
    scale = max(residual.std(), 0.1 * task.reward.std()) + 1e-9
    return errors_last(task.steps, (residual * task.known / task.steps.weight / scale)[:, None])


def follow_past_actions(task: ProcessTask, residual: Floats) -> bool:
    """Whether residuals grow with how often the episode did as the target would. An effect that
    builds up is too faint in any one step to show as a lasting error.
    """
    steps = task.steps
    favour = steps.centred(np.minimum(steps.ratio, _MOST_RATIO))
    later = steps.accumulate(steps.centred(residual) * task.known, np.ones(steps.size))
    sums = np.bincount(steps.rank, favour * later[steps.successor] * steps.continues)
    beyond_rounding = residual.std() > 1e-6 and favour.std() > 1e-3
    return bool(beyond_rounding and abs(sums.sum()) > PAST_ACTIONS_Z * np.linalg.norm(sums))


def errors_last(steps: Steps, errors: Floats) -> bool:
    """Each column is in standard deviations of its outcome. Episodes are the independent units."""
    moving = np.flatnonzero(steps.continues)
    for column in map(steps.centred, errors.T):
        for fade in FADES:
            later = (1 - fade) * steps.accumulate(column, np.full(steps.size, fade))
            products = (steps.weight * column * later[steps.successor])[moving]
            sums = np.bincount(steps.rank[moving], products)
            if sums.sum() > max(SURE_Z * np.linalg.norm(sums), LEAST_SHARE * len(moving)):
                return True
    return False
