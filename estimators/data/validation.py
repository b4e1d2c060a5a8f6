"""The edge of the library: raw arrays in, a checked and sorted `Log` or `Policy` out."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Array, Coded, Floats, Ints, encode, take
from estimators.caching import cached
from estimators.data import checks, endings
from estimators.data.actions import Actions, read_actions
from estimators.data.described import Description, described, is_gaussian
from estimators.data.design import make_design
from estimators.data.episodes import Episodes
from estimators.data.features import feature_matrix
from estimators.data.grouping import Grouping, with_open_end
from estimators.data.horizon import without_censored
from estimators.data.log import Log
from estimators.data.logger import read_logger
from estimators.data.marginals import with_marginal
from estimators.data.nuisances import Nuisances
from estimators.data.policy import (
    ByLoggedAction,
    Deterministic,
    Listed,
    Policy,
    Smoothed,
    Stochastic,
    Values,
)
from estimators.data.settled import expected_on_offer, follows_offer, settled
from estimators.errors import DataError, missing, suggest
from estimators.fields import (
    CANDIDATES,
    CHOICE,
    DESIGN,
    DIST,
    ENDINGS,
    GROUPS,
    INITIAL,
    LOGGER_ID,
    LOGGER_MARGINAL,
    LOGGER_RULE,
    MARGINALS,
    MARKERS,
    Q_MATRIX,
    RULE,
    STATES,
    TARGET_MARGINAL,
    TARGET_PSCORE,
    TARGETS,
    VALUE_COLUMNS,
)
from estimators.lazy import AnyArray


class PolicyFields(TypedDict, total=False):
    """The fields of one policy. A field that is None counts as absent."""

    evaluation_policy_action_dist: ArrayLike | None
    evaluation_policy_pscore: ArrayLike | None
    evaluation_policy_action: ArrayLike | Coded | None
    evaluation_policy: Description | None
    evaluation_policy_marginal_pscore: ArrayLike | None
    state_action_value_prediction: ArrayLike | None
    logged_action_value_prediction: ArrayLike | None
    state_value_prediction: ArrayLike | None
    initial_state_value_prediction: ArrayLike | None
    state_marginal_importance_weight: ArrayLike | None
    state_action_marginal_importance_weight: ArrayLike | None


class Fields(PolicyFields, total=False):
    """The fields of a log, and of its target if it has one."""

    step_per_trajectory: int | None
    trajectory_length: ArrayLike | None
    # A caller that has already grouped the rows by their ids may pass that grouping.
    trajectory_id: ArrayLike | Coded | Grouping | None
    step: ArrayLike | None
    done: ArrayLike | None
    terminated: ArrayLike | None
    truncated: ArrayLike | None
    cluster_id: ArrayLike | Coded | None
    sample_weight: ArrayLike | None
    # Ids that may be clusters. They change no number, but the verdict heeds any dependence.
    suspected_cluster_id: ArrayLike | Coded | None
    reward: ArrayLike | None
    pscore: ArrayLike | None
    log_pscore: ArrayLike | None
    behavior_policy_action_dist: ArrayLike | None
    behavior_policy: Description | None
    marginal_pscore: ArrayLike | None
    logger_id: ArrayLike | Coded | None
    logger_pscore: Mapping[Any, ArrayLike] | None
    ranking: bool | None
    # A matrix, a list of lists, or a mapping of their `values` and `lengths`.
    candidates: Any
    action_group: Any
    action: ArrayLike | Coded | None
    action_type: Literal["discrete", "continuous"] | None
    action_labels: ArrayLike | None
    state: ArrayLike | Coded | None
    state_features: ArrayLike | None


@dataclass(frozen=True, eq=False)
class Given:
    """How the caller's rows became a log's: their grouping, and which episodes the log keeps."""

    rows: Grouping
    actions: Actions
    kept: Ints | None = None

    def select(self, episodes: Ints) -> "Given":
        return replace(self, kept=episodes if self.kept is None else self.kept[episodes])

    @cached
    def n_rows(self) -> int:
        return int(self.rows.lengths.sum())

    @cached
    def origin(self) -> Ints:
        """The caller's row for each of the log's."""
        return np.asarray(self.arranged({"row": np.arange(self.n_rows)})["row"])

    def arranged(self, columns: dict[str, Any]) -> dict[str, Any]:
        for name, column in columns.items():
            checks.same_length(name, column, self.n_rows, "reward")
        columns = self.rows.sorted(columns)
        if self.kept is None:
            return columns
        rows = Episodes(self.rows.lengths).rows_of(self.kept)
        return {name: take(column, rows) for name, column in columns.items()}

    def by_episode(self, field: str, values: Array) -> Array:
        values = self.rows.by_episode(field, values)
        return values if self.kept is None else values[self.kept]


def make_log(**fields: Unpack[Fields]) -> Log:
    """Check the arrays and sort the rows into episodes. A policy's fields make the log's `target`.

    Raises `DataError`, with the row counted in the order given.
    """
    given = _present(fields, Fields)
    target = {name: given.pop(name) for name in PolicyFields.__annotations__ if name in given}
    if is_gaussian(target.get(RULE)) or is_gaussian(given.get(LOGGER_RULE)):
        given.setdefault("action_type", "continuous")
    log = _log(given, _width_of(target.get(DIST)))
    return replace(log, target=make_policy(log, **target)) if target else log


def _present(fields: Mapping[str, Any], known: type) -> dict[str, Any]:
    for name in fields:
        if name not in known.__annotations__:
            raise DataError(name, f"is not a field{suggest(name, known.__annotations__)}")
    return {name: value for name, value in fields.items() if value is not None}


def _width_of(matrix: Any) -> int | None:
    return matrix.shape[1] if isinstance(matrix, AnyArray) and matrix.ndim == 2 else None


def _log(given: dict[str, Any], width: int | None) -> Log:
    continuous = _is_continuous(given)
    _check_log_fields(given, continuous)
    columns = _read(given, continuous)
    if continuous:
        actions = Actions(None)
        _check_density_columns(given, "pscore", columns.get("action"))
    else:
        actions = read_actions(given.get("action"), given.get("action_labels"))
        columns |= {} if actions.codes is None else {"action": actions.codes}
    for name, column in columns.items():
        checks.same_length(name, column, len(columns["reward"]), "reward")
    columns |= read_logger(given, actions, continuous)
    flags = endings.read_flags(given, len(columns["reward"]))
    rows = Grouping.of(given, len(columns["reward"]), flags)
    flags = with_open_end(given, flags)
    design = make_design(rows, *map(given.get, (*DESIGN, "suspected_cluster_id", LOGGER_ID)))
    columns = rows.sorted(columns)
    log = Log(
        design,
        (columns.pop("reward"),),
        continuous=continuous,
        action_labels=actions.labels,
        trajectory_ids=rows.ids,
        cut=endings.censored(rows, flags) if flags else None,
        given=Given(rows, actions),
        **columns,
    )
    log = settled(log, given, width)
    return without_censored(log if design.counted is None else log.select(design.counted))[0]


def _is_continuous(given: dict[str, Any]) -> bool:
    if given.get("action_type", "discrete") not in ("discrete", "continuous"):
        raise DataError("action_type", 'must be "discrete" or "continuous"')
    return bool(given.get("action_type") == "continuous")


def _check_log_fields(given: dict[str, Any], continuous: bool) -> None:
    if "reward" not in given:
        raise missing("reward", "is required")
    if not given.keys() & {*MARKERS, *ENDINGS}:
        raise missing(
            MARKERS[0],
            f"is required, or else one of {', '.join(MARKERS[1:])}, to say how rows form episodes."
            " A bandit log says step_per_trajectory: 1",
        )
    # Beside ids, `done` tells the episodes that ended from those that were cut short.
    markers = [name for name in MARKERS if name != "done" or "trajectory_id" not in given]
    for names in (markers, STATES):
        checks.one_of(False, **{name: given.get(name) for name in names})
    if "step" in given and "trajectory_id" not in given:
        raise missing("trajectory_id", "is required with step")
    for name in ("action_labels", CANDIDATES, GROUPS):
        _check_discrete(name, given, continuous)


def _check_discrete(field: str, given: dict[str, Any], continuous: bool) -> None:
    if continuous and field in given:
        raise DataError(
            field,
            f"is for discrete actions. A continuous target is {TARGET_PSCORE} (its density at the"
            f" logged action) or {CHOICE}",
        )


def _read(given: dict[str, Any], continuous: bool) -> dict[str, Any]:
    """The checked per-step columns, but for discrete actions."""
    readers: dict[str, Callable[[str, Any], Any]] = {
        "reward": checks.numbers,
        "pscore": lambda _, values: checks.pscore(values, continuous),
        LOGGER_MARGINAL: lambda name, values: checks.pscore(values, continuous, name),
        DIST: checks.distribution,
        TARGET_MARGINAL: checks.densities if continuous else checks.probabilities,
        TARGET_PSCORE: checks.densities if continuous else checks.probabilities,
        # The matrix is large, so its cells are checked through the values made of them.
        Q_MATRIX: lambda name, values: checks.floats(name, values, (2,)),
        **dict.fromkeys(VALUE_COLUMNS, checks.numbers),
        **dict.fromkeys(MARGINALS, checks.weights),
        "state": lambda name, values: encode(
            checks.labels(name, values, ": state holds ids; measurements go in state_features")
        ),
        "state_features": feature_matrix,
        **dict.fromkeys(("action", CHOICE) if continuous else (), checks.matrix),
    }
    return {name: read(name, given[name]) for name, read in readers.items() if name in given}


def _check_density_columns(given: dict[str, Any], field: str, action: Floats | None) -> None:
    shape = np.shape(given.get(field, ()))
    if action is not None and shape[1:] not in ((), (1,), action.shape[1:]):
        problem = f"has {shape[1]} columns, but action has {action.shape[1]} dimensions"
        raise DataError(field, problem)


def make_policy(log: Log, **fields: Unpack[PolicyFields]) -> Policy:
    """A policy and its models, from arrays in the row order in which `make_log` got the log's."""
    assert log.given is not None
    given = _present(fields, PolicyFields)
    form = _check_policy_fields(log, given)
    raw, labels, width = _read(given, log.continuous), None, None
    by_offer = Q_MATRIX in raw and form != DIST and follows_offer(log, raw[Q_MATRIX])
    if log.continuous:
        _check_dimensions(log, given, raw)
    else:
        width = None if by_offer else _check_widths(log.given.actions, raw)
        if form == CHOICE:
            raw[CHOICE], labels = log.given.actions.read_choices(given[CHOICE], width)
    columns = log.given.arranged(dict(raw))
    marginal = columns.pop(TARGET_MARGINAL, None)
    if form == RULE:
        policy = described(log, RULE, given[RULE], width)
    else:
        policy = _policy(log, form, columns.pop(form, marginal), labels)
    if Q_MATRIX in columns:
        values = _expected(policy, columns[Q_MATRIX], by_offer)
        if by_offer:  # Whatever read the matrix later would take its columns for actions.
            del columns[Q_MATRIX]
        columns.update(zip(VALUE_COLUMNS, values, strict=True))
        # Under a whole distribution, a cell that is not finite spoils its row's V̂.
        if form != DIST or not all(map(checks.within, values)):
            checks.numbers(Q_MATRIX, raw[Q_MATRIX], (2,))
    if INITIAL in given:
        initial = checks.numbers(INITIAL, given[INITIAL]).astype(np.float64, copy=False)
        columns[INITIAL] = log.given.by_episode(INITIAL, initial)
    uncut = make_policy(log.uncut, **fields) if log.uncut else None
    policy = with_marginal(policy, marginal, alone=form == TARGET_MARGINAL)
    return replace(policy, nuisances=Nuisances(**columns), uncut=uncut)


def _expected(policy: Policy, q: Floats, by_offer: bool) -> Values:
    if not isinstance(policy, Listed):
        return policy.expect(q)
    if by_offer:
        return expected_on_offer(policy, q)
    if policy.described and not 0 <= (own := policy.possible()).min() <= own.max() < q.shape[1]:
        raise DataError(Q_MATRIX, f"has {q.shape[1]} columns, but the target takes other actions")
    return policy.expect(q)


def _check_policy_fields(log: Log, given: dict[str, Any]) -> str:
    """The field that gives the policy, once the others are sure to go with it."""
    forms = {name: given.get(name) for name in TARGETS}
    form = checks.one_of(TARGET_MARGINAL not in given, **forms) or TARGET_MARGINAL
    for name, other in (VALUE_COLUMNS, VALUE_COLUMNS[::-1]):
        checks.one_of(False, **{Q_MATRIX: given.get(Q_MATRIX), name: given.get(name)})
        if name in given and other not in given and Q_MATRIX not in given:
            raise missing(other, f"is required with {name}")
    for name in (DIST, CHOICE) if log.continuous else (DIST, CHOICE, Q_MATRIX):
        if name in given and log.action is None:
            raise missing("action", f"is required with {name}")
    _check_discrete(DIST, given, log.continuous)
    return form


def _check_dimensions(log: Log, given: dict[str, Any], columns: dict[str, Any]) -> None:
    _check_density_columns(given, TARGET_PSCORE, log.action)
    if CHOICE in columns:
        ours, logged = columns[CHOICE].shape[1], log.need("action", CHOICE).shape[1]
        if ours != logged:
            raise DataError(CHOICE, f"has {ours} dimensions, but action has {logged}")


def _check_widths(actions: Actions, columns: dict[str, Any]) -> int | None:
    """The number of columns of the policy's matrices, if it has any."""
    widths: list[int] = [columns[name].shape[1] for name in (DIST, Q_MATRIX) if name in columns]
    if len(set(widths)) > 1:
        raise DataError(Q_MATRIX, f"has {widths[1]} columns, but {DIST} has {widths[0]}")
    if widths:
        actions.check_width(widths[0])
    return widths[0] if widths else None


def _policy(log: Log, form: str, column: Any, labels: Any) -> Policy:
    if form == DIST:
        return Stochastic(log, column)
    if form in (TARGET_PSCORE, TARGET_MARGINAL):
        return ByLoggedAction(log, column)
    return Smoothed(log, column) if log.continuous else Deterministic(log, column, labels=labels)
