"""Intervals from the spread and the range of the units' values.

n is the design's effective number of units, and ν its degrees of freedom.
"""

from collections.abc import Callable
from math import log, sqrt

import numpy as np

from estimators.core.formula import PolicyValue
from estimators.core.statistic import Statistic
from estimators.core.terms import Mean
from estimators.inference.interval import Interval, Method, t_quantile, width


def ttest(statistic: Statistic, method: Method) -> Interval:
    """Ĵ ± t(1 − α/2, ν) · the standard error"""
    centre, error = statistic.centre, statistic.std_error
    half = float(t_quantile(statistic.design.freedom, method.alpha)) * error
    return Interval(centre, centre - half, centre + half, error, "asymptotic")


def hoeffding(statistic: Statistic, method: Method) -> Interval:
    """Ĵ ± R √(ln(2/α) / 2n) (Hoeffding, 1963)"""
    factor = sqrt(log(2 / method.alpha) / (2 * statistic.design.effective_n))
    return _by_range(statistic, method, lambda span: span * factor)


def bernstein(statistic: Statistic, method: Method) -> Interval:
    """Ĵ ± (√(2 s² ℓ / n) + 7 R ℓ / (3(n − 1))), with ℓ = ln(4/α) (Maurer and Pontil, 2009)"""
    level, others = log(4 / method.alpha), max(statistic.design.effective_n - 1, 1e-9)
    from_spread = statistic.std_error * sqrt(2 * level)
    return _by_range(statistic, method, lambda span: from_spread + span * 7 * level / (3 * others))


def _by_range(
    statistic: Statistic, method: Method, half_width: Callable[[float], float]
) -> Interval:
    stated, mass, centre = method.value_range, statistic.design.mass, statistic.centre
    with np.errstate(over="ignore"):
        seen = float(np.ptp(statistic.influence if mass is None else statistic.influence / mass))
    exceeded = seen > width(stated) * (1 + 1e-9)
    if isinstance(stated, tuple) and isinstance(term := statistic.terms[-1], Mean):
        slack = 1e-9 * width(stated)
        exceeded |= bool(term.values.min() < stated[0] - slack)
        exceeded |= bool(term.values.max() > stated[1] + slack)
    half = half_width(seen if stated is None else max(seen, width(stated)))
    unbiased = isinstance(statistic, PolicyValue) and statistic.unbiased
    return Interval(
        centre,
        centre - half,
        centre + half,
        statistic.std_error,
        "finite_sample" if unbiased and stated is not None and not exceeded else "asymptotic",
        findings={"outside_value_range": exceeded},
    )
