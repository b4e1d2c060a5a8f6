"""A small neural network whose last layer is refitted by ridge regression."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.features.basis import ridge_penalty
from estimators.nuisance.process.adam import BLOCK, Layers, Perceptron, activations, with_one
from estimators.nuisance.rows import Lottery, chunks, sample_rows
from estimators.runner import Runner

BATCH, RATE = 256, 5e-3
MOST_UPDATES, MOST_EPOCHS, STAGES = 2400, 100, 8
VALIDATION_ROWS = 10_000
PENALTIES = 10.0 ** np.arange(-5, 5)


@dataclass(frozen=True, eq=False)
class Network:
    """`head` weighs the inputs and the last hidden layer."""

    hidden: Layers
    head: Array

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
        (training, others), x = split, with_one(x)
        others = others[sample_rows(len(others), VALIDATION_ROWS, rng)]
        hidden = _train(x, y, weight, training, others, rng, runner)
        (gram, moments), (own_gram, own) = (
            _sums(hidden, x, y, weight, r) for r in (training, others)
        )
        heads = np.array(
            [np.linalg.solve(gram + ridge_penalty(len(gram), p), moments) for p in PENALTIES]
        )
        best = np.sum(heads * (own_gram @ heads - 2 * own), axis=1).argmin(axis=0)
        head = heads[best, :, np.arange(len(best))].T
        return cls(hidden, np.ascontiguousarray(head, np.float32))

    def __call__(self, x: Array) -> Floats:
        outputs, width = np.empty((len(x), self.head.shape[1])), x.shape[1]
        for part in chunks(len(x), BLOCK):
            inputs = with_one(x[part])
            units = activations(self.hidden, inputs)[-1][:, :-1]
            linear = inputs[:, :-1] @ self.head[1 : 1 + width] + self.head[0]
            outputs[part] = linear + units @ self.head[1 + width :]
        return outputs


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
    y, model = y.astype(np.float32), Perceptron(x.shape[1] - 1, y.shape[1], rng)
    updates = max(min(MOST_UPDATES, MOST_EPOCHS * len(training) // BATCH) // STAGES, 1)
    lottery, best = Lottery(training, weight), (np.inf, model.numbers)
    for stage in range(STAGES):
        runner.progress(stage / STAGES)
        for rows in lottery.at(rng.random((updates, BATCH)) * lottery.ends[-1]):
            inputs, outputs = x.take(rows, axis=0), y.take(rows, axis=0)
            model.update(inputs, outputs, RATE * (1 - stage / STAGES) ** 2)
        blocks = (others[part] for part in chunks(len(others), BLOCK))
        error = sum(
            np.sum(weight[rows] @ model.errors(x[rows], y[rows])[1] ** 2) for rows in blocks
        )
        if error < best[0]:
            best = error, model.numbers.copy()
    return model.split(best[1])[:-1]


def _sums(hidden: Layers, x: Array, y: Array, weight: Floats, rows: Ints) -> tuple[Floats, Floats]:
    """Of the regression on a 1, the inputs and the last hidden layer."""
    gram, moments = np.zeros((2, 1))
    for part in chunks(len(rows), BLOCK):
        some = rows[part]
        root = np.sqrt(weight[some, None])
        inputs, *_, units = activations(hidden, x[some])
        phi = np.hstack([inputs[:, -1:], inputs[:, :-1], units[:, :-1]], dtype=np.float64)
        phi *= root
        gram, moments = gram + phi.T @ phi, moments + phi.T @ (y[some] * root)
    return np.asarray(gram), np.asarray(moments)
