"""The intervals of a comparison, from one set of resamples or from a formula."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from estimators.analyses.compare.differences import (
    Gain,
    paired_interval,
    simultaneous_tail,
    with_unpaired,
)
from estimators.analyses.compare.entries import Entry
from estimators.analyses.compare.ranking import probability_best
from estimators.arrays import Floats
from estimators.core.scores import bootstrap
from estimators.inference.base import Interval
from estimators.inference.engine.counts import Counts
from estimators.inference.infer import finish, intervals, obstacles
from estimators.inference.percentile import percentile_interval
from estimators.runner import Runner

# These rest on the normal law, as a paired interval does. The others claim more, and keep it.
_PAIRED_FORMULAS = ("ttest", "jackknife")


@dataclass(frozen=True)
class Uncertainty:
    """One policy's intervals, and its share of the resamples' wins."""

    own: Interval
    difference: Interval = field(default_factory=Interval)
    risk: Interval = field(default_factory=Interval)
    probability_best: float = np.nan


def by_bootstrap(
    entries: Sequence[Entry],
    behavior: Entry,
    risks: Sequence[Callable[[Counts], Floats]],
    seed: int,
    runner: Runner,
) -> tuple[Interval, list[Uncertainty]]:
    """The logging policy's interval and each policy's, all from the same resamples."""
    settings, base = behavior.settings, behavior.row.score
    every = [base, *(score for entry in entries for score in (entry.row.score, entry.paired))]
    scores = [score for score in dict.fromkeys(every) if not obstacles(score)]
    if not scores:
        return by_formula(entries, behavior, seed, runner)
    episodes, n_resamples = behavior.log.episodes, settings.n_bootstrap_samples
    draws, empty = bootstrap(episodes, scores, n_resamples, seed, runner, risks)
    places = {score: place for place, score in enumerate(scores)}

    def own(entry: Entry) -> Interval:
        if (place := places.get(entry.row.score)) is None:
            return Interval(reasons=obstacles(entry.row.score))
        interval = percentile_interval(draws[place], settings.alpha, empty[place])
        return finish(interval, entry.row.score.offset)

    paired = np.full((len(entries), n_resamples), np.nan)
    for row, entry in zip(paired, entries, strict=True):
        if _can_pair(entry):
            row[:] = draws[places[entry.paired]]
    contest = draws[len(scores) :] if risks else paired + [[e.paired.offset] for e in entries]
    wins = probability_best(contest, behavior.rounding).tolist()
    paired -= draws[places[base]]
    family = [_can_pair(entry) and not entry.is_logging_policy for entry in entries]
    tail = simultaneous_tail(paired[family], settings.alpha) if any(family) else settings.alpha / 2
    return own(behavior), [
        Uncertainty(
            own(entry),
            _difference(entry, behavior, tail, paired[index]),
            percentile_interval(contest[index], settings.alpha) if risks else Interval(),
            wins[index],
        )
        for index, entry in enumerate(entries)
    ]


def by_formula(
    entries: Sequence[Entry], behavior: Entry, seed: int, runner: Runner
) -> tuple[Interval, list[Uncertainty]]:
    """With no resamples to show how the policies vary together, α is split evenly among them."""
    ci, alpha = behavior.settings.ci, behavior.settings.alpha

    def interval(entry: Entry, alpha: float) -> Interval:
        settings = replace(entry.settings, alpha=alpha)
        return intervals([entry.row], entry.log, settings, seed, Runner())[0]

    split = alpha / (len(entries) + 1)
    base = None if ci is None or ci in _PAIRED_FORMULAS else interval(behavior, split)
    rows = []
    for entry in entries:
        difference = Interval()
        if ci is not None:
            difference = _difference(entry, behavior, alpha / (2 * len(entries)))
        if base is not None:
            difference = with_unpaired(difference, interval(entry, split), base)
        rows.append(Uncertainty(interval(entry, alpha), difference))
        runner.progress(len(rows) / len(entries))
    return interval(behavior, alpha), rows


def _can_pair(entry: Entry) -> bool:
    return not (obstacles(entry.row.score) or obstacles(entry.paired))


def _difference(
    entry: Entry, behavior: Entry, tail: float, draws: Floats | None = None
) -> Interval:
    if not _can_pair(entry):
        return Interval()
    if entry.is_logging_policy:
        draws = None  # All that they would show is the rounding of float32 sums.
    gain = Gain(entry.paired, behavior.row.score, entry.outcomes)
    return finish(paired_interval(gain, tail, draws), entry.paired.offset)
