"""Transforms that trade the variance of large weights for bias. Each maps log W to log W′."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats, safe_log


@dataclass(frozen=True)
class WeightTransform:
    """`apply` takes log W and the threshold λ, which lies in [0, `largest`].

    `at_cap` gives the λ that starts to act at a given weight, so that one grid of caps serves
    every transform when λ is chosen from the data.
    """

    apply: Callable[[Floats, float], Floats]
    at_cap: Callable[[float], float] = float
    largest: float = np.inf


def _log(value: float) -> Floats:
    return safe_log(np.asarray(value))


def _clip(logs: Floats, threshold: float) -> Floats:
    """min(W, λ)"""
    return np.minimum(logs, _log(threshold))


def _switch(logs: Floats, threshold: float) -> Floats:
    """W · 1{W ≤ λ}. The margin keeps a weight of exactly λ, which logarithms may round past it."""
    return np.where(logs <= _log(threshold) + 1e-12, logs, -np.inf)


def _shrink(logs: Floats, threshold: float) -> Floats:
    """λW / (W² + λ)"""
    if threshold == 0:
        return np.full_like(logs, -np.inf)
    return logs - np.logaddexp(2 * logs - _log(threshold), 0)


def _subgaussian(logs: Floats, threshold: float) -> Floats:
    """W / (1 − λ + λW). A weight of 0 stays 0, also in the limit λ = 1."""
    divisor = np.logaddexp(_log(1 - threshold), _log(threshold) + logs)
    return logs - np.where(logs > -np.inf, divisor, 0.0)


CLIP = WeightTransform(_clip)
SWITCH = WeightTransform(_switch)
SHRINK = WeightTransform(_shrink, at_cap=lambda cap: 4 * cap * cap)
SUBGAUSSIAN = WeightTransform(_subgaussian, at_cap=lambda cap: 0.5 / cap, largest=1.0)
