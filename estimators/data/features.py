"""From a raw table of features to numbers: text is a category, and a gap is a fact of its own."""

import re
from numbers import Real

import numpy as np

from estimators.arrays import Array, Coded, Floats, encode
from estimators.data import checks
from estimators.errors import DataError
from estimators.spelling import GAP, NUMBER

# Rarer categories than these share the row of zeros.
MOST_CATEGORIES = 50
_MOST_CELLS = 500_000_000
_GAP, _NUMBER = re.compile(GAP), re.compile(NUMBER)


def feature_matrix(field: str, values: object) -> Floats:
    """A gap is NaN, None, empty or "NA". It gets its column's median, and a column is added that
    marks it: that a test was never ordered can say more than its result.
    """
    try:
        plain = np.asarray(values)
    except ValueError:
        raise DataError(field, "has rows of unequal length") from None
    # Only a table that is not all numbers is read cell by cell, with each cell's own type.
    values = np.array(values, dtype=object) if plain.dtype.kind in "OUT" else plain
    if values.dtype == object and values.size and values.ndim in (1, 2):
        columns = values.reshape(len(values), -1).T
        values = np.column_stack([_column(field, x, place) for place, x in enumerate(columns)])
    matrix = checks.floats(field, values, (2, 1))
    matrix = matrix.reshape(len(matrix), -1)
    if checks.within(matrix):
        return matrix
    gaps = np.isnan(matrix)
    filled = checks.matrix(field, np.where(gaps, 0, matrix))
    partial = np.flatnonzero(gaps.any(axis=0) & ~gaps.all(axis=0))
    for place in partial:
        filled[gaps[:, place], place] = np.median(matrix[~gaps[:, place], place])
    return np.column_stack([filled, gaps[:, partial]])


def indicators(field: str, categories: Coded) -> Array:
    """A column of 0 and 1 for each of the commonest categories."""
    counts = np.bincount(categories.codes)
    commonest = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
    if counts[commonest].sum() < 0.75 * len(categories):
        problem = (
            f"has {np.count_nonzero(counts):,} different texts, too many for a category. If they"
            " are measurements or times, give plain numbers; if they are ids, leave them out"
        )
        raise DataError(field, problem)
    if len(categories) * len(commonest) > _MOST_CELLS:
        problem = "has too many categories for a log this long: merge some, or give them as state"
        raise DataError(field, problem, kind="too_large")
    return np.equal.outer(categories.codes, np.sort(commonest)).view(np.int8)


def _column(field: str, cells: Array, place: int) -> Array:
    listed = [None if x is None or _GAP.match(str(x).strip()) else x for x in cells.tolist()]
    text = isinstance(next((x for x in listed if x is not None), None), str)
    for row, cell in enumerate(listed):
        if cell is not None and not isinstance(cell, str if text else Real | np.bool_):
            wanted = "text, as its column's first cell is" if text else "a number"
            raise DataError(field, f"{str(cell)[:40]!r} is not {wanted}", row, place)
    if not text:
        try:
            return np.array(listed, dtype=np.float64)
        except OverflowError:
            raise DataError(field, "holds an integer that is too large", None, place) from None
    if all(_NUMBER.match(x.strip()) for x in listed if x is not None):
        raise DataError(field, "holds numbers as text: send them without quotes", None, place)
    return indicators(field, encode(np.array([x or "" for x in listed], np.dtypes.StringDType())))
