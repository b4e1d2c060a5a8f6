"""From a CDF to its mean, variance, quantiles and CVaR.

A point estimate is exact. A resample of many returns moves mass only between a few hundred bins,
and keeps the estimate's shape inside each. That spares it several passes over all the returns.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.caching import cached

# F(m) counts as having reached p within this share of p: a sum of weights that is p in exact
# arithmetic may round to just under it.
TIE = 1e-9
# Up to this many returns, resamples are exact too.
EXACT_BINS = 512
MASS_BINS = 192
_RANK_BINS = 48
_VALUE_BINS = 48
_TAIL_BINS = 24
_RUN, _MANY_COLUMNS = 1 << 15, 128


class Statistics(NamedTuple):
    """One row a CDF; `quantile` and `cvar` have a column a level.

    `scales` has a column for the mean, the variance and each CVaR. Each is the mean of some
    function of the return, and its scale is in proportion to that function's standard deviation.
    """

    mean: Floats
    variance: Floats
    quantile: Floats
    cvar: Floats
    scales: Floats

    @property
    def table(self) -> Floats:
        """A column for the mean, the variance, the interquartile range, each quantile and each
        CVaR. The last two levels are the quartiles, and get no columns of their own.
        """
        between = self.quantile[:, -1] - self.quantile[:, -2]
        risks = self.quantile[:, :-2], self.cvar[:, :-2]
        return np.column_stack([self.mean, self.variance, between, *risks])


def accumulated(step: np.ufunc, table: Floats) -> Floats:
    """Down each column, in place. NumPy's own way takes one column at a time, and is the slower
    where they are many.
    """
    if table.size < _MANY_COLUMNS * len(table):
        return step.accumulate(table, out=table)
    for before, row in pairwise(table):
        step(before, row, out=row)
    return table


def monotone(raw: Floats, rising: bool = False) -> Floats:
    """The running maximum of each column, unless it is known to be `rising`, clipped to [0, 1]."""
    cdf = np.clip(raw, 0, 1)
    return cdf if rising else accumulated(np.maximum, cdf)


def valid(raw: Floats, rising: bool = False) -> Floats:
    """`monotone`, with any missing mass put on the largest return."""
    cdf = monotone(raw, rising)
    cdf[-1] = 1
    return cdf


def valid_from_below(raw: Floats) -> Floats:
    """As `valid`, but by the running minimum from the right, which errs the other way."""
    return valid(accumulated(np.minimum, raw[::-1].copy())[::-1], rising=True)


def reaching(cdf: Floats, levels: Array) -> Ints:
    """For each level, the first place with F ≥ level."""
    return cdf.searchsorted(levels * (1 - TIE))


def _reaching_in_each(cdfs: Floats, levels: Floats) -> Ints:
    """`reaching` for each column, as places in the flat table: bisection on all at once."""
    (height, width), goals = cdfs.shape, levels[:, None] * (1 - TIE)
    found = np.tile(np.arange(width), (len(levels), 1))
    while half := height // 2:
        found += (cdfs.take(found + (half - 1) * width) < goals) * (half * width)
        height -= half
    return found


def _steps(cdf: Floats, before: float = 0) -> Floats:
    """The masses in each column."""
    masses = np.empty(cdf.shape)
    masses[:1] = cdf[:1] - before
    np.subtract(cdf[1:], cdf[:-1], out=masses[1:])
    return masses


def exact_statistics(values: Floats, cdf: Floats, levels: Floats) -> Statistics:
    """Of one valid CDF, in runs that fit the cache. No level's numbers depend on the others."""
    places, centre = reaching(cdf, levels), values[cdf.searchsorted(0.5)]

    def moments(start: int, stop: int) -> tuple[float, float]:
        offsets = values[start:stop] - centre
        parts = _steps(cdf[start:stop], cdf[start - 1] if start else 0)
        parts *= offsets
        return parts.sum(), parts @ offsets

    runs = [moments(start, start + _RUN) for start in range(0, len(values), _RUN)]
    sums = np.cumsum([(0.0, 0.0), *runs], axis=0)
    first = sums[places // _RUN, 0] + [moments(at - at % _RUN, at)[0] for at in places.tolist()]
    quantile, before = values[places], np.where(places > 0, cdf[places - 1], 0)
    cvar = np.minimum(quantile + (first - before * (quantile - centre)) / levels, quantile)
    mean, squares = sums[-1]
    summary = np.array([[centre + mean], [max(squares - mean * mean, 0)]])
    return Statistics(summary[0], summary[1], quantile[None], cvar[None], np.empty((1, 0)))


@dataclass(frozen=True, eq=False)
class Bins:
    """Runs of neighbouring `values`. `shares` is each value's part of its bin's mass."""

    values: Floats
    starts: Ints
    shares: Floats

    @classmethod
    def around(cls, values: Floats, cdf: Floats) -> Self:
        """Bins that are fine in mass, in rank and in value, and finest in the tails. Heavy returns
        stand alone.
        """
        size = len(values)
        if size <= EXACT_BINS:
            return cls(values, np.arange(size), np.ones(size))
        masses = _steps(cdf)
        alone = np.flatnonzero(masses > 1 / MASS_BINS)
        tails = np.geomspace(1, size / _RANK_BINS, _TAIL_BINS).astype(np.int64)
        cuts = [
            cdf.searchsorted(np.linspace(0, 1, MASS_BINS)),
            np.arange(_RANK_BINS) * size // _RANK_BINS,
            values.searchsorted(np.linspace(values[0], values[-1], _VALUE_BINS)),
            *(alone, alone + 1, tails, size - tails),
        ]
        starts = np.unique(np.minimum(np.concatenate(cuts), size - 1))
        lengths = np.diff(starts, append=size)
        masses[np.repeat(np.add.reduceat(masses, starts) == 0, lengths)] = 1
        return cls(values, starts, masses / np.repeat(np.add.reduceat(masses, starts), lengths))

    @property
    def merged(self) -> bool:
        return len(self.starts) < len(self.values)

    @cached
    def ends(self) -> Ints:
        """The last value of each bin."""
        return np.append(self.starts[1:] - 1, len(self.values) - 1)

    @cached
    def index(self) -> Ints:
        """The bin of each value."""
        return np.repeat(np.arange(len(self.starts)), self.ends - self.starts + 1)

    @cached
    def _moments(self) -> tuple[Floats, Floats | float]:
        """The mean and the variance inside each bin."""
        if not self.merged:
            return self.values, 0.0
        lowest = self.values[self.starts]
        above = self.values - lowest[self.index]
        means = np.add.reduceat(self.shares * above, self.starts)
        variances = np.add.reduceat(self.shares * (above - means[self.index]) ** 2, self.starts)
        return lowest + means, variances

    @cached
    def _running(self) -> Floats:
        """Below each value: the sum of the shares, and of those times the rise within the bin."""
        rises = self.values - self.values[self.starts][self.index]
        return np.pad(np.cumsum([self.shares, self.shares * rises], axis=1), ((0, 0), (1, 0)))

    def statistics(self, cdf: Floats, levels: Floats, with_scales: bool = False) -> Statistics:
        """Of valid CDFs, one a column, each given at the ends of the bins."""
        (means, variances), masses, width = self._moments, _steps(cdf), cdf.shape[1]
        # Measured from a central return, the sums lose nothing to a large common offset.
        centre = means[cdf[:, 0].searchsorted(0.5)]
        offsets = means - centre
        squares = offsets * offsets + variances
        mean = offsets @ masses
        variance = np.maximum(squares @ masses - mean * mean, 0)

        cells, levels = _reaching_in_each(cdf, levels), levels[:, None]
        bins, mass = cells // width, masses.take(cells)

        def below(running: Floats) -> Floats:
            return np.where(bins > 0, running.take(cells - width), 0)

        before, first = below(cdf), below(accumulated(np.add, masses * offsets[:, None]))
        quantile, short = self._inside(bins, (levels - before) / mass)
        shortfall = before * (quantile - centre) - first + mass * short
        cvar = np.minimum(quantile - shortfall / levels, quantile)
        scales = np.empty((0, width))
        if with_scales:
            edge, second = quantile - centre, below(accumulated(np.add, masses * squares[:, None]))
            # The variance of max(quantile − G, 0), whose mean is level · (quantile − CVaR).
            tails = second - edge * (2 * first - edge * before) - (levels * (quantile - cvar)) ** 2
            spreads = [variance, _variance_of_squares(masses, offsets, mean), tails]
            scales = np.sqrt(np.maximum(np.vstack(spreads), 0))
        return Statistics(centre + mean, variance, quantile.T, cvar.T, scales.T)

    def _inside(self, bins: Ints, share: Floats) -> tuple[Floats, Floats | float]:
        """The value at which each bin has given up this share of its mass, and how far the bin's
        values fall short of that one, on average.
        """
        if not self.merged:
            return self.values[bins], 0.0
        (filled, risen), starts = self._running, self.starts[bins]
        found = np.clip(filled.searchsorted(bins + share - TIE) - 1, starts, self.ends[bins])
        rise = self.values[found] - self.values[starts]
        short = rise * (filled[found] - filled[starts]) - (risen[found] - risen[starts])
        return self.values[found], short


def _variance_of_squares(masses: Floats, offsets: Floats, mean: Floats) -> Floats:
    """Var (G − mean)², in units of the range of the returns, so that it stays in float64."""
    unit = float(offsets[-1] - offsets[0]) or 1.0
    x, m = offsets / unit, mean / unit
    squares = x * x
    second, third, fourth = [squares, squares * x, squares * squares] @ masses
    central = fourth - m * (4 * third - m * (6 * second - 3 * m * m))
    return np.asarray(central - (second - m * m) ** 2)
