"""What an estimate of the return's distribution says."""

from dataclasses import dataclass, field
from typing import Literal

from typing_extensions import TypedDict  # Pydantic needs this one before Python 3.12.

from estimators.analyses.estimate import OfHorizon, about
from estimators.data.nuisances import FitReport
from estimators.diagnostics.rules import Reliability
from estimators.diagnostics.wording import Explanation
from estimators.inference.interval import Guarantee

ModelKind = Literal["supplied", "fitted", "point_mass"]

# `probability` is F(return). The band, `lower` to `upper`, holds from this return up to the next
# row's, and in the last row for every larger return.
CdfRow = TypedDict(
    "CdfRow", {"return": float, "probability": float, "lower": float | None, "upper": float | None}
)


@dataclass(frozen=True)
class RiskRow:
    """The quantile at `level`, and the mean of the worst `level` of returns. Where the `direction`
    is "lower", the worst are the highest, and the quantile is counted from the top.

    An end that the log cannot bound is None, with the reason `thin_tail`.
    """

    level: float
    quantile: float
    quantile_lower: float | None
    quantile_upper: float | None
    cvar: float
    cvar_lower: float | None
    cvar_upper: float | None
    reliability: Reliability
    reasons: list[str]


@dataclass(frozen=True)
class BehaviorRisk:
    """The quantile and the CVaR of the logged returns themselves."""

    level: float
    quantile: float
    cvar: float


@dataclass(frozen=True, kw_only=True)
class Distribution:
    """One estimator's answer. Where it is undefined it has no rows, and `reasons` says why.

    F has steps at `n_returns` returns. If `cdf_thinned`, `cdf` lists only some of them; every
    statistic still comes from all. Below the first row the band runs from 0 to `upper_below`.
    `reliability` is that of F and its mean; the variance may need more episodes than they do.
    """

    estimator: str
    mean: float | None = None
    mean_lower: float | None = None
    mean_upper: float | None = None
    variance: float | None = None
    variance_lower: float | None = None
    variance_upper: float | None = None
    variance_reliability: Reliability
    variance_reasons: list[str]
    interquartile_range: float | None = None
    interquartile_range_lower: float | None = None
    interquartile_range_upper: float | None = None
    risk: list[RiskRow] = field(default_factory=list)
    cdf: list[CdfRow] = field(default_factory=list)
    upper_below: float | None = None
    n_returns: int = 0
    cdf_thinned: bool = False
    model: ModelKind | None = None
    guarantee: Guarantee | None = None
    n_empty_resamples: int | None = None
    effective_sample_size: float | None
    reliability: Reliability
    reasons: list[str]


@dataclass(frozen=True, kw_only=True)
class Distributions(OfHorizon):
    random_state: int
    behavior_value: float = about("The log's own mean return.")
    behavior_risk: list[BehaviorRisk] = about(
        "The log's own tail at each level, to hold the rows of `risk` against.",
        default_factory=list,
    )
    recommended: str | None = about("The estimator to read first.")
    distributions: list[Distribution]
    explanations: list[Explanation] = about("A sentence for each code in `reasons`.")
    fitted: list[FitReport] = about("What was fitted, how, and how well.")
    bandwidth: list[float] | None = about("The kernel's width in each dimension.")

    def __getitem__(self, estimator: str) -> Distribution:
        return {row.estimator: row for row in self.distributions}[estimator]
