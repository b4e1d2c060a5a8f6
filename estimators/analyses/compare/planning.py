"""What gain a log could find, and how large a log must be to find a given one."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf, isfinite, pow, sqrt
from typing import Self

from estimators.analyses.compare.standing import Standing
from estimators.core.statistic import Statistic
from estimators.inference.fieller import Reach
from estimators.inference.interval import Interval, Method, z_quantile
from estimators.inference.methods import METHODS
from estimators.inference.sequence import at_one_look
from estimators.inference.stretching import identified

POWER = 0.8
# Beyond the normal law's reach, `auto` allows for skew and tails. In standard errors, that falls
# with about this power of the log's size. Weight that is missing by chance is no guide to another
# log, and costs about this many errors. Both were set on `benchmarks accuracy scorecard --seed 0`.
_FALL, _BY_CHANCE = 0.25, 0.25


@dataclass(frozen=True)
class Plan:
    """A gain's error, and what its interval adds on the side that decides: the part that is
    `passing`, by a power `fall` of the log's size, and the part that is `lasting`.
    `method` has the gain's own α.
    """

    method: Method
    episodes: int
    error: float
    passing: float
    fall: float
    lasting: float

    @classmethod
    def of(
        cls, gain: Statistic, ends: Interval, standing: Standing, reasons: Collection[str]
    ) -> Self:
        method, sign, ci = standing.member_method(ends), standing.metric.sign, standing.settings.ci
        episodes, error, side = gain.design.episodes.n, gain.std_error, int(sign < 0)
        reach, missing = Reach.of(gain.value, ends)[side], ends.missing[side]
        hidden = (
            Reach.of(gain.value, identified(gain, method))[side] if method.confounding > 1 else 0
        )
        normal = z_quantile(at_one_look(method, episodes).alpha) * error
        passing = reach - missing - hidden - normal if isfinite(reach) else 0.0
        gapped = "unsupported_actions" in reasons or "some_unsupported_actions" in reasons
        passing += missing * ("mean_weight_off" in reasons and not gapped)
        # A bound that holds at any size stays as many errors wider.
        fall = _FALL if ci is None or METHODS[ci].paired else 0.0
        return cls(method, episodes, error, max(passing, 0.0), fall, missing * gapped + hidden)

    def detectable(self, growth: float = 1.0) -> float:
        """The least true gain that is found, on a log with `growth` times the units."""
        alpha = at_one_look(self.method, growth * self.episodes).alpha
        errors = z_quantile(alpha) + z_quantile(2 * (1 - POWER)) + _BY_CHANCE
        return (errors * self.error + self.passing / pow(growth, self.fall)) / sqrt(
            growth
        ) + self.lasting

    def growth_needed(self, target: float) -> float:
        if target <= self.lasting:
            return inf
        growth = 1.0
        for _ in range(30):  # Each round at least halves the error in its logarithm.
            step = (self.detectable(growth) - self.lasting) / (target - self.lasting)
            if abs(step - 1) < 1e-6 or not 1e-30 < growth * step < 1e30:
                return growth * step
            growth *= step ** (1.5 if self.method.ci == "auto" else 1)
        return growth
