"""Order policies, and find how often each comes first."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from estimators.analyses.compare.results import RankBy, RankedPolicy, ScoreRow
from estimators.arrays import Floats, Ints


def best_first(values: Floats) -> Ints:
    """Indices from the highest value down, with NaN last and ties in the order given."""
    return np.argsort(-values, kind="stable")


def ranks(values: Floats) -> Ints:
    """1 for the highest value. Equal values share a rank, and NaN comes last."""
    return np.searchsorted(np.sort(-values), -values) + 1


def probability_best(draws: Floats, tolerance: float) -> Floats:
    """The share of resamples that each row of (policies, B) leads, or NaN if none has a leader.

    Policies within `tolerance` of the lead split it, and an undefined value never leads.
    """
    leads = draws >= np.fmax.reduce(draws, axis=0) - tolerance
    leaders = leads.sum(axis=0)
    if not leaders.any():
        return np.full(len(draws), np.nan)
    return np.array([(1 / leaders[row]).sum() / np.count_nonzero(leaders) for row in leads])


def ranked(rows: Sequence[RankedPolicy], rank_by: RankBy, sign: int) -> list[RankedPolicy]:
    """Where less is better, the cautious end of an interval is its upper one."""
    key = {"value": "value", "lower": "lower" if sign > 0 else "upper"}.get(rank_by, "risk")
    values = sign * np.array([getattr(row, key) for row in rows], dtype=np.float64)
    places = ranks(values)
    return [replace(rows[index], rank=int(places[index])) for index in best_first(values)]


def recommended(
    rows: Sequence[RankedPolicy], scores: Sequence[ScoreRow], base_risk: float | None, sign: int
) -> str | None:
    """The first that is better, and holds every guardrail. One who ranks by risk would not take a
    worse tail to get it.
    """
    barred = {x.policy for x in scores if x.segment is None and x.guardrail not in (None, "holds")}
    for row in rows:
        riskier = base_risk is not None and (row.risk is None or sign * row.risk < sign * base_risk)
        if row.decision == "better" and not riskier and row.policy not in barred:
            return row.policy
    return None
