"""A perceptron with two hidden layers, trained by Adam (Kingma and Ba, 2015).

scikit-learn's `MLPRegressor` takes half as long again for the same fit, and four fits are made.
"""

from itertools import pairwise

import numpy as np

from estimators.arrays import Array

WIDTH = 96
MOMENTUM, SMOOTHING = 0.9, 0.99
# The most rows that pass through the layers at once, so that their units stay in the cache.
BLOCK = 1024
# NumPy's maximum with an array takes a quarter of the time of that with a number.
_ZEROS = np.zeros((BLOCK, WIDTH + 1), np.float32)

# A layer is a matrix whose last row is the bias, so the last column of its input holds 1.
Layers = list[Array]


def with_one(x: Array) -> Array:
    return np.hstack([x, np.ones((len(x), 1))], dtype=np.float32)


def activations(layers: Layers, x: Array) -> list[Array]:
    """The inputs, and the rectified output of each of these layers, for one block of rows."""
    made = [x]
    for layer in layers:
        units = np.empty((len(x), WIDTH + 1), np.float32)
        np.matmul(made[-1], layer, out=units[:, :-1])
        units[:, -1] = 1
        made.append(np.maximum(units, _ZEROS[: len(x)], out=units))
    return made


class Perceptron:
    """All its numbers lie in one vector, so that an update is a few operations on that."""

    def __init__(self, n_inputs: int, n_outputs: int, rng: np.random.Generator) -> None:
        self.shapes = list(pairwise((n_inputs, WIDTH, WIDTH, n_outputs)))
        size = sum((rows + 1) * columns for rows, columns in self.shapes)
        self.numbers, self.gradient, self.mean, self.square = np.zeros((4, size), np.float32)
        self.layers, self.slopes = self.split(self.numbers), self.split(self.gradient)
        self.updates = 0
        for layer, shape in zip(self.layers, self.shapes, strict=True):  # Glorot and Bengio, 2010
            layer[:] = rng.uniform(-1, 1, layer.shape) * np.sqrt(6 / sum(shape))

    def split(self, numbers: Array) -> Layers:
        ends = np.cumsum([(rows + 1) * columns for rows, columns in self.shapes])
        parts = zip(np.split(numbers, ends[:-1]), self.shapes, strict=True)
        return [part.reshape(-1, columns) for part, (_, columns) in parts]

    def errors(self, x: Array, y: Array) -> tuple[list[Array], Array]:
        made = activations(self.layers[:-1], x)
        return made, made[-1] @ self.layers[-1] - y

    def update(self, x: Array, y: Array, rate: float) -> None:
        """One step down the squared error of a batch."""
        made, error = self.errors(x, y)
        for depth in reversed(range(len(made))):
            np.matmul(made[depth].T, error, out=self.slopes[depth])
            if depth:
                error = error @ self.layers[depth][:-1].T
                error *= (made[depth] > 0)[:, :-1]
        self.updates += 1
        self._descend(rate * (1 - SMOOTHING**self.updates) ** 0.5 / (1 - MOMENTUM**self.updates))

    def _descend(self, rate: float) -> None:
        """`mean` and `square` are fading sums, which take fewer passes than averages."""
        gradient, root = self.gradient, (1 - SMOOTHING) ** 0.5
        # The constant keeps an idle unit's sums from fading into slow subnormal numbers.
        gradient += 1e-12
        self.mean *= MOMENTUM
        self.mean += gradient
        self.square *= SMOOTHING
        self.square += np.square(gradient, out=gradient)
        move = np.sqrt(self.square, out=gradient)
        move += 1e-6 / root
        np.divide(self.mean, move, out=move)
        move *= rate * (1 - MOMENTUM) / root
        self.numbers -= move
