"""The one row that every analysis makes, and the results that are views of such rows."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Any, TypeVar

import numpy as np

from estimators.arrays import finite
from estimators.core.formula import PolicyValue
from estimators.core.statistic import Statistic
from estimators.data.log import Horizon, Log
from estimators.diagnostics.rules import Findings, Reliability, Verdict, judge
from estimators.inference.interval import Guarantee, Interval, Method

View = TypeVar("View")
# A reply says these by where a row stands, and by the names of its fields.
_KEY = {"exclude": True}


def about(description: str, **options: Any) -> Any:
    """A field of a result, with the words for it in the API's own page."""
    return field(metadata={"description": description}, **options)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A number, its interval and its verdict. Where one is None, `reasons` says why."""

    policy: str | None = field(default=None, metadata=_KEY)
    metric: str | None = field(default=None, metadata=_KEY)
    segment: str | None = field(default=None, metadata=_KEY)
    quantity: str = field(default="value", metadata=_KEY)
    estimator: str
    value: float | None
    mean: float | None
    lower: float | None
    upper: float | None
    std_error: float | None
    guarantee: Guarantee | None
    effective_sample_size: float | None
    reliability: Reliability
    reasons: list[str]
    n_empty_resamples: int | None
    n_step_pdis: int | None
    threshold: float | None

    def __neg__(self) -> "Estimate":
        numbers = self.value, self.mean, self.upper, self.lower
        value, mean, lower, upper = (None if x is None else 0.0 - x for x in numbers)
        return replace(self, value=value, mean=mean, lower=lower, upper=upper)


def make_estimate(
    statistic: Statistic,
    interval: Interval,
    findings: Iterable[Findings | Verdict],
    method: Method,
    estimator: str,
    **key: Any,
) -> Estimate:
    """`key` holds any of `policy`, `metric`, `segment` and `quantity`."""
    tuned = statistic if isinstance(statistic, PolicyValue) else None
    return Estimate(
        **key,
        estimator=estimator,
        value=finite(statistic.value),
        mean=interval.mean,
        lower=interval.lower,
        upper=interval.upper,
        std_error=interval.std_error,
        guarantee=interval.guarantee,
        effective_sample_size=statistic.effective_sample_size,
        **vars(judge(*findings, interval.findings, ci=method.ci)),
        n_empty_resamples=interval.n_empty_resamples,
        n_step_pdis=tuned.n_step_pdis if tuned else None,
        threshold=tuned.threshold if tuned else None,
    )


def view(kind: type[View], *estimates: Estimate, **own: Any) -> View:
    """A row of a reply. Each estimate fills the fields named for its quantity, such as `cvar` and
    `cvar_lower`. The first also fills the plain ones, such as `reliability`.
    """
    known = dict(vars(estimates[0]))
    for estimate in estimates:
        known |= {f"{estimate.quantity}_{name}": value for name, value in vars(estimate).items()}
        known[estimate.quantity] = estimate.value
    names = (field.name for field in fields(kind))  # type: ignore[arg-type]
    return kind(**{name: known[name] for name in names if name in known} | own)


@dataclass(frozen=True, kw_only=True)
class OfLog:
    """What every result says of its log."""

    n_trajectories: int
    n_steps: int
    n_clusters: int = about("The independent units: the clusters or, without any, the episodes.")


@dataclass(frozen=True, kw_only=True)
class OfHorizon(OfLog):
    # Results that were stored without one have none.
    horizon: Horizon | None = about("The steps that the values count.", default=None)


def sizes(log: Log) -> dict[str, Any]:
    """The fields of `OfLog`."""
    episodes, opening = log.episodes, log.opening
    # Each later piece of an episode repeats a row of the one before.
    later = 0 if opening is None else int(np.count_nonzero(~opening))
    counts = episodes.n - later, episodes.n_steps - later, log.design.n
    return dict(zip(("n_trajectories", "n_steps", "n_clusters"), counts, strict=True))
