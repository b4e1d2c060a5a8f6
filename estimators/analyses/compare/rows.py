"""From a policy's numbers to its row: the verdict, the decision and the rank."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from estimators.analyses.compare.criteria import Criteria
from estimators.analyses.compare.entries import Entry
from estimators.analyses.compare.ranking import best_first, ranks
from estimators.analyses.compare.results import Decision, Doubt, RankedPolicy
from estimators.analyses.compare.uncertainty import Uncertainty
from estimators.core.tuning import finite
from estimators.diagnostics import Reliability, verdict
from estimators.inference.base import Interval

if TYPE_CHECKING:
    from estimators.analyses.compare.risk import Risk


def make_row(
    name: str, entry: Entry, behavior: Entry, spread: Uncertainty, risk: "Risk | None"
) -> RankedPolicy:
    """The row, as yet unranked."""
    codes = [*entry.reasons(spread.own), *spread.difference.reasons]
    judged = verdict(codes + (risk.reasons if risk else []))
    decision, doubt = _decide(entry, spread.difference, judged.reliability, behavior.rounding)
    score, tail = entry.row.score, Interval() if risk and risk.thin else spread.risk
    weights = score.weights
    return RankedPolicy(
        policy=name,
        rank=0,
        value=finite(score.value),
        lower=spread.own.lower,
        upper=spread.own.upper,
        guarantee=spread.own.guarantee,
        difference=finite(score.value - behavior.row.score.value),
        difference_lower=spread.difference.lower,
        difference_upper=spread.difference.upper,
        probability_best=finite(spread.probability_best),
        reliability=judged.reliability,
        reasons=judged.reasons,
        decision=decision,
        undecided_because=doubt,
        effective_sample_size=float(weights.effective_sample_size.min()) if weights else None,
        n_step_pdis=entry.row.n_step_pdis,
        threshold=entry.row.threshold,
        risk=finite(risk.value) if risk else None,
        risk_lower=tail.lower,
        risk_upper=tail.upper,
    )


def _decide(
    entry: Entry, difference: Interval, reliability: Reliability, rounding: float
) -> tuple[Decision, Doubt | None]:
    if reliability == "unreliable":
        return "undecided", "unreliable"
    if difference.lower is None or difference.upper is None:
        return "undecided", "no_interval"
    if entry.is_logging_policy:
        return "undecided", "same_as_logging_policy"
    if difference.lower > rounding:
        return "better", None
    if difference.upper < -rounding:
        return "worse", None
    return "undecided", "interval_holds_zero"


def ranked(rows: Sequence[RankedPolicy], criteria: Criteria) -> list[RankedPolicy]:
    key = "risk" if criteria.by_risk else criteria.rank_by
    values = np.array([getattr(row, key) for row in rows], dtype=np.float64)
    places = ranks(values)
    return [replace(rows[index], rank=int(places[index])) for index in best_first(values)]


def recommended(rows: Sequence[RankedPolicy], behavior_risk: float | None) -> str | None:
    """The first that is better. One who ranks by risk would not take a worse tail to get it."""
    for row in rows:
        riskier = behavior_risk is not None and (row.risk is None or row.risk < behavior_risk)
        if row.decision == "better" and not riskier:
            return row.policy
    return None
