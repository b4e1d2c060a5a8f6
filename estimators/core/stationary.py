"""The formula under stationary weights, where a row counts at whatever step it was logged.

    Ĵ = mean of V̂(s_0) + (1/n) Σ_i Σ_t ρ(s_it, a_it) δ_it

Each episode has one sum of weights and one of weighted residuals, so this is a plain mean
(Kallus and Uehara, 2022).
"""

import numpy as np

from estimators.arrays import LARGEST_LOG, Floats, safe_log
from estimators.core.pooling import EpisodeWeights
from estimators.core.schemes import window_sums
from estimators.core.terms import Mean
from estimators.data.nuisances import Process
from estimators.data.policy import Policy


def corrected(policy: Policy, process: Process, gamma: float, k: int = 0) -> Mean:
    """With k true ratios after each weight, which undo what the state hides for that many steps."""
    design, episodes = policy.log.design, policy.log.episodes
    weight = _with_ratios(policy, process.weight, gamma, k) if k else process.weight
    totals = EpisodeWeights.of_whole_episodes(design, safe_log(episodes.sum(np.abs(weight))))
    terms = process.weight * process.residual
    if k:
        probe = process.residual if process.probe is None else process.probe
        terms += (weight - process.weight) * probe
    return Mean(design, process.initial + episodes.sum(terms), totals.by_unit)


def _with_ratios(policy: Policy, stationary: Floats, gamma: float, k: int) -> Floats:
    log, weight = policy.log, np.empty(len(stationary))
    for panel in log.episodes.panels:
        block = np.exp(np.minimum(window_sums(panel.take(policy.log_ratio), k), LARGEST_LOG))
        # Only a whole episode has a start, and the long-run reward owes nothing to it.
        opens = log.opening is None and log.outlook != "average"
        block[:k] *= opens * gamma ** np.arange(min(k, panel.width))[:, None]
        block[k:] *= gamma**k * panel.take(stationary)[:-k]
        panel.put(weight, block)
    due, found = (log.design.mean(log.episodes.sum(np.abs(x))) for x in (stationary, weight))
    return weight * (due / (found or 1))
