"""Runs of the copied target in one model of the dynamics."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints, stream
from estimators.nuisance.process.dynamics import Outcome
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.rows import sample_rows
from estimators.runner import Runner

# A run stops where the discount falls below this, or at this many steps.
LEAST_DISCOUNT, LONGEST_RUN = 0.01, 1000
# About this many steps are simulated, in at least and at most this many runs. A large log has
# more runs, up to this many simulated steps for each logged one.
SIMULATED_STEPS, RUNS, STEPS_PER_ROW = 300_000, (500, 3000), 3
# A log of fewer rows has fewer runs in proportion, since its own noise is the greater.
FULL_ROWS = 10_000
KEPT_STEPS = 10_000
# For the average reward, a state is worth what follows it under this discount.
DIFFERENTIAL_DISCOUNT = 0.98


class Visits(NamedTuple):
    """A sample of simulated steps: states with actions, what each stands for of the discounted
    visits, the return that followed it, and the discounted number of steps that were left.
    """

    x: Array
    mass: Floats
    future: Floats
    left: Floats


class _Step(NamedTuple):
    live: Ints
    reward: Floats
    kept: Bools
    x: Array


class Runs:
    """The plan that all models share: where the runs start, and what each step counts for."""

    def __init__(self, task: ProcessTask) -> None:
        self.task, self.emphasis = task, _emphasis(task)
        length, starts = len(self.emphasis), np.flatnonzero(task.start)
        runs = int(np.clip(SIMULATED_STEPS // length, *RUNS) * min(task.steps.size / FULL_ROWS, 1))
        most = max(runs, STEPS_PER_ROW * task.steps.size // length)
        starts = starts[sample_rows(len(starts), most, stream(task.folds.seed, "starts"))]
        self.origin = np.repeat(starts, max(runs // len(starts), 1))
        self.share = task.start[self.origin] / task.start[self.origin].sum()
        # Each step's chance of being kept, for runs that end as often as the log's episodes do.
        going = task.known @ task.steps.continues / task.known.sum()
        expected = len(self.origin) * self.emphasis @ going ** np.arange(length)
        self.kept = np.minimum(self.emphasis * KEPT_STEPS / expected, 1)

    def run(
        self,
        act: Callable[[Array], Array],
        step: Callable[[Array], Outcome],
        rng: np.random.Generator,
        runner: Runner,
    ) -> tuple[Floats, Visits]:
        """Each start's value, and a sample of the steps. `act` adds an action to each state."""
        state, live = self.task.folds.features[self.origin], np.arange(len(self.origin))
        history: list[_Step] = []
        while len(live) and len(history) < len(self.emphasis):
            runner.progress(len(history) / len(self.emphasis))
            state, reward, ended = step(x := act(state))
            kept = rng.random(len(live)) < self.kept[len(history)]
            history.append(_Step(live, reward, kept, x[kept]))
            state, live = state[~ended], live[~ended]
        return self._initial(history), self._visits(history)

    def _initial(self, history: list[_Step]) -> Floats:
        totals, start = np.zeros(len(self.origin)), self.task.start
        for emphasis, step in zip(self.emphasis, history, strict=False):
            totals[step.live] += emphasis * step.reward
        # A start that was run stands for those that were not.
        mean = float(self.share @ totals)
        gaps = np.bincount(self.origin, self.share * (totals - mean), len(start))
        return np.asarray(mean + gaps / np.maximum(start, 1e-300))

    def _visits(self, history: list[_Step]) -> Visits:
        gamma = DIFFERENTIAL_DISCOUNT if self.task.average else self.task.gamma
        future, sample = np.zeros(len(self.origin)), []
        spans = np.cumsum(gamma ** np.arange(len(self.emphasis)))[::-1]
        for index, (live, reward, kept, x) in reversed(list(enumerate(history))):
            future[live] = reward + gamma * future[live]
            mass = self.share[live[kept]] * self.emphasis[index] / max(self.kept[index], 1e-300)
            sample.append((x, mass, future[live[kept]], np.full(len(x), spans[index])))
        return Visits(*map(np.concatenate, zip(*sample, strict=True)))


def _emphasis(task: ProcessTask) -> Floats:
    """What each step's reward counts for. The second half of a run stands for all after it."""
    fading = np.inf if task.gamma == 1 else np.log(LEAST_DISCOUNT) / np.log(task.gamma) + 2
    length = int(min(task.length or np.inf, fading, LONGEST_RUN))
    late = (np.arange(length) >= length // 2) / (length - length // 2)
    if task.average:
        return late
    return np.asarray(task.gamma ** np.arange(length) + (task.mass - task.span(length)) * late)
