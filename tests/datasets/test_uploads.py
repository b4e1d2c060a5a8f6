"""The routes, and uploads that go wrong, against a real server."""

import gzip
import io
import os
import socket
import sys
from contextlib import contextmanager, suppress

import numpy as np
import psutil
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.files import file_bytes, send, upload
from tests.support.server import Server, wait_until

MEGABYTE = 1 << 20
TABLE = {"reward": [1.0, 2.0], "note": ["fine", None]}


def leftovers(server):
    return list((server.data_dir / "datasets" / "staging").iterdir())


def assert_refused(server, status, words, *arguments, **options):
    with server.client() as http:
        before = http.get("/v1/datasets").json()
        reply = send(http, *arguments, **options)
        assert (reply.status_code, words in reply.text) == (status, True), reply.text
        assert http.get("/v1/datasets").json() == before
    assert not leftovers(server)


@contextmanager
def unfinished_upload(server, length=9000, query=""):
    """Eight bytes of whole rows, so that only the declared length shows if some are missing."""
    with socket.create_connection(("127.0.0.1", server.settings["port"])) as connection:
        connection.sendall(
            f"POST /v1/datasets{query} HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\n"
            f"Content-Length: {length}\r\n\r\na,b\n1,2\n".encode()
        )
        wait_until(lambda: leftovers(server))
        yield


@contextmanager
def file_size_cap(server, n_bytes):
    def apply(cap):
        for _ in range(2):  # A process may have been forked meanwhile.
            for process in (psutil.Process(server.process.pid), *server.descendants()):
                with suppress(psutil.NoSuchProcess):
                    process.rlimit(psutil.RLIMIT_FSIZE, (cap, hard))

    soft, hard = psutil.Process().rlimit(psutil.RLIMIT_FSIZE)
    apply(n_bytes)
    try:
        yield
    finally:
        apply(soft)


def test_store_describe_and_delete(http):
    reply = send(
        http, gzip.compress(file_bytes(TABLE, ".csv")), ".csv", {"Content-Encoding": "gzip"}
    )
    stored, url = reply.json(), reply.headers["Location"]
    assert (reply.status_code, stored["n_rows"]) == (201, 2)
    assert [(c["name"], c["type"]) for c in stored["columns"]] == [
        ("reward", "float"),
        ("note", "text"),
    ]
    assert http.get(url).json() == stored
    assert http.delete(url).status_code == 204
    assert http.get(url).status_code == http.delete(url).status_code == 404


def test_the_charset_and_options_reach_the_reader(http):
    content = "Title\nré;b\n0,5;1\n".encode("utf-16")
    headers = {"Content-Type": "Text/CSV; charset=UTF-16"}
    column = send(http, content, ".csv", headers, decimal="comma", skip_rows=1).json()["columns"][0]
    assert (column["name"], column["type"]) == ("ré", "float")


def test_wide_json_records_fit_in_a_conversions_memory(http):
    columns = {f"feature_{index}": [index] * 1000 for index in range(500)}
    assert len(http.get(f"/v1/datasets/{upload(http, columns, '.jsonl')}").json()["columns"]) == 500


def test_as_is_and_quotes_reach_the_reader(http):
    content = 'id,note\n1,"a\n2,b\nall,c\n'
    assert send(http, content, ".csv", quotes="none").json()["totals"]["row"] == 2
    assert send(http, content, ".csv", quotes="none", as_is=True).json()["totals"] is None


def test_pages_run_from_newest_to_oldest(small):
    with small.client() as http:
        for earlier in http.get("/v1/datasets").json()["items"]:
            http.delete(f"/v1/datasets/{earlier['id']}")
        ids = [upload(http, {"reward": [1.0]}) for _ in range(3)]
        first = http.get("/v1/datasets?limit=2").json()
        last = http.get(f"/v1/datasets?limit=2&offset={first['next_offset']}").json()
        assert [item["id"] for item in first["items"] + last["items"]] == ids[::-1]
        assert last["next_offset"] is None
        assert http.get("/v1/datasets?limit=0").status_code == 422


@pytest.mark.parametrize(
    "headers",
    [
        {"Content-Type": "multipart/form-data; boundary=x"},
        {"Content-Type": ""},
        {"Content-Type": "text/csv; charset=rot13"},
        {"Content-Type": "text/csv; charset="},
        {"Content-Encoding": "br"},
    ],
)
def test_an_unknown_kind_of_body(small, headers):
    assert_refused(small, 415, "Use one of", b"a,b\n1,2\n", ".csv", headers)


def test_the_size_limit_holds_with_or_without_a_declared_length(small):
    content = b"a,b\n" + b"1,2\n" * 300_000
    assert_refused(small, 413, "OPE_MAX_UPLOAD_BYTES", content, ".csv")
    assert_refused(small, 413, "OPE_MAX_UPLOAD_BYTES", iter([content]), ".csv")


def test_what_inflates_past_the_limit_is_refused(small):
    archive, parquet, zeros = io.BytesIO(), io.BytesIO(), np.zeros(MEGABYTE)
    np.savez_compressed(archive, reward=zeros)
    pq.write_table(pa.table({"reward": zeros}), parquet)
    packed = gzip.compress(b"a,b\n" + b"1,2\n" * 2 * MEGABYTE)
    nothing = file_bytes({"reward": pa.nulls(10**8)}, ".arrows")
    assert_refused(small, 413, "Unpacked", archive.getvalue(), ".npz")
    assert_refused(small, 413, "Unpacked", parquet.getvalue(), ".parquet")
    assert_refused(small, 413, "Unpacked", packed, ".csv", {"Content-Encoding": "gzip"})
    assert_refused(small, 413, "Unpacked", nothing, ".arrows")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux caps a process's memory")
def test_a_file_that_unpacks_in_one_call_cannot_take_all_memory(small):
    long = pa.array(["x" * 500_000], pa.large_string())
    cells = pa.DictionaryArray.from_arrays(np.zeros(60_000, np.int8), long)
    assert_refused(small, 413, "memory", file_bytes({"a": cells}, ".arrows"), ".arrows")


def test_an_archive_of_objects_is_refused_unopened(small, tmp_path):
    class Marker:
        def __reduce__(self):
            return (tmp_path / "unpickled").touch, ()

    content = file_bytes({"reward": [1.0], "extra": np.array([Marker()])}, ".npz")
    assert_refused(small, 422, "Python objects", content, ".npz")
    assert not (tmp_path / "unpickled").exists()


@pytest.mark.parametrize("length", [9000, 8], ids=["sending", "converting"])
def test_an_upload_whose_client_leaves_ends_and_leaves_nothing(small, length):
    with small.client() as http:
        before = http.get("/v1/datasets").json()
        with small.frozen():
            with unfinished_upload(small, length):
                wait_until(lambda: any(path.is_dir() for path in leftovers(small)))
                http.get("/healthz")  # By its reply, the service has taken the body.
            wait_until(lambda: not leftovers(small), 10)
        assert http.get("/v1/datasets").json() == before


def test_an_upload_that_is_being_committed_outlives_its_client(small):
    """A pipe in place of the file of names holds the commit up, at the moment that it reads it."""
    names = small.data_dir / "datasets" / "names.json"
    names.unlink(missing_ok=True)
    os.mkfifo(names)
    with small.client() as http:
        with unfinished_upload(small, 8, "?name=kept"):
            pipe = names.open("w")
        with pipe:
            http.get("/healthz")  # By its reply, the service has seen the client leave.
            pipe.write('{"ids": {}}')
        wait_until(lambda: not leftovers(small))
        assert names.is_file()
        assert http.get("/v1/datasets/kept").json()["n_rows"] == 1


def test_a_disk_near_its_reserve(tmp_path):
    with Server(tmp_path, workers=0, min_free_bytes=2**60) as server:
        assert_refused(server, 507, "disk_full", b"a,b\n1,2\n", ".csv")


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
def test_a_write_that_fails_at_any_stage_leaves_nothing(small):
    """A cap on the size of files makes writes fail midway, as a full disk does."""
    rows = b"a,b\n" + b"1,2\n" * 80_000
    with file_size_cap(small, MEGABYTE // 2):
        assert_refused(small, 507, "disk_full", rows * 3, ".csv")
        assert_refused(small, 507, "disk_full", rows, ".csv")
        with small.client() as http:
            upload(http, TABLE, ".csv")
