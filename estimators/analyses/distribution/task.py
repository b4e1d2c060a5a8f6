"""How is the return spread? The distributions of one request, from checks to result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.analyses.distribution.catalogue import (
    CDF_ESTIMATORS,
    DEFAULT_CDF_ROWS,
    DEFAULT_LEVELS,
    CdfEstimator,
)
from estimators.analyses.distribution.estimation import Estimation, model_kind
from estimators.analyses.distribution.models import Model
from estimators.analyses.distribution.results import Distributions
from estimators.analyses.distribution.supplied import supplied_model
from estimators.analyses.scoring import check_ratios, score_policy, scoring_seconds
from estimators.analyses.settings import Settings
from estimators.data.log import Log
from estimators.diagnostics import advice
from estimators.errors import DataError, suggest
from estimators.inference.engine.counts import Counts
from estimators.inference.engine.resampling import resample
from estimators.nuisance.checks import check_fit, is_tabular
from estimators.nuisance.options import VALUES
from estimators.runner import Runner, one_blas_thread


@dataclass(frozen=True)
class Task:
    """An estimate of distributions that has passed every check. Build one with `make_task`."""

    log: Log
    estimators: list[CdfEstimator]
    settings: Settings
    levels: Sequence[float]
    supplied: Model | None
    max_cdf_rows: int

    @property
    def n_statistics(self) -> int:
        """About how many numbers each resample leaves in memory."""
        return sum((3 + 2 * row.model) * (4 + len(self.levels)) for row in self.estimators)

    @property
    def _model_entries(self) -> int:
        """About how many numbers a model holds."""
        log, dist = self.log, self.log.evaluation_policy_action_dist
        entries = log.episodes.n * (1 + (dist.shape[1] if dist is not None else 1))
        return entries + (self.supplied.chain[0].nnz if self.supplied else 0)

    @property
    def resampling_seconds(self) -> float:
        if self.settings.ci is None:
            return 0.0
        n, models = self.log.episodes.n, sum(row.model for row in self.estimators)
        each = 4e-9 * n + 2e-8 * min(n, 400) + 2e-7 * len(self.levels)
        one = 1e-9 * n + each * len(self.estimators) + 1.5e-9 * models * self._model_entries
        if model_kind(self.log, self.supplied) == "fitted" and self.log.state is not None:
            cells = min(len(self.log.state.labels) / n, 1) * self._model_entries
            one += 3e-9 * models * self.settings.fit.folds * cells
        return one * self.settings.n_bootstrap_samples

    @property
    def seconds(self) -> float:
        """The predicted time on one core."""
        log, n = self.log, self.log.episodes.n
        seconds = sum(scoring_seconds(log, [], self.settings)) + 2e-7 * n
        seconds += len(self.estimators) * (1e-3 + 1e-7 * n + 3e-6 * min(n, self.max_cdf_rows))
        if any(row.model for row in self.estimators):
            seconds += 2e-7 * self._model_entries
            if model_kind(log, self.supplied) == "fitted":
                tabular = is_tabular(log, self.settings.fit.value_method)
                width = 0 if tabular else min(log.need("state_features", "fitting").shape[1], 128)
                trees = (3e-7 * n + 5e-7 * (width + 4) * min(n, 20_000)) * (not tabular)
                seconds += self.settings.fit.folds * (5e-3 + 1e-7 * n + trees)
        return seconds + self.resampling_seconds

    def run(self, seed: int, runner: Runner) -> Distributions:
        settings, share = self.settings, 1 - self.resampling_seconds / self.seconds
        with one_blas_thread():
            policy = score_policy(self.log, [], settings, seed, runner.stage(0, share / 2))
            log, fitting = policy.evaluator.log, runner.stage(share / 2, share)
            work = Estimation(log, settings, self.levels, self.supplied, seed, fitting)
            work.estimate(self.estimators)
            curves = work.resampled(self.estimators)
            draws = {}
            if curves:

                def statistic(counts: Counts) -> np.ndarray:
                    return np.hstack([curve.resample(counts) for curve in curves])

                n_resamples, stage = settings.n_bootstrap_samples, runner.stage(share, 1)
                rows = resample(statistic, log.episodes.n, n_resamples, seed, stage)
                edges = np.cumsum([curve.n_columns for curve in curves])[:-1]
                draws = dict(zip(curves, np.split(rows, edges, axis=1), strict=True))
            answers = [work.answer(row, draws, self.max_cdf_rows) for row in self.estimators]
        runner.progress(1)
        codes = [code for each in answers for code in each.reasons]
        codes += [code for each in answers for row in each.risk for code in row.reasons]
        return Distributions(
            n_trajectories=log.episodes.n,
            n_steps=log.episodes.n_steps,
            random_state=seed,
            behavior_value=float(policy.evaluator.returns.mean()),
            recommended=work.recommend(answers),
            distributions=answers,
            explanations=advice.explain(codes, advice.DISTRIBUTIONS),
            fitted=[*policy.fits, *work.fits],
            bandwidth=None if log.bandwidth is None else log.bandwidth.tolist(),
        )


def make_task(
    log: Log,
    estimators: Sequence[str] | None,
    settings: Settings,
    levels: Sequence[float] = DEFAULT_LEVELS,
    return_model: Mapping[str, Any] | None = None,
    max_cdf_rows: int = DEFAULT_CDF_ROWS,
) -> Task:
    rules = {
        "ci": (settings.ci in (None, "bootstrap"), 'be "bootstrap", or null for points only'),
        "levels": (len(levels) and all(0 < level <= 1 for level in levels), "lie in (0, 1]"),
        "max_cdf_rows": (max_cdf_rows >= 2, "be at least 2"),
        "estimators": (estimators is None or len(estimators), "name at least one, or be left out"),
    }
    for name, (holds, rule) in rules.items():
        if not holds:
            raise DataError(name, f"must {rule}")
    check_ratios(log, settings)
    supplied = None if return_model is None else supplied_model(log, return_model)
    rows = []
    for name in dict.fromkeys(CDF_ESTIMATORS if estimators is None else estimators):
        try:
            rows.append(_checked(name, log, supplied, settings))
        except DataError:
            if estimators is not None:
                raise
    return Task(log, rows, settings, levels, supplied, max_cdf_rows)


def _checked(name: str, log: Log, supplied: Model | None, settings: Settings) -> CdfEstimator:
    if name not in CDF_ESTIMATORS:
        hint = suggest(name, CDF_ESTIMATORS)
        raise DataError("estimators", f"{name[:80]!r} is not an estimator of a CDF{hint}")
    row, kind = CDF_ESTIMATORS[name], model_kind(log, supplied)
    if row.model and kind == "fitted":
        check_fit(log, {VALUES}, settings.fit)
    elif row.model and (kind is None or (kind == "point_mass" and not row.weighted)):
        other = ", or state_action_value_prediction" if row.weighted else ". Q̂ is only its mean"
        raise DataError(
            "state",
            f"or state_features is required for {name}, to fit a model of the return's"
            f" distribution; or give return_model{other}",
        )
    return row
