"""Whether the steps of a log with features are alike enough to share one model.

Outcomes are regressed on the features over all steps. If the steps are alike, the features of any
one step explain nothing of what that leaves over.
"""

import numpy as np

from estimators.arrays import Array, Floats, Ints
from estimators.nuisance.features.basis import Basis, ridge_penalty
from estimators.nuisance.features.scaling import weighted_outcomes
from estimators.nuisance.pooling import DRIFT_Z
from estimators.nuisance.rows import rescaled, sample_rows
from estimators.nuisance.steps import MIN_STEP_ROWS, Steps

N_LANDMARKS = 32
PENALTY = 1.0
SAMPLE_STEPS, SAMPLE_ROWS = 200, 40_000
# The share of an outcome's variance that must go with the step. An imperfect model leaves a little
# whenever the steps hold different states.
MIN_SHARE = 0.02
MOVES = 8
NULL_DRAWS = 8
MAX_RATIO = 5.0


def steps_differ(steps: Steps, z: Array, rng: np.random.Generator) -> bool:
    """Whether rewards, endings, moves or the target change with the step, in the same state."""
    if steps.horizon < 3 or not steps.is_crowded:
        return False
    test = _Test(steps, z, np.where(steps.step < steps.horizon - 1, steps.step, -1), rng)
    left = weighted_outcomes(_outcomes(steps, z, test.rows, rng), test.weight, rng)
    return test.finds(test.with_favour(test.unexplained(left)), MIN_SHARE)


def errors_differ(steps: Steps, z: Array, errors: Floats, rng: np.random.Generator) -> bool:
    """The same from a model's held-out errors, each in standard deviations of its outcome.

    The reward's come first. They add up in the value, so they get two more tests: of their level
    alone, and at the last step, which may pay a final reward.
    """
    last, reward = steps.step == steps.horizon - 1, errors[:, :1]
    # Steps with few rows join their neighbours.
    runs = np.where(last, -1, np.array(steps.bounds)[steps.step] // MIN_STEP_ROWS)
    quarters = np.where(last, 4, steps.step * 4 // steps.horizon)
    tests = [
        (z, runs, errors, MIN_SHARE),
        (z, last - 1, reward, MIN_SHARE),
        (z[:, :0], last - 1, reward, MIN_SHARE),
        (z[:, :0], quarters, reward, MIN_SHARE / 10),
    ]
    for features, groups, columns, share in tests:
        test = _Test(steps, features, groups, rng)
        left = columns[test.rows] * np.sqrt(test.weight)[:, None]
        if test.finds(test.with_favour(left), share):
            return True
    return False


class _Test:
    """On a sample of the rows of some groups of steps. Group −1 is left out."""

    def __init__(self, steps: Steps, z: Array, groups: Array, rng: np.random.Generator) -> None:
        self.steps, self.rng, names = steps, rng, np.unique(groups[groups >= 0])
        rows = np.flatnonzero(np.isin(groups, names[sample_rows(len(names), SAMPLE_STEPS, rng)]))
        rows = rows[sample_rows(len(rows), SAMPLE_ROWS, rng)]
        unit = steps.rank if steps.cluster is None else steps.cluster
        self.rows = rows = rows[np.lexsort((unit[rows], groups[rows]))]
        self.unit, self.edges = unit[rows], np.flatnonzero(np.diff(groups[rows])) + 1
        self.weight = rescaled(steps.weight[rows])
        self.phi = Basis.fit(z, N_LANDMARKS, rng)(z[rows]) * np.sqrt(self.weight)[:, None]
        self.directions = _orthonormal(self.phi)

    def unexplained(self, columns: Array) -> Floats:
        return np.asarray(columns - self.directions @ (self.directions.T @ columns))

    def with_favour(self, left: Floats) -> Floats:
        """What an action does may change while the average stays."""
        if not self.steps.has_plain_ratios:
            return left
        favour = np.minimum(self.steps.ratio[self.rows], MAX_RATIO) - 1
        return np.hstack([left, self.unexplained(favour[:, None] * left) / (favour.std() + 1e-3)])

    def finds(self, left: Floats, least_share: float) -> bool:
        parts = zip(*(np.split(x, self.edges) for x in (self.phi, left, self.unit)), strict=True)
        explained = [_explained(x, y, ids, self.rng) for x, y, ids in parts]
        shares = np.sum(explained, axis=0) / len(left)
        return bool(np.any(shares[0] > least_share + DRIFT_Z * shares[1:].std(axis=0)))


def _outcomes(steps: Steps, z: Array, rows: Ints, rng: np.random.Generator) -> Floats:
    reward = steps.rewards(1.0)[rows]
    moves = z[steps.successor[rows]] - z[rows]
    if z.shape[1] > MOVES:
        moves = moves @ rng.standard_normal((z.shape[1], MOVES))
    columns = np.column_stack([reward, steps.ended[rows], moves])
    if not steps.has_plain_ratios:  # The ratios would show any change of target that matters.
        columns = np.hstack([columns, steps.policy.marks(steps.rows[rows], rng)])
    # Rounding errors would be magnified by standardising.
    return np.asarray(columns * (np.ptp(columns, axis=0) > 1e-9))


def _orthonormal(phi: Floats) -> Floats:
    """Columns U such that U Uᵀ y is the ridge regression of y on `phi`."""
    root = np.linalg.cholesky(phi.T @ phi + ridge_penalty(phi.shape[1], PENALTY))
    return np.asarray(phi @ np.linalg.inv(root).T)


def _explained(phi: Floats, left: Floats, unit: Ints, rng: np.random.Generator) -> Floats:
    """The sum of squares of each column that `phi` explains, less each unit's part in its own fit.

    Row 0 is for `left` as it is. In the others each unit's sign is random, which leaves only
    chance. A unit's rows must be adjacent.
    """
    directions, starts = _orthonormal(phi), np.flatnonzero(np.diff(unit, prepend=-1))
    signs = rng.choice([-1.0, 1.0], (1 + NULL_DRAWS, len(starts), 1))
    signs[0] = 1
    if len(starts) == len(unit):
        own = np.sum(directions**2, axis=1) @ left**2
    else:
        own = [np.sum(np.add.reduceat(directions * y[:, None], starts) ** 2) for y in left.T]
        signs = np.repeat(signs, np.diff(starts, append=len(unit)), axis=1)
    return np.asarray(np.sum((directions.T @ (signs * left)) ** 2, axis=1) - own)
