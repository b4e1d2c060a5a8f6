"""The measurements behind the verdicts, in a size that does not grow with the log."""

import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from estimators.arrays import Floats, Label, finite
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import PolicyValue
from estimators.core.support import largest_ratio
from estimators.data.log import Log
from estimators.data.policy import Listed
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.overlap import FEWEST_LARGEST, Overlap
from estimators.diagnostics.rules import judge
from estimators.diagnostics.wording import Explanation, explain
from estimators.fields import VALUES

MOST_STEPS, MOST_EPISODES, MOST_BINS = 100, FEWEST_LARGEST, 20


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
    histogram = _histogram(overlap)
    return Diagnostics(
        steps=_steps(overlap),
        worst_step=step,
        effective_sample_size=float(overlap.sizes[step]),
        mean_weight=float(overlap.means[step]),
        mean_weight_std_error=float(overlap.mean_errors[step]),
        pareto_k=overlap.pareto_index,
        largest_episodes=_largest(overlap, evidence.log),
        n_zero_weights=overlap.n - sum(each.episodes for each in histogram),
        weight_histogram=histogram,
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
    weights, step, top = overlap.weights, overlap.worst_step, list[tuple[float, int]]()
    least = max(float(overlap.largest[-MOST_EPISODES:][0]), sys.float_info.min)
    for index, panel in enumerate(weights.units.panels):
        own = weights.of_panel(index, step)
        units = [*(own > least).nonzero()[0], *(own == least).nonzero()[0][:MOST_EPISODES]]
        top += [(float(own[unit]), panel.span.start + int(unit)) for unit in units]
    top.sort(key=lambda pair: -pair[0])
    total = float(weights.total[step])
    return [EpisodeRow(log.unit_name(unit), weight / total) for weight, unit in top[:MOST_EPISODES]]


def _histogram(overlap: Overlap) -> list[WeightBin]:
    """The lowest bin also takes the weights under a billionth of the largest."""

    def positive(index: int) -> Floats:
        ordered = overlap.ordered[index]
        return ordered[ordered.searchsorted(0, "right") :]

    def extent(index: int) -> tuple[int, float]:
        return len(weights := positive(index)), float(weights[0]) if len(weights) else 1.0

    def bins(index: int) -> list[tuple[int, float]]:
        weights = positive(index)
        cuts = pairwise([0, *weights.searchsorted(edges[1:-1]).tolist(), len(weights)])
        return [(stop - first, float(weights[first:stop].sum())) for first, stop in cuts]

    counts, leasts = zip(*overlap.weights.each(extent), strict=True)
    if not any(counts):
        return []
    lowest = max(min(leasts), 1e-9)
    n_bins = min(MOST_BINS, int(sum(counts) ** 0.5)) if lowest < 1 - 1e-9 else 1
    edges = [lowest ** (1 - i / n_bins) for i in range(n_bins + 1)]
    total = float(overlap.weights.total[overlap.worst_step])
    unit, sums = overlap.n / total, np.add.reduce(overlap.weights.each(bins)).tolist()
    return [
        WeightBin(low * unit, high * unit, int(count), weight / total)
        for (low, high), (count, weight) in zip(pairwise(edges), sums, strict=True)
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
