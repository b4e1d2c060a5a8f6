"""A policy's log dealt into folds, with the inputs that its learners share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from estimators.arrays import Array, Ints, encode, stream
from estimators.caching import cached
from estimators.data.policy import Policy
from estimators.nuisance.features.drift import steps_differ
from estimators.nuisance.features.scaling import Scaler, standardise
from estimators.nuisance.options import FitOptions
from estimators.nuisance.rows import rows_elsewhere
from estimators.nuisance.steps import Steps


@dataclass(frozen=True, eq=False)
class Folds:
    """Each part is made when a learner first asks for it."""

    policy: Policy
    options: FitOptions
    seed: int
    # Models that no policy bears on, kept for the log's other policies.
    shared: dict[Any, Any] = field(default_factory=dict)

    @cached
    def of_episode(self) -> Ints:
        return self.policy.log.design.folds(self.options.folds, self.seed)

    @cached
    def of_row(self) -> Ints:
        return self.of_episode[self.policy.log.episodes.index]

    @cached
    def steps(self) -> Steps:
        return Steps(self.policy, self.of_episode)

    @cached
    def state(self) -> Ints:
        """State ids in the log's order."""
        assert self.policy.log.state is not None
        return encode(self.policy.log.state.codes.astype(np.int64)).codes

    @cached
    def unseen_share(self) -> float:
        return float(np.mean(rows_elsewhere(self.state, self.of_row) == 0))

    @cached
    def features(self) -> Array:
        """Standardised features in the order of `steps`."""
        features = self.policy.log.need("state_features", "fitting")
        return standardise(features, stream(self.seed, "features"), self.steps.rows)

    @cached
    def action_scaler(self) -> Scaler:
        """For continuous actions."""
        return Scaler.fit(self.policy.log.need("action", "fitting"), stream(self.seed, "actions"))

    @cached
    def pool_features(self) -> bool | None:
        """The caller's choice, or else False if the steps differ."""
        if self.options.pool_steps is not None:
            return self.options.pool_steps
        differ = steps_differ(self.steps, self.features, stream(self.seed, "drift"))
        return False if differ else None

    def n_landmarks(self, most: int) -> int:
        """How many kernel features a learner may use."""
        return most if self.options.features == "kernel" else 0
