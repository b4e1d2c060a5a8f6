"""Order policies, and find how often each comes first."""

import numpy as np

from estimators.arrays import Floats, Ints


def best_first(values: Floats) -> Ints:
    """Indices from the highest value down, with NaN last and ties in the order given."""
    return np.argsort(-values, kind="stable")


def ranks(values: Floats) -> Ints:
    """1 for the highest value. Equal values share a rank, and NaN comes last."""
    return np.searchsorted(np.sort(-values), -values) + 1


def probability_best(draws: Floats, tolerance: float) -> Floats:
    """The share of resamples that each row of (policies, B) leads, or NaN if none has a leader.

    Policies within `tolerance` of the lead split it, and an undefined value never leads.
    """
    leads = draws >= np.fmax.reduce(draws, axis=0) - tolerance
    leaders = leads.sum(axis=0)
    if not leaders.any():
        return np.full(len(draws), np.nan)
    return np.array([(1 / leaders[row]).sum() / np.count_nonzero(leaders) for row in leads])
