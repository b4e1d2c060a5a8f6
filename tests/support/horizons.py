"""Exact values past the logged steps, and logs that stop short of them."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from tests.support.worlds import World, draw


def _chain(world):
    moves = np.einsum("sa,sap->sp", world.target, world.moves)
    return moves, np.sum(world.target * world.rewards, axis=1)


def visits_for_ever(world):
    moves, _ = _chain(world)
    return np.linalg.solve(np.eye(len(moves)) - world.gamma * moves.T, world.start)


def value_at(world, horizon):
    moves, reward = _chain(world)
    if horizon == "infinite":
        return float(visits_for_ever(world) @ reward)
    if horizon == "average":
        return float(
            world.start @ np.linalg.matrix_power((moves + np.eye(len(moves))) / 2, 2**20) @ reward
        )
    return replace(world, horizon=horizon).value


def logger_of(world):
    return world.with_target(world.logger)


def endless_world(gamma=1.0):
    """Small enough for a `census`."""
    return World(
        start=np.array([0.75, 0.25]),
        moves=np.array([[[0.5, 0.5], [0.25, 0.75]], [[0.0, 1.0], [0.75, 0.25]]]),
        rewards=np.array([[1.0, -2.0], [0.5, 3.0]]),
        logger=np.full((2, 2), 0.5),
        target=np.array([[0.9, 0.1], [0.3, 0.7]]),
        horizon=3,
        gamma=gamma,
    )


def one_trajectory(world, rng, length):
    """It starts in state 0."""
    actions = draw(rng, np.repeat(world.logger, length, axis=0)).reshape(-1, length)
    marks, totals, states = rng.random(length), world.moves.cumsum(axis=2)[..., :-1].tolist(), [0]
    for mark, chosen in zip(marks[:-1].tolist(), actions.T.tolist(), strict=False):
        states.append(bisect_left(totals[states[-1]][chosen[states[-1]]], mark))
    states = np.array(states)
    actions = actions[states, np.arange(length)]
    rewards = world.rewards[states, actions] + world.noise * rng.standard_normal(length)
    return world.fields(np.array([length]), states, actions, rewards, exact=False)


def cut(data, limits):
    """The log with each episode stopped at its limit, and its two flags."""
    lengths = data["trajectory_length"]
    step = np.concatenate([np.arange(1, n + 1) for n in lengths])
    full, limit = np.repeat(lengths, lengths), np.repeat(limits, lengths)
    columns = {name: data[name] for name in data if name != "trajectory_length"}
    columns |= {"terminated": step == full, "truncated": (step == limit) & (step < full)}
    columns["trajectory_id"] = np.repeat(np.arange(len(lengths)), lengths)
    return {name: column[step <= limit] for name, column in columns.items()}
