"""Estimates and their intervals against the truth."""

from typing import NamedTuple

import numpy as np


def holds(lower, upper, truth):
    """An end that is null claims nothing, and so cannot be wrong."""
    return (lower is None or lower <= truth) and (upper is None or truth <= upper)


def rmse(errors):
    """Over the first axis. An estimator that ever lacked a value has none."""
    return np.sqrt(np.mean(np.array(errors, dtype=float) ** 2, axis=0))


def numbers(row):
    return np.array([row.value, row.lower, row.upper], dtype=float)


class Score(NamedTuple):
    """The RMSE, the share of intervals that hold the truth, and their median width."""

    error: float
    covers: float
    width: float

    @property
    def excess_width(self):
        """Over the width of a 95% normal interval for this error."""
        return self.width / (3.92 * self.error)


def score(estimates, truth):
    """From the `numbers` of each log. Here an interval with a null end counts as a miss."""
    value, lower, upper = np.transpose(estimates)
    covered = (lower <= truth) & (truth <= upper)
    return Score(rmse(value - truth), covered.mean(), np.nanmedian(upper - lower))
