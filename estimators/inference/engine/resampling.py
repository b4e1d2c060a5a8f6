"""Resamples of the units, in seeded blocks of bounded size."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from estimators.arrays import Floats
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.inference.engine import families, stepwise
from estimators.inference.engine.columns import Columns, Sums, column_sums
from estimators.inference.engine.counts import Counts, draw_counts
from estimators.inference.engine.families import Families, family_sums
from estimators.runner import Runner


@dataclass(frozen=True, eq=False)
class Batch:
    """Some resamples: their counts, made only when asked for, and the sums of the columns."""

    size: int
    sums: Sums
    make_counts: Callable[[], Counts]
    # The product of a sparse matrix with the counts, where there is a quicker way to it.
    times: Callable[[Any], Floats] | None = None

    @cached
    def counts(self) -> Counts:
        """Of shape (size, n), in panel order."""
        return self.make_counts()


def resample_sums(
    statistic: Callable[[Batch], Floats],
    units: Episodes,
    wanted: Sequence[Columns],
    n_resamples: int,
    seed: int,
    runner: Runner,
) -> Floats:
    """The rows that `statistic` gives, one a resample. The resamples do not depend on `wanted`."""
    if families.suits(units):
        return _in_families(statistic, units, wanted, n_resamples, seed, runner)
    _build(wanted)

    def of_counts(counts: Counts) -> Floats:
        return statistic(Batch(len(counts), column_sums(units, wanted, counts), lambda: counts))

    n, by_horizon = units.n, (1 << 19) // _height(units)
    rows = max(min((1 << 19) // n, 2500), min((1 << 25) // n, 128), 8)
    return _run(of_counts, n, n_resamples, max(min(rows, by_horizon), 2), seed, runner)


def _in_families(
    statistic: Callable[[Batch], Floats],
    units: Episodes,
    wanted: Sequence[Columns],
    n_resamples: int,
    seed: int,
    runner: Runner,
) -> Floats:
    layout = Families(_generator(seed).permutation(units.n))
    spectra = {columns: layout.of_columns(columns) for columns in wanted if columns.even}
    # The transform cancels large terms. In a resample that misses the few units which hold
    # nearly all of a step's weight, that would drown the rest, so such columns are summed plainly.
    uneven = [columns for columns in wanted if not columns.even]
    _build(uneven)

    def of_counts(drawn: Counts) -> Floats:
        counts = layout.of_counts(drawn)
        sums = {columns: family_sums(spectrum, counts) for columns, spectrum in spectra.items()}
        times = partial(layout.times, drawn=drawn)
        batch = Batch(families.SIZE * len(drawn), sums, lambda: layout.counts(drawn), times)
        if uneven:
            sums |= column_sums(units, uneven, batch.counts)
        return statistic(batch)

    n, by_horizon = units.n, (1 << 15) // _height(units)
    rows = max(min((1 << 19) // n, 160), min((1 << 21) // n, 32), 2)
    n_families = -(-n_resamples // families.SIZE)
    return _run(of_counts, n, n_families, max(min(rows, by_horizon), 1), seed, runner)[:n_resamples]


def _height(units: Episodes) -> int:
    """The most sums that a term needs for each resample."""
    return 1 if stepwise.suits(units) else units.shared_horizon


def _build(wanted: Sequence[Columns]) -> None:
    """Make the columns' pieces before the blocks' threads would each set out to."""
    for columns in wanted:
        _ = columns.pieces


def _run(
    statistic: Callable[[Counts], Floats], n: int, total: int, rows: int, seed: int, runner: Runner
) -> Floats:
    def block(index: int) -> Floats:
        return statistic(draw_counts(_generator(seed, index), min(rows, total - index * rows), n))

    return runner.run_blocks(block, range(-(-total // rows)))


def _generator(seed: int, *block: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(seed, spawn_key=block)))
