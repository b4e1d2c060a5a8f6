"""Bootstrap intervals for the statistics of a CDF, and a band for the whole of it."""

from collections.abc import Mapping

import numpy as np

from estimators.arrays import Floats, Range, finite
from estimators.core.cdf.bins import MASS_BINS
from estimators.core.cdf.functionals import Distance, Functional
from estimators.core.statistic import Statistic
from estimators.inference.bootstrap import of_replicates, widened
from estimators.inference.engine.replicates import Replicates
from estimators.inference.interval import Interval, widening

# Resamples of many returns are compared with F only at the ends of bins. A Brownian bridge seen at
# k points peaks about 0.58/√k too low (Siegmund's correction), against a 95% point of 1.36.
_BETWEEN_BINS = 1 + 0.58 / 1.36 / np.sqrt(MASS_BINS)
# A resample of tied returns may have no spread at all, which would stretch an interval for ever.
_MOST_STRETCH = 5


def band(distance: Distance, drawn: Replicates, alpha: float) -> Interval:
    """Up to the 1 − α quantile of how far a resample's F strays from the log's, at its furthest.

    No resample holds an outcome that the log lacks. The chance of one that the log could well have
    missed is added in quadrature, and keeps the band open where the returns hardly vary.
    """
    defined = np.minimum(drawn.values[~np.isnan(drawn.values)], 1)
    if len(defined) < 2:
        return of_replicates(drawn, alpha, Interval())
    reach = np.quantile(defined, 1 - alpha, method="higher") * widening(distance.design, alpha)
    reach *= _BETWEEN_BINS if distance.curve.bins.merged else 1
    radius = float(np.hypot(reach, np.log(2 / alpha) / distance.size)) + distance.missing
    return of_replicates(drawn, alpha, Interval(0.0, 0.0, radius, guarantee="asymptotic"))


def functional_interval(
    statistic: Functional, drawn: Mapping[Statistic, Replicates], alpha: float
) -> Interval:
    """Percentiles, joined with the bootstrap-t where the statistic has a scale.

    An end is None where the log is likely to hold no episode from the tail that would bound it.
    """
    own = drawn[statistic]
    defined = ~np.isnan(own.values) if own.n_empty else slice(None)
    if len(values := own.values[defined]) < 2:
        return of_replicates(own, alpha, Interval())
    ends = [_order_statistics(values, alpha)]
    if statistic.from_below is not None:
        ends.append(_order_statistics(drawn[statistic.from_below].values[defined], alpha))
    seen = _hull([*ends, (statistic.value, statistic.value)])
    if statistic.scale is not None:
        ends.append(_studentised(statistic, values, drawn[statistic.scale].values[defined], alpha))
    low, high = widened(statistic, _hull([*ends, (statistic.centre,) * 2]), alpha)
    low, high = low + min(statistic.offset, 0), high + max(statistic.offset, 0) + statistic.unseen
    # Stretching may pass what any distribution on these returns could give.
    (least, most), (below, above) = statistic.limits, statistic.lacking
    low, high = _hull([seen, (max(low, least), min(high, most))])
    stretched = (
        max(low - below, min(low, 0) if least >= 0 and below < np.inf else -np.inf),
        high + above,
    )
    lower, upper = (
        finite(end) if tail is None or (1 - tail) ** statistic.size <= alpha / 2 else None
        for end, tail in zip(stretched, statistic.tails, strict=True)
    )
    return of_replicates(
        own,
        alpha,
        Interval(float(values.sum()) / len(values), lower, upper, guarantee="asymptotic"),
    )


def _studentised(statistic: Functional, values: Floats, scales: Floats, alpha: float) -> Range:
    """Bootstrap-t: a missed tail biases CVaR up and its standard error down."""
    assert statistic.scale is not None
    own = statistic.curve.scales[statistic.scale.column]
    scales = np.maximum(scales, own / _MOST_STRETCH)
    ratios = np.divide(own, scales, out=np.zeros_like(scales), where=scales > 0)
    least, most = _order_statistics((values - statistic.centre) * ratios, alpha)
    return statistic.centre - most, statistic.centre - least


def _order_statistics(values: Floats, alpha: float) -> Range:
    """Resampled values, never a blend of two: a quantile of tied returns is a return."""
    ordered, outside = np.sort(values), max(int(alpha / 2 * (len(values) + 1)) - 1, 0)
    return float(ordered[outside]), float(ordered[-1 - outside])


def _hull(ends: list[Range]) -> Range:
    lows, highs = zip(*ends, strict=True)
    return float(min(lows)), float(max(highs))
