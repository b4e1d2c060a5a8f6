"""What gain a log could find, and how large a log must be to find a given one."""

from collections.abc import Collection
from dataclasses import dataclass
from math import inf, isfinite, pow, sqrt
from typing import Self

from estimators.core.statistic import Statistic
from estimators.inference.fieller import Reach
from estimators.inference.interval import Interval, Method, z_quantile
from estimators.inference.sequence import at_one_look

POWER = 0.8
# Beyond the normal law's reach, `auto` allows for skew and tails. In standard errors, that falls
# with about this power of the log's size. Weight that is missing by chance is no guide to another
# log, and costs about this many errors. Both were set on `benchmarks.scorecard plans --seed 0`.
_FALL, _BY_CHANCE = 0.25, 0.25


@dataclass(frozen=True)
class Plan:
    """A gain's error, and what its interval adds on the side that decides: the part that is
    `passing` as the log grows, and the part that is `lasting`. `method` has the gain's own α.
    """

    method: Method
    episodes: int
    error: float
    passing: float
    lasting: float

    @classmethod
    def of(
        cls, gain: Statistic, ends: Interval, method: Method, sign: int, reasons: Collection[str]
    ) -> Self:
        episodes, error, side = gain.design.episodes.n, gain.std_error, int(sign < 0)
        reach, missing = Reach.of(gain.value, ends)[side], ends.missing[side]
        normal = z_quantile(at_one_look(method, episodes).alpha) * error
        passing = reach - missing - normal if isfinite(reach) else 0.0
        gapped = "unsupported_actions" in reasons or "some_unsupported_actions" in reasons
        passing += missing * ("mean_weight_off" in reasons and not gapped)
        return cls(method, episodes, error, max(passing, 0.0), missing * gapped)

    def detectable(self, growth: float = 1.0) -> float:
        """The least true gain that is found, on a log with `growth` times the units."""
        alpha = at_one_look(self.method, growth * self.episodes).alpha
        errors = z_quantile(alpha) + z_quantile(2 * (1 - POWER)) + _BY_CHANCE
        return (errors * self.error + self.passing / pow(growth, _FALL)) / sqrt(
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
