"""The settings that the analyses share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from estimators.data.kernels import Kernel
from estimators.errors import require
from estimators.inference.interval import Method
from estimators.nuisance.options import FitOptions

Auto = Literal["auto"]


@dataclass(frozen=True, kw_only=True)
class Settings(Method):
    """`kernel` and `bandwidth` apply to a deterministic continuous target, where they default to
    "gaussian" and "auto".
    """

    gamma: float = 1.0
    n_step_pdis: int | Auto = 0
    threshold: float | Auto | None = None
    kernel: Kernel | None = None
    bandwidth: float | Sequence[float] | Auto | None = None
    fit: FitOptions = field(default_factory=FitOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        k, threshold = self.n_step_pdis, self.threshold
        require(
            gamma=(0 < self.gamma <= 1, "lie in (0, 1]"),
            n_step_pdis=(k == "auto" or (k >= 0 and k % 1 == 0), 'be 0, 1, 2, … or "auto"'),
            threshold=(threshold is None or threshold == "auto" or threshold >= 0, "be ≥ 0"),
        )
