"""The edge of the library: raw arrays in, one checked and sorted `Log` out."""

from typing import Any, Literal, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Coded, Floats, Ints, encode
from estimators.data import checks, grouping
from estimators.data.actions import continuous_actions, discrete_actions
from estimators.data.episodes import Episodes
from estimators.data.grouping import Grouping
from estimators.data.log import Log, pick
from estimators.errors import DataError, suggest
from estimators.runner import map_chunks, map_rows

MARKERS = ("step_per_trajectory", "trajectory_length", "trajectory_id", "done")
TARGETS = ("evaluation_policy_action_dist", "evaluation_policy_pscore", "evaluation_policy_action")
VALUE_COLUMNS = ("logged_action_value_prediction", "state_value_prediction")
MARGINALS = ("state_marginal_importance_weight", "state_action_marginal_importance_weight")
ACTIONS: tuple[str, ...] = ("action", "evaluation_policy_action")
STATES = ("state", "state_features")
DIST = "evaluation_policy_action_dist"
Q_MATRIX = "state_action_value_prediction"
INITIAL = "initial_state_value_prediction"


class Fields(TypedDict, total=False):
    """The fields of a log. A field that is None counts as absent."""

    step_per_trajectory: int | None
    trajectory_length: ArrayLike | None
    # A caller that has already grouped the rows by their ids may pass that grouping.
    trajectory_id: ArrayLike | Coded | Grouping | None
    step: ArrayLike | None
    done: ArrayLike | None
    reward: ArrayLike | None
    pscore: ArrayLike | None
    action: ArrayLike | Coded | None
    action_type: Literal["discrete", "continuous"] | None
    action_labels: ArrayLike | None
    evaluation_policy_action_dist: ArrayLike | None
    evaluation_policy_pscore: ArrayLike | None
    evaluation_policy_action: ArrayLike | Coded | None
    state_action_value_prediction: ArrayLike | None
    logged_action_value_prediction: ArrayLike | None
    state_value_prediction: ArrayLike | None
    initial_state_value_prediction: ArrayLike | None
    state_marginal_importance_weight: ArrayLike | None
    state_action_marginal_importance_weight: ArrayLike | None
    state: ArrayLike | Coded | None
    state_features: ArrayLike | None


def make_log(**fields: Unpack[Fields]) -> Log:
    """Check the arrays, sort the rows into episodes, and reduce Q̂ to its two value columns.

    Raises `DataError`, with the row counted in the order given.
    """
    given: dict[str, Any] = {name: value for name, value in fields.items() if value is not None}
    for name in fields:
        if name not in Fields.__annotations__:
            raise DataError(name, f"is not a field{suggest(name, Fields.__annotations__)}")
    continuous = _is_continuous(given)
    _check_presence(given, continuous)
    columns = _numbers(given, continuous)
    action_labels = _add_actions(columns, given, continuous)
    n_rows = len(columns["reward"])
    for name, column in columns.items():
        checks.same_length(name, column, n_rows, "reward")
    rows = _group(given, n_rows)
    if Q_MATRIX in columns:
        _add_value_columns(columns, continuous)
    if rows.order is not None:
        ordered = map_chunks(lambda column: _reorder(column, rows.order), list(columns.values()))
        columns = dict(zip(columns, ordered, strict=True))
    if INITIAL in given:
        columns[INITIAL] = _initial_values(given, rows)
    return Log(
        Episodes(rows.lengths),
        continuous=continuous,
        action_labels=action_labels,
        trajectory_ids=rows.ids,
        **columns,
    )


def _is_continuous(given: dict[str, Any]) -> bool:
    if given.get("action_type", "discrete") not in ("discrete", "continuous"):
        raise DataError("action_type", 'must be "discrete" or "continuous"')
    return bool(given.get("action_type") == "continuous")


def _check_presence(given: dict[str, Any], continuous: bool) -> None:
    if "reward" not in given:
        raise DataError("reward", "is required")
    if not given.keys() & MARKERS:
        raise DataError(
            MARKERS[0],
            f"is required, or else one of {', '.join(MARKERS[1:])}, to say how rows form episodes."
            " A bandit log says step_per_trajectory: 1",
        )
    for names in (MARKERS, TARGETS, STATES, *((Q_MATRIX, name) for name in VALUE_COLUMNS)):
        checks.one_of(False, **{name: given.get(name) for name in names})
    needs = [("step", "trajectory_id"), VALUE_COLUMNS, VALUE_COLUMNS[::-1]]
    needs += [(DIST, "action"), ("evaluation_policy_action", "action")]
    if not continuous:
        needs.append((Q_MATRIX, "action"))
    for field, other in needs:
        if field in given and other not in given:
            raise DataError(other, f"is required with {field}")
    for field in (DIST, "action_labels"):
        if continuous and field in given:
            raise DataError(
                field,
                "is for discrete actions. A continuous target is evaluation_policy_pscore (its"
                " density at the logged action) or evaluation_policy_action",
            )


def _numbers(given: dict[str, Any], continuous: bool) -> dict[str, Any]:
    """The checked per-step columns, but for the actions."""
    readers: dict[str, Any] = {
        "reward": checks.numbers,
        "pscore": lambda _, values: checks.pscore(values, continuous),
        DIST: checks.distribution,
        "evaluation_policy_pscore": checks.densities if continuous else checks.probabilities,
        Q_MATRIX: lambda name, values: checks.floats(name, values, (2,)),
        **dict.fromkeys(VALUE_COLUMNS, checks.numbers),
        **dict.fromkeys(MARGINALS, checks.weights),
        "state": lambda name, values: encode(
            checks.labels(name, values, ": state holds ids; measurements go in state_features")
        ),
        "state_features": checks.matrix,
    }
    return {name: read(name, given[name]) for name, read in readers.items() if name in given}


def _add_actions(columns: dict[str, Any], given: dict[str, Any], continuous: bool) -> Any:
    """Add the action columns, and return the actions' names."""
    raw = {name: given[name] for name in ACTIONS if name in given}
    if continuous:
        actions = continuous_actions(raw)
        _check_density_columns(given, actions.fields.get("action"))
    else:
        widths = [columns[name].shape[1] for name in (DIST, Q_MATRIX) if name in columns]
        if len(set(widths)) > 1:
            raise DataError(Q_MATRIX, f"has {widths[1]} columns, but {DIST} has {widths[0]}")
        actions = discrete_actions(raw, given.get("action_labels"), widths[0] if widths else None)
    columns.update(actions.fields)
    return actions.labels


def _check_density_columns(given: dict[str, Any], action: Floats | None) -> None:
    for name in ("pscore", "evaluation_policy_pscore"):
        shape = np.shape(given.get(name, ()))
        if action is not None and shape[1:] not in ((), (1,), action.shape[1:]):
            problem = f"has {shape[1]} columns, but action has {action.shape[1]} dimensions"
            raise DataError(name, problem)


def _group(given: dict[str, Any], n_rows: int) -> Grouping:
    if "step_per_trajectory" in given:
        return grouping.by_count(given["step_per_trajectory"], n_rows)
    if "trajectory_length" in given:
        return grouping.by_length(given["trajectory_length"], n_rows)
    if "done" in given:
        return grouping.by_done(given["done"], n_rows)
    rows = given["trajectory_id"]
    if not isinstance(rows, Grouping):
        rows = grouping.by_id(rows, given.get("step"))
    checks.same_length("trajectory_id", range(rows.lengths.sum()), n_rows, "reward")
    return rows


def _add_value_columns(columns: dict[str, Any], continuous: bool) -> None:
    """Q_t and V_t, from the matrix of Q̂."""
    q = columns[Q_MATRIX]
    if DIST in columns:
        columns.update(
            zip(VALUE_COLUMNS, _expect(q, columns[DIST], columns["action"]), strict=True)
        )
        return
    checks.numbers(Q_MATRIX, q, (2,))
    if continuous:
        if q.shape[1] != 2:
            raise DataError(
                Q_MATRIX,
                "needs two columns for continuous actions: the logged action's value, then the"
                " target's",
            )
        logged, expected = np.ascontiguousarray(q.T)
    elif "evaluation_policy_action" in columns:
        logged, expected = pick(q, columns["action"]), pick(q, columns["evaluation_policy_action"])
    else:
        raise DataError(
            Q_MATRIX,
            f"needs the target's whole distribution: give {DIST} or evaluation_policy_action, or"
            f" send {' and '.join(VALUE_COLUMNS)} instead",
        )
    columns.update(zip(VALUE_COLUMNS, (logged, expected), strict=True))


def _expect(q: Floats, target: Floats, action: Ints) -> tuple[Floats, Floats]:
    """Q_t and V_t in one pass over the matrix. A cell that is not finite spoils its row's V_t."""
    logged, expected = np.empty((2, len(q)))

    def sound(rows: slice) -> bool:
        logged[rows] = pick(q[rows], action[rows])
        np.einsum("ij,ij->i", target[rows], q[rows], out=expected[rows], dtype=np.float64)
        return all(np.abs(part[rows]).max() <= checks.LARGEST for part in (logged, expected))

    if not all(map_rows(sound, *q.shape)):
        checks.numbers(Q_MATRIX, q, (2,))
    return logged, expected


def _reorder(column: Any, order: Any) -> Any:
    return column[order] if isinstance(column, Coded) else column.take(order, axis=0)


def _initial_values(given: dict[str, Any], rows: Grouping) -> Any:
    """One value an episode. Only their mean and their pairing with the episodes matter."""
    values = checks.numbers(INITIAL, given[INITIAL]).astype(np.float64, copy=False)
    n, starts = len(rows.lengths), np.cumsum(rows.lengths) - rows.lengths
    if len(values) == rows.lengths.sum():  # A table's column: each episode's first step has it.
        return values[starts if rows.order is None else rows.order[starts]]
    if len(values) != n:
        raise DataError(INITIAL, f"has {len(values)} values, but there are {n} episodes")
    if rows.order is None:
        return values
    first_seen = np.minimum.reduceat(rows.order, starts)
    return values[np.argsort(np.argsort(first_seen))]
