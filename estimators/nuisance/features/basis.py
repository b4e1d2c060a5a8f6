"""Linear and kernel features of standardised inputs, and ridge regression on them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats
from estimators.caching import cached
from estimators.nuisance.rows import chunks, sample_rows

# So many rows of the kernel stay in the cache.
BLOCK = 512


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
        strengths, directions = np.linalg.eigh(_kernel(landmarks, _exponents(landmarks)))
        kept = strengths > 1e-6
        return cls(metric, landmarks, directions[:, kept] / np.sqrt(strengths[kept]))

    @property
    def size(self) -> int:
        return int(1 + len(self.metric) + self.whitening.shape[1])

    @cached
    def _exponents(self) -> Floats:
        return _exponents(self.landmarks)

    def _parts(self, z: Array) -> Iterator[tuple[slice, Floats, Floats]]:
        """Blocks of rows, with their linear features and their kernel before whitening."""
        for part in chunks(len(z), BLOCK):
            linear = z[part] / np.sqrt(max(z.shape[1], 1))
            yield part, linear, _kernel(z[part] @ self.metric, self._exponents)

    def __call__(self, z: Array) -> Floats:
        phi, edge = np.empty((len(z), self.size)), 1 + z.shape[1]
        for part, linear, kernel in self._parts(z):
            phi[part, 0], phi[part, 1:edge] = 1, linear
            np.matmul(kernel, self.whitening, out=phi[part, edge:])
        return phi

    def times(self, z: Array, theta: Floats) -> Floats:
        """φ(z) θ. Whitening θ in place of each row saves most of the work."""
        values, edge = np.empty((len(z), *theta.shape[1:])), 1 + z.shape[1]
        heights = self.whitening @ theta[edge:]
        for part, linear, kernel in self._parts(z):
            values[part] = theta[0] + linear @ theta[1:edge] + kernel @ heights
        return values

    def total(self, z: Array, weight: Floats) -> Floats:
        """Σ weight · φ(z), which has a column for each column of `weight`."""
        total, edge = np.zeros((self.size, *weight.shape[1:])), 1 + z.shape[1]
        heights = np.zeros((len(self.landmarks), *weight.shape[1:]))
        for part, linear, kernel in self._parts(z):
            total[1:edge] += linear.T @ weight[part]
            heights += kernel.T @ weight[part]
        total[0], total[edge:] = weight.sum(axis=0), self.whitening.T @ heights
        return total

    def gradients(self, z: Array, theta: Array) -> Iterator[Floats]:
        """For each column of `theta`, the gradient of φ(z)·θ at each row of `z`."""
        width, placed = z.shape[1], z @ self.metric
        kernel = _kernel(placed, self._exponents)
        marks = np.column_stack([self.landmarks, np.ones(len(self.landmarks))])
        for column in theta.T:
            sums = kernel @ (marks * (self.whitening @ column[1 + width :])[:, None])
            pull = sums[:, :-1] - sums[:, -1:] * placed
            yield pull @ self.metric.T * (2 / width) + column[1 : 1 + width] / np.sqrt(width)


def _exponents(landmarks: Floats) -> Floats:
    """The matrix from (z, ‖z‖², 1) to −‖z − l‖² / width for each landmark l."""
    squares = np.einsum("ij,ij->i", landmarks, landmarks)
    rows = [2 * landmarks.T, -np.ones(len(landmarks)), -squares]
    return np.vstack(rows) / max(landmarks.shape[1], 1)


def _kernel(z: Floats, exponents: Floats) -> Floats:
    """exp(−‖z − l‖² / width): two random rows are about e⁻² alike."""
    terms = np.ones((len(z), len(exponents)))
    terms[:, :-2], terms[:, -2] = z, np.einsum("ij,ij->i", z, z)
    exponent = terms @ exponents
    return np.exp(exponent, out=exponent)


def ridge(phi: Floats, targets: Floats, weight: Floats | None, penalty: float) -> Floats:
    """The coefficients of a weighted ridge regression on a `Basis`."""
    weighted = phi.T if weight is None else phi.T * weight
    gram = weighted @ phi + ridge_penalty(phi.shape[1], penalty)
    return np.asarray(np.linalg.solve(gram, weighted @ targets), dtype=np.float64)


def ridge_penalty(size: int, penalty: float) -> Floats:
    """The penalty matrix for a `Basis`, which leaves the constant all but free."""
    return np.diag(np.append(1e-9, np.full(size - 1, penalty)))
