"""Excel workbooks, read by calamine. Each cell goes on as text, as it would in a CSV file."""

import datetime as dt
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
from python_calamine import (
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from app.datasets.disk import Budget
from app.datasets.errors import check_width, quote, unreadable
from app.datasets.formats import FileKind
from app.datasets.grid import HEADER_ROWS, under_header

BATCH_CELLS = 1 << 18
# Excel keeps fifteen digits.
MAX_EXACT = 1e15


def read_workbook(path: Path, kind: FileKind, budget: Budget) -> Iterator[pa.RecordBatch]:
    with zipfile.ZipFile(path) as archive:
        budget.require(sum(member.file_size for member in archive.infolist()))
    with path.open("rb") as file:
        sheet = _choose(CalamineWorkbook.from_filelike(file), kind.sheet)
    check_width(sheet.width)
    return under_header(_rows(sheet, kind))


def _choose(book: CalamineWorkbook, name: str | None) -> CalamineSheet:
    if name in book.sheet_names:
        return book.get_sheet_by_name(name, load_merged_cells=False)
    shown = [
        book.get_sheet_by_name(about.name, load_merged_cells=False)
        for about in book.sheets_metadata
        if (about.typ, about.visible) == (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
    ]
    tables = [sheet for sheet in shown if min(sheet.height, sheet.width) > 1] or shown[:1]
    if name is None and len(tables) == 1:
        return tables[0]
    problem = "has several tables" if name is None else f"has no sheet {quote(name)}"
    listed = ", ".join(quote(sheet.name) for sheet in (shown if name else tables)[:20])
    raise unreadable(f"The workbook {problem}. Choose one of {listed} with sheet=NAME.")


def _rows(sheet: CalamineSheet, kind: FileKind) -> Iterator[pa.RecordBatch]:
    if not sheet.height:
        return
    mark = "," if kind.decimal == "comma" else "."
    rows = islice(sheet.iter_rows(preserve_errors=True), kind.skip_rows, None)
    while run := list(islice(rows, BATCH_CELLS // sheet.width + HEADER_ROWS)):
        columns = [[_text(cell, mark) for cell in cells] for cells in zip(*run, strict=True)]
        yield pa.record_batch(columns, list(map(str, range(len(columns)))))


def _text(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, dt.timedelta):
        cell = cell.total_seconds()
    if isinstance(cell, float):
        if abs(cell) >= MAX_EXACT:  # In this form, the checks know it for an id that lost digits.
            return np.format_float_scientific(cell, trim="-").replace(".", decimal_mark)
        return repr(cell).removesuffix(".0").replace(".", decimal_mark)
    return cell.value if isinstance(cell, CellError) else str(cell)
