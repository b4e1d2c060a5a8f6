"""Off-policy Monte Carlo control, in sweeps over the whole log.

Sutton and Barto (5.7) update Q after each episode, from the tail that follows the greedy policy of
the moment. On a fixed log that keeps the returns of policies long since dropped, and lets one heavy
weight overturn a choice. Here each sweep estimates the current policy's Q afresh, from the same
tails with the same weights, and a state changes its action only for a clear gain.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from estimators.analyses.improve.loops import Graph
from estimators.arrays import Floats, Ints, safe_log
from estimators.caching import cached
from estimators.core.visits.sums import Sums
from estimators.core.visits.visits import (
    Pairs,
    Runs,
    Visits,
    run_starts,
)
from estimators.data.episodes import Episodes
from estimators.data.log import Log
from estimators.runner import Runner

MOST_SWEEPS = 50
# In standard errors: the doubt held against each action at first, and the gain that changes one.
FIRST_MARGIN, CHANGE_MARGIN = 1.0, 3.0
# A pair's own spread of returns is blended with that of all pairs, which counts as this many.
_POOLED_EPISODES = 2


@dataclass(frozen=True)
class _Values:
    """Q of each pair and the variance of that estimate; −∞ and 0 where no tail has weight."""

    q: Floats
    variance: Floats


@dataclass(frozen=True, eq=False)
class Learner:
    """A policy is one entry of `pairs` for each state, so it cannot hold an untried action.

    The log must keep each cluster's episodes together.
    """

    log: Log
    pairs: Pairs
    gamma: float

    @property
    def episodes(self) -> Episodes:
        return self.log.episodes

    def learn(self, runner: Runner) -> tuple[Ints, int]:
        """The policy, and the number of sweeps. The first values the logging policy itself."""
        logged = self._values(self._visits, np.zeros(self.episodes.n_steps))
        cautious = logged.q - FIRST_MARGIN * np.sqrt(logged.variance)
        freed = partial(self._graph.freed, q=cautious, mean_reward=self._rewards, gamma=self.gamma)
        policy = freed(self._best(cautious))
        seen: set[bytes] = set()
        while policy.tobytes() not in seen and len(seen) + 1 < MOST_SWEEPS:
            seen.add(policy.tobytes())
            runner.progress(len(seen) / MOST_SWEEPS)
            policy = freed(self._improved(policy, logged))
        return policy, len(seen) + 1

    def _improved(self, policy: Ints, logged: _Values) -> Ints:
        now = self._values(self._following(policy), self._log_weights)
        # With no tail of its own, an action is worth what it was under the logging policy.
        held = np.where(now.q > -np.inf, now.q, logged.q)[policy]
        doubt = np.sqrt(now.variance + self._states.spread(now.variance[policy]))
        gain = now.q - self._states.spread(held) - CHANGE_MARGIN * doubt
        best = self._best(gain)
        return np.where(gain[best] > self._rounding, best, policy)

    def _following(self, policy: Ints) -> Visits:
        """The visits after which every logged action is the policy's."""
        strays = np.ones(len(self.pairs.state), dtype=bool)
        strays[policy] = False
        rows = np.arange(self.episodes.n_steps)
        last = np.maximum.reduceat(rows * strays[self.pairs.codes], self.episodes.starts)
        return self._visits.where(self._visits.rows >= last[self._visits.episode])

    def _values(self, visits: Visits, log_weights: Floats) -> _Values:
        sums, at = Sums.of(visits, self._returns, log_weights), visits.groups
        size = sums.effective_sample_size
        squares = sums.dd / sums.weight**2 * size**2
        pooled = squares.sum() / max((size - 1).sum(), 1.0)
        spread = (squares + _POOLED_EPISODES * pooled) / (size - 1 + _POOLED_EPISODES)
        q, variance = np.full(len(self.pairs.state), -np.inf), np.zeros(len(self.pairs.state))
        q[at], variance[at] = sums.mean, spread / size
        return _Values(q, variance)

    def _best(self, scores: Floats) -> Ints:
        """Each state's pair of highest score; among equals, the one that the log tried most."""
        top = scores == self._states.spread(self._states.max(scores))
        places = np.arange(len(scores))
        ranks = np.where(top, self.counts * len(scores) + places[::-1], 0)
        return places[::-1].take(self._states.max(ranks) % len(scores))

    def is_endless(self, policy: Ints) -> bool:
        """Whether from some state no logged transition of the policy leads to any last step."""
        uncut = np.zeros(self.episodes.n, dtype=bool)
        return bool(Graph(self.episodes, self.pairs, uncut).trapped(policy).any())

    def overrun(self, policy: Ints, n_steps: int) -> tuple[float, float]:
        """The discounted share of the policy's episodes that outlast `n_steps`, and what they go on
        to earn. An estimate from episodes no longer than that leaves both out.
        """
        return self._graph.overrun(policy, n_steps, self._rewards, self.gamma)

    @cached
    def _graph(self) -> Graph:
        return Graph(
            self.episodes,
            self.pairs,
            self.episodes.lengths == self.episodes.horizon,
            self.log.design.step_weight,
        )

    @cached
    def _rewards(self) -> Floats:
        codes, weight = self.pairs.codes, self.log.design.step_weight
        reward = self.log.reward if weight is None else self.log.reward * weight
        return np.bincount(codes, reward) / np.bincount(codes, weight)

    @cached
    def counts(self) -> Ints:
        return np.bincount(self.pairs.codes)

    @cached
    def _states(self) -> Runs:
        return Runs(run_starts(self.pairs.state.codes))

    @cached
    def _visits(self) -> Visits:
        return Visits.of(self.log.design, self.pairs.codes)

    @cached
    def _returns(self) -> Floats:
        return self.episodes.tail_sums(self.log.reward, self.gamma)

    @cached
    def _rounding(self) -> float:
        return 1e-12 * float(np.abs(self._returns).max())

    @cached
    def _log_weights(self) -> Floats:
        """A tail that follows a deterministic policy has the same weight, whichever that is."""
        ratios = -safe_log(self.log.need("pscore", "importance weights"))
        return self.episodes.following(self.episodes.tail_sums(ratios))
