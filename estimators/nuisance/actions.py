"""How a model on features sees the logged action and the target's."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Array, Floats, Ints, encode
from estimators.caching import cached
from estimators.data.checks import ROUNDING
from estimators.data.policy import Listed
from estimators.nuisance.features import Scaler
from estimators.nuisance.steps import Steps

MAX_CLASSES = 100
# Each class keeps a few square matrices for each fold. This bounds the cells in one set of them.
MAX_CELLS = 5_000_000
FEW_CLASSES = 12
BUMPS_FOR_FEW, BUMPS_FOR_MANY = 96, 32


def action_classes(action: Array, most: int = MAX_CLASSES) -> tuple[Ints, Ints]:
    """The commonest actions, sorted, and each row's place among them; the rest come last."""
    tried = encode(action.astype(np.int64))
    common = np.sort(np.argsort(-np.bincount(tried.codes), kind="stable")[: most - 1])
    return tried.labels[common], _classify(tried.labels[common], action)


def _classify(common: Ints, action: Array) -> Ints:
    return np.where(np.isin(action, common), np.searchsorted(common, action), len(common))


@dataclass(frozen=True, eq=False)
class Design:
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

    @cached
    def weight(self) -> Floats | None:
        """What each row counts for in a regression; None if all count alike."""
        if not self.steps.log.design.weighted:
            return self.ratio
        return self.steps.weight if self.ratio is None else self.steps.weight * self.ratio

    @property
    def classes(self) -> int:
        return 1 if self.common is None else len(self.common) + 1

    @property
    def bumps(self) -> int:
        """How many kernel features to use: each class keeps matrices of that size squared."""
        return BUMPS_FOR_FEW if self.classes <= FEW_CLASSES else BUMPS_FOR_MANY

    def policy(self, rows: slice | Ints) -> Floats:
        """The target's probability of each class, shape (rows, classes)."""
        policy, in_log = self.steps.policy, self.steps.rows[rows]
        if self.common is None or not isinstance(policy, Listed):
            return np.ones((len(in_log), 1))
        listed = policy.probs(in_log, self.common)
        rest = 1 - listed.sum(axis=1)
        return np.column_stack([listed, np.where(rest > ROUNDING, rest, 0)])


def make_design(steps: Steps, z: Array, rng: np.random.Generator) -> Design:
    log, single = steps.log, np.zeros(steps.size, dtype=np.int64)
    if not (steps.policy.deterministic or isinstance(steps.policy, Listed)):
        return Design(steps, z, z, single, ratio=steps.ratio)
    action = log.need("action", "value predictions")
    if not log.continuous:
        room = MAX_CELLS // (steps.folds * (z.shape[1] + BUMPS_FOR_MANY) ** 2)
        common, classes = action_classes(action[steps.rows], min(room, MAX_CLASSES))
        return Design(steps, z, z, classes, common)
    scaler = Scaler.fit(action, rng)
    chosen = steps.policy.column
    logged, target = (_with_action(z, scaler.transform(a, steps.rows)) for a in (action, chosen))
    return Design(steps, logged, target, single)


def _with_action(z: Array, action: Array) -> Array:
    """The state, the action, its square, and as many of their products as stay cheap."""
    products = z[:, : 48 // max(action.shape[1], 1), None] * action[:, None, :]
    # Halved, so that the products do not outweigh the plain columns in the kernel's distances.
    return np.hstack([z, action, (action * action - 1) / 2, products.reshape(len(z), -1) / 2])
