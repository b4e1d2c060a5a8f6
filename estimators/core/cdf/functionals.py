"""The mean, variance, quantiles and CVaRs of a CDF, as statistics."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from estimators.arrays import Floats, Range
from estimators.caching import cached
from estimators.core.cdf.bins import exact_statistics, valid
from estimators.core.statistic import Statistic, Term
from estimators.data.design import Design

if TYPE_CHECKING:
    from estimators.core.cdf.curve import Curve


@dataclass(frozen=True, eq=False)
class Resampled(Term):
    """A column of one of the tables that `curve.resample` gives. It has no linearisation."""

    design: Design
    curve: "Curve"
    table: str
    column: int
    own: float = np.nan

    @property
    def value(self) -> float:
        return self.own

    @cached
    def centre(self) -> float:
        return self.own

    @property
    def influence(self) -> Floats:
        return np.full(self.design.n, np.nan)


@dataclass(frozen=True, eq=False, kw_only=True)
class Functional(Resampled):
    """A statistic of F. It varies as that of `curve` does, and `shown` is the value to report.

    `size` is the effective number of units, and `limits` what any F on these returns could give.
    `scale` is in proportion to its standard error, where it is a mean over the returns.
    `tails` are the chances of the outcomes that alone can bound it from below and from above.
    `unseen` is what one more episode like the most extreme would add. `lacking` is how far what the
    log lacks could move it down, and up.
    """

    shown: float
    size: float
    limits: Range
    scale: Resampled | None = None
    tails: tuple[float | None, float | None] = (None, None)
    unseen: float = 0.0
    lacking: Range = (0.0, 0.0)

    @property
    def value(self) -> float:
        return self.shown

    @cached
    def from_below(self) -> Resampled | None:
        if not self.curve.corrected:
            return None
        return Resampled(self.design, self.curve, "from_below", self.column)


@dataclass(frozen=True, eq=False, kw_only=True)
class Distance(Resampled):
    """sup |F* − F|, which is 0 on the log itself. Its upper end is half the height of a band."""

    size: float
    missing: float


class Lacking(NamedTuple):
    """The share of the target's weight that the log lacks, and what returns beyond the logged ones
    could take from the mean and add to it.
    """

    share: float = 0.0
    below: float = 0.0
    above: float = 0.0

    @property
    def mirrored(self) -> "Lacking":
        return Lacking(self.share, self.above, self.below)


class Functionals(NamedTuple):
    distance: Distance
    mean: Statistic
    variance: Functional
    interquartile_range: Functional
    quantiles: list[Functional]
    cvars: list[Functional]


def functionals(
    shown: "Curve", curve: "Curve", size: float, extreme: float, lacking: Lacking
) -> Functionals:
    """Those of `shown`, with the resamples of `curve`. `extreme` is the largest part of the
    variance that one episode holds.
    """
    design, levels = curve.design, curve.levels[:-2].tolist()
    points, centres = shown.point.table[0].tolist(), curve.point.table[0].tolist()
    returns, spreads = curve.held, (0.0, np.inf)
    moves = _moves(curve, lacking).T.tolist()

    def of(column: int, limits: Range, scale: int | None = None, **more: Any) -> Functional:
        scaled = None if scale is None else Resampled(design, curve, "scales", scale)
        place = (design, curve, "statistics", column, centres[column])
        return Functional(
            *place,
            shown=points[column],
            size=size,
            limits=limits,
            scale=scaled,
            lacking=tuple(moves[column]),
            **more,
        )

    return Functionals(
        Distance(design, curve, "distance", 0, 0.0, size=size, missing=lacking.share),
        of(0, returns, scale=0),
        of(1, spreads, scale=1, unseen=extreme),
        of(2, spreads),
        [of(3 + i, returns, tails=(p, 1 - p)) for i, p in enumerate(levels)],
        [of(3 + len(levels) + i, returns, 2 + i, tails=(p, None)) for i, p in enumerate(levels)],
    )


def _moves(curve: "Curve", lacking: Lacking) -> Floats:
    """How far each column could fall, and rise, were the missing weight all at either extreme."""
    own, share, levels = curve.point.table[0], lacking.share, curve.levels[:-2]
    moves = np.zeros((2, len(own)))
    if share:
        kept = (1 - share) * curve.cdf
        for cdf in (share + kept, kept):
            change = (
                exact_statistics(curve.values, valid(cdf, rising=True), curve.levels).table[0] - own
            )
            moves = np.maximum(moves, [-change, change])
    moves[:, 0] += lacking.below, lacking.above
    moves[1, 1] += np.inf if lacking.above == np.inf else 0
    with np.errstate(over="ignore"):
        moves[:, -len(levels) :] += lacking.below / levels, np.where(levels == 1, lacking.above, 0)
    return moves
