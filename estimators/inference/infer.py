"""Every interval: of one statistic, or of all in a stack at once."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, product

from estimators.core.cdf.functionals import Distance, Functional
from estimators.core.statistic import (
    DIVIDE,
    Arithmetic,
    Constant,
    Stack,
    Statistic,
    denominators,
    operands,
)
from estimators.inference.bootstrap import beside, percentile_interval
from estimators.inference.engine.replicates import Replicates, replicate
from estimators.inference.exposure import auto
from estimators.inference.functionals import band, functional_interval
from estimators.inference.interval import SEQUENCE, Interval, Method, hull
from estimators.inference.methods import METHODS, Named
from estimators.inference.sequence import at_one_look
from estimators.inference.simultaneous import cancels, member_alpha, normal_replicates
from estimators.inference.stretching import (
    against_bias,
    against_confounding,
    finished,
    has_no_formula,
    identified,
    obstacles,
    tail_findings,
)
from estimators.runner import Runner


def infer(
    statistics: Sequence[Statistic | Stack], method: Method, seed: int, runner: Runner
) -> dict[Statistic, Interval]:
    """An interval for each statistic and for each member of a stack, or the findings why it has
    none. All share one set of resamples, which depends only on the design and the seed.
    """
    stacks = [each for each in statistics if isinstance(each, Stack)]
    singles = [each for each in statistics if isinstance(each, Statistic)]
    every = [*singles, *(member for stack in stacks for member in stack)]
    made = {statistic: Interval(findings=obstacles(statistic)) for statistic in every}
    singles = [each for each in singles if not made[each].findings]
    families = [[each for each in stack if not made[each].findings] for stack in stacks]
    if method.ci is None:
        return made | {each: identified(each, method) for each in chain(singles, *families)}
    wanted = [each for each in singles if method.ci == "bootstrap" or has_no_formula(each)]
    wanted = wanted or singles * method.resamples_values
    for members in families:
        wanted += members * (method.resamples_values or any(map(has_no_formula, members)))
    drawn = _resampled(wanted * method.resamples, method, seed, runner)
    made |= {each: _interval(each, method, drawn) for each in singles}
    for stack, members in zip(stacks, families, strict=True):
        if members and members[0] not in drawn and method.resamples and stack.share == 1:
            drawn |= normal_replicates(members, method.n_resamples, seed)
        shared = replace(method, alpha=method.alpha * stack.share)
        made.update(zip(members, _together(members, shared, drawn), strict=True))
    runner.progress(1)
    return made


def _resampled(
    statistics: list[Statistic], method: Method, seed: int, runner: Runner
) -> dict[Statistic, Replicates]:
    functionals = [each for each in statistics if isinstance(each, Functional)]
    wanted = [*statistics, *filter(None, (s for f in functionals for s in (f.scale, f.from_below)))]
    if not wanted:
        return {}
    drawn = replicate(wanted, method.n_resamples, seed, runner)
    return dict(zip(wanted, drawn, strict=True))


def _interval(
    statistic: Statistic, method: Method, drawn: Mapping[Statistic, Replicates]
) -> Interval:
    """That of the method, stretched to any bias that it allows for, and to any confounding."""
    method = at_one_look(method, statistic.design.episodes.n)
    assert method.ci is not None
    own = finished(statistic, _by_method(statistic, METHODS[method.ci], method, drawn))
    if own.mean is None:
        return own
    if has_no_formula(statistic):
        return own if method.confounding == 1 else replace(own, lower=None, upper=None)
    if method.ci == "auto":
        own = against_bias(statistic, own, method)
    elif any(denominators(statistic)):  # Only `auto` knows that these may be 0.
        own = hull(own, finished(statistic, auto(statistic, method)))
    own = replace(own, findings=own.findings | tail_findings(statistic))
    return own if method.confounding == 1 else against_confounding(statistic, own, method)


def _by_method(
    statistic: Statistic, named: Named, method: Method, drawn: Mapping[Statistic, Replicates]
) -> Interval:
    if statistic in drawn and isinstance(statistic, Distance):
        return band(statistic, drawn[statistic], method.alpha)
    if statistic in drawn and isinstance(statistic, Functional):
        return functional_interval(statistic, drawn, method.alpha)
    if named.formula is None or (statistic in drawn and has_no_formula(statistic)):
        return percentile_interval(statistic, drawn[statistic], method.alpha)
    if has_no_formula(statistic):
        return Interval()
    if isinstance(statistic, Arithmetic) and not named.paired:
        return _by_operands([statistic], named, method)[0]
    interval = named.formula(statistic, method)
    return beside(interval, drawn[statistic]) if statistic in drawn else interval


def _together(
    members: list[Statistic], method: Method, drawn: Mapping[Statistic, Replicates]
) -> list[Interval]:
    """Decisions rest on these, so `auto` stands under whichever method was named."""
    assert method.ci is not None
    if not members:
        return []
    named, alpha = METHODS[method.ci], member_alpha(members, drawn, method.alpha)
    shared = replace(method, alpha=alpha)
    basis = shared if method.ci == SEQUENCE else replace(shared, ci="auto")
    made = [_interval(member, basis, drawn) for member in members]
    if not named.paired:
        made = list(map(hull, made, map(finished, members, _by_operands(members, named, method))))
    elif named.formula is None:
        made = [
            own if cancels(member) else hull(own, _interval(member, shared, drawn))
            for own, member in zip(made, members, strict=True)
        ]
    return [replace(each, member_alpha=alpha) for each in made]


def _by_operands(statistics: list[Statistic], named: Named, method: Method) -> list[Interval]:
    """Interval arithmetic, with α split evenly among the distinct operands."""
    assert named.formula is not None
    distinct = dict.fromkeys(operand for each in statistics for _, operand in operands(each))
    split = replace(method, alpha=method.alpha / len(distinct))
    known = {operand: named.formula(operand, split) for operand in distinct}
    return [_bounds(each, known) for each in statistics]


def _bounds(statistic: Statistic, known: Mapping[Statistic, Interval]) -> Interval:
    if isinstance(statistic, Constant):
        return Interval(statistic.value, statistic.value, statistic.value)
    if not isinstance(statistic, Arithmetic):
        return known[statistic]
    left, right = _bounds(statistic.left, known), _bounds(statistic.right, known)
    if left.lower is None or left.upper is None:
        return left
    if right.lower is None or right.upper is None:
        return right
    if statistic.operation is DIVIDE and right.lower <= 0 <= right.upper:
        return Interval()
    corners = product((left.lower, left.upper), (right.lower, right.upper))
    ends = [float(statistic.apply(*corner)) for corner in corners]
    return Interval(statistic.centre, min(ends), max(ends), statistic.std_error, "asymptotic")
