"""The result of each analysis. It prints as its answer and a table."""

from typing import TYPE_CHECKING, Any, ClassVar

from ope_client.records import Record, Rows, frame
from ope_client.rows import (
    ActionValue,
    BehaviorRisk,
    Bounded,
    Choice,
    Diagnostics,
    Distribution,
    Estimate,
    EstimatorScore,
    Explanation,
    FitReport,
    Judged,
    Label,
    MetricRow,
    PolicyFit,
    Quantity,
    RankedPolicy,
    ScoreRow,
    SegmentTest,
    SpectrumRow,
    StateValue,
    TopK,
)
from ope_client.tables import cell, printable, table

if TYPE_CHECKING:
    import pandas


class Result(Record):
    """`raw` is the service's JSON, whole."""

    _route: ClassVar[str]

    random_state: int
    dataset_id: str | None
    notes: list[str]

    def to_frame(self) -> "pandas.DataFrame":
        """The main rows. Every other list of rows has a `to_frame` of its own."""
        return frame(self._rows().raw)

    def __repr__(self) -> str:
        explanations = self.raw.get("diagnostics", self.raw).get("explanations", ())
        shown = [self.raw, *self._rows().raw]
        codes = {code for row in shown for code in row.get("reasons", ())}
        advice = [f"{e['code']}: {e['message']}" for e in explanations if e["code"] in codes]
        remarks = "\n".join(map(printable, [*advice, *self.notes]))
        return "\n\n".join(filter(None, [self._answer(), self._table(), remarks]))

    def _answer(self) -> str:
        return ""

    def _rows(self) -> Rows[Any]:
        return Rows(Record, [self.raw])

    def _table(self) -> str:
        return repr(self._rows())


class LogResult(Result):
    n_trajectories: int
    n_steps: int
    n_clusters: int


class Estimates(LogResult):
    """`result["sndr"]` is one estimator's row, and `result.best` the recommended one's."""

    _route = "estimates"

    horizon: int | str | None
    behavior_value: float
    recommended: str | None
    recommended_reason: str
    estimates: Rows[Estimate]
    diagnostics: Diagnostics
    fitted: Rows[FitReport]
    bandwidth: list[float] | None
    spectrum: Rows[SpectrumRow]

    def __getitem__(self, estimator: str) -> Estimate:
        return self.estimates.find(estimator=estimator)

    @property
    def best(self) -> Estimate | None:
        return self[self.recommended] if self.recommended else None

    def _answer(self) -> str:
        best = self.best
        answer = _verdict(best.estimator, best, best) if best else "No estimate can be recommended."
        return f"{answer}\n{_logged(self.behavior_value)}"

    def _rows(self) -> Rows[Estimate]:
        return self.estimates

    def _table(self) -> str:
        rows = sorted(self.estimates.raw, key=lambda row: row["estimator"] != self.recommended)
        return table(rows, Estimate._columns)


class Comparison(LogResult):
    """`result["name"]` is one policy's row. `recommended` is None if none qualifies."""

    _route = "comparisons"

    horizon: int | str | None
    estimator: str
    rank_by: str
    baseline: str | None
    headline: str
    leading: str
    behavior_value: float | None
    behavior_lower: float | None
    behavior_upper: float | None
    behavior_risk: float | None
    recommended: str | None
    policies: Rows[RankedPolicy]
    metrics: Rows[MetricRow]
    scorecard: Rows[ScoreRow]
    segment_tests: Rows[SegmentTest]
    explanations: Rows[Explanation]
    fitted: Rows[PolicyFit]
    safety_threshold: float | None
    estimator_scores: Rows[EstimatorScore]
    top_k: Rows[TopK]

    def __getitem__(self, policy: str) -> RankedPolicy:
        return self.policies.find(policy=policy)

    def _answer(self) -> str:
        # A result that an earlier release stored has no headline.
        return printable(self.raw.get("headline") or f"Recommended: {cell(self.recommended)}.")

    def _rows(self) -> Rows[RankedPolicy]:
        return self.policies

    def _table(self) -> str:
        rows = [row for row in self.raw.get("scorecard", ()) if row["segment"] is None]
        if len(rows) <= len(self.policies):
            return repr(self.policies)
        return table(rows, [name for name in ScoreRow._columns if name != "segment"])


class Distributions(LogResult):
    """`result["cdf_sntis"]` is one estimator's answer, and `result.best` the recommended one's."""

    _route = "distributions"

    horizon: int | str | None
    behavior_value: float
    behavior_risk: Rows[BehaviorRisk]
    recommended: str | None
    distributions: Rows[Distribution]
    explanations: Rows[Explanation]
    fitted: Rows[FitReport]
    bandwidth: list[float] | None

    def __getitem__(self, estimator: str) -> Distribution:
        return self.distributions.find(estimator=estimator)

    @property
    def best(self) -> Distribution | None:
        return self[self.recommended] if self.recommended else None

    def _answer(self) -> str:
        if (best := self.best) is None:
            return "No estimate can be recommended."
        mean = Bounded({"value": best.mean, "lower": best.mean_lower, "upper": best.mean_upper})
        return f"{_verdict(f'Mean return by {best.estimator}', mean, best)}\n\n{best.risk}"

    def _rows(self) -> Rows[Distribution]:
        return self.distributions


class StateValues(LogResult):
    """Pass it as `previous` to add a batch of episodes."""

    _route = "state-values"

    gamma: float
    visit: str
    states: Rows[StateValue]
    actions: Rows[ActionValue]
    explanations: Rows[Explanation]
    checkpoint: dict[str, Any]

    def _rows(self) -> Rows[StateValue]:
        return self.states


class Improvement(LogResult, Bounded, Judged):
    """In a state that `policy` does not list, the logging policy acts."""

    _route = "improvements"

    n_training_trajectories: int
    n_held_out_trajectories: int
    policy: Rows[Choice]
    fallback: str
    unseen_states: list[Label]
    fallback_share: float
    n_sweeps: int
    estimator: str
    std_error: float | None
    effective_sample_size: float | None
    explanations: Rows[Explanation]
    behavior_value: float

    def _answer(self) -> str:
        return f"{_verdict('On held-out episodes', self, self)}\n{_logged(self.behavior_value)}"

    def _rows(self) -> Rows[Choice]:
        return self.policy


class Expectation(Result, Judged):
    _route = "expectations"

    n_samples: int
    n_clusters: int
    ordinary: Quantity
    weighted: Quantity
    normalizing_constant: Quantity
    log_normalizing_constant: Quantity
    effective_sample_size: float
    explanations: Rows[Explanation]

    def _answer(self) -> str:
        return _verdict("E[f], weighted", self.weighted, self)

    def _rows(self) -> Rows[Record]:
        names = ("weighted", "ordinary", "normalizing_constant", "log_normalizing_constant")
        return Rows(Record, [{"quantity": name, **self.raw[name]} for name in names])


def _verdict(name: str, number: Bounded, trust: Judged) -> str:
    interval = "" if number.lower is None else f" ({cell(number.lower)} to {cell(number.upper)})"
    value = "undefined" if number.value is None else cell(number.value)
    reasons = f" ({cell(trust.reasons)})" if trust.reasons else ""
    return printable(f"{name}: {value}{interval}. Reliability: {trust.reliability}{reasons}.")


def _logged(value: float) -> str:
    return f"The logging policy earned {cell(value)}."


RESULTS: dict[str, type[Result]] = {
    kind._route: kind
    for kind in (Estimates, Comparison, Distributions, StateValues, Improvement, Expectation)
}
