"""Resamples of the steps that only the longest unit reaches, at no cost for each step.

If a resample holds that unit c times, and the others' last weights sum to E, those steps add

    f(x) = Σ_t discount_t · y_t · W_t / (W_t + eˣ),   x = log(E / c).

f is smooth, so it is worked out on a grid of x, as far as resamples need it, and interpolated.
"""

from dataclasses import dataclass, field

import numpy as np

from estimators.arrays import Bools, Floats, safe_log

# Cubic interpolation at this spacing is off by under 1e-7 of Σ |discount · y|.
_SPACING = 1 / 16
# The Lagrange polynomials of the nodes −1, 0, 1 and 2, as coefficients of 1, u, u² and u³.
_NODES = np.arange(-1, 3)
_LAGRANGE = np.linalg.inv(np.vander(_NODES, increasing=True))


@dataclass(frozen=True, eq=False)
class LoneTail:
    """log W_t and discount_t · y_t, over the steps in question."""

    log_weights: Floats
    terms: Floats
    _grid: dict[float, float] = field(default_factory=dict)

    def resample(self, counts: Floats, log_others: Floats) -> tuple[Floats, Bools]:
        """Each resample's f, from its c and log E, and whether some step had no weight at all."""
        weighted = self.log_weights > -np.inf
        drawn, alone = counts > 0, log_others == -np.inf
        sums = np.where(drawn & alone, self.terms @ weighted if alone.any() else 0.0, 0.0)
        mixed = drawn & ~alone
        sums[mixed] = self._interpolated(log_others[mixed] - safe_log(counts[mixed]))
        return sums, alone & ~(drawn & weighted.all())

    def _interpolated(self, x: Floats) -> Floats:
        cell, offset = np.divmod(x / _SPACING, 1)
        nodes, places = np.unique(cell[:, None] + _NODES, return_inverse=True)
        values = np.array([self._at(node * _SPACING) for node in nodes.tolist()])
        basis = np.vander(offset, len(_NODES), increasing=True) @ _LAGRANGE
        return np.vecdot(values[places.reshape(basis.shape)], basis)  # type: ignore[no-any-return]

    def _at(self, x: float) -> float:
        if x not in self._grid:
            shares = 0.5 + 0.5 * np.tanh(0.5 * (self.log_weights - x))
            self._grid[x] = float(self.terms @ shares)
        return self._grid[x]
