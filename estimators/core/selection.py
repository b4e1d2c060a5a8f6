"""Lepski's rule, which picks one of several settings that trade bias for variance."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import finite
from estimators.core.statistic import Statistic
from estimators.data.design import Design

_FEWEST_UNITS = 20


class Trial(NamedTuple):
    """What the rule reads of a statistic, which can then be dropped.

    A `thin` one rests on so few units that its standard error is far too small.
    """

    setting: float
    value: float
    std_error: float
    thin: bool


@dataclass(frozen=True)
class Candidate:
    """One setting that was tried, and what it gave."""

    setting: float
    value: float | None
    std_error: float | None
    chosen: bool


def is_thin(size: float, design: Design) -> bool:
    """Whether weights of this effective size leave too few of the design's units to judge by."""
    return size < min(_FEWEST_UNITS, design.effective_n / 4)


def trial(setting: float, statistic: Statistic) -> Trial:
    size = statistic.effective_sample_size
    thin = size is not None and is_thin(size, statistic.design)
    return Trial(setting, statistic.value, statistic.std_error, thin)


def select(trials: Sequence[Trial], tolerance: float, skip_thin: bool = True) -> list[Candidate]:
    """Lepski's rule, over settings ordered from the least biased to the most.

    It takes the last candidate whose interval shares a point with all those before it, as SLOPE
    does (Su, Srinath and Krishnamurthy, 2020). With none to judge by, it takes the last of all.
    """
    usable = [
        each
        for each in trials
        if np.isfinite([each.value, each.std_error]).all() and not (skip_thin and each.thin)
    ]
    chosen = _lepski(usable, tolerance) if usable else trials[-1]
    return [
        Candidate(each.setting, finite(each.value), finite(each.std_error), each is chosen)
        for each in trials
    ]


def _lepski(trials: Sequence[Trial], tolerance: float) -> Trial:
    values, errors = np.array([(each.value, each.std_error) for each in trials]).T
    # Heavy weights make a sample's spread look small: a less biased candidate cannot really be
    # more certain than a more biased one.
    widths = tolerance * np.maximum.accumulate(errors[::-1])[::-1]
    lowest = np.minimum.accumulate(values + widths)
    highest = np.maximum.accumulate(values - widths)
    return trials[int(np.count_nonzero(highest <= lowest)) - 1]


def chosen_setting(candidates: list[Candidate]) -> float:
    return next(candidate.setting for candidate in candidates if candidate.chosen)


def step_grid(horizon: int, most: int) -> list[int]:
    """Every count of steps from 0 to the horizon or, past `most` of them, a geometric grid."""
    if horizon <= most:
        return list(range(horizon + 1))
    return [0, *np.unique(np.rint(np.geomspace(1, horizon, most))).astype(int).tolist()]
