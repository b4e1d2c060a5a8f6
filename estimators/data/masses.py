"""How much few or unequal units widen an interval."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.runner import Sums, sum_rows


@dataclass(frozen=True)
class Masses:
    """Σ m⁰ to Σ m⁵ over the units, where m is the number of episodes that a unit stands for.

    Those of two batches add up.
    """

    powers: tuple[float, ...]

    @classmethod
    def of(cls, mass: Floats) -> Self:
        def sums(units: slice) -> Sums:
            first = mass[units]
            second = first * first
            third = second * first
            lower = len(first), first.sum(), second.sum(), third.sum()
            return *lower, second @ second, second @ third

        return cls(tuple(sum_rows(sums, len(mass))))

    def __add__(self, other: "Masses") -> "Masses":
        return Masses(tuple(map(sum, zip(self.powers, other.powers, strict=True))))

    @cached
    def shares(self) -> tuple[float, ...]:
        """Σ h⁰ to Σ h⁵, over the units' shares h of the weight."""
        return tuple(total / self.powers[1] ** power for power, total in enumerate(self.powers))

    @property
    def _residual_variance(self) -> float:
        """E Σ (h · residual)², if every unit's mean has variance 1. The estimate's own is Σ h²."""
        second, third = self.shares[2:4]
        return max(second - 2 * third + second**2, 1e-12 * second)

    @cached
    def inflation(self) -> float:
        """By what factor the residuals understate a standard error, since a large unit pulls the
        estimate to itself. This and `freedom` are Bell and McCaffrey's kind of correction in the
        form of Young (2016), for the worst case: a cluster's episodes all share one outcome.
        """
        return float(np.sqrt(self.shares[2] / self._residual_variance))

    @cached
    def unevenness(self) -> float:
        """`inflation`, beyond the √(n / (n − 1)) that equal units would have."""
        return self.inflation * float(np.sqrt(1 - 1 / self.powers[0]))

    @cached
    def freedom(self) -> float:
        """Satterthwaite's degrees of freedom of a variance: n − 1 where the units are equal."""
        n, _, s2, s3, s4, s5 = self.shares
        squares = s4 * (1 + 4 * s2) - 4 * s5 + s2**4 - 4 * s2**2 * s3 + 2 * s3**2
        return max(min(self._residual_variance**2 / max(squares, 1e-14 * s4), n - 1), 1)
