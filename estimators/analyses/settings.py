"""The settings of a policy-value estimate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from estimators.data.kernels import Kernel
from estimators.errors import DataError
from estimators.nuisance import FitOptions

Auto = Literal["auto"]
Range = tuple[float, float]
# Where alpha is shared among policies or tails, it must not underflow.
SMALLEST_ALPHA = 1e-12


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`kernel` and `bandwidth` apply to a deterministic continuous target, where they default to
    "gaussian" and "auto". `value_range` bounds the per-episode values of an estimator, as a width
    or as two ends; `return_range` bounds an episode's discounted return.
    """

    gamma: float = 1.0
    n_step_pdis: int | Auto = 0
    threshold: float | Auto | None = None
    kernel: Kernel | None = None
    bandwidth: float | Sequence[float] | Auto | None = None
    fit: FitOptions = field(default_factory=FitOptions)
    ci: str | None = "bootstrap"
    alpha: float = 0.05
    n_bootstrap_samples: int = 10_000
    value_range: float | Range | None = None
    return_range: Range | None = None

    def __post_init__(self) -> None:
        k, threshold = self.n_step_pdis, self.threshold
        rules = {
            "gamma": (0 < self.gamma <= 1, "lie in (0, 1]"),
            "alpha": (0 < self.alpha < 1, "lie in (0, 1)"),
            "n_step_pdis": (k == "auto" or (k >= 0 and k % 1 == 0), 'be 0, 1, 2, … or "auto"'),
            "threshold": (threshold is None or threshold == "auto" or threshold >= 0, "be ≥ 0"),
            "n_bootstrap_samples": (self.n_bootstrap_samples >= 2, "be at least 2"),
            "value_range": (width(self.value_range) > 0, "be a width above 0, or [low, high]"),
            "return_range": (width(self.return_range) > 0, "be [low, high], with low < high"),
        }
        for name, (holds, rule) in rules.items():
            if not holds:
                raise DataError(name, f"must {rule}")


def width(bounds: float | Range | None) -> float:
    if bounds is None:
        return float("inf")
    return bounds if isinstance(bounds, int | float) else bounds[1] - bounds[0]
