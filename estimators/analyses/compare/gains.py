"""One policy in a comparison: its value, its gain over the baseline, and what that decides."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from estimators.analyses.compare.results import Decision, Doubt, RankedPolicy
from estimators.analyses.estimate import Estimate, make_estimate, view
from estimators.analyses.settings import Settings
from estimators.arrays import finite, magnitude
from estimators.caching import cached
from estimators.core.formula import PolicyValue
from estimators.core.rivals import reference_estimate
from estimators.core.statistic import Statistic
from estimators.diagnostics.dependence import suspected_effect
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.rules import Findings, verdict
from estimators.inference.interval import Interval
from estimators.inference.stretching import tipping_point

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
        """With enough data, a bias would alone be called a gain, and a gain's error can be far
        less than the value's. So the gain varies as that of an estimate without the bias.
        """
        return reference_estimate(self.value)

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
        findings = [
            *findings,
            own.findings,
            *self.evidence.findings(self._reference),
            self._dependence,
        ]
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
            tipping_point=self._tipping_point(intervals, settings) if doubt is None else None,
        )

    @property
    def _dependence(self) -> Findings:
        """Users who differ only in how much they earn leave a gain's error as it is."""
        log = self.evidence.log
        if log.design.suspected is None or not np.isfinite(self.gain.std_error):
            return {}
        return {"gain_design_effect": suspected_effect(log, self.gain.influence[log.design.unit])}

    def _tipping_point(
        self, intervals: Mapping[Statistic, Interval], settings: Settings
    ) -> float | None:
        doubted = self.evidence.log.pscore_fit is not None or settings.confounding > 1
        return tipping_point(self.gain, settings, intervals[self.gain]) if doubted else None

    def _decide(self, gain: Estimate, reliability: str) -> tuple[Decision, Doubt | None]:
        if reliability == "unreliable":
            return "undecided", "unreliable"
        if gain.lower is None or gain.upper is None or gain.guarantee is None:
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
