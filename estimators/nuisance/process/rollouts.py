"""The process by simulation: the copied target is run in several learned models of the dynamics.

What a model's errors cost is measured on the held-out rows, by the value of what really followed
less the value of what the model expects (the simulation lemma of Kearns and Singh, 2002).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import pairwise_distances_argmin_min

from estimators.arrays import Array, Floats, Ints, stream
from estimators.data.nuisances import Process
from estimators.nuisance.crossfit import quietly
from estimators.nuisance.features.basis import Basis, ridge
from estimators.nuisance.features.drift import MOVES, errors_differ
from estimators.nuisance.process.dynamics import Dynamics, Outcome
from estimators.nuisance.process.imitation import Actions, Imitation
from estimators.nuisance.process.kernel import KernelModel
from estimators.nuisance.process.memory import errors_last
from estimators.nuisance.process.runs import Runs, Visits
from estimators.nuisance.process.task import ProcessTask
from estimators.nuisance.rows import in_chunks, sample_rows
from estimators.runner import Runner

MEMBERS = 3
# The members share much of their bias, so their standard deviation counts this many times.
SHARED_BIAS = 1.5
VALUE_LANDMARKS = 100
DRAWS = 2
# A step is unlike the log if it is further from it than all but this share of held-out rows.
# Up to five times that share is no sign of anything.
FAR, USUALLY_FAR = 0.01, 0.05
NEAR_ROWS, TESTED_ROWS = 8000, 2000


class Simulation:
    """Member m learns from the folds other than m, m + 3, … No member depends on the target."""

    def __init__(self, task: ProcessTask) -> None:
        self.task, self.actions, self.seed = task, Actions(task), task.folds.seed
        self.x = np.hstack([task.folds.features, self.actions.logged])
        self.member, self.size = task.steps.fold % MEMBERS, min(MEMBERS, task.steps.folds)
        self.models: dict[int, Dynamics] = task.folds.shared.setdefault(self.x.shape, {})

    def trainers(self) -> list[Callable[[Runner], None]]:
        """The fits that `run` needs, which may be made side by side."""

        def imitate(runner: Runner) -> None:
            self.imitation = Imitation(self.task, self.actions, runner)

        def train(index: int, runner: Runner) -> None:
            rng = stream(self.seed, f"dynamics {index}")
            self.models[index] = Dynamics(self.task, self.x, self.member != index, rng, runner)

        lacking = (index for index in range(self.size) if index not in self.models)
        return [*(partial(train, index) for index in lacking), imitate]

    def run(self, kernel: KernelModel, running: Runner, weighing: Runner) -> Process:
        """It also fits `kernel`, whose features weigh the rows."""
        task, runs, rng = self.task, Runs(self.task), stream(self.seed, "simulation")
        members = [_Member(self, index) for index in range(self.size)]
        # With the kernel's fit here, both stages have four works, which two or four cores share.
        works: list[Callable[[Runner], Any]] = [kernel.fit]
        results = running.run_each(works + [partial(member.run, runs) for member in members])[1:]
        initial = np.array([values for values, _ in results])
        visits = Visits(*map(np.concatenate, zip(*(sample for _, sample in results), strict=True)))
        weight, errors = self._held_out(members, visits, kernel, rng, weighing)
        residual, errors = errors[:, 0] * (task.known > 0), errors[:, 1:]
        with_target = np.hstack([errors, self.imitation.errors])
        drifts = errors_differ(task.steps, task.folds.features, with_target, rng)
        unseen, unvisited = self._against_log(visits, weight * residual, rng)
        residual[unvisited] = 0
        # Where the log has nothing to say, a step may earn anything that the log's do.
        blind = unseen * visits.mass.sum() / self.size * np.ptp(kernel.bounds) / 2
        doubt = float(SHARED_BIAS * np.std(initial @ task.start, ddof=1) + blind)
        fitted = Process(initial.mean(axis=0), weight, residual, doubt, unseen, drifts)
        return replace(fitted, remembers=errors_last(task.steps, errors))

    def _held_out(
        self,
        members: list["_Member"],
        visits: Visits,
        kernel: KernelModel,
        rng: np.random.Generator,
        runner: Runner,
    ) -> tuple[Floats, Array]:
        """Each row's weight, and its errors by the member that did not learn from it."""
        z, action = np.hsplit(visits.x, [self.task.folds.features.shape[1]])
        weigh = partial(kernel.weights_for, z, action, visits.mass / self.size)
        value = _value_function(z, visits, rng)
        weight, *parts = runner.run_each([weigh, *(partial(m.errors, value) for m in members)])
        errors = np.empty((len(weight), parts[0].shape[1]), dtype=np.float32)
        for index, part in enumerate(parts):
            errors[self.member == index] = part
        return weight, errors

    def _against_log(
        self, visits: Visits, terms: Floats, rng: np.random.Generator
    ) -> tuple[float, Ints]:
        """The share of the visits that are unlike any row; and of the rows with the largest
        `terms`, those that are unlike any visit. Smooth weights spill over to them.
        """
        logged, held_out = self.x[self.member != 0], self.x[self.member == 0]
        near = logged[sample_rows(len(logged), NEAR_ROWS, rng)]
        visited = visits.x[rng.choice(len(visits.x), NEAR_ROWS, p=visits.mass / visits.mass.sum())]
        largest = np.argsort(np.abs(terms))[-TESTED_ROWS:]
        pairs = [
            (held_out[sample_rows(len(held_out), TESTED_ROWS, rng)], near),
            (visited[:TESTED_ROWS], near),
            (self.x[largest], visited),
        ]
        with quietly():
            usual, own, back = (pairwise_distances_argmin_min(*pair)[1] for pair in pairs)
        # Simulated noise moves a step a little off states that are all on a grid.
        limit = max(np.quantile(usual, 1 - FAR), 0.1)
        return max(float(np.mean(own > limit)) - USUALLY_FAR, 0.0), largest[back > limit]


class _Member:
    def __init__(self, simulation: Simulation, index: int) -> None:
        self.simulation, self.index, self.dynamics = simulation, index, simulation.models[index]
        self.rng = stream(simulation.seed, f"runs {index}")

    def run(self, runs: Runs, runner: Runner) -> tuple[Floats, Visits]:
        self.act = self.simulation.imitation.policy(self.rng)
        return runs.run(self.act, partial(self.dynamics.step, rng=self.rng), self.rng, runner)

    def errors(self, value: Callable[[Array], Floats], runner: Runner) -> Floats:
        """Of its held-out rows: the residual, and then, in standard deviations, the errors in the
        reward, the ending and the first few moves.
        """
        member = self.simulation.member

        def averaged(rows: Ints) -> Floats:
            runner.progress(rows[0] / len(member))
            return np.asarray(np.mean([self._missed(rows, value) for _ in range(DRAWS)], axis=0))

        return in_chunks(averaged, np.flatnonzero(member == self.index))

    def _missed(self, rows: Ints, value: Callable[[Array], Floats]) -> Floats:
        task, dynamics = self.simulation.task, self.dynamics
        steps, z = task.steps, task.folds.features
        real = Outcome(z[steps.successor[rows]], task.reward[rows], ~steps.continues[rows])
        drawn = expected = dynamics.step(self.simulation.x[rows], self.rng)
        if not self.simulation.actions.exact:  # The copy of the target then errs too.
            expected = dynamics.step(self.act(z[rows]), self.rng)
        residual = real.worth(value, task.gamma) - expected.worth(value, task.gamma)
        reward = (real.reward - drawn.reward) / dynamics.reward_spread
        inner = steps.step[rows] < steps.horizon - 1
        ending = inner * (1.0 * steps.ended[rows] - drawn.ended) / dynamics.ending_spread
        moves = (real.state - drawn.state) / dynamics.scale[:-1] * ~real.ended[:, None]
        return np.column_stack([residual, reward, ending, moves[:, :MOVES]])


def _value_function(
    z: Array, visits: Visits, rng: np.random.Generator
) -> Callable[[Array], Floats]:
    """The simulated returns as a smooth function of the state, at the mean number of steps left."""
    basis, future = Basis.fit(z, VALUE_LANDMARKS, rng), visits.future
    phi = np.column_stack([basis(z), visits.left - visits.left.mean()])
    theta, bounds = ridge(phi, future, None, 1.0)[:-1], (future.min(), future.max())
    return lambda state: np.clip(basis.times(state, theta), *bounds)
