"""Self-normalised values of many policies and rewards, from sums over a one-step log.

With z a unit's Σ s w ⊗ (1, y), over the policies' ratios w and the rewards y, each value is a ratio
of two entries of Σ z, and its influence is linear in z. So Σ z zᵀ holds every standard error and
correlation, and no array of the log's size is kept. The sums of two parts add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import sqrt
from operator import add
from typing import Any, Self

import numpy as np

from estimators.arrays import Floats, Ints, stream
from estimators.caching import cached
from estimators.core.outcomes import Outcomes, Weighty
from estimators.core.statistic import Term
from estimators.core.support import Support, measure_support
from estimators.data.design import Design
from estimators.data.episodes import Episodes
from estimators.data.masses import Masses
from estimators.data.policy import Policy

# The units that a part's sketch keeps, and the products that are held at a time.
_SKETCHED, _CELLS = 200, 1 << 19


@dataclass(frozen=True, eq=False)
class Tally:
    """Policy 0 is the logging policy. Rewards are counted from their `origins`, to keep digits.

    `clusters` are the tails of the units' mean rewards, in a log that names clusters.
    `sketch` has the weights of a few units, each of which stands for so many `copies`.
    """

    origins: Floats
    sums: Floats
    gram: Floats
    outcomes: Sequence[Outcomes]
    clusters: Sequence[Weighty]
    supports: Sequence[Support]
    sketch: Floats
    copies: Floats

    @classmethod
    def of(cls, policies: Sequence[Policy], origins: Floats) -> Self:
        """The policies are on one log."""
        log = policies[0].log
        design, n = log.design, log.episodes.n
        ratios, rewards = np.ones((len(policies) + 1, n)), np.ones((len(origins) + 1, n))
        for row, policy in zip(ratios[1:], policies, strict=True):
            np.divide(policy.prob, log.need("pscore", "importance weights"), out=row)
        for row, reward, origin in zip(rewards[1:], log.rewards, origins, strict=True):
            np.subtract(reward, origin, out=row)
        scale = design.masses.powers[1] / design.n  # So that parts weigh what they stand for.
        with np.errstate(over="ignore", invalid="ignore"):
            sums, gram, weights = _sums(design, ratios, rewards)
            sketch, copies = _sketch(weights, gram[:: len(rewards), :: len(rewards)])
            scaled = sums.reshape(len(ratios), -1) * scale, gram * scale**2
        columns = [np.asarray(each, np.float64) for each in log.rewards]
        outcomes = [Outcomes.of(design, each) for each in columns]
        averages = map(design.average, [] if design.cluster is None else columns)
        clusters = [Weighty.of(each, weights[0] * scale) for each in averages]
        supports = list(map(measure_support, policies))
        return cls(origins, *scaled, outcomes, clusters, supports, sketch * scale, copies)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of parts that share no unit."""
        return cls(
            parts[0].origins,
            np.sum([part.sums for part in parts], axis=0),
            np.sum([part.gram for part in parts], axis=0),
            _added([part.outcomes for part in parts]),
            _added([part.clusters for part in parts]),
            _added([part.supports for part in parts]),
            np.hstack([part.sketch for part in parts]),
            np.concatenate([part.copies for part in parts]),
        )

    @cached
    def design(self) -> "SummedDesign":
        first = self.outcomes[0]
        episodes = Episodes(np.broadcast_to(np.int64(1), first.episodes))
        return SummedDesign(episodes, unit_masses=first.masses, copies=self.copies)

    @property
    def squares(self) -> Floats:
        """Each policy's Σ w² over the units."""
        return self.gram.diagonal()[:: self.sums.shape[1]]

    @cached
    def sizes(self) -> Floats:
        """Each policy's effective number of units; 0 if any sum has left float64's range."""
        with np.errstate(all="ignore"):
            sizes = self.sums[:, 0] ** 2 / self.squares
        faint = any(0 < each.deviation < 1e-100 for each in self.outcomes)
        return np.nan_to_num(sizes, posinf=0) * bool(np.isfinite(self.gram).all() and not faint)

    @cached
    def _root(self) -> Floats:
        """R with Rᵀ R = Σ z zᵀ, by policy and reward."""
        scale = np.sqrt(self.gram.diagonal()) + 1e-300
        variances, axes = np.linalg.eigh(self.gram / scale / scale[:, None])
        root = np.sqrt(variances * (variances > 1e-14))[:, None] * axes.T * scale
        return np.asarray(root.T.reshape(*self.sums.shape, -1) * self.design.n)

    def value(self, policy: int, column: int) -> "Summed":
        (total, *gains), (weight, *weighted) = self.sums[policy], self._root[policy]
        mean = gains[column] / total
        influence = (weighted[column] - mean * weight) / total
        return Summed(
            self.design, self, policy, column, float(self.origins[column] + mean), influence
        )

    def mean_weight(self, policy: int) -> tuple[float, float]:
        """And its standard error."""
        own, mass = self._root[[policy, 0], 0] / self.sums[[policy, 0], :1]
        mean = float(self.sums[policy, 0] / self.sums[0, 0])
        return mean, mean * float(np.linalg.norm(own - mass)) / self.design.n


@dataclass(frozen=True, eq=False, kw_only=True)
class SummedDesign(Design):
    """An influence here is not by unit, but has the inner products of one that is."""

    unit_masses: Masses
    copies: Floats

    @cached
    def n(self) -> int:
        return round(self.unit_masses.powers[0])

    @cached
    def masses(self) -> Masses:
        return self.unit_masses

    @cached
    def simple(self) -> bool:
        return False

    def std_error(self, influence: Floats) -> float:
        size = float(np.hypot.reduce(influence)) / sqrt(self.n * (self.n - 1))
        return size * self.masses.unevenness


@dataclass(frozen=True, eq=False)
class Summed(Term):
    """One policy's self-normalised value by one reward."""

    design: SummedDesign
    tally: Tally
    policy: int
    column: int
    number: float
    errors: Floats

    @property
    def value(self) -> float:
        return self.number

    @property
    def influence(self) -> Floats:
        return self.errors

    @property
    def effective_sample_size(self) -> float:
        return float(self.tally.sizes[self.policy])

    @property
    def outcomes(self) -> Outcomes:
        return self.tally.outcomes[self.column]

    @property
    def clusters(self) -> Weighty | None:
        return self.tally.clusters[self.column] if self.tally.clusters else None

    @property
    def shares(self) -> Floats:
        """Of the weight, for each unit of the sketch."""
        return np.asarray(self.tally.sketch[self.policy] / self.tally.sums[self.policy, 0])


def _added(parts: Sequence[Sequence[Any]]) -> list[Any]:
    return [reduce(add, each) for each in zip(*parts, strict=True)]


def _sums(design: Design, ratios: Floats, rewards: Floats) -> tuple[Floats, Floats, Floats]:
    """Σ z, Σ z zᵀ, and the units' weights."""
    if not design.simple:
        z = np.array([design.total(ratio * reward) for ratio in ratios for reward in rewards])
        return z.sum(axis=1), z @ z.T, z[:: len(rewards)]
    # Of single episodes, it is Σ (w wᵀ) ⊗ (y yᵀ), and each factor is symmetric.
    size = max(_CELLS // (len(ratios) ** 2 + len(rewards) ** 2), 256)
    runs = (slice(first, first + size) for first in range(0, ratios.shape[1], size))
    products = sum((_pairs(ratios[:, x]) @ _pairs(rewards[:, x]).T for x in runs), np.zeros(1))
    left, right = _pair_places(len(ratios)), _pair_places(len(rewards))
    gram = products[left[:, None, :, None], right[:, None, :]].reshape(len(left) * len(right), -1)
    return gram[0], gram, ratios


def _pairs(rows: Floats) -> Floats:
    """The product of each row with itself and with each before it."""
    pairs = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]))
    for at, row in enumerate(rows):
        np.multiply(rows[: at + 1], row, out=pairs[at * (at + 1) // 2 :][: at + 1])
    return pairs


def _pair_places(n: int) -> Ints:
    later, earlier = np.sort(np.indices((n, n)), axis=0)[::-1]
    return np.asarray(later * (later + 1) // 2 + earlier)


def _sketch(weights: Floats, gram: Floats) -> tuple[Floats, Floats]:
    """Units drawn by their leverage, which keeps the sum of squares of any mix of the policies'
    weights (Drineas, Mahoney and Muthukrishnan, 2006). The few rows where two policies differ are
    all kept.
    """
    if not np.isfinite(gram).all():
        return weights[:, :0], np.zeros(0)
    variances, axes = np.linalg.eigh(gram)
    kept = variances > 1e-12 * variances[-1]
    whitened = (axes[:, kept] / np.sqrt(variances[kept])).T @ weights
    chances = np.einsum("pi,pi->i", whitened, whitened) * (_SKETCHED / kept.sum())
    drawn = np.flatnonzero(stream(len(chances), "sketch").random(len(chances)) < chances)
    return weights[:, drawn], 1 / np.minimum(chances[drawn], 1)
