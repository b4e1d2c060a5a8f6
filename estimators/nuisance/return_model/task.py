"""What every learner of the return's distribution shares: its outcomes and its score."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, relative
from estimators.caching import cached
from estimators.core.cdf.bins import reaching, valid
from estimators.core.cdf.models import Model
from estimators.core.cdf.support import Support
from estimators.nuisance.crossfit import Scores, Task

# Models are scored, and trees grown, at the target's quantiles of these levels.
_SCORED = np.linspace(0.05, 0.95, 7)
# Relative weights below this count as 0, so that their squares stay in float64.
_NEGLIGIBLE = 1e-100


class ScoredModel(NamedTuple):
    """`errors` are Σ W (1{G ≤ m} − H)², for the model and for one that pools all episodes."""

    model: Model
    errors: Scores


@dataclass(frozen=True, eq=False)
class ReturnTask(Task[ScoredModel]):
    """To predict each episode's H. `log_weights` already hold the sample weights."""

    support: Support
    log_weights: Floats
    field = "return_model"
    score_meaning = "weighted mean squared error of the held-out P(G ≤ m), at several quantiles m"

    @cached
    def weights(self) -> Floats:
        weights = relative(self.log_weights)
        return np.where(weights < _NEGLIGIBLE, 0, weights)

    @cached
    def below(self) -> Floats:
        """Whether each episode's return is at most each scored quantile."""
        places = self.support.places
        cdf = valid(np.cumsum(np.bincount(places, self.weights)) / self.weights.sum())
        quantiles = reaching(cdf, _SCORED)
        # Many levels may fall on one heavy return, which is then told apart from both neighbours.
        heavy = quantiles[np.diff(cdf, prepend=0)[quantiles] > _SCORED[0]]
        return (places[:, None] <= np.union1d(quantiles, heavy - 1)).astype(np.float64)

    @cached
    def sums(self) -> Floats:
        """W, W², and W times each column of `below`."""
        weights = self.weights[:, None]
        return np.hstack([weights, weights * weights, weights * self.below])

    def scores(self, prediction: ScoredModel) -> Scores:
        scale = float(self.weights.sum()) * self.below.shape[1]
        model, baseline = (max(error, 0) / scale for error in prediction.errors)
        return model, baseline
