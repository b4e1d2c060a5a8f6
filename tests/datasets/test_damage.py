"""Whatever the bytes, the outcome is a dataset or a refusal, and never another exception."""

import os
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from app.errors import ServiceError
from estimators import DataError
from tests.support.files import CONTENT_TYPES, file_bytes

TRIALS = int(os.environ.get("DAMAGE_TRIALS", 12))
TABLE = {
    "id": ["a", "b", "é", "Total"],
    "time": ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04"],
    "reward": [1.5, 2, 1e308, 1e308],
    "action": [0, 1, 2, 3],
    "done": [True, False, True, True],
    "dist": [[0.5, 0.5], [1, 0], [0, 1], [0.1, 0.9]],
}


def read_every_way(dataset):
    for name in dataset.names:
        for read in (dataset.numbers, dataset.labels, dataset.flags, dataset.positions):
            with suppress(DataError):
                assert 0 < len(read(name)) <= dataset.n_rows


@pytest.mark.parametrize("suffix", [*CONTENT_TYPES, ".xlsx"])
def test_damaged_bytes(load, suffix):
    table = TABLE | {"dist": list(map(str, TABLE["dist"]))} if suffix == ".xlsx" else TABLE
    rng, clean = np.random.default_rng(0), np.frombuffer(file_bytes(table, suffix), np.uint8)
    for _ in range(TRIALS):
        content = clean.copy()
        content[rng.integers(len(content), size=2)] = rng.choice(clean), rng.integers(256)
        with suppress(ServiceError):
            read_every_way(load(content.tobytes(), suffix))


def test_odd_arrays_do_not_refuse_an_archive(load):
    arrays = {
        "reward": np.float16([1, 2]),
        "bytes": np.array([b"\xff\xfe", b"a"]),
        "complex": np.array([1j, 2j]),
        "fields": np.zeros(2, [("a", int)]),
        "empty": np.zeros((0, 3)),
        "blank": np.array(["", ""]),
        "words": np.array([["a", "b"]]),
        "gap": np.array(["2024", "NaT"], "datetime64[D]"),
        "wait": np.array([1, 2], "timedelta64[s]"),
        "long": np.array([2**64 - 1, 0], np.uint64),
        "infinite": np.array([np.inf, 1]),
        "wide": np.ones(2, np.longdouble),
        "x" * 5000: np.ones(2),
    }
    dataset = load(arrays, ".npz")
    read_every_way(dataset)
    assert len(dataset.names) == len(arrays)
    assert dataset.numbers("reward").tolist() == [1, 2]


def test_a_parquet_string_that_is_not_utf8_spoils_nothing_else(load):
    notes = pa.array([b"a", b"b", b"caf\xe9"]).view(pa.string())
    dataset = load({"reward": [1, 2, 4], "note": notes}, ".parquet")
    assert dataset.numbers("reward").tolist() == [1, 2, 4]
    with pytest.raises(DataError, match="not UTF-8"):
        dataset.labels("note")
