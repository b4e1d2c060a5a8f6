"""How a model on features sees the logged action and the target's."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.caching import cached
from estimators.data.checks import ROUNDING
from estimators.data.policy import Listed
from estimators.nuisance.folds import Folds
from estimators.nuisance.rows import MAX_CLASSES, action_classes
from estimators.nuisance.steps import Steps

# Each class keeps a few square matrices for each fold. This bounds the cells in one set of them.
MAX_CELLS = 5_000_000
FEW_CLASSES = 12
LANDMARKS_FOR_FEW, LANDMARKS_FOR_MANY = 96, 32


@dataclass(frozen=True, eq=False)
class Inputs:
    """Q̂ is read at (`logged`, `action`), and V̂ at `target`, averaged over `policy`.

    Discrete actions fall in classes, with a model each. A continuous action is one more input.
    Where the target is known only by its probability of the logged action, V̂ could not be summed
    from Q̂: the model then ignores the action, and learns from rows weighted by their ratios.
    """

    steps: Steps
    logged: Array
    target: Array
    action: Ints
    common: Ints | None = None
    ratio: Floats | None = None
    # What each row counts for before its ratio, if not its sample weight.
    counted: Floats | None = None

    @cached
    def weight(self) -> Floats | None:
        """What each row counts for in a regression; None if all count alike."""
        if self.counted is None and not self.steps.log.design.weighted:
            return self.ratio
        counted = self.steps.weight if self.counted is None else self.counted
        return counted if self.ratio is None else counted * self.ratio

    @property
    def classes(self) -> int:
        return 1 if self.common is None else len(self.common) + 1

    @property
    def n_landmarks(self) -> int:
        """How many kernel features to use: each class keeps matrices of that size squared."""
        return LANDMARKS_FOR_FEW if self.classes <= FEW_CLASSES else LANDMARKS_FOR_MANY

    def policy(self, rows: slice | Ints) -> Floats:
        """The target's probability of each class, shape (rows, classes)."""
        policy, in_log = self.steps.policy, self.steps.rows[rows]
        if self.common is None or not isinstance(policy, Listed):
            return np.ones((len(in_log), 1))
        listed = policy.probs(in_log, self.common)
        rest = 1 - listed.sum(axis=1)
        return np.column_stack([listed, np.where(rest > ROUNDING, rest, 0)])


def make_inputs(folds: Folds) -> Inputs:
    steps, z = folds.steps, folds.features
    log, single = steps.log, np.zeros(steps.size, dtype=np.int64)
    if not (steps.policy.deterministic or isinstance(steps.policy, Listed)):
        return Inputs(steps, z, z, single, ratio=steps.ratio)
    action = log.need("action", "value predictions")
    if not log.continuous:
        common, classes = discrete_classes(folds)
        return Inputs(steps, z, z, classes, common)
    scaler, chosen = folds.action_scaler, steps.policy.column
    logged, target = (with_action(z, scaler.transform(a, steps.rows)) for a in (action, chosen))
    return Inputs(steps, logged, target, single)


def discrete_classes(folds: Folds) -> tuple[Ints, Ints]:
    """The actions that get a class of their own, and each row's class."""
    steps, width = folds.steps, folds.features.shape[1]
    room = MAX_CELLS // (steps.folds * (width + LANDMARKS_FOR_MANY) ** 2)
    return action_classes(steps.log.need("action", "fitting")[steps.rows], min(room, MAX_CLASSES))


def with_action(z: Array, action: Array) -> Array:
    """The state, the action, its square, and as many of their products as stay cheap."""
    products = z[:, : 48 // max(action.shape[1], 1), None] * action[:, None, :]
    # Halved, so that the products do not outweigh the plain columns in the kernel's distances.
    return np.hstack([z, action, (action * action - 1) / 2, products.reshape(len(z), -1) / 2])
