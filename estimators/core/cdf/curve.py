"""The one formula for F, on the log and on its resamples.

    F(m) = mean of Σ_a π(a|s_0) H(m; s_0, a)  +  Σ_i s_i W_i (1{G_i ≤ m} − H(m; s_0, a_0)) / Z

H is a model of the return's CDF, or 0 without one. With no weights the second term is left out.
s is the sample weight, and Z is Σ s W for a self-normalised estimator, and else Σ s.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import csc_array

from estimators.arrays import Array, Bools, Floats, Ints, relative, safe_log
from estimators.caching import cached
from estimators.core.cdf.bins import (
    Bins,
    Statistics,
    exact_statistics,
    valid,
    valid_from_below,
)
from estimators.core.cdf.models import Model, scatter
from estimators.core.cdf.support import Support
from estimators.core.pooling import EpisodeWeights
from estimators.data.design import Design

# Past this log weight, a plain sum could leave float64: a fitted model scales it by up to 1e100.
_OVERFLOW = 450.0
# A resample whose weights, relative to the log's largest, sum to less than this is rescaled.
_FAINT = 1e-200
_CHUNK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Masses:
    """Linear maps from units to masses on the returns: each unit's own, and the model's."""

    own: csc_array
    model: Model | None

    def binned(self, bins: Bins) -> Self:
        """The maps onto bins of the returns, with the entries that now coincide added up."""
        onto = scatter(bins.index, len(bins.starts))
        model = self.model and self.model.then(lambda matrix: csc_array(onto @ matrix))
        return type(self)(_moved(self.own, bins.index, len(bins.starts)), model)

    @property
    def width(self) -> int:
        """The longest axis that the masses pass through."""
        matrices = [self.own, *((self.model.target, *self.model.chain) if self.model else ())]
        return max(max(matrix.shape) for matrix in matrices)

    def __call__(self, shares: Floats | None, weights: Floats | None) -> Floats:
        """From each unit's share of a sample, and its weight over Z: both (units × samples)."""
        if self.model is None or shares is None:
            assert weights is not None
            return np.asarray(self.own @ weights)
        masses = self.model.target @ shares
        if weights is not None:
            masses -= self.model.logged @ weights
        for matrix in self.model.chain:
            masses = matrix @ masses
        if weights is not None:
            masses += self.own @ weights
        return np.asarray(masses)


def place(support: Support, model: Model | None, weights: EpisodeWeights) -> tuple[Floats, Masses]:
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
    return values, Masses(_by_unit(scatter(own, len(values)), design, weights.shares), model)


def _by_unit(matrix: csc_array, design: Design, shares: Floats | None) -> csc_array:
    """The mean of each unit's columns, where each episode has this share of its unit."""
    if not design.clustered:
        return matrix if design.episodes.equal else csc_array(matrix[:, design.episodes.order])
    return csc_array(matrix @ scatter(design.unit, design.n, shares).T)


def _moved(matrix: csc_array, places: Ints, height: int) -> csc_array:
    """The matrix with each row i added into row `places[i]`."""
    parts = (matrix.data, places[matrix.indices], matrix.indptr)
    return csc_array(parts, shape=(height, matrix.shape[1]))


@dataclass(frozen=True, eq=False)
class Curve:
    """One estimator's F. `log_weights` has an entry for each unit; without, F is the model's."""

    design: Design
    values: Floats
    masses: Masses
    log_weights: Floats | None
    normalised: bool
    levels: Floats

    @cached
    def obstacle(self) -> str | None:
        """Why F is undefined, if it is."""
        if self.log_weights is None:
            return None
        largest = self.log_weights.max()
        if largest == -np.inf and self.masses.model is None:
            return "no_overlap"
        return "overflow" if largest > _OVERFLOW and not self.normalised else None

    @cached
    def raw(self) -> Floats:
        """F at each return, before it is made valid."""
        return np.asarray(self._raw(self.masses, np.ones((self.design.n, 1)))[0][0])

    @cached
    def cdf(self) -> Floats:
        return valid(self.raw)

    @cached
    def point(self) -> Statistics:
        return exact_statistics(self.values, self.cdf, self.levels)

    @cached
    def bins(self) -> Bins:
        return Bins.around(self.values, self.cdf)

    @cached
    def scales(self) -> Floats:
        """The log's own row of the table of scales."""
        binned = self.cdf[None, self.bins.ends]
        return np.asarray(self.bins.statistics(binned, self.levels, with_scales=True).scales[0])

    @cached
    def _binned(self) -> Masses:
        return self.masses.binned(self.bins) if self.bins.merged else self.masses

    @property
    def corrected(self) -> bool:
        """Whether F is doubly robust. It can then fall as well as rise: its running maximum lies
        too high, and its running minimum from the right too low.
        """
        return self.masses.model is not None and self.log_weights is not None

    def resample(self, counts: Array) -> tuple[dict[str, Floats], Bools]:
        """For each row of counts: the tables of `functionals.py`, and whether Z was 0."""
        parts = [self._raw(self._binned, chunk) for chunk in _chunks(counts, self._binned.width)]
        raw, empty = (np.concatenate(part) for part in zip(*parts, strict=True))
        statistics = self.bins.statistics(valid(raw), self.levels, with_scales=True)
        tables = {
            "distance": np.abs(raw - self.raw[self.bins.ends]).max(axis=1, keepdims=True),
            "statistics": statistics.table,
            "scales": statistics.scales,
        }
        if self.corrected:
            tables["from_below"] = self.bins.statistics(valid_from_below(raw), self.levels).table
        if self.masses.model is None:
            for table in tables.values():
                table[empty] = np.nan
        return tables, empty

    @cached
    def _weights(self) -> Floats:
        assert self.log_weights is not None
        return relative(self.log_weights) if self.normalised else np.exp(self.log_weights)

    def _raw(self, masses: Masses, counts: Floats) -> tuple[Floats, Bools]:
        """F for each column of counts, as rows; and which of them had Z = 0."""
        mass, shares = self.design.mass, None
        size = len(counts) if mass is None else mass @ counts
        if masses.model is not None:
            shares = (counts if mass is None else counts * mass[:, None]) / size
        weights, empty = None, np.zeros(counts.shape[1], dtype=bool)
        if self.log_weights is not None and not self.normalised:
            weights = counts * (self._weights[:, None] / size)
        elif self.log_weights is not None:
            weights = counts * self._weights[:, None]
            totals = self._weights @ counts
            if len(faint := np.flatnonzero(totals < _FAINT)):
                weights[:, faint] = relative(safe_log(counts[:, faint]) + self.log_weights[:, None])
                totals[faint] = weights[:, faint].sum(axis=0)
            empty = totals == 0
            weights *= 1 / np.where(empty, 1, totals)
        rows = np.ascontiguousarray(masses(shares, weights).T)
        return np.cumsum(rows, axis=1, out=rows), empty


def _chunks(counts: Array, width: int) -> Iterator[Floats]:
    """A few resamples at a time, as the columns of a matrix that stays in cache."""
    size = max(_CHUNK_CELLS // width, 8 if width < 1 << 22 else 1)
    for first in range(0, len(counts), size):
        yield np.array(counts[first : first + size].T, dtype=np.float64, order="C")
