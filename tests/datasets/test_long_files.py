"""Files of many batches: a late cell can change a column's type, and memory stays bounded."""

import itertools
import json
import math

import duckdb
import pyarrow as pa
import pytest

from app.datasets import delimited, records, tables
from app.datasets.convert import import_file
from app.datasets.formats import FileKind
from app.datasets.tables import DUCKDB_SETTINGS
from estimators import DataError

N = 20


@pytest.fixture
def column(load, monkeypatch):
    """A dataset whose column x has these cells, read four rows at a time."""
    monkeypatch.setattr(delimited, "BATCH_ROWS", 4)
    return lambda cells: load("x;y\n" + "".join(f"{cell};1\n" for cell in cells), as_is=True)


@pytest.mark.parametrize(
    ("early", "late", "type", "numbers"),
    [
        ("-7", "8", "integer", [-7, 8]),
        ("-7", "0.5", "float", [-7, 0.5]),
        ("-7", "08", "float", [-7, 8]),
        ("-7", "1,234.5", "float", [-7, 1234.5]),
        ("0.50", "(1.5)", "float", [0.5, -1.5]),
        ("1", "false", "boolean", [1, 0]),
        ("[1, 2]", "[3,4]", "float", [[1, 2], [3, 4]]),
        ("[1,2]", "[ 3 , 4]", "float", [[1, 2], [3, 4]]),
        ("[1, 2]", "[3 4]", "float", [[1, 2], [3, 4]]),
    ],
)
def test_a_late_cell_decides_the_type_of_those_above(column, early, late, type, numbers):
    dataset = column(cells := [early] * N + [late] * N)
    assert dataset.describe("x").type == type
    assert dataset.numbers("x").tolist() == [numbers[0]] * N + [numbers[1]] * N
    assert dataset.cells("x").text().to_pylist() == cells or type == "boolean"
    assert [column.constant for column in dataset.manifest.columns] == [False, True]
    assert {path.suffix for path in dataset.path.iterdir()} == {".npy", ".json"}


@pytest.mark.parametrize(
    ("runs", "unfit"),
    [(["7", ""], 1), (["7", "0.5", "a"], 2), (["7", "true"], 1), (["1", "true", "0.5"], 2)],
)
def test_the_fault_is_where_the_best_reading_stops(column, runs, unfit):
    dataset = column(cells := [cell for cell in runs for _ in range(N)])
    with pytest.raises(DataError) as caught:
        dataset.numbers("x")
    assert caught.value.row == unfit * N
    assert dataset.cells("x").text().to_pylist() == cells


@pytest.mark.parametrize("suffix", [".parquet", ".arrows", ".jsonl"])
def test_late_lists_of_another_length_keep_those_above(load, monkeypatch, suffix):
    monkeypatch.setattr(tables, "BATCH_ROWS", 2)
    monkeypatch.setattr(records, "BATCH_ROWS", 2)
    columns = {
        "empty": [[], [], [1], [2, 3]],
        "absent": [None, None, [1], [2, 3]],
        "gaps": [[2**60 + 1, None], None, [1, 2], [3]],
        "even": [[1, 2], [3, 4], None, []],
    }
    dataset = load(columns, suffix)
    for name, lists in columns.items():
        cells = dataset.cells(name).text().to_pylist()
        assert [json.loads(cell or "null") for cell in cells] == lists


@pytest.mark.parametrize(
    "cells",
    [
        [None, [], [2**60 + 1, 2], [1, None]],
        [None, [], [0.1, 2.0], [math.nan, None]],
        [None, [True], [True, False]],
    ],
)
def test_what_is_stored_of_lists_does_not_depend_on_the_batches(load, monkeypatch, cells):
    kind = pa.array(cells).type
    columns = {str(rows): pa.array(rows, kind) for rows in itertools.product(cells, repeat=3)}

    def stored(batch_rows):
        monkeypatch.setattr(tables, "BATCH_ROWS", batch_rows)
        dataset = load(columns, ".arrows")
        files = (path for path in dataset.path.iterdir() if path.name != "manifest.json")
        return dataset.manifest.columns, {path.name: path.read_bytes() for path in files}

    assert stored(1) == stored(3)


@pytest.mark.parametrize("end", [b"\r\n", b"\xff\n", "\ufeff\n".encode()])
def test_a_file_is_plain_only_if_all_of_it_is(load, end):
    dataset = load(b"x,y\n" + (b"1," + b"a" * 1000 + b"\n") * 300 + b"2,b" + end + b"3,c\n")
    assert dataset.numbers("x")[-2:].tolist() == [2, 3]
    assert dataset.cells("y").text()[-2].as_py() == ("b\ufffd" if end[0] == 255 else "b")


@pytest.mark.parametrize("name", ["log[1].csv", "day=1/log.csv", "it's ~a\\b.csv"])
def test_a_path_that_is_read_in_place_is_only_a_name(tmp_path, name):
    (tmp_path / "day=1").mkdir()
    (tmp_path / "log1.csv").write_text("x\n1\n")
    (tmp_path / name).write_text("x\n3\n\n4\n")
    dataset = import_file(tmp_path / name, tmp_path / "out")
    assert (dataset.names, dataset.cells("x").text().to_pylist()) == (["x"], ["3", "", "4"])


@pytest.mark.parametrize("row_bytes", [200, 2500])
def test_the_csv_reader_does_not_keep_the_whole_file(tmp_path, monkeypatch, row_bytes):
    monkeypatch.setattr(delimited, "KEPT_BYTES", 32_000_000)
    n_rows, path = 80_000_000 // row_bytes, tmp_path / "log.csv"
    path.write_bytes(b"x,y\n" + (b"1," + b"a" * row_bytes + b"\n") * n_rows)
    held = "SELECT sum(memory_usage_bytes) FROM duckdb_memory()"
    with duckdb.connect(config=DUCKDB_SETTINGS) as db:
        batches = delimited.read_csv(db, path, FileKind("csv"))
        seen = [(len(batch), db.cursor().execute(held).fetchone()[0]) for batch in batches]
    path.unlink()
    assert sum(rows for rows, _ in seen) == n_rows
    assert max(n_bytes for _, n_bytes in seen) < 55_000_000


@pytest.mark.parametrize(("width", "cell"), [(2, "a" * 200_000), (400, "1")], ids=["long", "wide"])
def test_the_csv_readers_limit_leaves_room_for_large_rows(load, monkeypatch, width, cell):
    """Titles above them must not make the rows seem short."""
    monkeypatch.setattr(delimited, "KEPT_BYTES", 16_000_000)
    header, row = ",".join(f"c{at}" for at in range(width)), ",".join([cell] * width)
    assert load("Title\n" * 10 + "\n".join([header, *[row] * 60]), as_is=True).n_rows == 60
