"""Ridge regression on a basis, for all folds at once.

Each class of actions has the shared coefficients plus a penalised departure of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.nuisance.features.basis import Basis, ridge_penalty
from estimators.nuisance.rows import chunks
from estimators.nuisance.values.inputs import Inputs
from estimators.runner import Runner

PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e5)


class Penalty(NamedTuple):
    shared: float = 1.0
    action: float = 10.0


def _others(own: Floats) -> Floats:
    """For each fold, on the first axis, the total over the other folds."""
    return np.asarray(own.sum(axis=0) - own)


class Regression:
    """Sums over some rows, within each fold and class: shape (folds, classes, features, …)."""

    def __init__(self, inputs: Inputs, basis: Basis, rows: slice, runner: Runner) -> None:
        self.inputs, self.basis, self.first = inputs, basis, rows.start
        cell = inputs.steps.fold[rows] * inputs.classes + inputs.action[rows]
        order = rows.start + np.argsort(cell, kind="stable")
        self.blocks = [
            (divmod(index, inputs.classes), group[part])
            for index, group in enumerate(np.split(order, np.cumsum(np.bincount(cell))[:-1]))
            for part in chunks(slice(0, len(group)))
        ]
        self.own_gram = self._zeros(basis.size)
        for place, _, phi, weighted in self.read(runner):
            self.own_gram[place] += weighted.T @ phi
        self.gram = _others(self.own_gram)

    def _zeros(self, columns: int) -> Floats:
        return np.zeros((self.inputs.steps.folds, self.inputs.classes, self.basis.size, columns))

    def read(self, runner: Runner) -> Iterator[tuple[tuple[int, int], Ints, Floats, Floats]]:
        """Features are made anew for each pass: kept, they would outweigh the log many times."""
        weight = self.inputs.weight
        for done, (place, rows) in enumerate(self.blocks):
            runner.progress(done / len(self.blocks))
            phi = self.basis(self.inputs.logged[rows])
            yield place, rows, phi, phi if weight is None else phi * weight[rows, None]

    def moments(self, targets: Floats, runner: Runner) -> Floats:
        """`targets` has a row for each of the regression's rows, and any number of columns."""
        moments = self._zeros(targets.shape[1])
        for place, rows, _, weighted in self.read(runner):
            moments[place] += weighted.T @ targets[rows - self.first]
        return moments

    def backup_moments(self, reward: Floats, gamma: float, runner: Runner) -> Floats:
        """Column 0 is for the reward, and the rest for the next row's discounted features."""
        steps, moments = self.inputs.steps, self._zeros(1 + self.basis.size)
        for place, rows, _, weighted in self.read(runner):
            later = self.basis(self.inputs.target[steps.successor[rows]])
            later[~steps.continues[rows]] = 0
            moments[place][:, 0] += reward[rows] @ weighted
            moments[place][:, 1:] += gamma * (weighted.T @ later)
        return moments

    def solve(self, moments: Floats, penalty: Penalty) -> Floats:
        """Each fold's and class's coefficients, learned from the other folds' `moments`."""
        size, moments = self.basis.size, _others(moments)
        pooled = self.gram.sum(axis=1, keepdims=True)
        # Heavy weights on few rows would round a fixed penalty away.
        floor = 1e-13 * pooled.max() * np.eye(size)
        pooled += ridge_penalty(size, penalty.shared) + floor
        theta = np.linalg.solve(pooled, moments.sum(axis=1, keepdims=True))
        if self.inputs.classes > 1:
            own = self.gram + penalty.action * np.eye(size)
            theta = theta + np.linalg.solve(own, moments - self.gram @ theta)
        return np.asarray(theta, dtype=np.float64)

    def choose(self, moments: Floats) -> Penalty:
        """The penalties that best predict held-out targets, chosen one after the other."""

        def error(penalty: Penalty) -> float:
            theta = self.solve(moments, penalty)
            return float(np.sum(theta * (self.own_gram @ theta - 2 * moments)))

        best = min((Penalty(shared, PENALTIES[-1]) for shared in PENALTIES), key=error)
        if self.inputs.classes == 1:
            return best
        return min((best._replace(action=action) for action in PENALTIES), key=error)
