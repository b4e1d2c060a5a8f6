"""Which rows of a stored column meet a condition of `where`."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.errors import LISTS, TWO_READINGS, UNDECODED, quote
from app.datasets.pieces import Piece, Pieces
from app.datasets.text import as_numpy, matches, text_numbers, with_points
from app.datasets.times import text_times
from estimators.arrays import Array, Bools
from estimators.errors import DataError
from estimators.spelling import GAP, NUMBER

Value = str | int | float | bool
_MONTH = r"\d{4}-(0[1-9]|1[0-2])"
_DATE = r"\d{4}-\d\d-\d\d([ T]\d\d:.*)?"


@dataclass(frozen=True)
class Condition:
    """Any of `values` or, if there are none, from `low` to `high`, both included."""

    values: tuple[Value, ...] = ()
    low: Value | None = None
    high: Value | None = None

    @property
    def given(self) -> list[Value]:
        return [value for value in (*self.values, self.low, self.high) if value is not None]

    def holds(self, cells: Array, span: Any) -> Bools:
        """`span` gives the least and the greatest cell that a value stands for."""
        if self.values:
            starts, ends = zip(*sorted(map(span, self.values)), strict=True)
            place = np.searchsorted(starts, cells, "right") - 1
            return np.asarray((place >= 0) & (cells <= np.maximum.accumulate(ends)[place]))
        above = True if self.low is None else cells >= span(self.low)[0]
        return np.asarray(above & (True if self.high is None else cells <= span(self.high)[1]))


def matching(column: Pieces, condition: Condition) -> Bools:
    """A gap meets no condition. Of a part whose cells are all alike, one is read."""
    pieces = [replace(x, rows=np.zeros(1, int)) if x.stored.constant else x for x in column.pieces]
    short = Pieces(column.name, pieces)
    # Only the text tells 007 from 7, and keeps every digit of a long id.
    spelled = condition.values and short.has_text and _are_names(condition)
    if short.has_words or spelled or short.mixes_floats:
        coded = short.text().dictionary_encode()
        cells = coded.dictionary
        if all(re.match(NUMBER, str(value).strip()) for value in condition.given):
            cells = with_points(cells) if column.has_decimal_commas else cells
        found = _of_text(column.name, cells, condition)[as_numpy(coded.indices)]
    else:
        found = _of_values(column.name, short.array(Piece.with_gaps), condition)
    if any("." in str(value) for value in condition.values) and short.has_text:
        _require_one_spelling(column.name, short.text().filter(found).unique().to_pylist())
    runs = np.split(found, np.cumsum([len(piece) for piece in pieces[:-1]], dtype=int))
    return np.concatenate(
        [np.broadcast_to(run, len(piece)) for run, piece in zip(runs, column.pieces, strict=True)]
    )


def _are_names(condition: Condition) -> bool:
    return any(re.fullmatch(r"0\d+|\d{16,}", str(value)) for value in condition.values)


def _require_one_spelling(name: str, kept: list[str]) -> None:
    """Version 1.10 is not version 1.1."""
    for cell in kept:
        if re.fullmatch(r"\d+\.\d*[1-9]0+", cell) and (plain := cell.rstrip("0")) in kept:
            both = f"has {quote(plain)} and {quote(cell)}, which could be one value or two"
            raise DataError(name, f"{both}. For both, give a range; else rename one")


def _of_values(name: str, values: Array, condition: Condition) -> Bools:
    if values.ndim > 1:
        raise DataError(name, LISTS)
    if values.dtype.kind == "M":
        return condition.holds(values.astype("datetime64[us]"), lambda x: _period(name, x))
    long_id = any(re.fullmatch(r"\d{16,}", str(value)) for value in condition.values)
    if long_id and values.dtype.kind == "f" and np.nanmax(values, initial=0) >= 2**53:
        raise DataError(name, "has ids that lost digits as floats. Save them as text")
    return condition.holds(values, lambda value: [_number(name, value, values.dtype)] * 2)


def _number(name: str, value: Value, dtype: np.dtype[Any]) -> Any:
    text = {"true": "1", "false": "0"}.get(str(value).lower(), str(value).strip())
    if not re.match(NUMBER, text):
        raise DataError(name, f"holds numbers, and {quote(value)} is not one")
    if dtype == np.float32 and abs(float(text)) < 1e38:  # Its 0.1 is not a double's.
        return np.float32(text)
    if dtype.kind in "iu" and re.fullmatch(r"[-+]?\d{1,20}", text):
        with suppress(OverflowError):  # In the column's own type, a long id keeps every digit.
            return dtype.type(int(text))
    return float(text)


def _period(name: str, value: Value) -> tuple[np.datetime64, np.datetime64]:
    """A date stands for the whole of its day, and a month for all its days."""
    text = str(value).strip()
    if re.fullmatch(_MONTH, text):
        month = np.datetime64(text)
        return month.astype("M8[us]"), (month + 1).astype("M8[us]") - np.timedelta64(1, "us")
    if not re.match(r"\d{4}-\d\d-\d\d", text):
        raise DataError(name, f"holds times, and {quote(value)} is not one like 2026-03-01")
    start = text_times(name, pa.array([text]))[0][0].astype("datetime64[us]")
    return start, start + np.timedelta64(0 if ":" in text else 86_400_000_000 - 1, "us")


def _of_text(name: str, cells: pa.Array, condition: Condition) -> Bools:
    """`cells` are distinct. The condition says whether they are times, numbers or names."""
    texts = [normalize("NFC", str(value).strip()) for value in condition.given]
    if not "".join(texts).isascii() and matches(cells, "\ufffd").any():
        raise DataError(name, UNDECODED)
    found, filled = np.zeros(len(cells), bool), ~matches(cells, GAP)
    dated = f"{_DATE}|{_MONTH}" if matches(cells, f"^{_DATE}$")[filled].all() else _DATE
    if filled.any() and all(re.fullmatch(dated, text) for text in texts):
        found[filled] = _of_times(name, cells.filter(filled), condition)
    elif condition.values:
        wanted = pa.array(texts, cells.type)
        found = as_numpy(
            pc.is_in(pc.utf8_normalize(cells, "NFD"), pc.utf8_normalize(wanted, "NFD"))
        )
        if all(isinstance(value, bool) for value in condition.values):
            found = as_numpy(pc.is_in(pc.utf8_lower(cells), pc.utf8_lower(wanted)))
        elif all(re.match(NUMBER, text) for text in texts) and not _are_names(condition):
            numbers = matches(cells, NUMBER) & ~matches(cells, r"^0\d")
            found[numbers] = _of_numbers(name, cells.filter(numbers), condition)
    elif all(re.match(NUMBER, text) for text in texts):
        found[filled] = _of_numbers(name, cells.filter(filled), condition)
    elif all(re.fullmatch(r"\d{4}-\d\d", text) for text in texts):  # Months sort as text does.
        months = as_numpy(pc.utf8_slice_codeunits(cells, 0, 7)).astype(str)
        if not matches(cells, r"^\d{4}-\d\d")[filled].all():
            raise DataError(name, "has cells that do not begin with a month, like 2026-03")
        found = filled & condition.holds(months, lambda value: [str(value).strip()] * 2)
    else:
        raise DataError(
            name, "holds text, so its range must be of numbers, or dates like 2026-03-01"
        )
    return found


def _of_numbers(name: str, cells: pa.Array, condition: Condition) -> Bools:
    values = text_numbers(name, cells, "point") if len(cells) else np.empty(0)
    return _of_values(name, values, condition)


def _of_times(name: str, cells: pa.Array, condition: Condition) -> Bools:
    first, *others = (_of_values(name, times, condition) for times in text_times(name, cells))
    if others and (first != others[0]).any():
        raise DataError(name, TWO_READINGS)
    return first
