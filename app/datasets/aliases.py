"""The names that D4RL, d3rlpy, Minari, RLlib and their kin give to our fields."""

import re

from app.datasets.manifest import StoredColumn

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


def stands_for(field: str, column: StoredColumn, is_rllib: bool) -> bool:
    """Whether a column with one of the field's other names holds what the field does."""
    if field == "state":
        return column.type == "integer" and column.width in (None, 1)
    if field == "step":  # Elsewhere, t may be the treatment.
        return is_rllib
    return field != "pscore" or column.width in (None, 1)
