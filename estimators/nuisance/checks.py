"""Whether a log can be fitted, by which methods, and how long that takes."""

from collections.abc import Set

import numpy as np

from estimators.data.log import Log
from estimators.errors import DataError
from estimators.nuisance.features import MAX_COLUMNS
from estimators.nuisance.options import PAIR_WEIGHT, STATE_WEIGHT, VALUES, FitOptions
from estimators.nuisance.pooling import TABLE_SLACK, TABLE_STEPS


def is_tabular(log: Log, method: str) -> bool:
    return log.state is not None if method == "auto" else method == "tabular"


def check_fit(log: Log, wanted: Set[str], options: FitOptions) -> None:
    """Raise a `DataError` that names the field to add, unless `fit_missing` can go ahead."""
    if options.pscore:
        _check_states(log, "auto", "the logging policy")
        log.need("action", "fitting the logging policy")
        if log.continuous:
            _check_density(log)
    if VALUES in wanted:
        _check_states(log, options.value_method, "value predictions")
        _check_target(log, "value predictions")
        by_ratio = log.evaluation_policy_pscore is not None
        if by_ratio or (log.continuous and is_tabular(log, options.value_method)):
            _check_ratios(log, options, "value predictions for this kind of target")
    if STATE_WEIGHT in wanted or PAIR_WEIGHT in wanted:
        _check_states(log, options.weight_method, "marginal weights")
        _check_target(log, "marginal weights")
        _check_ratios(log, options, "marginal weights")


def _check_states(log: Log, method: str, what: str) -> None:
    if method == "auto" and log.state is None and log.state_features is None:
        raise DataError("state", f"or state_features is required to fit {what}")
    field = "state" if is_tabular(log, method) else "state_features"
    if getattr(log, field) is None:
        raise DataError(field, f"is required to fit {what} by the method '{method}'")
    if log.episodes.n < 2:
        raise DataError(field, f"cannot be used to fit {what}: that takes at least two episodes")


def _check_target(log: Log, what: str) -> None:
    if log.evaluation_policy_pscore is None:
        if log.evaluation_policy_action is None:
            log.need("evaluation_policy_action_dist", f"fitting {what}")
        log.need("action", f"fitting {what}")


def _check_ratios(log: Log, options: FitOptions, what: str) -> None:
    if log.pscore is None and not options.pscore:
        mend = 'send it, or ask for it to be fitted with "fit": {"pscore": true}'
        raise DataError("pscore", f"is required to fit {what}; {mend}")


def _check_density(log: Log) -> None:
    log.need("state_features", "fitting a logging policy with continuous actions")
    if log.episodes.n_steps - log.episodes.horizon < 4 or log.episodes.n < 4:
        raise DataError("action", "has too few episodes for its density to be fitted")
    action = log.need("action", "fitting the logging policy")
    constant = np.flatnonzero(action.min(axis=0) == action.max(axis=0))
    if len(constant):
        raise DataError("action", f"never varies in column {constant[0]}, so it has no density")


def stage_seconds(log: Log, wanted: Set[str], options: FitOptions) -> tuple[float, float, float]:
    """Predicted one-core times for the logging policy, the values and the weights.

    `benchmarks/fitting_speed.py` prints these beside the measured times.
    """
    rows, lengths = log.episodes.n_steps, log.episodes.lengths
    # Steps that only the longest episode reaches are not modelled.
    horizon = int(np.partition(lengths, -2)[-2]) if len(lengths) > 1 else 1
    states = len(log.state.labels) if log.state else 1
    table = min(horizon * min(3 * states**2, rows), TABLE_STEPS * rows + TABLE_SLACK * horizon)
    sweeps = 1e-6 * rows + 5e-5 * horizon + 2e-8 * table * (1 + 10 * states / rows)
    width = 1 if log.state_features is None else min(log.state_features.shape[1], MAX_COLUMNS)
    passes = ((width + 100) / 120) ** 2 * (5e-6 * rows + 3e-5 * min(rows, 15_000))
    passes += 5e-4 * horizon
    # As if the trees were kept, which is the slower case.
    trees = 1e-5 * rows + 6e-5 * min(rows, 100_000)

    policy = values = weights = 0.0
    if options.pscore:
        policy = 1e-6 * rows if is_tabular(log, "auto") else trees
    if VALUES in wanted and is_tabular(log, options.value_method):
        values = 2 * sweeps
    elif VALUES in wanted:
        values = 1.5 * passes + trees * (options.value_method != "ridge")
    if STATE_WEIGHT in wanted or PAIR_WEIGHT in wanted:
        weights = sweeps if is_tabular(log, options.weight_method) else passes
    scale = (options.folds + 1) / 6
    return scale * policy, scale * values, scale * weights


def fit_seconds(log: Log, wanted: Set[str], options: FitOptions) -> float:
    """The predicted time of `fit_missing` on one core."""
    return sum(stage_seconds(log, wanted, options))
