"""What every learner of Q̂ shares: its rewards, its level at each step, and its errors."""

from dataclasses import dataclass

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.data.policy import Values
from estimators.fields import VALUES
from estimators.nuisance.crossfit import Scores, Task
from estimators.nuisance.recursion import fading_sums
from estimators.nuisance.rows import root_mean_square
from estimators.nuisance.steps import discounted_steps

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
    def possible(self) -> Floats:
        """The least and the most that can be earned from each step on: shape (2, steps)."""
        spans = discounted_steps(self.gamma, np.arange(self.steps.horizon, 0, -1))
        return np.outer([min(self.reward.min(), 0.0), max(self.reward.max(), 0.0)], spans)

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

    def level(self, run: range, values: Values, next_v: Floats, ratio: Floats | None) -> Floats:
        """Add to a run's `values`, of shape (steps, episodes, folds), what a pooled model falls
        short by on the target's rows of each step. Gives the amount added at the first step.

        That makes the model follow rewards and endings that vary with time alone, such as episodes
        cut at a calendar date. It also restores the part of the target's advantage that shrinkage
        took from single pairs. `next_v` is that of the step after the run.
        """
        steps, (q, v) = self.steps, values
        error = steps.table(self.reward, run)[..., None] - q
        error[:-1] += self.gamma * v[1:]
        error[-1, : len(next_v)] += self.gamma * next_v
        emphasis = steps.table(self._emphasis if ratio is None else ratio, run)
        emphasis = (emphasis * steps.table(self._weight_in_step, run))[:, None]
        training = steps.training[: q.shape[1]]
        error *= training
        # What is added at one step of the run raises the targets of the step before.
        level = fading_sums(emphasis @ error / np.maximum(emphasis @ training, 1.0), self.gamma)
        q += level
        v += level
        return np.asarray(level[0, 0])

    def targets(self, v: Floats) -> Floats:
        return self.steps.targets(self.reward, self.gamma, v)

    def pilot_targets(self, v: Floats, step_means: Floats) -> Floats:
        """Targets to choose a penalty by, from held-out V̂ and each fold's mean V̂ at each step.

        A fold's level adds up the noise of every later step. In long episodes the gaps between
        the folds' levels would drown all that a state explains, so they are taken out.
        """
        steps, gaps = self.steps, step_means - step_means.mean(axis=1, keepdims=True)
        return steps.centred(self.targets(v - gaps[steps.step, steps.fold]))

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
