"""An accepted job outlives whatever happens to the embedded service."""

import os
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from app.jobs.worker import MAX_CRASHES, MAX_LOST_WORKERS
from tests.support.server import Server, is_gone, wait_until
from tests.support.workloads import (
    answer,
    bandit,
    ended,
    endless,
    job,
    lasting,
    metric,
    refused,
    submit,
    under_way,
    upload,
)


def test_kill_9_loses_neither_running_nor_queued_jobs_nor_saved_parts(tmp_path, http):
    bodies = [lasting(1.5), bandit(seed=1), bandit(seed=2)]
    with Server(tmp_path, workers=1, part_seconds=0.1) as server, server.client() as client:
        stored = upload(client, bodies[2])
        ids = [submit(client, body) for body in (*bodies[:2], stored)]
        client.delete(f"/v1/datasets/{stored['dataset_id']}")
        saved = wait_until(lambda: next(tmp_path.glob("jobs/*/inputs/parts/*.npy"), None))
        assert [job(client, each)["status"] for each in ids] == ["running", "queued", "queued"]
        written, orphans = saved.stat().st_mtime_ns, server.descendants()
        server.kill()
        wait_until(lambda: all(map(is_gone, orphans)))

        server.start()
        wait_until(lambda: server.job_processes())
        assert saved.stat().st_mtime_ns == written
        for job_id, body in zip(ids, bodies, strict=True):
            read = {"dataset_id": stored["dataset_id"] if body is bodies[2] else None}
            assert ended(client, job_id)["result"] == answer(http, body) | read


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_clean_stop_ends_waits_and_leaves_the_job_to_the_next_start(tmp_path, how):
    with Server(tmp_path, workers=1, stop_seconds=600) as server, server.client() as http:
        job_id = submit(http, endless())
        under_way(http, job_id)
        children = server.descendants()
        with http.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
            assert server.stop(how) == 0
            assert b'"running"' in stream.read()
        wait_until(lambda: all(map(is_gone, children)))
        assert '"level": "error"' not in server.log
        assert not server.events("process_died")

        server.start()
        wait_until(lambda: server.job_processes())
        assert job(http, job_id)["status"] == "running"


def test_a_job_that_keeps_killing_its_process_fails_and_the_next_one_runs(tmp_path):
    with Server(tmp_path, workers=1) as server, server.client() as http:
        doomed, following = submit(http, endless()), submit(http, bandit())
        for crashes in range(1, MAX_CRASHES + 1):
            wait_until(lambda: server.job_processes())[0].kill()
            wait_until(lambda n=crashes: len(server.events("process_died")) == n)
        failed = ended(http, doomed)
        assert (failed["status"], failed["error"]["code"]) == ("failed", "job_crashed")
        assert ended(http, following)["status"] == "succeeded"


def test_a_start_clears_what_a_crash_left_and_applies_the_retention_time(tmp_path):
    with Server(tmp_path) as server, server.client() as http:
        job_id = ended(http, submit(http, upload(http, bandit())))["id"]
        server.kill()
        (folder,) = tmp_path.glob(f"jobs/{job_id}.*")
        (folder / "inputs").mkdir(exist_ok=True)
        old, recent, elsewhere = (tmp_path / "jobs" / f"{digit * 32}.0" for digit in "012")
        for orphan in (old, recent, elsewhere):
            (orphan / "inputs").mkdir(parents=True)
        for orphan in (old, recent):
            (orphan / "inputs" / "unconfirmed").touch()
        for path in (old / "inputs" / "unconfirmed", elsewhere, elsewhere / "inputs"):
            os.utime(path, (0, time.time() - 86_400))

        server.start()
        wait_until(lambda: not old.exists() and not (folder / "inputs").exists())
        assert job(http, job_id)["status"] == "succeeded"
        assert http.get("/v1/datasets").json()["items"]
        server.kill()

        server.settings["retention_days"] = 1e-6
        server.start()
        wait_until(lambda: not http.get("/v1/jobs").json()["items"])
        refused(http.get(f"/v1/jobs/{job_id}"), 404, "job_not_found")
        assert [path.exists() for path in (folder, recent, elsewhere)] == [False, True, True]
        assert not http.get("/v1/datasets").json()["items"]


def test_a_job_that_cannot_run_says_why_and_clean_stops_are_not_held_against_it(tmp_path):
    with Server(tmp_path, workers=0) as server, server.client() as http:
        deadly, stopped, lost, newer = (submit(http, bandit()) for _ in range(4))
        server.kill()
        with closing(sqlite3.connect(tmp_path / "jobs.sqlite")) as database, database:
            for job_id, stops in ((deadly, 0), (stopped, MAX_LOST_WORKERS)):
                database.execute(
                    "UPDATE workflow_status SET recovery_attempts = ?,"
                    " attributes = json_set(attributes, '$.stops', ?) WHERE workflow_uuid = ?",
                    (MAX_LOST_WORKERS, stops, job_id),
                )
        shutil.rmtree(next(tmp_path.glob(f"jobs/{lost}.*")))
        next(tmp_path.glob(f"jobs/{newer}.*/job.json")).write_text('{"format": 999}')

        server.settings["workers"] = 1
        server.start()
        codes = [ended(http, each)["error"]["code"] for each in (deadly, lost, newer)]
        assert codes == ["job_crashed", "job_files_missing", "newer_format"]
        assert ended(http, stopped)["status"] == "succeeded"
        shutil.rmtree(next(tmp_path.glob(f"jobs/{stopped}.*")))
        refused(http.get(f"/v1/jobs/{stopped}"), 410, "result_missing")
        assert http.delete(f"/v1/jobs/{stopped}").status_code == 204


def test_a_request_that_outlasts_a_stop_is_told_to_try_again(tmp_path):
    with (
        Server(tmp_path, workers=0, stop_seconds=0, max_direct_seconds=1e6) as server,
        server.client() as client,
        ThreadPoolExecutor() as pool,
    ):
        open_request = pool.submit(client.post, "/v1/estimates", json=endless())
        wait_until(lambda: metric(client, "ope_admitted", kind="long_requests"))
        assert server.stop() == 0
        refused(open_request.result(), 503, "stopping")


def test_jobs_are_private_in_a_data_directory_that_is_not(tmp_path):
    tmp_path.chmod(0o755)
    with Server(tmp_path, workers=0) as server, server.client() as client:
        submit(client, bandit())
        assert {path.stat().st_mode & 0o077 for path in tmp_path.glob("jobs*")} == {0}


def test_a_clean_stop_lets_an_open_request_finish(tmp_path, http):
    body = lasting(0.7)
    with (
        Server(tmp_path, workers=0) as server,
        server.client() as client,
        ThreadPoolExecutor() as pool,
    ):
        open_request = pool.submit(answer, client, body)
        wait_until(
            lambda: open_request.done() or metric(client, "ope_admitted", kind="long_requests")
        )
        assert server.stop() == 0
        assert open_request.result() == answer(http, body)
