"""The rows of a table of values, and what is kept to update it."""

from dataclasses import dataclass

from estimators.analyses.state_values.visits import Label, Visit
from estimators.diagnostics import Explanation, Reliability

FORMAT_VERSION = 1
OTHER_VERSION = (
    f"is not in format version {FORMAT_VERSION}, so it cannot be updated. Run its batches again"
)


@dataclass(frozen=True)
class StateValue:
    """V(s). A value is None where it is undefined, and `reasons` says why."""

    state: Label
    visits: int
    episodes: int
    ordinary: float | None
    ordinary_lower: float | None
    ordinary_upper: float | None
    weighted: float | None
    weighted_lower: float | None
    weighted_upper: float | None
    effective_sample_size: float
    reliability: Reliability
    reasons: list[str]


@dataclass(frozen=True)
class ActionValue(StateValue):
    """Q(s, a): the action is taken as given, and the target chooses from the next step on."""

    action: Label


@dataclass(frozen=True)
class SavedTable:
    """The labels of a table's rows, and the columns of its sums by name."""

    state: list[Label]
    action: list[Label] | None
    sums: dict[str, list[float]]


@dataclass(frozen=True)
class Checkpoint:
    """All that a later batch needs of the batches so far."""

    format_version: int
    gamma: float
    visit: Visit
    n_trajectories: int
    n_steps: int
    lowest_return: float
    highest_return: float
    states: SavedTable
    actions: SavedTable | None


@dataclass(frozen=True)
class StateValues:
    """The counts cover every batch so far."""

    n_trajectories: int
    n_steps: int
    gamma: float
    visit: Visit
    states: list[StateValue]
    actions: list[ActionValue]
    explanations: list[Explanation]
    checkpoint: Checkpoint
