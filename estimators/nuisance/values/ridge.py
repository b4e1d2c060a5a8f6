"""Fitted Q evaluation by ridge regression, with transitions pooled over the steps or not.

A pooled backup is linear in the next step's coefficients, so the log is reduced once to a few
matrices. The last step has a regression of its own: its rows have no known successor, and often a
final payoff.
"""

from functools import partial

import numpy as np

from estimators.arrays import Floats, stream
from estimators.data.policy import Values
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.features.basis import Basis, ridge_penalty
from estimators.nuisance.features.relevance import fit_basis
from estimators.nuisance.pooling import UNPOOLED
from estimators.nuisance.recursion import Recursion
from estimators.nuisance.rows import chunks, sample_rows
from estimators.nuisance.values.inputs import Inputs, make_inputs
from estimators.nuisance.values.regression import Penalty, Regression, backed_up
from estimators.nuisance.values.task import STATES_ONLY, ValueTask
from estimators.runner import Runner

# Off-policy backups can feed on their own errors. The penalty is raised until no error can grow
# by more than this factor over the whole horizon.
MAX_GROWTH = 3.0
POLICY_ROWS = 20_000
# Choosing a penalty costs as much as fitting a dozen steps, so neighbouring steps share one.
ROWS_PER_CHOICE, MAX_CHOICES = 1000, 16


def learn(task: ValueTask, runner: Runner) -> Fitted[Values]:
    _, by_fold, details = fit_ridge(task, stream(task.folds.seed, "values"), runner)
    q, v = (task.steps.held_out(column, slice(None)) for column in by_fold)
    return Fitted(Values(q, v), "ridge", details)


def fit_ridge(
    task: ValueTask, rng: np.random.Generator, runner: Runner
) -> tuple[Inputs, Values, str]:
    """The inputs, each row's values under every fold's model, shape (rows, folds), and details."""
    folds, steps = task.folds, task.steps
    inputs, (first, rest) = make_inputs(folds), runner.split(1, 9)
    basis = fit_basis(steps, inputs.logged, folds.n_landmarks(inputs.n_landmarks), rng, first)
    if by_step := folds.pool_features is False and steps.is_crowded:
        values, penalty = _fit_by_step(task, inputs, basis, rest)
    else:
        values, penalty = _fit_pooled(task, inputs, basis, rng, rest)
    details = [f"{basis.size} {folds.options.features} features", f"penalty {penalty.shared:g}"]
    details += [UNPOOLED] * by_step + [STATES_ONLY] * (inputs.ratio is not None)
    return inputs, values, "; ".join(details)


def _fit_pooled(
    task: ValueTask, inputs: Inputs, basis: Basis, rng: np.random.Generator, runner: Runner
) -> tuple[Values, Penalty]:
    steps = task.steps
    share = 0.5 * steps.counts[-1] / steps.size
    rows = steps.at(steps.horizon - 1)
    last = Regression(inputs, basis, rows, task.reward[rows, None], runner.stage(0, share))
    penalty = last.choose(last.moments)
    final = last.solve(last.moments, penalty)[..., 0]
    ending = range(steps.horizon - 1, steps.horizon)
    if steps.horizon == 1:
        fitted = _Predictions(task, inputs, basis)
        fitted.fill(ending, final[None], runner.stage(share, 1))
        return fitted.values, penalty

    runner = runner.stage(share, 1)
    rows, reward = slice(0, rows.start), task.reward[:, None]
    pooled = Regression(inputs, basis, rows, reward, runner.stage(0, 0.4), task.gamma)
    moments = pooled.moments
    averaging = _average_over_policy(inputs, basis, rng, runner.stage(0.4, 0.5))

    def sweep(penalty: Penalty, stage: Runner) -> tuple[Values, Penalty]:
        backup = pooled.solve(moments, penalty)
        while penalty.shared < 1e30 and _diverges(averaging @ backup[..., 1:], steps.horizon):
            stage.progress(0)
            penalty = Penalty(10 * penalty.shared, 10 * penalty.action)
            backup = pooled.solve(moments, penalty)
        fitted = _Predictions(task, inputs, basis)
        v = _averaged(averaging, final)
        v[0] += fitted.fill(ending, final[None], stage)
        recursion = Recursion(partial(_back_up, backup, averaging), v, ending.start)
        for run in reversed(steps.runs(range(ending.start))):
            outputs = recursion.run(v, len(run))[::-1]
            v, theta = outputs[0, : len(v)], outputs[:, len(v) :].transpose(0, 2, 1)
            v[0] += fitted.fill(run, theta.reshape(len(run), *final.shape), stage)
        return fitted.values, penalty

    pilot = sweep(Penalty(), runner.stage(0.5, 0.7))[0].v
    means = np.add.reduceat(pilot, steps.bounds[:-1]) / steps.counts[:, None]
    targets = task.pilot_targets(steps.held_out(pilot, slice(None)), means)
    penalty = pooled.choose(pooled.moments_of(targets, runner.stage(0.7, 0.8)))
    return sweep(penalty, runner.stage(0.8, 1))


def _averaged(averaging: Floats, theta: Floats) -> Floats:
    """V̂'s coefficients, shape (features, folds), from those of Q̂."""
    return np.asarray(np.sum(averaging @ theta.transpose(1, 2, 0), axis=0))


def _back_up(backup: Floats, averaging: Floats, v: Floats) -> Floats:
    """From V̂'s coefficients to those of the step before, with that step's Q̂'s below them."""
    theta = backed_up(backup, v)
    return np.concatenate([_averaged(averaging, theta), theta.reshape(len(theta), -1).T])


def _fit_by_step(
    task: ValueTask, inputs: Inputs, basis: Basis, runner: Runner
) -> tuple[Values, Penalty]:
    """Where the steps differ, each is a regression on its own rows."""
    steps, fitted = task.steps, _Predictions(task, inputs, basis)
    penalty, due = Penalty(), steps.size
    for step in reversed(range(steps.horizon)):
        rows = steps.at(step)
        done = 1 - rows.stop / steps.size
        # Progress stands still within the step, but is reported, so that the fit can be cancelled.
        stage = runner.stage(done, done)
        targets = np.tile(task.reward[rows, None], steps.folds)
        targets[: len(fitted.next_v)] += task.gamma * fitted.next_v
        regression = Regression(inputs, basis, rows, targets, stage)
        moments = regression.moments
        if rows.start < due:
            penalty = regression.choose(moments.mean(axis=-1, keepdims=True))
            due = rows.start - max(ROWS_PER_CHOICE, steps.size // MAX_CHOICES)
        # Each fold's model learns from that fold's own targets.
        theta = np.einsum("fkif->fki", regression.solve(moments, penalty))
        fitted.fill(range(step, step + 1), theta[None], runner)
    return fitted.values, penalty


def _diverges(by_class: Floats, horizon: int) -> bool:
    rate = np.abs(np.linalg.eigvals(by_class.sum(axis=1))).max()
    return bool(rate > MAX_GROWTH ** (1 / horizon))


def _average_over_policy(
    inputs: Inputs, basis: Basis, rng: np.random.Generator, runner: Runner
) -> Floats:
    """For each class, the matrix from its coefficients to its part in those of V̂."""
    if inputs.classes == 1:
        return np.eye(basis.size)[None]
    size = inputs.steps.size
    rows = sample_rows(size, max(POLICY_ROWS, size // inputs.classes), rng)
    grams = np.zeros((inputs.classes, basis.size, basis.size))
    for part in chunks(len(rows)):
        runner.progress(part.start / len(rows))
        phi = basis(inputs.target[rows[part]])
        shares = inputs.policy(rows[part]).T * inputs.steps.weight[rows[part]]
        for action, share in enumerate(shares):
            weighted = phi[share > 0] * np.sqrt(share[share > 0, None])
            grams[action] += weighted.T @ weighted
    return np.linalg.solve(grams.sum(axis=0) + ridge_penalty(basis.size, 1e-4), grams)


class _Predictions:
    """Each row's values under every fold's model, filled in from the last step backwards."""

    def __init__(self, task: ValueTask, inputs: Inputs, basis: Basis) -> None:
        self.task, self.inputs, self.basis = task, inputs, basis
        shape = (task.steps.size, task.steps.folds)
        self.values = Values(np.empty(shape), np.empty(shape))
        self.next_v = self.values.v[:0]

    def fill(self, run: range, theta: Floats, runner: Runner) -> Floats:
        """Predict a run from each of its steps' coefficients. Gives its first step's level."""
        steps, values = self.task.steps, self.values
        rows = steps.during(run)
        for part in chunks(rows):  # A run of several steps is one chunk.
            runner.progress(1 - (rows.stop - (part.start - rows.start)) / steps.size)
            values.q[part], values.v[part] = self._predict(theta, part, run)
        own = Values(*(steps.table(column, run) for column in values))
        level = self.task.level(run, own, self.next_v, self.inputs.ratio)
        self.next_v = own.v[0]
        return level

    def _predict(self, theta: Floats, rows: slice, run: range) -> tuple[Floats, Floats]:
        inputs, basis = self.inputs, self.basis
        flat = theta.reshape(len(run), -1, basis.size).transpose(0, 2, 1)
        low, high = self.task.possible[:, run.start : run.stop, None, None]

        def by_class(z: Floats) -> Floats:
            if len(run) == 1:
                q = basis.times(z[rows], flat[0])[None]
            else:
                q = basis(z[rows]).reshape(len(run), -1, basis.size) @ flat
            return np.clip(q, low, high, out=q).reshape(-1, *theta.shape[1:3])

        logged = by_class(inputs.logged)
        target = logged if inputs.target is inputs.logged else by_class(inputs.target)
        q = logged[np.arange(len(logged)), :, inputs.action[rows]]
        return q, np.einsum("ifk,ik->if", target, inputs.policy(rows))
