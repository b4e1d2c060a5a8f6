"""Checks on whole arrays. Each names the first bad row and its value."""

from collections.abc import Sized
from numbers import Real
from typing import cast

import numpy as np

from estimators.arrays import Array, Bools, Coded, Floats, Ints
from estimators.errors import DataError, missing
from estimators.lazy import AnyArray, Lazy, too_long, vector, widened
from estimators.runner import map_rows

# Within these bounds no sum, square or single ratio can leave float64.
LARGEST = 1e100
SMALLEST_PSCORE = 1e-200
# Room for a probability that was computed in float32.
ROUNDING = 1e-6
_SHAPES = {1: "one value a row", 2: "a matrix: a list of numbers in each row"}


def refuse(field: str, values: Array, bad: Bools, problem: str) -> None:
    """Raise for the first cell that is `bad`, if there is one."""
    if bad.any():
        cell = np.unravel_index(bad.argmax(), bad.shape)
        row, *column = map(int, cell)
        raise DataError(
            field, f"{values[cell].item():.10g} {problem}", row, next(iter(column), None)
        )


def numeric(field: str, values: object, ndim: tuple[int, ...] = (1,)) -> Array:
    """The values as a non-empty array of real numbers, in the type that they came in."""
    if isinstance(values, Coded):
        raise DataError(field, "holds text where numbers are needed")
    try:
        array = cast(Array, values) if isinstance(values, Lazy) else np.asarray(values)
    except ValueError:
        raise DataError(field, "has rows of unequal length") from None
    if array.dtype.kind not in "fiub":
        raise DataError(field, "must hold only numbers, with no text or missing values")
    if array.size == 0:
        raise DataError(field, "has no rows" if len(array) == 0 else "has no columns")
    if array.ndim == 2 and 2 not in ndim and array.shape[1] == 1:
        return array[:, 0]
    if array.ndim not in ndim:
        raise DataError(field, f"has shape {array.shape}, but must be {_SHAPES[ndim[0]]}")
    return array


def floats(field: str, values: object, ndim: tuple[int, ...] = (1,)) -> Floats:
    """The values as float64. A long float32 matrix stays as it is, and its readers widen it."""
    array = numeric(field, values, ndim)
    if array.dtype == np.float32 and array.ndim > 1 and too_long(len(array)):
        return array
    return widened(array, np.float64)


def within(array: Array, low: float = -LARGEST, high: float = LARGEST) -> bool:
    """Whether every number lies between these ends, as NaN does not."""

    def holds(rows: slice) -> bool:
        run = array[rows]
        return low <= float(run.min()) and float(run.max()) <= high

    return all(map_rows(holds, len(array), array.size // len(array)))


def numbers(
    field: str,
    values: object,
    ndim: tuple[int, ...] = (1,),
    low: float = -LARGEST,
    high: float = LARGEST,
    problem: str = "",
) -> Floats:
    """The values as finite floats between `low` and `high`."""
    array = floats(field, values, ndim)
    if not within(array, low, high):
        array = array.astype(np.float64, copy=False)
        refuse(field, array, ~np.isfinite(array), "is not a finite number")
        refuse(field, array, np.abs(array) > LARGEST, f"is past the limit of ±{LARGEST:g}")
        refuse(field, array, (array < low) | (array > high), problem)
    return array


def matrix(field: str, values: object) -> Floats:
    """Finite floats of shape (N, d); a single column counts as d = 1."""
    array = numbers(field, values, (2, 1))
    return array.reshape(len(array), -1)


def whole_numbers(field: str, values: object, hint: str = "") -> Ints:
    array = numeric(field, values)
    if array.dtype.kind == "f":
        array = numbers(field, array)
        refuse(field, array, array != np.rint(array), f"is not a whole number{hint}")
        refuse(field, array, np.abs(array) > 2**53, "is too large to be exact: send it as text")
    elif array.dtype == np.uint64:
        refuse(field, array, array >= 2**63, "is too large: send it as text")
    return widened(array, np.int64)


def labels(field: str, values: object, hint: str = "") -> Ints | Array | Coded:
    """Names of things: text, or whole numbers."""
    if isinstance(values, Coded):
        return values
    if not isinstance(values, AnyArray):
        values = np.asarray(values, dtype=object)
    if values.dtype == object:
        text = values.ndim == 1 and all(isinstance(value, str) for value in values)
        if not text and values.ndim == 1:
            for row, value in enumerate(values):
                if not isinstance(value, str | Real | np.bool_) or value != value:
                    problem = f"{str(value)[:40]} is neither text nor a whole number"
                    raise DataError(field, problem, row)
        if text and "\0" in "".join(values):  # NumPy would compare only the part before it.
            raise DataError(field, "holds the character U+0000")
        values = values.astype(np.dtypes.StringDType()) if text else values.tolist()
    if isinstance(values, np.ndarray) and values.dtype.kind in "UT" and values.ndim == 1:
        if len(values) == 0:
            raise DataError(field, "has no rows")
        return values
    return whole_numbers(field, values, hint)


def same_length(field: str, values: Sized, expected: int, of: str) -> None:
    if len(values) != expected:
        raise DataError(field, f"has {len(values)} rows, but {of} has {expected}")


def one_of(required: bool, **fields: object) -> str | None:
    """The name of the one alternative that is given."""
    given = [name for name, value in fields.items() if value is not None]
    if len(given) > 1:
        raise DataError(given[1], f"cannot be given together with {given[0]}: keep one")
    if required and not given:
        first, *others = fields
        raise missing(first, f"is required, or else one of {', '.join(others)}")
    return given[0] if given else None


def weights(field: str, values: object) -> Floats:
    return numbers(field, values, low=0, problem="is negative, which this cannot be")


def probabilities(field: str, values: object, ndim: tuple[int, ...] = (1,)) -> Floats:
    problem = (
        "is not a probability in [0, 1]. Send probabilities, not log-probabilities, scores or"
        " percentages"
    )
    return numbers(field, values, ndim, 0, 1 + ROUNDING, problem)


def densities(field: str, values: object) -> Floats:
    """One density a row; columns, one for each dimension of the action, are multiplied."""
    problem = "is negative. If these are log-densities, send exp() of them"
    array = numbers(field, values, (1, 2), low=0, problem=problem)
    if array.ndim == 1:
        return array
    with np.errstate(over="ignore", invalid="ignore"):
        return numbers(field, array.prod(axis=1))


def pscore(values: object, continuous: bool, field: str = "pscore") -> Floats:
    array = densities(field, values) if continuous else floats(field, values)
    if within(array, SMALLEST_PSCORE, LARGEST if continuous else 1 + ROUNDING):
        return array
    numbers(field, array)
    array = array.astype(np.float64, copy=False)
    hint = "is negative. If these are log-probabilities, send exp() of them"
    refuse(field, array, array < 0, hint)
    hint = (
        f"cannot be the chance of an action that was taken: {field} must be above 0 (at least"
        f" {SMALLEST_PSCORE:g}). If it was rounded, send more digits"
    )
    refuse(field, array, array < SMALLEST_PSCORE, hint)
    hint = 'is above 1. For the density of a continuous action, set action_type to "continuous"'
    refuse(field, array, array > 1 + ROUNDING, hint)
    return array


def rounded_sum(count: int | Ints) -> Floats:
    """How far from 1 so many rounded chances may sum. Three decimals put each off by up to 0.0005,
    and thirds typed as 0.33 are off by 0.01.
    """
    return np.asarray(np.clip(0.0005 * count, 0.01, 0.05) + ROUNDING)


def distribution(field: str, values: object) -> Floats:
    """Rows of probabilities. Rows that were rounded are scaled to sum to 1 again."""
    array = floats(field, values, (2,))
    ones = np.ones(array.shape[1])

    def exact(rows: slice) -> bool:
        if not array[rows].min() >= 0:
            return False
        with np.errstate(over="ignore"):
            totals = array[rows] @ ones
        return bool(totals.min() >= 1 - ROUNDING and totals.max() <= 1 + ROUNDING)

    if all(map_rows(exact, *array.shape)):
        return array
    probabilities(field, array, (2,))
    totals = vector(lambda rows: array[rows] @ ones, *array.shape)
    hint = "is this row's sum, but it must be 1: give the probability of every action"
    refuse(field, totals, np.abs(totals - 1) > rounded_sum(array.shape[1]), hint)
    scaled: Floats = array / totals[:, None]
    return scaled
