"""Three ways to solve one step's balance equation for a weight w(s) = max(φ(s)·α, 0):

    Σ_i w(s′_i) f(s′_i) = Σ_i ρ(s_i) c_i f(s′_i)    for every f in the span of φ,

over logged transitions from s to s′. The right side is "carried": what the target brings to s′.
Every sum over transitions holds their sample weights.
"""

import numpy as np

from estimators.arrays import Floats
from estimators.nuisance.features.basis import ridge_penalty
from estimators.nuisance.rows import rescaled

NEWTON_STEPS = 20
NEWTON_TOLERANCE = 1e-7


class Balance:
    """The features of the states arrived at, factorised once for all the steps that share them."""

    def __init__(self, phi: Floats, penalty: float, sample_weight: Floats) -> None:
        self.phi, self.penalty, self.mass = phi, penalty, rescaled(sample_weight)
        self._rooted = phi * np.sqrt(self.mass)[:, None] if np.ptp(self.mass) else phi
        self.gram = self._rooted.T @ self._rooted
        # Centring sets the constant apart, so that no penalty touches the mean weight.
        self.mean = self.gram[0] / len(phi)
        strengths, directions = np.linalg.eigh(self.gram - np.outer(self.gram[0], self.mean))
        kept = strengths > 1e-11 * len(phi)
        self.strengths, self.directions = strengths[kept], directions[:, kept]

    def average(self, values: Floats) -> float:
        return float(self.mass @ values) / len(values)

    def _total(self, values: Floats) -> Floats:
        return (self.mass * values) @ self.phi

    def _filtered(self, carried: Floats, gain: Floats) -> Floats:
        level = self.average(carried)
        alpha = self.directions @ (gain * (self._total(carried - level) @ self.directions))
        alpha[0] += level - self.mean @ alpha
        return np.asarray(alpha)

    def minimax(self, carried: Floats) -> Floats:
        """Minimax weight learning (Uehara, Huang and Jiang, 2020), for f in the unit ball.

        The worst squared imbalance is ‖Φᵀ(Φα − carried)‖²; to it is added penalty² ‖α‖².
        """
        return self._filtered(carried, self.strengths / (self.strengths**2 + self.penalty**2))

    def dual_dice(self, carried: Floats) -> Floats:
        """The least Σ w² that balances, with multipliers α penalised (Yang et al., 2020).

        The saddle point is w = Φα with (ΦᵀΦ + penalty) α = Φᵀ carried: a ridge regression.
        """
        return self._filtered(carried, 1 / (self.strengths + self.penalty))

    def best_dice(self, carried: Floats) -> Floats:
        """`dual_dice` under the constraints w ≥ 0 and Σ w = Σ carried, by Newton's method.

        The dual, ½ Σ max(Φα, 0)² − α·Φᵀ carried + ½ penalty ‖α‖², is convex. The constant's
        coefficient is the multiplier of the normalisation.
        """
        phi, goal = self.phi, self._total(carried)
        penalty = ridge_penalty(len(goal), self.penalty)

        def dual(alpha: Floats, weight: Floats) -> float:
            return float(
                self.mass @ np.maximum(weight, 0) ** 2 + alpha @ (penalty @ alpha - 2 * goal)
            )

        alpha = self.dual_dice(carried)
        weight = phi @ alpha
        for _ in range(NEWTON_STEPS):
            gradient = self._total(np.maximum(weight, 0)) - goal + penalty @ alpha
            if np.abs(gradient).max() <= NEWTON_TOLERANCE * len(phi):
                break
            idle = self._rooted[weight < 0]
            hessian = self.gram - idle.T @ idle + penalty + 1e-9 * len(phi) * np.eye(len(goal))
            move = np.linalg.solve(hessian, gradient)
            change, size, start = phi @ move, 1.0, dual(alpha, weight)
            while size > 1e-6 and dual(alpha - size * move, weight - size * change) > start:
                size /= 2
            alpha, weight = alpha - size * move, weight - size * change
        return np.asarray(alpha)
