"""CSV and TSV, read by DuckDB with every cell as text."""

import re
from collections.abc import Iterator
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.errors import AS_IS, check_width, quote, unreadable
from app.datasets.formats import FileKind
from app.datasets.grid import HEADER_ROWS, UNEVEN, under_header
from app.datasets.lines import BATCH_BYTES, BATCH_ROWS
from app.datasets.text import utf8_bytes

# Left to choose what marks a comment, DuckDB drops rows without a word; left to read the header,
# it renames a column whose name comes twice.
OPTIONS = """header = false, all_varchar = true, comment = '', quote = $quote, escape = $escape,
    compression = 'none', buffer_size = 8388608, skip = $skip"""
SNIFF = f"""SELECT "Delimiter", len("Columns") FROM sniff_csv($path, {OPTIONS},
    ignore_errors = true{{}})"""
# DuckDB forgives extra cells that are null. So here no cell is null but those that a line lacks,
# and `under_header` counts them.
READ = f"""FROM read_csv($path, {OPTIONS}, auto_detect = false, hive_partitioning = false,
    delim = $delimiter, columns = $columns, null_padding = $pad, parallel = false,
    nullstr = $null, allow_quoted_nulls = false)"""
# Excel's own first line; and lines of one cell, above one that has a name before a delimiter.
SEP_LINE = re.compile(rb'"?sep=([ -~\t])"?\1*\n')
TITLES = re.compile(rb'(?:[^,;\t|"\n]*\n)++(?=[^\n]*?[A-Za-z][^\n]*?[,;\t|])')
# DuckDB keeps all that it has read of a file until it meets its memory limit.
KEPT_BYTES = 768_000_000
QUOTES = {"doubled": ('"', '"'), "backslash": ('"', "\\"), "none": ("", "")}
BAD_QUOTE = (
    'Look for a quote (") that is not closed. If the file writes a quote in a cell as \\", read it '
    "with quotes=backslash; if it never puts cells in quotes, with quotes=none."
)


def read_csv(db: duckdb.DuckDBPyConnection, path: Path, kind: FileKind) -> Iterator[pa.RecordBatch]:
    try:
        for batch in under_header(_lines(db, path, kind)):
            if not kind.as_is:
                _refuse_swallowed_rows(batch)
            yield batch
    except (duckdb.InvalidInputException, OSError) as error:
        line = re.search(r"Line: (\d+)", str(error))
        place = f"Line {line[1]}" if line else "The file"
        if "Expected Number of Columns" in str(error):
            raise unreadable(f"{place} has more cells than the first. {UNEVEN}") from error
        if re.search("sniffing|unterminated quote|state machine", str(error)):
            raise unreadable(f"{place} cannot be cut into cells. {BAD_QUOTE}") from error
        raise


def _lines(db: duckdb.DuckDBPyConnection, path: Path, kind: FileKind) -> Iterator[pa.RecordBatch]:
    with path.open("rb") as file:
        sample = file.read(1 << 20)
    head = sample[: 1 << 14]
    stated, titles = SEP_LINE.match(head), TITLES.match(head)
    mark, escape = QUOTES[kind.quotes]
    skip = kind.skip_rows or (1 if stated else titles[0].count(b"\n") if titles else 0)
    source = {"path": str(path), "skip": skip, "quote": mark, "escape": escape}
    known = stated[1].decode() if stated else "\t" if kind.format == "tsv" else None
    query = SNIFF.format(", delim = $delimiter" if known else "")
    given = {"delimiter": known} if known else {}
    [(delimiter, width)] = db.execute(query, source | given).fetchall()
    check_width(width)
    row_bytes = max(map(len, sample.split(b"\n"))) + 1
    # Beyond that it needs a few vectors, each of 2,048 rows, with 16 bytes more for each cell.
    db.execute(f"SET memory_limit = '{KEPT_BYTES + 4 * 2048 * (row_bytes + 16 * width)}B'")
    # In a table of one column, a blank line is an empty cell, and no line is cut.
    pad = width > 1
    columns = {str(index): "VARCHAR" for index in range(width + pad)}
    layout = {"delimiter": delimiter if pad else "\x1f", "pad": pad, "null": "\n" if pad else ""}
    lines = db.sql(READ, params=source | layout | {"columns": columns})
    for batch in lines.to_arrow_reader(min(BATCH_ROWS, BATCH_BYTES // row_bytes + HEADER_ROWS)):
        yield batch if pad else _one_column(batch.column(0).fill_null(""), skip)
        skip += len(batch)


def _one_column(cells: pa.Array, lines_above: int) -> pa.RecordBatch:
    """The first line was not cut. If another could be, the table is not of one column."""
    row = pc.match_substring_regex(cells, r"^[^\[]*(\pL.*[,;\t|]|[;\t|]|,.*,)").index(True).as_py()
    if row >= 0:
        line = lines_above + row
        raise unreadable(
            f"Line {line + 1}, {quote(cells[row].as_py())}, seems to have several cells, but the "
            f"table has one column. If this is the header, read the file with skip_rows={line}. "
            f"A TSV file is cut at tabs alone. {BAD_QUOTE}"
        )
    return pa.record_batch([cells], ["0"])


def _refuse_swallowed_rows(batch: pa.RecordBatch) -> None:
    """Many TSV files quote nothing. Two stray quotes then make one cell of the rows between."""
    for cells in batch.columns:
        if ord("\t") not in utf8_bytes(cells):
            continue
        tabs, ends = (pc.count_substring(cells, mark).fill_null(0).to_numpy() for mark in "\t\n")
        if (rows := (ends > 0) & (tabs == ends * (batch.num_columns - 1))).any():
            raise unreadable(
                f"A cell in quotes, {quote(cells[rows.argmax()].as_py())}, seems to hold whole "
                f"rows. If the file never puts cells in quotes, read it with quotes=none. {AS_IS}."
            )
