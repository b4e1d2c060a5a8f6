"""The models that belong to one policy: its Q̂ and its marginal weights, supplied or fitted."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from estimators.arrays import Floats, Ints, take
from estimators.errors import missing
from estimators.fields import MARGINALS, Q_MATRIX, VALUE_COLUMNS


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


@dataclass(frozen=True, eq=False)
class Process:
    """A policy in a model of the process, whose rewards and moves are the same at every step.

    `initial` is the model's value of each episode's start. `weight` is each row's stationary
    ρ(s, a): how often the target does what the row did, at any step, for each episode logged.
    `residual` is by how much the model missed what followed the row. `doubt` is the standard
    deviation of the value among fits that the log cannot tell apart, and `unseen` the share of the
    target's episodes that leave what the log holds. It `drifts` if the steps turn out to differ.
    """

    initial: Floats
    weight: Floats
    residual: Floats
    doubt: float = 0.0
    unseen: float = 0.0
    drifts: bool = False
    # Whether it rests on a guess that nothing checks, as one learner on features does.
    unchecked: bool = False
    # Whether its errors last within an episode, so that the state hides something.
    remembers: bool = False
    # Whether `unseen` was counted pair by pair, so that no ratio could say more of the support.
    counted: bool = False
    # Residuals that are free of the error in V̂, where `residual` is not. Checks read these.
    probe: Floats | None = None


@dataclass(frozen=True, eq=False)
class Nuisances:
    """One entry a logged step; the initial values have one an episode.

    Q̂ is always in the two value columns, and its matrix is kept beside them where it came as one.
    `fits` has a report for each field that was fitted on this log.
    """

    state_action_value_prediction: Floats | None = None
    logged_action_value_prediction: Floats | None = None
    state_value_prediction: Floats | None = None
    initial_state_value_prediction: Floats | None = None
    state_marginal_importance_weight: Floats | None = None
    state_action_marginal_importance_weight: Floats | None = None
    process: Process | None = None
    fits: tuple[FitReport, ...] = ()

    def has(self, field: str) -> bool:
        return getattr(self, field) is not None

    @property
    def has_marginals(self) -> bool:
        return any(map(self.has, MARGINALS))

    def need(self, field: str, purpose: str) -> Floats:
        value: Floats | None = getattr(self, field)
        if value is None:
            raise missing(field, f"is required for {purpose}")
        return value

    def fit_of(self, field: str) -> FitReport | None:
        return next((fit for fit in self.fits if fit.field == field), None)

    def taking(self, other: "Nuisances", fields: Collection[str]) -> "Nuisances":
        """With those of these fields that the other has, and its reports on them."""
        taken = {name: getattr(other, name) for name in fields if other.has(name)}
        fits = [fit for fit in other.fits if fit.field in taken and fit not in self.fits]
        return replace(self, **taken, fits=(*self.fits, *fits))

    def select(self, episodes: Ints, rows: Ints) -> "Nuisances":
        by_step = (Q_MATRIX, *VALUE_COLUMNS, *MARGINALS)
        return replace(
            self,
            process=None,
            initial_state_value_prediction=take(self.initial_state_value_prediction, episodes),
            **{name: take(getattr(self, name), rows) for name in by_step},
        )
