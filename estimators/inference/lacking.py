"""The weight that a statistic's policies lack in the log, and how far it could move them."""

from collections.abc import Callable
from functools import partial
from math import sqrt
from typing import NamedTuple

import numpy as np

from estimators.arrays import Floats, Range
from estimators.core.catalogue import CATALOGUE
from estimators.core.formula import Evaluator, PolicyValue
from estimators.core.statistic import Statistic
from estimators.core.tally import Summed, SummedDesign
from estimators.core.weights import Weights
from estimators.data.design import Design
from estimators.inference import auto as formula
from estimators.inference.auto import Missing
from estimators.runner import Sums, sum_rows

Value = PolicyValue | Summed


def source(value: Value) -> Evaluator | Summed:
    """What knows the value's log: its `returns`, `outcomes`, `return_range` and `support`."""
    return value.evaluator if isinstance(value, PolicyValue) else value


def reward_of(value: Value) -> object:
    """Equal for values of the same returns."""
    if isinstance(value, PolicyValue):
        return id(value.evaluator.log.reward), value.evaluator.gamma
    return value.tally, value.column


def shares_at(weights: Weights, step: int) -> Floats:
    column = weights.at(step)
    column /= max(weights.total[step], 1)
    return column


def power_sums(shares: Floats, design: Design) -> list[float]:
    """Σ d, Σ d² and Σ d³ over the units."""

    def sums(units: slice) -> Sums:
        counted = own = shares[units]
        if isinstance(design, SummedDesign):
            counted = own * design.sketch.copies[units]
        squares = counted * own
        return counted.sum(), squares.sum(), squares @ own

    return sum_rows(sums, len(shares))


def missing_reaches(
    leaves: list[tuple[float, Statistic]], stated: Range | None, alone: bool
) -> Floats:
    """Values of one policy lack the same weight, so the first speaks for all."""
    values: dict[object, tuple[float, Value]] = {}
    for slope, leaf in leaves:
        if isinstance(leaf, Value):
            total, first = values.get(source(leaf), (0.0, leaf))
            values[source(leaf)] = total + slope, first
    reaches = np.zeros(2)
    for slope, value in values.values():
        opposed = (
            x for by, x in values.values() if by * slope < 0 and reward_of(x) == reward_of(value)
        )
        own = _reaches(value, stated, alone, next(opposed, None)) if slope else np.zeros(2)
        reaches += abs(slope) * (own if slope > 0 else own[::-1])
    return reaches


def _reaches(value: Value, stated: Range | None, alone: bool, rival: Value | None) -> Floats:
    (share, last), reaches, centre = missing_share(value, alone, rival), np.zeros(2), value.centre
    credited = centre
    if isinstance(value, PolicyValue):
        evaluator, row = value.evaluator, value.estimator
        if evaluator.log.outlook:
            return reaches  # The model's `doubt` holds what the log lacks.
        if evaluator.longest.open_ended:
            reaches += formula.outlasting_reaches(last, centre, evaluator.longest, evaluator.gamma)
        if share.likely and (row.model or not row.normalised):
            # A plain estimate credits missing weight with 0, and a model with anything at all.
            # Without the model it gets the mean of the rest, so a model's bounds start there.
            centre = _weighted_mean(value)
            credited, gap = centre * row.model, (value.centre - centre) * row.model
            reaches += np.maximum([gap, -gap], 0) * (share.sure > 0)
    if share.likely:
        reaches += formula.missing_reaches(share, centre, credited, source(value).outcomes, stated)
    return reaches


def _weighted_mean(value: PolicyValue) -> float:
    name = "sntis" if value.estimator.weight == "trajectory" else "snpdis"
    weighted = value.evaluator.named(CATALOGUE[name]).value
    return weighted if np.isfinite(weighted) else value.evaluator.outcomes.mean


class _Weighing(NamedTuple):
    """A value's mean weight at each step, with its error; the steps' `stakes` in the estimate, the
    `step` that tells most, and the units' `shares` at any step.
    """

    means: Floats
    errors: Floats
    stakes: Floats
    step: Callable[[], int]
    shares: Callable[[int], Floats]


def _weighing(value: Value | None) -> _Weighing | None:
    """Only products of true ratios are sure to average 1."""
    if isinstance(value, Summed):
        means, errors = np.array(value.tally.mean_weight(value.policy))[:, None]
        return _Weighing(means, errors, np.ones(1), lambda: 0, lambda _: value.shares)
    if value is None or value.estimator.weight is None or value.estimator.may_be_biased:
        return None
    evaluator, row = value.evaluator, value.estimator
    weights = evaluator.weights(value.estimator.weight).by_unit
    errors = weights.means * np.sqrt(weights.scatter / value.design.n)

    step = partial(evaluator.telling_step, weights.effective_sample_size, row)
    return _Weighing(
        weights.means, errors, evaluator.stakes(row), step, partial(shares_at, weights)
    )


def missing_share(
    value: Value, alone: bool = True, rival: Value | None = None
) -> tuple[Missing, float]:
    """Of the target's weight, for a value `alone` or for any other statistic; and what is likely
    missing at the last step. A `rival` is the value that it is set against.
    """
    if (support := source(value).support) is None:
        return Missing(0.0, 0.0), 0.0
    share = formula.unsupported(support, value.design.episodes.n)
    if isinstance(value, PolicyValue) and value.process and value.process.counted:
        share = Missing(0.0, 0.0)  # It is in the model's `doubt`.
    if (own := _weighing(value)) is None:
        return share, 0.0
    gate, design = formula.VALUE_GATE if alone else formula.DIFFERENCE_GATE, value.design
    missing, means, part = formula.shortfall(own.means, own.errors, gate), own.means, 1.0
    other = _weighing(rival)
    if other and (part := _unshared(own, other, design)) < 1:
        # Weights that move together fall short together by chance, which cancels. And by their
        # ratio, a shortfall of one alone shows far sooner.
        means = own.means / other.means
        paired = formula.shortfall(means, part * own.errors + 1 / design.episodes.n, gate)
        missing, share = paired.joined(_only_sure(missing)), _only_sure(share)
    if not alone and means.min() < 1:
        # Short of the gate, it still counts as far as two more units from the weights' tail go.
        _, squares, cubes = power_sums(own.shares(own.step()), design)
        hidden = 2 * (cubes / (squares or 1) - squares) * min(part, 1)
        missing = missing.joined(Missing(np.minimum(1 - means, hidden), 0))
    return share.joined(Missing(*(np.array(missing) @ own.stakes))), missing.likely[-1]


def _unshared(own: _Weighing, other: _Weighing, design: Design) -> float:
    """The error of the ratio of two mean weights, as a share of the first one's."""
    if own.means.shape != other.means.shape or not (other.errors.any() and other.means.all()):
        return 1.0
    if not own.errors[step := own.step()] > 0:
        return 1.0
    apart = sqrt(power_sums(own.shares(step) - other.shares(step), design)[1])
    return float(apart * own.means[step] / own.errors[step])


def _only_sure(missing: Missing) -> Missing:
    return Missing(missing.sure, missing.sure)
