"""One policy by one metric: its value, its gain over the baseline, and what that decides."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import copysign
from typing import TYPE_CHECKING

from estimators.analyses.compare.planning import Plan
from estimators.analyses.compare.results import Decision, Doubt, Guardrail, RankedPolicy, ScoreRow
from estimators.analyses.compare.valuation import Worth
from estimators.analyses.estimate import Estimate, make_estimate, view
from estimators.arrays import finite
from estimators.caching import cached
from estimators.core.statistic import Statistic, correlations
from estimators.diagnostics.rules import Verdict, verdict
from estimators.inference.fieller import Quotient, Reach
from estimators.inference.interval import Interval
from estimators.inference.stretching import tipping_point

if TYPE_CHECKING:
    from estimators.analyses.compare.standing import Standing

# Segments are many, so each interval reaches far into tails that so few units cannot show.
_THIN = {"too_few_episodes", "few_episodes", "collapsed_weights", "low_effective_sample_size"}


@dataclass(frozen=True, eq=False)
class Contender:
    standing: "Standing"
    name: str
    intervals: Mapping[Statistic, Interval]
    risk: Estimate | None = None

    @property
    def _worth(self) -> Worth:
        return self.standing.worths[self.name]

    @property
    def _gain(self) -> Statistic | None:
        """None for the baseline itself."""
        return self.standing.gains.get(self.name)

    @cached
    def value(self) -> Estimate:
        worth = self._worth
        own, settings = self.intervals[worth.value], self.standing.settings
        return make_estimate(
            worth.value, own, worth.findings, settings, worth.estimator, policy=self.name
        )

    @cached
    def difference(self) -> Estimate:
        standing, worth, gain = self.standing, self._worth, self._gain
        if gain is None:
            return replace(self.value, quantity="difference", value=0.0, lower=0.0, upper=0.0)
        base = standing.base
        found = [*worth.doubts, *base.findings, *base.doubts, standing.scope.sheet.dependence(gain)]
        own, interval = verdict(self.value.reasons), self.intervals[gain]
        made = make_estimate(gain, interval, [own, *found], standing.settings, worth.estimator)
        value = finite(worth.value.value - base.value.value)
        return replace(made, policy=self.name, quantity="difference", value=value)

    @cached
    def _quotient(self) -> Quotient | None:
        """The lift. None where the baseline is 0, or either has no value."""
        gain, base, difference = self._gain, self.standing.base, self.difference.value
        level = base.value.value
        if gain is None or difference is None or abs(level) <= base.rounding:
            return None
        interval = self.intervals[gain]
        return Quotient(
            difference / abs(level),
            Reach.of(difference, interval).over(abs(level)),
            Reach.of(level, self.standing.base_interval(interval)).over(level),
            float(correlations([gain, base.steady])[0, 1]) * copysign(1, level),
        )

    @cached
    def lift(self) -> Estimate:
        numbers: list[float | None] = [0.0 if self._gain is None else None] * 3
        if self._quotient is not None:
            numbers = [finite(x) for x in (self._quotient.value, *self._quotient.ends)]
        value, lower, upper = numbers
        return replace(self.difference, quantity="lift", value=value, lower=lower, upper=upper)

    def _with_risk(self, estimate: Estimate) -> Verdict:
        return verdict([*estimate.reasons, *(self.risk.reasons if self.risk else ())])

    @cached
    def obstacle(self) -> Doubt | None:
        """Why the gain's interval can decide nothing, wherever it lies."""
        gain, judged = self.difference, self._with_risk(self.difference)
        if self._gain is None:
            return "is_baseline"
        if self.standing.scope.segment is not None and _THIN.intersection(judged.reasons):
            return "thin_segment"
        if judged.reliability == "unreliable":
            return "unreliable"
        return "no_interval" if None in (gain.lower, gain.upper, gain.guarantee) else None

    @cached
    def _decided(self) -> tuple[Decision, Doubt | None]:
        standing, gain = self.standing, self.difference
        if self.obstacle or gain.lower is None or gain.upper is None:
            return "undecided", self.obstacle
        # Rounded probabilities can give a plain estimate a tiny gain in every resample.
        if standing.scope.sheet.acts_as(self.name, standing.baseline):
            named = standing.baseline is not None
            return "undecided", "same_as_baseline" if named else "same_as_logging_policy"
        if gain.lower <= (tie := standing.base.rounding) and gain.upper >= -tie:
            return "undecided", "interval_holds_zero"
        return "better" if gain.lower * standing.metric.sign > 0 else "worse", None

    @property
    def _guardrail(self) -> Guardrail | None:
        metric, lift, decision = self.standing.metric, self._quotient, self._decided[0]
        if metric.max_harm is None or self._gain is None:
            return None
        if self.obstacle:
            return "undecided"
        if lift is None:  # On a baseline of 0, any loss is past every share.
            holds, breached = decision == "better", decision == "worse"
        else:
            lift = lift if metric.sign > 0 else -lift
            # A baseline near 0 may have the other sign, and be the larger for it.
            breached = all((-lift).exceeds(side * metric.max_harm) for side in (1, -1))
            holds = lift.exceeds(-metric.max_harm)
        return "holds" if holds else "breached" if breached else "undecided"

    def _plan(self, target_lift: float | None, episodes: int) -> tuple[float | None, int | None]:
        """The least lift that this log would find, and the size of one that finds the target."""
        standing, gain = self.standing, self._gain
        if gain is None or self._quotient is None or not 0 < gain.std_error < float("inf"):
            return None, None
        ends, reasons = self.intervals[gain], self.difference.reasons
        plan = Plan.of(gain, ends, standing, reasons)
        level = abs(standing.base.value.value)
        lift = finite(plan.detectable() / level)
        if target_lift is None:
            return lift, None
        needed = plan.growth_needed(target_lift * level) * episodes
        return lift, int(needed) + 1 if needed < 2**53 else None

    def score_row(self, target_lift: float | None, episodes: int) -> ScoreRow:
        """`episodes` are those of the whole log."""
        standing, (decision, doubt) = self.standing, self._decided
        detectable, needed = self._plan(target_lift, episodes)
        return view(
            ScoreRow,
            self.value,
            self.difference,
            self.lift,
            **vars(self._with_risk(self.difference)),
            metric=standing.metric.name,
            segment=standing.scope.segment,
            n_trajectories=standing.scope.sheet.n_trajectories,
            baseline_value=finite(standing.base.value.value),
            decision=decision,
            undecided_because=doubt,
            guardrail=self._guardrail,
            minimum_detectable_lift=detectable,
            episodes_needed=needed,
        )

    def ranked_row(self, confounded: bool) -> RankedPolicy:
        """As yet unranked. A decision that may be `confounded` gets its tipping point."""
        (decision, doubt), gain, tipping = self._decided, self._gain, None
        if confounded and gain is not None and doubt is None:
            tipping = tipping_point(gain, self.standing.member_method(self.intervals[gain]))
        return view(
            RankedPolicy,
            *filter(None, (self.value, self.difference, self.risk)),
            **vars(self._with_risk(self.value)),
            decision=decision,
            undecided_because=doubt,
            tipping_point=tipping,
        )
