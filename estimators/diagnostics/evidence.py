"""What one log says of one policy. Each measurement is made once, when first needed."""

import numpy as np

from estimators.analyses.scoring import Scored, ScoredPolicy
from estimators.analyses.settings import Settings
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE, MODEL_FIELD, Estimator
from estimators.core.scores import Score, magnitude, spread
from estimators.core.weights import Weights
from estimators.diagnostics.bias import Gap, gap_between, reference_for
from estimators.diagnostics.outcomes import outcome_reasons
from estimators.diagnostics.overlap import COLLAPSED_SIZE, Overlap
from estimators.diagnostics.support import Support, measure_support


class Evidence:
    """Nothing here depends on which estimators were asked for, or on what was fitted for others."""

    def __init__(self, policy: ScoredPolicy, settings: Settings) -> None:
        self.evaluator, self.log, self.settings = policy.evaluator, policy.evaluator.log, settings
        self.fits = {fit.field: fit for fit in policy.fits}
        self.overlaps: dict[tuple[Weights, int], Overlap] = {}
        self._references: dict[str, Score] = {}
        # Keyed by a score's terms, which estimators with two names share.
        self._gaps: dict[object, Gap | None] = {}
        self._outcomes: dict[object, list[str]] = {}

    def overlap(self, weights: Weights, whole: bool = False) -> Overlap:
        """Over the steps that bear on the value, or over the `whole` horizon."""
        horizon = weights.episodes.horizon
        key = weights, horizon if whole else min(horizon, self._weighty_steps)
        if key not in self.overlaps:
            self.overlaps[key] = Overlap(*key)
        return self.overlaps[key]

    @cached
    def per_decision(self) -> Overlap:
        return self.overlap(self.evaluator.weights("per_decision"))

    @cached
    def support(self) -> Support:
        return measure_support(self.log)

    @cached
    def returns(self) -> tuple[float, float]:
        """The least and the greatest logged return."""
        return float(self.evaluator.returns.min()), float(self.evaluator.returns.max())

    @cached
    def spread(self) -> float:
        """The standard deviation of the logged returns."""
        return spread(self.evaluator.returns) if self.log.episodes.n > 1 else 0.0

    @cached
    def rounding(self) -> float:
        """A difference between returns that floating point alone may make."""
        return 1e-11 * max(-self.returns[0], self.returns[1])

    @property
    def model_rounding(self) -> float:
        """The same for a model's predictions, which are often in float32."""
        return 1e4 * self.rounding

    @cached
    def possible_returns(self) -> tuple[float, float]:
        """What the logged rewards could add up to, in episodes of the logged lengths."""
        episodes, reward = self.log.episodes, self.log.reward
        sums = np.cumsum(self.settings.gamma ** np.arange(episodes.horizon))
        ends = np.outer([reward.min(), reward.max()], sums[[episodes.lengths.min() - 1, -1]])
        return float(ends.min()), float(ends.max())

    @cached
    def _weighty_steps(self) -> int:
        """Past these steps, discounting leaves no reward able to move the estimate."""
        gamma, episodes = self.settings.gamma, self.log.episodes
        if gamma == 1 or episodes.horizon == 1 or episodes.n < COLLAPSED_SIZE:
            return episodes.horizon
        harmless = 0.25 * self.spread / episodes.n**0.5
        share = harmless * (1 - gamma) / magnitude(self.log.reward)
        return max(int(np.log(share) / np.log(gamma)) + 1, 1) if share > 0 else episodes.horizon

    @cached
    def has_supplied_model(self) -> bool:
        return self.log.state_value_prediction is not None and MODEL_FIELD not in self.log.fitted

    def score(self, estimator: Estimator) -> Score:
        if estimator.name not in self._references:
            self._references[estimator.name] = self.evaluator.score(estimator)
        return self._references[estimator.name]

    def reference(self, row: Scored) -> Score:
        """What `row` is checked against. Initial values on their own can only meet `snpdis`."""
        given = self.log.initial_state_value_prediction is not None
        if row.estimator.weight is None and given and not self.has_supplied_model:
            return self.score(CATALOGUE["snpdis"])
        return self.score(reference_for(row.estimator))

    def gap(self, row: Scored) -> Gap | None:
        """None where the per-decision weights are too few to check anything."""
        if self.per_decision.size < COLLAPSED_SIZE:
            return None
        if row.score.terms not in self._gaps:
            self._gaps[row.score.terms] = gap_between(row.score, self.reference(row))
        return self._gaps[row.score.terms]

    def outcome_reasons(self, score: Score) -> list[str]:
        if score.terms not in self._outcomes:
            self._outcomes[score.terms] = outcome_reasons(score.influence, self.rounding)
        return self._outcomes[score.terms]

    @cached
    def initial_shift(self) -> float:
        """How far supplied initial values stand from V_0: the bias of a doubly robust estimate."""
        given, values = self.log.initial_state_value_prediction, self.log.state_value_prediction
        if given is None or values is None:
            return 0.0
        return float(given.mean(dtype=float) - values[self.log.episodes.starts].mean(dtype=float))

    @cached
    def value_gap(self) -> Gap | None:
        """`sndr` less `snpdis`, where V was supplied and may not be the target's average of Q̂."""
        derived = self.log.state_action_value_prediction is not None and not self.log.continuous
        if derived or not self.has_supplied_model or self.per_decision.size_reasons:
            return None
        return gap_between(self.score(CATALOGUE["sndr"]), self.score(CATALOGUE["snpdis"]))
