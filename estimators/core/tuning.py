"""Choosing k, a threshold or a kernel's width from the data."""

from dataclasses import replace

import numpy as np

from estimators.arrays import Floats
from estimators.core.catalogue import CATALOGUE, Estimator
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.selection import Candidate, Trial, chosen_setting, select, step_grid, trial
from estimators.data.kernels import single_step_width
from estimators.data.policy import Smoothed

MOST_KS = 32
MOST_THRESHOLDS = 16
# The widths tried, in standard deviations of the logged actions.
WIDTHS = (2.0 ** np.arange(1, -14, -0.5)).tolist()
# Half the width of each candidate's interval, in standard errors. A small k is often free of bias,
# so it gets the benefit of the doubt; a threshold nearly always adds bias, and a kernel always.
_K_TOLERANCE, _THRESHOLD_TOLERANCE, _BANDWIDTH_TOLERANCE = 1.5, 1.0, 0.7


def tune_k(evaluator: Evaluator, estimator: Estimator) -> PolicyValue:
    ks = step_grid(evaluator.log.episodes.horizon, MOST_KS)[::-1]
    trials = [trial(k, evaluator.value(estimator, k, keep=False)) for k in ks]
    candidates = select(trials, _K_TOLERANCE)[::-1]
    chosen = evaluator.value(estimator, int(chosen_setting(candidates)))
    return replace(chosen, candidates=candidates)


def tune_threshold(evaluator: Evaluator, estimator: Estimator) -> PolicyValue:
    assert estimator.transform is not None
    thresholds = map(estimator.transform.at_cap, _caps(evaluator))
    trials = [trial(t, evaluator.value(estimator, 0, t, keep=False)) for t in thresholds]
    # Passing over thin candidates would force a bias that nothing could then measure.
    candidates = select(trials, _THRESHOLD_TOLERANCE, skip_thin=False)
    chosen = evaluator.value(estimator, threshold=chosen_setting(candidates))
    return replace(chosen, candidates=candidates)


def _caps(evaluator: Evaluator) -> list[float]:
    """Caps on the weights, from one so high that it changes nothing down to 1."""
    largest = float(np.clip(evaluator.weights("per_decision").largest, 0, 100))
    steps = int(np.clip(np.ceil(largest / np.log(1.5)), 1, MOST_THRESHOLDS - 2))
    return np.exp([largest + 7, *np.linspace(largest, 0, steps + 1)]).tolist()  # type: ignore[no-any-return]


def tune_bandwidth(policy: Smoothed, gamma: float) -> tuple[Smoothed, list[Candidate]]:
    """The choice is made once, on `snpdis`, so it does not depend on the estimators asked for."""
    scale = policy.log.need("action", "a kernel").std(axis=0)
    scale = np.where(scale > 1e-100, scale, 1.0)
    candidates = select(_pilots(policy, scale, gamma), _BANDWIDTH_TOLERANCE)
    return replace(policy, bandwidth=chosen_setting(candidates) * scale), candidates


def _pilots(policy: Smoothed, scale: Floats, gamma: float) -> list[Trial]:
    """The widths worth judging, from the narrowest that enough episodes support."""
    # Products of many ratios would call for a kernel so wide that the target blurs into the logger,
    # a bias that no interval shows. Better that their variance shows.
    log = policy.log
    cap = single_step_width(log.need("action", "a kernel")) if log.episodes.horizon > 1 else np.inf
    trials: list[Trial] = []
    for width in (width for width in WIDTHS if width <= cap):
        evaluator = Evaluator(replace(policy, bandwidth=width * scale), gamma)
        trials.append(trial(width, evaluator.value(CATALOGUE["snpdis"])))
        # A kernel much wider than the logger's own spread is thin too, so go on until one is not.
        if trials[-1].thin and not all(each.thin for each in trials):
            break
    sound = [each for each in trials if not each.thin and np.isfinite(each.std_error)]
    if not sound:
        return trials[:1]
    # Past the least standard error, a wider kernel only adds both bias and variance.
    widest = min(sound, key=lambda each: each.std_error)
    return sound[sound.index(widest) :][::-1]
