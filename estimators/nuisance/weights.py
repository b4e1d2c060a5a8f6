"""What every model of ρ shares: its result, its score, and its form as columns of a log."""

from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, safe_log
from estimators.nuisance.groups import centred, root_mean_square
from estimators.nuisance.steps import Steps

# Past this a weight decides the estimate alone, and its square must still be finite.
MAX_WEIGHT = 1e100


class FittedWeights(NamedTuple):
    """ρ_t(s_t) for each row of a `Steps`."""

    weight: Floats
    method: str
    details: str


def weight_errors(steps: Steps, weight: Floats) -> tuple[float | None, float | None]:
    """How far ρ_t(s_t) is from ρ_{t−1} c_{t−1}, whose mean given s_t it should be.

    The second figure is for a weight that knows only the step.
    """
    if steps.horizon == 1:
        return None, None
    later = steps.successor[steps.continues]
    carried = (weight * steps.ratio)[steps.continues]
    counted = steps.weight[later]
    blind = centred(carried, steps.step[later], counted)
    return root_mean_square(carried - weight[later], counted), root_mean_square(blind, counted)


def weight_columns(steps: Steps, weight: Floats) -> tuple[Floats, Floats]:
    """ρ_t(s) and ρ_t(s, a) = ρ_t(s) c_t, in the log's order."""
    log_ratio, lone = steps.policy.log_ratio, steps.lone_rows
    log_weight = safe_log(steps.to_log_order(weight))
    # No other episode got this far, so the ratios along the one known path are all there is.
    path = np.cumsum(log_ratio[lone.start - 1 : lone.stop - 1])
    log_weight[lone] = log_weight[lone.start - 1] + path
    limit = np.log(MAX_WEIGHT)
    return np.exp(np.minimum(log_weight, limit)), np.exp(np.minimum(log_weight + log_ratio, limit))
