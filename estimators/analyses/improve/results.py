"""A learned policy, and what it is worth."""

from dataclasses import dataclass
from typing import Literal

from estimators.analyses.estimate import OfLog, about
from estimators.arrays import Label
from estimators.diagnostics.rules import Reliability
from estimators.diagnostics.wording import Explanation

HOLDOUT = 0.5


@dataclass(frozen=True)
class Choice:
    """The action for one state. `visits` counts the training steps that took it there."""

    state: Label
    action: Label
    visits: int
    n_actions_tried: int


@dataclass(frozen=True, kw_only=True)
class Improvement(OfLog):
    """`value` is that of `policy`, with the logging policy acting in every state not in it."""

    n_training_trajectories: int
    n_held_out_trajectories: int
    random_state: int
    policy: list[Choice] = about("One row for each state that training saw.")
    fallback: Literal["logging_policy"] = about("What acts in any other state.")
    unseen_states: list[Label] = about("Held-out states that training never saw.")
    fallback_share: float = about("The share of held-out steps in those states.")
    n_sweeps: int = about("Rounds of evaluation and improvement.")
    estimator: str
    value: float | None = about("Of `policy` with its fallback, on held-out episodes.")
    lower: float | None
    upper: float | None
    std_error: float | None
    effective_sample_size: float | None
    reliability: Reliability
    reasons: list[str]
    explanations: list[Explanation] = about("A sentence for each code in `reasons`.")
    behavior_value: float = about("The whole log's own mean return.")
