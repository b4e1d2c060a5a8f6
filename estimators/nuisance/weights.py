"""What every model of ρ shares: its result, its score, and its form as columns of a log."""

from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, safe_log
from estimators.data.episodes import Episodes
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


def _along_paths(steps: Steps, log_weight: Floats) -> Floats:
    """log ρ of the lone rows. No other cluster got this far, so an episode has only its ratios."""
    episodes, before = steps.log.episodes, steps.lone_rows - 1
    start = np.where(episodes.step[before] < steps.horizon, log_weight[before], 0)
    lengths = episodes.lengths[episodes.lengths > steps.horizon] - steps.horizon
    # Read backwards, the sums of tails are running totals.
    return Episodes(lengths[::-1]).tail_sums((start + steps.policy.log_ratio[before])[::-1])[::-1]


def weight_columns(steps: Steps, weight: Floats) -> tuple[Floats, Floats]:
    """ρ_t(s) and ρ_t(s, a) = ρ_t(s) c_t, in the log's order."""
    log_ratio, lone = steps.policy.log_ratio, steps.lone_rows
    log_weight = safe_log(steps.to_log_order(weight))
    if len(lone):
        log_weight[lone] = _along_paths(steps, log_weight)
    limit = np.log(MAX_WEIGHT)
    return np.exp(np.minimum(log_weight, limit)), np.exp(np.minimum(log_weight + log_ratio, limit))
