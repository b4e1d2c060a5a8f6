"""Which directions of the features matter, so that the kernel measures distance along those.

Among many idle columns all rows are about equally far apart, a kernel model is no better than a
linear one, and Q̂ and ρ go wrong together. The mend is to fit the outcomes, stretch the directions
in which the fit varies, and repeat: the average gradient outer product of recursive feature
machines. The outcomes are the rewards and the target's choices.
"""

import numpy as np

from estimators.arrays import Array, Floats
from estimators.nuisance.features.basis import Basis, ridge_penalty
from estimators.nuisance.features.scaling import weighted_outcomes
from estimators.nuisance.rows import rescaled, sample_rows
from estimators.nuisance.steps import Steps
from estimators.runner import Runner

ROUNDS = 6
PENALTY = 10.0
N_LANDMARKS = 96
SAMPLE_ROWS = 15_000
# All folds share the metric, so it is learned only from so many rows that no one episode shows.
MIN_ROWS_PER_COLUMN = 100
# Directions above this share of the strongest count about equally.
STRONG = 0.2
# How fast the later rewards in an outcome fade.
LOOK_AHEAD = 0.85
# The parts of the metric that go to the rewards and to the target's choices.
SHARES = (0.7, 0.3)


def fit_basis(
    steps: Steps, z: Array, n_landmarks: int, rng: np.random.Generator, runner: Runner
) -> Basis:
    """A basis for `z`, whose rows are those of `steps`."""
    width = z.shape[1]
    if not n_landmarks or width < 2 or len(z) < MIN_ROWS_PER_COLUMN * width:
        return Basis.fit(z, n_landmarks, rng)
    rows = sample_rows(len(z), SAMPLE_ROWS, rng)
    sample = z[rows].astype(np.float64)
    groups = [_outcomes(steps)[rows], steps.policy.marks(steps.rows[rows], rng)]
    weight = rescaled(steps.weight[rows])
    groups = [weighted_outcomes(group, weight, rng) for group in groups]
    metric = np.eye(width)
    for done in range(ROUNDS):
        runner.progress(done / ROUNDS)
        metric = _stretch(Basis.fit(sample, N_LANDMARKS, rng, metric), sample, groups, weight)
    return Basis.fit(z, n_landmarks, rng, metric)


def _outcomes(steps: Steps) -> Floats:
    """The reward, the next few rewards together, and how both differ on the target's actions."""
    reward = steps.rewards(1.0)
    ahead = steps.accumulate(reward, np.full(steps.size, LOOK_AHEAD))
    outcomes = [steps.centred(column) for column in (reward, ahead)]
    if steps.has_plain_ratios:
        favour = steps.centred(np.minimum(steps.ratio, 3))
        outcomes += [favour * column for column in outcomes]
    return np.column_stack(outcomes)


def _stretch(basis: Basis, z: Floats, groups: list[Floats], weight: Floats) -> Floats:
    """The next metric, under which rows have the same mean squared length as `z` should."""
    root = np.sqrt(weight)[:, None]
    phi = basis(z)
    phi *= root
    inverse = np.linalg.inv(phi.T @ phi + ridge_penalty(basis.size, PENALTY))
    outer = np.zeros_like(basis.metric)
    for share, outcomes in zip(SHARES, groups, strict=True):
        theta = inverse @ (phi.T @ outcomes)
        # A fit that explains little more than chance would has slopes that are mostly noise.
        explained = np.sum((phi @ theta) ** 2, axis=0)
        signal = np.maximum(1 - basis.size / np.maximum(explained, 1), 0)
        part = np.zeros_like(outer)
        for slopes in basis.gradients(z, theta * signal):
            slopes *= root
            part += slopes.T @ slopes
        if part.any():
            outer += share * signal.max() * part / np.trace(part)
    if not outer.any():
        return basis.metric
    strengths, directions = np.linalg.eigh(outer)
    # Levelling off the strongest directions keeps them from crowding out weaker true ones.
    strengths = np.maximum(strengths / strengths[-1], 0)
    metric = directions * np.sqrt(strengths / (strengths + STRONG))
    return np.asarray(metric / np.sqrt(max(np.mean((z @ metric) ** 2), 1e-12)))
