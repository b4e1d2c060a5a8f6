"""The measurements behind the verdicts, in a size that does not grow with the log."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from estimators.arrays import Label, finite
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import PolicyValue
from estimators.core.support import largest_ratio
from estimators.data.log import Log
from estimators.data.policy import Listed
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.overlap import Overlap
from estimators.diagnostics.rules import judge
from estimators.diagnostics.wording import Explanation, explain
from estimators.fields import VALUES

MOST_STEPS, MOST_EPISODES, MOST_BINS = 100, 5, 20


@dataclass(frozen=True)
class StepRow:
    step: int
    effective_sample_size: float
    mean_weight: float


@dataclass(frozen=True)
class EpisodeRow:
    """`episode` is its `trajectory_id`, or else its place in the log from 0. Where there are
    clusters, it is a `cluster_id`.
    """

    episode: Label
    share: float


@dataclass(frozen=True)
class WeightBin:
    """The episodes whose weight, as a multiple of the mean weight, lies from `lower` to `upper`.

    Bins are equally wide on a log scale. `share` is their part of the total weight. Where there
    are clusters, these are what is weighed and counted.
    """

    lower: float
    upper: float
    episodes: int
    share: float


@dataclass(frozen=True)
class Diagnostics:
    """The weights here are the per-decision ones, whichever estimators were asked for.

    The fields from `effective_sample_size` to `weight_histogram` are taken at `worst_step`.
    """

    steps: list[StepRow]
    worst_step: int
    effective_sample_size: float
    mean_weight: float
    mean_weight_std_error: float
    pareto_k: float | None
    largest_episodes: list[EpisodeRow]
    n_zero_weights: int
    weight_histogram: list[WeightBin]
    mean_ratio: float
    mean_ratio_std_error: float
    unsupported_mass: float | None
    model_residual: float | None
    model_residual_std_error: float | None
    lowest_return: float
    highest_return: float
    disagreement: float | None
    explanations: list[Explanation]
    largest_possible_ratio: float | None = None


def summarise(
    evidence: Evidence,
    rows: Sequence[PolicyValue],
    codes: Iterable[str],
    disagreement: float | None,
) -> Diagnostics:
    overlap, support = (
        evidence.overlap(evidence.per_decision.weights, whole=True),
        evidence.evaluator.support,
    )
    step, residual = overlap.worst_step, _residual(evidence, rows)
    n_zeros = int(overlap.ordered.searchsorted(0, "right"))
    return Diagnostics(
        steps=_steps(overlap),
        worst_step=step,
        effective_sample_size=float(overlap.sizes[step]),
        mean_weight=float(overlap.means[step]),
        mean_weight_std_error=float(overlap.mean_errors[step]),
        pareto_k=overlap.pareto_index,
        largest_episodes=_largest(overlap, evidence.log),
        n_zero_weights=n_zeros,
        weight_histogram=_histogram(overlap, n_zeros),
        mean_ratio=support.mean_ratio,
        mean_ratio_std_error=support.mean_ratio_error,
        largest_possible_ratio=largest_ratio(evidence.evaluator.policy),
        unsupported_mass=_untried(evidence),
        model_residual=residual[0],
        model_residual_std_error=residual[1],
        lowest_return=evidence.returns[0],
        highest_return=evidence.returns[1],
        disagreement=disagreement,
        explanations=[_naming(item, evidence) for item in explain(codes, evidence.log.design)],
    )


def _steps(overlap: Overlap) -> list[StepRow]:
    """Every step or, of a long horizon, evenly spaced ones and the worst."""
    steps = list(range(overlap.n_steps))
    if len(steps) > MOST_STEPS:
        spaced = np.linspace(0, len(steps) - 1, MOST_STEPS - 1).astype(int).tolist()
        steps = sorted({*spaced, overlap.worst_step})
    return [StepRow(t, float(overlap.sizes[t]), float(overlap.means[t])) for t in steps]


def _untried(evidence: Evidence) -> float | None:
    support = evidence.evaluator.support
    known = support.ruled_out or isinstance(evidence.evaluator.policy, Listed)
    return max(support.unseen, support.ruled_out) / support.steps if known else None


def _largest(overlap: Overlap, log: Log) -> list[EpisodeRow]:
    """Of units that tie, the first in the design's order."""
    weights, step = overlap.weights.at(overlap.worst_step), overlap.worst_step
    least = max(overlap.ordered[-MOST_EPISODES:][0], np.finfo(float).tiny)
    ties = np.flatnonzero(weights == least)[:MOST_EPISODES]
    top = np.append(np.flatnonzero(weights > least), ties)
    top = top[np.argsort(-weights[top], kind="stable")[:MOST_EPISODES]]
    total = float(overlap.weights.total[step])
    return [EpisodeRow(log.unit_name(unit), float(weights[unit]) / total) for unit in top.tolist()]


def _histogram(overlap: Overlap, n_zeros: int) -> list[WeightBin]:
    """The lowest bin also takes the weights under a billionth of the largest."""
    weights = overlap.ordered[n_zeros:]
    if len(weights) == 0:
        return []
    lowest = max(float(weights[0]), 1e-9)
    n_bins = min(MOST_BINS, int(len(weights) ** 0.5)) if lowest < 1 - 1e-9 else 1
    edges = [lowest ** (1 - i / n_bins) for i in range(n_bins + 1)]
    cuts = [0, *weights.searchsorted(edges[1:-1]).tolist(), len(weights)]
    total = float(overlap.weights.total[overlap.worst_step])
    unit = overlap.n / total
    return [
        WeightBin(low * unit, high * unit, stop - first, float(weights[first:stop].sum()) / total)
        for (low, high), (first, stop) in zip(pairwise(edges), pairwise(cuts), strict=True)
    ]


def _residual(evidence: Evidence, rows: Sequence[PolicyValue]) -> tuple[float | None, float | None]:
    """What `sndr` adds to the model's value, and its standard error, if an estimator used Q̂."""
    used = any(row.estimator.model for row in rows)
    if not used or not evidence.models.has(VALUES):
        return None, None
    correction = evidence.evaluator.named(CATALOGUE["sndr"]).terms[1]
    return finite(correction.value), finite(correction.std_error)


def _naming(item: Explanation, evidence: Evidence) -> Explanation:
    """The sentence on a dominant episode also names it."""
    if item.code != "dominant_episode":
        return item
    overlaps = evidence.overlaps.values()
    overlap = next(each for each in overlaps if item.code in judge(each.size_findings).reasons)
    top = _largest(overlap, evidence.log)[0]
    unit = "Cluster" if evidence.log.design.clustered else "Episode"
    named = f"{unit} {str(top.episode)[:80]} holds {top.share:.0%} of the weight."
    return replace(item, message=f"{item.message} {named}")
