"""What stretches any method's interval: an offset, a bias, and a hidden confounder."""

from dataclasses import replace
from functools import cache
from math import exp, isfinite, log
from typing import Any

import numpy as np

from estimators.arrays import finite
from estimators.core.cdf.functionals import Resampled
from estimators.core.confounding import confounded
from estimators.core.formula import PolicyValue
from estimators.core.outcomes import Outcomes
from estimators.core.rivals import debiased
from estimators.core.statistic import DIVIDE, Arithmetic, Statistic, operands
from estimators.core.terms import Mean
from estimators.inference.auto import possible
from estimators.inference.exposure import auto
from estimators.inference.interval import MOST_CONFOUNDING, Interval, Method, hull
from estimators.inference.lacking import Value, source
from estimators.inference.sequence import at_one_look


def has_no_formula(statistic: Statistic) -> bool:
    return any(isinstance(term, Resampled) for term in statistic.terms)


def obstacles(statistic: Statistic) -> dict[str, float]:
    """Why a statistic has no value, or can have no interval."""
    if isinstance(statistic, Arithmetic):
        found = obstacles(statistic.left) or obstacles(statistic.right)
        by_zero = statistic.operation is DIVIDE and statistic.right.value == 0
        cause = "divides_by_zero" if by_zero else "overflow"
        return found or ({cause: True} if np.isnan(statistic.value) else {})
    if np.isnan(statistic.value) and isinstance((None, *statistic.terms)[-1], Mean):
        return {"overflow": True}
    weights = statistic.weights
    if np.isnan(statistic.value) or (weights is not None and not weights.total.any()):
        return {"effective_size": 0}
    return {"units": statistic.design.n} if statistic.design.n < 2 else {}


def finished(statistic: Statistic, interval: Interval) -> Interval:
    """Stretch an interval to stand around both the statistic's value and its centre."""
    mean, lower, upper, offset = interval.mean, interval.lower, interval.upper, statistic.offset
    if mean is None or isinstance(statistic, Resampled):
        return interval
    if not all(
        isfinite(number or 0) for number in (mean, lower, upper, offset, interval.std_error)
    ):
        return Interval(findings=interval.findings | {"overflow": True})
    if not offset:
        return interval
    lower, upper = (None if end is None else end + offset for end in (lower, upper))
    return replace(hull(interval, Interval(lower=lower, upper=upper)), mean=mean + offset)


def _guarded(statistic: Statistic, method: Method) -> Interval:
    """`auto` for a rival. Where a policy has no value, all of its weight is missing."""
    if not obstacles(statistic):
        return finished(statistic, auto(statistic, method))
    if not isinstance(statistic, PolicyValue):
        return Interval()
    returns, stated = statistic.evaluator.outcomes, method.return_range
    return (
        Interval()
        if returns.constant and not stated
        else Interval(None, *possible(returns, stated))
    )


def identified(statistic: Statistic, method: Method) -> Interval:
    """With no interval asked for, the ends are what confounding alone leaves open."""
    if method.confounding == 1 or has_no_formula(statistic):
        return Interval()
    lower, upper = (finite(confounded(statistic, method.confounding, s).value) for s in (-1, 1))
    return hull(
        Interval(lower=lower, upper=upper), Interval(None, statistic.value, statistic.value)
    )


def tipping_point(statistic: Statistic, method: Method) -> float | None:
    """The least `confounding` at which the statistic could be 0; None if there is none."""
    from scipy.optimize import brentq

    side = -1 if statistic.value > 0 else 1
    method = at_one_look(method, statistic.design.episodes.n)
    variants = dict.fromkeys([statistic, debiased(statistic)])

    @cache
    def margin(log_strength: float) -> float:
        moved = (confounded(each, exp(log_strength), side) for each in variants)
        ends = hull(*(_guarded(each, method) for each in moved))
        end = ends.lower if side < 0 else ends.upper
        return -1.0 if end is None else -side * end

    low, most = log(method.confounding), log(MOST_CONFOUNDING)
    if margin(low) <= 0:
        return method.confounding
    high = next((x for x in (low + 1, low + 3, most) if margin(min(x, most)) <= 0), None)
    return None if high is None else exp(brentq(margin, low, min(high, most), xtol=1e-4))


def width_findings(lower: Any, upper: Any, returns: Outcomes) -> dict[str, Any]:
    """Of one interval, or of a table's."""
    if lower is None or upper is None or returns.constant:
        return {}
    return {"width_in_deviations": (upper - lower) / (returns.deviation or np.inf)}


def tail_findings(statistic: Statistic) -> dict[str, float]:
    """Of the returns that it weighs."""
    values = (leaf for _, leaf in operands(statistic) if isinstance(leaf, Value))
    return {"return_tail_index": max((source(x).outcomes.tail_index for x in values), default=0.0)}


def against_bias(statistic: Statistic, own: Interval, method: Method) -> Interval:
    """A bias has one sign, so only one end of the unbiased rival's interval is ever needed, and
    that may take all of α (Imbens and Manski, 2004).
    """
    if (rival := debiased(statistic)) is not statistic:
        own = hull(own, _guarded(rival, replace(method, alpha=min(2 * method.alpha, 0.99))))
    if not isinstance(statistic, PolicyValue) or statistic.evaluator.log.outlook:
        return own
    return replace(own, findings=width_findings(own.lower, own.upper, statistic.evaluator.outcomes))


def against_confounding(statistic: Statistic, own: Interval, method: Method) -> Interval:
    variants = dict.fromkeys([statistic, debiased(statistic) if method.ci == "auto" else statistic])
    moved = [confounded(each, method.confounding, side) for each in variants for side in (-1, 1)]
    ends = (_guarded(each, method) for each in moved if each is not statistic)
    return replace(hull(own, *ends), guarantee="asymptotic")
