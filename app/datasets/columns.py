"""Write one column of a table, a batch at a time, noting the first cell that is no number."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from app.datasets import text
from app.datasets.disk import ArrayFile, Budget
from app.datasets.errors import EMPTY, NOT_A_NUMBER, quote
from app.datasets.formats import Decimal
from app.datasets.manifest import COLUMN_TYPES, ColumnFiles, Fault, StoredColumn

LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


class TypedWriter:
    """Numbers, flags, timestamps or lists of numbers, from a file that states its types."""

    def __init__(self, name: str, files: ColumnFiles, budget: Budget, list_width: int) -> None:
        self.column = StoredColumn(name=name, type="other", n_rows=0)
        self.file, self.list_width = ArrayFile(files.values, budget), list_width

    def append(self, cells: pa.Array) -> None:
        column = self.column
        start, column.n_rows = column.n_rows, column.n_rows + len(cells)
        if not column.has_values:
            return
        is_list = isinstance(cells.type, LISTS)
        target = _stored_type(cells.type.value_type if is_list else cells.type)
        if target is None:
            column.fault = Fault(row=None, message=f"has the type {quote(cells.type)}, not numbers")
            return
        column.type = COLUMN_TYPES[pa.array([], target).to_numpy(zero_copy_only=False).dtype.kind]
        parse: text.Parser = lambda run: text.as_numpy(run.cast(target))  # noqa: E731
        if is_list:
            column.width = self.list_width
            parse = partial(text.as_matrix, width=column.width, parse=parse)
        if column.fault is None:
            try:
                self.file.append(parse(cells))
                return
            except ValueError:
                row = text.first_unfit(parse, cells)
                column.fault = Fault(row=start + row, message=self._complaint(cells[row]))
        self._append_with_gaps(cells, target)

    def _append_with_gaps(self, cells: pa.Array, target: pa.DataType) -> None:
        """A null becomes NaN. A list of another length is no gap, and spoils the whole column."""
        self.column.by_row, width = False, self.column.width
        if not (types.is_floating(target) or types.is_temporal(target)):
            target = pa.float64()
        with suppress(ValueError, pa.ArrowNotImplementedError):
            parse: text.Parser = lambda run: run.cast(target, safe=False).to_numpy(False)  # noqa: E731
            if width is None:
                values = parse(cells)
            else:
                lists = text.as_matrix(cells.drop_null(), width, parse)
                values = np.full((len(cells), width), np.nan, lists.dtype)
                values[text.as_numpy(cells.is_valid())] = lists
            if self.file.shape[0] and self.file.dtype.kind in "iub":  # Only floats have NaN.
                for earlier in self.file.set_aside():
                    self.file.append(earlier.astype(np.float64))
            self.file.append(values)
            self.column.by_row = True

    def _complaint(self, cell: pa.Scalar) -> str:
        if not cell.is_valid:
            return EMPTY
        if self.column.width is None:
            return NOT_A_NUMBER
        items = cell.values[:20].cast(pa.string()).to_pylist()
        shown = f"[{', '.join(item or 'null' for item in items)}]"
        return f"{quote(shown)} is not a list of {self.column.width} numbers"

    def finish(self) -> StoredColumn:
        if self.column.has_values:
            self.file.finish()
        else:
            self.file.discard()
        return self.column


class TextWriter:
    """Text, with its values by the first parser that fits every cell so far. No sample of rows
    decides the type: at an unfit cell, the next parser starts again from the top.
    """

    def __init__(self, name: str, files: ColumnFiles, budget: Budget, decimal: Decimal) -> None:
        self.column = StoredColumn(name=name, type="text", n_rows=0, constant=True)
        self.files, self.decimal = files, decimal
        self.text, self.values = text.TextFile(files, budget), ArrayFile(files.values, budget)
        self.parsers = text.parsers(None, decimal)
        self.first: pa.Scalar | None = None
        self.width: int | None = None
        self.furthest = (-1, "")  # The row and the cell at which the best parser stopped.

    def append(self, cells: pa.Array) -> None:
        column = self.column
        start, column.n_rows = column.n_rows, column.n_rows + len(cells)
        if column.fault or not len(cells):
            return
        try:
            cells = _as_text(cells)
        except pa.ArrowInvalid:
            column.fault = Fault(row=None, message="holds bytes that are not UTF-8 text")
            return
        if self.first is None:
            self.first, self.width = cells[0], text.list_width(cells)
            self.parsers = text.parsers(self.width, self.decimal)
        column.constant = column.constant and pc.all(pc.equal(cells, self.first)).as_py()
        fits = not self.parsers or self._parse([(start, cells)])
        if not column.has_text and self.width is None:
            if fits:
                return  # The text of integers holds nothing more, and can be spelled again.
            for integers in self.values.set_aside():
                self.text.append(pa.array(integers).cast(pa.large_string()))
        column.has_text = True
        self.text.append(cells)
        if not fits:
            self._parse_again()

    def _parse(self, runs: Iterable[tuple[int, pa.Array]]) -> bool:
        """Whether the parser whose turn it is reads them all."""
        for start, cells in runs:
            try:
                self.values.append(text.parse_whole(cells, self.parsers[:1]))
            except text.Unfit as stop:
                self.furthest = max(self.furthest, (start + stop.args[0], stop.args[1]))
                return False
        return True

    def _parse_again(self) -> None:
        self.text.finish()
        while True:
            self.values.clear()
            # One that refuses this cell too can get no further, so a late gap costs no new pass.
            cell = pa.array([self.furthest[1]], pa.large_string())
            self.parsers = [parse for parse in self.parsers[1:] if text.fits(parse, cell)]
            if not self.parsers or self._parse(text.read_text(self.files, 0, self.column.n_rows)):
                return

    def finish(self) -> StoredColumn:
        column = self.column
        if column.fault:
            column.type, column.has_text, column.constant = "other", False, False
        elif self.parsers:
            column.type, column.width = COLUMN_TYPES[self.values.dtype.kind], self.width
            column.has_text = column.type == "float"
        else:
            column.fault = text.not_a_number(*self.furthest, self.decimal, self.width)
            column.by_row = True
        for file, kept in ((self.text, column.has_text), (self.values, column.has_values)):
            if kept:
                file.finish()
            else:
                file.discard()
        return column


def _as_text(cells: pa.Array) -> pa.Array:
    """Without outer spaces, and with an empty cell for each null."""
    if isinstance(cells.type, LISTS):
        cells = text.spell_lists(cells)
    if types.is_fixed_size_binary(cells.type):
        cells = pa.array([cell and cell.hex() for cell in cells.to_pylist()], pa.large_string())
    cells = cells.cast(pa.large_string())
    if cells.null_count:  # Filling and trimming copy every cell, even if they change none.
        cells = cells.fill_null("")
    if not text.is_ascii(cells):
        cells.validate(full=True)  # Parquet's reader lets through strings that are not UTF-8.
    elif text.utf8_bytes(cells).min(initial=127) > ord(" "):
        return cells
    return pc.utf8_trim_whitespace(cells)


def _stored_type(type: pa.DataType) -> pa.DataType | None:
    if types.is_float16(type):
        return pa.float32()
    if types.is_decimal(type) or types.is_null(type):
        return pa.float64()
    if types.is_duration(type) or types.is_time64(type):
        return pa.int64()
    if types.is_time32(type):
        return pa.int32()
    tests = (types.is_integer, types.is_floating, types.is_boolean, types.is_timestamp)
    return type if types.is_date(type) or any(test(type) for test in tests) else None
