"""Ridge regression on a basis, for all folds at once.

Each class of actions has the shared coefficients plus a penalised departure of its own.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.features.basis import Basis, ridge_penalty
from estimators.nuisance.rows import CHUNK_ROWS, chunks
from estimators.nuisance.values.inputs import Inputs
from estimators.runner import Runner

PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e5)
# In a block of rows: enough for a fast product, and few enough for the cache.
ROWS_PER_CLASS = 512


class Penalty(NamedTuple):
    shared: float = 1.0
    action: float = 10.0


def _others(own: Floats) -> Floats:
    """For each fold, on the first axis, the total over the other folds."""
    return np.asarray(own.sum(axis=0) - own)


def backed_up(backup: Floats, v: Floats) -> Floats:
    """Q̂'s coefficients, shape (folds, classes, features), from those of the next step's V̂."""
    return np.asarray(backup[..., 0] + (backup[..., 1:] @ v.T[:, None, :, None])[..., 0])


class Regression:
    """Sums over some rows, within each fold and class: shape (folds, classes, features, …).

    Features are made anew for each pass: kept, they would outweigh the log many times.
    """

    def __init__(
        self,
        inputs: Inputs,
        basis: Basis,
        rows: slice,
        targets: Floats,
        runner: Runner,
        gamma: float | None = None,
    ) -> None:
        """`moments` has a column for each of `targets`, whose rows are `rows`; and with `gamma`,
        one for each discounted feature of the next row.
        """
        self.inputs, self.basis, self.rows = inputs, basis, rows
        steps, width = inputs.steps, targets.shape[1]
        self.own_gram = self._zeros(basis.size)
        self.moments = self._zeros(width + basis.size * (gamma is not None))
        for fold, some in self._blocks(runner):
            if gamma is None:
                phi = basis(inputs.logged[some])
            else:
                phi, later = self._with_next(some)
            for action, own in self._classes(some):
                chosen, root = some[own], self._root(some[own])
                rooted, moments = phi[own] * root, self.moments[fold, action]
                self.own_gram[fold, action] += rooted.T @ rooted
                moments[:, :width] += rooted.T @ (targets[chosen - rows.start] * root)
                if gamma is not None:
                    rooted *= gamma * root * steps.continues[chosen, None]
                    moments[:, width:] += rooted.T @ phi[later[own]]
        self.gram = _others(self.own_gram)

    def _zeros(self, columns: int) -> Floats:
        return np.zeros((self.inputs.steps.folds, self.inputs.classes, self.basis.size, columns))

    def _root(self, rows: Ints) -> Floats:
        weight = self.inputs.weight
        return np.ones((1, 1)) if weight is None else np.sqrt(weight[rows, None])

    def _blocks(self, runner: Runner) -> Iterator[tuple[int, Ints]]:
        """Rows of one fold, episode by episode, so that most rows' successors are among them."""
        steps = self.inputs.steps
        rows = self.rows.start + np.argsort(steps.rows[self.rows], kind="stable")
        for fold in range(steps.folds):
            own = rows[steps.fold[rows] == fold]
            for part in chunks(len(own), min(ROWS_PER_CLASS * self.inputs.classes, CHUNK_ROWS)):
                runner.progress((fold + part.start / len(own)) / steps.folds)
                yield fold, own[part]

    def _classes(self, rows: Ints) -> Iterator[tuple[int, Ints]]:
        """Each class that these rows hold, and its places among them."""
        action = self.inputs.action[rows]
        for index in np.flatnonzero(np.bincount(action)):
            yield int(index), np.flatnonzero(action == index)

    def _with_next(self, rows: Ints) -> tuple[Floats, Ints]:
        """Features that start with those of `rows`, and where among them each successor's are."""
        inputs, after = self.inputs, self.inputs.steps.successor[rows]
        made = (after == np.roll(rows, -1)) & (inputs.target is inputs.logged)
        phi = self.basis(np.vstack([inputs.logged[rows], inputs.target[after[~made]]]))
        following = np.arange(1, len(rows) + 1) % len(rows)
        return phi, np.where(made, following, len(rows) + np.cumsum(~made) - 1)

    def moments_of(self, targets: Floats, runner: Runner) -> Floats:
        """For other targets, in one column."""
        inputs, moments = self.inputs, self._zeros(1)
        for fold, rows in self._blocks(runner):
            weighted = np.zeros((len(rows), inputs.classes))
            values = targets[rows - self.rows.start] * self._root(rows)[:, 0] ** 2
            weighted[np.arange(len(rows)), inputs.action[rows]] = values
            moments[fold, ..., 0] += self.basis.total(inputs.logged[rows], weighted).T
        return moments

    def predict(self, z: Array, theta: Floats, runner: Runner) -> Floats:
        """At each row of `z`, by its fold's and class's coefficients. `theta` has the shape
        (folds, classes, features, columns).
        """
        values = np.zeros((len(z), theta.shape[-1]))
        for fold, rows in self._blocks(runner):
            flat = np.hstack(list(theta[fold]))
            by_class = self.basis.times(z[rows], flat).reshape(len(rows), self.inputs.classes, -1)
            values[rows] = by_class[np.arange(len(rows)), self.inputs.action[rows]]
        return values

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
