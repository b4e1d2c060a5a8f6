"""From the cells of a CSV file or a sheet to a table: the header, and the rows under it."""

from collections.abc import Iterable, Iterator
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.errors import quote, unreadable

# The header is looked for in so many rows, which the first batch must hold.
HEADER_ROWS = 50
UNEVEN = (
    "Put quotes round a cell that holds the delimiter, such as 1,250. Remove notes under the "
    "table, and pass over lines above the header with skip_rows=N. If every row ends with the "
    "delimiter, end the header with it too. In R, set row.names = FALSE."
)


def under_header(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The rows that are not blank, with the header's names. A null is a cell that a line lacks."""
    names: list[str] = []
    above = 0
    for batch in batches:
        if not names:
            names, batch = _split_header(batch)
        batch = _without_blank_rows(batch)
        _require_width(batch, len(names), above)
        above += len(batch)
        yield batch.select(range(len(names))).rename_columns(names)


def _split_header(batch: pa.RecordBatch) -> tuple[list[str], pa.RecordBatch]:
    """A spreadsheet pads a title with delimiters, so the header is the first row half filled."""
    filled = np.sum([_filled(x).to_numpy(False) for x in batch[:HEADER_ROWS].columns], axis=0)
    row = int((2 * filled >= filled.max()).argmax())
    return _line(batch, row), batch[row + 1 :]


def _line(batch: pa.RecordBatch, row: int) -> list[str]:
    return [cell.as_py() for cells in batch.columns if (cell := cells[row]).is_valid]


def _filled(cells: pa.Array) -> pa.Array:
    text = pc.and_(pc.not_equal(cells, ""), pc.invert(pc.utf8_is_space(cells)))
    return text.fill_null(False)


def _without_blank_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    # In a table of one column, a blank row cannot be told from an empty cell.
    if batch.num_columns == 1 or pc.all(_filled(batch.column(0))).as_py():
        return batch
    return batch.filter(reduce(pc.or_, map(_filled, batch.columns)))


def _require_width(batch: pa.RecordBatch, width: int, above: int) -> None:
    """With a cell too few or too many, even an empty one, the others may have shifted."""
    uneven = reduce(
        pc.or_,
        [cells.is_valid() for cells in batch.columns[width:]],
        batch.column(width - 1).is_null(),
    )
    if (row := uneven.index(True).as_py()) >= 0:
        cells = _line(batch, row)
        raise unreadable(
            f"Row {above + row + 1} of the data, {quote(' | '.join(cells))}, has "
            f"{'more' if len(cells) > width else 'fewer'} cells than the header's {width}. {UNEVEN}"
        )
