"""What is asked of an interval, and what one is."""

from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import Any, Literal

from estimators.arrays import Floats, Range
from estimators.data.design import Design
from estimators.errors import require

Guarantee = Literal["asymptotic", "finite_sample"]
# Where alpha is shared among policies or tails, it must not underflow.
SMALLEST_ALPHA = 1e-12
RESAMPLES = 10_000
MOST_CONFOUNDING = 1e6
SEQUENCE = "confidence_sequence"


@dataclass(frozen=True, kw_only=True)
class Method:
    """`ci` names the interval. `value_range` bounds the per-episode values of an estimator, as a
    width or as two ends; `return_range` bounds an episode's discounted return. `confounding` is Γ:
    something unlogged may have moved the odds of each logged action by up to this factor.
    A confidence sequence is tightest at `planned_episodes`.
    """

    ci: str | None = "auto"
    alpha: float = 0.05
    n_bootstrap_samples: int | None = None
    value_range: float | Range | None = None
    return_range: Range | None = None
    confounding: float = 1.0
    planned_episodes: float | None = None
    # Whether `auto` allows for returns out to the ends of `return_range`, however tame the log.
    wary: bool = False

    def __post_init__(self) -> None:
        require(
            alpha=(0 < self.alpha < 1, "lie in (0, 1)"),
            n_bootstrap_samples=(self.n_resamples >= 2, "be at least 2"),
            value_range=(width(self.value_range) > 0, "be a width above 0, or [low, high]"),
            return_range=(width(self.return_range) > 0, "be [low, high], with low < high"),
            confounding=(1 <= self.confounding <= MOST_CONFOUNDING, "lie between 1 and a million"),
            planned_episodes=(
                self.planned_episodes is None
                or (self.planned_episodes > 0 and self.ci == SEQUENCE),
                f'be above 0, and go with ci "{SEQUENCE}"',
            ),
        )

    def refuse_confounding(self) -> None:
        """For an analysis whose intervals cannot allow for it."""
        require(confounding=(self.confounding == 1, "be left out: it applies to a policy's value"))

    @property
    def n_resamples(self) -> int:
        return RESAMPLES if self.n_bootstrap_samples is None else self.n_bootstrap_samples

    @property
    def resamples(self) -> bool:
        """Whether it draws resamples for what has no formula, such as a risk."""
        return self.ci in ("auto", "bootstrap")

    @property
    def resamples_values(self) -> bool:
        """`auto` needs none for a value, but reports on those that a caller asks for."""
        return self.ci == "bootstrap" or (self.resamples and self.n_bootstrap_samples is not None)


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
    # What `auto` added below and above for weight that the log lacks.
    missing: Range = (0.0, 0.0)
    # In a stack: the α at which each member's own interval makes all hold at once.
    member_alpha: float | None = None


def hull(first: Interval, *others: Interval) -> Interval:
    """The first, stretched to hold the others."""
    lows, highs = [first.lower], [first.upper]
    lows += [each.lower for each in others]
    highs += [each.upper for each in others]
    lower = None if None in lows else min(end for end in lows if end is not None)
    upper = None if None in highs else max(end for end in highs if end is not None)
    return replace(first, lower=lower, upper=upper)


def width(bounds: float | Range | None) -> float:
    if bounds is None:
        return float("inf")
    return bounds if isinstance(bounds, int | float) else bounds[1] - bounds[0]


def t_quantile(freedom: Any, alpha: float) -> Any:
    """t(1 − α/2, ν) for one ν or many, from the lower tail so that a tiny α keeps its digits."""
    from scipy.special import stdtrit

    return -stdtrit(freedom, alpha / 2)


def z_quantile(alpha: float) -> float:
    return -NormalDist().inv_cdf(max(alpha / 2, 1e-300))


def widening(design: Design, alpha: float) -> float:
    """By what factor resamples of few or unequal units understate an interval's reach.

    They vary as the residuals do, and take that spread as known. So the reach grows by the design's
    correction of a standard error, and by t over z.
    """
    if design.simple:
        return 1.0
    return design.masses.inflation * float(t_quantile(design.freedom, alpha)) / z_quantile(alpha)
