"""How far a hidden confounder could move a policy's value (Tan, 2006; Kallus and Zhou, 2018).

If it moves the odds of a logged action by up to Γ, the true ratio lies between c (p + (1 − p) / Γ)
and c (p + (1 − p) Γ), where p is `pscore`. A density has no odds, so there p is taken as 0.
Each episode's weight may lie anywhere between the products of these, which is exact for one step.
"""

import numpy as np

from estimators.arrays import Floats, relative
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.pooling import EpisodeWeights
from estimators.core.selection import is_thin
from estimators.core.statistic import Statistic, substituted


def confounded(statistic: Statistic, strength: float, side: int) -> Statistic:
    """The least that the statistic could be or, on `side` 1, the most."""
    return substituted(statistic, lambda each, d: _moved(each, strength, side if d > 0 else -side))


def _moved(value: Statistic, strength: float, side: int) -> Statistic:
    if not isinstance(value, PolicyValue):
        return value
    evaluator, log = value.evaluator, value.evaluator.log
    if not log.continuous and log.need("pscore", "confounding").min() >= 1:
        return value  # Such as the logging policy's own, which is simply seen.
    nominal, extreme = evaluator.named(CATALOGUE["sntis"]), _extreme(evaluator, strength, side)
    # One episode that holds all the weight still does so under any confounder, and shows no shift.
    if is_thin(nominal.effective_sample_size or 0, value.design):
        return extreme
    return value + (extreme - nominal)


def _extreme(evaluator: Evaluator, strength: float, side: int) -> PolicyValue:
    """Dinkelbach's (1967) iteration solves the linear program for the weighted mean return: give
    the episodes beyond the last answer their largest weight, and the others their least.
    """
    log, returns = evaluator.log, side * evaluator.returns
    pscore = (
        0.0 if log.continuous else np.minimum(log.need("pscore", "confounding"), 1, dtype=float)
    )
    least, most = (
        log.episodes.sum(evaluator.policy.log_ratio + np.log(pscore + (1 - pscore) * factor))
        for factor in (1 / strength, strength)
    )

    def mean(logs: Floats) -> float:
        weights = relative(logs) * log.design.weight
        return float(weights @ returns) / (float(weights.sum()) or 1)

    logs, best = most, mean(most)
    while (better := mean(tried := np.where(returns >= best, most, least))) > best:
        logs, best = tried, better
    row = CATALOGUE["sntis"]
    term = evaluator.term(row, EpisodeWeights.of_whole_episodes(log.design, logs))
    return PolicyValue(evaluator, row, (term,))
