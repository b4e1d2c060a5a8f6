"""Chunks, samples and groups of rows, and their weighted means."""

from collections.abc import Callable, Iterator

import numpy as np

from estimators.arrays import Array, Floats, Ints, combine, encode

CHUNK_ROWS = 8192
MAX_CLASSES = 100


def chunks(rows: slice | int, size: int = CHUNK_ROWS) -> Iterator[slice]:
    """Of a slice of rows, or of so many from the first."""
    rows = rows if isinstance(rows, slice) else slice(0, rows)
    for start in range(rows.start, rows.stop, size):
        yield slice(start, min(start + size, rows.stop))


def in_chunks(predict: Callable[[Ints], Floats], rows: Ints) -> Floats:
    """`predict(rows)`, without the features of all of them in memory at once."""
    return np.concatenate([predict(rows[part]) for part in chunks(len(rows))])


def sample_rows(size: int, most: int, rng: np.random.Generator) -> Ints:
    """All rows, or a sorted random `most` of them."""
    return np.arange(size) if size <= most else np.sort(rng.choice(size, most, replace=False))


class Lottery:
    """Rows laid end to end, each as long as its weight. A uniform mark falls in one of them."""

    def __init__(self, rows: Ints, weight: Floats) -> None:
        self.rows, self.ends = rows, np.cumsum(weight[rows])
        self.equal = not np.ptp(weight[rows])

    def at(self, marks: Floats) -> Ints:
        if self.equal:  # A search would take many times as long.
            places = (marks / self.ends[0]).astype(np.int64)
        else:
            places = np.searchsorted(self.ends, marks, side="right")
        return np.asarray(self.rows.take(places, mode="clip"))


def representatives(ids: Ints) -> Ints:
    """One row for each dense id."""
    rows = np.zeros(ids.max(initial=-1) + 1, dtype=np.int64)
    rows[ids] = np.arange(len(ids))
    return rows


def rows_elsewhere(group: Ints, fold: Ints, weight: Floats | None = None) -> Floats:
    """For each row, the weight of the rows of its group that the other folds hold."""
    cell = combine(group, fold)
    others = np.bincount(group, weight)[group] - np.bincount(cell, weight)[cell]
    return np.asarray(np.maximum(others, 0.0))


def action_classes(action: Array, most: int = MAX_CLASSES) -> tuple[Ints, Ints]:
    """The commonest actions, sorted, and each row's place among them; the rest come last."""
    tried = encode(action.astype(np.int64))
    common = tried.labels[np.sort(np.argsort(-np.bincount(tried.codes), kind="stable")[: most - 1])]
    return common, np.where(np.isin(action, common), np.searchsorted(common, action), len(common))


def rescaled(weight: Floats) -> Floats:
    """Weights with a mean of 1, which count for as much evidence as their rows."""
    return weight / float(weight.mean())


def root_mean_square(values: Floats, weight: Floats) -> float:
    return float(np.sqrt(np.average(values * values, weights=weight)))
