"""The percentile bootstrap (Efron, 1979), over the design's units."""

from dataclasses import replace

import numpy as np

from estimators.arrays import Floats, Range, magnitude
from estimators.core.statistic import Statistic
from estimators.inference.engine.replicates import Replicates
from estimators.inference.interval import Interval, widening
from estimators.lazy import spread


def percentile_interval(statistic: Statistic, drawn: Replicates, alpha: float) -> Interval:
    """Resamples in which the statistic is undefined (NaN) are left out, and counted."""
    ordered = np.sort(drawn.values)[: len(drawn.values) - np.isnan(drawn.values).sum()]
    if len(ordered) < 2:
        return of_replicates(drawn, alpha, Interval())
    if not np.isfinite(scale := magnitude(ordered)):
        return Interval(findings={"overflow": True})
    ends = _rounded(widened(statistic, _percentiles(ordered, alpha), alpha), statistic.centre)
    error = spread(ordered) * (
        1.0 if statistic.design.simple else statistic.design.masses.inflation
    )
    mean = float((ordered / scale).mean()) * scale
    return of_replicates(drawn, alpha, Interval(mean, *ends, error, "asymptotic"))


def of_replicates(drawn: Replicates, alpha: float, interval: Interval) -> Interval:
    """The interval, with what the resamples show beside it."""
    n_empty = drawn.n_empty
    findings = {"empty_resamples": n_empty, "resamples_in_tails": len(drawn.values) * alpha}
    return replace(interval, n_empty_resamples=n_empty, findings=findings, replicates=drawn.values)


def beside(interval: Interval, drawn: Replicates) -> Interval:
    """An interval from a formula, with the mean of resamples that had no part in it."""
    defined = drawn.values[np.isfinite(drawn.values)]
    mean = float((defined / len(defined)).sum()) if len(defined) else interval.mean
    mean = None if interval.mean is None else mean
    return replace(interval, mean=mean, n_empty_resamples=drawn.n_empty, replicates=drawn.values)


def widened(statistic: Statistic, ends: Range, alpha: float) -> Range:
    if (factor := widening(statistic.design, alpha)) == 1:
        return ends
    centre, (lower, upper) = statistic.centre, ends
    return centre - factor * max(centre - lower, 0), centre + factor * max(upper - centre, 0)


def _percentiles(ordered: Floats, alpha: float) -> Range:
    places = np.array([alpha / 2, 1 - alpha / 2]) * (len(ordered) - 1)
    lower, upper = np.interp(places, np.arange(len(ordered)), ordered).tolist()
    return lower, upper


def _rounded(ends: Range, centre: float) -> Range:
    """Later digits are the rounding of single precision. No end is rounded past the centre."""
    lower, upper = ends
    if not 0 < upper - lower < np.inf:
        return ends
    digits = 6 - round(np.log10(upper - lower))
    near = 10.0**-digits
    lower, upper = (centre if abs(end - centre) < near else round(end, digits) for end in ends)
    return lower, upper
