"""Gradient-boosted trees that learn what the ridge model of Q̂ leaves over.

One backup a step would take a new forest for each. Instead the step is an input, and the trees fit
Retrace errors (Munos et al., 2016), which look several steps ahead, so a few rounds suffice.
"""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

from estimators.arrays import Array, Floats, Ints
from estimators.data.policy import Values
from estimators.nuisance.actions import Design
from estimators.nuisance.features import chunks, sample_rows
from estimators.nuisance.returns import Returns
from estimators.runner import Runner

ROUNDS = 3
TRAINING_ROWS = 100_000
MIN_ROWS = 50
TRACE_DECAY = 0.9
# With more classes than this, V̂ averages the trees over this many draws from the target.
DRAWS = 4
# The share of held-out error that the trees must remove to be worth their noise and time.
MIN_GAIN = 0.01


def boost_values(
    returns: Returns,
    design: Design,
    ridge: Values,
    rng: np.random.Generator,
    runner: Runner,
    *,
    only_if_better: bool,
) -> Values | None:
    """Held-out values, from those of every fold's ridge model; None if the trees are no help."""
    steps = returns.steps
    booster = _Booster(returns, design, rng)
    values = Values(np.empty(steps.size), np.empty(steps.size))
    with threadpool_limits(1, user_api="openmp"):
        for fold in range(steps.folds):
            stage = runner.stage(fold / steps.folds, (fold + 1) / steps.folds)
            base = Values(ridge.q[:, fold], ridge.v[:, fold])
            model = booster.train(fold, base, stage.stage(0, 0.7))
            rows = np.flatnonzero(steps.fold == fold)
            if model is None:
                return None
            boosted = booster.corrected(model, base, rows, stage.stage(0.7, 1))
            if only_if_better and fold == 0 and not booster.improves(boosted, base, rows):
                return None
            values.q[rows], values.v[rows] = boosted.q[rows], boosted.v[rows]
    return values


class _Booster:
    def __init__(self, returns: Returns, design: Design, rng: np.random.Generator) -> None:
        self.returns, self.design, self.rng = returns, design, rng
        self.steps = steps = returns.steps
        self.offset = rng.random(steps.size)
        trace = steps.ratio if steps.has_plain_ratios else np.zeros(steps.size)
        self.trace = returns.gamma * TRACE_DECAY * np.minimum(trace, 1)

    def errors(self, values: Values) -> Floats:
        """δ_t plus the later δ of the episode, faded where the target would act otherwise."""
        return self.steps.accumulate(self.returns.targets(values.v) - values.q, self.trace)

    def improves(self, boosted: Values, base: Values, rows: Ints) -> bool:
        weight = 1.0 if self.design.weight is None else self.design.weight[rows]
        new, old = (np.sum(weight * self.errors(values)[rows] ** 2) for values in (boosted, base))
        return bool(new < (1 - MIN_GAIN) * old)

    def train(
        self, fold: int, base: Values, runner: Runner
    ) -> HistGradientBoostingRegressor | None:
        """Each round refits the whole correction, so only the last forest is ever used."""
        steps, design = self.steps, self.design
        n = steps.log.episodes.n
        others = np.flatnonzero(steps.training[:, fold])
        picked = others[sample_rows(len(others), max(1, n * TRAINING_ROWS // steps.size), self.rng)]
        rows = np.flatnonzero(np.isin(steps.rank, picked))
        learning = rows if design.weight is None else rows[design.weight[rows] > 0]
        if len(learning) < MIN_ROWS:
            return None
        inputs = self._inputs(design.logged, learning, design.action[learning])
        weight = None if design.weight is None else design.weight[learning]
        if weight is not None:  # The trees' penalty is a number of rows.
            weight = weight / steps.weight[learning].mean()
        model, values, rounds = None, base, min(ROUNDS, steps.horizon)
        for done in range(rounds):
            stage = runner.stage(done / rounds, (done + 1) / rounds)
            if model is not None:
                values = self.corrected(model, base, rows, stage.stage(0, 0.5))
            stage.progress(0.5)
            model = HistGradientBoostingRegressor(
                learning_rate=0.15,
                max_iter=100,
                l2_regularization=10.0,
                early_stopping=True,
                n_iter_no_change=5,
                categorical_features=[0] if design.classes > DRAWS else None,
                random_state=int(self.rng.integers(2**31)),
            )
            targets = (values.q - base.q + self.errors(values))[learning]
            model.fit(inputs, targets, weight)
        return model

    def _inputs(self, features: Array, rows: Ints, action: Ints) -> Floats:
        return np.column_stack([action, self.steps.step[rows], features[rows]])

    def corrected(
        self, model: HistGradientBoostingRegressor, base: Values, rows: Ints, runner: Runner
    ) -> Values:
        """`base` with the trees added at `rows`."""
        design, values = self.design, Values(base.q.copy(), base.v.copy())
        for part in chunks(slice(0, len(rows))):
            runner.progress(part.start / len(rows))
            some = rows[part]
            values.q[some] += model.predict(self._inputs(design.logged, some, design.action[some]))
            policy = self._thinned_policy(some)
            row, action = np.nonzero(policy)
            q = model.predict(self._inputs(design.target, some[row], action))
            values.v[some] += np.bincount(row, policy[row, action] * q, len(some))
        return values

    def _thinned_policy(self, rows: Ints) -> Floats:
        """The target's probabilities, or a systematic sample of them that has the same mean."""
        policy = self.design.policy(rows)
        if self.design.classes <= DRAWS + 1:
            return policy
        drawn = np.floor(DRAWS * np.cumsum(policy, axis=1) + self.offset[rows, None])
        return np.asarray(np.diff(drawn, axis=1, prepend=0) / DRAWS)
