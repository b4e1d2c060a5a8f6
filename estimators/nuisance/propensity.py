"""The logging policy's probability of each logged action, from models that never saw the row."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints, encode
from estimators.data.log import Log
from estimators.nuisance.groups import combine
from estimators.runner import Runner

PRIOR_ROWS = (0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 4096.0, 1e9)


class FittedPolicy(NamedTuple):
    """`baseline` is what a model that ignores the state gives for the same rows."""

    pscore: Floats
    baseline: Floats
    method: str
    details: str


def log_loss(pscore: Floats, weight: Floats | None) -> float:
    return float(-np.average(np.log(pscore), weights=weight))


def rows_elsewhere(group: Ints, fold: Ints, weight: Floats | None = None) -> Floats:
    """For each row, the weight of the rows of its group that the other folds hold."""
    cell = combine(group, fold)
    others = np.bincount(group, weight)[group] - np.bincount(cell, weight)[cell]
    return np.asarray(np.maximum(others, 0.0))


def frequencies(action: Ints, group: Ints, fold: Ints, weight: Floats | None) -> Floats:
    """How common each row's action is within its group, in the other folds. Never 0."""
    pair = combine(group, action)
    kinds = np.rint(np.bincount(group, 1 / np.bincount(pair)[pair])[group])
    return (rows_elsewhere(pair, fold, weight) + 1) / (rows_elsewhere(group, fold, weight) + kinds)


def best_of(candidates: Iterable[Floats], weight: Floats | None) -> Floats:
    return min(candidates, key=lambda pscore: log_loss(pscore, weight))


def fit_tabular_policy(log: Log, state: Ints, fold: Ints, runner: Runner) -> FittedPolicy:
    """Frequencies by state and step, shrunk to those by state, and those to the overall ones."""
    action = encode(log.need("action", "fitting the logging policy").astype(np.int64)).codes
    weight = log.design.step_weight
    pscore = overall = frequencies(action, np.zeros_like(action), fold, weight)
    for done, group in enumerate([state, combine(state, log.episodes.step)]):
        runner.progress(done / 2)
        hits, visits = (
            rows_elsewhere(ids, fold, weight) for ids in (combine(group, action), group)
        )
        pscore = best_of(((hits + n * pscore) / (visits + n) for n in PRIOR_ROWS), weight)
    return FittedPolicy(pscore, overall, "tabular", "shrunk frequencies by state and step")
