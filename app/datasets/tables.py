"""Files of rows and columns, streamed as Arrow batches into one writer for each column."""

import mmap
from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path

import pyarrow as pa

from app.datasets.disk import Budget
from app.datasets.errors import check_width
from app.datasets.formats import SHEETS, FileKind
from app.datasets.layouts import ColumnWriter
from app.datasets.manifest import MAX_NAME_LENGTH, ColumnFiles, StoredColumn
from app.datasets.rllib import holds_batches, read_batches
from app.datasets.thousands import flag_thousands
from app.datasets.vowpal import read_vowpal
from app.datasets.workbook import read_workbook
from estimators.runner import map_chunks

BATCH_ROWS = 1 << 16
BATCH_CELLS = 1 << 21
BATCHES_AHEAD = 2
DUCKDB_SETTINGS: dict[str, str | bool | int | float | list[str]] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "threads": 1,
}

# A column's name, and how many before it have that name too.
Key = tuple[str, int]


def read_table(path: Path, kind: FileKind, scratch: Path, budget: Budget) -> list[StoredColumn]:
    decimal = kind.decimal if kind.format in SHEETS else "point"
    writers: dict[Key, ColumnWriter] = {}

    def writer_of(key: Key) -> ColumnWriter:
        if key not in writers:
            check_width(len(writers) + 1)
            files = ColumnFiles(budget.directory, len(writers))
            writers[key] = ColumnWriter(key[0], files, budget, decimal)
        return writers[key]

    _write(_ahead(_batches(path, kind, scratch, budget), kind), writer_of, replace(budget))
    if outgrown := {key: writer for key, writer in writers.items() if writer.outgrown}:
        for writer in outgrown.values():
            writer.outgrown = False
        _write(_batches(path, kind, scratch, budget), outgrown.get, replace(budget))
    columns = [writer.finish() for writer in writers.values()]
    if kind.format in SHEETS and not kind.as_is:
        flag_thousands(budget.directory, columns)
    return columns


def _write(
    batches: Iterator[pa.RecordBatch], writer_of: Callable[[Key], ColumnWriter | None], work: Budget
) -> None:
    for batch in batches:
        seen: Counter[str] = Counter()
        appends = []
        for name, cells in _flatten(batch.schema.names, batch.columns):
            if writer := writer_of((name, seen[name])):
                # A column that has a fault takes no room, but its empty cells still take time.
                work.spend(len(cells))
                appends.append(partial(writer.append, cells))
            seen[name] += 1
        map_chunks(call, appends)


def _ahead(batches: Iterator[pa.RecordBatch], kind: FileKind) -> Iterator[pa.RecordBatch]:
    """Cutting text into cells takes as long as storing them, so the two go side by side."""
    if kind.format not in ("csv", "tsv", "jsonl", "json"):
        yield from batches
        return
    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, batches, None) for _ in range(BATCHES_AHEAD))
        while (batch := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, batches, None))
            yield batch


def _flatten(names: list[str], columns: list[pa.Array]) -> Iterator[tuple[str, pa.Array]]:
    """Plain columns, with each field of a struct as a column `outer.inner`."""
    for name, cells in zip(names, columns, strict=True):
        if isinstance(cells, pa.ExtensionArray):
            cells = cells.storage
        if isinstance(cells, pa.DictionaryArray):
            cells = _decoded(cells)
        if isinstance(cells, pa.StructArray):
            yield from _flatten([f"{name}.{field.name}" for field in cells.type], cells.flatten())
        else:
            yield name[:MAX_NAME_LENGTH], cells


def _decoded(cells: pa.DictionaryArray) -> pa.Array:
    """`take` keeps a null, where a conversion to NumPy would make it one of the labels."""
    labels = cells.dictionary
    # Polars writes its categories as views, of which Arrow cannot take.
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return labels.cast(plain.get(labels.type, labels.type)).take(cells.indices)


def _batches(path: Path, kind: FileKind, scratch: Path, budget: Budget) -> Iterator[pa.RecordBatch]:
    if kind.format == "parquet":
        return _read_parquet(path)
    if kind.format in ("arrow", "feather"):
        return _read_arrow(path, stream=kind.format == "arrow")
    if kind.format == "xlsx":
        return read_workbook(path, kind, budget)
    if kind.format in ("vw", "dsjson"):
        return read_vowpal(path, dsjson=kind.format == "dsjson")
    if kind.format in ("json", "jsonl") and holds_batches(path):
        return read_batches(path)
    return _read_text(path, kind, scratch)


def _batch_rows(n_rows: int, n_cells: int) -> int:
    return min(BATCH_ROWS, BATCH_CELLS * n_rows // max(n_cells, 1) + 1)


def _read_parquet(path: Path) -> Iterator[pa.RecordBatch]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(
        path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
    ) as file:
        meta = file.metadata
        check_width(meta.num_columns)
        for group in range(meta.num_row_groups):
            about = meta.row_group(group)
            cells = sum(about.column(index).num_values for index in range(meta.num_columns))
            rows = _batch_rows(about.num_rows, cells)
            yield from file.iter_batches(rows, row_groups=[group], use_threads=False)


def _read_arrow(path: Path, stream: bool) -> Iterator[pa.RecordBatch]:
    """One batch may be the whole table, so the file is mapped and its pages are let go in turn."""
    with path.open("rb") as file:
        pages = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    if stream:
        batches = pa.ipc.open_stream(pa.py_buffer(pages))
    else:
        reader = pa.ipc.open_file(pa.py_buffer(pages))
        batches = map(reader.get_batch, range(reader.num_record_batches))
    for batch in batches:
        batch.validate(full=True)  # Arrow takes a file's offsets on trust.
        rows = _batch_rows(batch.num_rows, batch.get_total_buffer_size() // 8)
        for start in range(0, batch.num_rows if batch.num_columns else 0, rows):
            yield batch[start : start + rows]
            if hasattr(pages, "madvise"):  # Windows has none.
                pages.madvise(mmap.MADV_DONTNEED)


def _read_text(path: Path, kind: FileKind, scratch: Path) -> Iterator[pa.RecordBatch]:
    import duckdb

    from app.datasets.delimited import read_csv
    from app.datasets.records import read_json

    with duckdb.connect(config=DUCKDB_SETTINGS | {"temp_directory": str(scratch / "spill")}) as db:
        db.execute("SET enable_progress_bar = false")
        # Left to fill a large buffer, it reads in bursts, and `_ahead` then overlaps little.
        db.execute("SET streaming_buffer_size = '256kB'")
        try:
            if kind.format in SHEETS:
                yield from read_csv(db, path, kind)
            else:
                yield from read_json(db, path, lines=kind.format == "jsonl")
        except duckdb.OutOfMemoryException as error:
            raise MemoryError from error
