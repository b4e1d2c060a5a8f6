"""The percentile interval of bootstrap resamples."""

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.scores import magnitude, spread
from estimators.inference.base import Interval


def percentile_interval(draws: Floats, alpha: float, empty: Bools | None = None) -> Interval:
    """Resamples in which the statistic is undefined (NaN) are left out, and counted."""
    undefined = np.isnan(draws)
    n_empty = int(np.count_nonzero(undefined if empty is None else empty | undefined))
    reasons: tuple[str, ...] = ("empty_resamples",) if n_empty else ()
    # The ends of B resamples hold 2/B less than their level: at most a fifth of alpha may go.
    if len(draws) * alpha < 10:
        reasons += ("few_resamples",)
    ordered = np.sort(draws)[: len(draws) - np.count_nonzero(undefined)]
    if len(ordered) < 2:
        return Interval(n_empty_resamples=n_empty, reasons=reasons)
    if not np.isfinite(scale := magnitude(ordered)):
        return Interval(reasons=("overflow",))
    places = np.array([alpha / 2, 1 - alpha / 2]) * (len(ordered) - 1)
    lower, upper = np.interp(places, np.arange(len(ordered)), ordered).tolist()
    if 0 < upper - lower < np.inf:  # Later digits are the rounding of single precision.
        digits = 6 - round(np.log10(upper - lower))
        lower, upper = round(lower, digits), round(upper, digits)
    mean = float((ordered / scale).mean()) * scale
    return Interval(mean, lower, upper, spread(ordered), "asymptotic", n_empty, reasons)
