"""Whether a step that few episodes reach is unlike the rest, as one with a final bonus is.

A z score over all steps cannot show that: a few rows never make a large one, whatever they hold.
"""

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.steps import Steps

# A step is thin with at most so many rows, and this share of the first step's.
_ROWS, _SHARE = 200, 0.25
_LEVEL = 0.002


def stands_out(steps: Steps, pair: Ints, values: Array) -> bool:
    """Berk and Jones' (1979) test: at some thin step, the j-th most extreme value is too extreme
    for its state and action. The arrays may leave out the last steps. Ranks need independent rows.
    """
    from scipy.special import betainc

    step = steps.step[: len(values)]
    thin = np.flatnonzero(steps.counts[step] <= min(_ROWS, _SHARE * steps.counts[0]))
    if not (len(thin) and steps.log.design.simple):
        return False
    step = step[thin]
    j = np.arange(len(step)) - step.searchsorted(step) + 1
    ordered = (tail[np.lexsort((tail, step))] for tail in _tails(pair, values, thin))
    least = min(betainc(j, steps.counts[step] - j + 1, tail).min() for tail in ordered)
    return bool(least < _LEVEL / len(thin))


def _tails(pair: Ints, values: Array, rows: Ints) -> tuple[Floats, Floats]:
    """For these rows: the shares of their pair's values that are as low, and as high."""
    rank = np.unique(values, return_inverse=True)[1]
    width, size = rank.max() + 1, np.bincount(pair)[pair[rows]]
    keys = pair * width + rank
    own, ordered = keys[rows], np.sort(keys)
    first = ordered.searchsorted(pair[rows] * width)
    below, up_to = (ordered.searchsorted(own, side) - first for side in ("left", "right"))
    return up_to / size, 1 - below / size
