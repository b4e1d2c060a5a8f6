"""What was logged."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from estimators.arrays import Array, Bools, Coded, Floats, Ints, Label, take
from estimators.data.design import Design
from estimators.data.endings import at_time_limit
from estimators.data.episodes import Episodes
from estimators.data.nuisances import FitReport
from estimators.errors import missing
from estimators.fields import TARGETS

if TYPE_CHECKING:
    from estimators.data.policy import Policy
    from estimators.data.validation import Given

Horizon = int | Literal["infinite", "average"]


@dataclass(frozen=True, eq=False)
class Log:
    """N logged steps, sorted by episode and then by step. Build one with `make_log`.

    `rewards` has a column for each of M metrics, and an estimator reads the first. Discrete actions
    are integers of shape (N), which index `action_labels` where there are any; continuous ones have
    shape (N, d).
    """

    design: Design
    rewards: tuple[Floats, ...]
    pscore: Floats | None = None
    action: Array | None = None
    continuous: bool = False
    state: Coded | None = None
    state_features: Floats | None = None
    action_labels: Array | None = None
    trajectory_ids: Array | None = None
    # Each episode's segment, in a comparison that has them.
    segment: Coded | None = None
    # Where flags say so: which episodes went on after their last row.
    cut: Bools | None = None
    # Where episodes that were cut short are left out: the log that still holds them.
    uncut: "Log | None" = None
    # A horizon that the episodes do not reach, so that only a model of the process can.
    outlook: Horizon | None = None
    # Where long episodes were split: which pieces are their first.
    opening: Bools | None = None
    # The logging policy's chance of every action, (N, A), where it was given.
    pscore_dist: Floats | None = None
    # Set where `pscore` was fitted on this log.
    pscore_fit: FitReport | None = None
    # The caller's own rows, with which the fields of a policy line up.
    given: "Given | None" = None
    # The policy whose fields came with the log's, if any did. No estimator reads it.
    target: "Policy | None" = None

    @property
    def episodes(self) -> Episodes:
        return self.design.episodes

    @property
    def reward(self) -> Floats:
        return self.rewards[0]

    @property
    def has_states(self) -> bool:
        return self.state is not None or self.state_features is not None

    @property
    def unfinished(self) -> Bools:
        """Which episodes went on after their last row."""
        return at_time_limit(self.episodes.lengths) if self.cut is None else self.cut

    def need(self, field: str, purpose: str) -> Array:
        """An array field, or an error that says what it is needed for."""
        value: Array | None = getattr(self, field)
        if value is None:
            raise missing(field, f"is required for {purpose}")
        return value

    def need_target(self) -> "Policy":
        if self.target is None:
            raise missing(TARGETS[0], f"is required, or else one of {', '.join(TARGETS[1:])}")
        return self.target

    def mean_return(self, gamma: float) -> float:
        """The logging policy's value."""
        return self.design.mean(self.episodes.returns(self.reward, gamma))

    def episode_name(self, episode: int) -> Label:
        """Its `trajectory_id`, or else its place in the log from 0."""
        ids = self.trajectory_ids
        return episode if ids is None else ids[episode : episode + 1].item()

    def unit_name(self, unit: int) -> Label:
        """Its `cluster_id`, or else the name of its episode."""
        place, labels = self.design.label(unit)
        return self.episode_name(place) if labels is None else labels[place : place + 1].item()

    def with_rewards(self, *columns: Floats) -> "Log":
        """The same episodes with these metrics, whose rows are in this log's order."""
        return replace(self, rewards=columns, target=None)

    def select(self, episodes: Ints) -> "Log":
        """The log of these episodes, in this order, with its target."""
        chosen = self.pieces(
            episodes, self.episodes.rows_of(episodes), self.design.select(episodes)
        )
        return replace(chosen, target=self.target and self.target.moved(chosen, episodes))

    def pieces(self, episodes: Ints, rows: Ints, design: Design) -> "Log":
        """A log whose episodes are runs of these rows, each from within one of these episodes."""
        ids = self.trajectory_ids
        by_step = ("pscore", "pscore_dist", "action", "state", "state_features")
        return replace(
            self,
            design=design,
            trajectory_ids=episodes if ids is None else ids[episodes],
            given=self.given and self.given.select(episodes),
            rewards=tuple(take(column, rows) for column in self.rewards),
            **{name: take(getattr(self, name), episodes) for name in ("cut", "opening", "segment")},
            uncut=None,
            target=None,
            **{name: take(getattr(self, name), rows) for name in by_step},
        )
