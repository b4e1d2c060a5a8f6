"""Other estimates of a policy's value, which are right where an estimator's own may be biased."""

from bisect import bisect_left
from dataclasses import replace
from math import hypot
from typing import NamedTuple

from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.schemes import Scheme
from estimators.core.slates import too_thin
from estimators.core.statistic import Statistic, substituted
from estimators.data.policy import Smoothed
from estimators.fields import VALUES

# A gap in standard errors; and a rival's standard error over the value's own.
_BEYOND_CHANCE, _CHEAP = 2.5, 1.5


def debiased(statistic: Statistic) -> Statistic:
    """An estimate without the bias that this one may have; itself if it has none."""
    return substituted(statistic, lambda each, _: _debiased(each))


def _debiased(value: Statistic) -> Statistic:
    if not isinstance(value, PolicyValue):
        return value
    reference, policy = reference_estimate(value), value.evaluator.policy
    if not isinstance(policy, Smoothed) or value.process:
        return value if reference.terms == value.terms else reference
    # A kernel's bias grows with the square of its width, so two widths cancel it (Schucany and
    # Sommers, 1977). The correction's noise counts too (Calonico, Cattaneo and Farrell, 2018).
    assert policy.bandwidth is not None
    narrower = replace(policy, bandwidth=policy.bandwidth / 2**0.5)
    row = CATALOGUE["sndr" if reference.estimator.model else "snpdis"]
    wider = reference if reference.estimator.marginal else value.evaluator.named(row)
    sharper = Evaluator(narrower, value.evaluator.gamma).value(
        wider.estimator, wider.n_step_pdis or 0
    )
    # At a kink, or at the edge of the actions' range, the bias grows with the width itself. The
    # shift stretches the interval to the value that this would give.
    return replace(sharper, shift=(sharper.value - wider.value) / 2**0.5) * 2 - wider


def reference_estimate(value: PolicyValue) -> PolicyValue:
    """`sndr` or `snpdis`, which rest on pscore alone, or the value itself if it does. Rankings
    have a reference of their own, and marginals alone have none.

    Where per-decision weights are too thin and the estimate has marginal ones, those serve for the
    distant past only: what a state hides fades with each true ratio after it.
    """
    evaluator, row = value.evaluator, value.estimator
    if not value.may_be_biased or not evaluator.policy.joint:
        return value
    if evaluator.policy.slates:
        return evaluator.slate_reference
    if value.process:
        return _telling_check(value)
    modelled = row.model and evaluator.policy.nuisances.has(VALUES)
    estimator, scheme = CATALOGUE["sndr" if modelled else "snpdis"], _marginal_scheme(value)
    least, horizon = value.n_step_pdis or 0, evaluator.log.episodes.horizon

    def thin(k: int) -> bool:
        sizes = evaluator.sizes(scheme or "per_decision", k)
        return _is_thin(sizes[evaluator.telling_step(sizes, estimator)], value) or not (
            modelled or sizes.all()
        )

    if scheme is None or least >= horizon or not thin(horizon):
        return evaluator.named(estimator)
    k = least + bisect_left(range(least + 1, horizon), True, key=thin)
    return evaluator.value(replace(estimator, weight=scheme), k)


def _is_thin(size: float | None, value: PolicyValue) -> bool:
    return too_thin(size or 0, value.design)


class Check(NamedTuple):
    """An estimate that leans less on a model of the process, and how far it lies from the model's:
    in the standard errors of their gap, and in those of the model's estimate itself.
    """

    rival: PolicyValue
    z: float
    in_own_errors: float


def checks_of_process(value: PolicyValue) -> list[Check]:
    """With the last 1, 2, 4, … true ratios and, unless they are thin, with ratios alone."""
    evaluator, log, row = value.evaluator, value.evaluator.log, CATALOGUE["sm_sndr"]
    if evaluator.policy.smoothed or value.design.n < 2:
        return []
    sound = [
        evaluator.value(row, 1 << bit) for bit in range((log.episodes.horizon - 1).bit_length())
    ]
    if log.outlook is None:
        plain = evaluator.named(CATALOGUE["snpdis"])
        sound += [plain] * (not _is_thin(plain.effective_sample_size, value))
    floor = value.doubt + 1e-9 * abs(value.centre) + 1e-300
    gaps = [rival - value for rival in sound]
    return [
        Check(rival, *(abs(gap.centre) / hypot(each.std_error, floor) for each in (gap, value)))
        for rival, gap in zip(sound, gaps, strict=True)
    ]


def yields_to_ratios(value: PolicyValue) -> bool:
    """Whether the state is in doubt, and per-decision weights are even enough to do without it."""
    doubted = (value.process and value.process.remembers) or contradiction(value) > _BEYOND_CHANCE
    size = value.evaluator.weights("per_decision").by_unit.least_size
    return bool(doubted) and not _is_thin(size, value)


def contradiction(value: PolicyValue) -> float:
    """The largest gap to a check that is both certain and large, in standard errors."""
    return max((min(x.z, x.in_own_errors) for x in checks_of_process(value)), default=0.0)


def _telling_check(value: PolicyValue) -> PolicyValue:
    """The most searching check, if the state is seen to hide something. Else the one that lies
    furthest off, if any does beyond chance; or the most searching that costs little precision.
    """
    checks = [] if value.n_step_pdis else checks_of_process(value)
    if checks and value.process and value.process.remembers:
        return checks[-1].rival
    if failed := [check for check in checks if check.z > _BEYOND_CHANCE]:
        return max(failed, key=lambda check: check.in_own_errors).rival
    most = _CHEAP * value.std_error
    return next((x.rival for x in reversed(checks) if x.rival.std_error <= most), value)


def _marginal_scheme(value: PolicyValue) -> Scheme | None:
    if value.estimator.weight is None and value.weights is not None:
        return "state_action"  # The interval of a fitted model rests on these.
    return value.estimator.weight if value.estimator.marginal else None
