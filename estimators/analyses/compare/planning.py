"""What gain a log could find, and how large a log must be to find a given one."""

from math import sqrt

from estimators.core.statistic import Statistic
from estimators.inference.interval import Method, z_quantile
from estimators.inference.sequence import at_one_look

POWER = 0.8


def detectable_gain(gain: Statistic, method: Method, growth: float = 1.0) -> float:
    """By the normal law, on a log with `growth` times the units. `method` has the gain's own α."""
    alpha = at_one_look(method, growth * gain.design.episodes.n).alpha
    return (z_quantile(alpha) + z_quantile(2 * (1 - POWER))) * gain.std_error / sqrt(growth)


def growth_needed(gain: Statistic, method: Method, target: float) -> float:
    """A confidence sequence's level moves with the size, which takes a few rounds to settle."""
    growth = 1.0
    for _ in range(20):
        step = min(max(detectable_gain(gain, method, growth) / target, 1e-6), 1e6)
        if abs(step - 1) < 1e-6:
            break
        growth *= step ** (2 if method.ci == "auto" else 1)
    return growth
