"""One learned model of what follows a state and an action: the next state, the reward, the end."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from estimators.arrays import Array, Bools, Floats, Ints
from estimators.nuisance.process.neighbours import Neighbours
from estimators.nuisance.process.network import Network
from estimators.nuisance.process.region import Region
from estimators.nuisance.process.task import ProcessTask
from estimators.runner import Runner

NOISE_LEAF, ENDING_LEAF = 10, 2


class Outcome(NamedTuple):
    state: Array
    reward: Floats
    ended: Bools

    def worth(self, value: Callable[[Array], Floats], gamma: float) -> Floats:
        return self.reward + gamma * ~self.ended * value(self.state)


class Dynamics:
    """A network gives the mean change of state and the mean reward. To that is added the error that
    it made on a logged row like this one, which brings the noise, and mends what is not smooth.

    Another such row says whether the episode ends, and with what reward. Rows are alike in their
    state, their action and where these lead, since most episodes end on reaching some state.
    """

    def __init__(
        self, task: ProcessTask, x: Array, training: Bools, rng: np.random.Generator, runner: Runner
    ) -> None:
        steps, z, known = task.steps, task.folds.features, task.known
        self.reward, self.width = task.reward, z.shape[1]
        moving = steps.continues
        y = np.column_stack([z[steps.successor] - z, task.reward])
        self.centre, self.scale = y[moving].mean(axis=0), y[moving].std(axis=0) + 1e-9
        y = (y - self.centre) / self.scale
        split = np.flatnonzero(moving & training), np.flatnonzero(moving & ~training)
        self.network = Network.fit(x, y, known, split, rng, runner)
        mean, places = self._mean(x)
        self.errors = y - mean
        self.noise = Neighbours(places, self.errors, known, split[0], NOISE_LEAF, rng)
        self.ends, self.ending = steps.ended & (known > 0), None
        if (self.ends & training).any():
            outcomes = np.column_stack([self.ends, self.ends * task.reward])
            rows = np.flatnonzero(training & (known > 0))
            self.ending = Neighbours(places, outcomes, known, rows, ENDING_LEAF, rng, self.ends)
        self.reward_spread, self.ending_spread = task.reward.std() + 1e-9, self.ends.std() + 1e-9
        self.region = Region(z)
        self.rewards = task.reward[moving].min(), task.reward[moving].max()

    def _mean(self, x: Array) -> tuple[Floats, Array]:
        """The network's output, and the columns by which rows are alike."""
        mean = self.network(x)
        after = x[:, : self.width] + (mean * self.scale + self.centre)[:, :-1]
        return mean, np.hstack([x, after], dtype=np.float32)

    def step(self, x: Array, rng: np.random.Generator) -> Outcome:
        """`x` holds states and actions."""
        mean, places = self._mean(x)
        y = (mean + self.errors[self.noise.draw(places, rng)]) * self.scale + self.centre
        state = self.region.nearest(x[:, : self.width] + y[:, :-1])
        reward = np.clip(y[:, -1], *self.rewards)
        if self.ending is None:
            return Outcome(state, reward, np.zeros(len(x), dtype=bool))
        like: Ints = self.ending.draw(places, rng)
        return Outcome(state, np.where(self.ends[like], self.reward[like], reward), self.ends[like])
