"""Cells of text: how they are kept, and how they are read as numbers or flags."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.disk import CHUNK_BYTES, RUN_CELLS, ArrayFile, Budget, read_rows
from app.datasets.errors import EMPTY, STRAY_POINT, quote
from app.datasets.formats import Decimal
from app.datasets.manifest import ColumnFiles, Fault
from app.npy import mapped
from estimators.arrays import Array, Bools
from estimators.errors import DataError

TRUE = ["true", "t", "yes", "y", "1", "1.0"]
FALSE = ["false", "f", "no", "n", "0", "0.0"]

# A parser reads a run of cells, and raises ValueError if any one of them is unfit.
Parser = Callable[[pa.Array], Array]


class TextFile:
    """A column of text being written, in Arrow's layout."""

    def __init__(self, files: ColumnFiles, budget: Budget) -> None:
        self.text, self.offsets = ArrayFile(files.text, budget), ArrayFile(files.offsets, budget)
        self.offsets.append(np.zeros(1, np.int64))

    def append(self, cells: pa.LargeStringArray) -> None:
        offsets = _offsets(cells)
        self.offsets.append(offsets[1:] + (self.text.shape[0] - offsets[0]))
        self.text.append(utf8_bytes(cells))

    def finish(self) -> None:
        self.text.finish()
        self.offsets.finish()

    def discard(self) -> None:
        self.text.discard()
        self.offsets.discard()


def _offsets(cells: pa.Array) -> Array:
    dtype = np.int64 if cells.type == pa.large_string() else np.int32
    return np.frombuffer(cells.buffers()[1], dtype, cells.offset + len(cells) + 1)[cells.offset :]


def utf8_bytes(cells: pa.Array) -> Array:
    """The cells end to end, not copied. A search of these is far quicker than one of each cell."""
    if not len(cells):
        return np.empty(0, np.uint8)
    offsets = _offsets(cells)
    return np.frombuffer(cells.buffers()[2] or b"", np.uint8)[offsets[0] : offsets[-1]]


def is_ascii(cells: pa.Array) -> bool:
    return bool(utf8_bytes(cells).max(initial=0) < 128)


def read_text(files: ColumnFiles, start: int, stop: int) -> Iterator[tuple[int, pa.Array]]:
    """Runs of stored cells, each of bounded size and with the number of its first row."""
    while start < stop:
        offsets = read_rows(files.offsets, start, min(start + RUN_CELLS, stop) + 1)
        offsets = offsets[: max(2, int(np.searchsorted(offsets, offsets[0] + CHUNK_BYTES)))]
        data = pa.py_buffer(read_rows(files.text, offsets[0], offsets[-1]))
        n = len(offsets) - 1
        yield start, pa.LargeStringArray.from_buffers(n, pa.py_buffer(offsets - offsets[0]), data)
        start += n


def stored_text(files: ColumnFiles) -> pa.Array:
    """All the cells, mapped and not copied."""
    offsets = mapped(files.offsets)
    buffers = pa.py_buffer(offsets), pa.py_buffer(mapped(files.text))
    return pa.LargeStringArray.from_buffers(len(offsets) - 1, *buffers)


def fits(parse: Parser, cells: pa.Array) -> bool:
    try:
        parse(cells)
    except ValueError:
        return False
    return True


def first_unfit(parse: Parser, cells: pa.Array) -> int:
    """The first cell that `parse` refuses, by bisection. There must be one."""
    low, high = 0, len(cells)
    while high - low > 1:
        # Arrow is slow to fail on many, and the first cell is the likeliest.
        middle = min((low + high) // 2, 2 * low + 1)
        low, high = (middle, high) if fits(parse, cells[low:middle]) else (low, middle)
    return low


def as_numpy(cells: pa.Array) -> Array:
    """The values of cells, none of which may be null or NaN."""
    if cells.null_count:
        raise ValueError("null")
    values: Array = cells.to_numpy(zero_copy_only=False)
    if values.dtype.kind == "f" and np.isnan(values).any():
        raise ValueError("NaN")
    return values


def matches(cells: pa.Array, pattern: str) -> Bools:
    return as_numpy(pc.match_substring_regex(cells, pattern))


def as_matrix(lists: pa.Array, width: int, parse: Parser) -> Array:
    if (as_numpy(pc.list_value_length(lists)) != width).any():
        raise ValueError("ragged")
    return parse(lists.flatten()).reshape(len(lists), width)


def parse_integers(cells: pa.Array) -> Array:
    """Integers in their one plain spelling, so that the text holds nothing more."""
    values, offsets = as_numpy(cells.cast(pa.int64())), _offsets(cells)
    # Arrow also reads 007, -0 and 0x1F. Each has a 0 for its first digit, as only 0 itself may.
    data, starts = utf8_bytes(cells), offsets[:-1] - offsets[0]
    first_digits = data.take(starts + (data.take(starts) == ord("-")))
    if ((first_digits <= ord("0")) & (np.diff(offsets) > 1)).any():
        raise ValueError("another spelling")
    return values


def parse_floats(cells: pa.Array, decimal: Decimal = "point") -> Array:
    if decimal == "comma":  # A point would then mark thousands, or be a slip: it must not parse.
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    if not is_ascii(cells):
        cells = pc.replace_substring(cells, "−", "-")
    return as_numpy(cells.cast(pa.float64()))


def with_points(cells: pa.Array) -> pa.Array:
    """Decimal commas as points, in those cells that are numbers."""
    return pc.replace_substring_regex(cells, r"^([-+]?\d*),(\d+)$", r"\1.\2")


def parse_grouped(cells: pa.Array, decimal: Decimal) -> Array:
    """With both marks in one number, as in 1,234.5, there is no doubt which is which."""
    cells = _plainly_signed(cells)
    group, point = (".", ",") if decimal == "comma" else (",", ".")
    both = pc.match_substring_regex(cells, rf"^-?[1-9]\d{{0,2}}([{group}]\d{{3}})+[{point}]\d+$")
    return parse_floats(pc.if_else(both, pc.replace_substring(cells, group, ""), cells), decimal)


def _plainly_signed(cells: pa.Array) -> pa.Array:
    """A ledger's (126.34) and 126.34-, and full-width digits. (4) may be a note, (1,2) a pair."""
    if not is_ascii(cells):
        for wide, plain in zip("０１２３４５６７８９．－", "0123456789.-", strict=True):
            cells = pc.replace_substring(cells, wide, plain)
    return pc.replace_substring_regex(cells, r"^\((\d[\d,]*\.\d+)\)$|^(\d[\d,.]*)-$", r"-\1\2")


def parse_flags(cells: pa.Array, true: list[str] = TRUE, false: list[str] = FALSE) -> Array:
    words = pa.array(true + false, cells.type)
    return as_numpy(pc.index_in(pc.ascii_lower(cells), words)) < len(true)


def split_lists(cells: pa.Array) -> pa.Array:
    """The items of lists as JSON, Python and NumPy print them: `[0.2, 0.8]` or `[0.2 0.8]`."""
    # A list parts its items by commas or by spaces, never both: [0,2 0,8] is not four numbers.
    shape = r"^\[\s*[^\s,]+((\s*,\s*[^\s,]+)*|(\s+[^\s,]+)*)\s*\]$"
    if not matches(cells, shape).all():
        raise ValueError("not a list")
    items = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), ",", " ")
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(pc.replace_substring(items, '"', "")))


def spell_lists(lists: pa.Array) -> pa.Array:
    """Lists of numbers or of text, as JSON spells them."""
    items, kind = lists.flatten(), pa.large_string()
    if pa.types.is_dictionary(items.type):
        items = items.dictionary.cast(kind).take(items.indices)
    if pa.types.is_floating(items.type):
        items = items.cast(pa.float64())  # The short spelling of a float32 is another float64.
    texts, nothing = items.cast(kind), pa.scalar("", kind)
    if not (pa.types.is_floating(items.type) or pa.types.is_integer(items.type)):
        mark, escaped = pa.scalar('"', kind), pc.replace_substring_regex(texts, r'["\\]', r"\\\0")
        texts = pc.binary_join_element_wise(mark, escaped, mark, nothing)
    lengths = as_numpy(pc.list_value_length(lists).fill_null(0))
    offsets = np.append(0, np.cumsum(lengths, dtype=np.int64))
    whole = pa.LargeListArray.from_arrays(offsets, texts.fill_null("null"), mask=lists.is_null())
    insides = pc.binary_join(whole, pa.scalar(", ", kind))
    return pc.binary_join_element_wise(pa.scalar("[", kind), insides, pa.scalar("]", kind), nothing)


def spell_matrix(matrix: Array) -> pa.Array:
    matrix = matrix.reshape(len(matrix), -1)
    cells = pa.array(matrix.reshape(-1), from_pandas=True)
    return spell_lists(pa.FixedSizeListArray.from_arrays(cells, matrix.shape[1]))


def parse_lists(cells: pa.Array, width: int) -> Array:
    """The usual forms need no pattern, which would take most of the time."""
    splits = (partial(_split_at, mark=", "), partial(_split_at, mark=","), _split_padded)
    for split in splits:
        with suppress(ValueError):
            as_matrix(split(cells[:16]), width, parse_floats)
            return as_matrix(split(cells), width, parse_floats)
    return as_matrix(split_lists(cells), width, parse_floats)


def _split_at(cells: pa.Array, mark: str) -> pa.Array:
    if not pc.all(pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]"))).as_py():
        raise ValueError("not a list")
    return pc.split_pattern(pc.utf8_slice_codeunits(cells, 1, -1), mark)


def _split_padded(cells: pa.Array) -> pa.Array:
    lists = _split_at(cells, ",")
    return pa.ListArray.from_arrays(lists.offsets, pc.ascii_trim_whitespace(lists.flatten()))


def list_width(cells: pa.Array) -> int | None:
    """How many numbers the first cell lists, if it is such a list."""
    with suppress(ValueError):
        return len(parse_floats(split_lists(cells[:1]).flatten()))
    return None


def parsers(width: int | None, decimal: Decimal) -> list[Parser]:
    """The ways to read a column as numbers, of which the first that fits is taken."""
    if width is not None:
        return [partial(parse_lists, width=width)]
    return [
        parse_integers,
        partial(parse_floats, decimal=decimal),
        partial(parse_grouped, decimal=decimal),
        partial(parse_flags, true=["true", "1"], false=["false", "0"]),
    ]


def not_a_number(row: int, cell: str, decimal: Decimal, width: int | None) -> Fault:
    """Why a cell is not a number, with the likely mend."""
    if width is not None:
        why = f"is not a list of {width} numbers, as the first row's is"
    elif cell.startswith("["):
        why = "is not a list of numbers"
    elif decimal == "comma" and "." in cell:
        why = STRAY_POINT
    elif decimal == "point" and re.fullmatch(r"[-+]?[\d.]*,[\d,.]+([eE][-+]?\d+)?", cell):
        why = (
            "has a comma, which could mark decimals or thousands. For decimal commas, "
            "read the file with decimal=comma; remove thousands separators"
        )
    elif re.search(r"\d", cell):
        why = "is not a plain number. Write it like -1234.5, with no unit, % sign or separator"
    else:
        why = "is not a number"
    return Fault(row=row, message=f"{quote(cell)} {why}" if cell else EMPTY)


class Unfit(Exception):
    """The row and the cell at which the best of several parsers stopped."""


def parse_whole(cells: pa.Array, tried: list[Parser]) -> Array:
    """The cells by the first parser that reads them all."""
    for parse in tried:
        with suppress(ValueError):
            parse(cells[:16])  # Another type fails at once, and Arrow is slow to fail on many.
            return parse(cells)
    row = max(first_unfit(parse, cells) for parse in tried)
    raise Unfit(row, cells[row].as_py())


def text_numbers(name: str, cells: pa.Array, decimal: Decimal) -> Array:
    width = list_width(cells)
    try:
        return parse_whole(cells, parsers(width, decimal))
    except Unfit as stop:
        fault = not_a_number(stop.args[0], stop.args[1], decimal, width)
        raise DataError(name, fault.message, fault.row) from None


def text_flags(name: str, cells: pa.Array) -> Bools:
    try:
        return parse_whole(cells, [parse_flags])
    except Unfit as stop:
        row, cell = stop.args
        message = f"{quote(cell)} is not true, false, 1 or 0" if cell else EMPTY
        raise DataError(name, message, row) from None
