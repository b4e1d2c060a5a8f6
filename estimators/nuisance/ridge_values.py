"""Fitted Q evaluation by ridge regression, with transitions pooled over the steps or not.

Each class of actions has the shared coefficients plus a penalised departure of its own. A pooled
backup is linear in the next step's coefficients, so the log is reduced once to a few matrices. The
last step has a regression of its own: its rows have no known successor, and often a final payoff.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.data.policy import Values
from estimators.nuisance.actions import Design
from estimators.nuisance.features import Basis, chunks, ridge_penalty, sample_rows
from estimators.nuisance.returns import Returns
from estimators.runner import Runner

PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1e3, 1e5)
# Off-policy backups can feed on their own errors. The penalty is raised until no error can grow
# by more than this factor over the whole horizon.
MAX_GROWTH = 3.0
POLICY_ROWS = 20_000
# Choosing a penalty costs as much as fitting a dozen steps, so neighbouring steps share one.
ROWS_PER_CHOICE, MAX_CHOICES = 1000, 16


class Penalty(NamedTuple):
    shared: float = 1.0
    action: float = 10.0


def fit_ridge_values(
    returns: Returns, design: Design, basis: Basis, rng: np.random.Generator, runner: Runner
) -> tuple[Values, Penalty]:
    """Each row's values under every fold's model, shape (rows, folds)."""
    steps = returns.steps
    share = 0.5 * steps.counts[-1] / steps.size
    last = _Regression(design, basis, steps.at(steps.horizon - 1), runner.stage(0, share / 2))
    rewards = last.moments(returns.reward[last.first :, None], runner.stage(share / 2, share))
    penalty = last.choose(rewards)
    final = last.solve(rewards, penalty)[..., 0]
    if steps.horizon == 1:
        return _Recursion(returns, design, basis, final).sweep(runner.stage(share, 1)), penalty

    runner = runner.stage(share, 1)
    pooled = _Regression(design, basis, slice(0, steps.bounds[-2]), runner.stage(0, 0.15))
    moments = pooled.backup_moments(returns, runner.stage(0.15, 0.4))
    averaging = _average_over_policy(design, basis, rng, runner.stage(0.4, 0.5))

    def sweep(penalty: Penalty, stage: Runner) -> tuple[Values, Penalty]:
        backup = pooled.solve(moments, penalty)
        while penalty.shared < 1e30 and _diverges(averaging @ backup[..., 1:], steps.horizon):
            stage.progress(0)
            penalty = Penalty(10 * penalty.shared, 10 * penalty.action)
            backup = pooled.solve(moments, penalty)
        return _Recursion(returns, design, basis, final, backup, averaging).sweep(stage), penalty

    pilot = steps.held_out(sweep(Penalty(), runner.stage(0.5, 0.7))[0].v, slice(None))
    targets = steps.centred(returns.targets(pilot))[:, None]
    penalty = pooled.choose(pooled.moments(targets, runner.stage(0.7, 0.8)))
    return sweep(penalty, runner.stage(0.8, 1))


def fit_ridge_by_step(
    returns: Returns, design: Design, basis: Basis, runner: Runner
) -> tuple[Values, Penalty]:
    """The same where the steps differ: each is a regression on its own rows."""
    steps, fitted = returns.steps, _Predictions(returns, design, basis)
    penalty, due = Penalty(), steps.size
    for step in reversed(range(steps.horizon)):
        rows = steps.at(step)
        done = 1 - rows.stop / steps.size
        # Progress stands still within the step, but is reported, so that the fit can be cancelled.
        stage = runner.stage(done, done)
        regression = _Regression(design, basis, rows, stage)
        targets = np.tile(returns.reward[rows, None], steps.folds)
        targets[: len(fitted.next_v)] += returns.gamma * fitted.next_v
        moments = regression.moments(targets, stage)
        if rows.start < due:
            penalty = regression.choose(moments.mean(axis=-1, keepdims=True))
            due = rows.start - max(ROWS_PER_CHOICE, steps.size // MAX_CHOICES)
        # Each fold's model learns from that fold's own targets.
        fitted.fill(step, np.einsum("fkif->fki", regression.solve(moments, penalty)), runner)
    return fitted.values, penalty


def _diverges(by_class: Floats, horizon: int) -> bool:
    rate = np.abs(np.linalg.eigvals(by_class.sum(axis=1))).max()
    return bool(rate > MAX_GROWTH ** (1 / horizon))


def _average_over_policy(
    design: Design, basis: Basis, rng: np.random.Generator, runner: Runner
) -> Floats:
    """For each class, the matrix from its coefficients to its part in those of V̂."""
    if design.classes == 1:
        return np.eye(basis.size)[None]
    size = design.steps.size
    rows = sample_rows(size, max(POLICY_ROWS, size // design.classes), rng)
    grams = np.zeros((design.classes, basis.size, basis.size))
    for part in chunks(slice(0, len(rows))):
        runner.progress(part.start / len(rows))
        phi = basis(design.target[rows[part]])
        for action, share in enumerate(
            design.policy(rows[part]).T * design.steps.weight[rows[part]]
        ):
            weighted = phi[share > 0] * np.sqrt(share[share > 0, None])
            grams[action] += weighted.T @ weighted
    return np.linalg.solve(grams.sum(axis=0) + ridge_penalty(basis.size, 1e-4), grams)


def _others(own: Floats) -> Floats:
    """For each fold, on the first axis, the total over the other folds."""
    return np.asarray(own.sum(axis=0) - own)


class _Regression:
    """Sums over some rows, within each fold and class: shape (folds, classes, features, …)."""

    def __init__(self, design: Design, basis: Basis, rows: slice, runner: Runner) -> None:
        self.design, self.basis, self.first = design, basis, rows.start
        cell = design.steps.fold[rows] * design.classes + design.action[rows]
        order = rows.start + np.argsort(cell, kind="stable")
        self.blocks = [
            (divmod(index, design.classes), group[part])
            for index, group in enumerate(np.split(order, np.cumsum(np.bincount(cell))[:-1]))
            for part in chunks(slice(0, len(group)))
        ]
        self.own_gram = self._zeros(basis.size)
        for place, _, phi, weighted in self._read(runner):
            self.own_gram[place] += weighted.T @ phi
        self.gram = _others(self.own_gram)

    def _zeros(self, columns: int) -> Floats:
        return np.zeros((self.design.steps.folds, self.design.classes, self.basis.size, columns))

    def _read(self, runner: Runner) -> Iterator[tuple[tuple[int, int], Ints, Floats, Floats]]:
        """Features are made anew for each pass: kept, they would outweigh the log many times."""
        weight = self.design.weight
        for done, (place, rows) in enumerate(self.blocks):
            runner.progress(done / len(self.blocks))
            phi = self.basis(self.design.logged[rows])
            yield place, rows, phi, phi if weight is None else phi * weight[rows, None]

    def moments(self, targets: Floats, runner: Runner) -> Floats:
        """`targets` has a row for each of the regression's rows, and any number of columns."""
        moments = self._zeros(targets.shape[1])
        for place, rows, _, weighted in self._read(runner):
            moments[place] += weighted.T @ targets[rows - self.first]
        return moments

    def backup_moments(self, returns: Returns, runner: Runner) -> Floats:
        """Column 0 is for the reward, and the rest for the next row's discounted features."""
        steps, moments = returns.steps, self._zeros(1 + self.basis.size)
        for place, rows, _, weighted in self._read(runner):
            later = self.basis(self.design.target[steps.successor[rows]])
            later[~steps.continues[rows]] = 0
            moments[place][:, 0] += returns.reward[rows] @ weighted
            moments[place][:, 1:] += returns.gamma * (weighted.T @ later)
        return moments

    def solve(self, moments: Floats, penalty: Penalty) -> Floats:
        """Each fold's and class's coefficients, learned from the other folds' `moments`."""
        size, moments = self.basis.size, _others(moments)
        pooled = self.gram.sum(axis=1, keepdims=True)
        # Heavy weights on few rows would round a fixed penalty away.
        floor = 1e-13 * pooled.max() * np.eye(size)
        pooled += ridge_penalty(size, penalty.shared) + floor
        theta = np.linalg.solve(pooled, moments.sum(axis=1, keepdims=True))
        if self.design.classes > 1:
            own = self.gram + penalty.action * np.eye(size)
            theta = theta + np.linalg.solve(own, moments - self.gram @ theta)
        return np.asarray(theta, dtype=np.float64)

    def choose(self, moments: Floats) -> Penalty:
        """The penalties that best predict held-out targets, chosen one after the other."""

        def error(penalty: Penalty) -> float:
            theta = self.solve(moments, penalty)
            return float(np.sum(theta * (self.own_gram @ theta - 2 * moments)))

        best = min((Penalty(shared, PENALTIES[-1]) for shared in PENALTIES), key=error)
        if self.design.classes == 1:
            return best
        return min((best._replace(action=action) for action in PENALTIES), key=error)


class _Recursion(NamedTuple):
    """`final` holds the last step's coefficients. `backup` gives an earlier step's from those of
    the next V̂, which `averaging` gives from those of the next Q̂.
    """

    returns: Returns
    design: Design
    basis: Basis
    final: Floats
    backup: Floats = np.empty(0)
    averaging: Floats = np.empty(0)

    def sweep(self, runner: Runner) -> Values:
        fitted, theta = _Predictions(self.returns, self.design, self.basis), self.final
        for step in reversed(range(self.returns.steps.horizon)):
            level = fitted.fill(step, theta, runner)
            if step:
                later = np.einsum("kij,fkj->fi", self.averaging, theta)
                later[:, 0] += level
                theta = self.backup[..., 0] + np.einsum("fkij,fj->fki", self.backup[..., 1:], later)
        return fitted.values


class _Predictions:
    """Each row's values under every fold's model, filled in from the last step backwards."""

    def __init__(self, returns: Returns, design: Design, basis: Basis) -> None:
        self.returns, self.design, self.basis = returns, design, basis
        shape = (returns.steps.size, returns.steps.folds)
        self.values = Values(np.empty(shape), np.empty(shape))
        self.next_v = self.values.v[:0]

    def fill(self, step: int, theta: Floats, runner: Runner) -> Floats:
        """Predict one step from its coefficients, and return the level that was added."""
        steps, values = self.returns.steps, self.values
        rows = steps.at(step)
        for part in chunks(rows):
            runner.progress(1 - (rows.stop - (part.start - rows.start)) / steps.size)
            values.q[part], values.v[part] = self._predict(theta, part, step)
        level = self.returns.level(step, values.q[rows], self.next_v, self.design.ratio)
        values.q[rows] += level
        values.v[rows] += level
        self.next_v = values.v[rows]
        return level

    def _predict(self, theta: Floats, rows: slice, step: int) -> tuple[Floats, Floats]:
        design, flat = self.design, theta.reshape(-1, self.basis.size).T

        def by_class(inputs: Floats) -> Floats:
            q = (self.basis(inputs[rows]) @ flat).reshape(-1, *theta.shape[:2])
            return np.clip(q, *self.returns.possible(step), out=q)

        logged = by_class(design.logged)
        target = logged if design.target is design.logged else by_class(design.target)
        q = logged[np.arange(len(logged)), :, design.action[rows]]
        return q, np.einsum("ifk,ik->if", target, design.policy(rows))
