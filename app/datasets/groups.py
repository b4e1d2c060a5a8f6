"""A column as the names of groups of rows, for a reader."""

import numpy as np

from app.datasets.dataset import Dataset
from estimators.arrays import Array, Coded, encode
from estimators.errors import DataError

MISSING = "(missing)"


def group_labels(dataset: Dataset, column: str) -> Array | Coded:
    """Unlike an id, a group may be unknown for some rows. Those make a group of their own."""
    try:
        return _spelt(dataset, column)
    except DataError:
        if (gaps := dataset.gaps(column)).all() or not gaps.any():
            if dataset.describe(column).type == "float":
                raise DataError(column, "holds measurements: put them into bands first") from None
            raise
    try:
        known = dataset.select(np.flatnonzero(~gaps), ("known", column))
        found = encode(_spelt(known, column))
    except DataError as error:
        row = None if error.row is None else int(np.flatnonzero(~gaps)[error.row])
        raise DataError(error.field, error.message, row) from None
    # A word for a gap stays as it is, since NA may be a region.
    words = dataset.select(np.flatnonzero(gaps)).cells(column).text().dictionary_encode()
    spelt = [word or MISSING for word in words.dictionary.to_pylist()]
    names = encode(np.array([*map(str, found.labels.tolist()), *spelt]))
    codes = np.empty(len(gaps), np.int64)
    codes[~gaps], codes[gaps] = found.codes, len(found.labels) + words.indices.to_numpy()
    return Coded(names.codes[codes], names.labels)


def _spelt(dataset: Dataset, column: str) -> Array | Coded:
    kind = dataset.describe(column).type
    if kind == "timestamp":
        times = encode(dataset.positions(column))
        return Coded(times.codes, np.datetime_as_string(times.labels, "auto"))
    if kind == "boolean":
        return Coded(dataset.flags(column).astype(np.int8), np.array(["false", "true"]))
    return dataset.labels(column)
