"""Self-normalised values of many policies and rewards, from sums over a one-step log.

With z a unit's Σ s w ⊗ (1, y), over the policies' ratios w and the rewards y, each value is a ratio
of two entries of Σ z, and its influence is linear in z. So Σ z zᵀ holds every standard error and
correlation, and no array of the log's size is kept. The sums of two parts add up.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from math import sqrt
from operator import add
from typing import Any, Self

import numpy as np

from estimators.arrays import Floats, Ints, Range
from estimators.caching import cached
from estimators.core.outcomes import Outcomes
from estimators.core.sketch import Sketch
from estimators.core.statistic import Term
from estimators.core.support import Support, measure_support
from estimators.data.design import Design
from estimators.data.episodes import Episodes
from estimators.data.masses import Masses
from estimators.data.policy import Policy

# The size of the sketch of a part, and of that of parts together.
_PART_SKETCH, _WHOLE_SKETCH = 200, 1000
# The products that are held at a time.
_CELLS = 1 << 19


@dataclass(frozen=True, eq=False)
class Tally:
    """Policy 0 is the logging policy. Rewards are counted from their `origins`, to keep digits."""

    origins: Floats
    sums: Floats
    gram: Floats
    outcomes: Sequence[Outcomes]
    supports: Sequence[Support]
    sketch: Sketch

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
            sums, gram, weights, values = _sums(design, ratios, rewards)
            every = Sketch(weights, values, np.ones(design.n))
            sketch = every.thinned(gram[:: len(rewards), :: len(rewards)], _PART_SKETCH)
            sketch = replace(sketch, weights=sketch.weights * scale)
            scaled = sums.reshape(len(ratios), -1) * scale, gram * scale**2
        outcomes = [Outcomes.of(design, np.asarray(each, np.float64)) for each in log.rewards]
        return cls(origins, *scaled, outcomes, list(map(measure_support, policies)), sketch)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of parts that share no unit."""
        width = parts[0].sums.shape[1]
        with np.errstate(over="ignore", invalid="ignore"):
            gram = np.sum([part.gram for part in parts], axis=0)
            sketch = Sketch.joined([part.sketch for part in parts])
            sketch = sketch.thinned(gram[::width, ::width], _WHOLE_SKETCH)
        return cls(
            parts[0].origins,
            np.sum([part.sums for part in parts], axis=0),
            gram,
            _added([part.outcomes for part in parts]),
            _added([part.supports for part in parts]),
            sketch,
        )

    @cached
    def design(self) -> "SummedDesign":
        first = self.outcomes[0]
        episodes = Episodes(np.broadcast_to(np.int64(1), first.episodes))
        return SummedDesign(episodes, unit_masses=first.masses, sketch=self.sketch)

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
    """An influence here is not by unit, but has the inner products of one that is. Other arrays
    are of the units of the `sketch`.
    """

    unit_masses: Masses
    sketch: Sketch

    @cached
    def n(self) -> int:
        return round(self.unit_masses.powers[0])

    @cached
    def masses(self) -> Masses:
        return self.unit_masses

    @cached
    def simple(self) -> bool:
        return False

    def average(self, values: Floats) -> Floats:
        return values

    def std_error(self, influence: Floats) -> float:
        size = float(np.hypot.reduce(influence)) / sqrt(self.n * (self.n - 1))
        return size * self.masses.unevenness


@dataclass(frozen=True, eq=False)
class Summed(Term):
    """One policy's self-normalised value by one reward. It has no `Evaluator`, and so says of the
    log what one would, by the same names.
    """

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
    def return_range(self) -> Range:
        return self.outcomes.range

    @property
    def returns(self) -> Floats:
        return np.asarray(self.tally.sketch.values[self.column])

    @property
    def support(self) -> Support | None:
        """The logging policy lacks none."""
        return self.tally.supports[self.policy - 1] if self.policy else None

    @property
    def shares(self) -> Floats:
        """Of the weight, for each unit of the sketch."""
        return np.asarray(self.tally.sketch.weights[self.policy] / self.tally.sums[self.policy, 0])


def _added(parts: Sequence[Sequence[Any]]) -> list[Any]:
    return [reduce(add, each) for each in zip(*parts, strict=True)]


def _sums(design: Design, ratios: Floats, rewards: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Σ z, Σ z zᵀ, and the units' weights and mean rewards."""
    if not design.simple:
        z = np.array([design.total(ratio * reward) for ratio in ratios for reward in rewards])
        return z.sum(axis=1), z @ z.T, z[:: len(rewards)], z[1 : len(rewards)] / z[0]
    # Of single episodes, it is Σ (w wᵀ) ⊗ (y yᵀ), and each factor is symmetric.
    size = max(_CELLS // (len(ratios) ** 2 + len(rewards) ** 2), 256)
    runs = (slice(first, first + size) for first in range(0, ratios.shape[1], size))
    products = sum((_pairs(ratios[:, x]) @ _pairs(rewards[:, x]).T for x in runs), np.zeros(1))
    left, right = _pair_places(len(ratios)), _pair_places(len(rewards))
    gram = products[left[:, None, :, None], right[:, None, :]].reshape(len(left) * len(right), -1)
    return gram[0], gram, ratios, rewards[1:]


def _pairs(rows: Floats) -> Floats:
    """The product of each row with itself and with each before it."""
    pairs = np.empty((len(rows) * (len(rows) + 1) // 2, rows.shape[1]))
    for at, row in enumerate(rows):
        np.multiply(rows[: at + 1], row, out=pairs[at * (at + 1) // 2 :][: at + 1])
    return pairs


def _pair_places(n: int) -> Ints:
    later, earlier = np.sort(np.indices((n, n)), axis=0)[::-1]
    return np.asarray(later * (later + 1) // 2 + earlier)
