"""From the features of the first state to a few classes of states with like returns."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from estimators.arrays import Floats, Ints, stream
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.features.basis import Basis, ridge
from estimators.nuisance.features.scaling import SAMPLE_ROWS, standardise
from estimators.nuisance.return_model.cells import fit_cells
from estimators.nuisance.return_model.task import ReturnTask, ScoredModel
from estimators.nuisance.rows import sample_rows
from estimators.runner import Runner

_N_LANDMARKS = 64
_PENALTY = 1.0
# A leaf holds at least about this many effective episodes.
_LEAF_EPISODES = 20


def learn(task: ReturnTask, runner: Runner) -> Fitted[ScoredModel]:
    model, details = fit_cells(task, _Leaves(task).classes, runner)
    return Fitted(model, "tree", f"weighted returns by leaf{details}")


class _Leaves:
    """For each fold, a tree that is grown on the other folds to predict whether G ≤ m.

    Beside the features it sees ridge predictions of the return's rank and of its spread, so that
    it can cut along a trend that involves many features.
    """

    def __init__(self, task: ReturnTask) -> None:
        self.below, self.weights = task.below, task.weights
        fold, rng = task.folds.of_episode, stream(task.folds.seed, "returns")
        features = task.log.need("state_features", "fitting")
        self.z = standardise(features[task.log.episodes.starts], rng)
        weighted = np.flatnonzero(self.weights)
        sample = weighted[sample_rows(len(weighted), SAMPLE_ROWS, rng)]
        self.training = [sample[fold[sample] != own] for own in range(fold.max() + 1)]
        basis = Basis.fit(self.z, task.folds.n_landmarks(_N_LANDMARKS), rng)
        theta = np.hstack([self._ridge(basis, rows) for rows in self.training])
        self.trends = basis.times(self.z, theta).astype(np.float32).reshape(len(fold), -1, 2)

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
