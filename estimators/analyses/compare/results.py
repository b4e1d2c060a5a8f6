"""What a comparison returns."""

from dataclasses import dataclass
from typing import Literal

from estimators.analyses.estimate import OfHorizon, about
from estimators.data.nuisances import FitReport
from estimators.diagnostics.rules import Reliability
from estimators.diagnostics.wording import Explanation
from estimators.inference.interval import Guarantee

RankBy = Literal["value", "lower", "quantile", "cvar"]
Decision = Literal["better", "worse", "undecided"]
Doubt = Literal["unreliable", "no_interval", "same_as_logging_policy", "interval_holds_zero"]
_NEEDS_TRUTH = "Empty without `true_values`."


@dataclass(frozen=True, kw_only=True)
class RankedPolicy:
    """One policy. `lower` and `upper` hold for this policy alone; the intervals of the differences
    from the logging policy hold for all policies at once. `risk` is the quantile or CVaR, where
    the ranking is by one. `decision` always speaks of the mean return. `reliability` is that of
    `value` and of any `risk`.
    """

    policy: str
    rank: int = 0
    estimator: str
    value: float | None
    lower: float | None
    upper: float | None
    guarantee: Guarantee | None
    difference: float | None
    difference_lower: float | None
    difference_upper: float | None
    difference_reliability: Reliability
    difference_reasons: list[str]
    probability_best: float | None = None
    reliability: Reliability
    reasons: list[str]
    decision: Decision
    undecided_because: Doubt | None
    tipping_point: float | None = about(
        "The least `confounding` that would undo the decision. Given where `pscore` was fitted or"
        " `confounding` was set; null if there is no decision, or if no confounding undoes it.",
        default=None,
    )
    effective_sample_size: float | None
    n_step_pdis: int | None
    threshold: float | None
    risk: float | None = None
    risk_lower: float | None = None
    risk_upper: float | None = None
    risk_reliability: Reliability | None = None
    risk_reasons: list[str] | None = None
    true_value: float | None = None


@dataclass(frozen=True, kw_only=True)
class PolicyFit(FitReport):
    """How one field was fitted for one policy."""

    policy: str


@dataclass(frozen=True)
class EstimatorScore:
    """How well one estimator recovers the true values.

    A policy is safe if its value reaches the safety threshold. Type I is the share of safe policies
    estimated as unsafe, and type II the share of unsafe ones estimated as safe.
    """

    estimator: str
    mean_squared_error: float | None
    rank_correlation: float | None
    regret: float
    type_i_error_rate: float | None
    type_ii_error_rate: float | None
    n_undefined: int


@dataclass(frozen=True)
class TopK:
    """The true values of the k policies that one estimator ranks highest."""

    estimator: str
    k: int
    best: float
    worst: float
    mean: float
    std: float | None
    regret: float
    safety_violation_rate: float
    sharpe_ratio: float | None


@dataclass(frozen=True, kw_only=True)
class Comparison(OfHorizon):
    random_state: int
    estimator: str = about(
        "The plainest of the rows' estimators. By default each policy has its own."
    )
    rank_by: RankBy
    behavior_value: float = about("The logging policy's value: as a rule, the log's mean return.")
    behavior_lower: float | None
    behavior_upper: float | None
    behavior_risk: float | None = about("The log's own quantile or CVaR, if ranked so.")
    recommended: str | None = about(
        "The highest-ranked policy whose decision is `better` and, if ranked by risk, whose risk"
        " is no lower than the logging policy's. Null if there is none."
    )
    policies: list[RankedPolicy] = about("Best first.")
    explanations: list[Explanation] = about("A sentence for each code in `reasons`.")
    fitted: list[PolicyFit] = about("What was fitted for each policy, and how well.")
    safety_threshold: float | None = about("Null without `true_values`.", default=None)
    estimator_scores: list[EstimatorScore] = about(_NEEDS_TRUTH, default_factory=list)
    top_k: list[TopK] = about(_NEEDS_TRUTH, default_factory=list)

    def __getitem__(self, policy: str) -> RankedPolicy:
        return {row.policy: row for row in self.policies}[policy]
