"""What a comparison is asked, beside the settings of its estimates."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from estimators.analyses.compare.accuracy import Truth
from estimators.analyses.compare.results import RankBy
from estimators.analyses.settings import Settings
from estimators.data import checks
from estimators.data.metrics import Metric
from estimators.errors import DataError, suggest
from estimators.inference.interval import SMALLEST_ALPHA

_NEED_TRUTH = ("true_behavior_value", "safety_threshold", "scored_estimators")


@dataclass(frozen=True, kw_only=True)
class Criteria:
    """How to judge and rank the policies, and any true values to score estimators against."""

    baseline: str | None = None
    target_lift: float | None = None
    rank_by: RankBy = "value"
    level: float = 0.1
    true_values: Mapping[str, float] | None = None
    true_behavior_value: float | None = None
    safety_threshold: float | None = None
    scored_estimators: Sequence[str] | None = None

    @property
    def by_risk(self) -> bool:
        return self.rank_by in ("quantile", "cvar")

    def check(self, policies: Collection[str], settings: Settings, first: Metric) -> None:
        if self.baseline is not None:
            _check_baseline(self.baseline, policies)
        if self.target_lift is not None and not 0 < self.target_lift < np.inf:
            raise DataError("target_lift", "must be above 0, in either direction: 2% is 0.02")
        if first.per is not None:
            self._check_ratio(settings)
        if self.rank_by not in get_args(RankBy):
            raise DataError("rank_by", f"must be one of {', '.join(get_args(RankBy))}")
        if self.rank_by == "lower" and settings.ci is None:
            raise DataError("rank_by", 'cannot be "lower" without an interval: set ci')
        if settings.alpha < SMALLEST_ALPHA:
            raise DataError(
                "alpha", f"must be at least {SMALLEST_ALPHA:g}, to be split among policies"
            )
        if not 0 < self.level <= 1:
            raise DataError("level", "must lie in (0, 1]")
        self._check_scoring(policies)

    def _check_scoring(self, policies: Collection[str]) -> None:
        if self.true_values is not None:
            _check_truth(self.true_values, policies)
            return
        for name in _NEED_TRUTH:
            if getattr(self, name) is not None:
                raise DataError(name, "serves to score estimators, which needs true_values")

    def _check_ratio(self, settings: Settings) -> None:
        of_returns = {
            "rank_by": self.by_risk,
            "true_values": self.true_values,
            "value_range": settings.value_range,
            "return_range": settings.return_range,
        }
        for name in filter(of_returns.get, of_returns):
            raise DataError(
                name, "speaks of each episode's return, but the first metric is a ratio"
            )

    def truth(self, policies: Collection[str], mean_return: float, sign: int) -> Truth | None:
        if self.true_values is None:
            return None
        behavior = mean_return if self.true_behavior_value is None else self.true_behavior_value
        threshold = behavior if self.safety_threshold is None else self.safety_threshold
        values = np.array([self.true_values[name] for name in policies], dtype=np.float64)
        return Truth(sign * values, sign * behavior, sign * threshold, sign)


def _check_baseline(name: str, policies: Collection[str]) -> None:
    if name not in policies:
        hint = suggest(name, policies)
        raise DataError("baseline", f"{name[:80]!r} is not one of the policies{hint}")
    if len(policies) == 1:
        raise DataError("baseline", "is the only policy: add one to compare with it")


def _check_truth(values: Mapping[str, float], policies: Collection[str]) -> None:
    for name in values:
        if name not in policies:
            hint = suggest(name, policies)
            raise DataError("true_values", f"{name[:80]!r} is not one of the policies{hint}")
    for name in policies:
        if name not in values:
            raise DataError("true_values", f"lacks {name[:80]!r}: give every policy's value")
    checks.numbers("true_values", list(values.values()))
