"""What a caller may choose about a fit, and what it is told afterwards."""

from dataclasses import dataclass
from typing import Literal

ValueMethod = Literal["auto", "tabular", "ridge", "boosting"]
WeightMethod = Literal["auto", "tabular", "mwl", "alm"]
AlmSetting = Literal["best_dice", "dual_dice"]
FeatureKind = Literal["kernel", "linear"]

VALUES = "state_value_prediction"
STATE_WEIGHT = "state_marginal_importance_weight"
PAIR_WEIGHT = "state_action_marginal_importance_weight"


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


@dataclass(frozen=True)
class FitReport:
    """How one field was fitted.

    `score` is an error on held-out episodes, so lower is better, and `baseline_score` is that of
    a model which ignores states and actions. `unseen_share` is the share of rows whose state no
    other fold holds, for tables only.
    """

    field: str
    method: str
    folds: int
    details: str
    score: float | None
    baseline_score: float | None
    score_meaning: str
    unseen_share: float | None = None
