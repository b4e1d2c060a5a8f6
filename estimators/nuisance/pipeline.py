"""Fits the missing fields of a log, one after another. Models are imported when first used."""

from collections.abc import Set
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from estimators.arrays import Array, Ints, encode
from estimators.caching import cached
from estimators.data.log import Log
from estimators.nuisance.actions import make_design
from estimators.nuisance.checks import check_fit, is_tabular, stage_seconds
from estimators.nuisance.drift import steps_differ
from estimators.nuisance.feature_weights import fit_feature_weights
from estimators.nuisance.features import standardise
from estimators.nuisance.folds import assign_folds, stream
from estimators.nuisance.options import PAIR_WEIGHT, STATE_WEIGHT, VALUES, FitOptions, FitReport
from estimators.nuisance.pooling import UNPOOLED
from estimators.nuisance.propensity import fit_tabular_policy, log_loss, rows_elsewhere
from estimators.nuisance.relevance import fit_basis
from estimators.nuisance.returns import FittedValues, Returns, Values
from estimators.nuisance.ridge_values import fit_ridge_by_step, fit_ridge_values
from estimators.nuisance.steps import Steps
from estimators.nuisance.weights import weight_columns, weight_errors
from estimators.runner import Runner, one_blas_thread

VALUE_SCORE = "root mean square of the held-out temporal-difference error"
WEIGHT_SCORE = "root mean square gap between a held-out weight and the one carried to it"
POLICY_SCORE = "mean negative log-likelihood of the held-out actions"


def fit_missing(
    log: Log, wanted: Set[str], options: FitOptions, *, gamma: float, seed: int, runner: Runner
) -> tuple[Log, list[FitReport]]:
    """The log with the `wanted` fields filled in, and how each was fitted."""
    check_fit(log, wanted, options)
    seconds = np.cumsum([0, *stage_seconds(log, wanted, options)])
    if not seconds[-1]:
        return log, []
    policy, values, weights = (runner.stage(*ends) for ends in pairwise(seconds / seconds[-1]))
    fitter = _Fitter(log, options, seed, assign_folds(log.episodes, options.folds, seed), [])
    with one_blas_thread():
        if options.pscore:  # First, since the other models read the ratios.
            fitter.fit_policy(policy)
        if VALUES in wanted:
            fitter.fit_values(gamma, values)
        if STATE_WEIGHT in wanted or PAIR_WEIGHT in wanted:
            fitter.fit_weights(wanted, weights)
    runner.progress(1)
    return fitter.log, fitter.reports


@dataclass
class _Fitter:
    """The log as it fills up, and what its models share."""

    log: Log
    options: FitOptions
    seed: int
    fold: Ints
    reports: list[FitReport]

    @cached
    def steps(self) -> Steps:
        return Steps(self.log, self.fold)

    @cached
    def state(self) -> Ints:
        """State ids in the log's order."""
        assert self.log.state is not None
        return encode(self.log.state.codes.astype(np.int64)).codes

    @cached
    def unseen_share(self) -> float:
        return float(np.mean(rows_elsewhere(self.state, self.fold[self.log.episodes.index]) == 0))

    @cached
    def features(self) -> Array:
        """Standardised features in the order of `steps`."""
        features = self.log.need("state_features", "fitting")
        return standardise(features, stream(self.seed, "features"), self.steps.rows)

    @cached
    def pool_features(self) -> bool | None:
        """The caller's choice, or else False if the steps differ."""
        if self.options.pool_steps is not None:
            return self.options.pool_steps
        return (
            False if steps_differ(self.steps, self.features, stream(self.seed, "drift")) else None
        )

    def fill(self, **columns: Any) -> None:
        self.log = replace(self.log, **columns, fitted=self.log.fitted.union(columns))

    def report(
        self,
        field: str,
        method: str,
        details: str,
        scores: tuple[float | None, float | None],
        meaning: str,
    ) -> None:
        folds = int(self.fold.max()) + 1
        score, baseline = (s if s is not None and np.isfinite(s) else None for s in scores)
        unseen = self.unseen_share if method == "tabular" else None
        self.reports.append(
            FitReport(field, method, folds, details, score, baseline, meaning, unseen)
        )

    def fit_policy(self, runner: Runner) -> None:
        log, fold = self.log, self.fold[self.log.episodes.index]
        if is_tabular(log, "auto") and not log.continuous:
            fitted = fit_tabular_policy(log, self.state, fold, runner)
        else:
            from estimators.nuisance.feature_propensity import fit_feature_policy

            fitted = fit_feature_policy(
                log, fold, self.options, stream(self.seed, "policy"), runner
            )
        self.fill(pscore=fitted.pscore)
        scores = log_loss(fitted.pscore), log_loss(fitted.baseline)
        self.report("pscore", fitted.method, fitted.details, scores, POLICY_SCORE)

    def fit_values(self, gamma: float, runner: Runner) -> None:
        steps, options = self.steps, self.options
        returns = Returns(steps, gamma)
        if is_tabular(self.log, options.value_method):
            from estimators.nuisance.tabular_values import fit_tabular_values

            fitted = fit_tabular_values(returns, self.state[steps.rows], options.pool_steps, runner)
        else:
            fitted = self._fit_feature_values(returns, runner)
        q, v = (steps.to_log_order(column * returns.unit) for column in fitted.values)
        self.fill(logged_action_value_prediction=q, state_value_prediction=v)
        self.report(
            VALUES, fitted.method, fitted.details, returns.errors(fitted.values), VALUE_SCORE
        )

    def _fit_feature_values(self, returns: Returns, runner: Runner) -> FittedValues:
        options, rng = self.options, stream(self.seed, "values")
        design = make_design(self.steps, self.features, rng)
        bumps = design.bumps if options.features == "kernel" else 0
        basis = fit_basis(self.steps, design.logged, bumps, rng, runner.stage(0, 0.05))
        share = 1.0 if options.value_method == "ridge" else 0.4
        stage = runner.stage(0.05, share)
        by_step = self.pool_features is False and self.steps.is_crowded
        if by_step:
            ridge, penalty = fit_ridge_by_step(returns, design, basis, stage)
        else:
            ridge, penalty = fit_ridge_values(returns, design, basis, rng, stage)
        details = f"{basis.size} {options.features} features; penalty {penalty.shared:g}"
        if by_step:
            details += f"; {UNPOOLED}"
        if design.weight is not None:
            details += "; values of states only"
        if options.value_method != "ridge":
            from estimators.nuisance.boosted_values import boost_values

            optional, rest = options.value_method == "auto", runner.stage(share, 1)
            if boosted := boost_values(returns, design, ridge, rng, rest, only_if_better=optional):
                return FittedValues(boosted, "boosting", f"trees on top of ridge with {details}")
        q, v = (self.steps.held_out(column, slice(None)) for column in ridge)
        return FittedValues(Values(q, v), "ridge", details)

    def fit_weights(self, wanted: Set[str], runner: Runner) -> None:
        steps, options = self.steps, self.options
        if is_tabular(self.log, options.weight_method):
            from estimators.nuisance.tabular_weights import fit_tabular_weights

            fitted = fit_tabular_weights(steps, self.state[steps.rows], options, runner)
        else:
            rng = stream(self.seed, "weights")
            options = replace(options, pool_steps=self.pool_features)
            fitted = fit_feature_weights(steps, self.features, options, rng, runner)
        scores = weight_errors(steps, fitted.weight)
        columns = weight_columns(steps, fitted.weight)
        for field, column in zip((STATE_WEIGHT, PAIR_WEIGHT), columns, strict=True):
            if field in wanted:
                self.fill(**{field: column})
                self.report(field, fitted.method, fitted.details, scores, WEIGHT_SCORE)
