"""The methods that the estimators of SCOPE-RL and of obp have alike, and logs passed as one."""

import numpy as np

from benchmarks.clock import seconds

RESAMPLES = 1000


def answer(estimator, arguments):
    """The value, and the ends of its 95% bootstrap interval."""
    ends = estimator.estimate_interval(**arguments, n_bootstrap_samples=RESAMPLES, random_state=0)
    value = estimator.estimate_policy_value(**arguments)
    return value, ends["95.0% CI (lower)"], ends["95.0% CI (upper)"]


def time_of(estimators, method, arguments):
    return seconds(lambda: [getattr(each, method)(**arguments) for each in estimators], 3, 7)


def split(arrays, logs):
    """Equal logs, from arrays that hold them one after another."""
    parts = zip(*(np.split(column, logs) for column in arrays.values()), strict=True)
    return [dict(zip(arrays, part, strict=True)) for part in parts]
