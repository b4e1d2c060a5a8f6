"""Logged rows like a given one: those in its leaf of a regression tree (Meinshausen, 2006)."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.rows import Lottery, sample_rows

# Fewer rows shape a tree whose inputs times its outputs are more than so many.
SHAPING_ROWS, MOST_PRODUCTS = 20_000, 250
# Of outputs near 1. Without it, rounding splits equal outputs, a leaf at a time, thousands deep.
LEAST_GAIN = 1e-12


class Neighbours:
    """A sample of the rows shapes the tree, with as many again of any that are `rare`. All of them
    then fill its leaves.
    """

    def __init__(
        self,
        x: Array,
        y: Array,
        weight: Floats,
        rows: Ints,
        leaf: int,
        rng: np.random.Generator,
        rare: Array | None = None,
    ) -> None:
        most = max(int(SHAPING_ROWS * min(MOST_PRODUCTS / (x.shape[1] * y.shape[1]), 1)), 1000)
        shaping, mass = [], []
        for part in [rows] if rare is None else (rows[rare[rows]], rows[~rare[rows]]):
            shaping.append(part[sample_rows(len(part), most, rng)])
            mass.append(weight[shaping[-1]] * len(part) / max(len(shaping[-1]), 1))
        some, seed = np.concatenate(shaping), int(rng.integers(2**31))
        tree = DecisionTreeRegressor(
            min_samples_leaf=leaf, min_impurity_decrease=LEAST_GAIN, random_state=seed
        )
        self.tree = tree.fit(x[some], y[some], np.concatenate(mass)).tree_
        leaves = self._leaves(x[rows])
        self.lottery = Lottery(rows[np.argsort(leaves, kind="stable")], weight)
        self.total = np.bincount(leaves, weight[rows])
        self.before = np.cumsum(self.total) - self.total

    def _leaves(self, x: Array) -> Ints:
        return np.asarray(self.tree.apply(np.ascontiguousarray(x, np.float32)))

    def draw(self, x: Array, rng: np.random.Generator) -> Ints:
        """One row for each of `x`, in proportion to the weights."""
        leaves = self._leaves(x)
        return self.lottery.at(self.before[leaves] + rng.random(len(x)) * self.total[leaves])
