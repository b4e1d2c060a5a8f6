"""What an estimate of a ranking is held against, where whole lists are too rare to weigh."""

from dataclasses import replace

import numpy as np

from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.terms import SelfNormalised
from estimators.data.design import Design
from estimators.data.log import Log
from estimators.data.marginals import has_marginals

# The effective sample size that a reference needs, or else a quarter of the units.
_LEAST_SIZE = 50
# Fewer than these may all be in the top slot by chance.
_FEW_REWARDS = 5


def too_thin(size: float, design: Design) -> bool:
    return size < min(_LEAST_SIZE, design.effective_n / 4)


def rewards_whole_lists(log: Log) -> bool:
    """Whether each list's reward stands in its first row, or each in its last."""
    count, episodes = np.count_nonzero(log.reward), log.episodes
    ends = (np.count_nonzero(log.reward[rows]) for rows in (episodes.starts, episodes.ends))
    return bool(episodes.horizon > 1 and count >= _FEW_REWARDS and count in ends)


def slate_reference(evaluator: Evaluator) -> PolicyValue:
    """`sntis`, which assumes nothing. If that is thin, the top k slots are weighed as a whole, for
    the largest k that is not. This shows what k − 1 other slots do to a slot's reward, which is
    taken to grow in step with their number, up to the K − 1 of a whole list.
    """
    log, whole = evaluator.log, evaluator.named(CATALOGUE["sntis"])
    n_slots, row = log.episodes.horizon, CATALOGUE["sniips"]
    if n_slots < 3 or not too_thin(whole.effective_sample_size or 0, log.design):
        return whole
    if rewards_whole_lists(log) or not has_marginals(evaluator.policy, "slot"):
        return whole
    sizes = evaluator.weights("per_decision").by_unit.effective_sample_size
    k = next((k for k in range(n_slots - 1, 2, -1) if not too_thin(sizes[k - 1], log.design)), 2)
    top, alone = evaluator.value(row, k).parts[0], evaluator.named(row).parts[0]
    assert isinstance(top, SelfNormalised)
    assert isinstance(alone, SelfNormalised)
    if np.isnan(top.value + alone.value):
        return whole
    factor = (n_slots - 1) / (k - 1)
    parts = (replace(x, discounts=x.discounts * f) for x, f in ((alone, 1 - factor), (top, factor)))
    return PolicyValue(evaluator, row, tuple(parts))
