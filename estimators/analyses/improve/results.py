"""A learned policy, and what it is worth."""

from dataclasses import dataclass
from typing import Literal

from estimators.analyses.state_values.visits import Label
from estimators.diagnostics import Explanation, Reliability

HOLDOUT = 0.5


@dataclass(frozen=True)
class Choice:
    """The action for one state. `visits` counts the training steps that took it there."""

    state: Label
    action: Label
    visits: int
    n_actions_tried: int


@dataclass(frozen=True)
class Improvement:
    """`value` is that of `policy`, with the logging policy acting in every state not in it."""

    n_trajectories: int
    n_steps: int
    n_training_trajectories: int
    n_held_out_trajectories: int
    random_state: int
    policy: list[Choice]
    fallback: Literal["logging_policy"]
    unseen_states: list[Label]
    fallback_share: float
    n_sweeps: int
    estimator: str
    value: float | None
    lower: float | None
    upper: float | None
    std_error: float | None
    effective_sample_size: float | None
    reliability: Reliability
    reasons: list[str]
    explanations: list[Explanation]
    behavior_value: float
