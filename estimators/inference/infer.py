"""Every interval: of one statistic, or of all in a stack at once."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from estimators.arrays import Floats, Range
from estimators.core.catalogue import Estimator
from estimators.core.cdf.functionals import Distance, Functional, Resampled
from estimators.core.statistic import DIVIDE, Arithmetic, Constant, Stack, Statistic
from estimators.core.terms import Mean
from estimators.core.visits.sums import Sums
from estimators.cost import Cost, cost
from estimators.data.design import Design
from estimators.data.log import Log
from estimators.errors import DataError, suggest
from estimators.inference.bootstrap import percentile_interval
from estimators.inference.bounded import betting, empirical_likelihood, scaled_returns
from estimators.inference.closed_form import bernstein, hoeffding, ttest
from estimators.inference.engine.replicates import Replicates, replicate, replicates_cost
from estimators.inference.functionals import band, functional_interval
from estimators.inference.interval import Interval, Method
from estimators.inference.jackknife import jackknife
from estimators.inference.score import score, score_ends
from estimators.inference.simultaneous import simultaneous
from estimators.runner import Runner


@dataclass(frozen=True)
class Named:
    """A method. Its `formula` gives an interval around the centre; without one, it resamples.

    A `paired` one sees the noise that the operands of a difference share. Any other bounds each
    operand, and keeps its guarantee. One that `weighs_returns` suits only estimators that do, and
    one that is `bounded` needs `return_range`. `passes` is its work on each logged step.
    """

    formula: Callable[[Statistic, Method], Interval] | None
    paired: bool = False
    weighs_returns: bool = False
    bounded: bool = False
    passes: float = 0.0


METHODS = {
    "bootstrap": Named(None, paired=True),
    "ttest": Named(ttest, paired=True),
    "hoeffding": Named(hoeffding),
    "bernstein": Named(bernstein),
    "jackknife": Named(jackknife, paired=True, passes=1),
    "empirical_likelihood": Named(
        empirical_likelihood, weighs_returns=True, bounded=True, passes=40
    ),
    "betting": Named(betting, weighs_returns=True, bounded=True, passes=40),
    "score": Named(score, weighs_returns=True, passes=8),
}


def infer(
    statistics: Sequence[Statistic | Stack], method: Method, seed: int, runner: Runner
) -> dict[Statistic, Interval]:
    """An interval for each statistic and for each member of a stack, or the findings why it has
    none. All share one set of resamples, which depends only on the design and the seed.
    """
    stacks = [each for each in statistics if isinstance(each, Stack)]
    singles = [each for each in statistics if isinstance(each, Statistic)]
    every = [*singles, *(member for stack in stacks for member in stack)]
    made = {statistic: Interval(findings=_obstacles(statistic)) for statistic in every}
    if method.ci is None:
        return made
    named, wanted = METHODS[method.ci], [each for each in made if not made[each].findings]
    drawn = {} if named.formula else _resampled(wanted, method, seed, runner)
    for statistic in singles:
        if not made[statistic].findings:
            made[statistic] = _finished(statistic, _single(statistic, named, method, drawn))
    for stack in stacks:
        if members := [member for member in stack if not made[member].findings]:
            intervals = _together(members, named, method, drawn)
            made.update(zip(members, map(_finished, members, intervals), strict=True))
    runner.progress(1)
    return made


def infer_table(sums: Sums, seen: Range, method: Method, normalised: bool) -> tuple[Floats, Floats]:
    """The ends for each row of a table of values, or NaN. Sums allow only the score interval.

    `seen` are the least and the greatest return from any step.
    """
    if method.ci is None:
        return np.full(len(sums.mean), np.nan), np.full(len(sums.mean), np.nan)
    return score_ends(sums, seen, method, normalised)


def _obstacles(statistic: Statistic) -> dict[str, float]:
    """Why a statistic has no value, or can have no interval."""
    if isinstance(statistic, Arithmetic):
        found = _obstacles(statistic.left) or _obstacles(statistic.right)
        return found or ({"overflow": True} if np.isnan(statistic.value) else {})
    if np.isnan(statistic.value) and isinstance(statistic.terms[-1], Mean):
        return {"overflow": True}
    weights = statistic.weights
    if np.isnan(statistic.value) or (weights is not None and not weights.total.any()):
        return {"effective_size": 0}
    return {"units": statistic.design.n} if statistic.design.n < 2 else {}


def _resampled(
    statistics: list[Statistic], method: Method, seed: int, runner: Runner
) -> dict[Statistic, Replicates]:
    functionals = [each for each in statistics if isinstance(each, Functional)]
    wanted = [*statistics, *filter(None, (s for f in functionals for s in (f.scale, f.from_below)))]
    if not wanted:
        return {}
    drawn = replicate(wanted, method.n_bootstrap_samples, seed, runner)
    return dict(zip(wanted, drawn, strict=True))


def _single(
    statistic: Statistic, named: Named, method: Method, drawn: Mapping[Statistic, Replicates]
) -> Interval:
    if named.formula is None:
        if isinstance(statistic, Distance):
            return band(statistic, drawn[statistic], method.alpha)
        if isinstance(statistic, Functional):
            return functional_interval(statistic, drawn, method.alpha)
        return percentile_interval(statistic, drawn[statistic], method.alpha)
    if any(isinstance(term, Resampled) for term in statistic.terms):
        return Interval()
    if isinstance(statistic, Arithmetic) and not named.paired:
        return _by_operands([statistic], named, method)[0]
    return named.formula(statistic, method)


def _together(
    members: list[Statistic], named: Named, method: Method, drawn: Mapping[Statistic, Replicates]
) -> list[Interval]:
    paired = simultaneous(members, drawn, method.alpha)
    return (
        paired if named.paired else list(map(_hull, paired, _by_operands(members, named, method)))
    )


def _by_operands(statistics: list[Statistic], named: Named, method: Method) -> list[Interval]:
    """Interval arithmetic, with α split evenly among the distinct operands."""
    assert named.formula is not None
    operands = dict.fromkeys(operand for each in statistics for operand in _operands(each))
    split = replace(method, alpha=method.alpha / len(operands))
    known = {operand: named.formula(operand, split) for operand in operands}

    def bounds(statistic: Statistic) -> Interval:
        if isinstance(statistic, Constant):
            return Interval(statistic.value, statistic.value, statistic.value)
        if not isinstance(statistic, Arithmetic):
            return known[statistic]
        left, right = bounds(statistic.left), bounds(statistic.right)
        if left.lower is None or left.upper is None:
            return left
        if right.lower is None or right.upper is None:
            return right
        if statistic.operation is DIVIDE and right.lower <= 0 <= right.upper:
            return Interval()
        corners = product((left.lower, left.upper), (right.lower, right.upper))
        ends = [float(statistic.apply(*corner)) for corner in corners]
        return Interval(statistic.centre, min(ends), max(ends), statistic.std_error, "asymptotic")

    return list(map(bounds, statistics))


def _operands(statistic: Statistic) -> Iterator[Statistic]:
    if isinstance(statistic, Arithmetic):
        yield from (*_operands(statistic.left), *_operands(statistic.right))
    elif not isinstance(statistic, Constant):
        yield statistic


def _hull(first: Interval, second: Interval) -> Interval:
    if first.lower is None or first.upper is None:
        return first
    if second.lower is None or second.upper is None:
        return second
    return replace(
        first, lower=min(first.lower, second.lower), upper=max(first.upper, second.upper)
    )


def _finished(statistic: Statistic, interval: Interval) -> Interval:
    """Stretch an interval to stand around both the statistic's value and its centre."""
    mean, lower, upper, offset = interval.mean, interval.lower, interval.upper, statistic.offset
    if mean is None or lower is None or upper is None or isinstance(statistic, Resampled):
        return interval
    if not np.isfinite([mean, lower, upper, offset, interval.std_error or 0]).all():
        return Interval(findings=interval.findings | {"overflow": True})
    if not offset:
        return interval
    lower, upper = lower + min(offset, 0), upper + max(offset, 0)
    return replace(interval, mean=mean + offset, lower=lower, upper=upper)


def check_method(method: Method, allowed: Sequence[str] = tuple(METHODS)) -> None:
    if method.ci is not None and method.ci not in allowed:
        raise DataError("ci", f"must be one of {', '.join(allowed)}{suggest(method.ci, allowed)}")


def suited(
    estimators: Sequence[Estimator], log: Log, gamma: float, method: Method, *, named: bool
) -> list[Estimator]:
    """The estimators that the method suits. Any other is refused if the caller `named` it."""
    check_method(method)
    if method.ci is None or not METHODS[method.ci].weighs_returns:
        return list(estimators)
    unsuited = [row for row in estimators if not row.weighs_returns(log.episodes.horizon)]
    if unsuited and named:
        raise DataError(
            "ci",
            f"{method.ci} weights each episode's whole return, so it does not suit"
            f" {unsuited[0].name}. Ask for sntis or tis (on one-step episodes, also snpdis or"
            " pdis), or for another interval",
        )
    if METHODS[method.ci].bounded:
        scaled_returns(log, gamma, method)
    return [row for row in estimators if row not in unsuited]


def inference_cost(design: Design, method: Method, statistics: int, normalised: int) -> Cost:
    """Of intervals for so many statistics, with so many self-normalised terms among them."""
    if method.ci is None:
        return Cost()
    if (named := METHODS[method.ci]).formula is None:
        return replicates_cost(design, method.n_bootstrap_samples, statistics, normalised)
    return (
        cost(calls=1 + named.passes / 4, cells=named.passes * design.episodes.n_steps) * statistics
    )
