"""What every learner of Q̂ shares: its rewards, its level at each step, and its errors."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.data.policy import Values
from estimators.fields import VALUES
from estimators.nuisance.crossfit import Scores, Task
from estimators.nuisance.rows import root_mean_square

STATES_ONLY = "values of states only"


@dataclass(frozen=True, eq=False)
class ValueTask(Task[Values]):
    """To predict discounted returns at the rows of `steps`, in units of the largest reward."""

    gamma: float
    field = VALUES
    score_meaning = "root mean square of the held-out temporal-difference error"

    @cached
    def reward(self) -> Floats:
        return self.steps.rewards(self.gamma)

    @cached
    def _reward_range(self) -> tuple[float, float]:
        return min(float(self.reward.min()), 0.0), max(float(self.reward.max()), 0.0)

    def possible(self, step: int) -> tuple[float, float]:
        """The least and the most that can be earned from a step on."""
        left = self.steps.horizon - step
        span = left if self.gamma == 1 else (1 - self.gamma**left) / (1 - self.gamma)
        return self._reward_range[0] * span, self._reward_range[1] * span

    @cached
    def _emphasis(self) -> Floats:
        """How much each row says about the target: its ratio, truncated (Ionides, 2008)."""
        steps = self.steps
        if not steps.has_plain_ratios:
            return np.ones(steps.size)
        return np.clip(steps.ratio, 1e-3, np.sqrt(steps.counts)[steps.step])

    @cached
    def _weight_in_step(self) -> Floats:
        """Sample weights with a mean of 1 at each step, so that light episodes are still rows."""
        steps = self.steps
        return steps.weight / (np.bincount(steps.step, steps.weight) / steps.counts)[steps.step]

    def level(self, step: int, q: Floats, next_v: Floats, ratio: Floats | None) -> Floats:
        """For each fold, by how much a pooled model falls short on the target's rows of one step.

        Adding it makes the model follow rewards and endings that vary with time alone, such as
        episodes cut at a calendar date. It also restores the part of the target's advantage that
        shrinkage took from single pairs. `q` and `next_v` have a column for each fold.
        """
        rows = self.steps.at(step)
        error = self.reward[rows, None] - q
        error[: len(next_v)] += self.gamma * next_v
        emphasis = (self._emphasis if ratio is None else ratio)[rows] * self._weight_in_step[rows]
        share = self.steps.training[: len(q)] * emphasis[:, None]
        total = np.einsum("if,if->f", share, error)
        return np.asarray(total / np.maximum(np.einsum("if->f", share), 1.0))

    def targets(self, v: Floats) -> Floats:
        """r + γ V̂ of the next row."""
        return self.reward + self.gamma * self.steps.continues * v[self.steps.successor]

    def scores(self, prediction: Values) -> Scores:
        """The root mean square error in predicting the targets: by Q̂, and by each step's mean."""
        steps, targets = self.steps, self.targets(prediction.v)
        errors = targets - prediction.q, steps.centred(targets)
        model, baseline = (steps.reward_scale * root_mean_square(e, steps.weight) for e in errors)
        return model, baseline

    def columns(self, values: Values) -> dict[str, Floats]:
        """The fields of `Nuisances`, in the log's order and units."""
        q, v = (self.steps.to_log_order(column * self.steps.reward_scale) for column in values)
        return {"logged_action_value_prediction": q, VALUES: v}
