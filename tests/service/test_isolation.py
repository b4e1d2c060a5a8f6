"""No request harms another: each runs in a process that is killed at its limits."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest

from app.processes.pool import LEAN_BYTES, N_WARM
from tests.support.server import Server, is_gone, wait_until
from tests.support.workloads import (
    answer,
    bandit,
    ended,
    endless,
    hungry,
    metric,
    refused,
    submit,
    upload,
)

linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")


def anonymous_bytes(process):
    info = process.memory_info()
    return info.rss - info.shared


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    settings = {"max_computing": 2, "max_direct_seconds": 1e6, "workers": 2}
    settings |= {"max_api_memory_bytes": "300MB", "max_memory_bytes": "300MB"}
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
    wait_until(lambda: len(server.launcher.children()) == N_WARM)
    most = anonymous_bytes(server.launcher) + LEAN_BYTES + (16 << 20)
    wait_until(lambda: all(anonymous_bytes(each) < most for each in server.launcher.children()))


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
            (victim := server.computing()).kill()
            wait_until(lambda victim=victim: is_gone(victim))
        refused(reply.result(), 500, "request_crashed")


@pytest.mark.parametrize("with_launcher", [False, True])
def test_processes_that_die_at_rest_are_replaced(capped, with_launcher):
    server, http = capped
    victims = [server.launcher] * with_launcher + server.launcher.children()
    for victim in victims:
        victim.kill()
    wait_until(lambda: all(map(is_gone, victims)))
    assert ended(http, submit(http, upload(http, bandit())))["status"] == "succeeded"
    assert answer(http, bandit())


@pytest.mark.parametrize(
    "path",
    [
        "datasets",
        "datasets/{data}",
        "datasets/{data}/guesses",
        "jobs/{job}/report",
        "jobs/{job}/rows.csv",
    ],
)
def test_a_read_of_unknown_size_runs_in_a_process_that_ends_with_its_client(capped, path):
    server, http = capped
    stored = upload(http, bandit())
    path = path.format(data=stored["dataset_id"], job=ended(http, submit(http, stored))["id"])
    n_refused = metric(http, "ope_requests_total", status="400")
    with server.frozen():
        with pytest.raises(httpx.ReadTimeout):
            http.get(f"/v1/{path}", timeout=0.2)
        wait_until(lambda: metric(http, "ope_requests_total", status="400") > n_refused, 10)
        for lane in ("short_requests", "large_requests", "long_job_requests"):
            assert metric(http, "ope_admitted", kind=lane) == 0


@linux
def test_jobs_that_do_not_fit_together_take_turns(capped):
    (server, http), body = capped, hungry() | {"n_bootstrap_samples": 1_500_000}
    first, second = (ended(http, each) for each in [submit(http, body), submit(http, body)])
    assert first["status"] == "succeeded", first["error"]
    assert first["result"] == second["result"]
    assert server.events("waiting_for_memory")
