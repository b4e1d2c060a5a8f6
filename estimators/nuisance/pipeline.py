"""Fills in the missing fields of a log or a policy, one after another."""

from collections.abc import Sequence, Set
from dataclasses import replace
from math import hypot
from typing import Any

from estimators.data.endings import ends_at_limit
from estimators.data.log import Log
from estimators.data.nuisances import FitReport, Process
from estimators.data.policy import Policy, logging_policy
from estimators.fields import MARGINALS, VALUES
from estimators.nuisance.checks import fit_cost, with_some_state
from estimators.nuisance.crossfit import crossfit
from estimators.nuisance.folds import Folds
from estimators.nuisance.learners import choose
from estimators.nuisance.options import FitOptions
from estimators.nuisance.process.doubts import unshown
from estimators.nuisance.process.supplied import supplied_process
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.propensity.task import PropensityTask
from estimators.nuisance.ratio.task import RatioTask, weight_columns
from estimators.nuisance.values.task import ValueTask
from estimators.runner import Runner


def fit_pscore(log: Log, options: FitOptions, seed: int, runner: Runner) -> Log:
    """The log with the logging policy's fitted chances."""
    seen = with_some_state(log)
    task = PropensityTask(Folds(replace(logging_policy(log), log=seen), options, seed))
    pscore, report = crossfit(choose("propensity", seen, options).load(), task, runner)
    return replace(log, pscore=pscore, pscore_fit=report)


def fit_process(folds: Folds, gamma: float, runner: Runner, fields: Sequence[str] = ()) -> Policy:
    """The policy with a model of the process, which is reported as the `fields` it stands for."""
    policy, log = folds.policy, folds.policy.log
    task = ProcessTask(folds, gamma, log.outlook or log.episodes.horizon)
    if policy.nuisances.has_marginals:
        process, reports = supplied_process(task), []
    else:
        process, report = _learn_process(task, runner)
        reports = [replace(report, field=field) for field in fields]
    process = replace(process, doubt=hypot(process.doubt, unshown(task, process)))
    fits = (*policy.nuisances.fits, *reports)
    models = replace(policy.nuisances, process=task.in_log_terms(process), fits=fits)
    return replace(policy, nuisances=models)


def _learn_process(task: ProcessTask, runner: Runner) -> tuple[Process, FitReport]:
    """Where the longest episodes may have met a time limit, what is earned past it is in doubt."""
    log, longest = task.log, task.log.episodes.horizon
    learner = choose("process", log, task.folds.options).load()
    if task.horizon == longest or ends_at_limit(log.episodes.lengths, log.unfinished) == "no":
        return crossfit(learner, task, runner)
    first, second = runner.split(1, 1)
    process, report = crossfit(learner, task, first)
    limited, _ = crossfit(learner, replace(task, horizon=longest), second)
    past = float(task.start @ (process.initial - limited.initial))
    return replace(process, doubt=hypot(process.doubt, past / 2)), report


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
