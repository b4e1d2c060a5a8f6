"""Sixteen resamples for the cost of one.

Any fixed permutation of multinomial counts is multinomial too. So the units are shuffled once
into 16 chunks, and each drawn vector of counts serves a family of 16 resamples: in member j,
chunk i takes the counts drawn for chunk i XOR j. No unit meets the same count twice, and the
shuffle leaves the members' sums correlated only at the order of 1/√n, whatever the log's order.

The 16 sums are an XOR convolution over the chunks, which the Walsh–Hadamard transform H turns into
a product: with X = Hx and C = Hc taken over the chunks, the sums are H(X·C)/16. That is one
product with each column for the family, in place of 16.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from estimators.arrays import Floats, Ints
from estimators.caching import cached
from estimators.data.episodes import Episodes
from estimators.inference.engine.columns import Columns, Singles
from estimators.inference.engine.counts import Counts
from estimators.runner import map_chunks

if TYPE_CHECKING:
    from scipy.sparse import csc_array

SIZE = 16
_MEMBERS = np.arange(SIZE)
_HADAMARD = ((-1.0) ** np.bitwise_count(_MEMBERS[:, None] & _MEMBERS)).astype(np.float32)
_TILE = 1 << 14
# For each member j: 1 at each pair of a chunk i and the chunk i XOR j whose counts it takes.
_TAKEN = np.equal.outer((_MEMBERS[:, None] ^ _MEMBERS).ravel(), _MEMBERS).astype(np.float64)


def suits(units: Episodes) -> bool:
    """Few units would correlate the members, and the transform pads units to one length."""
    padded = units.n * units.shared_horizon
    return units.n >= 512 and padded <= max(4 * units.n_steps, 1 << 21)


@dataclass(frozen=True)
class Spectrum:
    """Values or counts in their shuffled places: transformed chunks, and the spare places.

    For columns, the shapes are (16, slots, height) and (spare, height). For the counts of F
    families they are (F, 16, slots) and (spare, 16 F).
    """

    chunks: Singles
    spare: Singles


@dataclass(frozen=True, eq=False)
class Families:
    """`places` is each unit's shuffled place. Where n does not divide by 16, the last 17 to 31
    places are spare, and the members rotate their counts.
    """

    places: Ints
    _stacked: dict[int, tuple["csc_array", ...]] = field(default_factory=dict)

    @cached
    def _slots(self) -> int:
        whole, rest = divmod(len(self.places), SIZE)
        return whole - bool(rest)

    @cached
    def _spare_sources(self) -> Ints:
        """(16, spare): the place whose drawn count each spare place takes in each member."""
        first = SIZE * self._slots
        spare = len(self.places) - first
        return first + (_MEMBERS[:, None] + np.arange(spare)) % max(spare, 1)

    def counts(self, drawn: Counts) -> Counts:
        """The counts of every member of each family in turn, in panel order: (16 F, n)."""
        first = SIZE * self._slots
        chunks = drawn[:, :first].reshape(len(drawn), SIZE, -1)
        # With the members on the last axis, unshuffling moves 16 bytes at a time.
        placed = np.empty((len(drawn), len(self.places), SIZE), np.uint8)
        for chunk in range(SIZE):
            rows = slice(chunk * self._slots, (chunk + 1) * self._slots)
            placed[:, rows] = chunks[:, chunk ^ _MEMBERS].transpose(0, 2, 1)
        placed[:, first:] = drawn[:, self._spare_sources.T]
        return placed.take(self.places, axis=1).transpose(0, 2, 1).reshape(-1, len(self.places))

    def times(self, matrix: "csc_array", drawn: Counts) -> Floats:
        """`matrix @ counts(drawn).T`, without those counts: each chunk of the matrix's columns
        meets each chunk of the drawn ones, and each member adds up its own 16 pairs.
        """
        stacked, spare, _ = self._stacked.get(id(matrix)) or self._stack(matrix)
        chunks = drawn[:, : SIZE * self._slots].reshape(len(drawn), SIZE, -1)
        pairs = (stacked @ np.array(each.T, np.float64, order="C") for each in chunks)
        sums = np.hstack([each.reshape(-1, SIZE * SIZE) @ _TAKEN for each in pairs])
        spares = drawn[:, self._spare_sources].reshape(SIZE * len(drawn), -1)
        return np.asarray(sums + spare @ spares.T)

    def _stack(self, matrix: "csc_array") -> tuple["csc_array", ...]:
        """With a row for each row and chunk, and a column a slot; then its spare columns. The
        matrix is kept too, so that no other takes its id.
        """
        placed: Any = matrix[:, np.argsort(self.places)]
        first = SIZE * self._slots
        whole = placed[:, :first].reshape(-1, self._slots).tocsc()
        return self._stacked.setdefault(id(matrix), (whole, placed[:, first:], matrix))

    def of_columns(self, columns: Columns) -> Spectrum:
        panels = columns.units.panels
        placed = np.zeros((len(self.places), columns.height), np.float32)

        def place(index: int) -> None:
            for first, block in columns.make(index):
                placed[self.places[panels[index].span], first : first + len(block)] = block.T

        map_chunks(place, range(len(panels)))
        chunks = placed[: SIZE * self._slots].reshape(SIZE, -1)
        for first in range(0, chunks.shape[1], _TILE):
            chunks[:, first : first + _TILE] = _HADAMARD / SIZE @ chunks[:, first : first + _TILE]
        return Spectrum(chunks.reshape(SIZE, self._slots, -1), placed[SIZE * self._slots :])

    def of_counts(self, drawn: Counts) -> Spectrum:
        chunks = np.empty((len(drawn), SIZE, self._slots), np.float32)
        rows = max(16 * _TILE // len(self.places), 1)
        for first in range(0, len(drawn), rows):
            tile = drawn[first : first + rows, : SIZE * self._slots].astype(np.float32)
            np.matmul(_HADAMARD, tile.reshape(len(tile), SIZE, -1), out=chunks[first:][:rows])
        spare = drawn[:, self._spare_sources].reshape(SIZE * len(drawn), -1)
        return Spectrum(chunks, spare.T.astype(np.float32))


def family_sums(columns: Spectrum, counts: Spectrum) -> Singles:
    """The columns' sums over every member of each family in turn, of shape (height, 16 F)."""
    products = counts.chunks.transpose(1, 0, 2) @ columns.chunks
    sums: Singles = (products.transpose(2, 1, 0).reshape(-1, SIZE) @ _HADAMARD).reshape(
        products.shape[2], -1
    )
    if len(columns.spare):
        sums += columns.spare.T @ counts.spare
    return sums
