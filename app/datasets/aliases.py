"""The names that D4RL, d3rlpy, Minari, RLlib and their kin give to our fields."""

import re
from collections.abc import Container

from app.datasets.manifest import StoredColumn
from estimators.fields import STATES

_OBSERVATIONS = ("observations", "observation", "obs")
ALIASES = {
    "reward": ("rewards",),
    "action": ("actions",),
    "pscore": ("action_prob", "action_probs", "infos.pscore", "infos.action_prob"),
    "log_pscore": ("action_logp", "action_log_probs", "infos.action_log_probs"),
    "trajectory_id": ("eps_id", "episode_id"),
    "done": ("dones", "episode_terminals"),
    "terminated": ("terminals", "terminations", "terminateds"),
    "truncated": ("timeouts", "truncations", "truncateds"),
    "step": ("t",),
    "state": _OBSERVATIONS,
    "state_features": _OBSERVATIONS,
}


def snake_case(name: str) -> str:
    """The words of a column's name: "TimeLimit.truncated" as time_limit_truncated."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)).lower()


def stands_for(field: str, column: StoredColumn, others: Container[str]) -> bool:
    """Whether a column with one of the field's other names holds what the field does."""
    if field == "step":  # Outside RLlib, t may be the treatment.
        return "eps_id" in others
    if field not in STATES:
        return field != "pscore" or column.width in (None, 1)
    # In a person's own table, these are row numbers or notes.
    if column.width is None and "rewards" not in others and "actions" not in others:
        return False
    return field != "state" or (column.type == "integer" and column.width in (None, 1))
