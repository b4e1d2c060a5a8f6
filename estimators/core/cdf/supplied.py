"""A model of the return that the caller supplies, as a table of outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.sparse import csc_array

from estimators.arrays import Array, Ints, encode
from estimators.core.cdf.models import (
    FirstActions,
    Model,
    first_actions,
)
from estimators.data import checks
from estimators.data.policy import Listed, Policy
from estimators.errors import DataError, missing, suggest

_COLUMNS = ("state", "action", "value", "probability")
_ROUNDED = 0.01 + checks.ROUNDING


def supplied_model(policy: Policy, table: Mapping[str, Any]) -> Model:
    """`table` has the columns `state`, `value` and `probability`, and may have `action`."""
    log, columns = policy.log, _checked(table)
    if log.state is None:
        raise missing(
            "state",
            "is required with return_model, whose rows are looked up by it. For a model of each"
            " episode, give the episode's id as its state",
        )
    first = first_actions(policy, _by_action(policy, columns))
    width, states = first.n_actions, log.state.codes[log.episodes.starts].astype(np.int64)
    state = _places(columns["state"], log.state.labels)
    action = np.zeros_like(state)
    if "action" in columns:
        action = _places(columns["action"], _names(policy, first))
    rows = np.flatnonzero((state >= 0) & (action >= 0))
    cells = encode(state[rows] * width + action[rows])
    chances = _normalised(columns["probability"][rows], cells.codes, rows)

    wanted = states[first.episode] * width + first.action
    _check_covered(policy, first, np.isin(wanted, cells.labels), "action" in columns)
    target, logged = first.mixes(cells.labels.searchsorted(wanted), len(cells.labels))
    atoms = csc_array((chances, (np.arange(len(rows)), cells.codes)), dtype=np.float64)
    return Model(target, logged, (atoms,), columns["value"][rows])


def _checked(table: Mapping[str, Any]) -> dict[str, Any]:
    readers: tuple[Any, ...] = (checks.labels, checks.labels, checks.numbers, checks.probabilities)
    for name in table.keys() - set(_COLUMNS):
        raise DataError(f"return_model.{name}", f"is not a field{suggest(name, _COLUMNS)}")
    columns: dict[str, Any] = {}
    for name, read in zip(_COLUMNS, readers, strict=True):
        field = f"return_model.{name}"
        if table.get(name) is not None:
            columns[name] = read(field, table[name])
            checks.same_length(field, columns[name], len(columns["state"]), "return_model.state")
        elif name != "action":
            raise missing(field, "is required")
    return columns


def _names(policy: Policy, first: FirstActions) -> Array:
    labels = policy.action_labels if isinstance(policy, Listed) else None
    return first.ids if labels is None else labels[first.ids]


def _by_action(policy: Policy, columns: dict[str, Any]) -> bool:
    listed = isinstance(policy, Listed) and policy.can_list(policy.log.episodes.n)
    if "action" in columns and not listed:
        raise DataError(
            "return_model.action",
            "needs discrete actions, and evaluation_policy_action_dist or"
            " evaluation_policy_action. Leave it out, and model the return from each state",
        )
    return "action" in columns


def _places(column: Any, labels: Array) -> Ints:
    """Where each row's label stands in `labels`, or −1. As text, since 7 may come as "7"."""
    own = encode(column)
    joint = encode(
        np.concatenate([a.astype(np.dtypes.StringDType()) for a in (labels, own.labels)])
    )
    table = np.full(len(joint.labels), -1)
    table[joint.codes[: len(labels)]] = np.arange(len(labels))
    return np.asarray(table[joint.codes[len(labels) :]][own.codes])


def _normalised(chances: Array, cell: Ints, rows: Ints) -> Array:
    """Chances that were rounded are scaled to sum to 1 again."""
    totals = np.bincount(cell, chances)[cell]
    if (bad := np.abs(totals - 1) > _ROUNDED).any():
        raise DataError(
            "return_model.probability",
            f"sums to {totals[bad][0]:.6g} over the rows of this state and action, but must sum to"
            " 1: list every outcome once",
            int(rows[bad][0]),
        )
    return np.asarray(chances / totals)


def _check_covered(policy: Policy, first: FirstActions, covered: Array, by_action: bool) -> None:
    if covered.all():
        return
    log = policy.log
    assert log.state is not None
    entry = covered.argmin()
    lacking = f"state {str(log.state.label(log.episodes.starts[first.episode[entry]]))[:80]!r}"
    if by_action:
        lacking += f" and action {str(_names(policy, first)[first.action[entry]])[:80]!r}"
    raise DataError(
        "return_model",
        f"has no rows for {lacking}, where the target may start an episode: add them",
    )
