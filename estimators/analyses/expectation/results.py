"""What plain importance sampling returns."""

from dataclasses import dataclass
from typing import Literal

from estimators.diagnostics import Explanation, Reliability

Method = Literal["bootstrap", "ttest", "jackknife", "hoeffding", "bernstein"]


@dataclass(frozen=True)
class Quantity:
    """An estimate and its interval. Where one is None, `reasons` says why."""

    value: float | None
    lower: float | None
    upper: float | None
    std_error: float | None
    reliability: Reliability
    reasons: list[str]


@dataclass(frozen=True)
class Expectations:
    """`reliability` and `reasons` are those of `weighted`."""

    n_samples: int
    random_state: int
    ordinary: Quantity
    weighted: Quantity
    normalizing_constant: Quantity
    log_normalizing_constant: Quantity
    effective_sample_size: float
    reliability: Reliability
    reasons: list[str]
    explanations: list[Explanation]
