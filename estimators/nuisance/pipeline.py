"""Fits the missing fields of a log, one after another. Models are imported when first used."""

from collections.abc import Set
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from estimators.arrays import Array, Ints, encode, stream
from estimators.caching import cached
from estimators.data.log import Log
from estimators.data.nuisances import FitReport
from estimators.data.policy import Policy, Values, logging_policy
from estimators.fields import MARGINALS, VALUES
from estimators.nuisance.actions import make_design
from estimators.nuisance.checks import fit_cost, is_tabular
from estimators.nuisance.drift import steps_differ
from estimators.nuisance.feature_weights import fit_feature_weights
from estimators.nuisance.features import standardise
from estimators.nuisance.options import FitOptions
from estimators.nuisance.pooling import UNPOOLED
from estimators.nuisance.propensity import fit_tabular_policy, log_loss, rows_elsewhere
from estimators.nuisance.relevance import fit_basis
from estimators.nuisance.returns import FittedValues, Returns
from estimators.nuisance.ridge_values import fit_ridge_by_step, fit_ridge_values
from estimators.nuisance.steps import Steps
from estimators.nuisance.weights import weight_columns, weight_errors
from estimators.runner import Runner, one_blas_thread

VALUE_SCORE = "root mean square of the held-out temporal-difference error"
WEIGHT_SCORE = "root mean square gap between a held-out weight and the one carried to it"
POLICY_SCORE = "mean negative log-likelihood of the held-out actions"


def fit_pscore(log: Log, options: FitOptions, seed: int, runner: Runner) -> Log:
    """The log with the logging policy's fitted chances."""
    fitter = _Fitter(logging_policy(log), log, options, seed)
    with one_blas_thread():
        return fitter.fit_policy(runner)


def fit_nuisances(
    policy: Policy, wanted: Set[str], options: FitOptions, gamma: float, seed: int, runner: Runner
) -> Policy:
    """The policy with the `wanted` fields of its nuisances filled in."""
    fitter = _Fitter(policy, policy.log, options, seed)
    parts = wanted & {VALUES}, wanted - {VALUES}
    values, weights = runner.split(*(fit_cost(policy.log, p, options).seconds for p in parts))
    with one_blas_thread():
        if VALUES in wanted:
            fitter.fit_values(gamma, values)
        if not wanted.isdisjoint(MARGINALS):
            fitter.fit_weights(wanted, weights)
    runner.progress(1)
    return fitter.policy


@dataclass
class _Fitter:
    """The policy as it fills up, and what its models share."""

    policy: Policy
    log: Log
    options: FitOptions
    seed: int

    @cached
    def fold(self) -> Ints:
        return self.log.design.folds(self.options.folds, self.seed)

    @cached
    def steps(self) -> Steps:
        return Steps(self.policy, self.fold)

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

    def fill(self, report: FitReport, **columns: Any) -> None:
        models = self.policy.nuisances
        models = replace(models, **columns, fits=(*models.fits, report))
        self.policy = replace(self.policy, nuisances=models)

    def report(
        self,
        field: str,
        method: str,
        details: str,
        scores: tuple[float | None, float | None],
        meaning: str,
    ) -> FitReport:
        folds = int(self.fold.max()) + 1
        score, baseline = (s if s is not None and np.isfinite(s) else None for s in scores)
        unseen = self.unseen_share if method == "tabular" else None
        return FitReport(field, method, folds, details, score, baseline, meaning, unseen)

    def fit_policy(self, runner: Runner) -> Log:
        log, fold = self.log, self.fold[self.log.episodes.index]
        if is_tabular(log, "auto") and not log.continuous:
            fitted = fit_tabular_policy(log, self.state, fold, runner)
        else:
            from estimators.nuisance.feature_propensity import fit_feature_policy

            fitted = fit_feature_policy(
                log, fold, self.options, stream(self.seed, "policy"), runner
            )
        weight = log.design.step_weight
        scores = log_loss(fitted.pscore, weight), log_loss(fitted.baseline, weight)
        report = self.report("pscore", fitted.method, fitted.details, scores, POLICY_SCORE)
        return replace(log, pscore=fitted.pscore, pscore_fit=report)

    def fit_values(self, gamma: float, runner: Runner) -> None:
        steps, options = self.steps, self.options
        returns = Returns(steps, gamma)
        if is_tabular(self.log, options.value_method):
            from estimators.nuisance.tabular_values import fit_tabular_values

            fitted = fit_tabular_values(returns, self.state[steps.rows], options.pool_steps, runner)
        else:
            fitted = self._fit_feature_values(returns, runner)
        q, v = (steps.to_log_order(column * returns.unit) for column in fitted.values)
        errors = returns.errors(fitted.values)
        report = self.report(VALUES, fitted.method, fitted.details, errors, VALUE_SCORE)
        self.fill(report, logged_action_value_prediction=q, state_value_prediction=v)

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
        if design.ratio is not None:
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
        for field, column in zip(MARGINALS, columns, strict=True):
            if field in wanted:
                report = self.report(field, fitted.method, fitted.details, scores, WEIGHT_SCORE)
                self.fill(report, **{field: column})
