"""What a caller may choose about a fit."""

from dataclasses import dataclass
from typing import Literal

ValueMethod = Literal["auto", "tabular", "ridge", "boosting"]
WeightMethod = Literal["auto", "tabular", "mwl", "alm"]
AlmSetting = Literal["best_dice", "dual_dice"]
FeatureKind = Literal["kernel", "linear"]


@dataclass(frozen=True)
class FitOptions:
    """None leaves a setting to the data. `docs/fitting.md` describes each."""

    value_method: ValueMethod = "auto"
    weight_method: WeightMethod = "auto"
    alm_setting: AlmSetting = "best_dice"
    features: FeatureKind = "kernel"
    folds: int = 5
    weight_penalty: float | None = None
    pool_steps: bool | None = None
    pscore: bool = False
