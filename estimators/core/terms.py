"""The two kinds of term that every estimate of a mean is a sum of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats
from estimators.caching import cached
from estimators.core.pooling import EpisodeWeights, single_steps
from estimators.core.statistic import Term
from estimators.core.weights import Weights
from estimators.data.design import Design


@dataclass(frozen=True, eq=False)
class Mean(Term):
    """The mean of one value an episode, under the design's sample weights.

    It is NaN where a value is past float64. `inside` are any importance weights within the values.
    """

    design: Design
    values: Floats
    inside: Weights | None = None

    @cached
    def value(self) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            mean = self.design.mean(self.values)
        return mean if np.isfinite(mean) else np.nan

    @cached
    def influence(self) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.design.total(self.values - self.value)

    @cached
    def weights(self) -> Weights | None:
        return self.inside


@dataclass(frozen=True, eq=False)
class SelfNormalised(Term):
    """Σ_t discount_t · (Σ_i W_it y_it) / (Σ_i W_it), over units i, with y laid out as W is.

    Where a step's weights are all 0, the term is 0 if `has_model`, and the sum is NaN if not.
    """

    design: Design
    by: Weights
    signal: Sequence[Floats]
    discounts: Floats
    has_model: bool

    @cached
    def weights(self) -> Weights | None:
        return self.by

    @cached
    def means(self) -> Floats:
        """The weighted mean of the signal at each step."""
        weights, scaled = self.by, self.by.scaled
        parts = weights.each(lambda index: np.vecdot(scaled[index], self.signal[index]))
        return weights.live_sum(parts) / np.maximum(weights.total, 1)

    @cached
    def value(self) -> float:
        defined = self.has_model or self.by.total.all()
        return float(self.discounts @ self.means) if defined else np.nan

    @cached
    def influence(self) -> Floats:
        """The delta method: n Σ_t discount_t W_it (y_it − mean_t) / Z_t."""
        weights, panels, means = self.by, self.by.units.panels, self.means
        slopes = self.design.n * self.discounts / np.maximum(weights.total, 1)
        later = (slopes * means) @ weights.carry if weights.held else slopes
        scaled, signal, held = weights.scaled, self.signal, dict(weights.held)

        def part(index: int) -> Floats:
            own = over_steps(slopes, deviations(scaled[index], signal[index], means))
            return own - later[panels[index].group] * held[index] if index in held else own

        return weights.units.joined(part)


@dataclass(frozen=True, eq=False)
class WeightedMean(SelfNormalised):
    """The one-step case, of one value an episode."""

    values: Floats

    @classmethod
    def of(cls, weights: EpisodeWeights, values: Floats) -> Self:
        signal = weights.pool(single_steps(weights.design, values))
        return cls(weights.design, weights.by_unit, signal, np.ones(1), False, values)


def deviations(scaled: Floats, signal: Floats, means: Floats) -> Floats:
    """W_it (y_it − mean_t) for one panel, in scaled weights."""
    block = signal - means[: len(signal), None]
    block *= scaled
    return block


def over_steps(factors: Array, block: Floats) -> Floats:
    """Σ_t factor_t x_it for one panel. BLAS is slow on a single row."""
    return factors[0] * block[0] if len(block) == 1 else factors[: len(block)] @ block
