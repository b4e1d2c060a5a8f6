"""What a table of importance-sampling estimates must keep, so that batches merge exactly.

Each independent unit is first reduced to three numbers for a row of the table: its visits m, its
weight b = Σ W, and its residual d = Σ W (G − mean), all under the sample weights. Every estimate
and standard error follows from the sums of their products.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import LARGEST_LOG, Array, Floats, Ints, safe_log
from estimators.caching import cached
from estimators.core.visits.visits import Runs, Visits, run_starts


@dataclass(frozen=True, eq=False)
class Sums:
    """One entry for each row of the table.

    b and d are in units of exp(`log_scale`), the largest b, so no horizon overflows them. `weight`
    is Σ b: at least 1, or 0 where no episode follows the target. `mean` is Σ W G / Σ W, and
    `mass` is Σ m. `behavior` is the mean of G with no ratios, or NaN where that was not kept.
    """

    episodes: Ints
    visits: Ints
    units: Ints
    mass: Floats
    log_scale: Floats
    weight: Floats
    mean: Floats
    dd: Floats
    db: Floats
    dm: Floats
    bb: Floats
    bm: Floats
    mm: Floats
    behavior: Floats

    @classmethod
    def of(cls, visits: Visits, returns: Floats, log_weights: Floats) -> Self:
        """The sums of each group that has a visit. Both columns have one entry a row of the log."""
        design, groups = visits.design, Runs(run_starts(visits.group))
        units = episodes = Runs(run_starts(visits.group, visits.episode))
        if design.clustered:
            units = Runs(run_starts(visits.group, design.unit[visits.episode]))
        by_group = Runs(groups.fresh[units.starts])
        m, log_weights = units.sizes.astype(np.float64), log_weights[visits.rows]
        earned = returns = returns[visits.rows]
        if design.sample_weight is not None:  # Unscaled, so that batches weigh what they stand for.
            sample = design.sample_weight[visits.episode]
            m, log_weights = units.sum(sample), log_weights + np.log(sample)
            earned = returns * sample
        peak, weights = _relative(groups, log_weights)
        mean, residuals = _centre(groups, returns, weights)
        residuals *= weights
        b, d = units.sum(weights), units.sum(residuals)
        largest, total = np.maximum(by_group.max(b), 1.0), by_group.sum
        return cls(
            episodes=(Runs(groups.fresh[episodes.starts]) if design.clustered else by_group).sizes,
            visits=groups.sizes,
            units=by_group.sizes,
            mass=total(m),
            log_scale=peak + np.log(largest),
            weight=total(b) / largest,
            mean=mean,
            dd=total(d * d) / largest**2,
            db=total(d * b) / largest**2,
            dm=total(d * m) / largest,
            bb=total(b * b) / largest**2,
            bm=total(b * m) / largest,
            mm=total(m * m),
            behavior=groups.sum(earned) / total(m),
        )

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(**{name: column[rows] for name, column in self.columns.items()})

    @property
    def columns(self) -> dict[str, Array]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    def merged(self, other: "Sums", codes: Ints) -> "Sums":
        """The sums over both sets of units. `codes` gives the new row of each of this table's
        rows, and then of each of the other's.
        """
        order = np.argsort(codes, kind="stable")
        columns = zip(self.columns.values(), other.columns.values(), strict=True)
        parts, rows = Sums(*map(np.concatenate, columns))[order], Runs(run_starts(codes[order]))
        log_scale, unit = _relative(rows, parts.log_scale + safe_log(parts.weight > 0))
        mean, shift = _centre(rows, parts.mean, unit * parts.weight)
        # Moving a part's residuals to the new mean turns each d into d + shift · b.
        return Sums(
            episodes=rows.sum(parts.episodes),
            visits=rows.sum(parts.visits),
            units=rows.sum(parts.units),
            mass=rows.sum(parts.mass),
            log_scale=log_scale,
            weight=rows.sum(unit * parts.weight),
            mean=mean,
            dd=rows.sum(
                unit**2 * np.maximum(parts.dd + shift * (2 * parts.db + shift * parts.bb), 0)
            ),
            db=rows.sum(unit**2 * (parts.db + shift * parts.bb)),
            dm=rows.sum(unit * (parts.dm + shift * parts.bm)),
            bb=rows.sum(unit**2 * parts.bb),
            bm=rows.sum(unit * parts.bm),
            mm=rows.sum(parts.mm),
            behavior=rows.sum(parts.mass * parts.behavior) / rows.sum(parts.mass),
        )

    @property
    def effective_sample_size(self) -> Floats:
        return self.weight**2 / np.maximum(self.bb, 1.0)

    @cached
    def weighted(self) -> Floats:
        """Σ W G / Σ W, or NaN where no episode follows the target."""
        return np.where(self.weight > 0, self.mean, np.nan)

    @cached
    def ordinary(self) -> Floats:
        """Σ W G / Σ m, or NaN past float64."""
        return self.unscaled(self.mean * self.weight / self.mass)

    @cached
    def weighted_variance(self) -> Floats:
        return np.asarray(self.dd / np.maximum(self.weight, 1.0) ** 2)

    @cached
    def ordinary_variance(self) -> Floats:
        """In units of exp(`log_scale`), squared."""
        w = self.weight / self.mass
        # A unit's residual, Σ (W G − ordinary), is d + mean · (b − w m).
        squares = self.dd + self.mean * (2 * (self.db - w * self.dm) + self.mean * self.scatter)
        return np.asarray(np.maximum(squares, 0) / self.mass**2)

    @cached
    def scatter(self) -> Floats:
        """Σ (b − w m)², where w = Σ b / Σ m."""
        w = self.weight / self.mass
        return np.maximum(self.bb - w * (2 * self.bm - w * self.mm), 0)

    @cached
    def mean_weight(self) -> tuple[Floats, Floats]:
        """The mean weight, whose expectation is 1, and its standard error."""
        unit = np.exp(np.minimum(self.log_scale, LARGEST_LOG)) / self.mass
        return unit * self.weight, unit * np.sqrt(self.scatter)

    def unscaled(self, values: Floats) -> Floats:
        """Values times exp(`log_scale`), which may itself be past float64 when they are small."""
        scale = self.log_scale
        with np.errstate(over="ignore", invalid="ignore"):
            by_logs = np.copysign(np.exp(scale + safe_log(np.abs(values))), values)
            product = np.where(scale < LARGEST_LOG, values * np.exp(scale), by_logs)
        return np.where(np.isfinite(product), product, np.nan)


def _relative(runs: Runs, logs: Floats) -> tuple[Floats, Floats]:
    """Each run's largest log weight (0 if it has no weight), and the weights relative to it."""
    peak = runs.max(logs)
    peak = np.where(peak > -np.inf, peak, 0.0)
    return peak, np.exp(logs - runs.spread(peak))


def _centre(runs: Runs, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each run's weighted mean (0 if it has no weight), and the values less it."""
    mean = runs.sum(weights * values) / np.maximum(runs.sum(weights), 1.0)
    return mean, values - runs.spread(mean)
