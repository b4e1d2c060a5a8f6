"""The one formula: from a policy and a row of the catalogue to a statistic.

    Ĵ = baseline + Σ_t γ^t (Σ_i s_i W_it y_it) / Z_t

s is the sample weight and W the importance weight. With a model, y is the residual δ and the
baseline is the mean of V̂(s_0); without, y is the reward. Z_t is Σ_i s_i W_it for a self-normalised
estimator, and else Σ_i s_i.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from estimators.arrays import Floats, Range
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.longest import Longest
from estimators.core.magic import blend
from estimators.core.outcomes import Outcomes
from estimators.core.pooling import EpisodeWeights, single_steps
from estimators.core.schemes import EVENTS, MARGINAL_FIELDS, Scheme, coarse_weights, make_weights
from estimators.core.selection import Candidate
from estimators.core.stationary import corrected
from estimators.core.statistic import Statistic, Term
from estimators.core.support import Support, measure_support
from estimators.core.terms import Mean, SelfNormalised, over_steps
from estimators.data.marginals import Event, marginals
from estimators.data.nuisances import Process
from estimators.data.policy import Policy, log_ratios
from estimators.fields import LOGGED_Q, VALUES
from estimators.runner import map_chunks


@dataclass(frozen=True, eq=False)
class PolicyValue(Statistic):
    """A policy's value by one estimator: the sum of its `parts`, moved by `shift`.

    `candidates` are the values of k or of the threshold that "auto" chose from.
    """

    evaluator: "Evaluator"
    estimator: Estimator
    parts: tuple[Term, ...]
    shift: float = 0.0
    n_step_pdis: int | None = None
    threshold: float | None = None
    candidates: list[Candidate] = field(default_factory=list)
    # The model of the process, for a value under stationary weights.
    process: Process | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "design", self.evaluator.design)

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.parts

    def evaluate(self, of: Callable[[Term], Any]) -> Any:
        first, *others = map(of, self.parts)
        return sum(others, first)

    @property
    def value(self) -> float:
        return self.centre + self.shift

    @property
    def offset(self) -> float:
        return self.shift

    @property
    def doubt(self) -> float:
        """The standard deviation of an error of fitting that no resampling of units would show."""
        return self.process.doubt if self.process else 0.0

    @cached
    def influence(self) -> Floats:
        return self.evaluate(lambda term: term.influence)  # type: ignore[no-any-return]

    def standing_for(self, other: Statistic) -> "PolicyValue":
        """The other's value with this one's spread, so that an interval holds both values."""
        return replace(self, shift=other.value - self.centre)

    @property
    def assumes(self) -> bool:
        """Whether it takes a reward to depend on less than all that was done. In a list that is
        seen whole, per-decision weights do too: they leave out the slots below.
        """
        row, policy = self.estimator, self.evaluator.policy
        return row.coarse or (policy.slates and row.weight not in (None, "trajectory"))

    @property
    def may_be_biased(self) -> bool:
        return self.estimator.may_be_biased or self.assumes

    @property
    def unbiased(self) -> bool:
        """Whether it is a mean of independent values whose expectation is J(π).

        Marginal weights and a model's own value are right only if the model is, which no sample
        can guarantee.
        """
        row, policy = self.estimator, self.evaluator.policy
        exact = row.weight in ("trajectory", "per_decision") and not self.may_be_biased
        fitted = any(fit.field in ("pscore", *row.needs) for fit in policy.fits)
        return exact and self.design.simple and not (row.normalised or fitted or policy.smoothed)


class Evaluator:
    """Values one policy by any estimator. Weights and signals that they share are built once."""

    def __init__(self, policy: Policy, gamma: float, like: "Evaluator | None" = None) -> None:
        """`like` values the same policy by another metric, and lends its weights."""
        self.policy, self.gamma, self._like = policy, gamma, like
        self.log, self.design = policy.log, policy.log.design
        self._weights: dict[tuple[Scheme, int], EpisodeWeights] = like._weights if like else {}
        self._sizes: dict[tuple[Scheme, int], Floats] = like._sizes if like else {}
        self._terms: dict[tuple[EpisodeWeights, bool, bool], Mean | SelfNormalised] = {}
        self._corrected: dict[int, Mean] = {}
        # A value refers to its evaluator. A cycle would keep all the arrays until a collection.
        self._named = WeakValueDictionary[Estimator, PolicyValue]()
        self._stakes: dict[tuple[bool, bool], Floats] = {}
        self._coarse: dict[Event, Floats] = like._coarse if like else {}

    def weights(self, scheme: Scheme, k: int = 0, keep: bool = True) -> EpisodeWeights:
        """`keep=False` is for candidates in a search, whose weights would only fill memory."""
        if scheme not in (*MARGINAL_FIELDS, "slot"):
            k = 0
        elif k >= self.log.episodes.horizon:
            scheme, k = "per_decision", 0
        if scheme == "per_decision" and not self.policy.joint:
            scheme = "slot"  # They are all that the diagnostics have to look at.
        weights = self._weights.get((scheme, k)) or self._make_weights(scheme, k)
        if keep:
            self._weights[scheme, k] = weights
        return weights

    def _make_weights(self, scheme: Scheme, k: int) -> EpisodeWeights:
        if (event := EVENTS.get(scheme)) is None:
            return make_weights(self.policy, scheme, k)
        if event not in self._coarse:
            self._coarse[event] = log_ratios(*(each() for each in marginals(self.policy, event)))
        return coarse_weights(self.policy, scheme, self._coarse[event], k)

    def value(
        self, estimator: Estimator, k: int = 0, threshold: float = np.inf, keep: bool = True
    ) -> PolicyValue:
        if estimator.weight is None:
            return self._direct(estimator)
        k = k if estimator.k is None else estimator.k
        if estimator.marginal and self.policy.nuisances.process:
            return self._stationary(estimator, k)
        weights = self.weights(estimator.weight, k, keep or not estimator.marginal)
        if transform := estimator.transform:
            weights = weights.transformed(lambda logs: transform.apply(logs, threshold))
        key = (weights, estimator.model, estimator.normalised)
        term = self._terms.get(key) or self.term(estimator, weights)
        if keep:
            self._terms[key] = term
        parts: tuple[Term, ...] = (term,)
        shift = 0.0
        if isinstance(term, SelfNormalised) and estimator.model:
            parts = (self.baseline, term)
            # A blend that leans on the model has little variance, but only `sndr` bounds its bias.
            shift = blend(self.baseline, term) if estimator.blended else 0.0
        used = k if estimator.marginal else None, threshold if transform else None
        return PolicyValue(self, estimator, parts, shift, *used)

    def named(self, estimator: Estimator) -> PolicyValue:
        """`value` with no settings. Its terms are worked out once."""
        if (value := self._named.get(estimator)) is None:
            value = self._named[estimator] = self.value(estimator)
        return value

    def stakes(self, row: Estimator) -> Floats:
        """The share of the row's estimate that rides on each step of its weights: in proportion to
        the discounted range of the signal. A normalised estimate gets a constant right for free.
        """
        key = row.model, row.normalised
        if row.whole or self.log.episodes.horizon == 1:
            return np.ones(1)
        if key not in self._stakes:
            blocks, horizon = (
                self._residuals if row.model else self._rewards,
                self.log.episodes.horizon,
            )
            # An episode that has ended earns 0, and so does one of weight 0 in a plain estimate.
            most = np.zeros((2, horizon))
            most[:, : self.log.episodes.lengths.min() * row.normalised] = -np.inf
            for ends in map_chunks(lambda i: _extremes(blocks[i]), range(len(blocks))):
                np.maximum(most[:, : ends.shape[1]], ends, out=most[:, : ends.shape[1]])
            stakes = (most.sum(axis=0) + 1e-200) * self.gamma ** np.arange(horizon)
            self._stakes[key] = stakes / stakes.sum()
        return self._stakes[key]

    def sizes(self, scheme: Scheme, k: int) -> Floats:
        """The effective size at each step. Many rows search one k, whose weights are not kept."""
        if (scheme, k) not in self._sizes:
            weights = self.weights(scheme, k, keep=k >= self.log.episodes.horizon).by_unit
            self._sizes[scheme, k] = weights.effective_sample_size
        return self._sizes[scheme, k]

    def telling_step(self, sizes: Floats, row: Estimator) -> int:
        """The step whose weights are as uneven as those of all are, on average over the stakes."""
        squares = 1 / np.maximum(sizes, 1)
        gaps = np.abs(squares - squares @ self.stakes(row))
        return int(np.where(sizes > 0, gaps, np.inf).argmin())

    @cached
    def support(self) -> Support:
        return self._like.support if self._like else measure_support(self.policy)

    @property
    def slate_reference(self) -> PolicyValue:
        return PolicyValue(self, *self._slate_terms)

    @cached
    def _slate_terms(self) -> tuple[Estimator, tuple[Term, ...]]:
        from estimators.core.slates import slate_reference

        reference = slate_reference(self)
        return reference.estimator, reference.parts

    @cached
    def longest(self) -> Longest:
        return Longest.of(self.policy)

    @cached
    def outcomes(self) -> Outcomes:
        return Outcomes.of(self.design, self.returns)

    @cached
    def returns(self) -> Floats:
        """Each episode's discounted return."""
        return self.log.episodes.returns(self.log.reward, self.gamma)

    @property
    def return_range(self) -> Range:
        """Of the logged returns or, where those stop short of the horizon, of their signs alone."""
        if self.log.outlook is None:
            return self.outcomes.range
        reward = self.log.reward
        return -np.inf if reward.min() < 0 else 0, np.inf if reward.max() > 0 else 0

    @cached
    def baseline(self) -> Mean:
        return Mean(self.design, self.policy.initial_value)

    @cached
    def _rewards(self) -> Sequence[Floats]:
        episodes, reward = self.log.episodes, self.log.reward
        return episodes.blocks(lambda index: episodes.panels[index].take(reward))

    @cached
    def _residuals(self) -> Sequence[Floats]:
        """δ_t = r_t + γ V_{t+1} − Q_t, where V is 0 after the last step."""
        models, purpose = self.policy.nuisances, "a doubly robust estimate"
        logged, expected = models.need(LOGGED_Q, purpose), models.need(VALUES, purpose)
        episodes, reward, gamma = self.log.episodes, self.log.reward, self.gamma

        def block(index: int) -> Floats:
            panel = episodes.panels[index]
            residual = np.subtract(panel.view(reward), panel.view(logged), dtype=np.float64)
            if panel.width > 1:
                residual[:-1] += np.multiply(panel.view(expected)[1:], gamma, dtype=np.float64)
            return np.ascontiguousarray(residual)

        return episodes.blocks(block)

    @cached
    def residual_sums(self) -> Floats:
        """Each episode's Σ γ^t δ_t."""
        discounts, blocks = self.gamma ** np.arange(self.log.episodes.horizon), self._residuals
        return self.log.episodes.collect(lambda index: over_steps(discounts, blocks[index]))

    @cached
    def residual_outcomes(self) -> Outcomes:
        return Outcomes.of(self.design, self.residual_sums)

    def _stationary(self, estimator: Estimator, k: int) -> PolicyValue:
        """All rows vary as the doubly robust one does, since the fit is in each of them."""
        process = self.policy.nuisances.process
        assert process is not None
        if k not in self._corrected:
            self._corrected[k] = corrected(self.policy, process, k)
        term, value = self._corrected[k], self._corrected[k].value
        if estimator.weight is None:
            value = self.design.mean(process.initial)
        elif not estimator.model:
            value = self.design.mean(self.log.episodes.sum(process.weight * self.log.reward))
        used = k if estimator.marginal else None
        return PolicyValue(self, estimator, (term,), value - term.value, used, process=process)

    def _direct(self, estimator: Estimator) -> PolicyValue:
        models = self.policy.nuisances
        supplied = models.initial_state_value_prediction
        if models.process and (supplied is None or self.log.outlook):
            return self._stationary(estimator, 0)
        if not models.fit_of(VALUES):
            return PolicyValue(self, estimator, (self.baseline,))
        if supplied is not None:
            return PolicyValue(self, estimator, (Mean(self.design, supplied),))
        # Resampling a fitted V_0 would leave out the error of fitting. The influence function of
        # the fit is the doubly robust score with state-action weights, so that gives the spread.
        robust = self.value(CATALOGUE["sam_sndr"]).standing_for(self.baseline)
        return replace(robust, estimator=estimator, n_step_pdis=None)

    def term(self, estimator: Estimator, weights: EpisodeWeights) -> Mean | SelfNormalised:
        signal: Sequence[Floats]
        if weights.signs is not None:
            return self._signed(weights, estimator.normalised)
        if estimator.weight == "trajectory":
            signal = single_steps(self.design, self.returns)
        else:
            signal = self._residuals if estimator.model else self._rewards
        log_discounts = np.log(self.gamma) * np.arange(weights.layout.horizon)
        if estimator.normalised:
            pooled, discounts = weights.pool(signal), np.exp(log_discounts)
            return SelfNormalised(self.design, weights.by_unit, pooled, discounts, estimator.model)
        logs = weights.logs
        values = self.log.episodes.collect(lambda i: _plain(logs[i], signal[i], log_discounts))
        values = values + self.baseline.values if estimator.model else values
        return Mean(self.design, values, weights.by_unit)

    def _signed(self, weights: EpisodeWeights, normalised: bool) -> Mean | SelfNormalised:
        """With weights below 0, Σ W G / Σ W enters as the mean of its linear approximation."""
        design, returns = self.design, self.returns
        weight = weights.signs * np.exp(self.log.episodes.collect(lambda i: weights.logs[i][0]))
        if not normalised:
            return Mean(design, weight * returns, weights.by_unit)
        if (total := design.mean(weight)) <= 0:  # As undefined as where no weight is above 0.
            nothing = EpisodeWeights.of_whole_episodes(design, np.full(len(returns), -np.inf))
            return self.term(CATALOGUE["sntis"], nothing)
        with np.errstate(over="ignore", invalid="ignore"):
            value = design.mean(weight * returns) / total
            return Mean(design, value + weight * (returns - value) / total, weights.by_unit)


def _extremes(block: Floats) -> Floats:
    return np.array([block.max(axis=1), -block.min(axis=1)])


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
