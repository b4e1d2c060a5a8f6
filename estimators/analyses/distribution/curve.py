"""The one formula for F, on the log and on its resamples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.sparse import csc_array

from estimators.analyses.distribution.bins import (
    Bins,
    Statistics,
    exact_statistics,
    valid,
    valid_from_below,
)
from estimators.analyses.distribution.models import Model, scatter
from estimators.analyses.distribution.support import Support, merge
from estimators.arrays import Floats, Ints, safe_log
from estimators.caching import cached
from estimators.inference.engine.counts import Counts

# Past this log weight, a plain sum could leave float64: a fitted model scales it by up to 1e100.
_OVERFLOW = 450.0
# A resample whose weights, relative to the log's largest, sum to less than this is rescaled.
_FAINT = 1e-200
_CHUNK_CELLS = 1 << 18


@dataclass(frozen=True, eq=False)
class Masses:
    """Linear maps from episodes to masses on the returns: each episode's own, and the model's."""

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

    def __call__(self, counts: Floats, weights: Floats | None) -> Floats:
        """From (episodes × R) counts, and weights that are already divided by Z."""
        if self.model is None:
            assert weights is not None
            return np.asarray(self.own @ weights)
        masses = self.model.target @ (counts / len(counts))
        if weights is not None:
            masses -= self.model.logged @ weights
        for matrix in self.model.chain:
            masses = matrix @ masses
        if weights is not None:
            masses += self.own @ weights
        return np.asarray(masses)


def place(support: Support, model: Model | None) -> tuple[Floats, Masses]:
    """The returns at which F steps, and the maps onto them."""
    values, own, places = support.values, support.places, support.places
    if model is not None and model.values is not None:
        values, own, places = support.joined(model.values)
    model = model and model.then(lambda matrix: _moved(matrix, places, len(values)))
    return values, Masses(scatter(own, len(values)), model)


def _moved(matrix: csc_array, places: Ints, height: int) -> csc_array:
    """The matrix with each row i added into row `places[i]`."""
    parts = (matrix.data, places[matrix.indices], matrix.indptr)
    return csc_array(parts, shape=(height, matrix.shape[1]))


class Resamples(NamedTuple):
    """Each resample's greatest distance from the log's F, and its statistics; NaN if undefined.

    A doubly robust F can fall as well as rise, and its running maximum then lies too high.
    `from_below` has the statistics of the running minimum, which lies too low.
    """

    distance: Floats
    statistics: Statistics
    from_below: Statistics


@dataclass(frozen=True, eq=False)
class Curve:
    """One estimator's F. Without `log_weights` it is the model's alone."""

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
        return np.asarray(self._raw(self.masses, np.ones((self.masses.own.shape[1], 1)))[0][0])

    @cached
    def cdf(self) -> Floats:
        return valid(self.raw)

    @cached
    def point(self) -> Statistics:
        return exact_statistics(self.values, self.cdf, self.levels)

    @cached
    def bins(self) -> Bins:
        return Bins.around(self.values, self.cdf, self.levels)

    @cached
    def _binned(self) -> Masses:
        return self.masses.binned(self.bins) if self.bins.merged else self.masses

    def prepared(self) -> Self:
        """The curve, with what its resamples share worked out before threads race to do it."""
        self.resample(np.ones((1, self.masses.own.shape[1]), dtype=np.uint8))
        return self

    def resample(self, counts: Counts) -> Floats:
        """A row for each resample, which `read` takes apart. It starts with whether Z was 0."""
        parts = [self._raw(self._binned, chunk) for chunk in _chunks(counts, self._binned.width)]
        raw, empty = (np.concatenate(part) for part in zip(*parts, strict=True))
        columns = [empty, np.abs(raw - self.raw[self.bins.ends]).max(axis=1)]
        columns += self.bins.statistics(valid(raw), self.levels, with_scales=True)
        if self.masses.model is not None and self.log_weights is not None:
            columns += self.bins.statistics(valid_from_below(raw), self.levels)
        rows = np.column_stack(columns)
        if self.masses.model is None:
            rows[empty, 1:] = np.nan
        return rows

    @property
    def n_columns(self) -> int:
        """The width of the rows of `resample`."""
        corrected = self.masses.model is not None and self.log_weights is not None
        return 6 + 3 * len(self.levels) + corrected * (2 + 2 * len(self.levels))

    def read(self, rows: Floats) -> Resamples:
        levels = len(self.levels)
        above, below = np.split(rows[:, 2:], [4 + 3 * levels], axis=1)
        statistics = Statistics.of_columns(above, levels)
        other = Statistics.of_columns(below, levels) if below.shape[1] else statistics
        return Resamples(rows[:, 1], statistics, other)

    @cached
    def _weights(self) -> Floats:
        assert self.log_weights is not None
        if self.normalised:
            return relative(self.log_weights)
        return np.exp(self.log_weights) / len(self.log_weights)

    def _raw(self, masses: Masses, counts: Floats) -> tuple[Floats, np.ndarray]:
        """F for each column of counts, as rows; and which of them had Z = 0."""
        weights, empty = None, np.zeros(counts.shape[1], dtype=bool)
        if self.log_weights is not None:
            weights = counts * self._weights[:, None]
        if weights is not None and self.log_weights is not None and self.normalised:
            totals = self._weights @ counts
            if len(faint := np.flatnonzero(totals < _FAINT)):
                weights[:, faint] = relative(safe_log(counts[:, faint]) + self.log_weights[:, None])
                totals[faint] = weights[:, faint].sum(axis=0)
            empty = totals == 0
            weights *= 1 / np.where(empty, 1, totals)
        rows = np.ascontiguousarray(masses(counts, weights).T)
        return np.cumsum(rows, axis=1, out=rows), empty


def relative(log_weights: Floats) -> Floats:
    """Weights as shares of the largest in their column, which keeps any of them in float64."""
    largest = log_weights.max(axis=0)
    return np.exp(log_weights - np.where(largest > -np.inf, largest, 0))


def _chunks(counts: Counts, width: int) -> Iterator[Floats]:
    """A few resamples at a time, as the columns of a matrix that stays in cache."""
    size = max(_CHUNK_CELLS // width, 8 if width < 1 << 22 else 1)
    for first in range(0, len(counts), size):
        yield np.array(counts[first : first + size].T, dtype=np.float64, order="C")


@dataclass(frozen=True, eq=False)
class RiskStatistic:
    """Quantiles and CVaRs by importance sampling. They are NaN where undefined."""

    curve: Curve

    @property
    def point(self) -> Floats:
        """The log's own, of shape (2, levels): the quantiles, then the CVaRs."""
        if self.curve.obstacle:
            return np.full((2, len(self.curve.levels)), np.nan)
        return np.concatenate([self.curve.point.quantile, self.curve.point.cvar])

    def __call__(self, counts: Counts) -> Floats:
        """The same for each row of counts, of shape (R, 2, levels)."""
        if self.curve.obstacle:
            return np.tile(self.point, (len(counts), 1, 1))
        drawn = self.curve.read(self.curve.resample(counts)).statistics
        return np.stack([drawn.quantile, drawn.cvar], axis=1)


def risk_statistic(
    returns: Floats, log_weights: Floats, levels: Sequence[float], normalised: bool = True
) -> RiskStatistic:
    """A statistic for `resample`, by `cdf_sntis` or `cdf_tis`. The arrays have one value an
    episode, in the order of the counts.
    """
    exact = np.zeros(len(returns))
    values, masses = place(Support(*merge(returns, exact), exact), None)
    curve = Curve(values, masses, log_weights, normalised, np.array(levels, dtype=np.float64))
    return RiskStatistic(curve if curve.obstacle else curve.prepared())
