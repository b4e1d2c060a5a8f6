"""The longest logged episodes, which show whether the target's may be longer still."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import LARGEST_LOG
from estimators.data.endings import shows_time_limit
from estimators.data.policy import Policy


@dataclass(frozen=True)
class Longest:
    """`count` of all the `episodes` have the greatest `length`. Those of two batches add up.

    With s the sample weight and W an episode's weight as it enters its last step, `excess` is their
    Σ s (W − 1), and `mass` is Σ s over all episodes. `late` is the sum of their rewards from
    halfway on, but for the last, which any episode may earn by ending.
    """

    length: int
    count: int
    episodes: int
    excess: float
    mass: float
    late: float

    @classmethod
    def of(cls, policy: Policy) -> Self:
        design, episodes = policy.log.design, policy.log.episodes
        count = episodes.n if episodes.equal else int((episodes.lengths == episodes.horizon).sum())
        excess, late, sample = 0.0, 0.0, design.sample_weight
        if not shows_time_limit(count, np.inf):
            longest = np.flatnonzero(episodes.lengths == episodes.horizon)
            rows = episodes.rows_of(longest).reshape(len(longest), -1)[:, :-1]
            late = float(policy.log.reward[rows[:, rows.shape[1] // 2 :]].sum())
            more = np.expm1(np.minimum(policy.log_ratio[rows].sum(axis=1), LARGEST_LOG))
            excess = float(more.sum() if sample is None else more @ sample[longest])
        return cls(episodes.horizon, count, episodes.n, excess, design.masses.powers[1], late)

    def __add__(self, other: "Longest") -> "Longest":
        length = max(self.length, other.length)
        reaching = [each for each in (self, other) if each.length == length]
        count, excess, late = np.sum(
            [(x.count, x.excess, x.late) for x in reaching], axis=0
        ).tolist()
        episodes, mass = self.episodes + other.episodes, self.mass + other.mass
        return Longest(length, int(count), episodes, excess, mass, late)

    @property
    def open_ended(self) -> bool:
        """Whether the log shows no time limit."""
        return not shows_time_limit(self.count, self.episodes)
