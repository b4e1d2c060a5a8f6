"""What a comparison returns."""

from dataclasses import dataclass
from typing import Literal

from estimators.analyses.estimate import OfHorizon, about
from estimators.arrays import Label
from estimators.data.metrics import Direction
from estimators.data.nuisances import FitReport
from estimators.diagnostics.rules import Reliability
from estimators.diagnostics.wording import Explanation
from estimators.inference.interval import Guarantee

RankBy = Literal["value", "lower", "quantile", "cvar"]
Decision = Literal["better", "worse", "undecided"]
Doubt = Literal[
    "unreliable",
    "thin_segment",
    "no_interval",
    "is_baseline",
    "same_as_baseline",
    "same_as_logging_policy",
    "interval_holds_zero",
]
Guardrail = Literal["holds", "breached", "undecided"]
_NEEDS_TRUTH = "Empty without `true_values`."


@dataclass(frozen=True, kw_only=True)
class RankedPolicy:
    """One policy, by the first metric. `lower` and `upper` hold for this policy alone; those of the
    differences from the baseline hold for all policies at once. `risk` is the quantile or CVaR,
    where the ranking is by one. `decision` always speaks of the mean return. `reliability` is that
    of `value` and of any `risk`.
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
class ScoreRow:
    """One policy by one metric, in the whole log or in one segment.

    The differences and lifts of a family hold all at once. Each metric's rows for the whole log
    are one family, and all the segments' rows are another.
    """

    policy: str = about("The policy's name.")
    metric: str = about("The metric's name: `reward`, where the request has no `metrics`.")
    segment: Label | None = about("Null for the whole log.")
    n_trajectories: int = about("The episodes in the segment, or in the whole log.")
    estimator: str = about("The estimator of this row's value.")
    value: float | None = about("The policy's value by this metric.")
    lower: float | None = about("The lower end of its interval, which holds for this row alone.")
    upper: float | None = about("The upper end.")
    baseline_value: float | None = about("The baseline's value by this metric, in this segment.")
    difference: float | None = about("`value` less `baseline_value`.")
    difference_lower: float | None = about("Its lower end.")
    difference_upper: float | None = about("Its upper end.")
    lift: float | None = about("`difference` over the absolute `baseline_value`: 0.02 is 2%.")
    lift_lower: float | None = about("Its lower end. Null where the baseline's value may be 0.")
    lift_upper: float | None = about("Its upper end.")
    decision: Decision = about("Against the baseline, in the metric's `direction`.")
    undecided_because: Doubt | None = about("Why, where the decision is `undecided`.")
    guardrail: Guardrail | None = about(
        "`holds` if a loss of `max_harm` is ruled out, and `breached` if a greater one is shown."
        " Null without `max_harm`, and for the baseline."
    )
    minimum_detectable_lift: float | None = about(
        "The least true lift that a log like this one would find four times in five."
    )
    episodes_needed: int | None = about(
        "The size of a whole log that would find `target_lift` in this row four times in five."
    )
    effective_sample_size: float | None = about("The units that the policy's weights amount to.")
    reliability: Reliability = about("The verdict on the value and the difference.")
    reasons: list[str] = about("The codes behind the verdict, the gravest first.")


@dataclass(frozen=True)
class MetricRow:
    """How one metric was judged."""

    metric: str = about("The metric's name.")
    direction: Direction = about("Which values are better.")
    is_ratio: bool = about("Whether it is one value `per` another.")
    max_harm: float | None = about("The relative loss to rule out, if it is a guardrail.")


@dataclass(frozen=True)
class SegmentTest:
    """Whether one policy's effect on one metric differs among the segments."""

    policy: str = about("The policy's name.")
    metric: str = about("The metric's name.")
    n_segments: int = about("The segments that could be judged.")
    p_value: float | None = about("Of one common lift or difference. Null with under two segments.")
    differ: bool = about("Whether chance is ruled out, with all these tests allowed for.")


@dataclass(frozen=True, kw_only=True)
class PolicyFit(FitReport):
    """How one field was fitted for one policy, on the whole log and for the first metric."""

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
    headline: str = about("The decision, in a sentence.", default="")
    leading: str = about(
        "The policy that the headline speaks of: the recommended one, or the nearest to that.",
        default="",
    )
    estimator: str = about(
        "The plainest of the rows' estimators. By default each policy has its own."
    )
    rank_by: RankBy
    baseline: str | None = about("The policy that gains are measured from; null for the logger.")
    behavior_value: float | None = about(
        "The logging policy's value: as a rule, the log's mean return. Only a ratio can be null."
    )
    behavior_lower: float | None
    behavior_upper: float | None
    behavior_risk: float | None = about("The log's own quantile or CVaR, if ranked so.")
    recommended: str | None = about(
        "The highest-ranked policy whose decision is `better`, that holds every guardrail and, if"
        " ranked by risk, whose risk is no worse than the baseline's. Null if there is none."
    )
    policies: list[RankedPolicy] = about("Best first.")
    metrics: list[MetricRow] = about("The first decides.")
    scorecard: list[ScoreRow] = about("A row for each policy, metric and segment.")
    segment_tests: list[SegmentTest] = about("Empty without `segment`.")
    explanations: list[Explanation] = about("A sentence for each code in `reasons`.")
    fitted: list[PolicyFit] = about("What was fitted for each policy, and how well.")
    safety_threshold: float | None = about("Null without `true_values`.", default=None)
    estimator_scores: list[EstimatorScore] = about(_NEEDS_TRUTH, default_factory=list)
    top_k: list[TopK] = about(_NEEDS_TRUTH, default_factory=list)

    def __getitem__(self, policy: str) -> RankedPolicy:
        return {row.policy: row for row in self.policies}[policy]
