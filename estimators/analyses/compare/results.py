"""What a comparison returns."""

from dataclasses import dataclass, field
from typing import Literal

from estimators.diagnostics import Explanation, Reliability
from estimators.inference.base import Guarantee
from estimators.nuisance import FitReport

RankBy = Literal["value", "lower", "quantile", "cvar"]
Decision = Literal["better", "worse", "undecided"]
Doubt = Literal["unreliable", "no_interval", "same_as_logging_policy", "interval_holds_zero"]


@dataclass(frozen=True)
class RankedPolicy:
    """One policy. `lower` and `upper` hold for this policy alone; the intervals of the differences
    from the logging policy hold for all policies at once. `risk` is the quantile or CVaR, where
    the ranking is by one. `decision` always speaks of the mean return.
    """

    policy: str
    rank: int
    value: float | None
    lower: float | None
    upper: float | None
    guarantee: Guarantee | None
    difference: float | None
    difference_lower: float | None
    difference_upper: float | None
    probability_best: float | None
    reliability: Reliability
    reasons: list[str]
    decision: Decision
    undecided_because: Doubt | None
    effective_sample_size: float | None
    n_step_pdis: int | None
    threshold: float | None
    risk: float | None
    risk_lower: float | None
    risk_upper: float | None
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


@dataclass(frozen=True)
class Comparison:
    n_trajectories: int
    n_steps: int
    random_state: int
    estimator: str
    rank_by: RankBy
    behavior_value: float
    behavior_lower: float | None
    behavior_upper: float | None
    behavior_risk: float | None
    recommended: str | None
    policies: list[RankedPolicy]
    explanations: list[Explanation]
    fitted: list[PolicyFit]
    safety_threshold: float | None = None
    estimator_scores: list[EstimatorScore] = field(default_factory=list)
    top_k: list[TopK] = field(default_factory=list)

    def __getitem__(self, policy: str) -> RankedPolicy:
        return {row.policy: row for row in self.policies}[policy]
