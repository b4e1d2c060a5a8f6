"""Whether a log can be fitted, and how long that takes."""

from collections.abc import Set
from dataclasses import replace

import numpy as np

from estimators.arrays import encode
from estimators.cost import Cost
from estimators.data.log import Log
from estimators.data.policy import ByLoggedAction, Policy
from estimators.errors import DataError, missing
from estimators.fields import MARGINALS, VALUES
from estimators.nuisance.learners import (
    SIMULATION_ROWS,
    SIMULATION_UNITS,
    choose,
    has_enough_to_simulate,
    is_tabular,
)
from estimators.nuisance.options import FitOptions
from estimators.nuisance.steps import modelled_horizon


def check_pscore_fit(log: Log) -> None:
    """Raise a `DataError` that names the field to add, unless `fit_pscore` can go ahead."""
    _check_states(log, "auto", "the logging policy")
    log.need("action", "fitting the logging policy")
    if log.continuous:
        _check_density(log)


def with_some_state(log: Log) -> Log:
    """A log that has no states gets one, the same in every row."""
    if log.has_states:
        return log
    return replace(log, state=encode(np.zeros(log.episodes.n_steps, dtype=np.int64)))


def check_process(policy: Policy, options: FitOptions) -> None:
    """The same for `fit_process`, on a log with an outlook."""
    log = policy.log
    if policy.nuisances.has_marginals:
        if isinstance(log.outlook, int):
            raise DataError(
                "horizon", f"lies past the log's steps, and so past those of its {MARGINALS[0]}"
            )
        return
    _check_states(log, options.value_method, "a model that reaches this horizon")
    _check_moves(log)
    if options.value_method == "dynamics":
        _check_simulation(log)
    elif options.value_method not in ("auto", "tabular", "ridge"):
        problem = 'cannot reach a horizon past the log\'s: use "auto", "ridge" or "dynamics"'
        raise DataError("value_method", problem)


def _check_moves(log: Log) -> None:
    if modelled_horizon(log.design) < 2:
        problem = f"needs a model of the moves, which takes two {_units(log)} of more than one step"
        raise DataError("horizon", problem)


def _check_simulation(log: Log) -> None:
    log.need("action", "a model of the dynamics")
    if not has_enough_to_simulate(log):
        problem = (
            f'"dynamics" needs {SIMULATION_ROWS:,} moves from one step to the next, in'
            f" {SIMULATION_UNITS} {_units(log)} or more"
        )
        raise DataError("value_method", problem)


def check_fit(policy: Policy, wanted: Set[str], options: FitOptions) -> None:
    """The same for `fit_nuisances`."""
    log = policy.log
    if VALUES in wanted:
        _check_states(log, options.value_method, "value predictions")
        if options.value_method == "dynamics":
            _check_simulation(log)
        by_ratio = isinstance(policy, ByLoggedAction)
        if by_ratio or (log.continuous and is_tabular(log, options.value_method)):
            _check_ratios(log, options, "value predictions for this kind of target")
    if not wanted.isdisjoint(MARGINALS):
        _check_states(log, options.weight_method, "marginal weights")
        _check_ratios(log, options, "marginal weights")


def _check_states(log: Log, method: object, what: str) -> None:
    if method == "auto" and not log.has_states:
        raise missing("state", f"or state_features is required to fit {what}")
    field = "state" if is_tabular(log, method) else "state_features"
    if getattr(log, field) is None:
        raise missing(field, f"is required to fit {what} by the method '{method}'")
    if log.design.n < 2:
        if log.design.clustered:
            raise DataError(
                "cluster_id", f"names one cluster, but fitting {what} takes two clusters"
            )
        raise DataError(field, f"cannot be used to fit {what}: that takes at least two episodes")


def _units(log: Log) -> str:
    return "clusters" if log.design.clustered else "episodes"


def _check_ratios(log: Log, options: FitOptions, what: str) -> None:
    if log.pscore is None and not options.pscore:
        mend = 'send it, or ask for it to be fitted with "fit": {"pscore": true}'
        raise missing("pscore", f"is required to fit {what}; {mend}")


def _check_density(log: Log) -> None:
    log.need("state_features", "fitting a logging policy with continuous actions")
    if log.episodes.n_steps - log.episodes.horizon < 4 or log.design.n < 4:
        raise DataError("action", f"has too few {_units(log)} for its density to be fitted")
    action = log.need("action", "fitting the logging policy")
    constant = np.flatnonzero(action.min(axis=0) == action.max(axis=0))
    if len(constant):
        raise DataError("action", f"never varies in column {constant[0]}, so it has no density")


def pscore_cost(log: Log, options: FitOptions) -> Cost:
    return choose("propensity", with_some_state(log), options).cost(log, options)


def fit_cost(log: Log, wanted: Set[str], options: FitOptions) -> Cost:
    tasks = ["values"] * (VALUES in wanted) + ["ratio"] * (not wanted.isdisjoint(MARGINALS))
    return sum((choose(task, log, options).cost(log, options) for task in tasks), Cost())


def process_cost(log: Log, options: FitOptions) -> Cost:
    return choose("process", log, options).cost(log, options)


def return_model_cost(log: Log, options: FitOptions) -> Cost:
    return choose("return_model", log, options).cost(log, options)
