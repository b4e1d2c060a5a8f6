"""The keywords of each analysis. The service checks them, and holds their defaults."""

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypedDict

from numpy.typing import ArrayLike

from ope_client.datasets import Dataset
from ope_client.results import StateValues


class Frame(Protocol):
    """A table of pandas, Polars or PyArrow."""

    @property
    def columns(self) -> Any: ...


Table = Frame | Mapping[str, Any] | str | os.PathLike[str]
Log = Table | Dataset
# An array, a column's name, a list of names, or None to keep a stored column out.
Field = ArrayLike | None
Auto = Literal["auto"]
Direction = Literal["higher", "lower"]


class Model(Protocol):
    """A fitted classifier or regressor, as scikit-learn has them."""

    def predict(self, states: Any, /) -> Any: ...


# Such as {"scores": …, "epsilon": 0.1}; or a function or a model, which the client calls.
Rule = Mapping[str, Any] | Callable[[Any], Any] | Model | None


class DesignFields(TypedDict, total=False):
    cluster_id: Field
    sample_weight: Field


class LoggedFields(DesignFields, total=False):
    step_per_trajectory: int | None
    trajectory_length: Field
    trajectory_id: Field
    done: Field
    terminated: Field
    truncated: Field
    step: Field
    reward: Field
    pscore: Field
    log_pscore: Field
    behavior_policy_action_dist: Field
    behavior_policy: Rule
    marginal_pscore: Field
    logger_id: Field
    logger_pscore: Mapping[Any, Field] | Frame | None
    ranking: bool | None
    candidates: Field | Mapping[str, ArrayLike]
    action_group: Field
    action: Field
    action_type: Literal["discrete", "continuous"]
    action_labels: Field
    state: Field
    state_features: Field


class PolicyFields(TypedDict, total=False):
    evaluation_policy_action_dist: Field
    evaluation_policy_pscore: Field
    evaluation_policy_action: Field
    evaluation_policy: Rule
    evaluation_policy_marginal_pscore: Field
    state_action_value_prediction: Field
    logged_action_value_prediction: Field
    state_value_prediction: Field
    initial_state_value_prediction: Field
    state_marginal_importance_weight: Field
    state_action_marginal_importance_weight: Field


class MetricFields(TypedDict, total=False):
    reward: Field
    per: Field
    direction: Direction | None
    cap: float | None
    max_harm: float | None


class _SharedFields(LoggedFields, total=False):
    segment: Field


class Draws(DesignFields, total=False):
    value: Field
    target_density: Field
    proposal_density: Field
    log_target_density: Field
    log_proposal_density: Field


# The keywords that go into a request's `data`. All others are settings.
FIELDS = frozenset(
    name for group in (_SharedFields, PolicyFields, Draws) for name in group.__annotations__
)


class _Common(TypedDict, total=False):
    # More fields, by name: those of a service that is newer than this client.
    data: Mapping[str, Any]
    # For `submit` only: a repeat with the same key and arguments returns the same job.
    idempotency_key: str
    where: Mapping[str, Any] | None
    random_state: int | None
    ci: str | None
    alpha: float
    n_bootstrap_samples: int


class _Weighting(TypedDict, total=False):
    gamma: float
    horizon: int | Literal["infinite", "average"] | None
    kernel: str | None
    bandwidth: float | Sequence[float] | Auto | None
    fit: Mapping[str, Any] | None


class _Estimating(_Weighting, _Common, total=False):
    n_step_pdis: int | Auto
    threshold: float | Auto | None
    planned_episodes: int | None
    confounding: float
    value_range: float | Sequence[float] | None
    return_range: Sequence[float] | None


class EstimateOptions(LoggedFields, PolicyFields, _Estimating, total=False):
    estimators: Sequence[str] | None


class CompareOptions(_SharedFields, _Estimating, total=False):
    state_action_value_prediction: Field
    policies: Mapping[str, PolicyFields]
    baseline: str | None
    metrics: Mapping[str, MetricFields] | None
    direction: Direction
    target_lift: float | None
    estimator: str | None
    rank_by: Literal["value", "lower", "quantile", "cvar"]
    level: float
    true_values: Mapping[str, float] | None
    true_behavior_value: float | None
    safety_threshold: float | None
    scored_estimators: Sequence[str] | None


class DistributionOptions(LoggedFields, PolicyFields, _Weighting, _Common, total=False):
    estimators: Sequence[str] | None
    direction: Direction
    levels: ArrayLike
    return_model: Mapping[str, Field] | None
    max_cdf_rows: int


class StateValuesOptions(LoggedFields, PolicyFields, _Common, total=False):
    gamma: float
    visit: Literal["first", "every"]
    return_range: Sequence[float] | None
    previous: StateValues | Mapping[str, Any] | None


class ImproveOptions(LoggedFields, PolicyFields, _Common, total=False):
    gamma: float
    direction: Direction
    holdout: float
    confounding: float
    estimator: str | None
    n_step_pdis: int | Auto
    return_range: Sequence[float] | None


class ExpectOptions(Draws, _Common, total=False):
    pass
