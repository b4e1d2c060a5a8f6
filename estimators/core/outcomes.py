"""What a log's episodes earned, as far as an interval needs to know: spread, skew and tails.

Each summary here is of a fixed size, and those of two batches add up.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats, Range, magnitude, rounding_within
from estimators.caching import cached
from estimators.core.tail import Beyond, beyond, tail_size
from estimators.data.design import Design
from estimators.data.masses import Masses
from estimators.runner import Sums, map_rows, sum_rows

# The values kept at each extreme: a tail, and its threshold.
KEPT = 201
# A tail matters if one more episode from it would move the mean by this many standard errors.
_TELLING = 0.5
_POWERS_OF_M, _POWERS_OF_E = np.array([[2, 2, 3, 3, 3], [1, 2, 1, 2, 3]])
_Fields = tuple[Masses, float, float, tuple[float, ...]]
Pairs = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Moments:
    """A unit has mass m and value y, and e = m (y − `mean`) / `scale`.

    `products` are Σ em, Σ e², Σ em², Σ e²m and Σ e³.
    """

    masses: Masses
    mean: float
    scale: float
    products: tuple[float, ...]

    @property
    def deviation(self) -> float:
        """The standard deviation of y."""
        return self.scale * float(np.sqrt(max(self.products[1], 0) / (self.masses.powers[2] or 1)))

    @property
    def skew(self) -> float:
        """The third moment of y, over the second."""
        (_, ee, _, _, eee), (mm, mmm) = self.products, self.masses.powers[2:4]
        return self.scale * (eee / ee) * (mm / mmm) if ee > 0 < mmm else 0.0

    def _joined(self, other: "Moments") -> _Fields:
        masses, scale = self.masses + other.masses, max(self.scale, other.scale)
        share = other.masses.powers[1] / (masses.powers[1] or 1)
        mean = self.mean + (other.mean - self.mean) * share
        products = np.add(self._about(mean, scale), other._about(mean, scale))
        return masses, mean, scale, tuple(products.tolist())

    def _about(self, mean: float, scale: float) -> list[float]:
        """`products` about another mean, which turns each e into e + s m."""
        s, (mm, mmm) = (self.mean - mean) / scale, self.masses.powers[2:4]
        em, ee, emm, eem, eee = self.products * (self.scale / scale) ** _POWERS_OF_E
        return [
            em + s * mm,
            ee + s * (2 * em + s * mm),
            emm + s * mmm,
            eem + s * (2 * emm + s * mmm),
            eee + s * (3 * eem + s * (3 * emm + s * mmm)),
        ]


def weighted_moments(values: Floats, weights: Floats) -> Moments:
    return Moments(*_moments(values, weights, Masses.of(weights)))


def _moments(y: Floats, m: Floats | None, masses: Masses) -> _Fields:
    """m may be in other units than `masses` are, and None stands for equal ones."""
    total, scale = len(y) if m is None else float(m.sum()) or 1, magnitude(y)

    def first(units: slice) -> Sums:
        e = y[units] / scale
        return [e.sum() if m is None else e @ m[units]]

    def central(units: slice) -> Sums:
        e = y[units] / scale
        e -= mean
        if m is None:
            squares = e * e
            return [0.0, (second := squares.sum()), 0.0, second, squares @ e]
        e *= (mass := m[units])
        squares = e * e
        return [e @ mass, squares.sum(), e * mass @ mass, squares @ mass, squares @ e]

    mean = sum_rows(first, len(y))[0] / total
    products = sum_rows(central, len(y))
    unit = masses.powers[1] / total
    return masses, mean * scale, scale, tuple((products * unit**_POWERS_OF_M).tolist())


@dataclass(frozen=True)
class Outcomes(Moments):
    """Of all the log's episodes, under its design. The two tails are in rising order."""

    episodes: int
    lowest: tuple[float, ...]
    highest: tuple[float, ...]

    @classmethod
    def of(cls, design: Design, values: Floats) -> Self:
        ordered = _extremes(values)
        lowest, highest = (tuple(tail.tolist()) for tail in (ordered[:KEPT], ordered[-KEPT:]))
        moments = _moments(design.average(values), design.mass, design.masses)
        return cls(*moments, len(values), lowest, highest)

    def __add__(self, other: "Outcomes") -> "Outcomes":
        lowest, highest = sorted(self.lowest + other.lowest), sorted(self.highest + other.highest)
        tails = tuple(lowest[:KEPT]), tuple(highest[-KEPT:])
        return Outcomes(*self._joined(other), self.episodes + other.episodes, *tails)

    @property
    def range(self) -> Range:
        return self.lowest[0], self.highest[-1]

    @property
    def constant(self) -> bool:
        low, high = self.range
        return high - low <= rounding_within(self.range)

    @cached
    def _tails(self) -> tuple[Beyond, Beyond]:
        size = min(max(tail_size(self.episodes), 1) + 1, KEPT)
        low, high = -np.array(self.lowest[:size][::-1]), np.array(self.highest[-size:])
        return beyond(low), beyond(high)

    @property
    def beyond(self) -> Range:
        """By how much an episode beyond the least, or the greatest, would pass it on average."""
        low, high = self._tails
        return low.mean_excess, high.mean_excess

    @property
    def tail_index(self) -> float:
        """The Pareto shape of the heavier tail, among those that matter to the mean."""
        least = _TELLING * self.deviation * self.masses.powers[0] ** 0.5
        tails = zip(self._tails, self.unseen, strict=True)
        return max(tail.shape if unseen > least else 0.0 for tail, unseen in tails)

    @property
    def unseen(self) -> Range:
        """What such an episode would do to its unit's value."""
        per_unit = self.masses.powers[0] / self.episodes
        return per_unit * self.beyond[0], per_unit * self.beyond[1]


@dataclass(frozen=True)
class Weighty(Moments):
    """Of the units' values, with their weights as masses. The rest of a log may be far quieter
    than the units that an estimate rests on, and one user may hold a whole tail of episodes.

    The tails are pairs of a value and its weight, in rising order: `lowest` are those of −y.
    """

    lowest: Pairs
    highest: Pairs

    @classmethod
    def of(cls, values: Floats, weights: Floats) -> Self:
        def of_run(units: slice) -> tuple[Array, Array]:
            y, m = values[units], weights[units]
            y, m = (y, m) if m.all() else (y[m > 0], m[m > 0])
            return _largest(-y, m), _largest(y, m)

        sides = map(np.concatenate, zip(*map_rows(of_run, len(values)), strict=True))
        tails = (np.sort(side)[-KEPT:] for side in sides)
        lowest, highest = (tuple(zip(x.real.tolist(), x.imag.tolist(), strict=True)) for x in tails)
        return cls(*_moments(values, weights, Masses.of(weights)), lowest, highest)

    def __add__(self, other: "Weighty") -> "Weighty":
        both = self.lowest + other.lowest, self.highest + other.highest
        lowest, highest = (tuple(sorted(tail)[-KEPT:]) for tail in both)
        return Weighty(*self._joined(other), lowest, highest)

    def __mul__(self, factor: float) -> "Weighty":
        """With every weight multiplied."""
        lowest, highest = (
            tuple((y, m * factor) for y, m in x) for x in (self.lowest, self.highest)
        )
        masses = Masses(tuple((self.masses.powers * factor ** np.arange(6)).tolist()))
        products = tuple((self.products * factor**_POWERS_OF_M).tolist())
        return replace(self, masses=masses, products=products, lowest=lowest, highest=highest)

    @cached
    def unseen(self) -> Range:
        """As `Outcomes.beyond`, among the units of at least half the typical weight."""
        first, second = self.masses.powers[1:3]
        size = max(tail_size(int(first**2 / (second or 1) + 1e-6)), 6) + 1
        low, high = (
            beyond(np.array([y for y, m in tail if m * first >= 0.499 * second][-size:]))
            for tail in (self.lowest, self.highest)
        )
        return low.mean_excess, high.mean_excess


def _extremes(values: Floats) -> Floats:
    """In rising order, some of the values, among them all that are kept at either end."""

    def of_run(rows: slice) -> Floats:
        ordered = np.sort(values[rows])
        return np.delete(ordered, slice(KEPT, -KEPT)) if len(ordered) > 2 * KEPT else ordered

    first, *others = map_rows(of_run, len(values))
    return np.sort(np.concatenate([first, *others])) if others else first


def _largest(values: Floats, weights: Floats) -> Array:
    """Pairs as complex numbers, which sort by one part and then by the other."""
    if len(values) > KEPT:
        kept = np.flatnonzero(values >= np.partition(values, -KEPT)[-KEPT])
        values, weights = values[kept], weights[kept]
    pairs = values + 1j * weights
    return np.partition(pairs, -KEPT)[-KEPT:].copy() if len(pairs) > KEPT else pairs
