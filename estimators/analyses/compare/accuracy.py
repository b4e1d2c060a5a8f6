"""Score an estimator against true values, as a chooser of policies (Kiyohara et al., 2024)."""

from dataclasses import dataclass

import numpy as np

from estimators.analyses.compare.ranking import best_first
from estimators.analyses.compare.results import EstimatorScore, TopK
from estimators.arrays import Bools, Floats, centred_ranks, finite


@dataclass(frozen=True)
class Truth:
    """Each policy's true value, the logging policy's, and the least value that is safe. These, and
    the estimates to score, are all multiplied by `sign`, so that more is better.
    """

    values: Floats
    behavior_value: float
    safety_threshold: float
    sign: int = 1


def score_estimator(estimator: str, estimates: Floats, truth: Truth) -> EstimatorScore:
    """An undefined estimate (NaN) ranks last, counts as unsafe, and leaves no squared error."""
    safe, passed = truth.values >= truth.safety_threshold, estimates >= truth.safety_threshold
    with np.errstate(over="ignore"):
        squared_error = float(np.mean((estimates - truth.values) ** 2))
    return EstimatorScore(
        estimator,
        mean_squared_error=finite(squared_error),
        rank_correlation=_spearman(estimates, truth.values),
        regret=float(truth.values.max() - truth.values[best_first(estimates)[0]]),
        type_i_error_rate=_share(~passed[safe]),
        type_ii_error_rate=_share(passed[~safe]),
        n_undefined=int(np.isnan(estimates).sum()),
    )


def top_k(estimator: str, estimates: Floats, truth: Truth) -> list[TopK]:
    """A row for each k. SharpeRatio@k = max(best@k − the logging policy's value, 0) / std@k."""
    chosen = truth.values[best_first(estimates)]
    k = np.arange(1, len(chosen) + 1)
    best, worst = np.maximum.accumulate(chosen), np.minimum.accumulate(chosen)
    gaps = chosen - chosen[0]  # Sums of these lose no digits to a large common level.
    mean_gap = np.cumsum(gaps) / k
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        std = np.sqrt(np.maximum(np.cumsum(gaps**2) - k * mean_gap**2, 0) / (k - 1))
        sharpe = np.maximum(best - truth.behavior_value, 0) / std
    violations = np.cumsum(chosen < truth.safety_threshold) / k
    return [
        TopK(
            estimator,
            k=i + 1,
            best=truth.sign * float(best[i]),
            worst=truth.sign * float(worst[i]),
            mean=truth.sign * float(chosen[0] + mean_gap[i]),
            std=finite(std[i]),
            regret=float(best[-1] - best[i]),
            safety_violation_rate=float(violations[i]),
            sharpe_ratio=finite(sharpe[i]),
        )
        for i in range(len(chosen))
    ]


def _share(flags: Bools) -> float | None:
    return float(flags.mean()) if len(flags) else None


def _spearman(first: Floats, second: Floats) -> float | None:
    """The correlation of the mean ranks; None where either side is all ties."""
    a, b = centred_ranks(first), centred_ranks(second)
    norm = np.sqrt((a @ a) * (b @ b))
    return float(a @ b / norm) if norm else None
