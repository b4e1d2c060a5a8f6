"""The logging policy on features: logistic regression or boosted trees, calibrated."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression

from estimators.arrays import Array, Floats, Ints, stream
from estimators.nuisance.crossfit import Fitted, Split, fold_by_fold, quietly
from estimators.nuisance.propensity.task import PropensityTask, best_of, log_loss
from estimators.nuisance.rows import action_classes, in_chunks, sample_rows
from estimators.runner import Runner

# Rows times classes that a classifier learns from.
TRAINING_CELLS = 400_000
# Boosting grows a tree for each class in each round.
MAX_BOOSTED_CLASSES = 16
MIN_BOOSTED_ROWS = 200
LOGISTIC_PENALTIES = (0.5, 10.0)
TREES = {"learning_rate": 0.2, "max_iter": 30, "max_leaf_nodes": 8, "l2_regularization": 1.0}
SHARPNESS = np.array([0.25, 0.5, 0.7, 0.85, 0.93, 1.0, 1.07, 1.15, 1.3, 1.6])
OVERALL_SHARES = (1e-4, 1e-3, 0.01, 0.03, 0.1, 0.3, 1.0)


def learn(task: PropensityTask, runner: Runner) -> Fitted[Floats]:
    """The model that does best on the first fold, with its confidence tuned on all of them."""
    rng, fold = stream(task.folds.seed, "policy"), task.folds.of_row
    (z, basis), (common, label) = task.inputs(rng), action_classes(task.action)
    most, seed = TRAINING_CELLS // max(len(common), 4), int(rng.integers(2**31))
    models = {LogisticRegression(C=1 / penalty): "logistic" for penalty in LOGISTIC_PENALTIES}
    if len(common) <= MAX_BOOSTED_CLASSES and len(z) >= MIN_BOOSTED_ROWS:
        trees = HistGradientBoostingClassifier(**TREES, early_stopping=False, random_state=seed)
        models[trees] = "boosting"

    def fit_predict(model: Any, split: Split, stage: Runner) -> Floats:
        stage.progress(0)
        read = basis if models[model] == "logistic" else _with_constant
        rows = split.training[sample_rows(len(split.training), most, rng)]
        if not np.ptp(label[rows]):
            model = DummyClassifier()
        model.fit(read(z[rows]), label[rows], sample_weight=task.weight_of(rows))
        return in_chunks(lambda some: _tempered(model, read(z[some]), label[some]), split.held_out)

    overall, first = task.frequencies(label, np.zeros_like(label)), Split.of(fold, 0)
    *stages, rest = runner.split(*[1] * len(models), fold.max())
    with quietly():
        trials = {m: fit_predict(m, first, stage) for m, stage in zip(models, stages, strict=True)}
        prior, weight = overall[first.held_out], task.weight_of(first.held_out)
        best = min(trials, key=lambda m: log_loss(_calibrate(trials[m], prior, weight), weight))
        tempered = fold_by_fold(partial(fit_predict, best), fold, rest, trials[best])
    # The rarest actions share a class, within which they go by their frequencies.
    pscore = _calibrate(tempered, overall, task.weight) * task.frequencies(task.action, label)
    details = "calibrated by temperature and by mixing with the overall frequencies"
    return Fitted(pscore, models[best], details)


def _with_constant(z: Array) -> Floats:
    """Trees need a column even where every feature is constant."""
    return np.column_stack([np.ones(len(z)), z])


def _tempered(model: Any, inputs: Array, label: Ints) -> Floats:
    """The probability of each row's label, at each `SHARPNESS` of the model's odds."""
    logits = np.log(np.maximum(model.predict_proba(inputs), 1e-300))
    own = model.classes_ == label[:, None]
    return np.column_stack([(softmax(s * logits, axis=1) * own).sum(axis=1) for s in SHARPNESS])


def _calibrate(tempered: Floats, overall: Floats, weight: Floats | None) -> Floats:
    """Mixing in the overall frequencies also keeps every probability above 0."""
    best = min(tempered.T, key=lambda column: log_loss(0.999 * column + 0.001 * overall, weight))
    return best_of(((1 - share) * best + share * overall for share in OVERALL_SHARES), weight)
