"""An accepted job outlives a crash. One service is killed with jobs in every state."""

import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from app.jobs.worker import MAX_CRASHES, MAX_LOST_WORKERS
from tests.support.server import Server, is_gone, wait_until
from tests.support.workloads import (
    answer,
    bandit,
    ended,
    endless,
    job,
    refused,
    splittable,
    submit,
    upload,
)


@pytest.fixture(scope="module")
def restarted(tmp_path_factory):
    """The service after kill -9 and a new start, and what it held before."""
    (root := tmp_path_factory.mktemp("crashed")).chmod(0o755)
    with Server(root, workers=1, part_seconds=0.1) as server, server.client() as http:
        before = give_jobs(server, http)
        processes = server.descendants()
        kill_during_a_delete(server, http, before.deleted)
        wait_until(lambda: all(map(is_gone, processes)))
        damage(root, before)
        server.start()
        wait_until(server.job_processes)
        before.part_was_kept = before.part.stat().st_mtime_ns == before.part_written
        yield server, http, before


def give_jobs(server, http):
    made, root = SimpleNamespace(stored=upload(http, bandit(seed=2))), server.data_dir
    made.done, made.deleted = (
        ended(http, submit(http, upload(http, bandit())))["id"] for _ in "ab"
    )
    wait_until(lambda: not list(root.glob("jobs/*/inputs")))
    made.running = submit(http, splittable())
    made.part = wait_until(lambda: next(root.glob("jobs/*/inputs/parts/*.npy"), None), pause=0.01)
    server.job_processes()[0].suspend()
    made.part_written = made.part.stat().st_mtime_ns
    made.queued = [submit(http, body) for body in (bandit(seed=1), made.stored)]
    http.delete(f"/v1/datasets/{made.stored['dataset_id']}")
    made.deadly, made.stopped, made.lost, made.newer = (submit(http, bandit()) for _ in range(4))
    statuses = [job(http, each)["status"] for each in (made.running, *made.queued)]
    assert statuses == ["running", "queued", "queued"]
    return made


def kill_during_a_delete(server, http, job_id):
    path = server.data_dir / "jobs.sqlite"
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")  # The delete then stalls between its two steps.
        pool.submit(http.delete, f"/v1/jobs/{job_id}")
        wait_until(lambda: not list(server.data_dir.glob(f"jobs/{job_id}.*/result.json")))
        server.kill()


def folder(root, job_id):
    return next(root.glob(f"jobs/{job_id}.*"))


def damage(root, made):
    """What other crashes, a careless hand and a newer release would have left."""
    with closing(sqlite3.connect(root / "jobs.sqlite")) as database, database:
        for job_id, stops in ((made.deadly, 0), (made.stopped, MAX_LOST_WORKERS)):
            database.execute(
                "UPDATE workflow_status SET recovery_attempts = ?,"
                " attributes = json_set(attributes, '$.stops', ?) WHERE workflow_uuid = ?",
                (MAX_LOST_WORKERS, stops, job_id),
            )
    shutil.rmtree(folder(root, made.lost))
    (folder(root, made.newer) / "job.json").write_text('{"format": 999}')
    (folder(root, made.done) / "inputs").mkdir()
    old, recent, elsewhere = made.orphans = [root / "jobs" / f"{digit * 32}.0" for digit in "012"]
    for orphan in made.orphans:
        (orphan / "inputs").mkdir(parents=True)
    for orphan in (old, recent):
        (orphan / "inputs" / "unconfirmed").touch()
    for path in (old / "inputs" / "unconfirmed", elsewhere, elsewhere / "inputs"):
        os.utime(path, (0, time.time() - 86_400))


def test_neither_running_nor_queued_jobs_nor_saved_parts_are_lost(restarted):
    _, http, before = restarted
    assert before.part_was_kept
    assert ended(http, before.running)["result"] == answer(http, splittable())
    inline, stored = (ended(http, each)["result"] for each in before.queued)
    assert inline == answer(http, bandit(seed=1))
    assert stored == answer(http, bandit(seed=2)) | {"dataset_id": before.stored["dataset_id"]}


def test_a_delete_that_was_cut_short_leaves_no_job_without_its_result(restarted):
    server, http, before = restarted
    refused(http.get(f"/v1/jobs/{before.deleted}"), 404, "job_not_found")
    wait_until(lambda: not list(server.data_dir.glob(f"jobs/{before.deleted}*")))
    assert before.deleted not in http.get("/v1/jobs").text


def test_a_job_that_cannot_run_says_why_and_clean_stops_are_not_held_against_it(restarted):
    server, http, before = restarted
    errors = [ended(http, each)["error"] for each in (before.deadly, before.lost, before.newer)]
    assert [each["code"] for each in errors] == ["job_crashed", "job_files_missing", "newer_format"]
    assert ended(http, before.stopped)["status"] == "succeeded"
    shutil.rmtree(folder(server.data_dir, before.stopped))
    refused(http.get(f"/v1/jobs/{before.stopped}"), 410, "result_missing")
    assert http.delete(f"/v1/jobs/{before.stopped}").status_code == 204


def test_jobs_are_private_in_a_data_directory_that_is_not(restarted):
    assert {path.stat().st_mode & 0o077 for path in restarted[0].data_dir.glob("jobs*")} == {0}


def test_a_job_that_keeps_killing_its_process_fails_and_the_next_one_runs(restarted):
    server, http, _ = restarted
    doomed, following = submit(http, endless()), submit(http, bandit())
    wait_until(lambda: server.events("process_started")[-1]["job_id"] == doomed)
    for crashes in range(1, MAX_CRASHES + 1):
        wait_until(server.job_processes)[0].kill()
        wait_until(lambda n=crashes: len(server.events("process_died")) == n)
    failed = ended(http, doomed)
    assert (failed["status"], failed["error"]["code"]) == ("failed", "job_crashed")
    assert ended(http, following)["status"] == "succeeded"


def test_a_start_clears_what_a_crash_left_and_applies_the_retention_time(restarted):
    """It comes last, as it leaves nothing."""
    server, http, before = restarted
    done, (old, recent, elsewhere) = folder(server.data_dir, before.done), before.orphans
    wait_until(lambda: not old.exists() and not (done / "inputs").exists())
    assert job(http, before.done)["status"] == "succeeded"
    assert http.get("/v1/datasets").json()["items"]
    wait_until(lambda: all(each["finished_at"] for each in http.get("/v1/jobs").json()["items"]))
    server.kill()

    server.settings["retention_days"] = 1e-6
    server.start()
    wait_until(lambda: not http.get("/v1/jobs").json()["items"])
    refused(http.get(f"/v1/jobs/{before.done}"), 404, "job_not_found")
    assert [path.exists() for path in (done, recent, elsewhere)] == [False, True, True]
    assert not http.get("/v1/datasets").json()["items"]
