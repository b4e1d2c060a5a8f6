"""Whether a log's own horizon is better reached by a model of the process than step by step."""

from dataclasses import replace

from estimators.data.log import Log
from estimators.data.policy import logging_policy
from estimators.nuisance.folds import Folds
from estimators.nuisance.learners import can_simulate, is_tabular
from estimators.nuisance.options import FitOptions
from estimators.nuisance.pooling import is_one_process
from estimators.nuisance.steps import modelled_horizon

# On shorter episodes a few ratios reach the end, and assume less.
LEAST_HORIZON = 10


def may_suit(log: Log, options: FitOptions) -> bool:
    """As far as the request shows. A caller who names a model of each step gets that model."""
    if not log.has_states:
        return False
    if log.outlook is not None or options.value_method == "dynamics":
        return True
    named = options.weight_method not in ("auto", "tabular") or options.weight_penalty is not None
    if named or options.pool_steps is False or modelled_horizon(log.design) < LEAST_HORIZON:
        return False
    if is_tabular(log, options.value_method):
        return True
    return options.weight_method == "auto" and can_simulate(log, options)


def has_alike_steps(log: Log, options: FitOptions) -> bool:
    """By the log alone, so that all policies get one answer."""
    policy = logging_policy(log)
    seen = replace(log, pscore=policy.column, pscore_fit=None)
    folds = Folds(replace(policy, log=seen), options, seed=0)
    if options.pool_steps or not is_tabular(log, options.value_method):
        return folds.pool_features is not False
    return is_one_process(folds.steps, folds.state[folds.steps.rows])
