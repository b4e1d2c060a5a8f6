"""How often each unit is drawn in a resample: exact multinomial counts, made quickly.

Independent Poisson counts, given their total, are multinomial. So counts of rate just under 1,
redrawn if their total passes n and topped up to n by uniform draws, are exactly the counts of n
draws with replacement. The Poisson counts come four at a time from a table, indexed by 16 raw bits.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from estimators.arrays import Floats, Ints

Counts = NDArray[np.uint8]
_Packed = NDArray[np.uint32]

_CELLS = 1 << 16
# Counts above this have a chance of 1e-12 each, and are left to the top-up.
_LARGEST = 13
# The total falls short of n by about this many standard deviations; 4% of rows are redrawn.
_SHORTFALL = 1.75
_CHUNK = 1 << 15


@dataclass(frozen=True)
class _Table:
    """Four counts a cell. The cells from `filled` on stand for what whole cells cannot hold."""

    cells: _Packed
    filled: int
    outcomes: _Packed
    remainder: Floats


def draw_counts(rng: np.random.Generator, n_resamples: int, n: int) -> Counts:
    """Counts of shape (n_resamples, n), each row summing to n."""
    # The rate only sets the speed, so it is rounded down to a grid that few tables serve.
    table = _table(int(2 * np.log2(n)))
    counts, totals = _poisson(rng, table, n_resamples, n)
    while len(over := np.flatnonzero(totals > n)):
        counts[over], totals[over] = _poisson(rng, table, len(over), n)
    missing = n - totals
    cells = np.repeat(np.arange(n_resamples) * counts.shape[1], missing)
    cells += rng.integers(n, size=len(cells))
    np.add.at(counts.reshape(-1), cells, np.uint8(1))
    return counts[:, :n]


def _poisson(rng: np.random.Generator, table: _Table, rows: int, n: int) -> tuple[Counts, Ints]:
    """Poisson counts, padded with zeros to whole 64-bit words, and each row's total."""
    width = -(-n // 16) * 16
    packed = np.empty(rows * width // 4, dtype=np.uint32)
    for first in range(0, len(packed), 8 * _CHUNK):
        _fill(rng, table, packed[first : first + 8 * _CHUNK])
    counts = packed.view(np.uint8).reshape(rows, width)
    counts[:, n:] = 0
    # Words add eight counts at once; 16 of them cannot carry from one byte into the next.
    words = np.add.reduceat(counts.view(np.uint64), np.arange(0, width // 8, 16), axis=1)
    return counts, np.einsum("ij->i", words.view(np.uint8), dtype=np.int64)


def _fill(rng: np.random.Generator, table: _Table, out: _Packed) -> None:
    bits = rng.bit_generator.random_raw(len(out) // 4).view(np.uint16)
    table.cells.take(bits, out=out, mode="wrap")
    rare = np.flatnonzero(bits >= table.filled)
    out[rare] = table.outcomes[table.remainder.searchsorted(rng.random(len(rare)))]


@lru_cache(maxsize=64)
def _table(size: int) -> _Table:
    rate = max(0.0, 1 - _SHORTFALL * 2 ** (-size / 4))
    single = np.cumprod(np.append(1.0, rate / np.arange(1, _LARGEST + 1)))
    counts = np.indices([_LARGEST + 1] * 4, dtype=np.uint8).reshape(4, -1).T
    shares = (single / single.sum())[counts].prod(axis=1) * _CELLS
    outcomes = np.ascontiguousarray(counts).view(np.uint32).ravel()
    whole = np.floor(shares).astype(np.int64)
    cells = np.resize(np.repeat(outcomes, whole), _CELLS)
    # Likely outcomes first, so that the search stays in a small part of the array.
    order = np.argsort(whole - shares, kind="stable")
    remainder = np.cumsum((shares - whole)[order])
    return _Table(cells, int(whole.sum()), outcomes[order], remainder / (remainder[-1] or 1))
