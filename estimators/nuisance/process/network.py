"""A small neural network whose last layer is refitted by ridge regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.neural_network import MLPRegressor

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.features.basis import ridge_penalty
from estimators.nuisance.rows import chunks, sample_rows
from estimators.runner import Runner

WIDTH, BATCH, RATE = 96, 256, 5e-3
MOST_UPDATES, MOST_EPOCHS, STAGES = 2400, 100, 8
VALIDATION_ROWS = 10_000
PENALTIES = 10.0 ** np.arange(-5, 5)

Layers = list[tuple[Array, Array]]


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
    """Adam, at a rate that falls stage by stage. The stage of least error on `others` is kept."""
    model = MLPRegressor(
        hidden_layer_sizes=(WIDTH, WIDTH),
        alpha=1e-5,
        max_iter=1,
        shuffle=False,
        warm_start=True,
        random_state=int(rng.integers(2**31)),
    )
    size = max(min(MOST_UPDATES * BATCH, MOST_EPOCHS * len(training)) // STAGES, BATCH)
    chances, best = weight[training] / weight[training].sum(), (np.inf, Layers())
    y = y.astype(np.float32)
    for stage in range(STAGES):
        runner.progress(stage / STAGES)
        rows = rng.choice(training, size, p=chances)
        model.set_params(batch_size=BATCH, learning_rate_init=RATE * (1 - stage / STAGES) ** 2)
        model.fit(x[rows], y[rows].squeeze())
        errors = model.predict(x[others]).reshape(len(others), -1) - y[others]
        if (error := weight[others] @ np.sum(errors**2, axis=1)) < best[0]:
            layers = zip(model.coefs_[:-1], model.intercepts_, strict=False)
            best = error, [(matrix.copy(), bias.copy()) for matrix, bias in layers]
    return best[1]


def _features(hidden: Layers, x: Array) -> Floats:
    """A 1, the inputs and the last hidden layer."""
    units = x
    for matrix, bias in hidden:
        units = np.maximum(units @ matrix + bias, 0)
    return np.hstack([np.ones((len(x), 1)), x, units])


def _sums(hidden: Layers, x: Array, y: Array, weight: Floats, rows: Ints) -> tuple[Floats, Floats]:
    gram, moments = np.zeros((2, 1))
    for part in chunks(slice(0, len(rows))):
        some = rows[part]
        root = np.sqrt(weight[some, None])
        phi = _features(hidden, x[some]) * root
        gram, moments = gram + phi.T @ phi, moments + phi.T @ (y[some] * root)
    return np.asarray(gram), np.asarray(moments)
