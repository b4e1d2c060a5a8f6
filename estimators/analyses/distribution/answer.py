"""One estimator's answer: the statistics to infer, and then the row of the result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from estimators.analyses.distribution.estimation import Estimation
from estimators.analyses.distribution.results import CdfRow, Distribution, RiskRow
from estimators.analyses.estimate import Estimate, make_estimate, view
from estimators.arrays import Floats, Ints
from estimators.caching import cached
from estimators.core.catalogue import Estimator
from estimators.core.cdf.bins import monotone
from estimators.core.cdf.functionals import Functional, Functionals
from estimators.core.statistic import Statistic
from estimators.diagnostics.rules import Findings, judge
from estimators.inference.interval import Interval


@dataclass(frozen=True, eq=False)
class Answer:
    """The risks are those of `worst`, whose worst returns come first."""

    estimation: Estimation
    worst: Estimation
    row: Estimator

    @cached
    def _of(self) -> Functionals | None:
        of = self.estimation.functionals(self.row)
        if of and self.worst is not self.estimation and (tail := self.worst.functionals(self.row)):
            of = of._replace(quantiles=tail.quantiles, cvars=tail.cvars)
        if of and self.row.name == "cdf_sntis":
            return of._replace(mean=self.estimation.weighted_mean)
        return of

    @property
    def statistics(self) -> list[Statistic]:
        if not (self._of and self.estimation.can_resample(self.row)):
            return []
        *summaries, quantiles, cvars = self._of
        return [*summaries, *quantiles, *cvars]

    def row_of(self, intervals: Mapping[Statistic, Interval], most_rows: int) -> Distribution:
        estimation, row, of = self.estimation, self.row, self._of
        found, weighted = estimation.findings(row), estimation.is_weighted(row)
        model = estimation.kind if row.model else None
        size = estimation.size if weighted else None
        if of is None:
            judged = judge(*found)
            return Distribution(
                estimator=row.name,
                model=model,
                effective_sample_size=size,
                variance_reliability=judged.reliability,
                variance_reasons=judged.reasons,
                **vars(judged),
            )

        def made(statistic: Statistic, quantity: str, *more: Findings) -> Estimate:
            interval, method = intervals.get(statistic, Interval()), estimation.settings
            if isinstance(statistic, Functional):
                method = replace(method, ci="bootstrap")  # Which `auto` is built on, for these.
            return make_estimate(
                statistic, interval, [*found, *more], method, row.name, quantity=quantity
            )

        band, n_returns = intervals.get(of.distance, Interval()), len(estimation.curve(row).values)
        radius = band.upper
        risks = zip(estimation.levels, self.worst.risks(row, of, intervals), strict=True)
        return view(
            Distribution,
            made(of.mean, "mean"),
            made(of.variance, "variance", estimation.of_variance if weighted else {}),
            made(of.interquartile_range, "interquartile_range"),
            risk=[view(RiskRow, *pair, level=float(level)) for level, pair in risks],
            cdf=self._cdf_rows(radius, most_rows),
            upper_below=None if radius is None else min(radius, 1),
            n_returns=n_returns,
            n_empty_resamples=band.n_empty_resamples,
            cdf_thinned=n_returns > most_rows,
            model=model,
            effective_sample_size=size,
        )

    def _cdf_rows(self, radius: float | None, most: int) -> list[CdfRow]:
        """The band stands around both the estimate and the curve that was resampled."""
        shown, varying = self.estimation.curve(self.row), self.estimation.varying(self.row)
        rows = _listed(shown.cdf, most)
        lower: Sequence[float | None] = [None] * len(rows)
        upper = lower
        if radius is not None:
            low = np.minimum(monotone(varying.raw, not varying.corrected)[rows], shown.cdf[rows])
            # A row's upper end must hold over the returns that are left out, up to the next row.
            lasts = np.append(rows[1:] - 1, -1)
            high = np.maximum(varying.cdf[lasts], shown.cdf[lasts])
            lower, upper = (
                np.maximum(low - radius, 0).tolist(),
                np.minimum(high + radius, 1).tolist(),
            )
        columns = zip(
            shown.values[rows].tolist(), shown.cdf[rows].tolist(), lower, upper, strict=True
        )
        return [{"return": m, "probability": p, "lower": a, "upper": b} for m, p, a, b in columns]


def _listed(cdf: Floats, most: int) -> Ints:
    """All returns, or the two extremes and those at which F passes evenly spaced probabilities."""
    if len(cdf) <= most:
        return np.arange(len(cdf))
    return np.unique(np.append(cdf.searchsorted(np.arange(most - 1) / (most - 1)), len(cdf) - 1))
