"""From the features of the first state to a few classes of states with like returns."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.features import (
    SAMPLE_ROWS,
    Basis,
    chunks,
    ridge,
    sample_rows,
    standardise,
)
from estimators.nuisance.options import FitOptions

_BUMPS = 64
_PENALTY = 1.0
# A leaf holds at least about this many effective episodes.
_LEAF_EPISODES = 20


class Leaves:
    """For each fold, a tree that is grown on the other folds to predict whether G ≤ m.

    Beside the features it sees ridge predictions of the return's rank and of its spread, so that
    it can cut along a trend that involves many features.
    """

    def __init__(
        self,
        features: Array,
        below: Floats,
        weights: Floats,
        fold: Ints,
        options: FitOptions,
        rng: np.random.Generator,
    ) -> None:
        self.below, self.weights = below, weights
        self.z = standardise(features, rng)
        weighted = np.flatnonzero(weights)
        sample = weighted[sample_rows(len(weighted), SAMPLE_ROWS, rng)]
        self.training = [sample[fold[sample] != own] for own in range(fold.max() + 1)]
        basis = Basis.fit(self.z, _BUMPS if options.features == "kernel" else 0, rng)
        theta = np.hstack([self._ridge(basis, rows) for rows in self.training])
        parts = [basis(self.z[part]) @ theta for part in chunks(slice(0, len(fold)))]
        self.trends = np.concatenate(parts, dtype=np.float32).reshape(len(fold), -1, 2)

    def _effective(self, rows: Ints) -> Floats:
        """The rows' weights, scaled to sum to their effective number."""
        weights = self.weights[rows]
        return np.asarray(weights * (weights.sum() / (weights @ weights or 1)))

    def _ridge(self, basis: Basis, rows: Ints) -> Floats:
        phi, rank = basis(self.z[rows]), self.below[rows].mean(axis=1) - 0.5
        return ridge(phi, np.column_stack([rank, np.abs(rank)]), self._effective(rows), _PENALTY)

    def classes(self, fold: int) -> Ints:
        """Every episode's leaf in the tree that never saw this fold."""
        rows = self.training[fold]
        weights = self._effective(rows)
        effective = weights.sum()
        if effective < 2 * _LEAF_EPISODES:
            return np.zeros(len(self.z), dtype=np.int64)
        tree = DecisionTreeRegressor(
            max_leaf_nodes=int(np.sqrt(effective) / 2),
            min_weight_fraction_leaf=_LEAF_EPISODES / effective,
            # About what the best of many cuts gains from noise alone.
            min_impurity_decrease=1.2 / effective,
            random_state=0,
        )
        inputs = np.hstack([self.trends[:, fold], self.z])
        tree.fit(inputs[rows], self.below[rows], sample_weight=weights)
        return np.asarray(tree.apply(inputs), dtype=np.int64)
