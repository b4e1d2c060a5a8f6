"""What every learner of the process shares: its transitions, its horizon and its recursions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.data.log import Horizon
from estimators.data.nuisances import Process
from estimators.errors import DataError
from estimators.fields import PAIR_WEIGHT
from estimators.nuisance.crossfit import Scores, Task
from estimators.nuisance.recursion import LONG_HORIZON, Recursion
from estimators.nuisance.rows import root_mean_square
from estimators.nuisance.steps import discounted_steps
from estimators.runner import Runner

# Steps that are discounted by more than this add nothing.
NEGLIGIBLE = 1e-12
# Of GMRES.
TOLERANCE, RESTART, RESTARTS = 1e-11, 200, 10

LEAST_SWEEPS = 1000

# Each takes and gives coefficients, with a column for each fold.
Advance = Callable[[Floats], Floats]
# The second argument is the discounted number of steps that are left. At ∞ it must be affine.
Backup = Callable[[Floats, float], Floats]


class Solution(NamedTuple):
    """`first` is the value function at the start, and `later` its mean over the steps that the
    target reaches next. For the average reward these are the gain and the differential values.
    """

    first: Floats
    later: Floats


@dataclass(frozen=True, eq=False)
class ProcessTask(Task[Process]):
    """To predict a `Process` in the order of `steps` and in units of the largest reward, whose
    weights sum to the target's discounted number of steps.
    """

    gamma: float
    horizon: Horizon
    field = PAIR_WEIGHT
    score_meaning = "root mean square of the held-out temporal-difference error, where ρ weighs"

    @property
    def average(self) -> bool:
        return self.horizon == "average"

    @cached
    def length(self) -> int | None:
        """The number of steps; None where the recursions run to their fixed points."""
        steps = self.horizon
        return steps if isinstance(steps, int) and self.gamma**steps > NEGLIGIBLE else None

    def span(self, steps: float) -> float:
        return float(discounted_steps(self.gamma, steps))

    @property
    def mass(self) -> float:
        """The discounted number of steps of an episode that never ends."""
        return 1.0 if self.average else self.span(self.length or np.inf)

    @cached
    def reward(self) -> Floats:
        return self.log.reward[self.steps.rows] / self.steps.reward_scale

    @cached
    def known(self) -> Floats:
        """What each row counts for as a transition: nothing, where the record was cut after it.

        An ending is seen even where the record would have been cut, so it counts for only the share
        of its step's other rows that were not.
        """
        steps, cut = self.steps, ~self.steps.continues & ~self.steps.ended
        lost, kept = (np.bincount(steps.step, steps.weight * x) for x in (cut, steps.continues))
        share = np.divide(kept, lost + kept, out=np.ones(steps.horizon), where=lost > 0)
        return np.asarray(steps.weight * (steps.continues + self.steps.ended * share[steps.step]))

    @cached
    def start(self) -> Floats:
        """Each episode's share of the starts."""
        weight, opening = self.steps.weight[self.steps.at(0)], self.log.opening
        weight = weight if opening is None else weight * opening[self.log.episodes.order]
        return weight / float(weight.sum())

    def targets(self, v: Floats) -> Floats:
        return self.steps.targets(self.reward, self.gamma, v)

    def occupancy(
        self, advance: Advance, start: Floats, one: Floats, patience: int
    ) -> tuple[Floats, Floats]:
        """The target's discounted visits, and at each step the discounted chance of reaching it.

        `advance` takes the visits of one step to the next, and `one` is the constant function.
        The long run is where they settle, or are after so many steps of `patience`.
        """
        if self.average:
            return _settled(advance, start, patience)
        if self.length is None:
            return _fixed_point(lambda x: start + self.gamma * advance(x), start), np.ones(1)
        total, reach = np.zeros_like(start), np.empty(self.length)
        recursion = Recursion(lambda x: self.gamma * advance(x), start, self.length)
        for part, visits, _ in recursion.inputs(start):
            total += visits.sum(axis=0)
            reach[part] = np.mean(one @ visits, axis=1)
        return total, np.maximum(reach, 0)

    def solve(self, backup: Backup, start: Floats, reach: Floats, runner: Runner) -> Solution:
        """Fitted Q evaluation. `backup` takes one step's values to those of the step before."""
        v = np.zeros_like(start)

        def linear(v: Floats) -> Floats:
            return backup(v, np.inf)

        if self.average:
            for *_, after in Recursion(lambda v: (v + linear(v)) / 2, v, len(reach)).inputs(v):
                v = after
            return Solution(linear(v) - v, v)
        if self.length is None:
            v = _fixed_point(linear, v)
            return Solution(v, v)
        later, shares = np.zeros_like(v), reach[::-1] / reach.sum()
        for left, share in enumerate(shares[:LONG_HORIZON], start=1):
            runner.progress(left / self.length)
            later += share * v
            v = backup(v, self.span(left))
        # Further from the end, what can be earned is too wide a bound to be worth a pass a step.
        shares = shares[LONG_HORIZON:]
        for part, values, after in Recursion(linear, v, len(shares)).inputs(v):
            runner.progress((LONG_HORIZON + part.stop) / self.length)
            later += np.tensordot(shares[part], values, 1)
            v = after
        return Solution(v, later)

    def noise(self, weight: Floats, residual: Floats) -> float:
        """The standard error of Σ weight · residual."""
        sums = np.bincount(self.steps.rank, weight * residual)
        return float(np.sqrt(len(sums)) * sums.std())

    def scores(self, prediction: Process) -> Scores:
        """The model's error, and the spread of the rewards, which a blind model would leave."""
        weight = np.abs(prediction.weight) + 1e-300
        errors = prediction.residual, self.reward - np.average(self.reward, weights=weight)
        model, baseline = (self.steps.reward_scale * root_mean_square(e, weight) for e in errors)
        return model, baseline

    def in_log_terms(self, fitted: Process) -> Process:
        """In the log's order and units, for means under its design."""
        steps, scale = self.steps, self.steps.reward_scale
        share = steps.weight[steps.at(0)] / steps.weight[steps.at(0)].sum()
        mean, initial = self.start @ fitted.initial, np.empty(len(share))
        initial[self.log.episodes.order] = mean + (fitted.initial - mean) * self.start / share
        weight = steps.to_log_order(fitted.weight / share[steps.rank])
        residual = steps.to_log_order(scale * fitted.residual)
        probe = None if fitted.probe is None else steps.to_log_order(scale * fitted.probe)
        fitted = replace(fitted, initial=scale * initial, weight=weight, residual=residual)
        return replace(fitted, doubt=scale * fitted.doubt, probe=probe)


def _settled(advance: Advance, visits: Floats, most: int) -> tuple[Floats, Floats]:
    """In the chain that stands still half of the time. It has the same long run, also where states
    never reach each other, but no period (Puterman, 1994).
    """
    steps, change = 0, np.inf
    while steps < most and change > TOLERANCE * np.abs(visits).sum():
        move = (advance(visits) - visits) / 2
        visits, steps, change = visits + move, steps + 1, np.abs(move).sum()
    # Starts that are already settled say nothing of how long values take.
    return visits, np.ones(min(max(2 * steps, LEAST_SWEEPS), most))


def _fixed_point(affine: Advance, like: Floats) -> Floats:
    """By GMRES, which unlike iteration needs no contraction, and is quick where γ is near 1."""
    from scipy.sparse.linalg import LinearOperator, gmres

    offset = affine(np.zeros_like(like)).ravel()

    def apply(x: Floats) -> Floats:
        return x - affine(x.reshape(like.shape)).ravel() + offset

    operator = LinearOperator((like.size, like.size), apply, dtype=np.float64)  # type: ignore[call-overload]
    solution, _ = gmres(operator, offset, rtol=TOLERANCE, restart=RESTART, maxiter=RESTARTS)
    if not np.linalg.norm(apply(solution) - offset) <= 1e-6 * np.linalg.norm(offset):
        raise DataError("gamma", "is too near 1 for the values of this process to be solved for")
    return np.asarray(solution, dtype=np.float64).reshape(like.shape)
