"""The target at any state, copied from what it does at the logged ones."""

from collections.abc import Callable

import numpy as np

from estimators.arrays import Array, Floats, stream
from estimators.nuisance.features.drift import MAX_RATIO, MOVES
from estimators.nuisance.process.neighbours import Neighbours
from estimators.nuisance.process.network import Network
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.values.inputs import discrete_classes, make_inputs
from estimators.runner import Runner

# Rows in a leaf: where the target's choice is given, and where only ratios show it.
EXACT_LEAF, NOISY_LEAF = 2, 50


class Actions:
    """Each row's logged action as columns, and the target's choice there in the same columns.

    A discrete choice is a row of chances. A target that is known only by its ratios chooses the
    logged action, and its rows are weighted by them.
    """

    def __init__(self, task: ProcessTask) -> None:
        folds, steps, log, inputs = task.folds, task.steps, task.log, make_inputs(task.folds)
        self.discrete, self.exact = not log.continuous, inputs.ratio is None
        self.ratio = np.ones(steps.size) if inputs.ratio is None else inputs.ratio
        self.weight = steps.weight * self.ratio
        if self.discrete:
            classes = discrete_classes(folds)[1]
            self.logged: Array = np.eye(classes.max() + 1, dtype=np.float32)[classes]
            width = self.logged.shape[1]
            self.chosen: Array = (
                inputs.policy(slice(None))[:, :width] if self.exact else self.logged
            )
        else:
            scaled = folds.action_scaler.transform
            self.logged = scaled(log.need("action", "a model of the dynamics"), steps.rows)
            self.chosen = scaled(steps.policy.column, steps.rows) if self.exact else self.logged


class Imitation:
    """A network gives the target's mean choice. A tree on that and the state finds a logged row
    where the target chooses alike, which keeps the sharp edges that a network rounds off.
    """

    def __init__(self, task: ProcessTask, actions: Actions, runner: Runner) -> None:
        self.actions, z, rng = actions, task.folds.features, stream(task.folds.seed, "imitation")
        self.rows = rows = np.flatnonzero(actions.weight > 0)
        others = np.arange(len(rows)) % 5 == 0
        split = rows if actions.exact else rows[~others], rows[others]
        self.mean = Network.fit(z, actions.chosen, actions.weight, split, rng, runner)
        self.fitted = self.mean(z)
        self.inputs = np.hstack([z, self.fitted], dtype=np.float32)

    @property
    def errors(self) -> Floats:
        """Of the network's first few outputs, in standard deviations of the logged action."""
        actions = self.actions
        spread = actions.logged[:, :MOVES].std(axis=0) + 0.1
        gaps = (actions.chosen - self.fitted)[:, :MOVES] / spread
        return np.asarray(gaps * np.minimum(actions.ratio, MAX_RATIO)[:, None])

    def policy(self, rng: np.random.Generator) -> Callable[[Array], Array]:
        """A function that adds an action to each state. Each has a tree of its own."""
        actions = self.actions
        y, leaf = (actions.chosen, EXACT_LEAF) if actions.exact else (self.fitted, NOISY_LEAF)
        neighbours = Neighbours(self.inputs, y, actions.weight, self.rows, leaf, rng)
        one_hot = np.eye(actions.chosen.shape[1], dtype=np.float32)

        def act(z: Array) -> Array:
            chosen = actions.chosen[neighbours.draw(np.hstack([z, self.mean(z)]), rng)]
            if actions.discrete:
                totals = chosen.cumsum(axis=1)
                marks = rng.random((len(z), 1)) * totals[:, -1:]
                chosen = one_hot[np.sum(marks > totals[:, :-1], axis=1)]
            return np.hstack([z, chosen])

        return act
