"""A list for each row, of any length, kept end to end so that nothing is padded."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from estimators.arrays import Array, Coded, Floats, Ints, encode, ranges
from estimators.caching import cached
from estimators.data import checks
from estimators.errors import DataError
from estimators.runner import RUN_CELLS, map_chunks

# Lists that are read this many times each are sorted once, and not scanned at every reading.
_OFTEN = 12


@dataclass(frozen=True, eq=False)
class Lists:
    """`values` holds the cells of the first list, then those of the second, and so on."""

    values: Any
    lengths: Ints

    @classmethod
    def of_matrix(cls, matrix: Array) -> "Lists":
        return cls(matrix.reshape(-1), np.full(len(matrix), matrix.shape[1]))

    def __len__(self) -> int:
        return len(self.lengths)

    @cached
    def starts(self) -> Ints:
        return np.cumsum(self.lengths) - self.lengths

    @cached
    def width(self) -> int:
        return int(self.lengths.max())

    @cached
    def even(self) -> bool:
        return len(self) * self.width == len(self.values)

    def holding(self, values: Array | Coded) -> "Lists":
        return replace(self, values=values)

    def cells(self, which: Ints) -> Ints:
        """The places in `values` of these lists' cells, in order."""
        return ranges(self.starts[which], self.lengths[which])

    def __getitem__(self, which: Ints) -> "Lists":
        return Lists(self.values[self.cells(which)], self.lengths[which])

    def list_of(self, cell: int) -> int:
        return int(self.starts.searchsorted(cell, "right")) - 1

    def block(self, which: Ints, values: Array | None = None) -> Array:
        """Lists of one length as a new matrix: of their values, or of others laid out alike."""
        values = self.values if values is None else values
        if self.even:
            return values.reshape(len(self), -1).take(which, axis=0)
        return values[self.starts[which, None] + np.arange(self.lengths[which[0]])]

    def runs(self, which: Ints, cells: int = RUN_CELLS, by: Ints | None = None) -> list[Ints]:
        """Places in `which`, in runs that fit the cache. A run's lists have one length and, if it
        is given, one value of `by`.
        """
        key = self.lengths[which]
        key = key if by is None else key * (int(by.max(initial=0)) + 1) + by
        order, runs = np.argsort(key, kind="stable"), list[Ints]()
        for alike in np.split(order, np.flatnonzero(np.diff(key[order])) + 1)[: len(order)]:
            size = max(cells // int(self.lengths[which[alike[0]]]), 1)
            runs += [alike[first : first + size] for first in range(0, len(alike), size)]
        return runs

    def each(self, which: Ints, work: Callable[[Ints], Array], dtype: type = float) -> Array:
        """One value for each entry of `which`, from `work` on each of the `runs`."""
        out: Array = np.empty(len(which), dtype)
        map_chunks(lambda run: out.__setitem__(run, work(run)), self.runs(which))
        return out

    def mapped(self, work: Callable[[Array], Floats]) -> Floats:
        """New values, from `work` on matrices of whole lists."""
        out = np.empty(len(self.values))

        def fill(run: Ints) -> None:
            out[self.cells(run)] = work(self.block(run)).reshape(-1)

        map_chunks(fill, self.runs(np.arange(len(self))))
        return out

    def sum_where(self, which: Ints, wanted: Ints, weights: Floats) -> Floats:
        """For each i, the weights of those cells of list `which[i]` that hold `wanted[i]`."""
        if self.lengths[which].sum() > _OFTEN * len(self.values):
            return self._looked_up(which, wanted, weights)

        def scan(run: Ints) -> Floats:
            equal = self.block(which[run]) == wanted[run, None]
            return np.einsum("ij,ij->i", equal, self.block(which[run], weights))  # type: ignore[no-any-return]

        return self.each(which, scan)

    def place(self, which: Ints, wanted: Ints) -> Ints:
        """Where list `which[i]` holds `wanted[i]`, or −1. No list may hold a value twice."""
        if self.lengths[which].sum() > _OFTEN * len(self.values):
            places = np.arange(1.0, len(self.values) + 1) - np.repeat(self.starts, self.lengths)
            return self._looked_up(which, wanted, places).astype(np.int64) - 1

        def scan(run: Ints) -> Ints:
            block, sought = self.block(which[run]), wanted[run]
            first = (block == sought[:, None]).argmax(axis=1)
            return np.where(block[np.arange(len(run)), first] == sought, first, -1)

        return self.each(which, scan, np.int64)

    def _looked_up(self, which: Ints, wanted: Ints, weights: Floats) -> Floats:
        known = encode(self.values)
        size, sought = len(known.labels), find(known.labels, wanted)
        pairs = encode(np.repeat(np.arange(len(self)), self.lengths) * size + known.codes)
        found = np.where(sought < 0, -1, find(pairs.labels, which * size + sought))
        return np.append(np.bincount(pairs.codes, weights), 0.0)[found]

    def first_repeat(self) -> int | None:
        """The first list that holds a value twice."""

        def repeats(run: Ints) -> Array:
            block = np.sort(self.block(run), axis=1)
            return np.asarray((block[:, 1:] == block[:, :-1]).any(axis=1))

        found = self.each(np.arange(len(self)), repeats, bool)
        return int(found.argmax()) if found.any() else None


def find(ordered: Ints, wanted: Ints) -> Ints:
    """The place of each wanted value among distinct rising ones, or −1."""
    low, high = int(ordered[0]), int(ordered[-1])
    if high - low < 4 * (len(wanted) + len(ordered)):  # A table is ten times as fast as a search.
        table = np.full(high - low + 2, -1)
        table[ordered.astype(np.int64) - low] = np.arange(len(ordered))
        inside = (wanted >= low) & (wanted <= high)
        return table[np.where(inside, wanted.astype(np.int64, copy=False) - low, -1)]
    places = np.minimum(ordered.searchsorted(wanted), len(ordered) - 1)
    return np.where(ordered[places] == wanted, places, -1)


def read_lists(field: str, given: Any, read: Callable[[Any], Any]) -> Lists:
    """From a matrix, a list of lists, or `values` and `lengths`. A vector is one list. `read`
    checks the cells.
    """
    lists = _as_lists(field, given)
    if not len(lists) or not lists.lengths.all():
        raise DataError(field, "is an empty list", int(lists.lengths.argmin()) if lists else None)
    try:
        return lists.holding(read(lists.values))
    except DataError as error:
        row = None if error.row is None or len(lists) == 1 else lists.list_of(error.row)
        raise DataError(field, error.message, row) from None


def _as_lists(field: str, given: Any) -> Lists:
    if isinstance(given, Lists):
        return given
    if isinstance(given, Mapping):
        return _from_parts(field, given)
    if not isinstance(given, list | tuple | Coded):
        given = np.asarray(given)
        if given.ndim == 2:
            return Lists.of_matrix(given)
        if given.ndim != 1:
            raise DataError(field, f"has shape {given.shape}, but must be a list for each row")
    nested = (list, tuple, np.ndarray)
    if isinstance(given, Coded) or not (len(given) and isinstance(given[0], nested)):
        return Lists(given, np.array([len(given)]))
    for row, cells in enumerate(given):
        if not isinstance(cells, nested):
            raise DataError(field, "is not a list, as row 0 is", row)
    return Lists(list(chain.from_iterable(given)), np.fromiter(map(len, given), np.int64))


def _from_parts(field: str, given: Mapping[str, Any]) -> Lists:
    if given.keys() != {"values", "lengths"}:
        raise DataError(field, "as an object, holds values and lengths, and nothing else")
    values, lengths = given["values"], checks.whole_numbers(field, given["lengths"])
    size = len(values) if isinstance(values, Coded | list) or np.ndim(values) == 1 else -1
    if lengths.min() < 0 or lengths.max() > size or lengths.sum() != size:
        raise DataError(field, "must have lengths that add up to the number of its values")
    return Lists(values, lengths)
