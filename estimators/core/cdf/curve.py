"""The one formula for F, on the log and on its resamples.

    F(m) = mean of Σ_a π(a|s_0) H(m; s_0, a)  +  Σ_i s_i W_i (1{G_i ≤ m} − H(m; s_0, a_0)) / Z

H is a model of the return's CDF, or 0 without one. With no weights the second term is left out.
s is the sample weight, and Z is Σ s W for a self-normalised estimator, and else Σ s.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csc_array

from estimators.arrays import Array, Bools, Floats, Ints, Range, relative, safe_log
from estimators.caching import cached
from estimators.core.cdf.bins import (
    Bins,
    Statistics,
    accumulated,
    exact_statistics,
    valid,
    valid_from_below,
)
from estimators.core.cdf.models import Model, scatter
from estimators.core.cdf.sample import Sample
from estimators.core.cdf.support import Support
from estimators.core.pooling import EpisodeWeights
from estimators.data.design import Design

# Past this log weight, a plain sum could leave float64: a fitted model scales it by up to 1e100.
_OVERFLOW = 450.0
# A resample whose weights, relative to the log's largest, sum to less than this is rescaled.
_FAINT = 1e-200
_CHUNK_CELLS = 1 << 18
# Past these, a map is multiplied by plain counts, a few resamples at a time.
_UNITS_A_ROW, _MOST_ROWS = 8, 4096
Times = Callable[[csc_array], Floats]


@dataclass(frozen=True, eq=False)
class Masses:
    """Linear maps from units to masses on the `values`: each unit's own, and the model's."""

    values: Floats
    own: csc_array
    model: Model | None

    def moved(self, places: Ints, values: Floats) -> Self:
        """With the mass of each return added into that of `values[places]`."""
        onto = scatter(places, len(values))
        model = self.model and self.model.then(lambda matrix: csc_array(onto @ matrix))
        return type(self)(values, _moved(self.own, places, len(values)), model)

    @property
    def mirrored(self) -> Self:
        """Onto the negated returns."""
        return self.moved(np.arange(len(self.values))[::-1], 0.0 - self.values[::-1])

    def scaled(self, mass: Floats | None, weights: Floats | None) -> Self:
        """With each unit's mass and weight inside, so that the maps take plain counts."""
        model = self.model and Model(
            _scaled(self.model.target, mass), _scaled(self.model.logged, weights), self.model.chain
        )
        return type(self)(self.values, _scaled(self.own, weights), model)

    @property
    def weighed(self) -> list[csc_array]:
        """The maps that importance weights enter."""
        return [self.own, self.model.logged] if self.model else [self.own]

    @property
    def height(self) -> int:
        """The longest axis that the masses pass through, after the units."""
        matrices = [self.own, *((self.model.target, *self.model.chain) if self.model else ())]
        return max(matrix.shape[0] for matrix in matrices)


def place(support: Support, model: Model | None, weights: EpisodeWeights) -> Masses:
    """The returns at which F steps, and the maps onto them, summed by unit."""
    values, own, places = support.values, support.places, support.places
    if model is not None and model.values is not None:
        values, own, places = support.joined(model.values)
    design = weights.design
    if model is not None:
        model = model.then(lambda matrix: _moved(matrix, places, len(values)))
        sampled = None if design.mass is None else design.weight / design.mass[design.unit]
        target = _by_unit(model.target, design, sampled)
        model = Model(target, _by_unit(model.logged, design, weights.shares), model.chain)
    return Masses(values, _by_unit(scatter(own, len(values)), design, weights.shares), model)


def _by_unit(matrix: csc_array, design: Design, shares: Floats | None) -> csc_array:
    """The mean of each unit's columns, where each episode has this share of its unit."""
    if not design.clustered:
        return matrix if design.episodes.equal else csc_array(matrix[:, design.episodes.order])
    return csc_array(matrix @ scatter(design.unit, design.n, shares).T)


def _moved(matrix: csc_array, places: Ints, height: int) -> csc_array:
    """The matrix with each row i added into row `places[i]`."""
    parts = (matrix.data, places[matrix.indices], matrix.indptr)
    return csc_array(parts, shape=(height, matrix.shape[1]))


def _scaled(matrix: csc_array, factors: Floats | None) -> csc_array:
    """The matrix with each column times its factor."""
    if factors is None:
        return matrix
    entries = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return csc_array((entries, matrix.indices, matrix.indptr), shape=matrix.shape)


@dataclass(frozen=True, eq=False)
class Curve:
    """One estimator's F. It is `modelled` by these masses, or `weighted`, or both."""

    sample: Sample
    modelled: Masses | None
    weighted: bool
    normalised: bool
    levels: Floats

    @property
    def design(self) -> Design:
        return self.sample.design

    @property
    def values(self) -> Floats:
        return (self.modelled or self.sample.support).values

    @property
    def corrected(self) -> bool:
        """Whether F is doubly robust. It can then fall as well as rise: its running maximum lies
        too high, and its running minimum from the right too low.
        """
        return self.modelled is not None and self.weighted

    @cached
    def obstacle(self) -> str | None:
        """Why F is undefined, if it is."""
        if not self.weighted:
            return None
        weights = self.sample.weights.by_unit
        if self.modelled is None and not weights.total[0]:
            return "no_overlap"
        return "overflow" if weights.shift[0] > _OVERFLOW and not self.normalised else None

    @cached
    def raw(self) -> Floats:
        """F at each return, before it is made valid."""
        if self.modelled:
            maps = self.modelled, self._scale(self.modelled)
            return np.cumsum(self._masses(*maps, *_plainly(np.ones((self.design.n, 1))))[0])
        if self.normalised:
            return self.sample.cdf
        weights = self.sample.weights.by_unit
        return self.sample.cdf * float(weights.total[0] * np.exp(weights.shift[0]) / self.design.n)

    @property
    def overshoot(self) -> float:
        """How far `raw` strays outside [0, 1]."""
        raw = self.raw if self.corrected else self.raw[-1:]
        return float(max(raw.max() - 1, -raw.min()))

    @cached
    def cdf(self) -> Floats:
        if self.modelled is None and self.normalised:
            return self.raw
        return valid(self.raw, rising=not self.corrected)

    @property
    def held(self) -> Range:
        """The least and the greatest return that has any mass."""
        first, last = self.cdf.searchsorted(0, side="right"), self.cdf.searchsorted(1)
        return float(self.values[first]), float(self.values[last])

    @cached
    def point(self) -> Statistics:
        return exact_statistics(self.values, self.cdf, self.levels)

    @cached
    def bins(self) -> Bins:
        return Bins.around(self.values, self.cdf)

    @cached
    def scales(self) -> Floats:
        """The log's own row of the table of scales."""
        binned = self.cdf[self.bins.ends, None]
        return np.asarray(self.bins.statistics(binned, self.levels, with_scales=True).scales[0])

    def resample(
        self, counts: Callable[[], Array], times: Times | None = None
    ) -> tuple[dict[str, Floats], Bools]:
        """For each row of counts: the tables of `functionals.py`, and whether Z was 0. `times`
        multiplies a matrix by them, and is the quicker where that has few rows for its columns.
        """
        maps = self._binned
        if times and maps[0].height <= min(self.design.n / _UNITS_A_ROW, _MOST_ROWS):
            parts = [self._masses(*maps, times, lambda: counts().T)]
        else:
            chunks = _chunks(counts(), max(maps[0].height, self.design.n))
            parts = [self._masses(*maps, *_plainly(chunk)) for chunk in chunks]
        masses, empty = map(np.hstack, zip(*parts, strict=True)) if parts[1:] else parts[0]
        raw = accumulated(np.add, masses)
        cdfs = valid(raw, rising=not self.corrected)
        statistics = self.bins.statistics(cdfs, self.levels, with_scales=True)
        tables = {"statistics": statistics.table, "scales": statistics.scales}
        if self.corrected:
            tables["from_below"] = self.bins.statistics(valid_from_below(raw), self.levels).table
        raw -= self.raw[self.bins.ends, None]
        tables["distance"] = np.abs(raw, out=raw).max(axis=0)[:, None]
        if self.modelled is None:
            for table in tables.values():
                table[empty] = np.nan
        return tables, empty

    @cached
    def _binned(self) -> tuple[Masses, Masses]:
        """The maps onto the bins, as they are and scaled."""
        sample, bins = self.sample, self.bins
        masses = self.modelled or place(sample.support, None, sample.weights)
        masses = masses.moved(bins.index, bins.values[bins.starts]) if bins.merged else masses
        return masses, self._scale(masses)

    def _scale(self, masses: Masses) -> Masses:
        weights = None
        if self.weighted:
            logs = self.sample.log_weights
            weights = relative(logs) if self.normalised else np.exp(logs)
        return masses.scaled(self.design.mass, weights)

    @cached
    def _mass_row(self) -> csc_array | None:
        return None if self.design.mass is None else csc_array(self.design.mass[None])

    def _masses(
        self, plain: Masses, scaled: Masses, times: Times, counts: Callable[[], Array]
    ) -> tuple[Floats, Bools]:
        """The steps of F for each column of counts, and which of them had Z = 0."""
        model = scaled.model
        sums = list(map(times, scaled.weighed)) if self.weighted else []
        expected = [times(model.target)] if model else []
        size = np.full((sums + expected)[0].shape[1], self.design.n)
        if self._mass_row is not None and (model or not self.normalised):
            size = times(self._mass_row)[0]
        totals = sums[0].sum(axis=0) if self.weighted and self.normalised else size
        if totals is not size and len(faint := np.flatnonzero(totals < _FAINT)):
            weights = relative(safe_log(counts()[:, faint]) + self.sample.log_weights[:, None])
            totals[faint] = weights.sum(axis=0)
            for each, matrix in zip(sums, plain.weighed, strict=True):
                each[:, faint] = matrix @ weights
        empty = totals == 0
        for each in sums:
            each *= 1 / np.where(empty, 1, totals)
        if model is None:
            return sums[0], empty
        masses = expected[0]
        masses *= 1 / size
        if sums:
            masses -= sums[1]
        for matrix in model.chain:
            masses = matrix @ masses
        if sums:
            masses += sums[0]
        return masses, empty


def _plainly(counts: Floats) -> tuple[Times, Callable[[], Array]]:
    return (lambda matrix: matrix @ counts), (lambda: counts)


def _chunks(counts: Array, width: int) -> Iterator[Floats]:
    """A few resamples at a time, as the columns of a matrix that stays in cache."""
    size = max(_CHUNK_CELLS // width, 8 if width < 1 << 22 else 1)
    for first in range(0, len(counts), size):
        yield np.array(counts[first : first + size].T, dtype=np.float64, order="C")
