"""When the disk or the database fails, the service says so, and loses nothing."""

import shutil

import psycopg
import pytest

from tests.support.mounts import OnSmallDisk
from tests.support.server import Server, free_port, wait_until
from tests.support.workloads import answer, bandit, ended, job, refused, submit, upload

CSV = {"content": "a\n1", "headers": {"Content-Type": "text/csv"}}


@pytest.fixture(scope="module")
def small_disk(tmp_path_factory):
    with OnSmallDisk(tmp_path_factory.mktemp("disk")) as server, server.client() as http:
        yield server, http
        assert not server.events("request_failed")


def test_a_read_only_data_directory(small_disk):
    server, http = small_disk
    stored = upload(http, bandit())
    done = ended(http, submit(http, stored))
    server.inside("mount", "--bind", "--read-only", server.data_dir, server.data_dir)
    try:
        for reply in (
            http.get("/readyz"),
            http.post("/v1/datasets", **CSV),
            http.post("/v1/estimates/jobs", json=bandit()),
            http.delete(f"/v1/jobs/{done['id']}"),
            http.delete(f"/v1/datasets/{stored['dataset_id']}"),
        ):
            assert "Read-only" in refused(reply, 503, "data_dir_unwritable")
        assert job(http, done["id"]) == done
        assert answer(http, stored) == done["result"]
    finally:
        server.inside("umount", "--lazy", server.data_dir)
    assert http.get("/readyz").status_code == 200


def test_on_a_full_disk_a_delete_works_and_nothing_else_is_lost(small_disk):
    server, http = small_disk
    key = {"Idempotency-Key": "on a full disk"}
    doomed, kept = (ended(http, submit(http, bandit(), **each)) for each in (key, {}))
    wait_until(lambda: not list(server.disk.glob("jobs/*/inputs")))
    server.fill()
    try:
        refused(http.post("/v1/datasets", **CSV), 507, "disk_full")
        refused(http.post("/v1/estimates/jobs", json=bandit()), 507, "disk_full")
        assert http.get("/readyz").status_code == 200
        assert http.delete(f"/v1/jobs/{doomed['id']}").status_code == 204
        refused(http.get(f"/v1/jobs/{doomed['id']}"), 404, "job_not_found")
        assert doomed["id"] not in http.get("/v1/jobs").text
        assert not list(server.disk.glob(f"jobs/{doomed['id']}*/*"))
        assert job(http, kept["id"]) == kept
    finally:
        (server.disk / "filler").unlink()
    assert ended(http, submit(http, bandit(seed=1), **key))["result"]["random_state"] == 1


def test_a_long_temporary_directory_that_is_cleaned_away(small_disk):
    server, http = small_disk
    shutil.rmtree(server.scratch)
    for _ in range(3):  # More than there are warm processes.
        assert ended(http, submit(http, upload(http, bandit())))["status"] == "succeeded"


def test_a_list_of_hosts_and_a_database_that_turns_read_only(tmp_path, postgres):
    def make(read_only):
        with psycopg.connect(postgres.url("postgres"), autocommit=True) as admin:
            admin.execute(f"ALTER DATABASE turning SET default_transaction_read_only = {read_only}")
            admin.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'turning'"
            )

    url = postgres.new_database("turning").replace("@", f"@127.0.0.1:{free_port()},")
    url += "?target_session_attrs=any"
    with Server(tmp_path, database_url=url) as server, server.client() as http:
        done = ended(http, submit(http, bandit()))
        make("on")
        wait_until(lambda: http.get(f"/v1/jobs/{done['id']}").status_code == 200)
        refused(http.post("/v1/estimates/jobs", json=bandit()), 503, "store_down")
        wait_until(lambda: http.get("/readyz").is_error and "read-only transaction" in server.log)
        for _ in range(8):  # On every connection of the pool, and not only on one that was cut.
            refused(http.get("/readyz"), 503, "store_down")
        make("off")
        wait_until(lambda: http.get("/readyz").status_code == 200)
        assert postgres.password not in server.log
