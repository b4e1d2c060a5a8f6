"""JSON and JSON Lines, read by DuckDB with every value as text.

Left to infer types, DuckDB would go by a sample, and later round or refuse what does not fit.
"""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.errors import check_width, quote, too_large, unreadable
from app.datasets.lines import BATCH_BYTES, BATCH_ROWS, as_text

BATCH_CELLS = 1 << 20
# Keys inside objects are taken from this many records, and dropped if they are too many to be
# anything but data.
NESTED_SAMPLE = 1000
MAX_NESTED_KEYS = 500
MAX_RECORD_BYTES = 1 << 24
# A file that is one object is held in memory whole.
MAX_OBJECT_BYTES = 1 << 29
RECORDS = f"""read_json_objects($path, format = 'auto', compression = 'uncompressed',
    hive_partitioning = false, maximum_object_size = {MAX_RECORD_BYTES})"""

Keys = tuple[str, ...]


def read_json(db: duckdb.DuckDBPyConnection, path: Path, lines: bool) -> Iterator[pa.RecordBatch]:
    """One row a record. A key inside an object also gives a column, named `outer.inner`."""
    source = {"path": str(path)}
    first, last = _ends(path)
    # DuckDB reads an array that stops between two records as if it were whole.
    if first == b"[" and last != b"]":
        raise unreadable("The JSON array does not end with ]. The file may be cut short.")
    if first == b"{" and not lines and _is_one_value(db, source):
        yield from _columns_of_object(path)
        return
    keys, n_records, alike = _outer_keys(db, source)
    if not keys:
        return
    keys += (inner := _inner_keys(db, source, sorted(set(keys))))
    check_width(len(keys))
    query = f"SELECT json_extract_string(json, $wanted) FROM {RECORDS}"
    # Each pointer searches the record's keys, which in a wide one takes most of the time.
    wanted = "$.*" if alike and not inner else [_pointer(key) for key in keys]
    names = [".".join(key) for key in keys]
    fitting = min(BATCH_CELLS // len(keys), BATCH_BYTES * n_records // path.stat().st_size)
    rows = min(BATCH_ROWS, fitting + 1)
    for batch in db.sql(query, params=source | {"wanted": wanted}).to_arrow_reader(rows):
        cells = batch.column(0).flatten()
        columns = [cells[index :: len(keys)] for index in range(len(keys))]
        yield pa.RecordBatch.from_arrays(columns, names)


def _ends(path: Path, glance: int = 1 << 16) -> tuple[bytes, bytes]:
    """The first and the last character that are not spaces."""
    with path.open("rb") as file:
        head = file.read(glance)
        file.seek(max(0, path.stat().st_size - glance))
        return head.lstrip()[:1], file.read().rstrip()[-1:]


def _is_one_value(db: duckdb.DuckDBPyConnection, source: dict[str, str]) -> bool:
    """Spark, for one, names a file of many records .json."""
    try:
        return len(db.execute(f"SELECT json IS NULL FROM {RECORDS} LIMIT 2", source).fetchall()) < 2
    except duckdb.InvalidInputException as error:
        return "maximum_object_size" in str(error)


def _pointer(keys: Keys) -> str:
    return "".join("/" + key.replace("~", "~0").replace("/", "~1") for key in keys)


def _outer_keys(
    db: duckdb.DuckDBPyConnection, source: dict[str, str]
) -> tuple[list[Keys], int, bool]:
    """Every key of every record, the number of records, and whether each has just these keys in
    this order. One that a record holds twice comes twice, and is ambiguous.
    """
    query = f"""SELECT CASE WHEN json LIKE '{{%' THEN json_keys(json) END FROM {RECORDS}"""
    keys: Counter[str] = Counter()
    row, n_cells, shapes = 0, 0, set[str]()
    for batch in db.sql(query, params=source).to_arrow_reader(BATCH_ROWS):
        lists = batch.column(0)
        if lists.null_count:
            row += lists.is_null().index(True).as_py()
            raise unreadable(
                f"Record {row + 1} is not a JSON object. Send one object for each logged step."
            )
        row += len(lists)
        joined = pc.binary_join(lists, "\0").dictionary_encode()
        for shape in joined.dictionary.to_pylist():
            keys |= Counter(shape.split("\0") if shape else [])
            check_width(len(keys))
        n_cells += len(lists.flatten())
        if len(shapes) < 2:
            shapes.update(joined.dictionary[:2].to_pylist())
    # The count rules out a key that comes twice, or that holds the mark that joins them.
    alike = len(shapes) == 1 and n_cells == row * len(keys) == row * keys.total()
    return [(key,) for key in keys.elements()], row, alike


def _inner_keys(
    db: duckdb.DuckDBPyConnection, source: dict[str, str], outer: list[Keys]
) -> list[Keys]:
    query = (
        f"SELECT DISTINCT json_keys(json, $pointers) FROM (FROM {RECORDS} LIMIT {NESTED_SAMPLE})"
    )
    inner: dict[Keys, set[str]] = {key: set() for key in outer}
    for (shape,) in db.execute(query, source | {"pointers": list(map(_pointer, outer))}).fetchall():
        for found, names in zip(inner.values(), shape, strict=True):
            found.update(names or ())
    return [
        (*key, name)
        for key, names in inner.items()
        if len(names) <= MAX_NESTED_KEYS
        for name in sorted(names)
    ]


def _columns_of_object(path: Path) -> Iterator[pa.RecordBatch]:
    """A file that is one object of arrays, like a request's `data`: each value is a column.

    Python's own reader takes a quarter of the memory that DuckDB does for one large value.
    """
    if path.stat().st_size > MAX_OBJECT_BYTES:
        raise too_large(
            f"A file that is one JSON object may have {MAX_OBJECT_BYTES >> 20} MiB. "
            "Send one record for each step, Parquet or an .npz."
        )
    members = json.loads(path.read_text(encoding="utf-8"), object_pairs_hook=_without_repeats)
    check_width(len(members))
    columns = {key: value if isinstance(value, list) else [value] for key, value in members.items()}
    nested = [key for key, cells in columns.items() if cells and isinstance(cells[0], dict)]
    if nested and all(len(cells) < 2 or key in nested for key, cells in columns.items()):
        raise unreadable(
            f"The file is one object, with more objects under {quote(nested[0])}. "
            "Send an array of records (pandas: orient='records') or an object of arrays."
        )
    for name, cells in columns.items():
        for start in range(0, len(cells) or 1, BATCH_ROWS):
            yield pa.record_batch([as_text(cells[start : start + BATCH_ROWS])], [name])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common()[0][0]
        raise unreadable(f"The key {quote(key)} comes twice.")
    return members
