"""What a caller may choose about a fit."""

from dataclasses import dataclass
from typing import Any, Literal, Protocol

ValueMethod = Literal["auto", "tabular", "ridge", "boosting", "dynamics"]
WeightMethod = Literal["auto", "tabular", "mwl", "alm"]
AlmSetting = Literal["best_dice", "dual_dice"]
FeatureKind = Literal["kernel", "linear"]


class Regressor(Protocol):
    """A scikit-learn regressor. It is cloned for each fit."""

    def fit(self, x: Any, y: Any, /) -> Any: ...

    def predict(self, x: Any, /) -> Any: ...


@dataclass(frozen=True)
class FitOptions:
    """None leaves a setting to the data. `docs/reference/fitting.md` describes each."""

    value_method: ValueMethod | Regressor = "auto"
    weight_method: WeightMethod = "auto"
    alm_setting: AlmSetting = "best_dice"
    features: FeatureKind = "kernel"
    folds: int = 5
    weight_penalty: float | None = None
    pool_steps: bool | None = None
    pscore: bool = False
