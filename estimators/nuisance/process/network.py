"""A small neural network whose last layer is refitted by ridge regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.features.basis import ridge_penalty
from estimators.nuisance.process.adam import Layers, Perceptron, activations
from estimators.nuisance.rows import chunks, sample_rows
from estimators.runner import Runner

BATCH, RATE = 256, 5e-3
MOST_UPDATES, MOST_EPOCHS, STAGES = 2400, 100, 8
VALIDATION_ROWS = 10_000
PENALTIES = 10.0 ** np.arange(-5, 5)


@dataclass(frozen=True, eq=False)
class Network:
    hidden: Layers
    head: Floats

    @classmethod
    def fit(
        cls,
        x: Array,
        y: Array,
        weight: Floats,
        split: tuple[Ints, Ints],
        rng: np.random.Generator,
        runner: Runner,
    ) -> Self:
        """It learns from the first rows of `split`. The others stop it and set its penalties."""
        training, others = split
        others = others[sample_rows(len(others), VALIDATION_ROWS, rng)]
        hidden = _train(x, y, weight, training, others, rng, runner)
        (gram, moments), (own_gram, own) = (
            _sums(hidden, x, y, weight, r) for r in (training, others)
        )
        heads = np.array(
            [np.linalg.solve(gram + ridge_penalty(len(gram), p), moments) for p in PENALTIES]
        )
        best = np.sum(heads * (own_gram @ heads - 2 * own), axis=1).argmin(axis=0)
        return cls(hidden, heads[best, :, np.arange(len(best))].T)

    def __call__(self, x: Array) -> Floats:
        parts = [_features(self.hidden, x[part]) @ self.head for part in chunks(slice(0, len(x)))]
        return np.concatenate(parts)


def _train(
    x: Array,
    y: Array,
    weight: Floats,
    training: Ints,
    others: Ints,
    rng: np.random.Generator,
    runner: Runner,
) -> Layers:
    """The rate falls stage by stage. The stage of least error on `others` is kept."""
    y, model = y.astype(np.float32), Perceptron(x.shape[1], y.shape[1], rng)
    updates = max(min(MOST_UPDATES, MOST_EPOCHS * len(training) // BATCH) // STAGES, 1)
    chances, best = weight[training] / weight[training].sum(), (np.inf, model.numbers)
    for stage in range(STAGES):
        runner.progress(stage / STAGES)
        for rows in rng.choice(training, (updates, BATCH), p=chances):
            model.update(x[rows], y[rows], RATE * (1 - stage / STAGES) ** 2)
        errors = model.errors(x[others], y[others])[1]
        if (error := weight[others] @ np.sum(errors**2, axis=1)) < best[0]:
            best = error, model.numbers.copy()
    return model.split(best[1])[:-1]


def _features(hidden: Layers, x: Array) -> Floats:
    """A 1, the inputs and the last hidden layer."""
    return np.hstack([np.ones((len(x), 1)), x, activations(hidden, x)[-1]])


def _sums(hidden: Layers, x: Array, y: Array, weight: Floats, rows: Ints) -> tuple[Floats, Floats]:
    gram, moments = np.zeros((2, 1))
    for part in chunks(slice(0, len(rows))):
        some = rows[part]
        root = np.sqrt(weight[some, None])
        phi = _features(hidden, x[some]) * root
        gram, moments = gram + phi.T @ phi, moments + phi.T @ (y[some] * root)
    return np.asarray(gram), np.asarray(moments)
