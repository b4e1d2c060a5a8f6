"""What a service finds when it starts: after kill -9, and as earlier releases stored it."""

import gzip
import io
import json
import os
import socket
import tarfile
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from tests.datasets import test_analyses as analyses
from tests.datasets.test_growth import ONE_STEP, SMALL, ask, store
from tests.datasets.test_uploads import leftovers, unfinished_upload
from tests.support.files import upload
from tests.support.server import Server, is_gone, wait_until

ARCHIVES = sorted(Path(__file__).with_name("stored").iterdir())


@contextmanager
def long_conversions(server, *queries):
    """Whole uploads, until each is being written. Compressed, they all arrive at once."""
    body = gzip.compress(b"reward,pscore,evaluation_policy_pscore\n")
    body += gzip.compress(b"1.5,0.5,0.5\n" * 100_000) * 40
    connections = [
        socket.create_connection(("127.0.0.1", server.settings["port"])) for _ in queries
    ]
    for connection, query in zip(connections, queries, strict=True):
        connection.sendall(
            b"POST /v1/datasets%s HTTP/1.1\r\nHost: localhost\r\nContent-Type: text/csv\r\n"
            b"Content-Encoding: gzip\r\nContent-Length: %d\r\n\r\n%s" % (query, len(body), body)
        )
    begun = "datasets/staging/*/dataset/0.npy"
    wait_until(lambda: len(list(server.data_dir.glob(begun))) == len(queries), pause=0.005)
    yield
    for connection in connections:
        connection.close()


def unpack(archive, folder):
    with tarfile.open(archive) as stored:
        stored.extractall(folder, filter="data")
    for dataset in (folder / "datasets").iterdir():
        os.utime(dataset)  # Or it would expire.
    return json.loads((folder / "expected.json").read_text())


def listed(http):
    return [item["id"] for item in http.get("/v1/datasets").json()["items"]]


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """A service that was killed amid three uploads and started again, and what was seen of it."""
    folder = tmp_path_factory.mktemp("restarted")
    seen = SimpleNamespace(stored={archive: unpack(archive, folder) for archive in ARCHIVES})
    with Server(folder, workers=0) as server:
        with server.client() as http:
            seen.named = upload(http, SMALL, append_to=upload(http, SMALL, name="daily"))
            deleted = upload(http, analyses.SHUFFLED)
            seen.job = analyses.ask(http, deleted, route="/v1/estimates/jobs").headers["Location"]
            assert http.delete(f"/v1/datasets/{deleted}").status_code == 204
            seen.ids_before = listed(http)
            seen.unused = upload(http, SMALL)
        with unfinished_upload(server), long_conversions(server, b"", b"?append_to=daily"):
            children = server.descendants()
            server.kill()
        wait_until(lambda: all(map(is_gone, children)))
        seen.leftovers = leftovers(server)
        os.utime(folder / "datasets" / seen.unused, (0, 0))
        server.settings |= {"workers": 1, "retention_days": 1}
        with server.start().client() as seen.http:
            seen.expired = wait_until(lambda: server.events("dataset_expired"))
            seen.server, seen.ids_after = server, listed(seen.http)
            yield seen


def test_kill_9_during_uploads_leaves_only_whole_datasets(restarted):
    assert restarted.leftovers
    wait_until(lambda: not leftovers(restarted.server), seconds=30)
    assert restarted.ids_after == restarted.ids_before


def test_kill_9_during_an_append_loses_nothing(restarted):
    http = restarted.http
    assert http.get("/v1/datasets/daily").json()["id"] == restarted.named
    upload(http, SMALL, append_to="daily")
    assert ask(http, "daily", **ONE_STEP)["n_steps"] == 6


def test_retention_logs_what_it_deletes(restarted):
    assert [line["dataset_id"] for line in restarted.expired] == [restarted.unused]


def test_a_queued_job_outlives_its_dataset(restarted):
    result = restarted.http.get(restarted.job, headers={"Prefer": "wait=60"}).json()["result"]
    inline = analyses.ask(restarted.http, None, **analyses.LOG).json()
    assert result["estimates"] == inline["estimates"]


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda path: path.name)
def test_what_each_format_stored_opens_whole_and_takes_an_append(restarted, archive):
    http, expected = restarted.http, restarted.stored[archive]
    rows = pd.read_csv(io.StringIO(expected["csv"]))
    later = rows.assign(trajectory_id=rows["trajectory_id"] + "b", reward=rows["reward"] + 1)
    assert ask(http, expected["id"]) == ask(http, store(http, rows))
    grown = store(http, later, append_to=expected["id"])
    assert ask(http, grown) == ask(http, store(http, pd.concat([rows, later])))
