"""Whether the episodes' parts in an estimate are many and even enough for a normal law."""

import numpy as np

from estimators.arrays import Floats
from estimators.core.scores import magnitude
from estimators.runner import map_rows

# For a rare reward of one size, these are the count of rewards and 1/√count.
FEWEST_CARRIERS = 3.0
MOST_SKEW = 0.32


def outcome_reasons(influence: Floats, rounding: float = 0.0) -> list[str]:
    """The influences ψ have mean 0, and those up to `rounding` count as 0."""
    scale = magnitude(influence)
    if not np.isfinite(scale):
        return ["overflow"]

    def power_sums(rows: slice) -> tuple[float, float, float]:
        unit = influence[rows] / scale
        squares = unit * unit
        return float(unit @ unit), float(squares @ unit), float(squares @ squares)

    second, third, fourth = map(sum, zip(*map_rows(power_sums, len(influence), 4), strict=True))
    if second == 0 or scale <= rounding:
        return ["no_variation"]
    # How many episodes carry the variance, and the skewness of the mean of ψ.
    carriers, skew = second**2 / fourth, third / second**1.5
    few = carriers < min(FEWEST_CARRIERS, len(influence) / 6)
    return ["rare_outcomes"] if few or abs(skew) > MOST_SKEW else []
