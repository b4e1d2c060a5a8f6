"""A ridge regression for a continuous action's mean, and a Gaussian mixture for its noise."""

import numpy as np
from sklearn.mixture import GaussianMixture

from estimators.arrays import Floats, Ints, stream
from estimators.nuisance.crossfit import Fitted, Split, fold_by_fold, quietly
from estimators.nuisance.features.basis import ridge
from estimators.nuisance.propensity.task import LOG_DENSITIES, PropensityTask
from estimators.nuisance.rows import in_chunks, sample_rows
from estimators.runner import Runner

REGRESSION_ROWS, MIXTURE_ROWS = 100_000, 20_000
MAX_COMPONENTS = 4


def learn(task: PropensityTask, runner: Runner) -> Fitted[Floats]:
    rng = stream(task.folds.seed, "policy")
    (z, basis), (action, log_unit) = task.inputs(rng), task.scaled_action
    seed, components = int(rng.integers(2**31)), 0

    def fit_predict(split: Split, stage: Runner) -> Floats:
        """The first fold chooses the number of components for all."""
        nonlocal components
        rows = split.training[sample_rows(len(split.training), REGRESSION_ROWS, rng)]
        phi, weight = basis(z[rows]), task.weight_of(rows)
        theta = ridge(phi, action[rows], weight, 1.0)
        noise = (action[rows] - phi @ theta)[_draw(len(rows), weight, rng)]
        sizes = (
            [components] if components else range(1, min(MAX_COMPONENTS, 1 + len(noise) // 100) + 1)
        )
        mixtures = [
            GaussianMixture(min(k, len(noise)), random_state=seed).fit(noise) for k in sizes
        ]
        mixture = min(mixtures, key=lambda fitted: fitted.bic(noise))
        components = components or mixture.n_components
        return in_chunks(
            lambda some: mixture.score_samples(action[some] - basis(z[some]) @ theta),
            split.held_out,
        )

    with quietly():
        logs = fold_by_fold(fit_predict, task.folds.of_row, runner) - log_unit
    # A trace of the overall density keeps a stray action from getting an enormous weight.
    pscore = 0.999 * np.exp(np.clip(logs, *LOG_DENSITIES)) + 0.001 * task.baseline
    return Fitted(pscore, "gaussian_mixture", f"{components} component(s)")


def _draw(size: int, weight: Floats | None, rng: np.random.Generator) -> Ints:
    """Rows for a mixture, which takes no weights: a systematic sample in proportion to them."""
    if weight is None:
        return sample_rows(size, MIXTURE_ROWS, rng)
    draws = min(size, MIXTURE_ROWS)
    return np.searchsorted(np.cumsum(weight)[:-1], (np.arange(draws) + rng.random()) * size / draws)
