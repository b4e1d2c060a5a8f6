"""The table of learners: when each is used, and what it costs.

A row names a module whose `learn` is a `Learner`. It is imported on first use, so that only the
fits which need SciPy or scikit-learn load them.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from estimators.cost import Cost, cost
from estimators.data.log import Log
from estimators.nuisance.crossfit import Learner
from estimators.nuisance.features.scaling import MAX_COLUMNS
from estimators.nuisance.options import FitOptions
from estimators.nuisance.pooling import TABLE_SLACK, TABLE_STEPS
from estimators.nuisance.recursion import LONG_HORIZON, RUN_STEPS
from estimators.nuisance.steps import RUN_ROWS, modelled_horizon

# Less than this cannot train a network and hold enough of it out.
SIMULATION_ROWS, SIMULATION_UNITS = 2000, 10


class Row(NamedTuple):
    module: str
    applies: Callable[[Log, FitOptions], bool]
    cost_of_five_folds: Callable[[Log], Cost]

    def load(self) -> Learner[Any]:
        learner: Learner[Any] = import_module(f"{__package__}.{self.module}").learn
        return learner

    def cost(self, log: Log, options: FitOptions) -> Cost:
        return self.cost_of_five_folds(log) * ((options.folds + 1) / 6)


def is_tabular(log: Log, method: object) -> bool:
    return log.state is not None if method == "auto" else method == "tabular"


def can_simulate(log: Log, options: FitOptions) -> bool:
    if options.value_method != "auto":
        return options.value_method == "dynamics"
    return has_enough_to_simulate(log) and log.action is not None and options.features == "kernel"


def has_enough_to_simulate(log: Log) -> bool:
    moves = np.minimum(log.episodes.lengths, modelled_horizon(log.design)) - 1
    moving = np.count_nonzero(log.design.units.lengths > 1)
    return bool(moves.sum() >= SIMULATION_ROWS and moving >= SIMULATION_UNITS)


def _width(log: Log) -> int:
    return 1 if log.state_features is None else min(log.state_features.shape[1], MAX_COLUMNS)


def _runs(log: Log) -> float:
    """The passes of a recursion, in those over one step. A run of steps takes about three."""
    horizon, episodes = modelled_horizon(log.design), log.episodes
    runs = episodes.n + horizon / RUN_STEPS + episodes.n_steps / RUN_ROWS
    return horizon if horizon <= LONG_HORIZON else min(horizon, 3 * runs)


def _states(log: Log) -> int:
    return len(log.state.labels) if log.state else 1


def _sweep(log: Log) -> Cost:
    rows, horizon, states = log.episodes.n_steps, modelled_horizon(log.design), _states(log)
    table = min(horizon * min(3 * states**2, rows), TABLE_STEPS * rows + TABLE_SLACK * horizon)
    return cost(sorted=10 * rows, calls=_runs(log) / 2, cells=table * (1 + 10 * states / rows))


def _passes(log: Log) -> Cost:
    rows, size = log.episodes.n_steps, ((_width(log) + 100) / 120) ** 2
    return cost(rows=size * (1.7 * rows + 10 * min(rows, 15_000)), calls=5 * _runs(log))


def _trees(log: Log) -> Cost:
    return cost(rows=3.3 * log.episodes.n_steps + 20 * min(log.episodes.n_steps, 100_000))


def _networks(log: Log) -> Cost:
    return cost(rows=2 * log.episodes.n_steps + 120 * min(log.episodes.n_steps, 8000))


def _chain(log: Log) -> Cost:
    steps = log.outlook if isinstance(log.outlook, int) else log.episodes.horizon
    moves = min(_states(log) ** 2, log.episodes.n_steps)
    return _counts(log) * 3 + cost(calls=min(steps, LONG_HORIZON), counts=4 * steps * moves)


def _counts(log: Log) -> Cost:
    return cost(sorted=10 * log.episodes.n_steps)


def _cells(log: Log) -> Cost:
    return cost(calls=250, sorted=5 * log.episodes.n)


def _leaves(log: Log) -> Cost:
    n = log.episodes.n
    return _cells(log) + cost(sorted=15 * n + 25 * (_width(log) + 4) * min(n, 20_000))


_NO_TREES = ("ridge", "dynamics")
LEARNERS = (
    Row("values.tabular", lambda log, o: is_tabular(log, o.value_method), lambda x: _sweep(x) * 2),
    Row("values.ridge", lambda log, o: o.value_method in _NO_TREES, lambda x: _passes(x) * 1.5),
    Row("values.boosting", lambda log, o: True, lambda x: _passes(x) * 1.5 + _trees(x)),
    Row("ratio.tabular", lambda log, o: is_tabular(log, o.weight_method), _sweep),
    Row("ratio.minimax", lambda log, o: True, _passes),
    Row("process.tabular", lambda log, o: is_tabular(log, o.value_method), _chain),
    Row("process.blend", can_simulate, lambda x: _passes(x) * 4 + _networks(x)),
    Row("process.kernel", lambda log, o: True, lambda x: _passes(x) * 4),
    Row("propensity.density", lambda log, o: log.continuous, _trees),
    Row("propensity.tabular", lambda log, o: is_tabular(log, "auto"), _counts),
    Row("propensity.classifier", lambda log, o: True, _trees),
    Row("return_model.cells", lambda log, o: is_tabular(log, o.value_method), _cells),
    Row("return_model.leaves", lambda log, o: True, _leaves),
)


def choose(task: str, log: Log, options: FitOptions) -> Row:
    """The first learner in the task's folder that applies."""
    rows = (row for row in LEARNERS if row.module.startswith(f"{task}."))
    return next(row for row in rows if row.applies(log, options))
