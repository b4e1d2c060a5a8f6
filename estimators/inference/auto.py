"""The default interval, from a few numbers that describe an estimate. Each may be an array.

Its reach on each side is ℓ + √(ℓ² + t² (s² + c j²)), and then grows by what the log lacks.

s  the standard error
t  Student's, on the degrees of freedom that the weights and the design leave
j  what one more unit would move. c such units stand in for outcomes that the weighty ones happened
   not to have, as in Agresti and Coull (1998)
ℓ  Johnson's (1978) shift for skew, (2z² + 1) κ / 6, where κ is the third moment over the second.
   It enters as it does in Wilson's (1927) interval, so the reach is never negative

The constants were set on `benchmarks accuracy reliability --calibration`.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from estimators.arrays import Floats, Range
from estimators.core.longest import Longest
from estimators.core.outcomes import Moments, Outcomes, Weighty
from estimators.core.support import Support
from estimators.data.checks import ROUNDING
from estimators.inference.interval import Method, t_quantile, z_quantile

# A number, or an array with an entry for each row of a table.
Numbers = Any
# Below this, t grows past all meaning, and the other terms already span the logged returns.
_LEAST_FREEDOM = 3
# How many episodes to allow for beyond the most extreme that was logged. One is expected.
_UNSEEN_EPISODES = 1.5
# The weighty units are few, so they get the rule of three; but only where they are clusters with
# this skewness, or vary this many times as much as the log. Elsewhere they would add only noise.
_UNSEEN_UNITS, _SKEWED, _LOUDER = 3, 1.25, 1.5
# Skew narrows one side. The target's outcomes may be less skewed than the log's, so half counts.
_NARROWING = 0.5
# How many standard errors short of 1 a mean weight must be before weight counts as likely missing,
# and as surely so. A shortfall by chance only widens a value's interval, but would cost a
# difference its decision.
VALUE_GATE, DIFFERENCE_GATE, _SURE_GATE = 0.75, 1.5, 2.5
# Weight that is only likely missing may earn this many standard deviations more or less.
_LIKELY_DEVIATIONS = 2


class Shares(NamedTuple):
    """Of an estimate Σ d y over the units: Σ d², Σ d³, Σ |d|³, and the d that a typical part of the
    positive ones has, and of the negative ones. For a value, d is a unit's share of the weight.
    """

    squares: Numbers
    cubes: Numbers
    absolute_cubes: Numbers
    positive: Numbers
    negative: Numbers


class Noise(NamedTuple):
    """What one kind of outcome does to an estimate, were it paired with the shares at random.

    The log's own pairing looks best just when the weighty units missed the rare outcomes. `below`
    and `above` are what outcomes beyond the logged ones could add.
    """

    deviation: Numbers
    freedom: Numbers
    skew: Numbers
    jump: Numbers
    below: Numbers
    above: Numbers


def says_more(weighty: Moments, outcomes: Outcomes) -> bool:
    clustered = outcomes.episodes > outcomes.masses.powers[0]
    skewed = abs(weighty.skew) > _SKEWED * weighty.deviation
    return (clustered and skewed) or weighty.deviation > _LOUDER * outcomes.deviation


def noises(
    outcomes: Outcomes,
    weighty: Weighty | None,
    shares: Shares,
    stated: Range | None,
    method: Method,
) -> list[Noise]:
    """Of all the log's outcomes and, if given, of the weighty units' alone.

    An episode beyond the logged extreme passes it by the mean excess of a Pareto tail (Johansson,
    2003). Outcomes that never vary show no tail, so only a `stated` range bounds them, by the rule
    of three.
    """
    tails = _UNSEEN_EPISODES * np.array(outcomes.unseen)
    if stated is not None and (outcomes.constant or method.wary):
        gaps = np.abs(np.subtract(stated, outcomes.range))
        tails = np.maximum(tails, -np.log(method.alpha / 2) * gaps)
    pooled = _noise(outcomes, tails, shares)
    if weighty is None:
        return [pooled]
    return [pooled, _noise(weighty, _UNSEEN_UNITS * np.array(weighty.unseen), shares)]


def _noise(outcomes: Moments, tails: Floats, shares: Shares) -> Noise:
    low, high = tails
    typical = np.maximum(shares.positive, shares.negative)
    return Noise(
        deviation=outcomes.deviation * np.sqrt(shares.squares),
        # n − 1 for even shares, and nearer Satterthwaite's than Kish's size is for a long tail.
        freedom=shares.squares**2 / (shares.absolute_cubes * typical) - 1,
        skew=outcomes.skew * (shares.cubes / shares.squares),
        jump=outcomes.deviation * typical,
        below=np.maximum(low * shares.positive, high * shares.negative),
        above=np.maximum(high * shares.positive, low * shares.negative),
    )


def joined(terms: list[Noise]) -> Noise:
    """Of a sum of independent parts, with Satterthwaite's (1946) degrees of freedom."""
    if len(terms) == 1:
        return terms[0]
    each = Noise(*np.array(terms).reshape(-1, len(Noise._fields)).T)
    deviation, jump = (np.hypot.reduce(x, initial=0) for x in (each.deviation, each.jump))
    parts = (each.deviation / (deviation or 1)) ** 2
    freedom = 1 / (parts @ (parts / np.maximum(each.freedom, 1e-9)) or 1e-300)
    return Noise(deviation, freedom, parts @ each.skew, jump, each.below.sum(), each.above.sum())


def reaches(error: Numbers, freedom: float, kinds: Iterable[Noise], alpha: float) -> Floats:
    """How far the interval runs below the estimate, and above: the furthest that the noise of the
    whole log or of its weighty units allows. `freedom` is the design's.
    """
    return np.asarray(np.max([_reaches(error, freedom, each, alpha) for each in kinds], axis=0))


def _reaches(error: Numbers, freedom: float, noise: Noise, alpha: float) -> tuple[Numbers, Numbers]:
    z = z_quantile(alpha)
    t = t_quantile(np.minimum(freedom, np.maximum(noise.freedom, _LEAST_FREEDOM)), alpha)
    even = t * np.hypot(error, z * noise.jump / 2**0.5)

    def reach(skew: Numbers, own: Numbers, opposite: Numbers) -> Numbers:
        lean = (2 * z * z + 1) / 6 * skew
        # Skew that comes with a long tail may be one outlier's, and narrows nothing.
        lean = np.maximum(lean, np.minimum(_NARROWING * lean + opposite, 0))
        return lean + np.hypot(lean, even) + own

    return reach(-noise.skew, noise.below, noise.above), reach(noise.skew, noise.above, noise.below)


class Missing(NamedTuple):
    """The share of the target's weight that the log likely lacks, and that it surely lacks."""

    likely: Numbers
    sure: Numbers

    def joined(self, other: "Missing") -> "Missing":
        return Missing(*map(np.maximum, self, other))


def shortfall(mean: Numbers, error: Numbers, gate: float) -> Missing:
    """Where weights that must average 1 have this mean. It counts whole one error past a gate."""
    # Even weights have no error, by which a gap in the last digit would count as sure.
    short = np.where(1 - mean > ROUNDING, 1 - mean, 0.0)
    z, most = short / np.maximum(error, 1e-300), np.minimum(short + error, 1)
    return Missing(*(most * np.minimum(np.maximum(z - g, 0), 1) for g in (gate, _SURE_GATE)))


def unsupported(support: Support, n_episodes: int) -> Missing:
    """The target's episodes that take an action of which the log shows nothing."""
    lacking = shortfall(support.mean_ratio, support.mean_ratio_error, DIFFERENCE_GATE)
    per_step = (min(max(support.untried / support.steps, share), 1) for share in lacking)
    return Missing(*(1 - (1 - share) ** (support.steps / n_episodes) for share in per_step))


def missing_reaches(
    missing: Missing, value: Numbers, credited: Numbers, returns: Outcomes, stated: Range | None
) -> tuple[Numbers, Numbers]:
    """Manski's (1990) bounds: missing weight may earn the worst return or the best, where the
    estimate `credited` it with another. If the weights that are seen have carried the `value` far
    from the log's own, those that are missing may lie as far again.
    """
    (low, high), (least, most) = possible(returns, stated), limits(returns.range, stated)
    further = 2 * value - returns.mean
    low, high = np.clip(further, least, low), np.clip(further, high, most)
    deviation = returns.deviation * (returns.episodes / returns.masses.powers[0]) ** 0.5
    usual = _LIKELY_DEVIATIONS * deviation
    below, above = (
        np.maximum(
            missing.sure * np.maximum(gap, 0), missing.likely * np.minimum(gap, usual + ahead)
        )
        for gap, ahead in (
            (credited - low, np.maximum(value - further, 0)),
            (high - credited, np.maximum(further - value, 0)),
        )
    )
    return below, above


def outlasting_reaches(
    missing: Numbers, centre: Numbers, longest: Longest, gamma: float
) -> tuple[Numbers, Numbers]:
    """With no time limit, the target's episodes may outlast the log's. Those that do start afresh,
    and earn the whole value again, or what the longest were still earning if that is less.

    Their share shows in the weight that is `missing` at the last step, or else in the weight that
    the longest episodes had gathered: so few may be a third of what is due.
    """
    discount = gamma**longest.length * longest.open_ended
    with np.errstate(divide="ignore", invalid="ignore"):
        again = np.maximum(
            np.divide(discount * missing, 1 - discount * missing),
            3 * discount * longest.excess / longest.mass,
        )
        afresh = np.sign(longest.late) * np.minimum(
            np.abs(centre), abs(longest.late) * 2 / longest.count
        )
        more = np.where(afresh == 0, 0, afresh * again)
    return np.maximum(-more, 0), np.maximum(more, 0)


def possible(returns: Outcomes, stated: Range | None) -> Range:
    """The worst return and the best: those stated, or those of one episode beyond the log's."""
    (low, high), (under, over) = returns.range, returns.beyond
    least, most = limits(returns.range, stated)
    return (least, most) if stated else (max(low - under, least), min(high + over, most))


def limits(seen: Range, stated: Range | None) -> Range:
    """What no value passes: the stated range, 0 where no return does, and 1 for successes."""
    low, high = seen
    if stated is not None:
        return min(low, stated[0]), max(high, stated[1])
    return 0 if low >= 0 else -np.inf, 0 if high <= 0 else 1 if seen == (0, 1) else np.inf


def ends(
    centre: Numbers, below: Numbers, above: Numbers, bounds: Numbers
) -> tuple[Numbers, Numbers]:
    """An estimate that lies outside the bounds stays within its own interval."""
    low, high = np.minimum(bounds[0], centre), np.maximum(bounds[1], centre)
    return np.maximum(centre - below, low), np.minimum(centre + above, high)
