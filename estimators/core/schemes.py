"""How an episode's importance ratios c_t make its weight W_t, in log space.

trajectory     c_0 ⋯ c_T, the same at every step
per_decision   c_0 ⋯ c_t
state          ρ(s_{t−k}) c_{t−k} ⋯ c_t              (Yuan et al., 2021)
state_action   ρ(s_{t−k}, a_{t−k}) c_{t−k+1} ⋯ c_t
slot           m_t; in the first k slots, c_0 ⋯ c_{k−1}  (Li et al., 2018)
slot_sum       Σ_t (m_t − 1) + 1, the same at every step  (Swaminathan et al., 2017)
group          g_0 ⋯ g_t                                 (Saito and Joachims, 2022)

m_t is the ratio of the chances that this item stands in this slot, and g_t of this action's group.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from estimators.arrays import Array, Floats, safe_log
from estimators.core.pooling import EpisodeWeights
from estimators.data.log import only_marginals
from estimators.data.marginals import Event
from estimators.data.policy import Policy
from estimators.fields import PAIR_WEIGHT, STATE_WEIGHT

Scheme = Literal["trajectory", "per_decision", "state", "state_action", "slot", "slot_sum", "group"]
# Those that weigh a coarser event than the logged action, and so assume that it decides the reward.
EVENTS: dict[Scheme, Event] = {"slot": "slot", "slot_sum": "slot", "group": "group"}
MARGINAL_FIELDS: dict[Scheme, str] = {"state": STATE_WEIGHT, "state_action": PAIR_WEIGHT}


def make_weights(policy: Policy, scheme: Scheme, k: int = 0) -> EpisodeWeights:
    """Trajectory weights come as a single step, to be paired with each episode's return."""
    design, episodes, log_ratio = policy.log.design, policy.log.episodes, policy.log_ratio
    if not policy.joint:
        raise only_marginals(policy.log, "weights of whole episodes")
    if scheme == "trajectory":
        return EpisodeWeights.of_whole_episodes(design, episodes.sum(log_ratio))
    marginal = None
    if scheme != "per_decision" and k < episodes.horizon:
        marginal = policy.nuisances.need(MARGINAL_FIELDS[scheme], "marginal weights")

    def block(index: int) -> Floats:
        panel = episodes.panels[index]
        ratios = panel.take(log_ratio)
        if marginal is None or k >= panel.width:
            return _accumulate(ratios)
        # ρ(s, a) already holds its own step's ratio; ρ(s) does not.
        window = k + 1 if scheme == "state" else k
        logs = _window_sums(ratios, window)
        logs[k:] += safe_log(panel.take(marginal)[: panel.width - k])
        return panel.hold(logs)

    return EpisodeWeights(design, episodes, episodes.blocks(block))


def coarse_weights(policy: Policy, scheme: Scheme, log_ratio: Floats, k: int = 0) -> EpisodeWeights:
    """`log_ratio` is that of the scheme's event."""
    design, episodes = policy.log.design, policy.log.episodes
    if scheme == "slot_sum":
        sums = episodes.sum(np.expm1(log_ratio)) + 1
        whole = EpisodeWeights.of_whole_episodes(design, safe_log(np.abs(sums)))
        return replace(whole, signs=np.sign(sums))

    def block(index: int) -> Floats:
        panel = episodes.panels[index]
        logs = panel.take(log_ratio)
        if scheme == "group":
            return _accumulate(logs)
        if k:
            logs[:k] = panel.take(policy.log_ratio)[:k].sum(axis=0)
        return panel.hold(logs)

    return EpisodeWeights(design, episodes, episodes.blocks(block))


def _accumulate(block: Array) -> Array:
    """Running sums down the steps, in place."""
    if len(block) > block.shape[1]:
        return np.cumsum(block, axis=0, out=block)
    for step in range(1, len(block)):  # Several times faster than cumsum on wide blocks.
        block[step] += block[step - 1]
    return block


def _window_sums(ratios: Floats, window: int) -> Floats:
    """The sum of the last `window` log ratios at each step. It overwrites the ratios."""
    if window == 1:
        return ratios
    # Sums of 1, 2, 4, … terms. A difference of running sums would lose the small beside the huge.
    sums, covered = np.zeros_like(ratios), 0
    for bit in range(window.bit_length()):
        size = 1 << bit
        if bit:
            ratios[size // 2 :] += ratios[: -(size // 2)].copy()
        if window & size:
            sums[covered:] += ratios[: len(ratios) - covered]
            covered += size
    return sums
