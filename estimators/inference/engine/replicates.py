"""Any statistics in the same resamples of the design's units."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from estimators.arrays import Bools, Floats
from estimators.core.cdf.functionals import Resampled
from estimators.core.statistic import Statistic, Term
from estimators.core.terms import Mean, SelfNormalised
from estimators.cost import Cost, resampling_cost
from estimators.data.design import Design
from estimators.inference.engine import families, stepwise
from estimators.inference.engine.lifted import Lifted
from estimators.inference.engine.resamplers import (
    MeanResampler,
    SelfNormalisedResampler,
    StepwiseResampler,
)
from estimators.inference.engine.resampling import Batch, resample_sums
from estimators.runner import Runner

Resampler = MeanResampler | SelfNormalisedResampler | StepwiseResampler


class Replicates(NamedTuple):
    """A statistic's centre in each resample, and where it is undefined or a step had no weight."""

    values: Floats
    empty: Bools

    @property
    def n_empty(self) -> int:
        return int(np.count_nonzero(self.empty))


def replicate(
    statistics: Sequence[Statistic], n_resamples: int, seed: int, runner: Runner
) -> list[Replicates]:
    """The resamples depend on the design and the seed alone, and not on the statistics."""
    design = statistics[0].design
    terms = list(dict.fromkeys(term for statistic in statistics for term in statistic.terms))
    resamplers = _resamplers(terms)
    curves = list(dict.fromkeys(term.curve for term in terms if isinstance(term, Resampled)))
    for curve in curves:  # What its resamples share is worked out before threads race to do it.
        curve.resample(lambda: np.ones((1, design.n), dtype=np.uint8))
    # Only these can find a step with no weight, and many statistics may share each.
    normalised = [term for term in terms if isinstance(term, SelfNormalised)]

    def of_batch(batch: Batch) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            drawn = {term: resampler(batch) for term, resampler in resamplers.items()}
            tables = {curve: curve.resample(lambda: batch.counts, batch.times) for curve in curves}

            def of(term: Term) -> Floats:
                if isinstance(term, Resampled):
                    return tables[term.curve][0][term.table][:, term.column]
                return drawn[term][0]

            rows = [statistic.evaluate(of) for statistic in statistics]
        rows += [drawn[term][1] for term in normalised] + [tables[curve][1] for curve in curves]
        return np.array(rows, dtype=np.float64).T

    columns = list(dict.fromkeys(c for resampler in resamplers.values() for c in resampler.columns))
    rows = resample_sums(of_batch, design.units, columns, n_resamples, seed, runner).T
    empty: dict[object, Bools] = dict(
        zip([*normalised, *curves], rows[len(statistics) :] > 0, strict=True)
    )
    return [
        Replicates(values, _empty(statistic, values, empty))
        for statistic, values in zip(statistics, rows, strict=False)
    ]


def _resamplers(terms: list[Term]) -> dict[Term, Resampler]:
    lifted = cache(Lifted)  # Terms with the same weights share their sums.

    def resampler(term: Mean | SelfNormalised) -> Resampler:
        if isinstance(term, Mean):
            return MeanResampler(term)
        if stepwise.suits(term.by.units):
            return StepwiseResampler(term)
        return SelfNormalisedResampler(term, lifted(term.by))

    return {term: resampler(term) for term in terms if isinstance(term, Mean | SelfNormalised)}


def _empty(statistic: Statistic, values: Floats, empty: dict[object, Bools]) -> Bools:
    flags = np.isnan(values)
    for term in statistic.terms:
        if isinstance(term, Resampled | SelfNormalised):
            flags |= empty[term.curve if isinstance(term, Resampled) else term]
    return flags


def replicates_cost(design: Design, n_resamples: int, means: int, normalised: int) -> Cost:
    """Families take a twelfth of the plain time, or all of it where the weights prove uneven."""
    units = design.units
    share = 0.25 if families.suits(units) else 1.0
    return resampling_cost(
        n_resamples,
        means,
        counts=share * units.n,
        products=share * (2 * units.n * means + (units.n_steps + 4 * units.n) * normalised),
        cells=5 + units.shared_horizon * normalised / (20 if stepwise.suits(units) else 2),
    )
