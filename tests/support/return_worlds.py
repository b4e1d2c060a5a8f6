"""Worlds whose target's return has a known distribution, for studies of coverage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy.stats import norm

from estimators.data.episodes import Episodes
from tests.support.returns import column, laws, tied_world
from tests.support.worlds import draw, random_world

# Where there is no closed form, the truth is this many episodes of the target itself.
ON_POLICY = 1_000_000
_NEAR = 1e-9


@dataclass(frozen=True)
class Truth:
    values: np.ndarray
    cdf: np.ndarray

    @classmethod
    def of_sample(cls, returns):
        values, counts = np.unique(returns, return_counts=True)
        return cls(values, counts.cumsum() / len(returns))

    def __call__(self, returns):
        places = self.values.searchsorted(returns, side="right")
        return np.where(places > 0, self.cdf[places - 1], 0)

    @cached_property
    def masses(self):
        return np.diff(self.cdf, prepend=0)

    @cached_property
    def moments(self):
        mean = self.masses @ self.values
        return mean, self.masses @ (self.values - mean) ** 2

    @cached_property
    def _partial_means(self):
        return np.cumsum(self.masses * self.values)

    def risk(self, level):
        at = self.cdf.searchsorted(level - 1e-12)
        quantile = self.values[at]
        return quantile, (self._partial_means[at] - (self.cdf[at] - level) * quantile) / level

    def distance(self, answer):
        """The largest error of F among the answer's rows."""
        return np.abs(column(answer, "probability") - self(column(answer, "return") + _NEAR)).max()

    def in_band(self, answer):
        """Whether the band holds F at every real number, not only at the rows."""
        returns, lower, upper = (column(answer, name) for name in ("return", "lower", "upper"))
        ceilings = np.append(answer.upper_below, upper)
        above = (lower <= self(returns + _NEAR) + _NEAR).all()
        return above and (np.append(self(returns - _NEAR), 1) <= ceilings + _NEAR).all()


def coverage(answer, truth):
    """Whether the band, and each interval, holds the truth. An open end holds anything."""

    def holds(row, name, value):
        lower, upper = getattr(row, f"{name}_lower"), getattr(row, f"{name}_upper")
        return (lower is None or lower <= value + _NEAR) and (
            upper is None or value - _NEAR <= upper
        )

    held = {
        "band": truth.in_band(answer),
        "mean": holds(answer, "mean", truth.moments[0]),
        "variance": holds(answer, "variance", truth.moments[1]),
        "iqr": holds(answer, "interquartile_range", truth.risk(0.75)[0] - truth.risk(0.25)[0]),
    }
    for index, name in enumerate(("quantile", "cvar")):
        for row in answer.risk:
            held[f"{name[0]}{row.level}"] = holds(row, name, truth.risk(row.level)[index])
    return held


@dataclass(frozen=True)
class ReturnWorld:
    sample: Callable
    truth: Truth
    gamma: float = 1.0


def _tabular(world, truth):
    return ReturnWorld(lambda rng, n: world.sample(rng, n, exact=False), truth, world.gamma)


def _bandit(sample):
    """`sample` takes a generator, n, and whether the target itself acts."""
    returns = sample(np.random.default_rng(0), ON_POLICY, True)["reward"]
    return ReturnWorld(
        lambda rng, n: {"step_per_trajectory": 1} | sample(rng, n, False), Truth.of_sample(returns)
    )


@cache
def tied():
    """37 returns with ties, from one to three discounted steps."""
    law = laws(tied_world())[0]
    return _tabular(tied_world(), Truth(law.values, law.cdf))


@cache
def tied_q():
    """The same with the true Q in place of states, so that the model is a point mass."""
    return replace(tied(), sample=tied_world().sample)


@cache
def noisy():
    """Ten states and up to five steps, with normal noise on each reward."""
    world = random_world(0, horizon=5, ending=0.1, gamma=0.95, distance=0.2)
    lengths, *_, rewards = replace(world, logger=world.target).steps(
        np.random.default_rng(0), ON_POLICY
    )
    return _tabular(world, Truth.of_sample(Episodes(lengths).returns(rewards, world.gamma)))


def _features(rng, n, on_policy):
    x = rng.standard_normal((n, 5))
    logger, target = (1 / (1 + np.exp(-z)) for z in (0.5 * x[:, 1], 1 + x[:, 0]))
    logger, target = (np.column_stack([1 - chance, chance]) for chance in (logger, target))
    action = draw(rng, target if on_policy else logger)
    return {
        "state_features": x,
        "action": action,
        "reward": x.sum(axis=1) + action * (1 + x[:, 0]) + (0.3 + action) * rng.standard_normal(n),
        "pscore": logger[np.arange(n), action],
        "evaluation_policy_action_dist": target,
    }


@cache
def features():
    """Five features, and an action that moves both the mean and the spread."""
    return _bandit(_features)


def _doses(rng, n, on_policy):
    x = rng.standard_normal(n)
    action = rng.normal(0.5 * x, 0.7) if on_policy else rng.normal(0, 1.2, n)
    return {
        "state_features": x,
        "action_type": "continuous",
        "action": action,
        "reward": 2 * x - np.abs(action - x) + 0.3 * rng.standard_normal(n),
        "pscore": norm.pdf(action, 0, 1.2),
        "evaluation_policy_pscore": norm.pdf(action, 0.5 * x, 0.7),
    }


@cache
def doses():
    """A continuous action, with a normal target and logger."""
    return _bandit(_doses)


def _losses(rng, n, on_policy):
    action = (rng.random(n) < (0.8 if on_policy else 0.5)).astype(int)
    return {
        "state": np.zeros(n, dtype=int),
        "action": action,
        "reward": action - (rng.random(n) < 0.02 + 0.08 * action) * rng.lognormal(1, 0.75, n),
        "pscore": np.full(n, 0.5),
        "evaluation_policy_action_dist": np.tile([0.2, 0.8], (n, 1)),
    }


@cache
def losses():
    """Returns of 0 or 1, less a log-normal loss one time in twelve."""
    return _bandit(_losses)


WORLDS = {world.__name__: world for world in (tied, tied_q, noisy, features, doses, losses)}
