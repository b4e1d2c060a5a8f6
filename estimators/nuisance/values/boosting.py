"""Gradient-boosted trees that learn what the ridge model of Q̂ leaves over.

One backup a step would take a new forest for each. Instead the step is an input, and the trees fit
Retrace errors (Munos et al., 2016), which look several steps ahead, so a few rounds suffice.
A caller's own regressor takes the place of the trees.
"""

import numpy as np
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.utils.validation import has_fit_parameter

from estimators.arrays import Array, Floats, Ints, stream
from estimators.data.policy import Values
from estimators.nuisance.crossfit import Fitted, Split, fold_by_fold, quietly
from estimators.nuisance.options import Regressor
from estimators.nuisance.rows import chunks, sample_rows
from estimators.nuisance.values.inputs import Inputs
from estimators.nuisance.values.ridge import fit_ridge
from estimators.nuisance.values.task import ValueTask
from estimators.runner import Runner

ROUNDS = 3
TRAINING_ROWS = 100_000
MIN_ROWS = 50
TRACE_DECAY = 0.9
# With more classes than this, V̂ averages the trees over this many draws from the target.
DRAWS = 4
# The share of held-out error that the trees must remove to be worth their noise and time.
MIN_GAIN = 0.01


def learn(task: ValueTask, runner: Runner) -> Fitted[Values]:
    """Unless the caller asks for them, the trees are kept only if they help on the first fold."""
    steps, rng = task.steps, stream(task.folds.seed, "values")
    inputs, ridge, details = fit_ridge(task, rng, runner.stage(0, 0.4))
    plain = Values(*(steps.held_out(column, slice(None)) for column in ridge))
    booster, split = _Booster(task, inputs, ridge, rng), Split.of(steps.fold, 0)
    trial, rest = runner.stage(0.4, 1).split(1, steps.folds - 1)
    with quietly():
        first = booster.fit_predict(split, trial)
        if not booster.is_kept(first, split.held_out):
            return Fitted(plain, "ridge", details)
        q, v = fold_by_fold(booster.fit_predict, steps.fold, rest, first).T
    own = task.folds.options.value_method
    method, top = ("boosting", "trees") if isinstance(own, str) else [type(own).__name__] * 2
    return Fitted(Values(q, v), method, f"{top} on top of ridge with {details}")


class _Booster:
    def __init__(
        self, task: ValueTask, inputs: Inputs, ridge: Values, rng: np.random.Generator
    ) -> None:
        self.task, self.inputs, self.ridge, self.rng = task, inputs, ridge, rng
        self.steps = steps = task.steps
        self.offset = rng.random(steps.size)
        trace = steps.ratio if steps.has_plain_ratios else np.zeros(steps.size)
        self.trace = task.gamma * TRACE_DECAY * np.minimum(trace, 1)

    def errors(self, values: Values) -> Floats:
        """δ_t plus the later δ of the episode, faded where the target would act otherwise."""
        return self.steps.accumulate(self.task.targets(values.v) - values.q, self.trace)

    def fit_predict(self, split: Split, runner: Runner) -> Floats:
        """Q̂ and V̂ of the held-out rows, as two columns: ridge's own if the rows are too few."""
        values = Values(*(column[:, split.fold] for column in self.ridge))
        if (model := self.train(split.fold, values, runner.stage(0, 0.7))) is not None:
            values = self.corrected(model, values, split.held_out, runner.stage(0.7, 1))
        return np.column_stack([column[split.held_out] for column in values])

    def is_kept(self, first: Floats, rows: Ints) -> bool:
        """Whether to go on, given the first fold's predictions at its `rows`."""
        base = Values(*(column[:, 0] for column in self.ridge))
        if self.task.folds.options.value_method != "auto":
            return not np.array_equal(first[:, 0], base.q[rows])
        boosted = Values(base.q.copy(), base.v.copy())
        boosted.q[rows], boosted.v[rows] = first.T
        weight = 1.0 if self.inputs.weight is None else self.inputs.weight[rows]
        new, old = (np.sum(weight * self.errors(values)[rows] ** 2) for values in (boosted, base))
        return bool(new < (1 - MIN_GAIN) * old)

    def train(self, fold: int, base: Values, runner: Runner) -> Regressor | None:
        """Each round refits the whole correction, so only the last forest is ever used."""
        steps, inputs = self.steps, self.inputs
        n = steps.log.episodes.n
        others = np.flatnonzero(steps.training[:, fold])
        picked = others[sample_rows(len(others), max(1, n * TRAINING_ROWS // steps.size), self.rng)]
        rows = np.flatnonzero(np.isin(steps.rank, picked))
        learning = rows if inputs.weight is None else rows[inputs.weight[rows] > 0]
        if len(learning) < MIN_ROWS:
            return None
        matrix = self._matrix(inputs.logged, learning, inputs.action[learning])
        weight = None if inputs.weight is None else inputs.weight[learning]
        if weight is not None:  # The trees' penalty is a number of rows.
            weight = weight / steps.weight[learning].mean()
        model, values, rounds = None, base, min(ROUNDS, steps.horizon)
        for done in range(rounds):
            stage = runner.stage(done / rounds, (done + 1) / rounds)
            if model is not None:
                values = self.corrected(model, base, rows, stage.stage(0, 0.5))
            stage.progress(0.5)
            targets = (values.q - base.q + self.errors(values))[learning]
            model = self._fitted(matrix, targets, weight)
        return model

    def _fitted(self, matrix: Floats, targets: Floats, weight: Floats | None) -> Regressor:
        own = self.task.folds.options.value_method
        model = self._trees() if isinstance(own, str) else clone(own)
        if weight is None:
            model.fit(matrix, targets)
        elif has_fit_parameter(model, "sample_weight"):
            model.fit(matrix, targets, sample_weight=weight)
        else:
            rows = self.rng.choice(len(weight), len(weight), p=weight / weight.sum())
            model.fit(matrix[rows], targets[rows])
        return model  # type: ignore[no-any-return]

    def _trees(self) -> HistGradientBoostingRegressor:
        return HistGradientBoostingRegressor(
            learning_rate=0.15,
            max_iter=100,
            l2_regularization=10.0,
            early_stopping=True,
            n_iter_no_change=5,
            categorical_features=[0] if self.inputs.classes > DRAWS else None,
            random_state=int(self.rng.integers(2**31)),
        )

    def _matrix(self, features: Array, rows: Ints, action: Ints) -> Floats:
        """A caller's regressor may know nothing of categories, or want inputs of one scale."""
        step = self.steps.step[rows]
        if isinstance(self.task.folds.options.value_method, str):
            return np.column_stack([action, step, features[rows]])
        return np.column_stack(
            [np.eye(self.inputs.classes)[action], step / self.steps.horizon, features[rows]]
        )

    def corrected(self, model: Regressor, base: Values, rows: Ints, runner: Runner) -> Values:
        """`base` with the trees added at `rows`."""
        inputs, values = self.inputs, Values(base.q.copy(), base.v.copy())
        for part in chunks(len(rows)):
            runner.progress(part.start / len(rows))
            some = rows[part]
            values.q[some] += model.predict(self._matrix(inputs.logged, some, inputs.action[some]))
            policy = self._thinned_policy(some)
            row, action = np.nonzero(policy)
            q = model.predict(self._matrix(inputs.target, some[row], action))
            values.v[some] += np.bincount(row, policy[row, action] * q, len(some))
        return values

    def _thinned_policy(self, rows: Ints) -> Floats:
        """The target's probabilities, or a systematic sample of them that has the same mean."""
        policy = self.inputs.policy(rows)
        if self.inputs.classes <= DRAWS + 1:
            return policy
        drawn = np.floor(DRAWS * np.cumsum(policy, axis=1) + self.offset[rows, None])
        return np.asarray(np.diff(drawn, axis=1, prepend=0) / DRAWS)
