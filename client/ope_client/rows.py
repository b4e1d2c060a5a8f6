"""The rows of the results. A number is None where it is undefined, and `reasons` says why."""

from typing import ClassVar, Literal

from ope_client.records import Record, Rows

Label = int | str


class Judged(Record):
    """Whatever carries a verdict on how far to trust it."""

    reliability: Literal["ok", "caution", "unreliable"]
    reasons: list[str]


class Explanation(Record):
    """What a code in `reasons` means, and what to do."""

    code: str
    reliability: str
    message: str


class Bounded(Record):
    """A value and its interval."""

    value: float | None
    lower: float | None
    upper: float | None


class Estimate(Bounded, Judged):
    _columns = ("estimator", "value", "lower", "upper", "reliability", "reasons")

    estimator: str
    mean: float | None
    std_error: float | None
    guarantee: str | None
    effective_sample_size: float | None
    n_empty_resamples: int | None
    n_step_pdis: int | None
    threshold: float | None


class StepRow(Record):
    step: int
    effective_sample_size: float
    mean_weight: float


class EpisodeRow(Record):
    episode: Label
    share: float


class WeightBin(Record):
    lower: float
    upper: float
    episodes: int
    share: float


class Diagnostics(Record):
    """The measurements behind `reliability`."""

    steps: Rows[StepRow]
    worst_step: int
    effective_sample_size: float
    mean_weight: float
    mean_weight_std_error: float
    pareto_k: float | None
    largest_episodes: Rows[EpisodeRow]
    n_zero_weights: int
    weight_histogram: Rows[WeightBin]
    mean_ratio: float
    mean_ratio_std_error: float
    unsupported_mass: float | None
    largest_possible_ratio: float | None
    model_residual: float | None
    model_residual_std_error: float | None
    lowest_return: float
    highest_return: float
    disagreement: float | None
    explanations: Rows[Explanation]


class SpectrumRow(Record):
    """One value of a setting that "auto" tried."""

    estimator: str
    parameter: str
    setting: float
    value: float | None
    std_error: float | None
    chosen: bool


class FitReport(Record):
    _columns = ("field", "method", "folds", "score", "baseline_score")

    field: str
    method: str
    folds: int
    details: str
    score: float | None
    baseline_score: float | None
    score_meaning: str
    unseen_share: float | None


class PolicyFit(FitReport):
    _columns = ("policy", "field", "method", "score", "baseline_score")

    policy: str


class RankedPolicy(Bounded, Judged):
    _columns = (
        *("policy", "value", "difference", "difference_lower", "difference_upper"),
        *("probability_best", "reliability", "decision"),
    )

    policy: str
    rank: int
    estimator: str
    guarantee: str | None
    difference: float | None
    difference_lower: float | None
    difference_upper: float | None
    difference_reliability: str
    difference_reasons: list[str]
    probability_best: float | None
    tipping_point: float | None
    decision: Literal["better", "worse", "undecided"]
    undecided_because: str | None
    effective_sample_size: float | None
    n_step_pdis: int | None
    threshold: float | None
    risk: float | None
    risk_lower: float | None
    risk_upper: float | None
    risk_reliability: str | None
    risk_reasons: list[str] | None
    true_value: float | None


class ScoreRow(Bounded, Judged):
    _columns = (
        *("policy", "metric", "segment", "value", "lift", "lift_lower", "lift_upper"),
        *("decision", "guardrail", "reliability"),
    )

    policy: str
    metric: str
    segment: Label | None
    n_trajectories: int
    estimator: str
    baseline_value: float | None
    difference: float | None
    difference_lower: float | None
    difference_upper: float | None
    lift: float | None
    lift_lower: float | None
    lift_upper: float | None
    decision: Literal["better", "worse", "undecided"]
    undecided_because: str | None
    guardrail: Literal["holds", "breached", "undecided"] | None
    minimum_detectable_lift: float | None
    episodes_needed: int | None
    effective_sample_size: float | None


class MetricRow(Record):
    metric: str
    direction: Literal["higher", "lower"]
    is_ratio: bool
    max_harm: float | None


class SegmentTest(Record):
    policy: str
    metric: str
    n_segments: int
    p_value: float | None
    differ: bool


class EstimatorScore(Record):
    estimator: str
    mean_squared_error: float | None
    rank_correlation: float | None
    regret: float
    type_i_error_rate: float | None
    type_ii_error_rate: float | None
    n_undefined: int


class TopK(Record):
    estimator: str
    k: int
    best: float
    worst: float
    mean: float
    std: float | None
    regret: float
    safety_violation_rate: float
    sharpe_ratio: float | None


class CdfRow(Record):
    probability: float
    lower: float | None
    upper: float | None

    @property
    def return_(self) -> float:
        """The field `return`, which Python keeps as a keyword."""
        return float(self.raw["return"])


class RiskRow(Judged):
    level: float
    quantile: float
    quantile_lower: float | None
    quantile_upper: float | None
    cvar: float
    cvar_lower: float | None
    cvar_upper: float | None


class BehaviorRisk(Record):
    level: float
    quantile: float
    cvar: float


class Distribution(Judged):
    _columns = ("estimator", "mean", "mean_lower", "mean_upper", "variance", "reliability")

    estimator: str
    mean: float | None
    mean_lower: float | None
    mean_upper: float | None
    variance: float | None
    variance_lower: float | None
    variance_upper: float | None
    variance_reliability: str
    variance_reasons: list[str]
    interquartile_range: float | None
    interquartile_range_lower: float | None
    interquartile_range_upper: float | None
    risk: Rows[RiskRow]
    cdf: Rows[CdfRow]
    upper_below: float | None
    n_returns: int
    cdf_thinned: bool
    model: str | None
    guarantee: str | None
    n_empty_resamples: int | None
    effective_sample_size: float | None


class StateValue(Judged):
    _columns: ClassVar[tuple[str, ...]] = (
        *("state", "visits", "ordinary", "weighted"),
        *("weighted_lower", "weighted_upper", "reliability"),
    )

    state: Label
    visits: int
    episodes: int
    clusters: int
    ordinary: float | None
    ordinary_lower: float | None
    ordinary_upper: float | None
    weighted: float | None
    weighted_lower: float | None
    weighted_upper: float | None
    behavior_value: float | None
    effective_sample_size: float


class ActionValue(StateValue):
    _columns = ("state", "action", *StateValue._columns[1:])

    action: Label


class Choice(Record):
    state: Label
    action: Label
    visits: int
    n_actions_tried: int


class Quantity(Bounded, Judged):
    std_error: float | None


class EstimatorInfo(Record):
    _columns = ("name", "title")

    name: str
    title: str
    inputs: list[str]
    settings: list[str]
    self_normalized: bool
    assumptions: str
    reference: str
