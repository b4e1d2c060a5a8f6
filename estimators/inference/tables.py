"""Intervals for every row of a table of values at once, from sums that batches can add to."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.arrays import Bools, Floats, Range, relative
from estimators.core.formula import Evaluator
from estimators.core.longest import Longest
from estimators.core.outcomes import Outcomes, Weighty
from estimators.core.visits.sums import Sums
from estimators.inference import auto
from estimators.inference.interval import Method
from estimators.inference.score import score_ends


@dataclass(frozen=True)
class WholeLog:
    """What `auto` needs of whole episodes. Those of two batches add up.

    The weights of `weighty` are in units of exp(`shift`).
    """

    returns: Outcomes
    weighty: Weighty
    shift: float
    longest: Longest

    @classmethod
    def of(cls, evaluator: Evaluator) -> Self:
        design, returns = evaluator.design, evaluator.outcomes
        logs = np.concatenate([block[0] for block in evaluator.weights("trajectory").by_unit.logs])
        shift = max(float(logs.max()), -1e15) + float(np.log(returns.masses.powers[1] / design.n))
        weighty = Weighty.of(design.average(evaluator.returns), relative(logs))
        return cls(returns, weighty, shift, evaluator.longest)

    def __add__(self, other: "WholeLog") -> "WholeLog":
        shift = max(self.shift, other.shift)
        first, second = (x.weighty * float(np.exp(x.shift - shift)) for x in (self, other))
        longest = self.longest + other.longest
        return WholeLog(self.returns + other.returns, first + second, shift, longest)

    @property
    def skew(self) -> float:
        """Σ d³ / (Σ d²)², of the shares d of the weight."""
        first, second, third = self.weighty.masses.powers[1:4]
        return max(third * first / max(second, 1) ** 2, 1)


@dataclass(frozen=True, eq=False)
class Rows:
    """`seen` are the least and the greatest return from any step. A `shared` row is of a state that
    every episode visits, and `unsupported` the share of episodes that leave the log's support.
    """

    sums: Sums
    seen: Range
    whole: WholeLog | None
    shared: Bools
    unsupported: auto.Missing
    gamma: float


def infer_table(rows: Rows, method: Method, normalised: bool) -> tuple[Floats, Floats]:
    """The ends for each row, or NaN.

    Under `auto` a shared row has the interval of a policy's value. Any other may have returns
    unlike whole episodes', so its interval also takes in the score interval. That is all
    that a checkpoint without `whole` allows.
    """
    if method.ci is None:
        return np.full(len(rows.shared), np.nan), np.full(len(rows.shared), np.nan)
    low, high = score_ends(rows.sums, rows.seen, method, normalised)
    if method.ci != "auto" or rows.whole is None:
        return low, high
    with np.errstate(over="ignore", invalid="ignore"):
        lower, upper = _auto_ends(rows, rows.whole, method, normalised)
    return (
        np.where(rows.shared, lower, np.minimum(lower, low)),
        np.where(rows.shared, upper, np.maximum(upper, high)),
    )


def _auto_ends(
    rows: Rows, whole: WholeLog, method: Method, normalised: bool
) -> tuple[Floats, Floats]:
    sums, returns, stated, shared = rows.sums, whole.returns, method.return_range, rows.shared
    squares = 1 / np.maximum(sums.effective_sample_size, 1)
    cubes = squares**2 * np.where(shared, whole.skew, 1)
    shares = auto.Shares(squares, cubes, cubes, squares, 0)
    weighty = whole.weighty if auto.says_more(whole.weighty, returns) else None
    noises = auto.noises(returns, weighty, shares, stated, method)
    centre = sums.weighted if normalised else sums.ordinary
    error = (
        np.sqrt(sums.weighted_variance)
        if normalised
        else sums.unscaled(np.sqrt(sums.ordinary_variance))
    )
    error *= np.sqrt(sums.units / np.maximum(sums.units - 1, 1)) * returns.masses.unevenness
    below, above = auto.reaches(error, returns.masses.freedom, noises, method.alpha)
    short = auto.shortfall(*sums.mean_weight, auto.VALUE_GATE)
    missing = auto.Missing(*(shared * share for share in short.joined(rows.unsupported)))
    under, over = np.add(
        auto.missing_reaches(missing, sums.weighted, centre * normalised, returns, stated),
        auto.outlasting_reaches(short.likely, shared * centre, whole.longest, rows.gamma),
    )
    limits = (auto.limits(seen, stated) for seen in (returns.range, rows.seen))
    low, high = (np.where(shared, *pair) for pair in zip(*limits, strict=True))
    lower, upper = auto.ends(centre, below + under, above + over, (low, high))
    unbounded = returns.constant and stated is None
    unknown = (
        (sums.units < 2) | (sums.weight == 0) | (unbounded & (shared | (np.ptp(rows.seen) == 0)))
    )
    return np.where(unknown, np.nan, lower), np.where(unknown, np.nan, upper)
