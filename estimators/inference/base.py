"""What an interval is."""

from dataclasses import dataclass
from typing import Literal

Guarantee = Literal["asymptotic", "finite_sample"]


@dataclass(frozen=True)
class Interval:
    """A two-sided interval. Without ends, `reasons` says why there is none."""

    mean: float | None = None
    lower: float | None = None
    upper: float | None = None
    std_error: float | None = None
    guarantee: Guarantee | None = None
    # The resamples in which some step had no weight at all.
    n_empty_resamples: int | None = None
    reasons: tuple[str, ...] = ()


def t_quantile(freedom: float, alpha: float) -> float:
    """t(1 − α/2, ν), from the lower tail so that a tiny α keeps its digits."""
    from scipy.special import stdtrit

    return abs(float(stdtrit(freedom, alpha / 2)))
