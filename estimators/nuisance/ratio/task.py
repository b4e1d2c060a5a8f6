"""What every learner of ρ shares: its score, and its form as columns of a log."""

import numpy as np

from estimators.arrays import Floats, centred, safe_log
from estimators.data.episodes import Episodes
from estimators.fields import MARGINALS
from estimators.nuisance.crossfit import Scores, Task
from estimators.nuisance.rows import root_mean_square
from estimators.nuisance.steps import Steps

# Past this a weight decides the estimate alone, and its square must still be finite.
MAX_WEIGHT = 1e100
LOG_MAX = float(np.log(MAX_WEIGHT))


class RatioTask(Task[Floats]):
    """To predict ρ_t(s_t) at the rows of `steps`."""

    field = MARGINALS[0]
    score_meaning = "root mean square gap between a held-out weight and the one carried to it"

    def scores(self, prediction: Floats) -> Scores:
        """How far ρ_t(s_t) is from ρ_{t−1} c_{t−1}, whose mean given s_t it should be."""
        steps = self.steps
        if steps.horizon == 1:
            return np.nan, np.nan
        later = steps.successor[steps.continues]
        carried, mass = (prediction * steps.ratio)[steps.continues], steps.weight[later]
        blind = centred(carried, steps.step[later], mass)
        return root_mean_square(carried - prediction[later], mass), root_mean_square(blind, mass)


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
    of_pair = log_weight + log_ratio
    return np.exp(np.minimum(log_weight, LOG_MAX)), np.exp(np.minimum(of_pair, LOG_MAX))
