"""What the readers share that take a file line by line."""

import json
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from app.datasets.errors import too_large, unreadable

BATCH_ROWS = 1 << 15
BATCH_BYTES = 1 << 25
MAX_LINE_BYTES = 1 << 28


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    with path.open("rb") as file:
        for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES), b""), 1):
            if len(line) == MAX_LINE_BYTES:
                raise too_large(f"Line {number} is longer than {MAX_LINE_BYTES >> 20} MiB.")
            yield number, line.decode().strip()


def json_lines(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in numbered_lines(path):
        try:
            record = json.loads(line or "{}")
        except ValueError:
            record = None
        if not isinstance(record, dict):
            raise unreadable(f"Line {number} is not a JSON object. The file may be cut short.")
        if record:
            yield number, record


def as_text(cells: Iterable[object]) -> pa.Array:
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.large_string())


def in_batches(names: Sequence[str], rows: Iterator[Sequence[object]]) -> Iterator[pa.RecordBatch]:
    while run := list(islice(rows, BATCH_ROWS)):
        yield pa.record_batch(list(map(as_text, zip(*run, strict=True))), list(names))
