"""Intervals that hold for all the members of a stack at once.

Decisions rest on these, so each takes the widest reach of several. Percentiles alone are too short
where weights or returns are skewed, and have no width where the few episodes that follow a policy
happen to end alike.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import hypot, log, sqrt
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Range, magnitude
from estimators.core.formula import PolicyValue
from estimators.core.statistic import SUBTRACT, Arithmetic, Statistic
from estimators.inference.bootstrap import percentile_interval
from estimators.inference.engine.replicates import Replicates
from estimators.inference.interval import Interval, t_quantile

# With fewer degrees of freedom the weights are unreliable anyway, and t grows past all meaning.
_LEAST_FREEDOM = 4
# Replicates are summed in float32, so a spread under this share of the terms' is only rounding.
_ROUNDING = 1e-6


def simultaneous(
    members: Sequence[Statistic], drawn: Mapping[Statistic, Replicates], alpha: float
) -> list[Interval]:
    """With no resamples to show how the members vary together, α is split evenly among them."""
    varying = [member for member in members if member in drawn and not _cancels(member)]
    tail = alpha / (2 * len(members))
    if drawn:
        draws = np.array([drawn[member].values for member in varying])
        tail = simultaneous_tail(draws, alpha) if varying else alpha / 2
    return [
        replace(
            _interval(member, drawn[member] if member in varying else None, tail),
            replicates=drawn[member].values if member in drawn else None,
        )
        for member in members
    ]


def _cancels(statistic: Statistic) -> bool:
    if not (isinstance(statistic, Arithmetic) and statistic.operation is SUBTRACT):
        return False
    return statistic.std_error <= _ROUNDING * statistic.left.std_error < np.inf


def simultaneous_tail(draws: Floats, alpha: float) -> float:
    """The chance to leave in each tail, so that a resample leaves some interval with chance α.

    `draws` is (members, B). Working on ranks (Besag et al., 1995) needs no standard error, so a
    skewed or constant row does no harm, and members that are alike cost less than Bonferroni's
    α/2m. Too few resamples to see that far into the tails fall back on Bonferroni.
    """
    n_members, n_resamples = draws.shape
    depth = np.full(n_resamples, n_resamples)
    for row in draws:
        order = np.argsort(row)[: np.count_nonzero(~np.isnan(row))]
        ordered = row[order]
        at_most = ordered.searchsorted(ordered, side="right")
        at_least = len(ordered) - ordered.searchsorted(ordered)
        depth[order] = np.minimum(depth[order], np.minimum(at_most, at_least))
    place = int(alpha * n_resamples)
    tail = (np.partition(depth, place)[place] - 1) / (n_resamples + 1)
    return float(np.clip(tail, alpha / (2 * n_members), alpha / 2))


class _Reweighting(NamedTuple):
    """A gain as Σ d·y over the units: d is a difference of shares of weight, and y an outcome."""

    excess: Floats
    outcomes: Floats


def _interval(statistic: Statistic, drawn: Replicates | None, tail: float) -> Interval:
    """Each reach is how far an interval runs below the centre, and above."""
    centre, gain = statistic.centre, _reweighting(statistic)
    reaches = _score_reaches(statistic, gain, tail)
    if gain is not None:
        reaches.append(_unseen_reach(gain, tail))
    if drawn is not None:
        percentiles = percentile_interval(statistic, drawn, 2 * tail)
        if percentiles.lower is None or percentiles.upper is None:
            return percentiles
        reaches.append((centre - percentiles.lower, percentiles.upper - centre))
    below, above = np.max(reaches, axis=0).tolist()
    return Interval(centre, centre - below, centre + above, statistic.std_error, "asymptotic")


def _reweighting(statistic: Statistic) -> _Reweighting | None:
    if not (isinstance(statistic, Arithmetic) and statistic.operation is SUBTRACT):
        return None
    left, right = statistic.left, statistic.right
    if not (isinstance(left, PolicyValue) and isinstance(right, PolicyValue)):
        return None
    return _Reweighting(_shares(left) - _shares(right), left.outcomes)


def _shares(value: PolicyValue) -> Floats:
    """Each unit's share of the weight, at the step where the weights are most uneven."""
    weights, design = value.weights, value.design
    if weights is None:
        return design.total(np.ones(design.episodes.n)) / design.n
    column = weights.at(weights.worst_step())
    return column / float(column.sum())


def _score_reaches(statistic: Statistic, gain: _Reweighting | None, tail: float) -> list[Range]:
    """Student's t, and score intervals that lean with the skew.

    Were the statistic δ higher, its variance would be near s² + κδ, with κ its third moment over
    its second. The ends solve δ² = t²(s² + κδ), as Wilson's do for a proportion. The sample's own κ
    is too small just when the large weights missed the rare outcomes, so a second κ comes from
    pairing the weights with all the log's outcomes at random.
    """
    design, weights, error = statistic.design, statistic.weights, statistic.std_error
    if not np.isfinite(error):
        return [(np.inf, np.inf)]
    size = design.n if weights is None else weights.effective_sample_size[weights.worst_step()]
    freedom = max(size - 1, _LEAST_FREEDOM)
    t = t_quantile(freedom if design.simple else min(freedom, design.freedom), 2 * tail)
    skews = [0.0, _third_over_second(statistic.influence) / design.n]
    if gain is not None:
        centred = gain.outcomes - gain.outcomes.mean()
        skews.append(_third_over_second(gain.excess) * _third_over_second(centred))
    leans = [t * t * skew / 2 for skew in skews]
    return [(hypot(lean, t * error) - lean, hypot(lean, t * error) + lean) for lean in leans]


def _third_over_second(values: Floats) -> float:
    scale = magnitude(values)
    unit = values / scale
    squares = unit * unit
    return scale * (float(squares @ unit) / (float(squares.sum()) or 1))


def _unseen_reach(gain: _Reweighting, tail: float) -> Range:
    """How far the worst or best outcome could move the gain, had the policy missed it by luck.

    An outcome expected ln(1/tail) times goes unseen with chance `tail`: the rule of three. Each
    would carry a unit's typical excess weight, Σd² / Σd⁺, which is at least the figure here.
    """
    squares = float(gain.excess @ gain.excess)
    share = min(-log(tail) * max(squares, 2 * sqrt(squares / len(gain.excess))), 1)
    return share * max(-float(gain.outcomes.min()), 0), share * max(float(gain.outcomes.max()), 0)
