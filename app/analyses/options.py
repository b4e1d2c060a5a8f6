"""Settings that several analyses share. Each group is a base class for their requests."""

from dataclasses import fields
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field, Strict

from app.analyses.fit import Fit
from app.analysis import Schema
from app.data.limits import MAX_RESAMPLES, MAX_STEPS
from estimators import (
    CATALOGUE,
    LARGEST,
    METHODS,
    MOST_CONFOUNDING,
    MOST_HORIZON,
    RESAMPLES,
    SMALLEST_ALPHA,
    Auto,
    Direction,
    Kernel,
    Settings,
)

if TYPE_CHECKING:
    EstimatorName = str
    IntervalName = str
else:
    EstimatorName = Literal[*CATALOGUE]
    IntervalName = Literal[*METHODS]

Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]
Range = Annotated[tuple[Number, Number], Strict(False)]
Confounding = Annotated[
    float,
    Field(
        ge=1,
        le=MOST_CONFOUNDING,
        description="Γ: the ends hold even if something unlogged moved the odds of each logged"
        " action by up to this factor.",
    ),
]


class Discounting(Schema):
    gamma: float = Field(Settings.gamma, gt=0, le=1, description="The discount.")


class Preferring(Schema):
    direction: Direction = Field(
        "higher", description="Which returns are better: `lower` for a cost, a loss or a harm."
    )


class Resampling(Schema):
    alpha: float = Field(
        Settings.alpha,
        ge=SMALLEST_ALPHA,
        lt=1,
        description="Intervals are two-sided, at level 1 − alpha.",
    )
    n_bootstrap_samples: Annotated[int, Field(ge=2, le=MAX_RESAMPLES)] | None = Field(
        None,
        description=f"{RESAMPLES:,} by default. `auto` resamples only for quantiles and CVaRs,"
        " or if you give this.",
    )


class Weighting(Discounting):
    """What is valued, how the importance ratios are made, and what is fitted."""

    horizon: (
        Annotated[int, Field(ge=1, le=MOST_HORIZON)] | Literal["infinite", "average"] | None
    ) = Field(
        None,
        description="How many steps count: by default, those of the longest episode. `infinite`"
        " needs gamma below 1, and `average` is the long-run reward per step.",
    )
    kernel: Kernel | None = Field(
        None, description='For a deterministic continuous target; "gaussian" by default.'
    )
    bandwidth: Positive | Annotated[list[Positive], Field(min_length=1)] | Auto | None = Field(
        None, description='The kernel\'s width, or one for each dimension; "auto" by default.'
    )
    fit: Fit | None = Field(None, description="How to fit what the estimators lack.")


class Estimating(Weighting, Resampling):
    """All the settings of a policy-value estimate."""

    n_step_pdis: Annotated[int, Field(ge=0, le=MAX_STEPS)] | Auto = Field(
        0, description="k: how many recent ratios follow the marginal weight."
    )
    threshold: Annotated[float, Field(ge=0, le=LARGEST)] | Auto | None = Field(
        None, description='λ of the tamed estimators; "auto" by default.'
    )
    ci: IntervalName | None = Field("auto", description="The interval; null for none.")
    planned_episodes: Annotated[int, Field(ge=1, le=10**15)] | None = Field(
        None,
        description="For `confidence_sequence`: the size of log at which it is tightest; 10,000 by"
        " default. Keep it the same at every look.",
    )
    confounding: Confounding = 1.0
    value_range: Positive | Range | None = Field(
        None, description="Bounds on an estimator's per-episode values: a width, or [low, high]."
    )
    return_range: Range | None = Field(
        None, description="Bounds on an episode's discounted return: [low, high]."
    )


_SETTINGS = frozenset(field.name for field in fields(Settings))


def settings_of(request: Schema) -> Settings:
    """The library's settings, from those of them that the request has."""
    values = {name: value for name, value in vars(request).items() if name in _SETTINGS}
    if fit := values.pop("fit", None):
        values["fit"] = fit.options()
    return Settings(**values)
