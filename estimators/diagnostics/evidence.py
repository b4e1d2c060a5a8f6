"""What one log says of one policy's value. Each measurement is made once, when first needed."""

from collections.abc import Sequence
from dataclasses import replace
from math import hypot, sqrt

import numpy as np

from estimators.arrays import Range, magnitude, rounding_within
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.rivals import contradiction, reference_estimate
from estimators.core.schemes import MARGINAL_FIELDS
from estimators.core.terms import Mean
from estimators.core.weights import Weights
from estimators.data.checks import ROUNDING
from estimators.diagnostics.balance import missed_by_chance
from estimators.diagnostics.bias import CERTAIN_ERRORS, Gap, gap_between, reference_for
from estimators.diagnostics.dependence import design_effect
from estimators.diagnostics.loggers import least_mixture_bias
from estimators.diagnostics.outcomes import outcome_findings
from estimators.diagnostics.overlap import Overlap, harmless_gap
from estimators.diagnostics.rules import (
    COLLAPSED_SIZE,
    GRAVE_SHARE,
    TOO_FEW_UNITS,
    Findings,
    judge,
)
from estimators.diagnostics.support import input_faults, support_findings
from estimators.fields import INITIAL, Q_MATRIX, VALUES
from estimators.lazy import spread

# A fitted table is sparse when more of the rows than this are in states that no other fold holds.
_SPARSE_SHARE = 0.05
# A doubt of this many standard deviations of the logged returns changes no decision.
_SLIGHT = 0.1
# How far from the rest the returns of missing weight usually lie, in those standard deviations.
_UNSEEN_DEVIATIONS = 0.5


class Evidence:
    """Nothing here depends on which estimators were asked for, or on what was fitted for others."""

    def __init__(
        self,
        evaluator: Evaluator,
        return_range: Range | None = None,
        like: "Evidence | None" = None,
    ) -> None:
        self.evaluator, self.return_range = evaluator, return_range
        self.log, self.models = evaluator.log, evaluator.policy.nuisances
        self.overlaps: dict[tuple[Weights, int], Overlap] = like.overlaps if like else {}
        # Keyed by a value's terms, which estimators with two names share.
        self._gaps: dict[object, Gap | None] = {}
        self._outcomes: dict[object, Findings] = {}

    def findings(self, value: PolicyValue) -> list[Findings]:
        """All that bears on this estimate, but for what its interval finds."""
        if np.isnan(value.value):
            return self._of_log
        if value.process:
            return [*self._of_log, self._range(value), *self._process_findings(value)]
        own = [self._range(value), *self._sampling(value), self._inconsistency(value)]
        facts = {
            "smoothed": self.evaluator.policy.smoothed,
            "imbalance_z": self.model_imbalance if value.estimator.model else 0.0,
            "mixture_least_bias_z": self._in_errors(self._mixture_bias, value),
        }
        return [*self._of_log, *own, self._bias(value), facts]

    # The log and its weights

    @cached
    def _of_log(self) -> list[Findings]:
        design, (low, high) = self.log.design, self.returns
        stated, process = None if self.log.outlook else self.return_range, self.models.process
        outcomes = self.evaluator.returns
        if self.log.outlook and process:  # Pieces of one episode share states, but not errors.
            outcomes = self.log.episodes.sum(process.weight * process.residual)
        facts = {
            "units": design.n,
            "constant_returns": design.n > 1 and high - low <= self.rounding,
            "outside_return_range": bool(
                stated and (outside(low, stated) or outside(high, stated))
            ),
            "fitted_pscore": self.log.pscore_fit is not None,
            "design_effect": design_effect(self.log, outcomes),
        }
        return [facts, input_faults(self.evaluator), self._support]

    @cached
    def _support(self) -> Findings:
        return support_findings(self.evaluator.support, self.log.episodes.n, self.log.design.n)

    @cached
    def _mixture_bias(self) -> float:
        return least_mixture_bias(self.log, self.evaluator.returns, self.spread)

    def overlap(self, weights: Weights, whole: bool = False) -> Overlap:
        """Over the steps that bear on the value, or over the `whole` horizon."""
        horizon = weights.units.horizon
        key = weights, horizon if whole else min(horizon, self.weighty_steps)
        if key not in self.overlaps:
            self.overlaps[key] = Overlap(*key)
        return self.overlaps[key]

    @cached
    def per_decision(self) -> Overlap:
        return self.overlap(self.evaluator.weights("per_decision").by_unit)

    @cached
    def weighty_steps(self) -> int:
        """Past these steps, discounting leaves no reward able to move the estimate."""
        gamma, episodes = self.evaluator.gamma, self.log.episodes
        if gamma == 1 or episodes.horizon == 1 or episodes.n < COLLAPSED_SIZE:
            return episodes.horizon
        harmless = 0.25 * self.spread / episodes.n**0.5
        share = harmless * (1 - gamma) / magnitude(self.log.reward)
        return max(int(np.log(share) / np.log(gamma)) + 1, 1) if share > 0 else episodes.horizon

    def _sampling(self, value: PolicyValue) -> list[Findings]:
        """Whether the interval is right about the estimator's own expectation."""
        if value.weights is None:
            return []
        overlap, row = self.overlap(value.weights), value.estimator
        if overlap.size < COLLAPSED_SIZE:
            return [overlap.size_findings]
        if value.terms not in self._outcomes:
            self._outcomes[value.terms] = outcome_findings(value.influence, self.rounding)
        found = [overlap.size_findings, self._outcomes[value.terms]]
        if row.weight == "slot_sum":
            return found  # Only the sizes of these weights are kept, and those average over 1.
        if row.transform or row.weight is None or (row.marginal and row.normalised):
            return found  # These are right or wrong whatever their weights average.
        return [*found, overlap.mean_findings(self._harmless_gap(value))]

    def _harmless_gap(self, value: PolicyValue) -> float:
        """Normalising undoes a rounded pscore; a plain estimate moves in proportion to it."""
        harmless = float(harmless_gap(value.design.n, self.log.episodes.horizon))
        if isinstance(value.terms[-1], Mean) and value.value:
            return min(harmless, max(0.25 * value.std_error / abs(value.value), 1e-9))
        return harmless

    # The returns

    @cached
    def returns(self) -> Range:
        """The least and the greatest logged return."""
        return float(self.evaluator.returns.min()), float(self.evaluator.returns.max())

    @cached
    def spread(self) -> float:
        """The standard deviation of the logged returns."""
        return spread(self.evaluator.returns) if self.log.episodes.n > 1 else 0.0

    def hidden_error(self, size: float) -> float:
        """What the standard error of so few effective units leaves out: at one unit, it is 0."""
        return sqrt(3) * self.spread / max(size, 0.5)

    @cached
    def rounding(self) -> float:
        return rounding_within(self.returns)

    @cached
    def _possible_returns(self) -> Range:
        """What the logged rewards could add up to, in episodes of any length that they may have."""
        episodes, reward, outlook = self.log.episodes, self.log.reward, self.log.outlook
        gamma, longest = self.evaluator.gamma, outlook or episodes.horizon
        # A target may end its episodes sooner than any logged one, unless none ends at all.
        shortest = longest if episodes.equal and outlook is None else 1
        lengths = {"average": 1, "infinite": np.inf}
        steps = np.array([shortest, lengths.get(str(longest), longest)], dtype=np.float64)
        sums = steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)
        ends = np.outer([reward.min(), reward.max()], sums)
        return float(ends.min()), float(ends.max())

    def _range(self, value: PolicyValue) -> Findings:
        if self.log.outlook:
            return {"impossible": outside(value.value, self.return_range or self._possible_returns)}
        row, extrapolated = value.estimator, outside(value.value, self.returns)
        if self.return_range is not None:
            impossible = outside(value.value, self.return_range)
        else:
            # Reweighted returns can leave their range only through weights that do not average 1.
            reweighted = not (row.model or row.marginal or row.normalised)
            impossible = extrapolated and (
                reweighted or outside(value.value, self._possible_returns)
            )
        # A better policy may beat every logged return, by steps that the log holds one by one.
        return {"impossible": impossible, "extrapolated": extrapolated and not value.process}

    # The models

    @cached
    def _has_supplied_model(self) -> bool:
        return self.models.has(VALUES) and not self.models.fit_of(VALUES)

    def _in_errors(self, amount: float, value: PolicyValue) -> float:
        """An amount in the value's standard errors. A model's predictions are often in float32."""
        return amount / (value.std_error + 1e4 * self.rounding + 1e-300)

    def _inconsistency(self, value: PolicyValue) -> Findings:
        direct = value.weights is None
        if value.design.n < TOO_FEW_UNITS or not value.estimator.model:
            return {}
        if direct and not self._has_supplied_model:
            return {}
        name = "inconsistency_z" if value.estimator.weight else "direct_inconsistency_z"
        return {name: self._in_errors(self._inconsistent_by, value)}

    @cached
    def _inconsistent_by(self) -> float:
        """The bias of a doubly robust estimate whose supplied V̂ is not the target's mean of Q̂."""
        models, design, shift = self.models, self.log.design, 0.0
        given, values = models.initial_state_value_prediction, models.state_value_prediction
        if given is not None and values is not None:
            shift = abs(design.mean(given) - design.mean(design.episodes.firsts(values)))
        derived = models.has(Q_MATRIX) and not self.log.continuous
        if derived or not self._has_supplied_model or self.per_decision.thin:
            return shift
        gap = gap_between(
            self.evaluator.named(CATALOGUE["sndr"]), self.evaluator.named(CATALOGUE["snpdis"])
        )
        return shift if gap is None else max(shift, gap.least)

    @cached
    def model_imbalance(self) -> float:
        """By how many standard errors `sndr` and `snpdis` differ, where that is enough to matter.

        Right weights balance any Q̂ that was fixed before the action, however poor. So either they
        are wrong, or the model has seen the outcome, and the log cannot say which to believe.
        """
        policy = self.evaluator.policy
        exact = policy.joint and not (policy.smoothed or policy.slates or self.log.pscore_fit)
        # Supplied values of states may be at fault themselves, which `_inconsistent_by` measures.
        derived = self.models.has(Q_MATRIX) and not self.log.continuous
        if not (exact and (derived or self.models.fit_of(VALUES))):
            return 0.0
        # Untried actions part the two as well. Enough of them have their own codes.
        if self.per_decision.thin or judge({"untried_z": self._support["untried_z"]}).reasons:
            return 0.0
        robust, plain = (self.evaluator.named(CATALOGUE[name]) for name in ("sndr", "snpdis"))
        apart = abs(robust.value - plain.value) - missed_by_chance(policy, self.per_decision)
        gap = self._guarded_gap(robust, plain) if self._in_errors(apart, robust) > 1 else None
        return 0.0 if gap is None else apart / (gap.error + 1e4 * self.rounding + 1e-300)

    def _process_findings(self, value: PolicyValue) -> list[Findings]:
        assert value.process is not None
        assert value.weights is not None
        yardstick = value.std_error + _SLIGHT * self.spread * (self.log.outlook is None)
        found = {
            "drifts": value.process.drifts,
            "remembers": value.process.remembers,
            "unseen_share": value.process.unseen,
            "contradiction_z": contradiction(value),
            "doubt_in_errors": np.hypot(value.doubt, value.offset / 2)
            / (yardstick + self.rounding + 1e-300),
            "unchecked_fit": value.process.unchecked,
        }
        return [self.overlap(value.weights).size_findings, found]

    # Bias

    def _reference(self, value: PolicyValue) -> PolicyValue:
        """What a value is checked against. Initial values on their own can only meet `snpdis`."""
        if value.assumes:
            return reference_estimate(value)
        alone = self.models.has(INITIAL) and not self._has_supplied_model
        if value.estimator.weight is None and alone:
            return self.evaluator.named(CATALOGUE["snpdis"])
        return self.evaluator.named(reference_for(value.estimator))

    def gap(self, value: PolicyValue) -> Gap | None:
        """None where the per-decision weights are too few to check anything."""
        if value.terms in self._gaps:
            return self._gaps[value.terms]
        if value.assumes:
            return self._gaps.setdefault(value.terms, self._assumption_gap(value))
        if self.per_decision.size < COLLAPSED_SIZE:
            return None
        return self._gaps.setdefault(value.terms, gap_between(value, self._reference(value)))

    def source_of_bias(self, value: PolicyValue) -> str | None:
        """A key of `BIASES` or "assumption", for a value whose interval may leave out a bias."""
        row = value.estimator
        if value.assumes:
            return "assumption"
        if row.transform:
            return "transform"
        if not row.may_be_biased or value.weights is self.per_decision.weights:
            return None
        return "marginal" if row.marginal else "model"

    def _bias(self, value: PolicyValue) -> Findings:
        if (source := self.source_of_bias(value)) is None:
            return {}
        if source == "assumption":
            return self._assumption(value)
        if value.design.n < TOO_FEW_UNITS:
            return {f"{source}_bias_bound_z": np.inf}
        # The interval of a fitted model is stretched to its corrected value, but its point is not.
        offset = self._in_errors(abs(value.offset), value)
        least, bound, name = offset - CERTAIN_ERRORS, np.inf, "bias_bound_z"
        gap = self.gap(value)
        if gap is None or self.per_decision.thin:
            least = np.inf if self._loses_weight(value) else least
        else:
            least = max(least, self._in_errors(gap.least, value))
            if not judge(*self._sampling(self._reference(value))).reasons:
                bound = (gap.bound - self.rounding) / (value.std_error + 1e-300)
            if not (gap.doubtful or self._is_biased(value)):
                name = "possible_bias_bound_z"
        found = {"least_bias_z": least, "possible_bias_bound_z": offset}
        found[name] = max(bound, found.get(name, bound))
        return {f"{source}_{measurement}": z for measurement, z in found.items()}

    def _assumption(self, value: PolicyValue) -> Findings:
        if (gap := self.gap(value)) is None:
            return {"assumption_unchecked": True}
        reference = self._reference(value)
        return {
            "assumption_unchecked": reference.assumes
            or bool(judge(*self._sampling(reference), ci="auto").reasons),
            "assumption_least_bias_z": self._in_errors(gap.least, value),
            "assumption_bias_bound_z": self._in_errors(gap.bound, value),
        }

    def _assumption_gap(self, value: PolicyValue) -> Gap | None:
        """To the reference or, where that shows a bias more clearly, to per-decision weights. Both
        are themselves biased where the log lacks some of the target's actions.
        """
        policy, rivals = self.evaluator.policy, [self._reference(value)]
        if not policy.joint or "unsupported_actions" in judge(*self._of_log).reasons:
            return None
        if policy.slates and value.estimator.weight == "slot":
            rivals.append(self.evaluator.named(CATALOGUE["snpdis"]))
        gaps = filter(None, (self._guarded_gap(value, rival) for rival in rivals))
        return max(gaps, key=lambda gap: gap.shown(value.std_error), default=None)

    def _guarded_gap(self, value: PolicyValue, rival: PolicyValue) -> Gap | None:
        """A rival that missed its rare large weights is both off and too sure of itself."""
        weights, gap = rival.weights, gap_between(value, rival)
        if weights is None or gap is None or weights.least_size < COLLAPSED_SIZE:
            return None
        unseen = _UNSEEN_DEVIATIONS * self.spread * max(1 - float(weights.means.min()), 0)
        return replace(gap, error=hypot(gap.error, self.hidden_error(weights.least_size), unseen))

    def _loses_weight(self, value: PolicyValue) -> bool:
        """Without a model to stand in for it, weight that a transform cut is return left out."""
        if not value.estimator.transform or value.estimator.model or value.weights is None:
            return False
        return bool(judge(self.overlap(value.weights).mean_findings(GRAVE_SHARE)).reasons)

    def _is_biased(self, value: PolicyValue) -> bool:
        """Whether a value with a `source_of_bias` surely has some, however small.

        "auto" leaves k = 0 only on finding the marginal weights wrong, and a fit on features or a
        table of rare states is never exact.
        """
        row = value.estimator
        if row.transform or value.weights is None or (value.candidates and value.n_step_pdis):
            return True
        fit = self.models.fit_of(MARGINAL_FIELDS[row.weight or "state_action"])
        return fit is not None and (fit.unseen_share is None or fit.unseen_share > _SPARSE_SHARE)


def outside(value: float, ends: Range) -> bool:
    low, high = ends
    slack = ROUNDING * (high - low) + 1e-9 * max(-low, high)
    return not low - slack <= value <= high + slack


def disagreements(values: Sequence[PolicyValue]) -> list[float]:
    """How far each lies from the furthest other, in their summed standard errors."""
    centres, errors = np.array([(value.centre, value.std_error) for value in values]).T
    noise = errors + errors[:, None] + 1e-9 * np.abs(centres).max() + 1e-200
    return (np.abs(centres - centres[:, None]) / noise).max(axis=1).tolist()  # type: ignore[no-any-return]
