"""The one root finder of the bounded intervals. Each trial costs a pass over the episodes."""

from collections.abc import Callable

_MOST_TRIALS = 200


def falling_root(
    curve: Callable[[float], tuple[float, float]], low: float, high: float, start: float
) -> float:
    """Where a falling curve, given with its slope, crosses 0; or the end nearest to that.

    Newton's method, with a bisection wherever a step leaves the bracket or fails to shrink.
    """
    x, last = start, high - low
    for _ in range(_MOST_TRIALS):
        value, slope = curve(x)
        low, high = (x, high) if value > 0 else (low, x)
        step = value / -slope if slope < 0 else last
        if abs(step) < 1e-10 and low <= x + step <= high:
            return x + step
        if not (low < x + step < high and abs(step) < last):
            step = (low + high) / 2 - x
        if high - low < 1e-10:
            break
        x, last = x + step, abs(step)
    return x
