"""Fitted Q evaluation of the process by kernel ridge regression, and ρ from the same matrices.

The weights that balance the features are those of minimax weight learning (Uehara, Huang and
Jiang, 2020), here over all steps at once.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from estimators.arrays import Array, Floats, stream
from estimators.data.nuisances import Process
from estimators.errors import DataError
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.features.basis import ridge_penalty
from estimators.nuisance.features.relevance import fit_basis
from estimators.nuisance.process.memory import residuals_last
from estimators.nuisance.process.task import ProcessTask, Solution
from estimators.nuisance.recursion import LONG_HORIZON
from estimators.nuisance.rows import sample_rows
from estimators.nuisance.values.inputs import make_inputs, with_action
from estimators.nuisance.values.regression import Penalty, Regression, backed_up
from estimators.nuisance.values.task import STATES_ONLY
from estimators.runner import Runner

# Each class of actions keeps matrices of the landmarks squared.
ROWS_PER_LANDMARK, MOST_LANDMARKS, MOST_CLASSES = 100, 256, 7
ANCHORS = 2000
PATIENCE = 1000
WEIGHT_PENALTY = 0.1
# Off-policy backups can feed on their own errors, and the penalty is then raised. It shows in
# visits that sum to this many times the possible number: as they are, and taken absolutely.
MAX_GROWTH, MAX_SWING = 1.5, 10


def learn(task: ProcessTask, runner: Runner) -> Fitted[Process]:
    model = KernelModel(task)
    model.fit(runner)
    return model.fitted


class KernelModel:
    """The log reduced to a few matrices. Coefficients have a column for each fold."""

    def __init__(self, task: ProcessTask) -> None:
        self.task, self.inputs = task, replace(make_inputs(task.folds), counted=task.known)
        self.counted: Floats = np.asarray(self.inputs.weight)
        self.bounds = np.array([min(task.reward.min(), 0), max(task.reward.max(), 0)])

    def fit(self, runner: Runner) -> None:
        task, steps = self.task, self.task.steps
        reducing, piloting, solving, predicting = runner.split(4, 1, 1, 1)
        self._reduce(reducing)
        visits, reach, penalty = self._stable_visits(Penalty())
        # This penalty keeps the backups stable, so a pilot can do without the cost of clipping.
        pilot = self._solve(penalty, reach, piloting, clipped=False)[1].later.mean(axis=1)
        chosen = self.regression.choose(self.moments @ np.append(1, pilot)[:, None])
        visits, reach, penalty = self._stable_visits(chosen)
        if task.length is not None and task.length <= LONG_HORIZON:  # Every step is clipped.
            penalty = chosen
        backup, (first, later) = self._solve(penalty, reach, solving)
        weight, residual = self._at_rows(backed_up(backup, later), later, visits, predicting)
        by_fold = self.basis.times(self.inputs.target[steps.at(0)], first)
        initial, doubt = steps.held_out(by_fold, steps.at(0)), np.std(task.start @ by_fold, ddof=1)
        details = [f"{self.basis.size} {task.folds.options.features} features"]
        details += [f"penalty {penalty.shared:g}", "steps pooled", "stationary weights"]
        details += [STATES_ONLY] * (self.inputs.ratio is not None)
        process = Process(
            initial,
            weight,
            residual,
            float(doubt),
            unchecked=True,
            remembers=residuals_last(task, residual),
        )
        self.fitted = Fitted(process, "ridge", "; ".join(details))

    def _reduce(self, runner: Runner) -> None:
        task, steps, inputs = self.task, self.task.steps, self.inputs
        rng, (choosing, summing) = stream(task.folds.seed, "kernel"), runner.split(1, 3)
        most = min(steps.size // ROWS_PER_LANDMARK, MOST_LANDMARKS)
        most *= inputs.classes <= MOST_CLASSES
        n_landmarks = task.folds.n_landmarks(max(most, inputs.n_landmarks))
        self.basis = basis = fit_basis(steps, inputs.logged, n_landmarks, rng, choosing)
        every, reward = slice(0, steps.size), task.reward[:, None]
        self.regression = Regression(inputs, basis, every, reward, summing, task.gamma)
        self.moments = self.regression.moments
        self.one = np.eye(basis.size)[0]
        start = basis.total(inputs.target[steps.at(0)], task.start)
        self.start = np.repeat(start[:, None], steps.folds, axis=1)
        # V̂ is worked out and clipped at these rows, and projected back on the basis.
        anchors = sample_rows(steps.size, ANCHORS, rng)
        self.anchors, self.policy = basis(inputs.target[anchors]), inputs.policy(anchors)
        gram = self.anchors.T @ self.anchors + ridge_penalty(basis.size, 1e-6)
        self.projection = np.linalg.solve(gram, self.anchors.T)
        self.averaging = np.array([(self.projection * p) @ self.anchors for p in self.policy.T])

    def _moves(self, backup: Floats) -> Floats:
        """For each fold, the matrix from V̂'s coefficients to its discounted ones a step before."""
        return np.asarray(np.sum(self.averaging @ backup[..., 1:], axis=1))

    def _stable_visits(self, penalty: Penalty) -> tuple[Floats, Floats, Penalty]:
        """The visits and the reach, at the least penalty from this on that keeps them possible."""
        task = self.task
        moves = self._moves(self.regression.solve(self.moments, penalty)) / task.gamma
        stable = False
        with (
            np.errstate(over="ignore", invalid="ignore"),
            suppress(*[DataError] * (penalty.shared < 1e12)),
        ):
            visits, reach = task.occupancy(
                lambda x: (x.T[:, None] @ moves)[:, 0].T, self.start, self.one, PATIENCE
            )
            swing = np.abs(self.projection.T @ visits).sum(axis=0).max()
            stable = swing < MAX_SWING * task.mass and visits[0].max() < MAX_GROWTH * task.mass
        if stable or penalty.shared >= 1e12:
            return visits, reach, penalty
        return self._stable_visits(Penalty(10 * penalty.shared, 10 * penalty.action))

    def _solve(
        self, penalty: Penalty, reach: Floats, runner: Runner, clipped: bool = True
    ) -> tuple[Floats, Solution]:
        backup = self.regression.solve(self.moments, penalty)
        moves, rewards = self._moves(backup), np.sum(self.averaging @ backup[..., :1], axis=1)
        policy = self.policy.T.copy()

        def step(v: Floats, span: float) -> Floats:
            if span == np.inf or not clipped:
                return np.asarray((rewards + moves @ v.T[..., None])[..., 0].T)
            theta = backed_up(backup, v)
            q = (theta.reshape(-1, len(v)) @ self.anchors.T).reshape(*theta.shape[:2], -1)
            values = np.einsum("fki,ki->fi", q, policy)
            return np.asarray(self.projection @ np.clip(values, *span * self.bounds).T)

        return backup, self.task.solve(step, self.start, reach, runner)

    def _balancing(self, visits: Floats) -> Floats:
        """The coefficients of the least weights under which the log's features sum to `visits`."""
        gram = self.regression.own_gram.sum(axis=0) + ridge_penalty(self.basis.size, WEIGHT_PENALTY)
        return np.asarray(np.linalg.solve(gram, visits[..., None])[..., 0])

    def _at_rows(
        self, theta: Floats, later: Floats, visits: Floats, runner: Runner
    ) -> tuple[Floats, Floats]:
        """Each row's weight and residual, by the models that did not learn from it."""
        inputs, predict = self.inputs, self.regression.predict
        alpha = self._balancing(np.einsum("kij,if->fkj", self.averaging, visits))
        first, second = runner.split(1, inputs.target is not inputs.logged)
        columns = np.stack(np.broadcast_arrays(alpha, theta, later.T[:, None]), axis=-1)
        weight, q, v = predict(inputs.logged, columns, first).T
        if inputs.target is not inputs.logged:
            v = predict(inputs.target, columns[..., 2:], second)[:, 0]
        return weight * self.counted, (self.task.targets(v) - q) * (self.task.known > 0)

    def weights_for(self, z: Array, action: Array, mass: Floats, runner: Runner) -> Floats:
        """Weights under which the log stands for these visits. Discrete actions are one-hot."""
        inputs = self.inputs
        if inputs.common is None:
            x = with_action(z, action) if inputs.ratio is None else z
            visits = self.basis.total(x, mass[:, None])
        else:  # The last class, of the rarest actions, may have no column.
            action = np.pad(action, [(0, 0), (0, inputs.classes - action.shape[1])])
            visits = self.basis.total(z, mass[:, None] * action)
        alpha = np.tile(self._balancing(visits.T)[..., None], (inputs.steps.folds, 1, 1, 1))
        return self.regression.predict(inputs.logged, alpha, runner)[:, 0] * self.counted
