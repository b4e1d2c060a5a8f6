"""Cross-fitting: every row is predicted by a model that saw no row of its fold.

A `Task` says what to predict and scores it, so that its learners can be compared. A `Learner`
predicts every fold: in one pass, where its sums can be kept by fold, or else with `fold_by_fold`.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from estimators.arrays import Floats, Ints, finite
from estimators.data.log import Log
from estimators.data.nuisances import FitReport
from estimators.nuisance.folds import Folds
from estimators.nuisance.steps import Steps
from estimators.runner import Runner, one_blas_thread

Prediction = TypeVar("Prediction")
Scores = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Task(ABC, Generic[Prediction]):
    folds: Folds
    field: ClassVar[str]
    score_meaning: ClassVar[str]

    @property
    def log(self) -> Log:
        return self.folds.policy.log

    @property
    def steps(self) -> Steps:
        return self.folds.steps

    @abstractmethod
    def scores(self, prediction: Prediction) -> Scores:
        """Its error, and that of a model which ignores states and actions. NaN if there is none."""


class Fitted(NamedTuple, Generic[Prediction]):
    prediction: Prediction
    method: str
    details: str
    unseen_share: float | None = None


class Learner(Protocol[Prediction]):
    """The `learn` function of a module. It takes the `Task` of its folder."""

    def __call__(self, task: Any, runner: Runner) -> Fitted[Prediction]: ...


def crossfit(
    learner: Learner[Prediction], task: Task[Prediction], runner: Runner
) -> tuple[Prediction, FitReport]:
    """The held-out prediction, and how it was fitted."""
    with one_blas_thread():
        prediction, method, details, unseen = learner(task, runner)
        score, baseline = map(finite, task.scores(prediction))
    n, meaning = int(task.folds.of_episode.max()) + 1, task.score_meaning
    return prediction, FitReport(task.field, method, n, details, score, baseline, meaning, unseen)


# Finding them takes 20 ms. They are first asked for once scikit-learn has loaded its own.
_thread_pools = cache(ThreadpoolController)


@contextmanager
def quietly() -> Iterator[None]:
    """For fits by scikit-learn: one thread, so that no result depends on the cores, and no warning
    if an optimiser stops early. It still gives a model, which the held-out score then judges.
    """
    from sklearn.exceptions import ConvergenceWarning

    with (
        _thread_pools().limit(limits=1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        yield


class Split(NamedTuple):
    """The rows that one fold's model learns from and those that it predicts."""

    fold: int
    training: Ints
    held_out: Ints

    @classmethod
    def of(cls, fold_of_row: Ints, fold: int) -> Self:
        return cls(fold, np.flatnonzero(fold_of_row != fold), np.flatnonzero(fold_of_row == fold))


def fold_by_fold(
    fit_predict: Callable[[Split, Runner], Floats],
    fold_of_row: Ints,
    runner: Runner,
    first: Floats | None = None,
) -> Floats:
    """Each split's held-out predictions, in the rows' order. `first` is fold 0's, from a trial."""
    parts = [] if first is None else [first]
    for stage in runner.split(*[1] * (int(fold_of_row.max()) + 1 - len(parts))):
        stage.progress(0)
        parts.append(fit_predict(Split.of(fold_of_row, len(parts)), stage))
    joined = np.concatenate(parts)
    ordered = np.empty_like(joined)
    ordered[np.argsort(fold_of_row, kind="stable")] = joined
    return ordered
