"""Linear and kernel features of standardised inputs, and ridge regression on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats
from estimators.nuisance.rows import chunks, sample_rows


@dataclass(frozen=True, eq=False)
class Basis:
    """φ(z): a 1, the standardised columns, and Nyström features of a Gaussian kernel.

    The last two groups each have a squared length of about 1, so one penalty suits any width.
    scikit-learn's `Nystroem` costs 0.4 ms a call, and a recursion makes a call for each step.
    """

    metric: Floats
    landmarks: Floats
    whitening: Floats

    @classmethod
    def fit(
        cls, z: Array, n_landmarks: int, rng: np.random.Generator, metric: Floats | None = None
    ) -> Self:
        """The kernel measures distances between rows of `z @ metric`."""
        metric = np.eye(z.shape[1]) if metric is None else metric
        landmarks = z[sample_rows(len(z), n_landmarks if z.shape[1] else 0, rng)] @ metric
        strengths, directions = np.linalg.eigh(_kernel(landmarks, landmarks))
        kept = strengths > 1e-6
        return cls(metric, landmarks, directions[:, kept] / np.sqrt(strengths[kept]))

    @property
    def size(self) -> int:
        return int(1 + len(self.metric) + self.whitening.shape[1])

    def __call__(self, z: Array) -> Floats:
        width = z.shape[1]
        phi = np.empty((len(z), self.size))
        phi[:, 0] = 1
        phi[:, 1 : 1 + width] = z / np.sqrt(max(width, 1))
        phi[:, 1 + width :] = _kernel(z @ self.metric, self.landmarks) @ self.whitening
        return phi

    def times(self, z: Array, theta: Floats) -> Floats:
        """φ(z) θ, without the features of all rows in memory at once."""
        return np.concatenate([self(z[part]) @ theta for part in chunks(slice(0, len(z)))])

    def total(self, z: Array, weight: Floats) -> Floats:
        """Σ weight · φ(z)"""
        parts = (weight[part] @ self(z[part]) for part in chunks(slice(0, len(z))))
        return sum(parts, np.zeros(self.size))

    def gradients(self, z: Array, theta: Array) -> Iterator[Floats]:
        """For each column of `theta`, the gradient of φ(z)·θ at each row of `z`."""
        width, placed = z.shape[1], z @ self.metric
        kernel = _kernel(placed, self.landmarks)
        for column in theta.T:
            heights = self.whitening @ column[1 + width :]
            pull = (
                kernel @ (heights[:, None] * self.landmarks) - (kernel @ heights)[:, None] * placed
            )
            yield pull @ self.metric.T * (2 / width) + column[1 : 1 + width] / np.sqrt(width)


def _kernel(z: Floats, landmarks: Floats) -> Floats:
    """exp(−‖z − l‖² / width): two random rows are about e⁻² alike."""
    width = max(z.shape[1], 1)
    exponent = z @ (landmarks.T * (2 / width))
    exponent -= np.einsum("ij,ij->i", z, z)[:, None] / width
    exponent -= np.einsum("ij,ij->i", landmarks, landmarks) / width
    return np.exp(exponent, out=exponent)


def ridge(phi: Floats, targets: Floats, weight: Floats | None, penalty: float) -> Floats:
    """The coefficients of a weighted ridge regression on a `Basis`."""
    weighted = phi.T if weight is None else phi.T * weight
    gram = weighted @ phi + ridge_penalty(phi.shape[1], penalty)
    return np.asarray(np.linalg.solve(gram, weighted @ targets), dtype=np.float64)


def ridge_penalty(size: int, penalty: float) -> Floats:
    """The penalty matrix for a `Basis`, which leaves the constant all but free."""
    return np.diag(np.append(1e-9, np.full(size - 1, penalty)))
