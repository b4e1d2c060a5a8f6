"""Intervals for each policy's gain over the logging policy, which hold for all policies at once."""

from dataclasses import dataclass
from math import hypot, log, sqrt

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.core.scores import Score, magnitude, spread
from estimators.diagnostics.overlap import Overlap
from estimators.inference.base import Interval
from estimators.inference.percentile import percentile_interval

# How far an interval runs below its estimate, and above.
Reach = tuple[float, float]
# With fewer degrees of freedom the row is unreliable anyway, and t grows past all meaning.
_LEAST_FREEDOM = 4


@dataclass(frozen=True, eq=False)
class Gain:
    """A policy's score less the logging policy's, paired by episode.

    `outcomes` are what the weights average, for each episode and less that average.
    """

    score: Score
    behavior: Score
    outcomes: Floats

    @property
    def centre(self) -> float:
        return self.score.centre - self.behavior.centre

    @cached
    def excess(self) -> Floats:
        """d = W/ΣW − 1/n for each episode, at the step where the weights are most uneven."""
        weights = self.score.weights
        assert weights is not None
        column = Overlap(weights, weights.episodes.horizon).column
        return column / float(column.sum()) - 1 / len(column)

    @property
    def effective_size(self) -> float:
        return 1 / (float(self.excess @ self.excess) + 1 / len(self.excess))


def simultaneous_tail(draws: Floats, alpha: float) -> float:
    """The chance to leave in each tail, so that a resample leaves some interval with chance α.

    `draws` is (policies, B). Working on ranks (Besag et al., 1995) needs no standard error, so a
    skewed or constant row does no harm, and policies that are alike cost less than Bonferroni's
    α/2m. Too few resamples to see that far into the tails fall back on Bonferroni.
    """
    n_policies, n_resamples = draws.shape
    depth = np.full(n_resamples, n_resamples)
    for row in draws:
        order = np.argsort(row)[: np.count_nonzero(~np.isnan(row))]
        ordered = row[order]
        at_most = ordered.searchsorted(ordered, side="right")
        at_least = len(ordered) - ordered.searchsorted(ordered)
        depth[order] = np.minimum(depth[order], np.minimum(at_most, at_least))
    place = int(alpha * n_resamples)
    tail = (np.partition(depth, place)[place] - 1) / (n_resamples + 1)
    return float(np.clip(tail, alpha / (2 * n_policies), alpha / 2))


def paired_interval(gain: Gain, tail: float, draws: Floats | None = None) -> Interval:
    """The widest reach, on each side, of several intervals that leave `tail` in each tail.

    Percentiles alone are too short where weights or returns are skewed, and have no width at all
    where the few episodes that follow a policy happen to end alike.
    """
    reaches = [*_score_reaches(gain, tail), _unseen_reach(gain, tail)]
    if draws is not None:
        drawn = percentile_interval(draws, 2 * tail)
        if drawn.lower is None or drawn.upper is None:
            return drawn
        reaches.append((gain.centre - drawn.lower, drawn.upper - gain.centre))
    below, above = np.max(reaches, axis=0).tolist()
    return Interval(gain.centre, gain.centre - below, gain.centre + above)


def _score_reaches(gain: Gain, tail: float) -> list[Reach]:
    """How far score intervals reach below and above the estimate.

    Were the gain δ higher, its variance would be near s² + κδ, with κ its third moment over its
    second. The ends solve δ² = t²(s² + κδ), as Wilson's do for a proportion. The sample's own κ is
    too small just when the large weights missed the rare outcomes, so a second κ comes from pairing
    the weights with all the log's outcomes at random.
    """
    from scipy.special import stdtrit

    with np.errstate(over="ignore", invalid="ignore"):
        influence = gain.score.influence - gain.behavior.influence
    if not np.isfinite(error := spread(influence) / sqrt(len(influence))):
        return [(np.inf, np.inf)]
    t = -float(stdtrit(max(gain.effective_size - 1, _LEAST_FREEDOM), tail))
    own = _third_over_second(influence) / len(influence)
    centred = gain.outcomes - gain.outcomes.mean()
    pooled = _third_over_second(gain.excess) * _third_over_second(centred)
    leans = [t * t * skew / 2 for skew in (0, own, pooled)]
    return [(hypot(lean, t * error) - lean, hypot(lean, t * error) + lean) for lean in leans]


def _third_over_second(values: Floats) -> float:
    scale = magnitude(values)
    unit = values / scale
    squares = unit * unit
    return scale * (float(squares @ unit) / (float(squares.sum()) or 1))


def _unseen_reach(gain: Gain, tail: float) -> Reach:
    """How far the worst or best outcome could move the gain, had the policy missed it by luck.

    An outcome expected ln(1/tail) times goes unseen with chance `tail`: the rule of three. Each
    would carry an episode's typical excess weight, Σd² / Σd⁺, which is at least the figure here.
    """
    squares = float(gain.excess @ gain.excess)
    share = min(-log(tail) * max(squares, 2 * sqrt(squares / gain.score.n)), 1)
    return share * max(-float(gain.outcomes.min()), 0), share * max(float(gain.outcomes.max()), 0)


def with_unpaired(paired: Interval, policy: Interval, behavior: Interval) -> Interval:
    """Stretch to every difference between a value in one interval and a value in the other."""
    if paired.lower is None or paired.upper is None:
        return paired
    if policy.lower is None or policy.upper is None:
        return policy
    if behavior.lower is None or behavior.upper is None:
        return behavior
    lower = min(paired.lower, policy.lower - behavior.upper)
    return Interval(paired.mean, lower, max(paired.upper, policy.upper - behavior.lower))
