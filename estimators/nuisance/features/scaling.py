"""From raw feature columns to inputs that a model can use whatever their units."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.rows import chunks, sample_rows

SAMPLE_ROWS = 20_000
# Wider inputs are reduced to this many directions.
MAX_COLUMNS = 128
TAIL = 0.001
MAX_Z = 6.0


@dataclass(frozen=True, eq=False)
class Scaler:
    """Drops constant columns, reins in outliers, and gives the rest mean 0 and variance 1.

    It reads no outcome, so all folds may share it.
    """

    columns: Ints
    low: Floats
    high: Floats
    mean: Floats
    spread: Floats
    rotation: Floats | None = None

    @classmethod
    def fit(cls, matrix: Array, rng: np.random.Generator) -> Self:
        least, most = matrix.min(axis=0), matrix.max(axis=0)
        columns = np.flatnonzero(least < most)
        sample = matrix[sample_rows(len(matrix), SAMPLE_ROWS, rng)]
        ordered = np.sort(sample[:, columns], axis=0).astype(np.float64)
        tail = int(TAIL * len(sample))
        low, high = ordered[tail], ordered[-1 - tail]
        rare = low == high  # An indicator that is nearly always off is all tail.
        # What lies just past the tails is no outlier, and is often where episodes end.
        fence = np.where(rare, np.inf, high / 2 - low / 2)
        low, high = np.maximum(least[columns], low - fence), np.minimum(most[columns], high + fence)
        unit = _to_unit(ordered, low, high)
        parts = (columns, low, high, unit.mean(axis=0), np.maximum(unit.std(axis=0), 0.01))
        if len(columns) <= MAX_COLUMNS:
            return cls(*parts)
        return cls(*parts, _main_directions(cls(*parts).transform(sample), rng))

    def transform(self, matrix: Array, rows: Ints | None = None) -> Array:
        """The given rows, or all, in single precision."""
        rows = np.arange(len(matrix)) if rows is None else rows
        width = len(self.columns) if self.rotation is None else self.rotation.shape[1]
        scaled = np.empty((len(rows), width), dtype=np.float32)
        for part in chunks(len(rows)):
            unit = _to_unit(matrix[rows[part]][:, self.columns], self.low, self.high)
            z = np.clip((unit - self.mean) / self.spread, -MAX_Z, MAX_Z)
            scaled[part] = z if self.rotation is None else z @ self.rotation
        return scaled


def standardise(matrix: Array, rng: np.random.Generator, rows: Ints | None = None) -> Array:
    return Scaler.fit(matrix, rng).transform(matrix, rows)


def weighted_outcomes(outcomes: Array, weight: Floats, rng: np.random.Generator) -> Floats:
    """Standardised under `weight` and times its root, as weighted least squares takes them."""
    z = standardise(outcomes, rng).astype(np.float64)
    if not np.ptp(weight):
        return z
    z = (z - weight @ z / weight.sum()) * np.sqrt(weight)[:, None]
    return np.asarray(z / np.maximum(np.sqrt(np.mean(z * z, axis=0)), 0.01))


def _to_unit(matrix: Array, low: Floats, high: Floats) -> Floats:
    size = np.maximum(np.abs(low), np.abs(high))  # Dividing first keeps the differences finite.
    return np.asarray((np.clip(matrix, low, high) / size - low / size) / (high / size - low / size))


def _main_directions(z: Array, rng: np.random.Generator) -> Floats:
    """The leading principal directions, by subspace iteration, scaled to a mean variance of 1."""
    directions = rng.standard_normal((z.shape[1], MAX_COLUMNS))
    for _ in range(3):
        directions = np.linalg.qr(z.T @ (z @ directions.astype(np.float32)))[0]
    return np.asarray(directions / np.sqrt(np.mean((z @ directions) ** 2)), dtype=np.float64)
