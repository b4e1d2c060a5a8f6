"""The formula under stationary weights, where a row counts at whatever step it was logged.

    Ĵ = mean of V̂(s_0) + (1/n) Σ_i Σ_t ρ(s_it, a_it) δ_it

Each episode has one sum of weights and one of weighted residuals, so this is a plain mean
(Kallus and Uehara, 2022).
"""

import numpy as np

from estimators.arrays import Floats, safe_log
from estimators.core.pooling import EpisodeWeights
from estimators.core.terms import Mean
from estimators.data.nuisances import Process
from estimators.data.policy import Listed, Policy

# A few huge ratios would drown what the others show.
_MOST_RATIO = 5.0


def corrected(policy: Policy, process: Process, k: int = 0) -> Mean:
    """With k above 0, each weight also follows its last k true ratios, to first order: by the
    factor 1 + Σ (c − 1), whose noise grows only in proportion to k. Under the Markov property the
    past says nothing of a residual, and so this changes nothing but by chance.
    """
    design, episodes = policy.log.design, policy.log.episodes
    terms = process.weight * process.residual
    if k:
        probe = process.residual if process.probe is None else process.probe
        terms += process.weight * probe * _recent_favour(policy, k)
    totals = safe_log(episodes.sum(np.abs(process.weight)))
    weights = EpisodeWeights.of_whole_episodes(design, totals).by_unit
    return Mean(design, process.initial + episodes.sum(terms), weights)


def _recent_favour(policy: Policy, k: int) -> Floats:
    episodes = policy.log.episodes
    favour = np.exp(np.minimum(policy.log_ratio, np.log(_MOST_RATIO)))
    totals = np.append(0, np.cumsum(favour - favour.mean()))
    rows = np.arange(episodes.n_steps)
    # Where a model on features knows the action, a row's own ratio can add only what the logger
    # saw beyond them. Any other model has weighed that ratio already.
    stops = rows + (policy.log.state is None and isinstance(policy, Listed))
    return np.asarray(totals[stops] - totals[rows - np.minimum(episodes.step, k)])
