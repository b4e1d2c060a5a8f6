"""The kernel and its width, for a deterministic target over continuous actions."""

from dataclasses import replace
from typing import get_args

import numpy as np

from estimators.analyses.settings import Settings
from estimators.arrays import Floats
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator
from estimators.core.tuning import (
    BANDWIDTH_TOLERANCE,
    Candidate,
    Trial,
    chosen_setting,
    select,
    trial,
)
from estimators.data import checks
from estimators.data.kernels import Kernel, single_step_width
from estimators.data.log import Log
from estimators.errors import DataError

# The widths tried, in standard deviations of the logged actions.
WIDTHS = (2.0 ** np.arange(1, -14, -0.5)).tolist()


def check_kernel(log: Log, settings: Settings) -> None:
    for name in ("kernel", "bandwidth"):
        if getattr(settings, name) is not None and not log.smoothed:
            raise DataError(
                name,
                "applies only to a deterministic target over continuous actions: set action_type to"
                f' "continuous" and give evaluation_policy_action, or leave {name} out',
            )
    if settings.kernel not in (None, *get_args(Kernel)):
        raise DataError("kernel", f"must be one of {', '.join(get_args(Kernel))}")
    _given_widths(log, settings)


def with_kernel(log: Log, settings: Settings) -> tuple[Log, list[Candidate]]:
    """The log with its kernel set, and the candidates if the width was chosen from the data.

    The choice is made once, on `snpdis`, so that it does not depend on the estimators asked for.
    """
    if not log.smoothed:
        return log, []
    log = replace(log, kernel=settings.kernel or "gaussian")
    if (given := _given_widths(log, settings)) is not None:
        return replace(log, bandwidth=given), []
    scale = log.need("action", "a kernel").std(axis=0)
    scale = np.where(scale > 1e-100, scale, 1.0)
    candidates = select(_pilots(log, scale, settings.gamma), BANDWIDTH_TOLERANCE)
    return replace(log, bandwidth=chosen_setting(candidates) * scale), candidates


def _pilots(log: Log, scale: Floats, gamma: float) -> list[Trial]:
    """The widths worth judging, from the narrowest that enough episodes support."""
    # Products of many ratios would call for a kernel so wide that the target blurs into the logger,
    # a bias that no interval shows. Better that their variance shows.
    cap = single_step_width(log.need("action", "a kernel")) if log.episodes.horizon > 1 else np.inf
    trials: list[Trial] = []
    for width in (width for width in WIDTHS if width <= cap):
        evaluator = Evaluator(replace(log, bandwidth=width * scale), gamma)
        trials.append(trial(width, evaluator.score(CATALOGUE["snpdis"])))
        # A kernel much wider than the logger's own spread is thin too, so go on until one is not.
        if trials[-1].thin and not all(each.thin for each in trials):
            break
    sound = [each for each in trials if not each.thin and np.isfinite(each.std_error)]
    if not sound:
        return trials[:1]
    # Past the least standard error, a wider kernel only adds both bias and variance.
    widest = min(sound, key=lambda each: each.std_error)
    return sound[sound.index(widest) :][::-1]


def _given_widths(log: Log, settings: Settings) -> Floats | None:
    if settings.bandwidth is None or isinstance(settings.bandwidth, str):
        return None
    dimensions = log.need("action", "a kernel").shape[1]
    widths = checks.numbers(
        "bandwidth", np.atleast_1d(settings.bandwidth), low=1e-100, problem="must be above 0"
    )
    if len(widths) not in (1, dimensions):
        raise DataError(
            "bandwidth", f"has {len(widths)} widths, but action has {dimensions} dimensions"
        )
    return np.broadcast_to(widths, dimensions)
