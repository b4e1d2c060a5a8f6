"""Gymnasium's tasks, each with a logging policy and a target.

A policy maps a matrix of observations to chances, or to the mean and the standard deviation of a
Gaussian action. The learners were tuned on `TUNING` alone.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

GAMMA = 0.99


def environment(name, options):
    import gymnasium  # No dependency of the project, so listing the benchmarks must not need it.

    return gymnasium.make(name, **dict(options))


def transitions(env):
    """Of a task with a table: each move's state, action, chance, next state, reward and ending."""
    table = env.unwrapped.P
    moves = [(s, a, *move) for s in table for a in table[s] for move in table[s][a]]
    return map(np.array, zip(*moves, strict=True))


class Task(NamedTuple):
    """`family(setting)` is a policy. `candidates` are the settings of eight to rank."""

    name: str
    episodes: int
    family: Callable
    logger: object
    target: object
    candidates: tuple = ()
    options: tuple = ()

    def make(self):
        return environment(self.name, self.options)


def greedy(choose, n_actions):
    """ε-greedy policies around one rule."""
    return lambda e: lambda x: e / n_actions + (1 - e) * np.eye(n_actions)[choose(x)]


def balance(gain):
    def chances(x):
        right = 1 / (1 + np.exp(-gain * (x @ [0.1, 0.5, 10, 2])))
        return np.column_stack([1 - right, right])

    return chances


def gaussian(rule):
    """Policies that scale a rule's action by a gain, and add noise."""
    return lambda setting: lambda x: (setting[0] * rule(x), setting[1])


def swing_up(x):
    energy = x[:, 2] ** 2 / 2 + 15 * (x[:, 0] - 1)
    hold = -10 * np.arctan2(x[:, 1], x[:, 0]) - 2 * x[:, 2]
    return np.clip(np.where(x[:, 0] > 0.85, hold, -0.5 * energy * x[:, 2]), -2, 2)[:, None]


def land(x):
    """Lean towards the pad, and brake the fall."""
    lean = 0.5 * (np.clip(0.5 * x[:, 0] + x[:, 2], -0.4, 0.4) - x[:, 4]) - x[:, 5]
    lift = 0.5 * (0.55 * np.abs(x[:, 0]) - x[:, 1] - x[:, 3])
    down = x[:, 6] + x[:, 7] > 0
    lean, lift = np.where(down, 0, lean), np.where(down, -0.5 * x[:, 3], lift)
    return np.select([(lift > np.abs(lean)) & (lift > 0.05), lean < -0.05, lean > 0.05], [2, 3, 1])


def reach(x):
    """Torques that pull the fingertip to its goal, by the arm's transposed Jacobian."""
    first = np.arctan2(x[:, 2], x[:, 0])
    second = first + np.arctan2(x[:, 3], x[:, 1])
    outer = 0.11 * np.column_stack([-np.sin(second), np.cos(second)])
    inner = outer + 0.1 * np.column_stack([-np.sin(first), np.cos(first)])
    pull = np.column_stack([np.sum(joint * x[:, 8:10], axis=1) for joint in (inner, outer)])
    return np.clip(-8 * pull - 0.01 * x[:, 6:8], -0.5, 0.5)


@cache
def best_actions(name, options):
    """Of a task with a table of transitions, by value iteration."""
    state, action, chance, after, reward, over = transitions(environment(name, options))
    q = np.zeros((state.max() + 1, action.max() + 1))
    for _ in range(1000):
        worth = chance * (reward + GAMMA * ~over * q.max(axis=1)[after])
        q = np.bincount(state * q.shape[1] + action, worth, q.size).reshape(q.shape)
    return q.argmax(axis=1)


def on_table(name, episodes, n_actions, logger, target, most, **options):
    options = tuple(options.items())
    family = greedy(lambda state: best_actions(name, options)[state], n_actions)
    return Task(name, episodes, family, logger, target, _up_to(most), options)


def _up_to(most):
    return tuple(np.linspace(0, most, 8).round(3).tolist())


def _gains(low, high, noise):
    return tuple((gain, noise) for gain in np.linspace(low, high, 8).round(3).tolist())


_GAINS = (0.3, 0.45, 0.6, 0.75, 0.9, 1.2, 1.6, 3)
_CLIMB = greedy(lambda x: 2 * (x[:, 1] >= 0), 3)
_PUMP = greedy(lambda x: 2 * (x[:, 5] >= 0), 3)
_ROCK = gaussian(lambda x: np.tanh(100 * x[:, 1:] + 0.2))
TUNING = {
    "cartpole": Task("CartPole-v1", 200, balance, 1, 3, _GAINS),
    "mountaincar": Task("MountainCar-v0", 300, _CLIMB, 0.3, 0.05, _up_to(0.5)),
    "pendulum": Task("Pendulum-v1", 200, gaussian(swing_up), (0.6, 1), (1, 0), _gains(0.3, 1, 0)),
    "taxi": on_table("Taxi-v4", 2000, 6, 0.3, 0.05, 0.5),
    "frozenlake": on_table("FrozenLake-v1", 2000, 4, 0.3, 0.05, 0.4),
}
HELD_OUT = {
    "acrobot": Task("Acrobot-v1", 300, _PUMP, 0.5, 0.1, _up_to(0.7)),
    "lunarlander": Task("LunarLander-v3", 200, greedy(land, 4), 0.35, 0.05, _up_to(0.6)),
    "mountaincar-continuous": Task(
        "MountainCarContinuous-v0", 200, _ROCK, (0.5, 0.6), (0.8, 0.3), _gains(0.25, 0.9, 0.3)
    ),
    "reacher": Task("Reacher-v5", 1000, gaussian(reach), (0.4, 0.15), (1, 0), _gains(0, 1, 0)),
    "cliffwalking": on_table(
        "CliffWalking-v1", 500, 4, 0.2, 0.05, 0.35, is_slippery=True, max_episode_steps=300
    ),
}
TASKS = TUNING | HELD_OUT
