"""No request harms another: each runs in a process that is killed at its limits."""

import json
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import httpx
import psutil
import pytest

from app.processes.pool import LEAN_BYTES, N_WARM
from tests.support.server import Server, is_gone, wait_until
from tests.support.workloads import (
    admitted,
    answer,
    bandit,
    begin_post,
    ended,
    endless,
    hungry,
    metric,
    refused,
    submit,
    upload,
    wide,
)

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")


def launcher(server):
    (only,) = psutil.Process(server.process.pid).children()
    return only


def anonymous_bytes(process):
    info = process.memory_info()
    return info.rss - info.shared


def computing(server):
    """The process that from now on works longer than any short request takes."""
    before = {}

    def look():
        for process in launcher(server).children():
            with suppress(psutil.NoSuchProcess):
                seconds = process.cpu_times().user
                if seconds - before.setdefault(process.pid, seconds) > 0.3:
                    return process
        return None

    return wait_until(look)


@contextmanager
def frozen(server):
    """No work can go on, in the processes that there are or in new ones."""

    def tell(how):
        os.killpg(launcher(server).pid, how)

    tell(signal.SIGSTOP)
    try:
        yield
    finally:
        tell(signal.SIGCONT)


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    settings = {"max_api_memory_bytes": "500MB", "max_computing": 2, "max_direct_seconds": 1e6}
    with Server(tmp_path_factory.mktemp("capped"), **settings) as server, server.client() as http:
        yield server, http
        assert not server.events("request_failed")


@linux
def test_a_hungry_crowd_is_refused_beside_small_requests_and_its_memory_comes_back(capped):
    server, http = capped
    right = answer(http, bandit())
    with ThreadPoolExecutor(4) as pool:
        crowd = [pool.submit(http.post, "/v1/estimates", json=hungry()) for _ in range(4)]
        while not all(each.done() for each in crowd):
            assert answer(http, bandit()) == right
    for each in crowd:
        assert "OPE_MAX_API_MEMORY_BYTES" in refused(each.result(), 413, "out_of_memory")
    wait_until(lambda: len(launcher(server).children()) == N_WARM)
    most = anonymous_bytes(launcher(server)) + LEAN_BYTES + (16 << 20)
    wait_until(lambda: all(anonymous_bytes(each) < most for each in launcher(server).children()))


@linux
def test_slow_readers_of_a_large_result_cost_the_api_little_memory_and_leave_no_file_open(capped):
    server, http = capped
    job_id, api = ended(http, submit(http, bandit()))["id"], psutil.Process(server.process.pid)
    (stored,) = server.data_dir.glob(f"jobs/{job_id}.*/result.json")
    stored.write_text(json.dumps(result := {"rows": "x" * (30 << 20)}))
    paths, before = (f"/v1/jobs/{job_id}", f"/v1/jobs/{job_id}/events"), anonymous_bytes(api)
    with ExitStack() as readers:
        for path in paths * 5:
            readers.enter_context(http.stream("GET", path))
        assert ended(http, job_id)["result"] == result
        assert anonymous_bytes(api) - before < 30 << 20
    event = http.get(paths[1]).text.removeprefix("data: ").removesuffix("\nid: end\n\n")
    assert json.loads(event)["result"] == result
    wait_until(lambda: str(stored) not in [file.path for file in api.open_files()], 10)


def test_a_request_whose_process_is_killed_runs_again_but_not_for_ever(capped):
    server, http = capped
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(http.post, "/v1/estimates", json=endless())
        for _ in range(2):
            (victim := computing(server)).kill()
            wait_until(lambda victim=victim: is_gone(victim))
        refused(reply.result(), 500, "request_crashed")


@pytest.mark.parametrize("with_launcher", [False, True])
def test_processes_that_die_at_rest_are_replaced(capped, with_launcher):
    server, http = capped
    victims = [launcher(server)] * with_launcher + launcher(server).children()
    for victim in victims:
        victim.kill()
    wait_until(lambda: all(map(is_gone, victims)))
    assert ended(http, submit(http, upload(http, bandit())))["status"] == "succeeded"
    assert answer(http, bandit())


def test_work_that_was_predicted_short_makes_way_and_ends_with_its_client(tmp_path):
    body = json.dumps(wide(60_000)).encode()
    with Server(tmp_path, max_computing=1) as server, server.client() as http:
        with begin_post(server, "/v1/estimates", len(body), body):
            admitted(http, "long_requests", 1)
            with begin_post(server, "/v1/estimates", len(body), body):
                admitted(http, "long_requests", 2)
                admitted(http, "large_requests", 0)
                assert answer(http, bandit())
                assert submit(http, bandit(20_000))
            admitted(http, "long_requests", 1)
            (process := computing(server)).suspend()  # So that it cannot end by itself.
        wait_until(lambda: is_gone(process))
        admitted(http, "long_requests", 0)


@pytest.mark.parametrize(
    "path",
    ["datasets", "datasets/{data}/guesses", "jobs/{job}/report", "jobs/{job}/rows.csv"],
)
def test_a_read_of_unknown_size_runs_in_a_process_that_ends_with_its_client(capped, path):
    server, http = capped
    stored = upload(http, bandit())
    path = path.format(data=stored["dataset_id"], job=ended(http, submit(http, stored))["id"])
    n_refused = metric(http, "ope_requests_total", status="400")
    with frozen(server):
        with pytest.raises(httpx.ReadTimeout):
            http.get(f"/v1/{path}", timeout=0.5)
        wait_until(lambda: metric(http, "ope_requests_total", status="400") > n_refused, 10)
        for lane in ("short_requests", "large_requests", "long_job_requests"):
            assert metric(http, "ope_admitted", kind=lane) == 0


def test_the_deadline_holds_for_a_process_that_never_looks_up(tmp_path):
    with Server(tmp_path, max_direct_seconds=0.2) as server, server.client() as http:
        warm, started = launcher(server).children(), time.monotonic()
        with frozen(server):
            reply = http.post("/v1/estimates", json=bandit())
        assert "stopped after 1 s" in refused(reply, 413, "use_a_job")
        assert time.monotonic() - started >= 1
        wait_until(lambda: any(map(is_gone, warm)))


@linux
def test_jobs_that_do_not_fit_together_take_turns(tmp_path):
    body = hungry() | {"n_bootstrap_samples": 3_000_000}
    with Server(tmp_path, workers=2, max_memory_bytes="600MB") as server, server.client() as http:
        first, second = (ended(http, each) for each in [submit(http, body), submit(http, body)])
        assert first["status"] == "succeeded", first["error"]
        assert first["result"] == second["result"]
        assert server.events("waiting_for_memory")
