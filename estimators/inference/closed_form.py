"""Intervals from the spread and the range of the per-episode values."""

from collections.abc import Callable
from math import log, sqrt

import numpy as np

from estimators.analyses.scoring import Scored
from estimators.analyses.settings import Settings, width
from estimators.core.scores import Mean
from estimators.data.log import Log
from estimators.inference.base import Interval, t_quantile


def ttest(row: Scored, data: Log, settings: Settings) -> Interval:
    """Ĵ ± t(1 − α/2, n − 1) · s/√n"""
    centre, error = row.score.centre, row.score.std_error
    half = t_quantile(data.episodes.n - 1, settings.alpha) * error
    return Interval(centre, centre - half, centre + half, error, "asymptotic")


def hoeffding(row: Scored, data: Log, settings: Settings) -> Interval:
    """Ĵ ± R √(ln(2/α) / 2n)"""
    factor = sqrt(log(2 / settings.alpha) / (2 * data.episodes.n))
    return _by_range(row, data, settings, lambda span: span * factor)


def bernstein(row: Scored, data: Log, settings: Settings) -> Interval:
    """Ĵ ± (√(2 s² ℓ / n) + 7 R ℓ / (3(n − 1))), with ℓ = ln(4/α) (Maurer and Pontil, 2009)"""
    level, n = log(4 / settings.alpha), data.episodes.n
    from_spread = row.score.std_error * sqrt(2 * level)
    return _by_range(row, data, settings, lambda span: from_spread + span * 7 * level / (3 * n - 3))


def is_unbiased_mean(row: Scored, data: Log) -> bool:
    """Whether the estimate is a mean of independent values whose expectation is J(π).

    Only then do the finite-sample theorems speak of the policy's value. Marginal weights and a
    model's own value are right only if the model is, which no sample can guarantee.
    """
    estimator = row.estimator
    exact = estimator.weight in ("trajectory", "per_decision") and not estimator.transform
    fitted = data.fitted & {"pscore", *estimator.needs}
    return exact and not (estimator.normalised or fitted or data.smoothed)


def _by_range(
    row: Scored, data: Log, settings: Settings, half_width: Callable[[float], float]
) -> Interval:
    score, stated = row.score, settings.value_range
    with np.errstate(over="ignore"):
        seen = float(np.ptp(score.influence))
    exceeded = seen > width(stated) * (1 + 1e-9)
    if isinstance(stated, tuple) and isinstance(term := score.terms[-1], Mean):
        slack = 1e-9 * width(stated)
        exceeded |= bool(term.values.min() < stated[0] - slack)
        exceeded |= bool(term.values.max() > stated[1] + slack)
    half = half_width(seen if stated is None else max(seen, width(stated)))
    proven = stated is not None and not exceeded and is_unbiased_mean(row, data)
    return Interval(
        score.centre,
        score.centre - half,
        score.centre + half,
        score.std_error,
        "finite_sample" if proven else "asymptotic",
        reasons=("value_range_exceeded",) if exceeded else (),
    )
