"""The one formula: from a log and a row of the catalogue to a score."""

from collections.abc import Sequence

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE, MODEL_FIELD, Estimator
from estimators.core.magic import blend
from estimators.core.scores import Mean, Normalised, Score
from estimators.core.weights import Scheme, Weights, make_weights
from estimators.data.log import Log


class Evaluator:
    """Scores estimators on one log. Weights and signals that they share are built once."""

    def __init__(self, log: Log, gamma: float) -> None:
        self.log = log
        self.gamma = gamma
        self._weights: dict[tuple[Scheme, int], Weights] = {}
        self._terms: dict[tuple[Weights, bool, bool], Mean | Normalised] = {}

    def weights(self, scheme: Scheme, k: int = 0, keep: bool = True) -> Weights:
        if scheme not in ("state", "state_action"):
            k = 0
        elif k >= self.log.episodes.horizon:
            scheme, k = "per_decision", 0
        weights = self._weights.get((scheme, k)) or make_weights(self.log, scheme, k)
        if keep:
            self._weights[scheme, k] = weights
        return weights

    def score(
        self, estimator: Estimator, k: int = 0, threshold: float = np.inf, keep: bool = True
    ) -> Score:
        """`keep=False` is for candidates in a search, whose weights would only fill memory."""
        if estimator.weight is None:
            return self._direct()
        k = k if estimator.k is None else estimator.k
        weights = self.weights(estimator.weight, k, keep or not estimator.marginal)
        if transform := estimator.transform:
            weights = weights.transformed(lambda logs: transform.apply(logs, threshold))
        key = (weights, estimator.model, estimator.normalised)
        term = self._terms.get(key) or self._term(estimator, weights)
        if keep:
            self._terms[key] = term
        if isinstance(term, Mean) or not estimator.model:
            return Score((term,), weights)
        # A blend that leans on the model has little variance, but only `sndr` bounds its bias.
        offset = blend(self.baseline, term) if estimator.blended else 0.0
        return Score((self.baseline, term), weights, offset)

    @cached
    def returns(self) -> Floats:
        """Each episode's discounted return, in panel order."""
        episodes = self.log.episodes
        return episodes.to_panel_order(episodes.returns(self.log.reward, self.gamma))

    @cached
    def baseline(self) -> Mean:
        episodes = self.log.episodes
        return Mean(episodes, episodes.to_panel_order(self.log.initial_value))

    @cached
    def rewards(self) -> Sequence[Floats]:
        episodes, reward = self.log.episodes, self.log.reward
        return episodes.blocks(lambda index: episodes.panels[index].take(reward))

    @cached
    def residuals(self) -> Sequence[Floats]:
        """δ_t = r_t + γ V_{t+1} − Q_t, where V is 0 after the last step."""
        logged = self.log.need("logged_action_value_prediction", "a doubly robust estimate")
        expected = self.log.need(MODEL_FIELD, "a doubly robust estimate")
        episodes, reward, gamma = self.log.episodes, self.log.reward, self.gamma

        def block(index: int) -> Floats:
            panel = episodes.panels[index]
            residual = panel.take(reward)
            residual -= panel.take(logged)
            if panel.width > 1:
                following = panel.take(expected)[1:]
                following *= gamma
                residual[:-1] += following
            return residual

        return episodes.blocks(block)

    def _direct(self) -> Score:
        if MODEL_FIELD not in self.log.fitted:
            return Score((self.baseline,))
        if (supplied := self.log.initial_state_value_prediction) is not None:
            return Score((Mean(self.log.episodes, self.log.episodes.to_panel_order(supplied)),))
        # Resampling a fitted V_0 would leave out the error of fitting. The influence function of
        # the fit is the doubly robust score with state-action weights, so that gives the spread.
        corrected = self.score(CATALOGUE["sam_sndr"])
        return Score(corrected.terms, corrected.weights, self.baseline.value - corrected.value)

    def _term(self, estimator: Estimator, weights: Weights) -> Mean | Normalised:
        signal: Sequence[Floats]
        if estimator.weight == "trajectory":
            signal = [self.returns[None, panel.span] for panel in weights.episodes.panels]
        else:
            signal = self.residuals if estimator.model else self.rewards
        log_discounts = np.log(self.gamma) * np.arange(weights.episodes.horizon)
        if estimator.normalised:
            return Normalised(weights, signal, np.exp(log_discounts), estimator.model)
        parts = weights.each(
            lambda index: _plain(weights.logs[index], signal[index], log_discounts)
        )
        values = np.concatenate(parts)
        return Mean(self.log.episodes, values + self.baseline.values if estimator.model else values)


def _plain(logs: Floats, signal: Floats, log_discounts: Floats) -> Floats:
    """Σ_t γ^t W_it y_it for each episode of a panel."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        weights = logs + log_discounts[: len(logs), None]
        sums: Floats = np.einsum("ti,ti->i", np.exp(weights, out=weights), signal)
        if np.isfinite(sums).all():
            return sums
        # A weight past float64 may still meet a signal small enough, or 0, to bring it back.
        sizes = np.exp(logs + log_discounts[: len(logs), None] + np.log(np.abs(signal)))
        return np.copysign(sizes, signal).sum(axis=0)  # type: ignore[no-any-return]
