"""Array types, labels coded as integers, and arithmetic that stays within float64."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]
Label = int | str
Range = tuple[float, float]
# A weight of e^200 is as wrong as any, and its square is still a float.
LARGEST_LOG = 200.0


@dataclass(frozen=True)
class Coded:
    """A column of labels: row i holds `labels[codes[i]]`. The labels are distinct and sorted."""

    codes: Array
    labels: Array

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> "Coded":
        return Coded(self.codes[rows], self.labels)

    def label(self, row: int) -> Any:
        """The label of one row, as a plain Python value."""
        return self.labels[self.codes[row : row + 1]].tolist()[0]


def encode(values: "Array | Coded") -> Coded:
    """Number the distinct values in sorted order."""
    if isinstance(values, Coded):
        return values
    if values.dtype.kind == "i" and len(values):
        low, high = int(values.min()), int(values.max())
        if high - low <= 4 * len(values):  # Dense ids are counted, which needs no sort.
            offsets = np.subtract(values, low, dtype=np.int64)
            seen = np.bincount(offsets) > 0
            return Coded((np.cumsum(seen) - 1)[offsets], np.flatnonzero(seen) + low)
    labels, codes = np.unique(values, return_inverse=True)
    return Coded(codes, labels)


def combine(first: Array, second: Array) -> Ints:
    """Dense ids for the distinct pairs of two columns of ids, in sorted order."""
    second = second.astype(np.int64, copy=False)
    if second.max(initial=0) >= 2**31:  # The keys below would overflow.
        second = encode(second).codes
    keys = first.astype(np.int64) * (int(second.max(initial=0)) + 1) + second
    return encode(keys).codes


def centred(values: Array, group: Ints, weight: Floats) -> Floats:
    """Each value, less the weighted mean of its group."""
    means = np.bincount(group, weight * values) / np.maximum(np.bincount(group, weight), 1e-300)
    return np.asarray(values - means[group])


def centred_ranks(values: Floats) -> Floats:
    """Ranks from the highest value, less their mean. Ties share a rank."""
    ordered = np.sort(-values)
    places = np.searchsorted(ordered, -values) + np.searchsorted(ordered, -values, side="right")
    return (places - len(values)) / 2


def from_others(values: Array, group: Ints, weight: Floats) -> Floats:
    """The weighted mean of each value's group, less the part that the value itself adds."""
    own = weight * values
    mass = np.maximum(np.bincount(group, weight), 1e-300)
    return np.asarray((np.bincount(group, own)[group] - own) / mass[group])


def by_code(codes: Array, items: Ints) -> dict[int, Ints]:
    """The items of each code that has any, in their order."""
    ordered, edges = items[np.argsort(codes, kind="stable")], np.bincount(codes).cumsum()
    spans = enumerate(pairwise([0, *edges.tolist()]))
    return {code: ordered[first:stop] for code, (first, stop) in spans if stop > first}


def ranges(starts: Ints, lengths: Ints) -> Ints:
    """So many numbers from each start on, end to end."""
    shifts = starts - (np.cumsum(lengths) - lengths)
    return np.asarray(np.repeat(shifts, lengths) + np.arange(lengths.sum()))


def pick(matrix: Array, columns: Array) -> Floats:
    """matrix[i, columns[i]] for each row i."""
    cells = np.arange(0, matrix.size, matrix.shape[1])
    cells += columns
    return matrix.reshape(-1).take(cells).astype(np.float64, copy=False)


def take(column: Any, rows: Ints) -> Any:
    """These rows of an array or of labels. A column that is absent stays so."""
    if column is None:
        return None
    return column[rows] if isinstance(column, Coded) else column.take(rows, axis=0)


def safe_log(values: Array) -> Floats:
    """The logarithm, with log 0 = −∞ and no warning."""
    with np.errstate(divide="ignore"):
        return np.log(values, dtype=np.float64)


def finite(value: float) -> float | None:
    """A plain float, or None in place of NaN and infinity."""
    return float(value) if np.isfinite(value) else None


def magnitude(values: Floats) -> float:
    """The largest absolute value, or 1 if all are 0."""
    return float(max(values.max(), -values.min())) or 1.0


def rounding_within(ends: Range) -> float:
    """A difference between sums in this range that floating point alone may make."""
    return 1e-11 * max(-ends[0], ends[1])


def relative(log_weights: Floats) -> Floats:
    """Weights as shares of the largest in their column, which keeps any of them in float64."""
    largest = log_weights.max(axis=0)
    return np.exp(log_weights - np.where(largest > -np.inf, largest, 0))


def stream(seed: int, purpose: str) -> np.random.Generator:
    """A generator for one purpose, so that no draw depends on which others were made."""
    return np.random.default_rng([seed, *purpose.encode()])
