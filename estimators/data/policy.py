"""A policy at the states of one log. Only this folder knows the forms in which one can be given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints, encode, pick, safe_log, take
from estimators.caching import cached
from estimators.data.groups import Groups
from estimators.data.kernels import Kernel, log_kernel
from estimators.data.log import Log
from estimators.data.nuisances import FitReport, Nuisances
from estimators.errors import DataError
from estimators.fields import Q_MATRIX, VALUE_COLUMNS, VALUES
from estimators.lazy import kept, picked, remade, vector, vectors, widened
from estimators.runner import map_rows

# How many columns stand for what a policy does, where a model only needs to tell its choices apart.
MARKS = 3


class Values(NamedTuple):
    """Q̂ of the logged action, and V̂, its mean under the policy."""

    q: Floats
    v: Floats


class Choices(NamedTuple):
    """Entry k says that at the `row[k]`-th row asked for, `action[k]` has chance `chance[k]`."""

    row: Ints
    action: Ints
    chance: Floats


@dataclass(frozen=True, eq=False)
class Policy(ABC):
    """`column` says what the policy does at each row of `log`, in the subclass's form."""

    log: Log
    column: Array
    nuisances: Nuisances = field(default_factory=Nuisances)
    # The same policy on the log's `uncut`.
    uncut: "Policy | None" = None
    # Where it was given: its chance of each logged item in its slot, or of the action's group.
    marginal: Floats | None = None
    # Whether the log's episodes are lists that were shown whole, so that a slot's reward may
    # depend on the slots below it too.
    slates: bool = False
    # Whether it was given as a rule, and what its user should know of how that was read.
    described: bool = False
    notes: tuple[str, ...] = ()
    # Whether the product of its ratios is the ratio of whole episodes.
    joint: ClassVar[bool] = True
    # Whether it takes one action at each row, and whether its ratios come from a kernel.
    deterministic: ClassVar[bool] = False
    smoothed: ClassVar[bool] = False
    by_step: ClassVar[tuple[str, ...]] = ("column", "marginal")

    @property
    @abstractmethod
    def prob(self) -> Floats:
        """π(a_t|s_t) of each logged action: a chance, or a density."""

    @property
    def log_prob(self) -> Floats:
        return safe_log(self.prob)

    @property
    def pscore(self) -> Floats:
        """What `prob` is divided by."""
        return self.log.need("pscore", "importance weights")

    @cached
    def log_ratio(self) -> Floats:
        """log c_t = log π(a_t|s_t) / pscore: −∞ where the policy never takes the logged action."""
        return log_ratios(self.prob, self.pscore)

    @cached
    def followed(self) -> Bools:
        """Whether the policy could have taken all the earlier steps of each row's episode."""
        episodes, left = self.log.episodes, self.prob == 0
        before = np.cumsum(left) - left
        return np.asarray(before == np.repeat(before[episodes.starts], episodes.lengths))

    @property
    def slot_source(self) -> "Policy | None":
        """A policy that has this one's chances slot by slot, if those can be had."""
        return None

    @property
    def slot_prob(self) -> Floats:
        """Of a `slot_source`: its chance of each logged item in its slot, whatever is above."""
        return self.prob

    def expect(self, q: Floats) -> Values:
        """From Q̂ of every action or, for continuous ones, of the logged action and the policy's."""
        if not self.log.continuous:
            raise DataError(
                Q_MATRIX,
                "needs the target's whole distribution: give evaluation_policy_action_dist or"
                f" evaluation_policy_action, or send {' and '.join(VALUE_COLUMNS)} instead",
            )
        if q.shape[1] != 2:
            raise DataError(
                Q_MATRIX,
                "needs two columns for continuous actions: the logged action's value, then the"
                " target's",
            )
        return Values(*np.ascontiguousarray(q.T))

    def marks(self, rows: Ints, rng: np.random.Generator) -> Array:
        """A few columns that differ wherever the policy acts differently."""
        return self.prob[rows, None]

    @cached
    def initial_value(self) -> Floats:
        """The model's value of each episode's first state."""
        given = self.nuisances.initial_state_value_prediction
        # Supplied values do not belong to a Q̂ that was fitted here, and would bias its correction.
        if given is not None and not self.nuisances.fit_of(VALUES):
            return given
        values = self.nuisances.need(VALUES, "a model-based estimate")
        return widened(self.log.episodes.firsts(values), np.float64)

    @property
    def fits(self) -> list[FitReport]:
        """All that was fitted for this policy's estimates."""
        return [*filter(None, [self.log.pscore_fit]), *self.nuisances.fits]

    def moved(self, log: Log, episodes: Ints, rows: Ints | None = None) -> Self:
        """The policy on `log`, which holds these episodes of its own log, or these rows of them."""
        rows = self.log.episodes.rows_of(episodes) if rows is None else rows
        models = self.nuisances.select(episodes, rows)
        columns = {name: take(getattr(self, name), rows) for name in self.by_step}
        return replace(self, log=log, nuisances=models, uncut=None, **columns)


class ByLoggedAction(Policy):
    """Known only by its chance, or density, of each logged action."""

    @property
    def prob(self) -> Floats:
        return self.column


@dataclass(frozen=True, eq=False)
class ByMarginal(ByLoggedAction):
    """Known only slot by slot, or group by group, as is the logger in `logged`."""

    logged: Floats = field(kw_only=True)
    joint: ClassVar[bool] = False
    by_step: ClassVar[tuple[str, ...]] = (*Policy.by_step, "logged")

    @property
    def pscore(self) -> Floats:
        return self.logged


def logging_policy(log: Log) -> Policy:
    """The logging policy as a target: every ratio is 1, whatever `pscore` is."""
    ones = np.ones(log.episodes.n_steps)
    return ByLoggedAction(
        Log(log.design, log.rewards, ones, trajectory_ids=log.trajectory_ids), ones
    )


class Listed(Policy):
    """A policy over discrete actions whose chance of every action is known."""

    @property
    def action(self) -> Ints:
        return self.log.need("action", "importance weights")

    @property
    def action_labels(self) -> Array | None:
        """The names of the actions that the log or the policy takes."""
        return self.log.action_labels

    @property
    @abstractmethod
    def width(self) -> int:
        """The most actions that it may take at one row."""

    def can_list(self, n_rows: int) -> bool:
        """Whether the `choices` of so many rows fit in memory. If not, a model ignores actions."""
        return True

    @abstractmethod
    def probs(self, rows: Ints, actions: Ints) -> Floats:
        """π(a|s) at these rows, with a column for each of these actions."""

    @abstractmethod
    def choices(self, rows: Ints) -> Choices:
        """The chances above 0 at these rows."""

    @abstractmethod
    def kinds(self, rows: Ints) -> Ints:
        """Ids from 0 that are equal just where the policy's chances are."""

    @abstractmethod
    def indexed(self) -> tuple[Ints, int]:
        """The logged actions as indices among those that either policy may take, and how many."""

    @abstractmethod
    def mass_on(self, actions: Bools) -> float:
        """The policy's chance of these actions of `indexed`, summed over the weighted rows."""

    @property
    def slot_source(self) -> Policy | None:
        """One whose slots do not heed each other has its own chances as marginals."""
        heeds, ranked = self._as_ranking
        return ranked if heeds else self

    @cached
    def _as_ranking(self) -> tuple[bool, Policy | None]:
        from estimators.data.rankings import as_plackett_luce, leaves_out_placed

        heeds = self.log.episodes.horizon > 1 and leaves_out_placed(self)
        return heeds, as_plackett_luce(self) if heeds else None

    def chance_of_group(self, groups: Groups) -> Floats:
        """At each row, of any action in the logged one's group."""
        logged = groups.of(self.action)

        def total(run: slice) -> Floats:
            rows = np.arange(*run.indices(len(logged)))
            at, action, chance = self.choices(rows)
            alike = groups.of(action) == logged[rows[at]]
            return np.asarray(np.bincount(at, chance * alike, len(rows)), dtype=np.float64)

        return vector(total, len(logged), self.width)

    def possible(self) -> Ints:
        """Every action that it may take, in any order and with repeats."""
        return self.column


class Stochastic(Listed):
    """A matrix of chances, with a column for each action."""

    @cached
    def prob(self) -> Floats:
        return picked(self.column, self.action)

    @property
    def width(self) -> int:
        return int(self.column.shape[1])

    def probs(self, rows: Ints, actions: Ints) -> Floats:
        return self.column[np.ix_(rows, actions)].astype(np.float64, copy=False)

    def choices(self, rows: Ints) -> Choices:
        chances = self.column[rows]
        row, action = np.nonzero(chances)
        return Choices(row, action, chances[row, action].astype(np.float64, copy=False))

    def expect(self, q: Floats) -> Values:
        def mean(rows: slice) -> Floats:
            return np.einsum("ij,ij->i", self.column[rows], q[rows], dtype=np.float64)  # type: ignore[no-any-return]

        def both(rows: slice) -> Values:  # One pass over the matrix serves both.
            return Values(pick(q[rows], self.action[rows]), mean(rows))

        if kept(*q.shape):
            return Values(*vectors(both, 2, len(q), min(q.shape[1], 8)))
        return Values(picked(q, self.action), remade(mean, len(q)))

    def marks(self, rows: Ints, rng: np.random.Generator) -> Array:
        directions = rng.standard_normal((self.width, MARKS))
        parts = map_rows(lambda part: self.column[rows[part]] @ directions, len(rows), self.width)
        return np.vstack(parts)

    def kinds(self, rows: Ints) -> Ints:
        # Equal rows give equal marks, and unequal ones almost surely do not.
        marks = np.einsum("ia,a->i", self.column, np.random.default_rng(0).random(self.width))
        return encode(marks[rows]).codes

    def indexed(self) -> tuple[Ints, int]:
        return self.action, self.width

    def mass_on(self, actions: Bools) -> float:
        if (weight := self.log.design.step_weight) is None:
            return float(np.einsum("ij->j", self.column, dtype=np.float64) @ actions)
        return float(np.einsum("i,ij->j", weight, self.column, dtype=np.float64) @ actions)

    def chance_of_group(self, groups: Groups) -> Floats:
        logged, each = groups.of(self.action), groups.of(np.arange(self.width))
        return vector(
            lambda rows: np.einsum("ij,ij->i", self.column[rows], each == logged[rows, None]),
            *self.column.shape,
        )

    def possible(self) -> Ints:
        return np.flatnonzero(self.column.max(axis=0))


@dataclass(frozen=True, eq=False)
class Deterministic(Listed):
    """One discrete action at each row. `labels` adds the names of those never logged."""

    labels: Array | None = None
    deterministic: ClassVar[bool] = True

    @cached
    def prob(self) -> Floats:
        logged, own = self.action, self.column
        return vector(lambda rows: (logged[rows] == own[rows]).astype(np.float64), len(own))

    @property
    def action_labels(self) -> Array | None:
        return self.log.action_labels if self.labels is None else self.labels

    @property
    def width(self) -> int:
        return 1

    def probs(self, rows: Ints, actions: Ints) -> Floats:
        return np.equal(self.column[rows, None], actions).astype(np.float64)

    def choices(self, rows: Ints) -> Choices:
        return Choices(np.arange(len(rows)), self.column[rows], np.ones(len(rows)))

    def expect(self, q: Floats) -> Values:
        return Values(picked(q, self.action), picked(q, self.column))

    def marks(self, rows: Ints, rng: np.random.Generator) -> Array:
        return rng.standard_normal((len(rows), MARKS))[self.kinds(rows)]

    def kinds(self, rows: Ints) -> Ints:
        return encode(self.column[rows]).codes

    @cached
    def _indices(self) -> tuple[Ints, Ints, int]:
        return as_indices(self.action, self.column)

    def indexed(self) -> tuple[Ints, int]:
        return self._indices[0], self._indices[2]

    def mass_on(self, actions: Bools) -> float:
        _, own, size = self._indices
        return float(np.bincount(own, self.log.design.step_weight, size) @ actions)


@dataclass(frozen=True, eq=False)
class Smoothed(Policy):
    """One continuous action at each row, blurred by a kernel (Kallus and Zhou, 2018)."""

    kernel: Kernel = "gaussian"
    bandwidth: Floats | None = None
    deterministic: ClassVar[bool] = True
    smoothed: ClassVar[bool] = True

    @property
    def log_prob(self) -> Floats:
        assert self.bandwidth is not None
        gap = self.column - self.log.need("action", "a kernel")
        return log_kernel(self.kernel, gap, self.bandwidth)

    @property
    def prob(self) -> Floats:
        return np.exp(self.log_prob)

    @cached
    def log_ratio(self) -> Floats:
        return self.log_prob - safe_log(self.log.need("pscore", "importance weights"))

    def marks(self, rows: Ints, rng: np.random.Generator) -> Array:
        return self.column[rows][:, :MARKS]


def as_indices(logged: Ints, own: Ints) -> tuple[Ints, Ints, int]:
    """Two sets of action ids as indices from 0, and a bound. Small ids serve as they are."""
    low, high = min(logged.min(), own.min()), max(logged.max(), own.max())
    if 0 <= low <= high < max(len(logged), len(own)):
        return logged, own, int(high) + 1
    joint = encode(np.concatenate([logged, own]))
    return joint.codes[: len(logged)], joint.codes[len(logged) :], len(joint.labels)


def log_ratios(prob: Floats, pscore: Floats) -> Floats:
    # Dividing first keeps a ratio of exactly 1 exact; `make_log` rules out an overflow.
    return vector(
        lambda rows: safe_log(np.divide(prob[rows], pscore[rows], dtype=np.float64)), len(prob)
    )
