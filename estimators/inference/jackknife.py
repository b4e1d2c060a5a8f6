"""The leave-one-unit-out interval, in time that follows the number of logged steps."""

from collections.abc import Iterator
from itertools import groupby

import numpy as np

from estimators.arrays import Bools, Floats, Ints, magnitude
from estimators.core.statistic import Arithmetic, Statistic, Term
from estimators.core.terms import SelfNormalised
from estimators.core.weights import Weights
from estimators.inference.interval import Interval, Method, t_quantile

# A step's scaled total is under this where one unit holds so nearly all of the weight that
# subtracting it would leave mostly rounding error.
_LED = 1.001
# Of the units that end together, all but the heaviest _HEAVY have under 1/_HEAVY of any later
# step's weight, so that _POWERS terms of a geometric series are exact in float64.
_HEAVY, _POWERS = 16, 13


def jackknife(statistic: Statistic, method: Method) -> Interval:
    """Ĵ ± t(1 − α/2, ν) · the jackknife standard error, with Satterthwaite's ν."""
    n, centre = statistic.design.n, statistic.centre
    shifts = leave_one_out(statistic)
    if np.isnan(shifts).any():
        return Interval(findings={"undefined_without_a_unit": True})
    if not np.isfinite(scale := magnitude(shifts)):
        return Interval(findings={"overflow": True})
    shifts /= scale
    squares = (shifts - shifts.mean()) ** 2
    total = float(squares.sum())
    error = scale * (total * (n - 1) / n) ** 0.5
    # The relative variance of a sample variance is 2/ν, and (kurtosis − (n − 3)/(n − 1)) / n.
    noise = float(squares @ squares) / total**2 - (n - 3) / (n * (n - 1)) if total else 0.0
    freedom = 2 / max(noise, 2 / statistic.design.freedom)
    half = t_quantile(freedom, method.alpha) * error
    return Interval(centre, centre - half, centre + half, error, "asymptotic")


def leave_one_out(statistic: Statistic) -> Floats:
    """How far the statistic moves when each unit is left out."""
    if isinstance(statistic, Arithmetic):
        left, right = (s.centre + leave_one_out(s) for s in (statistic.left, statistic.right))
        return np.asarray(statistic.apply(left, right) - statistic.centre)
    return sum(map(_term, statistic.terms), np.zeros(statistic.design.n))


def _term(term: Term) -> Floats:
    if isinstance(term, SelfNormalised):
        return _normalised(term)
    mass = 1 if term.design.mass is None else term.design.mass
    return term.influence / -np.maximum(term.design.n - mass, 1e-15)


def _normalised(term: SelfNormalised) -> Floats:
    """Leaving out a unit moves a step's mean by −W (y − mean) / (Z − W)."""
    weights = term.by
    total, led = np.maximum(weights.total, 1), (weights.total > 0) & (weights.total < _LED)
    without_leader = _means_without_leader(term, led) - term.means if led.any() else None
    shifts = np.zeros(weights.units.n)
    for units, steps, logs, signal in _blocks(term):
        scaled = np.exp(logs - weights.shift[steps, None])
        moves = (term.means[steps, None] - signal) * scaled
        moves /= np.maximum(total[steps, None] - scaled, (_LED - 1) / 2)
        if without_leader is not None:
            np.copyto(moves, without_leader[steps, None], where=led[steps, None] & (scaled > 0.5))
        shifts[units] += np.einsum("t,ti->i", term.discounts[steps], moves)
    for width, _, (units, logs) in _ended(weights):
        if len(logs) and (peak := logs.max()) > -np.inf:
            # y = 0 from here on, so the move is mean · u / (1 − u) = mean · Σ_p u^p for u = W/Z.
            share = np.exp(peak - weights.shift[width:]) / total[width:]
            gains = (term.discounts * term.means)[width:]
            series = [0.0, *(float(gains @ share**power) for power in range(1, _POWERS + 1))]
            shifts[units] += np.polyval(series[::-1], np.exp(logs - peak))
    return shifts


def _blocks(term: SelfNormalised) -> Iterator[tuple[slice | Ints, slice, Floats, Floats]]:
    """Units, steps, log weights and signal: of each panel, then of the heaviest that ended."""
    weights = term.by
    for index, panel in enumerate(weights.units.panels):
        yield panel.span, slice(panel.width), weights.logs[index], term.signal[index]
    for width, (units, logs), _ in _ended(weights):
        yield units, slice(width, None), logs[None], np.zeros((1, len(logs)))


def _ended(weights: Weights) -> Iterator[tuple[int, tuple[Ints, Floats], tuple[Ints, Floats]]]:
    """For each width short of the horizon, its heaviest units and its others.

    Both come with their last log weights.
    """
    panels = weights.units.panels
    short = [index for index, panel in enumerate(panels) if panel.group]
    for width, group in groupby(short, lambda index: panels[index].width):
        indices = list(group)
        logs = np.concatenate([weights.logs[index][-1].copy() for index in indices])
        order = np.argpartition(-logs, min(_HEAVY, len(logs)) - 1)
        units, logs = panels[indices[0]].span.start + order, logs[order]
        yield width, (units[:_HEAVY], logs[:_HEAVY]), (units[_HEAVY:], logs[_HEAVY:])


def _means_without_leader(term: SelfNormalised, led: Bools) -> Floats:
    """Each `led` step's weighted mean over the other units, summed afresh in log space."""
    weights = term.by
    log_total, means = np.full(len(led), -np.inf), np.zeros(len(led))

    def add(steps: slice, logs: Floats, signal: Floats) -> None:
        peak = np.maximum(logs.max(axis=1), log_total[steps])
        peak[peak == -np.inf] = 0
        before, block = np.exp(log_total[steps] - peak), np.exp(logs - peak[:, None])
        total = before + block.sum(axis=1)
        means[steps] = (before * means[steps] + np.vecdot(block, signal)) / np.maximum(total, 1)
        with np.errstate(divide="ignore"):
            log_total[steps] = peak + np.log(total)

    for _, steps, logs, signal in _blocks(term):
        leader = led[steps, None] & (logs > weights.shift[steps, None] - np.log(2))
        add(steps, np.where(leader, -np.inf, logs), signal)
    for width, _, (_, logs) in _ended(weights):
        add(slice(width, None), np.logaddexp.reduce(logs)[None, None], np.zeros((1, 1)))
    return means if term.has_model else np.where(log_total > -np.inf, means, np.nan)
