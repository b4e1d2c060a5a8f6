"""Per-unit columns, and their sums over resamples as matrix products."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Array
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.inference.engine.counts import Counts
from estimators.runner import map_chunks, runs

Singles = NDArray[np.float32]
# One panel's share of some columns: pairs of a first row and a (rows × units) matrix.
Pieces = list[tuple[int, Singles]]
_TILE_UNITS = 8192


@dataclass(frozen=True, eq=False)
class Columns:
    """`height` values for each unit, to be summed over each resample.

    `even` says that no few units outweigh the rest, so that a rounding error in proportion to
    the whole column is small in every resample.
    """

    units: Episodes
    height: int
    make: Callable[[int], Pieces]
    even: bool = True

    @cached
    def pieces(self) -> list[Pieces]:
        return map_chunks(self.make, range(len(self.units.panels)))


Sums = dict[Columns, Singles]


def column_sums(units: Episodes, wanted: Iterable[Columns], counts: Counts) -> Sums:
    """Each set of columns times the counts, of shape (height, R). Counts are in panel order.

    Each set has its own product: BLAS rounds by shape, so a joint one would let an estimate's last
    digits depend on which others were asked for.
    """
    sums = {columns: _zeros(columns.height, len(counts)) for columns in wanted}
    for index, panel in enumerate(units.panels):
        for part in runs(0, len(panel.lengths), _TILE_UNITS):
            tile = counts[:, panel.span][:, part].astype(np.float32).T
            for columns, total in sums.items():
                for first, block in columns.pieces[index]:
                    total[first : first + len(block)] += product(block[:, part], tile)
    return sums


# NumPy's loops run along the axis that is adjacent in memory, so that should be the longer one.


def _zeros(height: int, width: int) -> Singles:
    return np.zeros((height, width), np.float32, order="F" if height > width else "C")


def product(left: Array, right: Array) -> Array:
    """left @ right, laid out along its longer axis."""
    multiply = np.multiply if len(right) == 1 else np.matmul  # BLAS is slow at outer products.
    return multiply(right.T, left.T).T if len(left) > right.shape[1] else multiply(left, right)
