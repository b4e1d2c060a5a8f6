"""What was logged."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

from estimators.arrays import Array, Bools, Coded, Floats, Ints, Label, take
from estimators.data.design import Design
from estimators.data.endings import at_time_limit
from estimators.data.episodes import Episodes
from estimators.data.groups import Groups
from estimators.data.mixture import balanced
from estimators.data.nuisances import FitReport
from estimators.data.offers import Offer
from estimators.errors import DataError, missing
from estimators.fields import TARGET_PSCORE, TARGETS

if TYPE_CHECKING:
    from estimators.data.policy import Policy
    from estimators.data.validation import Given

Horizon = int | Literal["infinite", "average"]
_BY_STEP = (
    *("pscore", "pscore_dist", "logger_pscores", "marginal_pscore"),
    *("action", "offer", "state", "state_features"),
)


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
    # The logging policy itself, where its chance of every action is known.
    logger: "Policy | None" = None
    # Each of several loggers' chance of the logged action, (N, L). `pscore` is then their mixture.
    logger_pscores: Floats | None = None
    # The logger's chance of each logged item in its slot, or of the action's group.
    marginal_pscore: Floats | None = None
    # Whether each episode is a list in which no item comes twice; None leaves that to each policy.
    ranking: bool | None = None
    offer: Offer | None = None
    groups: Groups | None = None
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

    def need_target(self, joint: bool = True) -> "Policy":
        """`joint=False` also takes one that is known only by its marginals."""
        if self.target is None:
            raise missing(TARGETS[0], f"is required, or else one of {', '.join(TARGETS[1:])}")
        if joint and not self.target.joint:
            raise only_marginals(self, "this analysis")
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
        if chosen.logger_pscores is not None and chosen.pscore_fit is None:
            # The loggers have other shares of these episodes.
            chosen = replace(chosen, pscore=balanced(chosen.design, chosen.logger_pscores))
        return replace(chosen, target=self.target and self.target.moved(chosen, episodes))

    def pieces(self, episodes: Ints, rows: Ints, design: Design) -> "Log":
        """A log whose episodes are runs of these rows, each from within one of these episodes."""
        ids = self.trajectory_ids
        made = replace(
            self,
            design=design,
            trajectory_ids=episodes if ids is None else ids[episodes],
            given=self.given and self.given.select(episodes),
            rewards=tuple(take(column, rows) for column in self.rewards),
            **{name: take(getattr(self, name), episodes) for name in ("cut", "opening", "segment")},
            uncut=None,
            target=None,
            **{name: take(getattr(self, name), rows) for name in _BY_STEP},
        )
        return replace(made, logger=self.logger and self.logger.moved(made, episodes, rows))


def only_marginals(log: Log, purpose: str) -> DataError:
    return missing(
        "pscore" if log.pscore is None else TARGET_PSCORE,
        f"is required for {purpose}: the chance of the logged action, given the steps before it."
        " Marginals alone serve iips, sniips, pseudo_inverse, snpi, mips and snmips",
    )
