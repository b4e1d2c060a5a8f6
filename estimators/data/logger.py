"""The three ways to give the logging policy: `pscore`, its logarithm, or every action's chance."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.data import checks
from estimators.data.actions import Actions
from estimators.errors import DataError, missing
from estimators.fields import LOG_PSCORE, LOGGER_DIST, LOGGERS
from estimators.lazy import picked


def read_logger(given: Mapping[str, Any], actions: Actions, continuous: bool) -> dict[str, Floats]:
    """The columns of the `Log` that a field in place of `pscore` gives."""
    form = checks.one_of(False, **{name: given.get(name) for name in LOGGERS})
    if form not in (LOG_PSCORE, LOGGER_DIST):
        return {}
    if form == LOGGER_DIST and continuous:
        raise DataError(form, "is for discrete actions. Give the density as pscore or log_pscore")
    columns = (
        {"pscore": _from_logarithm(given[form], continuous)}
        if form == LOG_PSCORE
        else _from_distribution(given[form], actions)
    )
    checks.same_length(form, columns["pscore"], len(given["reward"]), "reward")
    return columns


def _from_logarithm(values: object, continuous: bool) -> Floats:
    """Columns, one for each dimension of a continuous action, are added."""
    logs = checks.numbers(LOG_PSCORE, values, (1, 2) if continuous else (1,)).astype(np.float64)
    logs = logs if logs.ndim == 1 else logs.sum(axis=1)
    low, high = np.log([checks.SMALLEST_PSCORE, checks.LARGEST])
    checks.refuse(LOG_PSCORE, logs, logs < low, f"is below the limit of {low:.1f}")
    checks.refuse(LOG_PSCORE, logs, logs > high, f"is above the limit of {high:.1f}")
    if not continuous:
        problem = (
            "is above 0, so it is no logarithm of a chance. Give a chance as pscore; for the"
            ' density of a continuous action, set action_type to "continuous"'
        )
        checks.refuse(LOG_PSCORE, logs, logs > checks.ROUNDING, problem)
    return np.asarray(np.exp(logs))


def _from_distribution(values: object, actions: Actions) -> dict[str, Floats]:
    if actions.codes is None:
        raise missing("action", f"is required with {LOGGER_DIST}")
    chances = checks.distribution(LOGGER_DIST, values)
    checks.same_length(LOGGER_DIST, chances, len(actions.codes), "action")
    actions.check_width(chances.shape[1])
    pscore = picked(chances, actions.codes)
    problem = "is the chance of the action that was taken. Check the order of the columns"
    checks.refuse(LOGGER_DIST, pscore, pscore < checks.SMALLEST_PSCORE, problem)
    return {"pscore": pscore, "pscore_dist": chances}
