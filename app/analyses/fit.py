"""The `fit` object of a request."""

from typing import Annotated

from pydantic import Field

from app.analysis import Schema
from estimators import (
    AlmSetting,
    FeatureKind,
    FitOptions,
    ValueMethod,
    WeightMethod,
)

MAX_FOLDS = 20


class Fit(Schema):
    """How missing predictions and weights are fitted from `state` or `state_features`."""

    value_method: ValueMethod = Field(
        "auto",
        description="The model of Q̂. `tabular` reads `state`; `ridge`, `boosting` and `dynamics` "
        "read `state_features`, and `auto` chooses or blends them by held-out error.",
    )
    weight_method: WeightMethod = Field(
        FitOptions.weight_method,
        description="The model of the marginal weights. `tabular` reads `state`; `mwl` (minimax "
        "weight learning) and `alm` (augmented Lagrangian) read `state_features`.",
    )
    alm_setting: AlmSetting = Field(
        FitOptions.alm_setting,
        description="`best_dice` constrains the weights to be non-negative and normalised; "
        "`dual_dice` does not.",
    )
    features: FeatureKind = Field(
        FitOptions.features,
        description="`linear` uses `state_features` as they are; `kernel` adds Gaussian kernels.",
    )
    folds: int = Field(
        FitOptions.folds, ge=2, le=MAX_FOLDS, description="Folds of episodes for cross-fitting."
    )
    weight_penalty: Annotated[float, Field(ge=0, le=1e9)] | None = Field(
        None, description="Shrinkage of the marginal weights, in imaginary rows. 0 is none."
    )
    pool_steps: bool | None = Field(
        None,
        description="Whether tables, `ridge` and weights learn one step from the rows of others. "
        "By default the data decides.",
    )
    pscore: bool = Field(
        FitOptions.pscore,
        description="Fit the logging policy, in place of any `pscore` in the data. It is right "
        "only if the state holds everything that the logging policy looked at.",
    )

    def options(self) -> FitOptions:
        return FitOptions(**self.model_dump())
