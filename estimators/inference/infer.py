"""Two-sided intervals over episodes, for any score."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from estimators.analyses.scoring import Scored
from estimators.analyses.settings import Settings
from estimators.core.catalogue import Estimator
from estimators.core.scores import Mean, Score, bootstrap
from estimators.data.log import Log
from estimators.errors import DataError, suggest
from estimators.inference.base import Guarantee, Interval
from estimators.inference.bounded import BOUNDS, bounded_ends, check_bounded, stated_range, suits
from estimators.inference.closed_form import bernstein, hoeffding, ttest
from estimators.inference.jackknife import jackknife
from estimators.inference.percentile import percentile_interval
from estimators.runner import Runner

# Each gives an interval around its score's `centre`.
_FORMULAS: dict[str, Callable[[Scored, Log, Settings], Interval]] = {
    "ttest": ttest,
    "hoeffding": hoeffding,
    "bernstein": bernstein,
    "jackknife": jackknife,
}
METHODS = ("bootstrap", *_FORMULAS, *BOUNDS)


def check_interval(settings: Settings) -> None:
    if settings.ci is not None and settings.ci not in METHODS:
        raise DataError("ci", f"must be one of {', '.join(METHODS)}{suggest(settings.ci, METHODS)}")
    if settings.ci in BOUNDS:
        stated_range(settings)


def suited(
    estimators: Sequence[Estimator], log: Log, settings: Settings, *, named: bool
) -> list[Estimator]:
    """The estimators that the interval suits. Any other is refused if the caller `named` it."""
    if settings.ci not in BOUNDS:
        return list(estimators)
    kept = [estimator for estimator in estimators if named or suits(estimator, log)]
    check_bounded(kept, log, settings)
    return kept


def formula_seconds(log: Log, n_estimators: int, settings: Settings) -> float:
    """The predicted time on one core of an interval that needs no resamples."""
    if settings.ci in BOUNDS:
        return 2e-3 + 1.5e-6 * log.episodes.n
    return n_estimators * (1e-4 + 2e-8 * log.episodes.n_steps) * (settings.ci == "jackknife")


def intervals(
    rows: Sequence[Scored], log: Log, settings: Settings, seed: int, runner: Runner
) -> list[Interval]:
    """An interval for each row, or the reasons why it has none. All share the same resamples."""
    results = [Interval(reasons=obstacles(row.score)) for row in rows]
    wanted = [index for index, result in enumerate(results) if not result.reasons]
    if settings.ci is None or not wanted:
        return results
    if settings.ci == "bootstrap":
        scores = [rows[index].score for index in wanted]
        draws, empty = bootstrap(log.episodes, scores, settings.n_bootstrap_samples, seed, runner)
        made = [percentile_interval(draws[i], settings.alpha, empty[i]) for i in range(len(wanted))]
    elif settings.ci in BOUNDS:
        ends = bounded_ends(log, settings)
        proven = settings.ci == "betting" and not (log.smoothed or "pscore" in log.fitted)
        guarantee: Guarantee = "finite_sample" if proven else "asymptotic"
        scores = [rows[index].score for index in wanted]
        made = [Interval(s.centre, *ends, s.std_error, guarantee) for s in scores]
    else:
        made = [_FORMULAS[settings.ci](rows[index], log, settings) for index in wanted]
    for index, interval in zip(wanted, made, strict=True):
        results[index] = finish(interval, rows[index].score.offset)
    return results


def obstacles(score: Score) -> tuple[str, ...]:
    """Why a score has no value, or can have no interval."""
    if np.isnan(score.value):
        return ("overflow",) if isinstance(score.terms[-1], Mean) else ("no_overlap",)
    if score.weights is not None and not score.weights.total.any():
        return ("no_overlap",)
    if score.n < 2:
        return ("too_few_episodes",)
    return ()


def finish(interval: Interval, offset: float) -> Interval:
    """Stretch the interval to stand around both the score's value and its centre."""
    if interval.mean is None or interval.lower is None or interval.upper is None:
        return interval
    numbers = [interval.mean, interval.lower, interval.upper, interval.std_error or 0]
    if not np.isfinite(numbers).all():
        return Interval(reasons=(*interval.reasons, "overflow"))
    return replace(
        interval,
        mean=interval.mean + offset,
        lower=interval.lower + min(offset, 0),
        upper=interval.upper + max(offset, 0),
    )
