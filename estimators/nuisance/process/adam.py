"""A perceptron with two hidden layers, trained by Adam (Kingma and Ba, 2015).

scikit-learn's `MLPRegressor` takes half as long again for the same fit, and four fits are made.
"""

from itertools import pairwise

import numpy as np

from estimators.arrays import Array

WIDTH = 96
MOMENTUM, SMOOTHING = 0.9, 0.99

Layers = list[tuple[Array, Array]]


def activations(layers: Layers, x: Array) -> list[Array]:
    """The inputs, and the rectified output of each of these layers."""
    made = [x]
    for matrix, bias in layers:
        units = made[-1] @ matrix
        units += bias
        made.append(np.maximum(units, 0, out=units))
    return made


class Perceptron:
    """All its numbers lie in one vector, so that an update is a few operations on that."""

    def __init__(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> None:
        self.shapes = list(pairwise((n_inputs, WIDTH, WIDTH, n_outputs)))
        size = sum((rows + 1) * columns for rows, columns in self.shapes)
        self.numbers, self.gradient, self.mean, self.square = np.zeros((4, size), np.float32)
        self.layers, self.slopes = self.split(self.numbers), self.split(self.gradient)
        self.updates = 0
        for layer, shape in zip(self.layers, self.shapes, strict=True):
            for part in layer:  # Glorot and Bengio, 2010
                part[:] = rng.uniform(-1, 1, part.shape) * np.sqrt(6 / sum(shape))

    def split(self, numbers: Array) -> Layers:
        ends = np.cumsum([(rows + 1) * columns for rows, columns in self.shapes])
        blocks = (
            x.reshape(-1, n)
            for x, (_, n) in zip(np.split(numbers, ends[:-1]), self.shapes, strict=True)
        )
        return [(block[:-1], block[-1]) for block in blocks]

    def errors(self, x: Array, y: Array) -> tuple[list[Array], Array]:
        *hidden, (matrix, bias) = self.layers
        made = activations(hidden, x)
        return made, made[-1] @ matrix + bias - y

    def update(self, x: Array, y: Array, rate: float) -> None:
        """One step down the squared error of a batch."""
        made, error = self.errors(x, y)
        for depth in reversed(range(len(made))):
            np.matmul(made[depth].T, error, out=self.slopes[depth][0])
            np.einsum("ij->j", error, out=self.slopes[depth][1])
            if depth:
                error = error @ self.layers[depth][0].T
                error *= made[depth] > 0
        self.updates += 1
        # The constant keeps an idle unit's averages from fading into slow subnormal numbers.
        self.gradient += 1e-12
        self.mean += (1 - MOMENTUM) * (self.gradient - self.mean)
        self.square += (1 - SMOOTHING) * (self.gradient**2 - self.square)
        rate *= (1 - SMOOTHING**self.updates) ** 0.5 / (1 - MOMENTUM**self.updates)
        self.numbers -= rate * self.mean / (np.sqrt(self.square) + 1e-6)
