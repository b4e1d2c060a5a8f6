"""What a set of importance weights says of itself."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Bools, Floats
from estimators.caching import cached
from estimators.core.weights import Weights
from estimators.diagnostics.tail import pareto_index

TOO_FEW_EPISODES, FEW_EPISODES = 10, 40
COLLAPSED_SIZE, LOW_SIZE = 10, 50
# The more uneven the weights, the more a sample overstates their effective size: this is asked for
# where the size is a sixth of the episodes or less.
AMPLE_SIZE = 150
DOMINANT_SHARE = 0.25
HEAVY_INDEX = 0.7
# How many standard errors a mean weight may lie from 1, before a doubt and before a certainty.
DOUBTFUL_GAP, CERTAIN_GAP = 2.5, 5.0
# Rounding pscore to three decimals moves a ratio by about this much.
ROUNDING_GAP = 0.002
# So much weight, missing or in excess, is grave whatever the size of the log.
GRAVE_GAP = 0.05
# A weight of e^200 is as wrong as any, and its square is still a float.
LARGEST_LOG = 200.0


@dataclass(frozen=True, eq=False)
class Overlap:
    """The health of the weights over their first `n_steps` steps, those that bear on the value."""

    weights: Weights
    n_steps: int

    @property
    def n(self) -> int:
        return self.weights.episodes.n

    @cached
    def sizes(self) -> Floats:
        return self.weights.effective_sample_size[: self.n_steps]

    @cached
    def size(self) -> float:
        return float(self.sizes.min())

    @cached
    def worst_step(self) -> int:
        """The step of least effective sample size, among those that have any weight."""
        if self.size > 0:
            return int(self.sizes.argmin())
        return int(np.where(self.sizes > 0, self.sizes, np.inf).argmin())

    def part(self, index: int) -> Floats:
        """One panel's weights at the worst step, relative to the largest of all."""
        step, weights = self.worst_step, self.weights
        if step < weights.episodes.panels[index].width:
            return weights.scaled[index][step]  # type: ignore[no-any-return]
        return np.exp(weights.logs[index][-1] - weights.shift[step])  # type: ignore[no-any-return]

    @property
    def column(self) -> Floats:
        """Every episode's `part`, in panel order, as a new array."""
        column = np.empty(self.n)
        for index, panel in enumerate(self.weights.episodes.panels):
            column[panel.span] = self.part(index)
        return column

    @cached
    def ordered(self) -> Floats:
        """One sort serves the tail index, the largest episodes and the histogram."""
        column = self.column
        column.sort()
        return column

    @cached
    def pareto_index(self) -> float | None:
        return pareto_index(self.ordered)

    @cached
    def means(self) -> Floats:
        """The mean weight at each step."""
        unit = np.exp(np.minimum(self.weights.shift[: self.n_steps], LARGEST_LOG))
        return self.weights.total[: self.n_steps] * unit / self.n

    @cached
    def mean_errors(self) -> Floats:
        """The standard error of each mean weight, from Σ W² = (Σ W)² / size."""
        spread = np.maximum(self.n / np.maximum(self.sizes, 1) - 1, 0)
        return self.means * np.sqrt(spread / max(self.n - 1, 1))

    @cached
    def _size_rules(self) -> "Rules":
        total = self.weights.total[self.worst_step]  # The largest scaled weight is 1.
        return size_rules(self.n, self.size, total)

    @property
    def dominated(self) -> bool:
        return bool(self._size_rules["dominant_episode"])

    @cached
    def size_reasons(self) -> tuple[str, ...]:
        """Whether enough episodes carry the weight."""
        reasons = _holding(self._size_rules)
        if {*reasons} - {"dominant_episode"}:
            return tuple(reasons)
        # Among even weights, a high index shows a few outliers that do not matter.
        heavy = self.size < 0.5 * self.n and (self.pareto_index or 0) > HEAVY_INDEX
        return (*reasons, *["heavy_tail"] * heavy)

    def mean_reasons(self, harmless: float) -> list[str]:
        """Whether the weights average 1 at every step. Only the gravest reason is given."""
        return _holding(mean_rules(self.size, self.means, self.mean_errors, harmless))[:1]


# Each rule takes numbers, or arrays with an entry for each row of a table, and gives where each of
# its reasons holds.
Numbers = Array | float
Rules = dict[str, Bools]


def count_rules(n: Numbers) -> Rules:
    too_few = np.less(n, TOO_FEW_EPISODES)
    return {"too_few_episodes": too_few, "few_episodes": ~too_few & (n < FEW_EPISODES)}


def size_rules(n: Numbers, size: Numbers, total: Numbers) -> Rules:
    """`size` is the effective number of n episodes, and `total` their weight over the largest."""
    some = np.greater(size, 0)
    uneven = some & (size <= 0.8 * n)  # Otherwise the count of episodes tells all.
    ample = AMPLE_SIZE * np.minimum(n / (6 * np.maximum(size, 1)), 1)
    low = (size >= COLLAPSED_SIZE) & (size < np.maximum(ample, LOW_SIZE))
    return {
        "no_overlap": ~some,
        # Among a few episodes, a large share is no surprise.
        "dominant_episode": some & (total < np.minimum(1 / DOMINANT_SHARE, n / 5)),
        "collapsed_weights": uneven & (size < COLLAPSED_SIZE),
        "low_effective_sample_size": uneven & low,
    }


def mean_rules(size: Numbers, mean: Floats, error: Floats, harmless: Numbers) -> Rules:
    """Whether a mean weight is 1, to within chance or a `harmless` gap."""
    # Unseen weights and untried actions leave the mean short of 1: an excess needs more proof.
    gap, short = np.abs(mean - 1), mean < 1
    chance = np.where(short, DOUBTFUL_GAP, DOUBTFUL_GAP + 1) * error
    allowed = np.where(short, np.minimum(harmless, GRAVE_GAP), harmless)
    off = (size >= COLLAPSED_SIZE) & (gap > np.maximum(chance, allowed))
    certain = (size >= LOW_SIZE) & (gap > CERTAIN_GAP * error + np.maximum(harmless, GRAVE_GAP))
    return {"invalid_weights": certain, "mean_weight_off": off & ~certain}


def _holding(rules: Rules) -> list[str]:
    return [code for code, holds in rules.items() if holds.any()]


def count_reasons(n: int) -> list[str]:
    return _holding(count_rules(n))


def harmless_mass(n: int) -> float:
    """A share of the target's episodes too small to move a mean of n by much of its error."""
    return 0.1 / float(np.sqrt(n))
