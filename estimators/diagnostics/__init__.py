"""Whether an estimate can be trusted, why not, and which one to quote."""

from collections.abc import Sequence
from dataclasses import dataclass

from estimators.analyses.scoring import ScoredPolicy
from estimators.analyses.settings import Settings
from estimators.data.log import Log
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.reasons import (
    LEVELS,
    REASONS,
    Explanation,
    Reliability,
    Verdict,
    explain,
    verdict,
)
from estimators.diagnostics.recommendation import recommend
from estimators.diagnostics.summary import Diagnostics, summarise
from estimators.diagnostics.verdicts import judge, judge_rows, judge_weights
from estimators.inference.base import Interval

__all__ = [
    "LEVELS",
    "REASONS",
    "Assessment",
    "Diagnostics",
    "Explanation",
    "Reliability",
    "Verdict",
    "assess",
    "diagnostics_seconds",
    "explain",
    "judge",
    "judge_weights",
    "verdict",
]


@dataclass(frozen=True)
class Assessment:
    verdicts: list[Verdict]
    recommended: str | None
    recommended_reason: str
    diagnostics: Diagnostics


def assess(policy: ScoredPolicy, intervals: Sequence[Interval], settings: Settings) -> Assessment:
    """The verdicts of `judge`, with the estimator to quote and the measurements behind them."""
    evidence = Evidence(policy, settings)
    verdicts, disagreement = judge_rows(evidence, policy.rows, intervals)
    codes = [code for each in verdicts for code in each.reasons]
    diagnostics = summarise(evidence, policy.rows, codes, disagreement)
    return Assessment(verdicts, *recommend(evidence, policy.rows, verdicts), diagnostics)


def diagnostics_seconds(log: Log) -> float:
    """The predicted time on one core."""
    return 3e-4 + 3e-8 * log.episodes.n_steps + 5e-8 * log.episodes.n
