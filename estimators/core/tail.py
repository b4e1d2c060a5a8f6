"""A generalised Pareto law for the largest of a sample (Pickands, 1975)."""

from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats

_SHORTEST_TAIL = 20
# At a shape of 1 there is no mean. Short tails pass that by chance, so it is held below.
HEAVIEST = 0.9
# In standard errors of the shape. A true tail passes it in about one log of twenty.
_UNSTABLE = 1.4


class Pareto(NamedTuple):
    """Of the excesses over a threshold. They have about 1 / `shape` finite moments."""

    shape: float
    scale: float


class Beyond(NamedTuple):
    """By how much a value beyond all of a tail would pass the last, on average; and the shape that
    the tail shows, which may be heavier than that mean allows for.
    """

    mean_excess: float = 0.0
    shape: float = 0.0


def tail_size(n: int) -> int:
    """How many of n values count as their tail (Vehtari et al., 2024)."""
    return int(min(n / 5, 3 * n**0.5))


def pareto_index(ordered: Floats, n: int) -> float | None:
    """The shape k that Vehtari et al. (2024) fit to the largest of n weights, given in order.

    There is no index for a short tail, or where the largest weights tie, as those of a few discrete
    actions do: a continuous law says nothing of them.
    """
    size = tail_size(n)
    if size < _SHORTEST_TAIL:
        return None
    tail = ordered[-size - 1 :]
    distinct = np.count_nonzero(tail[1:] - tail[:-1] > 1e-9 * tail[1:])
    excess = tail[1:] - tail[0]
    if distinct < size / 2 or _quartile(excess) <= max(1e-9 * tail[0], 1e-100 * tail[-1]):
        return None
    # A weak prior at ½ steadies a short tail.
    return (size * _fit(excess).shape + 5) / (size + 10)


def beyond(tail: Floats) -> Beyond:
    """Of a sorted tail. Values that tie with the first, as the zeros among rare purchases do, are
    no part of it.
    """
    if len(tail) < 3:
        return Beyond()
    excess = tail[1:] - tail[0]
    excess = excess[excess > 1e-9 * (tail[-1] - tail[0])]
    if len(excess) == 0 or excess[-1] - excess[0] <= 1e-9 * excess[-1]:
        return Beyond()
    whole, scale = _fit(excess)
    if (shown := _shape_at_top(excess, whole)) > whole:
        return beyond(tail[-(len(excess) // 4) - 1 :])
    # The logs that missed a long tail also understate its shape, so half a standard error is added.
    shape = min(whole + 0.5 * (whole > 0) * (1 + whole) / len(excess) ** 0.5, HEAVIEST)
    fitted = max(scale + shape * float(excess[-1]), 0) / (1 - shape)
    # A clump far from the rest looks heavy to the fit. In a true tail the largest lie far apart.
    return Beyond(min(fitted, 10 * float(tail[-1] - tail[-5:][0])), shown)


def _shape_at_top(excess: Floats, shape: float) -> float:
    """`shape`, unless the top quarter has its own, as where rows of a loud kind lie among many
    quiet ones. A true tail keeps its shape at a higher threshold (Davison and Smith, 1990).
    """
    if (size := len(excess) // 4) < _SHORTEST_TAIL or shape <= 0:
        return shape
    top = excess[-size:] - excess[-size - 1]
    if _quartile(top) <= 1e-9 * top[-1]:
        return shape
    own = _fit(top).shape
    return own if abs(own - shape) > _UNSTABLE * (1 + shape) / size**0.5 else shape


def _quartile(excess: Floats) -> float:
    return float(excess[max(int(len(excess) / 4 + 0.5) - 1, 0)])


def _fit(excess: Floats) -> Pareto:
    """Zhang and Stephens' (2009) posterior mean, for sorted excesses."""
    unit, points = _quartile(excess), 30 + int(np.sqrt(len(excess)))
    excess = excess / unit
    thetas = 1 / excess[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / 3
    thetas = thetas[thetas != 0]
    shapes = np.log1p(-thetas[:, None] * excess).sum(axis=1) / len(excess)
    likelihood = len(excess) * (np.log(-thetas / shapes) - shapes)
    posterior = np.exp(likelihood - likelihood.max())
    theta = float(posterior @ thetas / posterior.sum()) or 1e-12
    shape = float(np.log1p(-theta * excess).sum()) / len(excess)
    return Pareto(shape, -unit * shape / theta)
