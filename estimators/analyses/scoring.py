"""From a log and the names of estimators to their scores: check, fit, choose settings, score."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from estimators.analyses.settings import Settings
from estimators.core.bandwidth import WIDTHS, check_kernel, with_kernel
from estimators.core.catalogue import CATALOGUE, MODEL_FIELD, Estimator, look_up
from estimators.core.formula import Evaluator
from estimators.core.scores import Score
from estimators.core.tuning import (
    K_TOLERANCE,
    THRESHOLD_TOLERANCE,
    Candidate,
    chosen_setting,
    select,
    step_grid,
    trial,
)
from estimators.core.weights import MARGINAL_FIELDS
from estimators.data import checks
from estimators.data.log import Log
from estimators.data.validation import TARGETS
from estimators.errors import DataError
from estimators.nuisance import FitReport, check_fit, fit_missing, fit_seconds
from estimators.runner import Runner

_MOST_KS = 32
_MOST_CAPS = 16


@dataclass(frozen=True)
class Scored:
    """One estimator's score, the k and λ that it used, and what "auto" chose them from."""

    estimator: Estimator
    score: Score
    n_step_pdis: int | None = None
    threshold: float | None = None
    candidates: list[Candidate] = field(default_factory=list)


@dataclass(frozen=True)
class ScoredPolicy:
    """`evaluator.log` is the log with all that was fitted or chosen filled in."""

    evaluator: Evaluator
    rows: list[Scored]
    fits: list[FitReport]
    bandwidths: list[Candidate]


def check_ratios(log: Log, settings: Settings) -> None:
    """Raise unless the log has what importance ratios need."""
    if log.pscore is None and not settings.fit.pscore:
        raise DataError(
            "pscore",
            "is required: the chance that the logging policy gave each logged action. If it was"
            ' not recorded, give state or state_features and set "fit": {"pscore": true}',
        )
    checks.one_of(True, **{name: getattr(log, name) for name in TARGETS})
    check_kernel(log, settings)
    if settings.fit.pscore:
        check_fit(log, set(), settings.fit)


def choose_estimators(log: Log, names: Sequence[str] | None, settings: Settings) -> list[Estimator]:
    """The named estimators, once it is sure that they can run; by default, all that can."""
    check_ratios(log, settings)
    if names is None:
        return [row for row in CATALOGUE.values() if _is_default(row, log, settings)]
    rows = [look_up(name) for name in dict.fromkeys(names)]
    if not rows:
        raise DataError("estimators", "is empty: name at least one, or leave it out")
    for row in rows:
        _check(row, log, settings)
    return rows


def _is_default(row: Estimator, log: Log, settings: Settings) -> bool:
    if row.blended or (row.transform and settings.threshold is None):
        return False  # These trade bias for variance, which a user should ask for.
    try:
        _check(row, log, settings)
    except DataError:
        return False
    return True


def _check(row: Estimator, log: Log, settings: Settings) -> None:
    threshold = settings.threshold
    if row.transform and isinstance(threshold, int | float) and threshold > row.transform.largest:
        raise DataError("threshold", f"must be at most {row.transform.largest:g} for {row.name}")
    lacking = _lacking([row], log)
    if lacking and log.state is None and log.state_features is None:
        name = "state_action_value_prediction" if MODEL_FIELD in lacking else min(lacking)
        raise DataError(
            name, f"is required for {row.name}. Or give state or state_features, and it is fitted"
        )
    if lacking:
        check_fit(log, lacking, settings.fit)


def _lacking(rows: Sequence[Estimator], log: Log) -> set[str]:
    """The fields to fit."""
    lacking = set()
    for row in rows:
        direct = row.weight is None
        if direct and log.initial_state_value_prediction is not None:
            continue
        lacking |= {name for name in row.needs if getattr(log, name) is None}
        pairs = MARGINAL_FIELDS["state_action"]
        if direct and log.state_value_prediction is None and getattr(log, pairs) is None:
            lacking.add(pairs)  # The interval of a fitted value needs them.
    return lacking


def scoring_seconds(log: Log, rows: Sequence[Estimator], settings: Settings) -> tuple[float, float]:
    """The predicted time on one core: to fit, and to score."""
    passes = 2 + len(WIDTHS) * (log.smoothed and settings.bandwidth in (None, "auto"))
    for row in rows:
        searched = row.transform and settings.threshold in (None, "auto")
        passes += 1 + _MOST_CAPS * bool(searched or row.blended)
        if row.slides and settings.n_step_pdis == "auto":
            passes += min(log.episodes.horizon, _MOST_KS)
    lacking = _lacking(rows, log)
    fitting = fit_seconds(log, lacking, settings.fit) if lacking or settings.fit.pscore else 0.0
    return fitting, passes * (2e-8 * log.episodes.n_steps + 1e-4)


def score_policy(
    log: Log, rows: Sequence[Estimator], settings: Settings, seed: int, runner: Runner
) -> ScoredPolicy:
    """Fit once what the estimators lack, and score each."""
    fitting, scoring = scoring_seconds(log, rows, settings)
    share = fitting / (fitting + scoring)
    fit = partial(fit_missing, gamma=settings.gamma, seed=seed)
    fits: list[FitReport] = []
    logged = share / 3 if settings.fit.pscore else 0
    if settings.fit.pscore:  # First, since the kernel's width and the other models depend on it.
        log, fits = fit(log, set(), settings.fit, runner=runner.stage(0, logged))
    log, bandwidths = with_kernel(log, settings)
    if lacking := _lacking(rows, log):
        options = replace(settings.fit, pscore=False)
        log, models = fit(log, lacking, options, runner=runner.stage(logged, share))
        fits += models
    evaluator, scored = Evaluator(log, settings.gamma), []
    for row in rows:
        scored.append(_score(evaluator, row, settings))
        runner.stage(share, 1).progress(len(scored) / len(rows))
    return ScoredPolicy(evaluator, scored, fits, bandwidths)


def _score(evaluator: Evaluator, row: Estimator, settings: Settings) -> Scored:
    candidates: list[Candidate] = []
    if row.slides:
        k = settings.n_step_pdis
        if k == "auto":
            ks = step_grid(evaluator.log.episodes.horizon, _MOST_KS)[::-1]
            trials = [trial(k, evaluator.score(row, k, keep=False)) for k in ks]
            candidates = select(trials, K_TOLERANCE)[::-1]
            k = int(chosen_setting(candidates))
        return Scored(row, evaluator.score(row, k), n_step_pdis=k, candidates=candidates)
    if row.transform:
        threshold = settings.threshold
        if threshold is None or threshold == "auto":
            thresholds = map(row.transform.at_cap, _caps(evaluator))
            trials = [trial(t, evaluator.score(row, 0, t, keep=False)) for t in thresholds]
            # Passing over thin candidates would force a bias that nothing could then measure.
            candidates = select(trials, THRESHOLD_TOLERANCE, skip_thin=False)
            threshold = chosen_setting(candidates)
        score = evaluator.score(row, threshold=threshold)
        return Scored(row, score, threshold=threshold, candidates=candidates)
    return Scored(row, evaluator.score(row), n_step_pdis=row.k)


def _caps(evaluator: Evaluator) -> list[float]:
    """Caps on the weights, from one so high that it changes nothing down to 1."""
    largest = float(np.clip(evaluator.weights("per_decision").shift.max(), 0, 100))
    steps = int(np.clip(np.ceil(largest / np.log(1.5)), 1, _MOST_CAPS - 2))
    return np.exp([largest + 7, *np.linspace(largest, 0, steps + 1)]).tolist()  # type: ignore[no-any-return]
