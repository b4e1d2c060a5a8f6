"""The rows of a table of values, and what is kept to update it."""

from dataclasses import dataclass, field

from estimators.analyses.estimate import OfLog, about
from estimators.arrays import Label
from estimators.core.support import Support
from estimators.core.visits.visits import Visit
from estimators.data.fingerprints import Sample
from estimators.diagnostics.rules import Reliability
from estimators.diagnostics.wording import Explanation
from estimators.inference.tables import WholeLog

# Version 2 has two more sums a row, which only clusters and sample weights need.
FORMAT_VERSIONS = (1, 2)
OTHER_VERSION = "is not in format version 1 or 2, so it cannot be updated. Run its batches again"


@dataclass(frozen=True)
class StateValue:
    """V(s). A value is None where it is undefined, and `reasons` says why."""

    state: Label
    visits: int
    episodes: int
    clusters: int
    ordinary: float | None
    ordinary_lower: float | None
    ordinary_upper: float | None
    weighted: float | None
    weighted_lower: float | None
    weighted_upper: float | None
    behavior_value: float | None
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
    # A table that lacks this is still whole, and gives no `behavior_value`.
    behavior: list[float] | None = None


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
    # A checkpoint that lacks these is still whole: they only sharpen the checks and `auto`.
    n_clusters: int | None = None
    horizon: int = 0
    support: Support | None = None
    cluster_hashes: list[int] = field(default_factory=list)
    whole: WholeLog | None = None
    design_effect: float = 1.0
    batch_hashes: list[int] = field(default_factory=list)
    episode_hashes: Sample | None = None
    # The reason codes of any batch whose inputs spoil its weights, which stay in the sums.
    faults: list[str] = field(default_factory=list)

    @property
    def n_units(self) -> int:
        return self.n_trajectories if self.n_clusters is None else self.n_clusters


@dataclass(frozen=True, kw_only=True)
class StateValues(OfLog):
    """The counts cover every batch so far."""

    gamma: float
    visit: Visit
    states: list[StateValue]
    actions: list[ActionValue] = about("Empty unless the log has discrete actions.")
    explanations: list[Explanation] = about("A sentence for each code in `reasons`.")
    checkpoint: Checkpoint = about("What `previous` needs. It is not for reading.")
