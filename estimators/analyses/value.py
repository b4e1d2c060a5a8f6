"""What is this policy worth? The estimates of one request, with their intervals."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from estimators.analyses.scoring import (
    Scored,
    ScoredPolicy,
    choose_estimators,
    score_policy,
    scoring_seconds,
)
from estimators.analyses.settings import Settings
from estimators.core.catalogue import Estimator
from estimators.core.scores import bootstrap_seconds
from estimators.core.tuning import finite
from estimators.data.log import Log
from estimators.diagnostics import Diagnostics, Reliability, Verdict, assess, diagnostics_seconds
from estimators.inference.base import Guarantee, Interval
from estimators.inference.infer import check_interval, formula_seconds, intervals, suited
from estimators.nuisance import FitReport
from estimators.runner import Runner, one_blas_thread


@dataclass(frozen=True)
class Estimate:
    """One estimator's answer. `value` is None where it is undefined, and `reasons` says why."""

    estimator: str
    value: float | None
    mean: float | None
    lower: float | None
    upper: float | None
    std_error: float | None
    guarantee: Guarantee | None
    effective_sample_size: float | None
    reliability: Reliability
    reasons: list[str]
    n_empty_resamples: int | None
    n_step_pdis: int | None
    threshold: float | None


@dataclass(frozen=True)
class SpectrumRow:
    """One value of a setting that "auto" tried. A bandwidth is in standard deviations."""

    estimator: str
    parameter: str
    setting: float
    value: float | None
    std_error: float | None
    chosen: bool


@dataclass(frozen=True)
class Evaluation:
    n_trajectories: int
    n_steps: int
    random_state: int
    behavior_value: float
    recommended: str | None
    recommended_reason: str
    estimates: list[Estimate]
    diagnostics: Diagnostics
    fitted: list[FitReport]
    bandwidth: list[float] | None
    spectrum: list[SpectrumRow]

    def __getitem__(self, estimator: str) -> Estimate:
        return {row.estimator: row for row in self.estimates}[estimator]


@dataclass(frozen=True)
class Task:
    """An evaluation that has passed every check. Build one with `make_task`."""

    log: Log
    estimators: list[Estimator]
    settings: Settings

    @property
    def resampling_seconds(self) -> float:
        if self.settings.ci != "bootstrap":
            return 0.0
        normalised = sum(row.normalised for row in self.estimators)
        one = bootstrap_seconds(self.log.episodes, len(self.estimators), normalised)
        return one * self.settings.n_bootstrap_samples

    @property
    def seconds(self) -> float:
        """The predicted time on one core."""
        scoring = sum(scoring_seconds(self.log, self.estimators, self.settings))
        formulas = formula_seconds(self.log, len(self.estimators), self.settings)
        return scoring + formulas + diagnostics_seconds(self.log) + self.resampling_seconds

    def run(self, seed: int, runner: Runner) -> Evaluation:
        share, settings = 1 - self.resampling_seconds / self.seconds, self.settings
        with one_blas_thread():
            policy = score_policy(self.log, self.estimators, settings, seed, runner.stage(0, share))
            log = policy.evaluator.log
            made = intervals(policy.rows, log, settings, seed, runner.stage(share, 1))
            assessment = assess(policy, made, settings)
            return Evaluation(
                n_trajectories=log.episodes.n,
                n_steps=log.episodes.n_steps,
                random_state=seed,
                behavior_value=float(policy.evaluator.returns.mean()),
                recommended=assessment.recommended,
                recommended_reason=assessment.recommended_reason,
                estimates=list(map(_row, policy.rows, made, assessment.verdicts)),
                diagnostics=assessment.diagnostics,
                fitted=policy.fits,
                bandwidth=None if log.bandwidth is None else log.bandwidth.tolist(),
                spectrum=_spectrum(policy),
            )


def make_task(log: Log, estimators: Sequence[str] | None, settings: Settings) -> Task:
    check_interval(settings)
    chosen = choose_estimators(log, estimators, settings)
    return Task(log, suited(chosen, log, settings, named=estimators is not None), settings)


def seed_or_drawn(seed: int | None) -> int:
    return secrets.randbits(32) if seed is None else seed


def estimate(
    log: Log,
    estimators: Sequence[str] | None = None,
    *,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Evaluation:
    """The target policy's value by each estimator; by default, by those that the log allows.

    `settings` are the fields of `Settings`; any other name is a TypeError.
    """
    seed = seed_or_drawn(random_state)
    return make_task(log, estimators, Settings(**settings)).run(seed, runner or Runner())


def _row(row: Scored, interval: Interval, verdict: Verdict) -> Estimate:
    weights = row.score.weights
    return Estimate(
        estimator=row.estimator.name,
        value=finite(row.score.value),
        mean=interval.mean,
        lower=interval.lower,
        upper=interval.upper,
        std_error=interval.std_error,
        guarantee=interval.guarantee,
        effective_sample_size=float(weights.effective_sample_size.min()) if weights else None,
        reliability=verdict.reliability,
        reasons=verdict.reasons,
        n_empty_resamples=interval.n_empty_resamples,
        n_step_pdis=row.n_step_pdis,
        threshold=row.threshold,
    )


def _spectrum(policy: ScoredPolicy) -> list[SpectrumRow]:
    searches = [("snpdis", "bandwidth", policy.bandwidths)] + [
        (
            row.estimator.name,
            "threshold" if row.estimator.transform else "n_step_pdis",
            row.candidates,
        )
        for row in policy.rows
    ]
    return [
        SpectrumRow(estimator, parameter, **vars(candidate))
        for estimator, parameter, candidates in searches
        for candidate in candidates
    ]
