"""Whether a log can be fitted, by which methods, and how long that takes."""

from collections.abc import Set

import numpy as np

from estimators.cost import Cost, cost
from estimators.data.log import Log
from estimators.data.policy import ByLoggedAction, Policy
from estimators.errors import DataError, missing
from estimators.fields import MARGINALS, VALUES
from estimators.nuisance.features import MAX_COLUMNS
from estimators.nuisance.options import FitOptions
from estimators.nuisance.pooling import TABLE_SLACK, TABLE_STEPS
from estimators.nuisance.steps import modelled_horizon


def is_tabular(log: Log, method: str) -> bool:
    return log.state is not None if method == "auto" else method == "tabular"


def check_pscore_fit(log: Log) -> None:
    """Raise a `DataError` that names the field to add, unless `fit_pscore` can go ahead."""
    _check_states(log, "auto", "the logging policy")
    log.need("action", "fitting the logging policy")
    if log.continuous:
        _check_density(log)


def check_fit(policy: Policy, wanted: Set[str], options: FitOptions) -> None:
    """The same for `fit_nuisances`."""
    log = policy.log
    if VALUES in wanted:
        _check_states(log, options.value_method, "value predictions")
        by_ratio = isinstance(policy, ByLoggedAction)
        if by_ratio or (log.continuous and is_tabular(log, options.value_method)):
            _check_ratios(log, options, "value predictions for this kind of target")
    if not wanted.isdisjoint(MARGINALS):
        _check_states(log, options.weight_method, "marginal weights")
        _check_ratios(log, options, "marginal weights")


def _check_states(log: Log, method: str, what: str) -> None:
    if method == "auto" and log.state is None and log.state_features is None:
        raise missing("state", f"or state_features is required to fit {what}")
    field = "state" if is_tabular(log, method) else "state_features"
    if getattr(log, field) is None:
        raise missing(field, f"is required to fit {what} by the method '{method}'")
    if log.design.n < 2:
        problem = f"cannot be used to fit {what}: that takes at least two {_units(log)}"
        raise DataError(field, problem)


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
    table = cost(sorted=10 * log.episodes.n_steps)
    return (table if is_tabular(log, "auto") else _trees(log)) * _folds(options)


def values_cost(log: Log, options: FitOptions) -> Cost:
    if is_tabular(log, options.value_method):
        return _sweep(log) * 2 * _folds(options)
    # As if the trees were kept, which is the slower case.
    return (_passes(log) * 1.5 + _trees(log) * (options.value_method != "ridge")) * _folds(options)


def weights_cost(log: Log, options: FitOptions) -> Cost:
    return (_sweep if is_tabular(log, options.weight_method) else _passes)(log) * _folds(options)


def fit_cost(log: Log, wanted: Set[str], options: FitOptions) -> Cost:
    values = values_cost(log, options) if VALUES in wanted else Cost()
    return values + (Cost() if wanted.isdisjoint(MARGINALS) else weights_cost(log, options))


def return_model_cost(log: Log, options: FitOptions) -> Cost:
    n, fold = log.episodes.n, cost(calls=50, sorted=log.episodes.n)
    if not is_tabular(log, options.value_method):
        fold += cost(sorted=3 * n + 5 * (_width(log) + 4) * min(n, 20_000))
    return fold * options.folds


def _folds(options: FitOptions) -> float:
    return (options.folds + 1) / 6


def _width(log: Log) -> int:
    return 1 if log.state_features is None else min(log.state_features.shape[1], MAX_COLUMNS)


def _sweep(log: Log) -> Cost:
    rows, horizon = log.episodes.n_steps, modelled_horizon(log.design)
    states = len(log.state.labels) if log.state else 1
    table = min(horizon * min(3 * states**2, rows), TABLE_STEPS * rows + TABLE_SLACK * horizon)
    return cost(sorted=10 * rows, calls=horizon / 2, cells=table * (1 + 10 * states / rows))


def _passes(log: Log) -> Cost:
    rows, size = log.episodes.n_steps, ((_width(log) + 100) / 120) ** 2
    return cost(
        rows=size * (1.7 * rows + 10 * min(rows, 15_000)), calls=5 * modelled_horizon(log.design)
    )


def _trees(log: Log) -> Cost:
    return cost(rows=3.3 * log.episodes.n_steps + 20 * min(log.episodes.n_steps, 100_000))
