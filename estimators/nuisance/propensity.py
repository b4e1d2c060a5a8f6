"""The logging policy's probability of each logged action, from models that never saw the row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Ints, encode
from estimators.data.log import Log
from estimators.nuisance.pooling import combine
from estimators.runner import Runner

PRIOR_ROWS = (0.25, 1.0, 4.0, 16.0, 64.0, 256.0, 4096.0, 1e9)


class FittedPolicy(NamedTuple):
    """`baseline` is what a model that ignores the state gives for the same rows."""

    pscore: Floats
    baseline: Floats
    method: str
    details: str


def log_loss(pscore: Floats) -> float:
    return float(-np.mean(np.log(pscore)))


def rows_elsewhere(group: Ints, fold: Ints) -> Floats:
    """For each row, how many rows of its group the other folds hold."""
    cell = combine(group, fold)
    return (np.bincount(group)[group] - np.bincount(cell)[cell]).astype(np.float64)


def frequencies(action: Ints, group: Ints, fold: Ints) -> Floats:
    """How common each row's action is within its group, in the other folds. Never 0."""
    pair = combine(group, action)
    kinds = np.bincount(group, 1 / np.bincount(pair)[pair])[group]
    return (rows_elsewhere(pair, fold) + 1) / (rows_elsewhere(group, fold) + np.rint(kinds))


def best_of(candidates: Callable[[float], Floats], settings: tuple[float, ...]) -> Floats:
    return min(map(candidates, settings), key=log_loss)


def fit_tabular_policy(log: Log, state: Ints, fold: Ints, runner: Runner) -> FittedPolicy:
    """Frequencies by state and step, shrunk to those by state, and those to the overall ones."""
    action = encode(log.need("action", "fitting the logging policy").astype(np.int64)).codes
    pscore = overall = frequencies(action, np.zeros_like(action), fold)
    for done, group in enumerate([state, combine(state, log.episodes.step)]):
        runner.progress(done / 2)
        pscore = _refine(pscore, action, group, fold)
    return FittedPolicy(pscore, overall, "tabular", "shrunk frequencies by state and step")


def _refine(prior: Floats, action: Ints, group: Ints, fold: Ints) -> Floats:
    hits, visits = rows_elsewhere(combine(group, action), fold), rows_elsewhere(group, fold)
    return best_of(lambda rows: (hits + rows * prior) / (visits + rows), PRIOR_ROWS)
