"""All the policies by one metric, in the whole log or in one segment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

from estimators.analyses.compare.valuation import Sheet, Worth
from estimators.analyses.settings import Settings
from estimators.arrays import Label
from estimators.caching import cached
from estimators.core.statistic import Stack, Statistic
from estimators.data.metrics import Metric
from estimators.inference.infer import infer
from estimators.inference.interval import SEQUENCE, Interval
from estimators.runner import Runner


class Scope(NamedTuple):
    """A segment or, where that is None, the whole log."""

    sheet: Sheet
    segment: Label | None


def logged_worth(sheet: Sheet, metric: Metric, runner: Runner) -> Worth:
    stages = runner.split(*[1] * len(metric.columns))
    top, *bottom = map(sheet.logged, metric.columns, stages)
    return top / bottom[0] if bottom else top


@dataclass(eq=False)
class Standing:
    """`base` is the worth of the `baseline`, or of the logging policy where that is None."""

    scope: Scope
    metric: Metric
    worths: Mapping[str, Worth]
    baseline: str | None
    base: Worth
    settings: Settings
    _base_intervals: dict[float | None, Interval] = field(default_factory=dict)

    @classmethod
    def of(
        cls, scope: Scope, metric: Metric, baseline: str | None, settings: Settings, runner: Runner
    ) -> Self:
        sheet = scope.sheet
        *stages, logging = runner.split(*[3] * len(metric.columns), baseline is None)
        worths, *bottom = map(sheet.worths, metric.columns, stages)
        if bottom:
            worths = {name: top / bottom[0][name] for name, top in worths.items()}
        base = logged_worth(sheet, metric, logging) if baseline is None else worths[baseline]
        return cls(scope, metric, worths, baseline, base, settings)

    @cached
    def gains(self) -> dict[str, Statistic]:
        """In the order of the names, so that the request's order changes no draw."""
        rivals = (name for name in sorted(self.worths) if name != self.baseline)
        return {name: self.worths[name].steady - self.base.steady for name in rivals}

    def infer(
        self, share: float, others: Sequence[Statistic], seed: int, runner: Runner
    ) -> dict[Statistic, Interval]:
        """The gains are a family, or this `share` of one. `others` go in the same resamples."""
        values = [worth.value for worth in self.worths.values()]
        family = Stack(tuple(self.gains.values()), share)
        return infer([*values, *others, family], self.settings, seed, runner)

    def member_method(self, gain: Interval) -> Settings:
        """That on which the decision of one of the gains rests."""
        settings = self.settings
        ci = settings.ci if settings.ci == SEQUENCE else "auto"
        alpha = gain.member_alpha or settings.alpha / len(self.gains)
        return replace(settings, ci=ci, alpha=alpha, n_bootstrap_samples=None)

    def base_interval(self, gain: Interval) -> Interval:
        """At the level of the gains, for their lifts."""
        if gain.member_alpha not in self._base_intervals:
            method = self.member_method(gain) if self.settings.ci else self.settings
            found = infer([self.base.steady], method, 0, Runner())
            self._base_intervals[gain.member_alpha] = found[self.base.steady]
        return self._base_intervals[gain.member_alpha]
