"""What the log can say of a bias that an interval leaves out.

An estimate that leans on a model, marginal weights or tamed weights is set against the estimate
from per-decision weights, which needs only pscore. The two share their episodes, so their
difference is often known much better than either.
"""

from dataclasses import dataclass
from math import isfinite

from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.scores import Score
from estimators.runner import map_rows

# The bias is bounded by the gap plus this many of the gap's standard errors.
BOUND_ERRORS = 1.0
# How many of its standard errors a gap may be, before a doubt and before a certainty.
DOUBTFUL_ERRORS, CERTAIN_ERRORS = 2.5, 3.5
# The bound that an estimate may have and stay "ok", in its own standard errors: where some bias is
# a given, and where there is none if the marginal weights are right.
BIASED, UNBIASED = 0.6, 2.0


@dataclass(frozen=True)
class Gap:
    """An estimate less its reference, and the standard error of that difference."""

    value: float
    error: float

    @property
    def bound(self) -> float:
        return abs(self.value) + BOUND_ERRORS * self.error

    @property
    def doubtful(self) -> bool:
        return abs(self.value) > DOUBTFUL_ERRORS * self.error

    @property
    def least(self) -> float:
        """The part of the gap that chance cannot explain."""
        return abs(self.value) - CERTAIN_ERRORS * self.error


def gap_between(score: Score, reference: Score) -> Gap | None:
    n, unit = score.n, score.std_error + reference.std_error
    if not isfinite(unit):
        return None
    ours, theirs, unit = score.influence, reference.influence, unit or 1.0

    def squares(rows: slice) -> float:
        # In units of the errors, so that values near the end of float64 can be squared.
        difference = ours[rows] / unit - theirs[rows] / unit
        return float(difference @ difference)

    error = unit * (sum(map_rows(squares, n, 4)) / (n * (n - 1))) ** 0.5
    return Gap(score.centre - reference.centre, error)


def reference_for(estimator: Estimator) -> Estimator:
    """The per-decision estimator with the same signal and normaliser."""
    normalised = estimator.normalised or estimator.weight is None
    return CATALOGUE["sn" * normalised + ("dr" if estimator.model else "pdis")]
