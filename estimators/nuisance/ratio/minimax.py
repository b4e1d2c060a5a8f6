"""ρ_t(s) on features: from ρ_0 = 1, each step's weight is solved from the one before.

The equation for a step may use the transitions of nearby steps too. Pools are kept short beside
the time since the start, when the logged states change fastest, and shrink to single steps as
the log grows.
"""

from collections.abc import Callable

import numpy as np

from estimators.arrays import Floats, Ints, safe_log, stream
from estimators.nuisance.crossfit import Fitted
from estimators.nuisance.features.relevance import fit_basis
from estimators.nuisance.pooling import cut, describe_pooling, split_steps
from estimators.nuisance.ratio.balance import Balance
from estimators.nuisance.ratio.task import LOG_MAX, MAX_WEIGHT, RatioTask
from estimators.nuisance.rows import chunks, sample_rows
from estimators.nuisance.steps import Steps
from estimators.runner import Runner

N_LANDMARKS = 48
PENALTY = 2.0
# A state's mean ratio is 1 in expectation. Ratios are divided by its estimate, which removes most
# of their noise, but never by less than this.
MIN_MEAN_RATIO = 0.1
POOL_ROWS = 4000
MAX_POOL_ROWS = 50_000
# After this many steps on the same transitions, or one that moves it by less than this, the weight
# has settled but for its scale.
SETTLING_STEPS, SETTLED = 64, 1e-7

Solver = Callable[[Balance, Floats], Floats]
SOLVERS: dict[str, Solver] = {
    "mwl": Balance.minimax,
    "dual_dice": Balance.dual_dice,
    "best_dice": Balance.best_dice,
}


def learn(task: RatioTask, runner: Runner) -> Fitted[Floats]:
    steps, options, z = task.steps, task.folds.options, task.folds.features
    method = "mwl" if options.weight_method == "mwl" else "alm"
    solver = "mwl" if method == "mwl" else options.alm_setting
    n_landmarks, rng = task.folds.n_landmarks(N_LANDMARKS), stream(task.folds.seed, "weights")
    choosing, runner = runner.split(1, 9)
    basis = fit_basis(steps, z, n_landmarks, rng, choosing)
    penalty = options.weight_penalty
    if penalty is None:  # Noisier ratios call for more smoothing.
        penalty = PENALTY * max(float(np.mean(steps.weight * np.minimum(steps.ratio, 100) ** 2)), 1)
    pooled_steps = _pools(steps, task.folds.pool_features)
    folds = [_Recursion(SOLVERS[solver], basis.size, penalty) for _ in range(steps.folds)]
    weight = np.ones(steps.size)
    for pool in pooled_steps[:-1]:
        span = steps.during(pool)
        rows = span.start + sample_rows(span.stop - span.start, MAX_POOL_ROWS, rng)
        here, there = basis(z[rows]), basis(z[steps.successor[rows]])
        solutions = []
        for index, fold in enumerate(folds):
            runner.progress(
                (span.start + index / len(folds) * (span.stop - span.start)) / steps.size
            )
            own = steps.fold[rows] != index
            solutions.append(fold.run(steps, rows[own], here[own], there[own], len(pool)))
        alpha = np.array(solutions)
        for part in chunks(steps.during(range(pool.start + 1, pool.stop + 1))):
            each = alpha[steps.fold[part], steps.step[part] - pool.start - 1]
            weight[part] = np.clip(np.einsum("ij,ij->i", basis(z[part]), each), 0, MAX_WEIGHT)
    setting = "" if method == "mwl" else f"{solver}; "
    details = f"{setting}{basis.size} {options.features} features; {describe_pooling(pooled_steps)}"
    return Fitted(weight, method, details)


def _pools(steps: Steps, pooled: bool | None) -> list[range]:
    if pooled is False:
        return split_steps(steps, pooled=False, table_size=0)
    enough = MAX_POOL_ROWS if pooled else POOL_ROWS
    bounds, starts = np.array(steps.bounds), [0]
    while (start := starts[-1]) < steps.horizon:
        filled = int(np.searchsorted(bounds, bounds[start] + enough))
        starts.append(min(filled, start + max(1, start // 2), steps.horizon))
    return cut(steps, np.array(starts))


class _Recursion:
    """One fold's weight, as a shape with mean 1 and a scale.

    The scale is how much likelier an episode is to be still running under the target.
    """

    def __init__(self, solver: Solver, size: int, penalty: float) -> None:
        self.solver, self.penalty = solver, penalty
        self.flat = np.eye(size)[0]
        self.shape, self.scale = self.flat, 1.0

    def run(self, steps: Steps, rows: Ints, here: Floats, there: Floats, length: int) -> Floats:
        """The coefficients of ρ at each of the next `length` steps, from these transitions."""
        moving = steps.continues[rows]
        if not moving.any():
            return np.tile(self.scale * self.shape, (length, 1))
        ratio, weight = steps.ratio[rows], steps.weight[rows]
        leaving = Balance(here, self.penalty, weight)
        mean_ratio = here @ leaving.dual_dice(ratio)
        ratio = ratio / np.maximum(mean_ratio, MIN_MEAN_RATIO)
        balance = Balance(there[moving], self.penalty, weight[moving])
        alpha = np.empty((length, len(self.shape)))
        for done in range(min(length, SETTLING_STEPS)):
            carried, before = np.maximum(here @ self.shape, 0) * ratio, self.shape
            growth = self._advance(balance, carried[moving], leaving.average(carried))
            self.scale = min(self.scale * growth, MAX_WEIGHT)
            alpha[done] = self.scale * self.shape
            if np.abs(self.shape - before).max() < SETTLED:
                break
        if done + 1 < length:
            logs = safe_log(np.array([self.scale, growth]))
            scales = np.exp(np.minimum(logs[0] + logs[1] * np.arange(1, length - done), LOG_MAX))
            alpha[done + 1 :], self.scale = np.outer(scales, self.shape), scales[-1]
        return alpha

    def _advance(self, balance: Balance, carried: Floats, mean_with_endings: float) -> float:
        """Solve for the next shape, and return the factor by which the scale grows."""
        arriving = balance.average(carried)
        if arriving < 1 / MAX_WEIGHT:
            self.shape = self.flat
            # If no row at all follows the target, there is no sign that its episodes end.
            return float(mean_with_endings < 1 / MAX_WEIGHT)
        alpha = self.solver(balance, carried / arriving)
        self.shape = alpha / balance.average(np.maximum(balance.phi @ alpha, 0))
        return float(arriving / mean_with_endings)
