"""The logging policy on features: calibrated classifiers, or a density for continuous actions."""

import warnings
from itertools import count
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits

from estimators.arrays import Array, Floats, Ints
from estimators.data.log import Log
from estimators.nuisance.actions import action_classes
from estimators.nuisance.features import Basis, chunks, ridge, sample_rows, standardise
from estimators.nuisance.groups import rescaled
from estimators.nuisance.options import FitOptions
from estimators.nuisance.propensity import FittedPolicy, best_of, frequencies, log_loss
from estimators.runner import Runner

BUMPS = 48
# Rows times classes that a classifier learns from.
TRAINING_CELLS = 400_000
# Boosting grows a tree for each class in each round.
MAX_BOOSTED_CLASSES = 16
MIN_BOOSTED_ROWS = 200
LOGISTIC_PENALTIES = (0.5, 10.0)
SHARPNESS = np.array([0.25, 0.5, 0.7, 0.85, 0.93, 1.0, 1.07, 1.15, 1.3, 1.6])
OVERALL_SHARES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0)
DENSITY_ROWS = 20_000
MAX_COMPONENTS = 4


def fit_feature_policy(
    log: Log, fold: Ints, options: FitOptions, rng: np.random.Generator, runner: Runner
) -> FittedPolicy:
    features = log.need("state_features", "fitting the logging policy")
    z = np.hstack([standardise(features, rng), standardise(log.episodes.step[:, None], rng)])
    basis = Basis.fit(z, BUMPS if options.features == "kernel" else 0, rng)
    action = log.need("action", "fitting the logging policy")
    fit = _fit_density if log.continuous else _fit_classes
    # An optimiser that stops early still gives a model, which the held-out score then judges.
    with (
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        return fit(action, z, basis, fold, log.design.step_weight, rng, runner)


def _fit_classes(
    action: Array,
    z: Array,
    basis: Basis,
    fold: Ints,
    weight: Floats | None,
    rng: np.random.Generator,
    runner: Runner,
) -> FittedPolicy:
    """The model that does best on the first fold, with its confidence tuned on all of them."""
    common, label = action_classes(action)
    folds, most = int(fold.max()) + 1, TRAINING_CELLS // max(len(common), 4)
    seed, done = int(rng.integers(2**31)), count()

    def predict(method: float | None, index: int) -> Floats:
        runner.progress(next(done) / (len(methods) + folds - 1))
        others = np.flatnonzero(fold != index)
        training = others[sample_rows(len(others), most, rng)]
        classifier = _Classifier(
            method, basis, z[training], label[training], _among(weight, training), seed
        )
        rows = np.flatnonzero(fold == index)
        parts = (rows[part] for part in chunks(slice(0, len(rows))))
        return np.vstack([classifier.tempered(z[some], label[some]) for some in parts])

    overall = frequencies(label, np.zeros_like(label), fold, weight)
    methods: list[float | None] = [*LOGISTIC_PENALTIES]
    if len(common) <= MAX_BOOSTED_CLASSES and len(z) >= MIN_BOOSTED_ROWS:
        methods.append(None)
    trials = {method: predict(method, 0) for method in methods}
    first = _among(weight, np.flatnonzero(fold == 0))
    method = min(
        trials, key=lambda key: log_loss(_calibrate(trials[key], overall[fold == 0], first), first)
    )
    tempered = np.empty((len(z), len(SHARPNESS)))
    for index in range(folds):
        tempered[fold == index] = predict(method, index) if index else trials[method]
    # The rarest actions share a class, within which they go by their frequencies.
    within = frequencies(action.astype(np.int64), label, fold, weight)
    name = "boosting" if method is None else "logistic"
    details = "calibrated by temperature and by mixing with the overall frequencies"
    return FittedPolicy(
        _calibrate(tempered, overall, weight) * within, overall * within, name, details
    )


def _among(weight: Floats | None, rows: Ints) -> Floats | None:
    return None if weight is None else rescaled(weight[rows])


def _calibrate(tempered: Floats, overall: Floats, weight: Floats | None) -> Floats:
    """Mixing in the overall frequencies also keeps every probability above 0."""
    sharpest = min(
        tempered.T, key=lambda column: log_loss(0.999 * column + 0.001 * overall, weight)
    )
    return best_of(((1 - share) * sharpest + share * overall for share in OVERALL_SHARES), weight)


class _Classifier:
    """Logistic regression with the given penalty, or trees if there is none."""

    def __init__(
        self,
        penalty: float | None,
        basis: Basis,
        z: Array,
        label: Ints,
        weight: Floats | None,
        seed: int,
    ) -> None:
        self.basis, self.linear = basis, penalty is not None
        self.classes = np.unique(label)
        self.model: Any = None
        if len(self.classes) == 1:
            return
        if penalty is not None:
            self.model = LogisticRegression(C=1 / penalty, max_iter=100)
        else:
            self.model = HistGradientBoostingClassifier(
                learning_rate=0.2,
                max_iter=30,
                max_leaf_nodes=8,
                l2_regularization=1.0,
                early_stopping=False,
                random_state=seed,
            )
        self.model.fit(self._inputs(z), label, sample_weight=weight)

    def _inputs(self, z: Array) -> Array:
        return self.basis(z) if self.linear else np.column_stack([np.ones(len(z)), z])

    def tempered(self, z: Array, label: Ints) -> Floats:
        """The probability of each row's label, at each `SHARPNESS` of the model's odds."""
        odds = np.ones((len(z), 1))
        if self.model is not None:
            odds = self.model.predict_proba(self._inputs(z))
        logits, own = np.log(np.maximum(odds, 1e-300)), self.classes == label[:, None]
        return np.column_stack([(softmax(s * logits, axis=1) * own).sum(axis=1) for s in SHARPNESS])


def _draw(size: int, weight: Floats | None, rng: np.random.Generator) -> Ints:
    """Rows for a mixture, which takes no weights: a systematic sample in proportion to them."""
    if weight is None:
        return sample_rows(size, DENSITY_ROWS, rng)
    draws = min(size, DENSITY_ROWS)
    return np.searchsorted(np.cumsum(weight)[:-1], (np.arange(draws) + rng.random()) * size / draws)


def _fit_density(
    action: Array,
    z: Array,
    basis: Basis,
    fold: Ints,
    weight: Floats | None,
    rng: np.random.Generator,
    runner: Runner,
) -> FittedPolicy:
    """A ridge regression for the action's mean, and a Gaussian mixture for the noise around it."""
    size = np.abs(action).max(axis=0)
    spread = (action / size).std(axis=0)
    scaled = (action / size - (action / size).mean(axis=0)) / spread
    folds, seed = int(fold.max()) + 1, int(rng.integers(2**31))
    log_density, components = np.empty(len(z)), 0
    for index in range(folds):
        runner.progress(index / folds)
        others, rows = np.flatnonzero(fold != index), np.flatnonzero(fold == index)
        training = others[sample_rows(len(others), TRAINING_CELLS // 4, rng)]
        phi, mass = basis(z[training]), _among(weight, training)
        theta = ridge(phi, scaled[training], mass, 1.0)
        noise = (scaled[training] - phi @ theta)[_draw(len(phi), mass, rng)]
        sizes = [components] if index else range(1, min(MAX_COMPONENTS, 1 + len(noise) // 100) + 1)
        mixtures = [GaussianMixture(k, random_state=seed).fit(noise) for k in sizes]
        mixture = min(mixtures, key=lambda fitted: fitted.bic(noise))
        components = mixture.n_components
        for part in chunks(slice(0, len(rows))):
            some = rows[part]
            log_density[some] = mixture.score_samples(scaled[some] - basis(z[some]) @ theta)
    squares = (scaled - np.average(scaled, axis=0, weights=weight)) ** 2
    variance = np.maximum(np.average(squares, axis=0, weights=weight), 1e-6)
    overall = -0.5 * np.sum(squares / variance + np.log(2 * np.pi * variance), axis=1)
    log_unit = np.sum(np.log(size) + np.log(spread))
    # A trace of the overall density keeps a stray action from getting an enormous weight.
    mixed = np.logaddexp(log_density + np.log(0.999), overall + np.log(0.001))
    pscore, baseline = (np.exp(np.clip(d - log_unit, -600, 600)) for d in (mixed, overall))
    return FittedPolicy(pscore, baseline, "gaussian_mixture", f"{components} component(s)")
