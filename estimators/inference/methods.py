"""The table of named methods: what each suits, and what it costs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from estimators.core.catalogue import Estimator
from estimators.core.statistic import Statistic
from estimators.cost import Cost, cost
from estimators.data.design import Design
from estimators.data.log import Log
from estimators.errors import DataError, suggest
from estimators.inference.bounded import betting, empirical_likelihood, scaled_returns
from estimators.inference.closed_form import bernstein, hoeffding, ttest
from estimators.inference.engine.replicates import replicates_cost
from estimators.inference.exposure import auto
from estimators.inference.interval import SEQUENCE, Interval, Method
from estimators.inference.jackknife import jackknife
from estimators.inference.score import score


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
    "auto": Named(auto, paired=True, passes=3),
    SEQUENCE: Named(auto, paired=True, passes=3),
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
    passes = (METHODS[method.ci].passes if method.ci else 0) + 20 * (method.confounding > 1)
    total = cost(calls=passes, cells=passes * design.episodes.n_steps) * statistics
    if method.resamples_values:
        total += replicates_cost(design, method.n_resamples, statistics, normalised)
    return total
