"""What every learner of the logging policy shares: its inputs, its baseline and its score."""

from collections.abc import Iterable

import numpy as np

from estimators.arrays import Array, Floats, Ints, combine, encode
from estimators.caching import cached
from estimators.nuisance.crossfit import Scores, Task
from estimators.nuisance.features.basis import Basis
from estimators.nuisance.features.scaling import standardise
from estimators.nuisance.rows import representatives, rescaled, rows_elsewhere

# Densities are kept within these logarithms, so that their ratios stay finite.
LOG_DENSITIES = (-600, 600)
N_LANDMARKS = 48


class PropensityTask(Task[Floats]):
    """To predict the chance, or density, of each logged action, in the log's order."""

    field = "pscore"
    score_meaning = "mean negative log-likelihood of the held-out actions"

    @cached
    def action(self) -> Array:
        action = self.log.need("action", "fitting the logging policy")
        return action if self.log.continuous else encode(action.astype(np.int64)).codes

    @property
    def weight(self) -> Floats | None:
        return self.log.design.step_weight

    def weight_of(self, rows: Ints) -> Floats | None:
        return None if self.weight is None else rescaled(self.weight[rows])

    def inputs(self, rng: np.random.Generator) -> tuple[Array, Basis]:
        """The standardised features and step, and a basis for them."""
        parts = self.log.need("state_features", "fitting"), self.log.episodes.step[:, None]
        z = np.hstack([standardise(part, rng) for part in parts])
        return z, Basis.fit(z, self.folds.n_landmarks(N_LANDMARKS), rng)

    @cached
    def scaled_action(self) -> tuple[Floats, float]:
        """A continuous action, standardised, and the log of the volume of its new unit."""
        size = np.abs(self.action).max(axis=0)
        unit = self.action / size
        spread = unit.std(axis=0)
        return (unit - unit.mean(axis=0)) / spread, float(np.sum(np.log(size) + np.log(spread)))

    @cached
    def baseline(self) -> Floats:
        """What a model that ignores the state gives: the frequencies, or one Gaussian."""
        if not self.log.continuous:
            return self.frequencies(self.action, np.zeros_like(self.action))
        scaled, log_unit = self.scaled_action
        squares = (scaled - np.average(scaled, axis=0, weights=self.weight)) ** 2
        variance = np.maximum(np.average(squares, axis=0, weights=self.weight), 1e-6)
        logs = -0.5 * np.sum(squares / variance + np.log(2 * np.pi * variance), axis=1)
        return np.asarray(np.exp(np.clip(logs - log_unit, *LOG_DENSITIES)))

    def counts(self, action: Ints, group: Ints) -> tuple[Floats, Floats]:
        """For each row, the other folds' rows of its group: those with its action, and all."""
        fold, pair = self.folds.of_row, combine(group, action)
        return rows_elsewhere(pair, fold, self.weight), rows_elsewhere(group, fold, self.weight)

    def frequencies(self, action: Ints, group: Ints) -> Floats:
        """How common each row's action is within its group, in the other folds. Never 0."""
        kinds = np.bincount(group[representatives(combine(group, action))])[group]
        hits, visits = self.counts(action, group)
        return (hits + 1) / (visits + kinds)

    def scores(self, prediction: Floats) -> Scores:
        return log_loss(prediction, self.weight), log_loss(self.baseline, self.weight)


def log_loss(pscore: Floats, weight: Floats | None) -> float:
    return float(-np.average(np.log(pscore), weights=weight))


def best_of(candidates: Iterable[Floats], weight: Floats | None) -> Floats:
    return min(candidates, key=lambda pscore: log_loss(pscore, weight))
