"""Fills in the missing fields of a log or a policy, one after another."""

from collections.abc import Set
from dataclasses import replace
from typing import Any

from estimators.data.log import Log
from estimators.data.policy import Policy, logging_policy
from estimators.fields import MARGINALS, VALUES
from estimators.nuisance.checks import fit_cost
from estimators.nuisance.crossfit import crossfit
from estimators.nuisance.folds import Folds
from estimators.nuisance.learners import choose
from estimators.nuisance.options import FitOptions
from estimators.nuisance.propensity.task import PropensityTask
from estimators.nuisance.ratio.task import RatioTask, weight_columns
from estimators.nuisance.values.task import ValueTask
from estimators.runner import Runner


def fit_pscore(log: Log, options: FitOptions, seed: int, runner: Runner) -> Log:
    """The log with the logging policy's fitted chances."""
    task = PropensityTask(Folds(replace(logging_policy(log), log=log), options, seed))
    pscore, report = crossfit(choose("propensity", log, options).load(), task, runner)
    return replace(log, pscore=pscore, pscore_fit=report)


def fit_nuisances(
    policy: Policy, wanted: Set[str], options: FitOptions, gamma: float, seed: int, runner: Runner
) -> Policy:
    """The policy with the `wanted` fields of its nuisances filled in."""
    log, folds, reports = policy.log, Folds(policy, options, seed), list(policy.nuisances.fits)
    columns: dict[str, Any] = {}
    parts = wanted & {VALUES}, wanted - {VALUES}
    first, second = runner.split(*(fit_cost(log, part, options).seconds for part in parts))
    if VALUES in wanted:
        task = ValueTask(folds, gamma)
        values, report = crossfit(choose("values", log, options).load(), task, first)
        columns |= task.columns(values)
        reports.append(report)
    if fields := [field for field in MARGINALS if field in wanted]:
        weight, report = crossfit(choose("ratio", log, options).load(), RatioTask(folds), second)
        marginals = dict(zip(MARGINALS, weight_columns(folds.steps, weight), strict=True))
        columns |= {field: marginals[field] for field in fields}
        reports += [replace(report, field=field) for field in fields]
    runner.progress(1)
    return replace(policy, nuisances=replace(policy.nuisances, **columns, fits=tuple(reports)))
