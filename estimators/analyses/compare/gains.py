"""One policy in a comparison: its value, its gain over the baseline, and what that decides."""

from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from estimators.analyses.compare.results import Decision, Doubt, RankedPolicy
from estimators.analyses.estimate import Estimate, make_estimate, view
from estimators.analyses.settings import Settings
from estimators.arrays import finite, magnitude
from estimators.caching import cached
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import PolicyValue
from estimators.core.schemes import Scheme
from estimators.core.statistic import Statistic
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.overlap import Overlap
from estimators.diagnostics.rules import verdict
from estimators.fields import VALUES
from estimators.inference.interval import Interval

if TYPE_CHECKING:
    from estimators.analyses.compare.risk import Risk

# Probabilities rounded to three decimals leave ratios about this far from 1.
_ROUNDED_RATIO = 0.01


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    evidence: Evidence
    value: PolicyValue
    baseline: PolicyValue
    risk: "Risk | None"

    @cached
    def _reference(self) -> PolicyValue:
        biased = self.value.estimator.may_be_biased
        return reference_estimate(self.evidence, self.value) if biased else self.value

    @cached
    def gain(self) -> Statistic:
        if self._reference is self.value:
            return self.value - self.baseline
        return self._reference.standing_for(self.value) - self.baseline

    def row(self, intervals: Mapping[Statistic, Interval], settings: Settings) -> RankedPolicy:
        """As yet unranked."""
        findings, name = self.evidence.findings(self.value), self.value.estimator.name
        own, key = intervals[self.value], {"policy": self.name}
        value = make_estimate(self.value, own, findings, settings, name, **key)
        findings = [*findings, own.findings, *self.evidence.findings(self._reference)]
        gain = make_estimate(
            self.gain, intervals[self.gain], findings, settings, name, quantity="difference", **key
        )
        risk = self.risk.estimate(intervals) if self.risk else None
        tail = risk.reasons if risk else []
        decision, doubt = self._decide(gain, verdict([*gain.reasons, *tail]).reliability)
        return view(
            RankedPolicy,
            *filter(None, (value, gain, risk)),
            **vars(verdict([*value.reasons, *tail])),
            difference=finite(self.value.value - self.baseline.value),
            decision=decision,
            undecided_because=doubt,
        )

    def _decide(self, gain: Estimate, reliability: str) -> tuple[Decision, Doubt | None]:
        if reliability == "unreliable":
            return "undecided", "unreliable"
        if gain.lower is None or gain.upper is None:
            return "undecided", "no_interval"
        # Rounded probabilities can give a plain estimate a tiny gain in every resample.
        ratios = self.evidence.evaluator.policy.log_ratio
        if max(ratios.max(), -ratios.min()) < _ROUNDED_RATIO:
            return "undecided", "same_as_logging_policy"
        if gain.lower > (tie := rounding(self.baseline)):
            return "better", None
        return ("worse", None) if gain.upper < -tie else ("undecided", "interval_holds_zero")


def rounding(baseline: PolicyValue) -> float:
    """A gap between two values that the rounding of sums could make."""
    return 1e-12 * magnitude(baseline.evaluator.returns)


def reference_estimate(evidence: Evidence, value: PolicyValue) -> PolicyValue:
    """`sndr` or `snpdis`, which rest on pscore alone, to judge the gain of a biased estimate by.

    With enough data, a bias would alone be called a gain, and a gain's error can be far less than
    the value's. Where per-decision weights are too thin and the estimate has marginal ones, those
    serve for the distant past only: what a state hides fades with each true ratio after it.
    """
    evaluator, horizon = evidence.evaluator, evidence.log.episodes.horizon
    modelled = value.estimator.model and evidence.models.has(VALUES)
    estimator, scheme = CATALOGUE["sndr" if modelled else "snpdis"], _marginal_scheme(value)
    least = value.n_step_pdis or 0
    if scheme is None or least >= horizon or not evidence.per_decision.thin:
        return evidence.value(estimator)

    def is_thin(k: int) -> bool:
        return Overlap(
            evaluator.weights(scheme, k, keep=False).by_unit, evidence.weighty_steps
        ).thin

    k = least + bisect_left(range(least + 1, horizon), True, key=is_thin)
    return evaluator.value(replace(estimator, weight=scheme), k)


def _marginal_scheme(value: PolicyValue) -> Scheme | None:
    if value.estimator.weight is None and value.weights is not None:
        return "state_action"  # The interval of a fitted model rests on these.
    return value.estimator.weight if value.estimator.marginal else None
