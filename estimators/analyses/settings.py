"""The settings that the analyses share."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from estimators.data.kernels import Kernel
from estimators.data.log import Horizon
from estimators.data.metrics import Direction, sign_of
from estimators.errors import require
from estimators.inference.interval import Method
from estimators.nuisance.options import FitOptions

Auto = Literal["auto"]
MOST_HORIZON = 100_000


@dataclass(frozen=True, kw_only=True)
class Settings(Method):
    """`kernel` and `bandwidth` apply to a deterministic continuous target, where they default to
    "gaussian" and "auto". `direction` says which returns are better, for a choice or a tail.
    """

    direction: Direction = "higher"
    gamma: float = 1.0
    horizon: Horizon | None = None
    n_step_pdis: int | Auto = 0
    threshold: float | Auto | None = None
    kernel: Kernel | None = None
    bandwidth: float | Sequence[float] | Auto | None = None
    fit: FitOptions = field(default_factory=FitOptions)

    def __post_init__(self) -> None:
        super().__post_init__()
        sign_of(self.direction)
        k, threshold, horizon = self.n_step_pdis, self.threshold, self.horizon
        steps = isinstance(horizon, int) and 1 <= horizon <= MOST_HORIZON
        require(
            gamma=(0 < self.gamma <= 1, "lie in (0, 1]"),
            horizon=(
                steps or horizon in (None, "infinite", "average"),
                f'be a whole number of steps up to {MOST_HORIZON:,}, "infinite" or "average"',
            ),
            n_step_pdis=(k == "auto" or (k >= 0 and k % 1 == 0), 'be 0, 1, 2, … or "auto"'),
            threshold=(threshold is None or threshold == "auto" or threshold >= 0, "be ≥ 0"),
        )
        if horizon == "average":
            require(gamma=(self.gamma == 1, 'be left out: the "average" reward has no discount'))
