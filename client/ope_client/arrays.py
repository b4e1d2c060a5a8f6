"""From lists, series and frames to arrays that hold no Python objects.

NumPy would turn a NaN among text into the label "nan", and drop a mask. Here a missing value
stays one: NaN among numbers, NaT among times, and "" among text.
"""

import json
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import chain
from numbers import Real
from typing import Any
from uuid import UUID

import numpy as np
from numpy.typing import NDArray

from ope_client.errors import InputError, bad_data

Array = NDArray[Any]

# NumPy pads every text to the longest. Past this many characters, the padding is refused.
MAX_PADDING = 2**28
_ROWS = (list, tuple, np.ndarray)
_HAVE_NAN = (float, Decimal, np.floating, np.datetime64)
_ARROW_LISTS = re.compile(r"(large_|fixed_size_)?list<\w+: (u?int|float|double)")
_KINDS: dict[str, tuple[type, ...]] = {
    "text": (str, UUID),
    "a number": (Real, Decimal, np.bool_),
    "a time": (date, np.datetime64),
    "a list": _ROWS,
}


def field_array(field: str, values: Any) -> Array:
    """The array of a field, which may have no gap."""
    array = _convert(field, values)
    if array.ndim and array.dtype.kind in "UfmM":
        gaps = array == "" if array.dtype.kind == "U" else np.isnan(array)
        if gaps.any():
            row = int(np.unravel_index(gaps.argmax(), gaps.shape)[0])
            message = "is missing, or not as long as row 0" if array.ndim > 1 else "is missing"
            raise bad_data(field, f"{message}. Fill it in, or drop its whole episode", row)
    return array


def uneven_lists(values: Any) -> list[Any] | None:
    """The rows, if they are lists that no matrix of numbers holds."""
    if (
        getattr(values, "ndim", 1) != 1
        or getattr(getattr(values, "dtype", None), "kind", "O") != "O"
    ):
        return None
    if isinstance(values, str | Mapping) or not hasattr(values, "__iter__"):
        return None
    if _arrow_matrix(values) is not None:
        return None
    first: Any = next(iter(values), None)
    first = first.as_py() if hasattr(first, "as_py") else first
    if isinstance(first, str) or not hasattr(first, "__len__"):
        return None
    convert = getattr(values, "to_pylist", None) or getattr(values, "to_list", None)
    rows = convert() if convert else list(values)
    lengths = {len(row) for row in rows if isinstance(row, _ROWS)}
    return rows if len(lengths) > 1 or isinstance(next(iter(first), None), str) else None


def list_parts(field: str, rows: list[Any]) -> dict[str, Array]:
    """Lists end to end, and their lengths."""
    for row in (row for row, cells in enumerate(rows) if not isinstance(cells, _ROWS)):
        raise bad_data(field, "is not a list, as the other rows are", row)
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    arrays = all(isinstance(row, np.ndarray) for row in rows)
    try:
        cells = np.concatenate(rows) if arrays else [cell for row in rows for cell in row]
        return {"values": field_array(field, cells), "lengths": lengths}
    except InputError as error:
        at = int(np.cumsum(lengths).searchsorted(error.row or 0, "right"))
        raise bad_data(field, "has a gap, or mixes numbers and text", at) from None


def feature_table(values: Any) -> Array | list[Any]:
    """`state_features`, which may have gaps. With text among them, they go as JSON's rows."""
    with suppress(InputError):
        if (array := _convert("state_features", values)).dtype.kind in "fiub":
            return array
    table = np.asarray(_cells(values) or values, dtype=object)
    if table.ndim == 0:
        raise bad_data("state_features", f"must be an array, not a {type(values).__name__}")
    if table.ndim == 1 and (isinstance(values, list | tuple) or hasattr(values, "get_loc")):
        return list(table)  # The names of columns.
    columns = map(_with_none, table.reshape(len(table), -1).T.tolist())
    return list(zip(*columns, strict=True))


def time_order(values: Any) -> Array:
    """Times as their ranks, which show rows out of order but no real date. Else nothing."""
    type_ = str(getattr(values, "dtype", getattr(values, "type", ""))).lower()
    is_times = type_.startswith(("date", "timestamp"))
    if not is_times or (times := column_array("", values)).dtype.kind != "M":
        return np.empty(0)
    ranks = np.unique(times, return_inverse=True)[1].astype("datetime64[s]")
    return np.where(np.isnat(times), np.datetime64("NaT", "s"), ranks)


def column_array(name: str, values: Any) -> Array:
    """The array of a column to store. The service reports a bad cell once the column is used, so
    one of mixed kinds goes as text, as it would in a CSV file.
    """
    if (rows := uneven_lists(values)) is not None:
        return _spelt_lists(name, rows)
    try:
        return _convert(name, values)
    except InputError:
        return _spelt(name, _with_none(_cells(values) or values))


def _spelt_lists(name: str, rows: list[Any]) -> Array:
    """As JSON text, which is how the service stores them."""
    lists = (np.asarray(row).tolist() if isinstance(row, _ROWS) else None for row in rows)
    encode = json.JSONEncoder(ensure_ascii=False, default=str).encode
    spelt = ["" if x is None else encode(x) for x in lists]
    lengths = np.fromiter(map(len, spelt), np.int64)
    return np.array(spelt) if lengths.max() < 8 * lengths.mean() else _texts(name, spelt)


def check_row_order(parts: Iterable[tuple[str, Any]]) -> None:
    """Rows are paired by position, where a pandas user may expect them to be paired by index."""
    indexed = [(name, part.index) for name, part in parts if hasattr(part, "iloc")]
    for name, index in indexed[1:]:
        first, known = indexed[0]
        alike = (len(index), index.nlevels) == (len(known), known.nlevels)
        if alike and not index.equals(known) and index.isin(known).all():
            message = (
                f"has the index of {first} in another order, but rows are paired by position."
                " Reindex it, or pass its .to_numpy()"
            )
            raise bad_data(name, message)


def _convert(name: str, values: Any) -> Array:
    if getattr(getattr(values, "dtype", None), "tz", None):  # pandas then converts to UTC.
        return np.asarray(values, f"datetime64[{values.dtype.unit}]")
    if (matrix := _arrow_matrix(values)) is not None:
        return matrix
    if (cells := _cells(values)) is not None:
        return _from_cells(name, cells)
    array = np.asarray(values)
    if array.dtype.kind == "S":
        return np.char.decode(array, "utf-8", "backslashreplace")
    if array.ndim == 0 and array.dtype.hasobject:
        raise bad_data(name, f"must be an array, not a {type(values).__name__}")
    return _from_cells(name, array.tolist()) if array.dtype.hasobject else array


def _arrow_matrix(values: Any) -> Array | None:
    """Arrow's lists of numbers, if they are of one length and have no gap: with no object a row."""
    if not _ARROW_LISTS.match(str(getattr(values, "type", ""))) or values.null_count:
        return None
    lists = values.combine_chunks() if hasattr(values, "chunks") else values
    lengths, items = np.asarray(lists.value_lengths()), lists.flatten()
    if items.null_count or not len(items) or lengths.min() < lengths.max():
        return None
    return np.asarray(items).reshape(len(lists), -1)


def _cells(values: Any) -> Any:
    """The values as a list, if NumPy might misread them. It gives a null in one of Arrow's
    dictionary columns the first label, for one.
    """
    if isinstance(values, list | tuple):
        return list(values)
    if hasattr(values, "to_pylist"):
        columns = getattr(values, "columns", None)  # Of a table, which stands for a matrix.
        if columns and any(column.null_count for column in columns):
            return list(zip(*(column.to_pylist() for column in columns), strict=True))
        if getattr(values, "null_count", False):
            return values.to_pylist()
    if isinstance(values, np.ndarray):
        return values.tolist() if np.ma.is_masked(values) else None
    if getattr(values, "hasnans", False) is True and not isinstance(values.dtype, np.dtype):
        return values.tolist()
    return None


def _from_cells(name: str, cells: list[Any]) -> Array:
    types = set(map(type, cells))
    if types <= {int, float, bool}:
        return _numbers(name, cells)
    if types == {str}:
        return _texts(name, cells)
    alike = types == {np.ndarray} and len({cell.shape for cell in cells}) == 1
    if alike and (matrix := np.array(cells)).dtype.kind in "fiub":
        return matrix
    if types <= {list, tuple}:
        return _matrix(name, cells)
    cells = _with_none(cells)
    match _common_kind(name, cells):
        case "text":
            return _spelt(name, cells)
        case "a time":
            return _times(name, cells)
        case "a list":
            return _matrix(name, cells)
        case _:
            return _numbers(name, [np.nan if cell is None else _plain(cell) for cell in cells])


def _with_none(cells: Iterable[Any]) -> list[Any]:
    """The cells, with None for each way to write a gap. Each type is judged once, not each cell."""
    cells = list(cells)
    types = set(map(type, cells))
    gaps = {type_ for type_ in types if type_.__name__ in ("NAType", "NaTType", "MaskedConstant")}
    nans = {type_ for type_ in types if issubclass(type_, _HAVE_NAN)}
    return [None if (t := type(x)) in gaps or (t in nans and x != x) else x for x in cells]


def _common_kind(name: str, cells: list[Any]) -> str | None:
    """What all the cells that are not None hold."""
    types, common = list(map(type, cells)), None
    for type_ in dict.fromkeys(types):
        if type_ is type(None):
            continue
        row = types.index(type_)
        kind = next((kind for kind, bases in _KINDS.items() if issubclass(type_, bases)), None)
        if kind is None:
            raise bad_data(name, f"a {type_.__name__} is not a number, a text or a time", row)
        if common not in (None, kind):
            message = f"{cells[row]!r:.60} is {kind}, but an earlier row holds {common}"
            raise bad_data(name, message, row)
        common = kind
    return common


def _plain(number: Any) -> Any:
    if isinstance(number, int | float | np.generic):
        return number
    return int(number) if abs(number) < 1e300 and number == int(number) else float(number)


def _numbers(name: str, cells: list[Any]) -> Array:
    array = np.array(cells)
    if array.dtype.hasobject:
        raise bad_data(name, "holds an integer past 64 bits. Convert it to a float, or ids to text")
    return array


def _spelt(name: str, cells: list[Any]) -> Array:
    return _texts(name, ["" if cell is None else str(cell) for cell in cells])


def _texts(name: str, cells: list[str]) -> Array:
    lengths = np.fromiter(map(len, cells), np.int64, len(cells))
    if (lengths.max(initial=0) - 100) * len(cells) > MAX_PADDING:
        message = "is too long a text to send. Leave the column out, or upload a Parquet file"
        raise bad_data(name, message, int(lengths.argmax()))
    return np.array(cells, f"U{lengths.max(initial=1)}")


def _times(name: str, cells: list[Any]) -> Array:
    zoned = {getattr(cell, "tzinfo", None) is not None for cell in cells if cell is not None}
    if len(zoned) > 1:
        raise bad_data(name, "mixes times with and without a time zone")
    return np.array([_in_utc(cell) for cell in cells], "datetime64[us]")


def _in_utc(time: Any) -> Any:
    if isinstance(time, datetime) and time.tzinfo:
        return time.astimezone(UTC).replace(tzinfo=None)
    return time


def _matrix(name: str, rows: list[Any]) -> Array:
    """A row that is absent, or of another length than the first, counts as missing."""
    width = len(next(row for row in rows if row is not None))
    whole = [row if row is not None and len(row) == width else [None] * width for row in rows]
    try:
        flat = _from_cells(name, list(chain.from_iterable(whole)))
    except InputError as error:
        row = None if error.row is None else error.row // width
        raise bad_data(name, "must hold rows of numbers", row) from None
    if flat.dtype.kind not in "fiub":
        raise bad_data(name, "must hold rows of numbers")
    return flat.reshape(len(rows), width, *flat.shape[1:])
