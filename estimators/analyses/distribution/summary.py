"""One estimator's answer: its numbers, its rows, and how far to trust it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimators.analyses.distribution.curve import Curve
from estimators.analyses.distribution.results import CdfRow, Distribution, RiskRow
from estimators.analyses.distribution.uncertainty import Uncertainty, table
from estimators.arrays import Floats, Ints
from estimators.diagnostics import verdict

# A level with fewer effective episodes than this beyond it has a thin tail.
THIN_TAIL = 20

Ends = list[float | None]


def summarise(
    blank: Distribution, curve: Curve, spread: Uncertainty | None, tails: Floats, most_rows: int
) -> Distribution:
    """`blank` with the numbers filled in. `tails` has the effective episodes beyond each level."""
    point = table(curve.point)[0].tolist()
    lower: Ends = [None] * len(point)
    upper = lower.copy()
    if spread is not None:
        lower, upper = (ends.tolist() for ends in spread.ends(curve))
    levels = curve.levels[:-2].tolist()
    risk = []
    for quantile, level in enumerate(levels, 3):
        cvar, thin = quantile + len(levels), bool(tails[quantile - 3] < THIN_TAIL)
        if spread is not None and not spread.bounded(level):
            lower[quantile] = lower[cvar] = None
        if spread is not None and not spread.bounded(1 - level):
            upper[quantile] = None
        judged = verdict([*blank.reasons, *["thin_tail"] * thin])
        risk.append(
            RiskRow(
                level,
                *(point[quantile], lower[quantile], upper[quantile]),
                *(point[cvar], lower[cvar], upper[cvar]),
                judged.reliability,
                judged.reasons,
            )
        )
    return replace(
        blank,
        mean=point[0],
        mean_lower=lower[0],
        mean_upper=upper[0],
        variance=point[1],
        variance_lower=lower[1],
        variance_upper=upper[1],
        interquartile_range=point[2],
        interquartile_range_lower=lower[2],
        interquartile_range_upper=upper[2],
        risk=risk,
        cdf=_cdf_rows(curve, spread, most_rows),
        upper_below=min(spread.radius, 1) if spread else None,
        n_returns=len(curve.values),
        cdf_thinned=len(curve.values) > most_rows,
        guarantee="asymptotic" if spread else None,
        n_empty_resamples=spread.n_empty if spread else None,
    )


def _cdf_rows(curve: Curve, spread: Uncertainty | None, most: int) -> list[CdfRow]:
    rows = _listed(curve.cdf, most)
    lower: Sequence[float | None] = [None] * len(rows)
    upper = lower
    if spread is not None:
        low, high = spread.band(curve)
        # A row's upper end must hold over the returns that are left out, up to the next row.
        lower, upper = low[rows].tolist(), high[np.append(rows[1:] - 1, -1)].tolist()
    columns = zip(curve.values[rows].tolist(), curve.cdf[rows].tolist(), lower, upper, strict=True)
    return [{"return": m, "probability": p, "lower": a, "upper": b} for m, p, a, b in columns]


def _listed(cdf: Floats, most: int) -> Ints:
    """All returns, or the two extremes and those at which F passes evenly spaced probabilities."""
    if len(cdf) <= most:
        return np.arange(len(cdf))
    return np.unique(np.append(cdf.searchsorted(np.arange(most - 1) / (most - 1)), len(cdf) - 1))
