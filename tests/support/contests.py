"""Worlds with many candidate policies, of which the true values are known."""

from dataclasses import dataclass, replace

import numpy as np

from estimators import make_log
from estimators.data.validation import PolicyFields
from tests.support.worlds import World

# How a step's reward is drawn around its mean.
OUTCOMES = {
    "normal": lambda rng, mean: mean + 0.5 * rng.standard_normal(len(mean)),
    "binary": lambda rng, mean: (rng.random(len(mean)) < mean).astype(float),
    "lognormal": lambda rng, mean: mean * np.exp(1.5 * rng.standard_normal(len(mean)) - 1.125),
}


def split(fields):
    """The arguments of `compare`, from the fields of `estimate` for each policy."""
    own = PolicyFields.__annotations__
    first = next(iter(fields.values()))
    log = make_log(**{field: first[field] for field in first if field not in own})
    return log, {name: {k: each[k] for k in each if k in own} for name, each in fields.items()}


def toward(world, choices, distance):
    """The logging policy with `distance` of its mass moved to the chosen action of each state."""
    return (1 - distance) * world.logger + distance * np.eye(world.logger.shape[1])[choices]


def value_of(world, policy):
    return world.with_target(policy).value


def greedy(world, distance, sign=1):
    """A step toward the logging policy's best actions, or with `sign` −1 its worst."""
    return toward(world, (sign * world.with_target(world.logger).q[0]).argmax(axis=1), distance)


def equal_to_logger(world, rng, distance):
    """A random policy, moved toward a better or a worse one until it has the logger's value."""
    from scipy.optimize import brentq

    n_states, n_actions = world.logger.shape
    start = toward(world, rng.integers(n_actions, size=n_states), distance)
    level = value_of(world, world.logger)
    if abs(gap := value_of(world, start) - level) < 1e-12:
        return start
    end = greedy(world, distance, -np.sign(gap))
    share = brentq(lambda s: value_of(world, start + s * (end - start)) - level, 0, 1, xtol=1e-14)
    return start + share * (end - start)


def misrecorded(rng, n, share, horizon=4, lean=0.05):
    """A log with a `share` of its states recorded wrongly, and the true value of its target.

    Action 0 pays now what action 1 earns later, so the target is worth what the logger is.
    """
    moves = np.tile([[0.8, 0.2], [0.2, 0.8]], (2, 1, 1))
    rewards = np.add.outer([0, 1], [0.6 * (1 - 1 / horizon), 0])
    logger, target = np.full((2, 2), 0.5), np.tile([0.5 + lean, 0.5 - lean], (2, 1))
    world = World(np.full(2, 0.5), moves, rewards, logger, target, horizon, noise=0.3)
    assert abs(world.value - value_of(world, logger)) < 1e-12
    data = world.sample(rng, n, exact=False)
    data["state"] ^= rng.random(horizon * n) < share
    return data, world.value


@dataclass(frozen=True)
class Contest:
    """`models` is "none", "states" (to fit from), "exact" or "optimistic" (Q̂ is too high)."""

    world: World
    policies: dict
    n: int
    outcome: str = "normal"
    models: str = "none"

    @classmethod
    def of_equals(cls, world, n, distance, count=10, **options):
        rng = np.random.default_rng(0)
        policies = {f"equal {i}": equal_to_logger(world, rng, distance) for i in range(count)}
        return cls(world, policies, n, **options)

    def with_policy(self, name, policy):
        return replace(self, policies=self.policies | {name: policy})

    @property
    def true_values(self):
        return {name: value_of(self.world, policy) for name, policy in self.policies.items()}

    @property
    def behavior_value(self):
        return value_of(self.world, self.world.logger)

    def fields(self, rng):
        """One log, as the fields of `estimates` for each policy."""
        *steps, means = replace(self.world, noise=0).steps(rng, self.n)
        rewards = OUTCOMES[self.outcome](rng, means)
        return {
            name: self._with_models(self.world.with_target(policy), *steps, rewards)
            for name, policy in self.policies.items()
        }

    def _with_models(self, world, *steps):
        fields = world.fields(*steps, exact=self.models in ("exact", "optimistic"))
        if self.models == "none":
            del fields["state"]
        if self.models == "optimistic":
            fields["state_action_value_prediction"] += 0.05 * abs(world.value)
        return fields
