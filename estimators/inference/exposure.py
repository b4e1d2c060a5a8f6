"""`auto` for any statistic: what outcomes it weighs, and with what shares."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Range, finite, magnitude
from estimators.core.formula import PolicyValue
from estimators.core.outcomes import Outcomes, Weighty, weighted_moments
from estimators.core.statistic import Statistic, correlations, denominators, operands
from estimators.core.tally import Summed, SummedDesign
from estimators.core.terms import Mean, WeightedMean
from estimators.data.design import Design
from estimators.inference import auto as formula
from estimators.inference.auto import Noise, Shares
from estimators.inference.fieller import Quotient, Reach
from estimators.inference.interval import Interval, Method
from estimators.inference.lacking import (
    Value,
    missing_reaches,
    power_sums,
    reward_of,
    shares_at,
    source,
)
from estimators.lazy import constant

# Shares that cancel to this part of an even one differ only by rounding.
_ROUNDING = 1e-9
# Past this slope, which a denominator near 0 gives, outcomes times shares may leave float64.
_STEEPEST = 1e200


class _Part(NamedTuple):
    """Σ shares · outcomes. Parts with one `key` have the same outcomes, so their shares add up.

    Outcomes that are `observed` could be anything, where they happen never to vary.
    """

    key: object
    values: Floats
    outcomes: Callable[[], Outcomes]
    shares: Floats
    observed: bool = False


def auto(statistic: Statistic, method: Method) -> Interval:
    centre, error, leaves = statistic.centre, statistic.std_error, list(operands(statistic))
    if not (np.isfinite(error) and all(abs(slope) < _STEEPEST for slope, _ in leaves)):
        return Interval(findings={"overflow": True})
    design = statistic.design
    pairs = [_noises(part, design, method) for part in _summed(leaves, design)]
    if not all(pairs):
        return Interval(centre, std_error=error)
    kinds = range(max(map(len, pairs), default=1))
    noises = (formula.joined([pair[-kind] for pair in pairs]) for kind in kinds)
    doubt = sum(abs(slope) * leaf.doubt for slope, leaf in leaves if isinstance(leaf, PolicyValue))
    reaches = formula.reaches(np.hypot(error, doubt), design.freedom, noises, method.alpha)
    under, over = missing_reaches(
        leaves, method.return_range, isinstance(statistic, Value)
    ).tolist()
    below, above = np.add(reaches, (under, over))
    below, above = _past_denominators(statistic, Reach(float(below), float(above)), method)
    bounds = (-np.inf, np.inf)
    if isinstance(statistic, Value):
        bounds = formula.limits(source(statistic).return_range, method.return_range)
    lower, upper = formula.ends(centre, below, above, bounds)
    return Interval(
        centre, finite(lower), finite(upper), error, "asymptotic", missing=(under, over)
    )


def _past_denominators(statistic: Statistic, linear: Reach, method: Method) -> Reach:
    """The delta method takes a denominator as known. Fieller's ends do not, and they are unbounded
    where it may be 0.
    """
    reaches = []
    for bottom in denominators(statistic):
        reach = Reach.of(bottom.centre, auto(bottom, method)).over(bottom.centre)
        correlation = float(correlations([statistic, bottom])[0, 1] * np.sign(bottom.centre))
        lower, upper = Quotient(0.0, linear, reach, correlation).ends
        reaches.append((-lower, upper))
    return Reach(*np.max(reaches, axis=0)) if reaches else linear


def _summed(leaves: list[tuple[float, Statistic]], design: Design) -> list[_Part]:
    parts: dict[object, _Part] = {}
    for slope, leaf in leaves:
        for part in _parts(leaf):
            shares = part.shares if slope == 1 else slope * part.shares
            first = parts.get(part.key)
            parts[part.key] = (first or part)._replace(
                shares=first.shares + shares if first else shares
            )
    least = _ROUNDING * max((abs(slope) for slope, _ in leaves), default=0) / design.n
    return [part for part in parts.values() if np.abs(part.shares).max() > least]


def _parts(leaf: Statistic) -> list[_Part]:
    """With a model, returns have even shares, and what the weights add falls on its residuals."""
    design = leaf.design
    if isinstance(leaf, Summed):
        return [_of_returns(leaf, leaf.shares)]
    if not isinstance(leaf, PolicyValue):
        assert isinstance(leaf, Mean | WeightedMean)
        shares = shares_at(leaf.by, 0) if isinstance(leaf, WeightedMean) else _even(design)
        return [_Part(leaf, leaf.values, partial(Outcomes.of, design, leaf.values), shares)]
    evaluator, weights, row = leaf.evaluator, leaf.weights, leaf.estimator
    if leaf.process and not evaluator.outcomes.constant:
        return _parts(leaf.parts[0])
    if leaf.process or weights is None:  # Where nothing varies, nothing tells of what was not seen.
        return [_of_returns(leaf, _even(design))]
    shares = shares_at(weights, evaluator.telling_step(weights.effective_sample_size, row))
    if not row.model:
        return [_of_returns(leaf, shares)]
    even = _even(design)
    residuals = evaluator.residual_sums, lambda: evaluator.residual_outcomes
    return [_of_returns(leaf, even), _Part(evaluator, *residuals, shares - even)]


def _of_returns(value: Value, shares: Floats) -> _Part:
    log = source(value)
    return _Part(reward_of(value), log.returns, lambda: log.outcomes, shares, observed=True)


def _even(design: Design) -> Floats:
    return constant(1 / design.n, design.n) if design.mass is None else design.mass / design.n


def _noises(part: _Part, design: Design, method: Method) -> list[Noise]:
    """Of all the log's outcomes, and of the weighty units'. Empty where nothing bounds them."""
    outcomes, stated = part.outcomes(), method.return_range if part.observed else None
    if part.observed and outcomes.constant and stated is None:
        return []
    scale = magnitude(part.shares)
    sides = [np.maximum(part.shares / scale, 0)]
    if part.shares.min() < 0:
        sides.append(np.maximum(part.shares / -scale, 0))
    sums = np.zeros((2, 3))
    for row, side in zip(sums, sides, strict=False):
        row[:] = power_sums(side, design)
    firsts, seconds, thirds = sums.T
    shares = Shares(
        seconds.sum(), thirds[0] - thirds[1], thirds.sum(), *(seconds / np.maximum(firsts, 1e-300))
    )
    weighty = None
    if not (design.simple and firsts.sum() == design.n):
        weighty = _weighty(design, design.average(part.values), sum(sides[1:], sides[0]), outcomes)
    noises = formula.noises(outcomes, weighty, shares, stated, method)
    return [Noise(*(scale * x for x in noise))._replace(freedom=noise.freedom) for noise in noises]


def _weighty(design: Design, values: Floats, masses: Floats, outcomes: Outcomes) -> Weighty | None:
    """None where the weighty units say no more than the whole log does."""
    if isinstance(design, SummedDesign):
        moments, weighty = design.sketch.moments, design.sketch.weighty
    else:
        moments, weighty = weighted_moments, Weighty.of
    return weighty(values, masses) if formula.says_more(moments(values, masses), outcomes) else None


def unseen_reaches(value: PolicyValue, method: Method) -> Range:
    """What returns beyond the logged ones could take from the value, and add to it."""
    noises = _noises(_parts(value)[0], value.design, method)
    below, above = np.max([(x.below, x.above) for x in noises] or [(np.inf, np.inf)], axis=0)
    return below, above
