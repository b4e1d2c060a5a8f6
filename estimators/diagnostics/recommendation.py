"""The one rule that picks an estimator: of the most reliable, the one of least expected error."""

from collections.abc import Sequence
from math import hypot, inf, isfinite, sqrt
from typing import NamedTuple

import numpy as np

from estimators.core.catalogue import Estimator
from estimators.core.formula import PolicyValue
from estimators.data.marginals import fills_slots_apart
from estimators.diagnostics.evidence import Evidence
from estimators.diagnostics.rules import LEVELS, Reliability

# The least of many standard errors is mostly the luckiest, and its interval covers too little. So
# a kind of estimator that is usually worse must look better by these factors.
_PLAIN, _TRAJECTORY, _MAY_BE_BIASED, _NO_MODEL, _DIRECT = 3.0, 2.0, 1.4, 1.15, 1.1
_WHY = {
    "ok": "{name} passes every check{best}.",
    "caution": "No estimate passes every check. {name} needs only caution{best}.",
    "unreliable": "Every estimate is unreliable, so do not decide on this log. {name} has a"
    " value{best}.",
}
_NONE_TO_QUOTE = "These estimators lean on a fit that nothing corrects. Ask for sm_sndr."


class Option(NamedTuple):
    """An estimator with a value. Where no errors are known, its kind alone decides."""

    estimator: Estimator
    reliability: Reliability = "ok"
    error: float = 1.0
    may_be_biased: bool = False
    # Whether the log is of rankings, where whole-episode weights alone assume nothing.
    of_slates: bool = False


def pick(options: Sequence[Option], any_value: bool = False) -> tuple[str | None, str]:
    """An estimator's name, or None if there is none, and the reason in a sentence."""
    if not options:
        return None, _NONE_TO_QUOTE if any_value else "No estimator has a value on this log."
    level = min((option.reliability for option in options), key=LEVELS.index)
    rivals = [option for option in options if option.reliability == level]
    name = min(rivals, key=lambda option: option.error * _handicap(option)).estimator.name
    best = f", and of the {len(rivals)} that do, its expected error is the least"
    return name, _WHY[level].format(name=name, best=best * (len(rivals) > 1))


def _handicap(option: Option) -> float:
    row = option.estimator
    factor = _MAY_BE_BIASED if option.may_be_biased and option.reliability == "ok" else 1.0
    if row.weight is None:
        factor *= _DIRECT
    elif not row.normalised:
        factor *= _PLAIN
    factor *= _TRAJECTORY if row.weight == "trajectory" and not option.of_slates else 1.0
    return factor * (1.0 if row.model else _NO_MODEL)


def as_option(evidence: Evidence, value: PolicyValue, reliability: Reliability) -> Option:
    # With one unit there is no error to compare, and the usual order decides.
    error = value.std_error if value.design.n > 1 else 1.0
    if value.process:
        error = hypot(error, value.doubt, value.offset) + evidence.rounding + 1e-300
        return Option(value.estimator, reliability, error)
    if value.weights is not None:
        error = hypot(error, evidence.hidden_error(evidence.overlap(value.weights).size))
    # A value that stands off from its corrected one may be biased by as much.
    error, doubted = hypot(error, value.offset), evidence.source_of_bias(value) is not None
    if doubted:
        error = hypot(error, _likely_bias(evidence, value))
    error = error + evidence.rounding + 1e-300 if isfinite(error) else inf
    # The interval of one that `assumes` holds its reference's, so a lucky error costs no coverage.
    slates = evidence.evaluator.policy.slates
    return Option(value.estimator, reliability, error, doubted and not value.assumes, slates)


def is_quotable(value: PolicyValue) -> bool:
    """Fitted marginal weights are shrunk, so without Q̂ they pull towards the logger's value. And a
    model fitted step by step knows nothing of the steps that only one unit reaches.
    """
    row, models = value.estimator, value.evaluator.policy.nuisances
    if row.weight is None:
        lengths = value.design.units.lengths
        lone = np.count_nonzero(lengths == lengths.max()) == 1
        return bool(value.process or not (lone and value.weights is not None))
    return row.model or not any(map(models.fit_of, row.needs))


def _likely_bias(evidence: Evidence, value: PolicyValue) -> float:
    gap = evidence.gap(value)
    if value.assumes:
        # Where the logger's slots heed each other, the pseudo-inverse always has some bias.
        certain = value.estimator.weight == "slot_sum" and not fills_slots_apart(
            value.evaluator.policy
        )
        return 0.0 if gap is None else hypot(gap.shown(value.std_error), gap.error * certain)
    # Marginal weights may well be right; a model, or a trade for variance, always has some bias.
    certain = value.weights is None or bool(value.estimator.transform)
    if gap is None:
        return 0.5 * evidence.spread * certain
    beyond, chance = abs(gap.value), 2 * gap.error
    shown = sqrt(max(beyond - chance, 0)) * sqrt(beyond + chance)
    return hypot(shown, gap.error * certain)
