"""Intervals on J(π) from each episode's whole weight and a return within `return_range`.

Each is a lower bound on E[W·G] for G in [0, 1]. Since E[W] = 1, the same bound on 1 − G gives the
upper end. Weight that the log has not seen thus counts as earning the worst at either end.
"""

from collections.abc import Callable

import numpy as np

from estimators.arrays import Floats, Range
from estimators.core.formula import PolicyValue
from estimators.core.statistic import Statistic
from estimators.data.checks import ROUNDING
from estimators.data.design import Design
from estimators.data.log import Log
from estimators.errors import DataError, missing
from estimators.inference.betting import betting_bound
from estimators.inference.interval import Interval, Method
from estimators.inference.likelihood import likelihood_bound

# From the units' weights, their returns scaled to [0, 1] and the two-sided alpha.
Bound = Callable[[Floats, Floats, float], float]
# Lowering a weight only widens these intervals, and a sum of squares of this one is still a float.
_LARGEST_LOG = 100.0


def empirical_likelihood(statistic: Statistic, method: Method) -> Interval:
    return _bounded(statistic, method, likelihood_bound, proven=False)


def betting(statistic: Statistic, method: Method) -> Interval:
    return _bounded(statistic, method, betting_bound, proven=True)


def _bounded(statistic: Statistic, method: Method, bound: Bound, proven: bool) -> Interval:
    assert isinstance(statistic, PolicyValue)
    policy, design, (low, high) = statistic.evaluator.policy, statistic.design, _stated(method)
    scaled = scaled_returns(policy.log, statistic.evaluator.gamma, method)
    weights = np.exp(np.minimum(design.episodes.sum(policy.log_ratio), _LARGEST_LOG))
    below, above = (
        _lower_bound(bound, design, weights, side, method.alpha) for side in (scaled, 1 - scaled)
    )
    # Weights that average far above 1 can make the two ends cross.
    below, above = sorted([min(below, 1), 1 - min(above, 1)])
    proven &= design.simple and not (policy.smoothed or policy.log.pscore_fit)
    return Interval(
        statistic.centre,
        low + below * (high - low),
        high - (1 - above) * (high - low),
        statistic.std_error,
        "finite_sample" if proven else "asymptotic",
    )


def _lower_bound(
    bound: Bound, design: Design, weights: Floats, returns: Floats, alpha: float
) -> float:
    """Unequal units make the value a ratio of two means. To test a value θ, each unit is filled up
    to the largest with episodes that earn θ, which leaves a plain mean that is θ if the value is.
    """
    if design.mass is None:
        return bound(weights, returns, alpha)
    from scipy.optimize import brentq

    largest = design.mass.max()
    filling = 1 - design.mass / largest
    totals, gains = design.total(weights) / largest + filling, design.total(weights * returns)

    def excess(value: float) -> float:
        earned = (gains / largest + value * filling) / np.maximum(totals, 1e-300)
        return bound(totals, earned, alpha) - value

    # With filling that earns 0 and hardly varies, the bound can be 0 though small values are out.
    least = 1e-9
    if excess(least) <= 0:
        return 0.0
    return 1.0 if excess(1.0) >= 0 else float(brentq(excess, least, 1.0, xtol=1e-7))


def _stated(method: Method) -> Range:
    if method.return_range is None:
        raise missing(
            "return_range",
            f"is required for {method.ci}: the least and the greatest discounted return that an"
            " episode can have, as [low, high]",
        )
    return method.return_range


def scaled_returns(log: Log, gamma: float, method: Method) -> Floats:
    """Each episode's return as a share of `return_range`, which must hold them all."""
    low, high = _stated(method)
    returns = log.episodes.returns(log.reward, gamma)
    slack = ROUNDING * (high - low)  # Rewards may have been stored in float32.
    outside = (returns < low - slack) | (returns > high + slack)
    if outside.any():
        place = int(outside.argmax())
        name = str(log.episode_name(place))[:80]
        problem = f"must hold every return, but episode {name} has {returns[place]:.10g}"
        raise DataError("return_range", problem)
    return np.clip((returns - low) / (high - low), 0, 1)
