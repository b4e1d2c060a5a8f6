"""The distribution of the target policy's return."""

from collections.abc import Mapping, Sequence
from typing import Any

from estimators.analyses.distribution.catalogue import DEFAULT_CDF_ROWS, DEFAULT_LEVELS
from estimators.analyses.distribution.results import Distribution, Distributions
from estimators.analyses.settings import Settings
from estimators.analyses.value import seed_or_drawn
from estimators.data.log import Log
from estimators.runner import Runner

__all__ = ["Distribution", "Distributions", "estimate_distributions"]


def estimate_distributions(
    log: Log,
    estimators: Sequence[str] | None = None,
    *,
    levels: Sequence[float] = DEFAULT_LEVELS,
    return_model: Mapping[str, Any] | None = None,
    max_cdf_rows: int = DEFAULT_CDF_ROWS,
    random_state: int | None = None,
    runner: Runner | None = None,
    **settings: Any,
) -> Distributions:
    """The return's CDF and risk by each estimator; by default, by those that the log allows.

    `return_model` maps `state`, `value`, `probability` and perhaps `action` to columns. Of
    `Settings`, these apply: gamma, ci, alpha, n_bootstrap_samples, kernel, bandwidth and fit.
    """
    from estimators.analyses.distribution.task import make_task  # Loads SciPy.

    task = make_task(log, estimators, Settings(**settings), levels, return_model, max_cdf_rows)
    return task.run(seed_or_drawn(random_state), runner or Runner())
