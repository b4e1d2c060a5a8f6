"""Whether the units' parts in an estimate are many and even enough for a normal law."""

import numpy as np

from estimators.arrays import Floats, magnitude
from estimators.diagnostics.rules import Findings
from estimators.runner import sum_rows


def outcome_findings(influence: Floats, rounding: float = 0.0) -> Findings:
    """The influences ψ have mean 0, and those up to `rounding` count as 0."""
    scale = magnitude(influence)
    if not np.isfinite(scale):
        return {"overflow": True}

    def power_sums(rows: slice) -> tuple[float, float, float]:
        unit = influence[rows] / scale
        squares = unit * unit
        return float(unit @ unit), float(squares @ unit), float(squares @ squares)

    second, third, fourth = sum_rows(power_sums, len(influence))
    if second == 0 or scale <= rounding:
        return {"no_influence": True}
    carriers = second**2 / fourth
    return {
        # Among a few units, few carriers are no surprise.
        "variance_carriers": carriers if carriers < len(influence) / 6 else np.nan,
        "skewness": abs(third) / second**1.5,
    }
