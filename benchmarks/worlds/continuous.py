"""Worlds with continuous states, whose values come from running the target itself."""

from functools import cached_property

import numpy as np

ROLLOUTS = 100_000


class Drift:
    """A point that drifts, pushed by one of three actions, and is paid for being near a goal.

    The dynamics, the reward and both policies are non-linear and drawn from `seed`. The features
    are the coordinates in units from 0.001 to 1000, followed by `extra` columns of noise.
    """

    def __init__(self, seed, dimensions=3, horizon=40, extra=0):
        rng = np.random.default_rng(seed)
        self.seed, self.horizon, self.extra = seed, horizon, extra
        self.turn = rng.standard_normal((dimensions, dimensions)) / np.sqrt(dimensions)
        self.pushes = 0.6 * rng.standard_normal((3, dimensions)) / np.sqrt(dimensions)
        self.goal = rng.standard_normal(dimensions) / np.sqrt(dimensions)
        self.habit = 0.3 * rng.standard_normal((dimensions, 3))
        self.units = 10.0 ** rng.integers(-3, 4, dimensions)

    def logger(self, x):
        odds = np.exp(np.tanh(x @ self.habit))
        return odds / odds.sum(axis=1, keepdims=True)

    def target(self, x):
        """Mostly the push that points most nearly at the goal."""
        best = ((self.goal - x) @ self.pushes.T).argmax(axis=1)
        return 0.4 * self.logger(x) + 0.6 * np.eye(3)[best]

    def act(self, rng, x, policy):
        """The actions, their pushes, and the policies' fields for the log."""
        chances = policy(x)
        action = (rng.random((len(x), 1)) > chances.cumsum(axis=1)[:, :-1]).sum(axis=1)
        fields = {"action": action, "pscore": chances[np.arange(len(x)), action]}
        return self.pushes[action], fields

    def target_fields(self, x, action):
        return {"evaluation_policy_action_dist": self.target(x)}

    def rollout(self, rng, n, policy):
        """For each step, the states, the rewards and the fields of the action."""
        x = rng.standard_normal((n, len(self.goal))) - self.goal
        for _ in range(self.horizon):
            push, fields = self.act(rng, x, policy)
            mean = np.exp(-np.sum((x - self.goal) ** 2, axis=1)) - 0.2 * np.sum(push**2, axis=1)
            yield x, mean + 0.3 * rng.standard_normal(n), fields
            x = 0.7 * x + 0.3 * np.sin(x @ self.turn) + push + 0.3 * rng.standard_normal(x.shape)

    @cached_property
    def value(self):
        rng = np.random.default_rng([self.seed, 1])
        return float(sum(r.mean() for _, r, _ in self.rollout(rng, ROLLOUTS, self.target)))

    def sample(self, rng, n):
        steps = [{"x": x, "reward": r} | f for x, r, f in self.rollout(rng, n, self.logger)]
        data = {name: np.stack([step[name] for step in steps], axis=1) for name in steps[0]}
        data = {name: column.reshape(-1, *column.shape[2:]) for name, column in data.items()}
        x = data.pop("x")
        features = np.hstack([x * self.units, rng.standard_normal((len(x), self.extra))])
        layout = {"step_per_trajectory": self.horizon, "state_features": features}
        return layout | data | self.target_fields(x, data["action"])


class Dose(Drift):
    """The same world, where the action is a real number that scales one push.

    A policy is the mean and the standard deviation of a Gaussian action. With `spread=0` the
    target is deterministic.
    """

    def __init__(self, seed, spread, **settings):
        super().__init__(seed, **settings)
        self.spread = spread

    def logger(self, x):
        return 0.5 * np.tanh(x @ self.habit[:, 0]), 1.0

    def target(self, x):
        return 0.8 * np.tanh(2 * (self.goal - x) @ self.pushes[0]), self.spread

    def act(self, rng, x, policy):
        mean, spread = policy(x)
        action = (mean + spread * rng.standard_normal(len(x)))[:, None]
        fields = {"action": action, "pscore": density(action, *self.logger(x))}
        return action * self.pushes[0], fields

    def target_fields(self, x, action):
        if self.spread:
            target = {"evaluation_policy_pscore": density(action, *self.target(x))}
        else:
            target = {"evaluation_policy_action": self.target(x)[0][:, None]}
        return target | {"action_type": "continuous"}


def density(action, mean, spread):
    return np.exp(-0.5 * ((action[:, 0] - mean) / spread) ** 2) / (spread * np.sqrt(2 * np.pi))
