"""What a table of importance-sampling estimates must keep, so that batches merge exactly.

Episodes are the independent units, so each is first reduced to three numbers for a row of the
table: its visits m, its weight b = Σ W, and its residual d = Σ W (G − mean). Every estimate and
standard error follows from the sums of their products.
"""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from estimators.analyses.state_values.visits import Runs, Visits, run_starts
from estimators.arrays import Array, Floats, Ints, safe_log


@dataclass(frozen=True, eq=False)
class Sums:
    """One entry for each row of the table.

    b and d are in units of exp(`log_scale`), the largest b, so no horizon overflows them. `weight`
    is Σ b: at least 1, or 0 where no episode follows the target. `mean` is Σ W G / Σ W.
    """

    episodes: Ints
    visits: Ints
    log_scale: Floats
    weight: Floats
    mean: Floats
    dd: Floats
    db: Floats
    dm: Floats
    bb: Floats
    bm: Floats
    mm: Floats

    @classmethod
    def of(cls, visits: Visits, returns: Floats, log_weights: Floats) -> Self:
        """The sums of each group that has a visit. Both columns have one entry a row of the log."""
        groups = Runs(run_starts(visits.group))
        units = Runs(run_starts(visits.group, visits.episode))
        by_group = Runs(groups.fresh[units.starts])
        peak, weights = _relative(groups, log_weights[visits.rows])
        mean, residuals = _centre(groups, returns[visits.rows], weights)
        residuals *= weights
        m, b, d = units.sizes.astype(np.float64), units.sum(weights), units.sum(residuals)
        largest, total = np.maximum(by_group.max(b), 1.0), by_group.sum
        return cls(
            episodes=by_group.sizes,
            visits=groups.sizes,
            log_scale=peak + np.log(largest),
            weight=total(b) / largest,
            mean=mean,
            dd=total(d * d) / largest**2,
            db=total(d * b) / largest**2,
            dm=total(d * m) / largest,
            bb=total(b * b) / largest**2,
            bm=total(b * m) / largest,
            mm=total(m * m),
        )

    def __getitem__(self, rows: Array) -> Self:
        return type(self)(**{name: column[rows] for name, column in vars(self).items()})

    def merged(self, other: "Sums", codes: Ints) -> "Sums":
        """The sums over both sets of episodes. `codes` gives the new row of each of this table's
        rows, and then of each of the other's.
        """
        order = np.argsort(codes, kind="stable")
        columns = ((getattr(self, f.name), getattr(other, f.name)) for f in fields(self))
        parts, rows = Sums(*map(np.concatenate, columns))[order], Runs(run_starts(codes[order]))
        log_scale, unit = _relative(rows, parts.log_scale + safe_log(parts.weight > 0))
        mean, shift = _centre(rows, parts.mean, unit * parts.weight)
        # Moving a part's residuals to the new mean turns each d into d + shift · b.
        return Sums(
            episodes=rows.sum(parts.episodes),
            visits=rows.sum(parts.visits),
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
        )

    @property
    def effective_sample_size(self) -> Floats:
        return self.weight**2 / np.maximum(self.bb, 1.0)


def _relative(runs: Runs, logs: Floats) -> tuple[Floats, Floats]:
    """Each run's largest log weight (0 if it has no weight), and the weights relative to it."""
    peak = runs.max(logs)
    peak = np.where(peak > -np.inf, peak, 0.0)
    return peak, np.exp(logs - runs.spread(peak))


def _centre(runs: Runs, values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Each run's weighted mean (0 if it has no weight), and the values less it."""
    mean = runs.sum(weights * values) / np.maximum(runs.sum(weights), 1.0)
    return mean, values - runs.spread(mean)
