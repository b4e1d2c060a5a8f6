"""Many processes on a real PostgreSQL. The tests share one API that runs no jobs itself."""

import signal
from contextlib import ExitStack

import pytest

from tests.support.server import Server, Worker, wait_until
from tests.support.workloads import (
    answer,
    bandit,
    ended,
    endless,
    job,
    lasting,
    refused,
    splittable,
    submit,
)


@pytest.fixture(scope="module")
def shared(postgres, tmp_path_factory):
    return {
        "data_dir": tmp_path_factory.mktemp("shared"),
        "database_url": postgres.new_database(),
        "takeover_seconds": 3,
        "part_seconds": 0.1,
    }


@pytest.fixture(scope="module")
def api(shared):
    with Server(**shared, workers=0) as server, server.client() as client:
        yield client


@pytest.fixture(scope="module")
def crew(shared, api):
    """Gives this many workers of one slot. They serve the next test too, if they are alive."""
    workers = []

    def muster(n):
        workers[:] = [each for each in workers if each.process.poll() is None]
        while len(workers) > n:
            workers.pop().close()
        while len(workers) < n:
            workers.append(Worker(**shared, workers=1).start(wait=False))
            stack.callback(workers[-1].close)
        return [each.wait() for each in workers]

    with ExitStack() as stack:
        yield muster


def has(worker, event, job_id):
    return any(line["job_id"] == job_id for line in worker.events(event))


def owner_first(workers, job_id):
    owner = wait_until(lambda: [x for x in workers if has(x, "job_started", job_id)], pause=0.01)[0]
    return sorted(workers, key=lambda each: each is not owner)


def test_a_frozen_worker_loses_its_job_and_gives_it_up_on_waking(crew, api):
    first, second = owner_first(crew(2), job_id := submit(api, endless()))
    wait_until(first.job_processes)[0].suspend()
    first.process.send_signal(signal.SIGSTOP)
    wait_until(lambda: has(second, "job_started", job_id))
    first.process.send_signal(signal.SIGCONT)
    wait_until(lambda: has(first, "job_abandoned", job_id))
    assert job(api, job_id)["status"] == "running"
    api.delete(f"/v1/jobs/{job_id}")
    wait_until(lambda: has(second, "job_abandoned", job_id))


def test_workers_share_a_bootstrap_and_finish_it_when_its_owner_dies(shared, crew, api, http):
    def saved_parts():
        return len(list(shared["data_dir"].glob(f"jobs/{job_id}.*/inputs/parts/*.npy")))

    owner, _ = owner_first(crew(2), job_id := submit(api, splittable()))
    wait_until(saved_parts, pause=0.01)
    owner.job_processes()[0].suspend()  # So the next part is the helper's.
    before = saved_parts()
    wait_until(lambda: saved_parts() > before)
    owner.stop(signal.SIGKILL)
    expected = answer(http, splittable())
    assert ended(api, job_id)["result"] == expected
    wait_until(lambda: not list(shared["data_dir"].glob(f"jobs/{job_id}.*/inputs")))


def test_an_outage_is_a_503_and_jobs_outlast_it(postgres, crew, api, http):
    (worker,), body = crew(1), lasting(0.2, seed=1)
    job_id = submit(api, body)
    (process,) = wait_until(worker.job_processes, pause=0.01)
    process.suspend()
    postgres.stop("immediate")
    try:
        process.resume()
        for reply in (
            api.get("/readyz"),
            api.get(f"/v1/jobs/{job_id}"),
            api.post("/v1/estimates/jobs", json=bandit()),
        ):
            refused(reply, 503, "store_down")
            assert "retry-after" in reply.headers
        assert api.get("/healthz").status_code == 200
        assert "ope_store_up 0" in api.get("/metrics").text
        assert answer(api, body) == (expected := answer(http, body))
    finally:
        postgres.start()
    assert ended(api, job_id)["result"] == expected
    assert api.get("/readyz").status_code == 200
    assert postgres.password not in worker.log


def test_each_worker_keeps_its_own_limit_and_hands_back_on_a_clean_stop(shared, crew, api):
    def statuses():
        return sorted(job(api, each)["status"] for each in ids)

    (one,) = crew(1)
    ids = [submit(api, endless()) for _ in range(4)]  # First, or a free slot would help with parts.
    with Worker(**shared, workers=2) as two:
        wait_until(lambda: (len(two.job_processes()), len(one.job_processes())) == (2, 1))
        for process in (*one.job_processes(), *two.job_processes()):
            process.suspend()  # They need not take the cores.
        assert statuses() == ["queued"] + ["running"] * 3
        assert one.stop() == 0
        wait_until(lambda: statuses() == ["queued"] * 2 + ["running"] * 2)
        for job_id in ids:
            api.delete(f"/v1/jobs/{job_id}")
        wait_until(lambda: not two.job_processes())
