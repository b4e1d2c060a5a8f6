"""What a set of importance weights says of itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from estimators.arrays import Array, Floats
from estimators.caching import cached
from estimators.core.support import ROUNDING_GAP
from estimators.core.tail import pareto_index, tail_size
from estimators.core.weights import Weights
from estimators.diagnostics.rules import COLLAPSED_SIZE, GRAVE_SHARE, LOW_SIZE, Findings, judge

# A number, or an array with an entry for each step or for each row of a table.
Numbers = Array | float
FEWEST_LARGEST = 5


@dataclass(frozen=True, eq=False)
class Overlap:
    """The health of the weights over their first `n_steps` steps, those that bear on the value."""

    weights: Weights
    n_steps: int

    @property
    def n(self) -> int:
        return self.weights.units.n

    @cached
    def sizes(self) -> Floats:
        return self.weights.effective_sample_size[: self.n_steps]

    @cached
    def size(self) -> float:
        return float(self.sizes.min())

    @cached
    def worst_step(self) -> int:
        return self.weights.worst_step(self.n_steps)

    @cached
    def ordered(self) -> Sequence[Floats]:
        """Each panel's weights at the worst step. One sort serves the tail and the histogram."""
        weights, step = self.weights, self.worst_step
        return weights.units.blocks(lambda index: np.sort(weights.of_panel(index, step)))

    @cached
    def largest(self) -> Floats:
        """The tail of those weights, in rising order."""
        size = max(tail_size(self.n) + 1, FEWEST_LARGEST)
        tails = (block[-size:] for block in self.ordered)
        return reduce(lambda some, more: np.sort(np.append(some, more))[-size:], tails)

    @cached
    def pareto_index(self) -> float | None:
        return pareto_index(self.largest, self.n)

    @property
    def means(self) -> Floats:
        return self.weights.means[: self.n_steps]

    @cached
    def mean_errors(self) -> Floats:
        return self.means * np.sqrt(self.weights.scatter[: self.n_steps] / max(self.n - 1, 1))

    @cached
    def size_findings(self) -> Findings:
        """Whether enough units carry the weight."""
        total = self.weights.total[self.worst_step]  # The largest scaled weight is 1.
        found = {name: float(x) for name, x in size_findings(self.n, self.size, total).items()}
        # Among even weights, a high index shows a few outliers that do not matter.
        if LOW_SIZE <= self.size < 0.5 * self.n:
            found["tail_index"] = self.pareto_index or 0.0
        return found

    @cached
    def thin(self) -> bool:
        return bool(judge(self.size_findings).reasons)

    def mean_findings(self, harmless: float) -> Findings:
        """Whether the weights average 1 at every step."""
        if np.abs(self.means - 1).max() <= min(harmless, GRAVE_SHARE):
            return {}
        by_step = mean_findings(self.size, self.means, self.mean_errors, harmless)
        return {name: np.max(z) for name, z in by_step.items()}


def size_findings(n: Numbers, size: Numbers, total: Numbers) -> Findings:
    """`size` is the effective number of n units, and `total` their weight over the largest."""
    some = np.greater(size, 0)
    uneven = np.where(some & (size <= 0.8 * n), size, np.nan)  # Otherwise the count tells all.
    return {
        "effective_size": size,
        # Among a few units, a large share is no surprise.
        "largest_share": (some & (5 * total < n)) / np.maximum(total, 1),
        "uneven_size": uneven,
        "very_uneven_size": np.where(size * size < 25 * n, uneven, np.nan),
    }


def mean_findings(size: Numbers, mean: Floats, error: Floats, harmless: Numbers) -> Findings:
    """How many standard errors a mean weight lies from 1, where the gap is more than `harmless`."""
    gap, error = np.where(size >= COLLAPSED_SIZE, mean - 1, 0), np.maximum(error, 1e-100)
    grave = np.abs(gap) - np.maximum(harmless, GRAVE_SHARE)
    return {
        "shortfall_z": -gap * (-gap > np.minimum(harmless, GRAVE_SHARE)) / error,
        "excess_z": gap * (gap > harmless) / error,
        "grave_gap_z": grave * (size >= LOW_SIZE) / error,
    }


def harmless_gap(n: Numbers, horizon: float) -> Numbers:
    """A gap in the mean weight that cannot move a mean of n units by much of its error, or that
    rounding pscore at each step could make.
    """
    return np.maximum(0.1 / np.sqrt(n), ROUNDING_GAP * horizon)
