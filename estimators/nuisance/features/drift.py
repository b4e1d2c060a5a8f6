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
from estimators.nuisance.steps import Steps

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
    rows = np.flatnonzero(np.isin(steps.step, sample_rows(steps.horizon - 1, SAMPLE_STEPS, rng)))
    rows = rows[sample_rows(len(rows), SAMPLE_ROWS, rng)]
    if steps.cluster is not None:
        rows = rows[np.lexsort((steps.cluster[rows], steps.step[rows]))]
    weight = rescaled(steps.weight[rows])
    phi = Basis.fit(z, N_LANDMARKS, rng)(z[rows]) * np.sqrt(weight)[:, None]
    directions = _orthonormal(phi)

    def unexplained(columns: Array) -> Floats:
        return np.asarray(columns - directions @ (directions.T @ columns))

    left = unexplained(weighted_outcomes(_outcomes(steps, z, rows, rng), weight, rng))
    if steps.has_plain_ratios:  # What an action does may change while the average stays.
        favour = np.minimum(steps.ratio[rows], MAX_RATIO) - 1
        left = np.hstack([left, unexplained(favour[:, None] * left) / (favour.std() + 1e-3)])
    edges = np.flatnonzero(np.diff(steps.step[rows])) + 1
    unit = (steps.rank if steps.cluster is None else steps.cluster)[rows]
    by_step = zip(*(np.split(array, edges) for array in (phi, left, unit)), strict=True)
    shares = np.sum([_explained(x, y, ids, rng) for x, y, ids in by_step], axis=0) / len(rows)
    return bool(np.any(shares[0] > MIN_SHARE + DRIFT_Z * shares[1:].std(axis=0)))


def _outcomes(steps: Steps, z: Array, rows: Ints, rng: np.random.Generator) -> Floats:
    reward = steps.rewards(1.0)[rows]
    moves = z[steps.successor[rows]] - z[rows]
    if z.shape[1] > MOVES:
        moves = moves @ rng.standard_normal((z.shape[1], MOVES))
    columns = np.column_stack([reward, steps.continues[rows], moves])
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
