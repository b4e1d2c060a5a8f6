"""The process from the caller's own stationary ρ, with their Q̂ if they gave one."""

import numpy as np

from estimators.data.nuisances import Process
from estimators.errors import DataError
from estimators.fields import MARGINALS
from estimators.nuisance.process.task import ProcessTask


def supplied_process(task: ProcessTask) -> Process:
    """Self-normalised: V̂ moves by the constant that makes the weighted residuals sum to 0 (Liu et
    al., 2018; Tang et al., 2020).
    """
    steps, models = task.steps, task.folds.policy.nuisances
    of_pair, of_state = models.state_action_marginal_importance_weight, MARGINALS[0]
    if of_pair is None:
        weight = task.known * models.need(of_state, "this horizon")[steps.rows] * steps.ratio
    else:
        weight = task.known * of_pair[steps.rows]
    q, v = (
        np.zeros(steps.size) if column is None else column[steps.rows] / steps.reward_scale
        for column in (models.logged_action_value_prediction, models.state_value_prediction)
    )
    # By how much a residual falls when the value rises by 1.
    slope = np.ones(steps.size) if task.average else 1 - task.gamma * steps.continues
    if not (total := weight @ slope) > 0:
        raise DataError(of_state, "gives no weight to any row that the target would take")
    weight, residual = weight / total, task.targets(v) - q
    shift = weight @ residual
    initial = v[steps.at(0)] * (not task.average) + shift
    return Process(initial, weight, (residual - shift * slope) * (task.known > 0))
