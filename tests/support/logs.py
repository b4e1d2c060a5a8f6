"""Arbitrary logs, with no world behind them."""

import numpy as np

from estimators import CATALOGUE

# Those that need no marginals of slots or groups, which tests/forms has.
GENERAL = {name: row for name, row in CATALOGUE.items() if not row.coarse}
CORE = [name for name, row in GENERAL.items() if not (row.transform or row.blended)]


def random_log(rng, lengths, n_actions=3, zeros=0.0):
    """Every field of a log. `zeros` is the share of actions that the target never takes."""
    lengths = np.asarray(lengths)
    size = lengths.sum()
    target = rng.random((size, n_actions)) * (rng.random((size, n_actions)) >= zeros)
    target[:, 0] += 0.05
    return {
        "trajectory_length": lengths,
        "action": rng.integers(n_actions, size=size),
        "reward": rng.normal(1, 1, size),
        "pscore": rng.uniform(0.7, 1.3, size) / n_actions,
        "evaluation_policy_action_dist": target / target.sum(axis=1, keepdims=True),
        "state_action_value_prediction": rng.normal(2, 1, (size, n_actions)),
        "state_marginal_importance_weight": rng.uniform(0.2, 2, size),
        "state_action_marginal_importance_weight": rng.uniform(0.2, 2, size),
    }


def pick_episodes(data, episodes):
    """The log of these episodes, in this order, repeats included."""
    lengths = data["trajectory_length"]
    starts = np.cumsum(lengths) - lengths
    rows = np.concatenate([starts[i] + np.arange(lengths[i]) for i in episodes])
    picked = {name: values[rows] for name, values in data.items() if name != "trajectory_length"}
    return picked | {"trajectory_length": lengths[episodes]}
