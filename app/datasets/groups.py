"""A column as the names of groups of rows, for a reader."""

import numpy as np

from app.datasets.dataset import Dataset
from estimators.arrays import Array, Coded, encode

MISSING = "(missing)"


def group_labels(dataset: Dataset, column: str) -> Array | Coded:
    """Unlike an id, a group may be unknown for some rows. Those make a group of their own."""
    gaps = None if dataset.describe(column).fault is None else dataset.gaps(column)
    if gaps is None or gaps.all() or not gaps.any():
        return _spelt(dataset, column)
    found = encode(_spelt(dataset.select(np.flatnonzero(~gaps), ("known", column)), column))
    names = encode(np.append(found.labels.astype(str), MISSING))
    codes = np.full(len(gaps), names.codes[-1])
    codes[~gaps] = names.codes[found.codes]
    return Coded(codes, names.labels)


def _spelt(dataset: Dataset, column: str) -> Array | Coded:
    kind = dataset.describe(column).type
    if kind == "timestamp":
        times = encode(dataset.positions(column))
        return Coded(times.codes, np.datetime_as_string(times.labels, "auto"))
    if kind == "boolean":
        return Coded(dataset.flags(column).astype(np.int8), np.array(["false", "true"]))
    return dataset.labels(column)
