"""Fieller's (1954) interval for a quotient, from the intervals of its two parts.

It holds each θ for which top − θ · bottom could be 0. The reach of that difference is recovered
from the parts' own reaches (Donner and Zou, 2012), so it keeps what they allow for skew and tails.
"""

from math import hypot, inf, sqrt
from typing import NamedTuple, Self

from estimators.arrays import Range
from estimators.inference.interval import Interval


class Reach(NamedTuple):
    """How far an interval runs below its estimate, and above."""

    below: float
    above: float

    @classmethod
    def of(cls, value: float, ends: Interval) -> Self:
        below = inf if ends.lower is None else value - ends.lower
        above = inf if ends.upper is None else ends.upper - value
        return cls(max(below, 0.0), max(above, 0.0))

    def over(self, divisor: float) -> "Reach":
        below, above = self if divisor > 0 else self[::-1]
        return Reach(float(below) / abs(divisor), float(above) / abs(divisor))


class Quotient(NamedTuple):
    """All in units of the bottom, which is thus 1."""

    value: float
    top: Reach
    bottom: Reach
    correlation: float

    def __neg__(self) -> "Quotient":
        return Quotient(-self.value, self.top.over(-1), self.bottom, -self.correlation)

    def exceeds(self, theta: float) -> bool:
        """Whether top − θ · bottom is surely above 0, which needs no bottom that is clear of 0."""
        own, reach = self.top.below, self.bottom.above if theta > 0 else self.bottom.below
        other = theta and theta * reach
        apart = other * sqrt(1 - self.correlation**2)
        return self.value - theta > hypot(own - self.correlation * other, apart)

    @property
    def ends(self) -> Range:
        """Unbounded where the bottom may be 0."""
        if self.bottom.below >= 1 or self.bottom.above == inf:
            return -inf, inf
        return self._lower, -(-self)._lower

    @property
    def _lower(self) -> float:
        """The lesser root of (value − θ)² = r² − 2 θ ρ r q + θ² q², for the two reaches r and q."""
        if self.top.below == inf:
            return -inf
        unit = max(abs(self.value), self.top.below) or 1.0
        value, r = self.value / unit, self.top.below / unit
        q = self.bottom.above if value > r else self.bottom.below
        a, b, c = 1 - q * q, value - self.correlation * r * q, (value - r) * (value + r)
        root = sqrt(max(b * b - a * c, 0))
        return unit * (c / (b + root) if b > 0 else (b - root) / (a or -1e-300))
