"""In a file with decimal commas, 1.234 is likelier to mean a thousand than one and a bit."""

from pathlib import Path

import pyarrow.compute as pc

from app.datasets.errors import AS_IS, quote
from app.datasets.manifest import ColumnFiles, Fault, StoredColumn
from app.datasets.text import read_text

SAMPLE_ROWS = 1000
# A comma that cannot mark thousands, and a number whose point can.
DECIMAL_COMMA = r"^-?(0,\d+|\d+,(\d{1,2}|\d{4,}))$"
GROUPED = r"^[-(]?(0|[1-9]\d{0,2}(\.\d{3})?)?[-)]?$"


def flag_thousands(directory: Path, columns: list[StoredColumn]) -> None:
    """Give a fault to each column whose every point could be a thousands separator."""
    table = [(column, ColumnFiles(directory, index)) for index, column in enumerate(columns)]
    texts = [(column, files) for column, files in table if column.has_text]
    witness = next((c for c, files in texts if c.fault and _has_decimal_commas(c, files)), None)
    if witness is None:
        return
    for column, files in texts:
        if (column.type == "float" or column.by_row) and (point := _first_doubtful(column, files)):
            row, cell = point
            message = (
                f"{quote(cell)} may have a thousands separator, as {quote(witness.name)} has "
                f"decimal commas. Use one decimal mark in the file, and no separators. {AS_IS}"
            )
            column.type, column.fault = "text", Fault(row=row, message=message)
            column.by_row = False
            files.values.unlink(missing_ok=True)


def _has_decimal_commas(column: StoredColumn, files: ColumnFiles) -> bool:
    return any(
        pc.all(pc.match_substring_regex(cells, r"^-?[\d,]*$")).as_py()
        and pc.any(pc.match_substring_regex(cells, DECIMAL_COMMA)).as_py()
        for _, cells in read_text(files, 0, min(SAMPLE_ROWS, column.n_rows))
    )


def _first_doubtful(column: StoredColumn, files: ColumnFiles) -> tuple[int, str] | None:
    first = None
    for start, cells in read_text(files, 0, column.n_rows):
        if not pc.all(pc.match_substring_regex(cells, GROUPED)).as_py():
            return None
        if first is None and (row := pc.match_substring(cells, ".").index(True).as_py()) >= 0:
            first = start + row, cells[row].as_py()
    return first
