"""Where a simulated state may lie, so that small errors cannot add up without end."""

import numpy as np

from estimators.arrays import Array

# States may stray past the logged ones by this share of their range.
MARGIN = 0.05
MOST_LEVELS = 64
SAMPLE_ROWS = 5000
ROUNDING = 1e-3


class Region:
    """Each column keeps near its logged range, and indicators and small counts to their levels."""

    def __init__(self, z: Array) -> None:
        low, high = z.min(axis=0), z.max(axis=0)
        sample = np.vstack([z[:: -(-len(z) // SAMPLE_ROWS)], low, high]).astype(np.float64)
        gaps = np.diff(np.sort(sample, axis=0), axis=0)
        spacing = np.where(gaps > 0, gaps, np.inf).min(axis=0)
        whole = np.abs(gaps / spacing - np.rint(gaps / spacing)).max(axis=0) < ROUNDING
        self.levelled = whole & (high - low <= MOST_LEVELS * spacing)
        self.origin, self.spacing = low[self.levelled], spacing[self.levelled]
        margin = MARGIN * (high - low) * ~self.levelled
        self.box = low - margin, high + margin

    def nearest(self, z: Array) -> Array:
        z = np.clip(z, *self.box).astype(np.float32)
        levels = np.rint((z[:, self.levelled] - self.origin) / self.spacing)
        z[:, self.levelled] = self.origin + self.spacing * levels
        return z
