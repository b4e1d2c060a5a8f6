"""Intervals on J(π) from each episode's whole weight and a return within `return_range`.

Each is a lower bound on E[W·G] for G in [0, 1]. Since E[W] = 1, the same bound on 1 − G gives the
upper end. Weight that the log has not seen thus counts as earning the worst at either end.
"""

from collections.abc import Callable, Sequence

import numpy as np

from estimators.analyses.settings import Range, Settings
from estimators.arrays import Floats
from estimators.core.catalogue import Estimator
from estimators.data.checks import ROUNDING
from estimators.data.log import Log
from estimators.errors import DataError
from estimators.inference.betting import betting_bound
from estimators.inference.likelihood import likelihood_bound

# From the weights, the returns scaled to [0, 1] and the two-sided alpha.
BOUNDS: dict[str, Callable[[Floats, Floats, float], float]] = {
    "empirical_likelihood": likelihood_bound,
    "betting": betting_bound,
}
# Lowering a weight only widens these intervals, and a sum of squares of this one is still a float.
_LARGEST_LOG = 100.0


def suits(estimator: Estimator, log: Log) -> bool:
    """Whether the estimator averages whole returns under whole-episode weights."""
    one_step = estimator.weight == "per_decision" and log.episodes.horizon == 1
    bare = not (estimator.model or estimator.transform)
    return bare and (estimator.weight == "trajectory" or one_step)


def check_bounded(estimators: Sequence[Estimator], log: Log, settings: Settings) -> None:
    for estimator in estimators:
        if not suits(estimator, log):
            raise DataError(
                "ci",
                f"{settings.ci} weights each episode's whole return, so it does not suit"
                f" {estimator.name}. Ask for sntis or tis (on one-step episodes, also snpdis or"
                " pdis), or for another interval",
            )
    _unit_returns(log, settings)


def stated_range(settings: Settings) -> Range:
    if settings.return_range is None:
        raise DataError(
            "return_range",
            f"is required for {settings.ci}: the least and the greatest discounted return that an"
            " episode can have, as [low, high]",
        )
    return settings.return_range


def bounded_ends(log: Log, settings: Settings) -> Range:
    low, high = stated_range(settings)
    bound, unit = BOUNDS[settings.ci or ""], _unit_returns(log, settings)
    weights = np.exp(np.minimum(log.episodes.sum(log.log_ratio), _LARGEST_LOG))
    below, above = (bound(weights, side, settings.alpha) for side in (unit, 1 - unit))
    # Weights that average far above 1 can make the two ends cross.
    below, above = sorted([min(below, 1), 1 - min(above, 1)])
    return low + below * (high - low), high - (1 - above) * (high - low)


def _unit_returns(log: Log, settings: Settings) -> Floats:
    low, high = stated_range(settings)
    returns = log.episodes.returns(log.reward, settings.gamma)
    slack = ROUNDING * (high - low)  # Rewards may have been stored in float32.
    outside = (returns < low - slack) | (returns > high + slack)
    if outside.any():
        place = int(outside.argmax())
        name = place if log.trajectory_ids is None else log.trajectory_ids[place]
        raise DataError(
            "return_range",
            f"must hold every return, but episode {str(name)[:80]} has {returns[place]:.10g}",
        )
    return np.clip((returns - low) / (high - low), 0, 1)
