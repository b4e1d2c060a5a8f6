"""What is asked of an interval, and what one is."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Literal

from estimators.arrays import Floats, Range
from estimators.data.design import Design
from estimators.errors import require

Guarantee = Literal["asymptotic", "finite_sample"]
# Where alpha is shared among policies or tails, it must not underflow.
SMALLEST_ALPHA = 1e-12


@dataclass(frozen=True, kw_only=True)
class Method:
    """`ci` names the interval. `value_range` bounds the per-episode values of an estimator, as a
    width or as two ends; `return_range` bounds an episode's discounted return.
    """

    ci: str | None = "bootstrap"
    alpha: float = 0.05
    n_bootstrap_samples: int = 10_000
    value_range: float | Range | None = None
    return_range: Range | None = None

    def __post_init__(self) -> None:
        require(
            alpha=(0 < self.alpha < 1, "lie in (0, 1)"),
            n_bootstrap_samples=(self.n_bootstrap_samples >= 2, "be at least 2"),
            value_range=(width(self.value_range) > 0, "be a width above 0, or [low, high]"),
            return_range=(width(self.return_range) > 0, "be [low, high], with low < high"),
        )


@dataclass(frozen=True)
class Interval:
    """A two-sided interval. An end that is None is not bounded, or could not be worked out.

    `findings` are what the method measured on its way, for the rules of `diagnostics` to judge.
    """

    mean: float | None = None
    lower: float | None = None
    upper: float | None = None
    std_error: float | None = None
    guarantee: Guarantee | None = None
    # The resamples in which some step had no weight at all.
    n_empty_resamples: int | None = None
    findings: dict[str, float] = field(default_factory=dict)
    replicates: Floats | None = None


def width(bounds: float | Range | None) -> float:
    if bounds is None:
        return float("inf")
    return bounds if isinstance(bounds, int | float) else bounds[1] - bounds[0]


def t_quantile(freedom: float, alpha: float) -> float:
    """t(1 − α/2, ν), from the lower tail so that a tiny α keeps its digits."""
    from scipy.special import stdtrit

    return abs(float(stdtrit(freedom, alpha / 2)))


def z_quantile(alpha: float) -> float:
    return -NormalDist().inv_cdf(max(alpha / 2, 1e-300))


def widening(design: Design, alpha: float) -> float:
    """By what factor resamples of few or unequal units understate an interval's reach.

    They vary as the residuals do, and take that spread as known. So the reach grows by the design's
    correction of a standard error, and by t over z.
    """
    if design.simple:
        return 1.0
    return design.inflation * t_quantile(design.freedom, alpha) / z_quantile(alpha)
