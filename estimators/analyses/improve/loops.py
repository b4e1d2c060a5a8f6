"""Keeping a greedy policy out of loops that it never leaves, and seeing how long it lasts.

Noise in Q can make walking into a wall look best. Importance sampling cannot notice, since no
logged episode follows such a policy to its end. The logged transitions can.
"""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Bools, Floats, Ints, encode, take
from estimators.caching import cached
from estimators.core.visits.visits import Pairs, run_starts
from estimators.data.episodes import Episodes

# How far a loop and the way out of it are played forward, to see which earns more.
_MOST_STEPS = 200
# A policy's episodes are played forward until this share of them is left, or for so many steps.
_NEGLIGIBLE, _LONGEST = 1e-5, 1000
_UNLIKELY = 1e-3


@dataclass(frozen=True)
class _Edges:
    """Taking `pair[i]` in `source[i]` led to `target[i]` in a share `chance[i]` of its steps."""

    pair: Ints
    source: Ints
    target: Ints
    chance: Floats


@dataclass(frozen=True, eq=False)
class Graph:
    """The logged transitions, with one more node for the end of an episode.

    The last step of an episode that is `cut` by a time limit leads nowhere that the log shows.
    `weight` is each step's sample weight.
    """

    episodes: Episodes
    pairs: Pairs
    cut: Bools
    weight: Floats | None = None

    def trapped(self, policy: Ints) -> Bools:
        """The states from which the policy's own actions never lead to the end."""
        if self.episodes.horizon == 1:
            return np.zeros(len(policy), dtype=bool)
        own = policy[self._edges.source] == self._edges.pair
        return self._next_nodes(np.where(own, 1.0, np.inf)) < 0

    def freed(self, policy: Ints, q: Floats, mean_reward: Floats, gamma: float) -> Ints:
        """The policy, with each trapped state sent on a way out unless staying earns more."""
        if self.cut.all() or not (trapped := self.trapped(policy)).any():
            return policy
        leaving = self._way_out(policy, trapped, q)
        stays, leaves = (self._earnings(each, mean_reward, gamma) for each in (policy, leaving))
        return np.where(leaves >= stays, leaving, policy)

    def _way_out(self, policy: Ints, trapped: Bools, q: Floats) -> Ints:
        """Trapped states take the path to the end that gives up the least Q."""
        edges = self._edges
        own = policy[edges.source]
        loss = np.maximum(q[own] - q[edges.pair], 0)
        cost = np.where(own == edges.pair, 1e-12, 1e-6 + loss / (loss.max() or 1.0))
        cost[~trapped[edges.source] & (own != edges.pair)] = np.inf
        taken = np.flatnonzero(self._next_nodes(cost)[edges.source] == edges.target)
        taken = taken[np.lexsort((cost[taken], edges.source[taken]))]
        taken = taken[run_starts(edges.source[taken])]
        leaving = policy.copy()
        leaving[edges.source[taken]] = edges.pair[taken]
        return leaving

    def _earnings(self, policy: Ints, mean_reward: Floats, gamma: float) -> Floats:
        """The return from each state, if the world moves as the logged transitions did."""
        source, target, share = self._moves(policy, gamma)
        values = reward = mean_reward[policy]
        for _ in range(1, min(self.episodes.horizon, _MOST_STEPS)):
            values = reward + np.bincount(source, share * values[target], self._end)
        return values

    def overrun(
        self, policy: Ints, n_steps: int, mean_reward: Floats, gamma: float
    ) -> tuple[float, float]:
        """As `Learner.overrun`, if the world moves as the logged transitions did."""
        if self.cut.all():
            return 0.0, 0.0
        stop = min(self.episodes.horizon, _LONGEST) if self._has_time_limit else _LONGEST
        source, target, share = self._moves(policy, gamma)
        first = self.pairs.state.codes[self.pairs.codes[self.episodes.starts]]
        mass = np.bincount(first, take(self.weight, self.episodes.starts), self._end).astype(float)
        mass, reward = mass / mass.sum(), mean_reward[policy]
        outlasting = earned = 0.0
        for step in range(stop if n_steps < stop else 0):
            if step >= n_steps:
                outlasting, earned = max(outlasting, mass.sum()), earned + float(mass @ reward)
            mass = np.asarray(np.bincount(target, share * mass[source], self._end), float)
            if mass.sum() < _NEGLIGIBLE:
                break
        return float(outlasting), earned

    @property
    def _has_time_limit(self) -> bool:
        """Whether the longest episodes are too unlikely to have all ended there by themselves."""
        edges, size = self._edges, len(self.pairs.state)
        endings = np.bincount(edges.pair, edges.chance * (edges.target == self._end), size)
        steps, last = np.bincount(self.pairs.codes), self.pairs.codes[self.episodes.ends[self.cut]]
        # One imaginary ending keeps a pair that was seldom tried from proving anything.
        chances = np.minimum(endings + 1 / steps, 1)[last]
        return bool(np.log(chances).sum() < np.log(_UNLIKELY))

    def _moves(self, policy: Ints, gamma: float) -> tuple[Ints, Ints, Floats]:
        """The policy's transitions between states: from, to, and the discounted chance."""
        edges = self._edges
        own = (policy[edges.source] == edges.pair) & (edges.target < self._end)
        return edges.source[own], edges.target[own], gamma * edges.chance[own]

    def _next_nodes(self, cost: Floats) -> Ints:
        """Each state's next node on its cheapest path to the end; below 0 where it has none."""
        from scipy.sparse import csr_array
        from scipy.sparse.csgraph import dijkstra

        source, target = self._edges.source, self._edges.target
        used = np.flatnonzero(cost < np.inf)
        used = used[np.lexsort((cost[used], source[used], target[used]))]
        used = used[run_starts(source[used], target[used])]  # Or parallel costs would add up.
        size = self._end + 1
        backwards = csr_array((cost[used], (target[used], source[used])), shape=(size, size))
        nodes = dijkstra(backwards, indices=[self._end], return_predecessors=True)[1]
        return nodes[0, : self._end].astype(np.int64)

    @property
    def _end(self) -> int:
        return len(self.pairs.state.labels)

    @cached
    def _edges(self) -> _Edges:
        codes, owner, ends = self.pairs.codes, self.pairs.state.codes, self.episodes.ends
        following = np.roll(owner[codes], -1)
        following[ends] = self._end
        moves = encode(np.delete(codes * (self._end + 1) + following, ends[self.cut]))
        pair, target = np.divmod(moves.labels, self._end + 1)
        weight = None if self.weight is None else np.delete(self.weight, ends[self.cut])
        counts = np.bincount(moves.codes, weight)
        return _Edges(pair, owner[pair], target, counts / np.bincount(pair, counts)[pair])
