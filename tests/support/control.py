"""A small control task with a known value, which no model of single steps gets right."""

import numpy as np

LIMIT, GAMMA = 120, 0.99


def chances(x, epsilon):
    """Push with the velocity."""
    return epsilon / 3 + (1 - epsilon) * np.eye(3)[2 * (x[:, 1] >= 0)]


def swing(rng, n, epsilon, limit=LIMIT):
    """A weight on a spring, to be swung up to a height by weak pushes. Each step costs 1."""
    x, live, steps = np.column_stack([rng.uniform(-0.2, 0.2, n), np.zeros(n)]), np.arange(n), []
    for step in range(limit):
        own = chances(x, epsilon)
        action = np.sum(rng.random((len(x), 1)) > own.cumsum(axis=1)[:, :-1], axis=1)
        velocity = x[:, 1] - 0.04 * np.sin(x[:, 0]) + 0.008 * (action - 1)
        after = np.column_stack([x[:, 0] + velocity, velocity])
        ended = after[:, 0] > 1.2
        steps.append(
            {
                "trajectory_id": live,
                "step": np.full(len(x), step),
                "state_features": x,
                "action": action,
                "pscore": own[np.arange(len(x)), action],
                "reward": -np.ones(len(x)),
                "terminated": ended,
                "truncated": ~ended & (step == limit - 1),
            }
        )
        x, live = after[~ended], live[~ended]
    return {name: np.concatenate([step[name] for step in steps]) for name in steps[0]}


def swing_value(epsilon, limit=LIMIT):
    data = swing(np.random.default_rng(99), 10_000, epsilon, limit)
    return data["reward"] @ GAMMA ** data["step"] / 10_000


def target(data, epsilon):
    return {"evaluation_policy_action_dist": chances(data["state_features"], epsilon)}
