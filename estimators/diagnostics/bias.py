"""What the log can say of a bias that an interval leaves out.

An estimate that leans on a model, marginal weights or transformed weights is set against a
reference from per-decision weights, which needs only pscore. The two share their episodes, so their
difference is often known much better than either.
"""

from dataclasses import dataclass
from math import isfinite, log1p, sqrt

from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.statistic import Statistic

# How many of its standard errors a gap may be by chance: as a rule, and at the very most.
_USUAL_ERRORS, CERTAIN_ERRORS = 2.5, 3.5
# Set on `benchmarks accuracy rankings --calibration`.
_BAR, _RISE, _HIGHEST = 4.0, 2.5, 4.0


@dataclass(frozen=True)
class Gap:
    """An estimate less its reference, and the standard error of that difference."""

    value: float
    error: float

    @property
    def bound(self) -> float:
        return abs(self.value) + self.error

    @property
    def doubtful(self) -> bool:
        return abs(self.value) > _USUAL_ERRORS * self.error

    @property
    def least(self) -> float:
        """The part of the gap that chance cannot explain."""
        return abs(self.value) - CERTAIN_ERRORS * self.error

    def shown(self, own_error: float) -> float:
        """The bias that it shows in an estimate of this standard error. A false alarm costs the
        more, the noisier the reference is, so the bar rises with the logarithm of that ratio, as
        Donoho and Johnstone's (1994) threshold does.
        """
        ratio = self.error / (own_error + 1e-300)
        bar = min(sqrt(_BAR + _RISE * log1p(min(ratio, 1e9) ** 2)), _HIGHEST) * self.error
        return sqrt(max(abs(self.value) - bar, 0)) * sqrt(abs(self.value) + bar)


def gap_between(statistic: Statistic, reference: Statistic) -> Gap | None:
    if not isfinite(statistic.std_error + reference.std_error):
        return None
    gap = statistic - reference
    return Gap(gap.centre, gap.std_error)


def reference_for(estimator: Estimator) -> Estimator:
    """The per-decision estimator with the same signal and normaliser."""
    normalised = estimator.normalised or estimator.weight is None
    return CATALOGUE["sn" * normalised + ("dr" if estimator.model else "pdis")]
