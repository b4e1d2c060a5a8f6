"""Worlds whose episodes come in clusters, each with effects of its own that average 0."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tests.support.contests import equal_to_logger
from tests.support.worlds import World, random_world


def lognormal_sizes(count, mean, sigma):
    return lambda rng: np.ceil(mean * rng.lognormal(-(sigma**2) / 2, sigma, count)).astype(int)


@dataclass(frozen=True)
class Clustered:
    """A cluster shifts all its rewards by `level`, and those of each action by `effect`, times a
    standard draw. The target of `world` is worth exactly what the logging policy is.
    """

    world: World
    sizes: Callable
    level: float = 0.5
    effect: float = 0.5
    skewed: bool = False

    def sample(self, rng, exact=True):
        sizes = self.sizes(rng)
        lengths, states, actions, rewards = self.world.steps(rng, sizes.sum())
        cluster = np.repeat(rng.permutation(np.repeat(np.arange(len(sizes)), sizes)), lengths)
        shape = len(sizes), 1 + self.world.logger.shape[1]
        draws = rng.exponential(size=shape) - 1 if self.skewed else rng.standard_normal(shape)
        rewards += self.level * draws[cluster, 0] + self.effect * draws[cluster, 1 + actions]
        return self.world.fields(lengths, states, actions, rewards, exact) | {"cluster_id": cluster}


def of_no_gain(seed, distance, **options):
    world = random_world(seed, **options)
    return world.with_target(equal_to_logger(world, np.random.default_rng(seed), distance))


def worlds(seed):
    bandit = of_no_gain(seed, 0.8, n_states=3, n_actions=2, horizon=1)
    stays = of_no_gain(seed + 1, 0.3, n_states=5, horizon=6, ending=0.15)
    return {
        "400 users of unequal size": Clustered(bandit, lognormal_sizes(400, 25, 1.0)),
        "400 users, a few very heavy": Clustered(bandit, lambda _: 1500 // np.arange(1, 401)),
        "30 equal sites": Clustered(bandit, lambda _: np.full(30, 150)),
        "30 unequal sites": Clustered(bandit, lognormal_sizes(30, 150, 1.0)),
        "30 unequal sites, skewed effects": Clustered(
            bandit, lognormal_sizes(30, 150, 1.0), skewed=True
        ),
        "30 unequal sites, no effects": Clustered(bandit, lognormal_sizes(30, 150, 1.0), 0, 0),
        "6 sites": Clustered(bandit, lognormal_sizes(6, 300, 0.5)),
        "one site with half of the rows": Clustered(bandit, lambda _: np.append([50] * 40, 2000)),
        "300 patients, 1 to 8 stays each": Clustered(stays, lambda rng: rng.integers(1, 9, 300)),
        "30 sites, stays of 1 to 6 steps": Clustered(stays, lognormal_sizes(30, 40, 0.7)),
    }
