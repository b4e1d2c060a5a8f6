"""Past each limit the refusal is clear, and the service, under a cap on its memory, stays up."""

import gzip
import io
import json
import sys
import time
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import httpx
import numpy as np
import pytest

from app import memory
from app.body import NPZ, parse_body
from app.data.limits import MAX_NPZ_INFLATED_BYTES, MAX_STEPS
from app.http.admission import BLOCK_BYTES
from app.settings import Settings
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
    under_way,
    wide,
)

JSON = {"Content-Type": "application/json"}
MEGABYTE = 10**6
LIMITS = {
    "workers": 1,
    "max_body_bytes": 4 * MEGABYTE,
    "max_computing": 1,
    "max_waiting": 4,
    "max_uploads": 1,
    "max_watchers": 1,
    "max_queued_jobs": 2,
    "max_direct_seconds": 1e6,
    "max_job_seconds": 1e6,
    "max_api_memory_bytes": "800MB",
    "max_job_memory_bytes": "200MB",
}


@contextmanager
def capped(data_dir, **settings):
    settings = {"max_api_memory_bytes": "2GiB", "max_job_memory_bytes": "2GiB"} | settings
    with Server(data_dir, **settings) as server, server.client() as client:
        yield server, client
        assert answer(client, bandit())
        assert not server.events("request_failed")


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with capped(tmp_path_factory.mktemp("tight"), **LIMITS) as pair:
        yield pair


def overloaded(reply, code="overloaded"):
    refused(reply, 429, code)
    assert int(reply.headers["retry-after"]) > 0


@pytest.mark.parametrize("path", ["/v1/estimates", "/v1/estimates/jobs"])
def test_a_large_body_is_refused_by_its_header_or_as_it_arrives(tight, path):
    server, http = tight
    with begin_post(server, path, 10**15) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"
    chunks = (b" " * MEGABYTE for _ in range(6))
    reply = http.post(path, content=chunks, headers=JSON)
    assert "/v1/datasets" in refused(reply, 413, "body_too_large")


def test_bodies_in_memory_are_bounded_together_and_released_when_clients_leave(tight):
    server, http = tight
    size = LIMITS["max_body_bytes"]
    with ExitStack() as stack:
        for _ in range(4):
            stack.enter_context(begin_post(server, "/v1/estimates", size, b" " * (size - 1)))
        admitted(http, "body_bytes", 4 * (size - 1))
        overloaded(http.post("/v1/estimates", json=bandit(20_000)))
        assert answer(http, bandit())
    admitted(http, "body_bytes", 0)


def test_uploads_at_once(tight):
    server, http = tight
    with begin_post(server, "/v1/datasets", 100, b"a,b\n", "text/csv"):
        admitted(http, "uploads", 1)
        overloaded(http.post("/v1/datasets", content="a\n1", headers={"Content-Type": "text/csv"}))
        assert http.get("/v1/datasets").status_code == 200
    admitted(http, "uploads", 0)


def test_a_long_request_blocks_no_short_one_and_stops_when_its_client_leaves(tight):
    server, http = tight
    body = json.dumps(endless()).encode()
    long = bandit(20_000, n_bootstrap_samples=50_000)  # The prediction decides, not the machine.
    with ThreadPoolExecutor(1) as pool:
        with begin_post(server, "/v1/estimates", len(body), body):
            admitted(http, "long_requests", 1)
            waiting = pool.submit(answer, http, long)
            admitted(http, "long_requests", 2)
            overloaded(http.post("/v1/estimates", json=long))
            assert answer(http, bandit())
        assert waiting.result() == answer(http, long)


def test_work_that_was_predicted_short_makes_way_and_ends_with_its_client(tight):
    (server, http), body = tight, json.dumps(wide(60_000)).encode()
    with begin_post(server, "/v1/estimates", len(body), body):
        admitted(http, "long_requests", 1)
        (process := server.computing()).suspend()  # So that it cannot end by itself.
        with begin_post(server, "/v1/estimates", len(body), body):
            admitted(http, "long_requests", 2)
            admitted(http, "large_requests", 0)
            assert answer(http, bandit())
            assert ended(http, submit(http, bandit(20_000)))
        admitted(http, "long_requests", 1)
    wait_until(lambda: is_gone(process))
    admitted(http, "long_requests", 0)


def test_a_burst_gets_answers_and_429s_and_nothing_else(tight):
    _, http = tight
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(lambda _: http.post("/v1/estimates", json=bandit(2000)), range(64))
        assert 200 in (statuses := {reply.status_code for reply in replies})
    assert statuses <= {200, 429}


def test_a_full_queue_and_too_many_watchers(tight):
    server, http = tight
    ids = [submit(http, endless())]
    under_way(http, ids[0])
    server.job_processes()[0].suspend()  # It need not take the cores.
    ids += [submit(http, bandit(), **{"Idempotency-Key": key}) for key in "ab"]
    overloaded(http.post("/v1/estimates/jobs", json=bandit()), "queue_full")
    assert submit(http, bandit(), **{"Idempotency-Key": "b"}) == ids[2]
    assert metric(http, "ope_jobs", status="queued") == 2
    with http.stream("GET", f"/v1/jobs/{ids[0]}/events"):
        admitted(http, "watchers", 1)
        overloaded(http.get(f"/v1/jobs/{ids[0]}/events"))
        overloaded(http.get(f"/v1/jobs/{ids[0]}", headers={"Prefer": "wait=1"}))
    admitted(http, "watchers", 0)
    with pytest.raises(httpx.ReadTimeout):
        http.get(f"/v1/jobs/{ids[0]}", headers={"Prefer": "wait=60"}, timeout=0.3)
    wait_until(lambda: metric(http, "ope_admitted", kind="watchers") == 0, seconds=30)
    assert http.post(f"/v1/jobs/{ids[1]}/cancel").json()["status"] == "cancelled"
    http.delete(f"/v1/jobs/{ids[0]}")
    assert [ended(http, each)["status"] for each in ids[1:]] == ["cancelled", "succeeded"]


@pytest.mark.parametrize(
    "content",
    [
        b"[" * MEGABYTE,
        b'{"data":' * 100_000 + b"1" + b"}" * 100_000,
        json.dumps(bandit(n_bootstrap_samples=10**15)).encode(),
        json.dumps(
            bandit() | {"data": bandit()["data"] | {"step_per_trajectory": 10**15}}
        ).encode(),
    ],
    ids=["open brackets", "depth", "resamples", "steps"],
)
def test_absurd_sizes_are_refused_before_they_are_allocated(tight, content):
    reply = tight[1].post("/v1/estimates/jobs", content=content, headers=JSON)
    assert reply.status_code in (400, 413, 422)
    assert reply.json()["code"] != "out_of_memory"


def zeros_npz(name, n_bytes, **others):
    """A few megabytes that inflate to an array of `n_bytes` zeros, beside some small arrays.

    One megabyte is deflated, and repeated.
    """
    header, content, packer = io.BytesIO(), io.BytesIO(), zlib.compressobj(wbits=-15)
    layout = {"descr": "|i1", "fortran_order": False, "shape": (n_bytes,)}
    np.lib.format.write_array_header_1_0(header, layout)
    first, block = header.getvalue() + bytes(n_bytes % MEGABYTE), bytes(MEGABYTE)
    start, each = (packer.compress(x) + packer.flush(zlib.Z_FULL_FLUSH) for x in (first, block))
    np.savez(content, **others)
    with zipfile.ZipFile(content, "a") as archive:
        archive.writestr(f"{name}.npy", start + each * (n_bytes // MEGABYTE) + packer.flush())
        member = archive.filelist[-1]
        member.compress_type, member.file_size = zipfile.ZIP_DEFLATED, header.tell() + n_bytes
        member.CRC = zlib.crc32(first)
        for _ in range(n_bytes // MEGABYTE):
            member.CRC = zlib.crc32(block, member.CRC)
    return content.getvalue()


def as_bytes(document):
    return np.frombuffer(json.dumps(document).encode(), np.uint8)


@pytest.fixture(scope="module")
def roomy(tmp_path_factory):
    """Default limits on a request, in too little memory for what they keep out."""
    with capped(tmp_path_factory.mktemp("roomy"), workers=0, max_inflated_bytes="50MB") as pair:
        yield pair[1]


@pytest.mark.parametrize(
    ("n_bytes", "cause"), [(MAX_STEPS + 1, "steps"), (MAX_NPZ_INFLATED_BYTES, "inflate")]
)
def test_a_small_body_that_stands_for_a_huge_log(roomy, n_bytes, cause):
    column = {"array": "zeros"}
    data = {"reward": column, "pscore": column, "evaluation_policy_pscore": column}
    request = as_bytes({"data": data | {"step_per_trajectory": 1}})
    content = zeros_npz("zeros", n_bytes, request=request)
    reply = roomy.post("/v1/estimates/jobs", content=content, headers={"Content-Type": NPZ})
    assert cause in refused(reply, 413, "too_large")


def test_a_small_upload_that_inflates_past_the_limit(roomy):
    content = gzip.compress(b"a\n") + gzip.compress(b"1\n" * 5 * MEGABYTE) * 1000
    headers = {"Content-Type": "text/csv", "Content-Encoding": "gzip"}
    refused(roomy.post("/v1/datasets", content=content, headers=headers), 413, "dataset_too_large")


def comparison(n_policies, name="p", **settings):
    data = bandit()["data"]
    policy = {"evaluation_policy_pscore": data.pop("evaluation_policy_pscore")}
    policies = {f"{name}{n}": policy for n in range(n_policies)}
    return {"data": data, "policies": policies, **settings}


PAST_A_LIMIT = {
    "keys": ("estimates", dict.fromkeys(map(str, range(2001)), 0), 413, "too_many_keys"),
    "policies": ("comparisons", comparison(1001), 422, "invalid_request"),
    "name": ("comparisons", comparison(2, "p" * 200), 422, "invalid_data"),
    "statistics": ("comparisons", comparison(1000, n_bootstrap_samples=10**7), 413, "too_large"),
    "folds": ("estimates", bandit(fit={"folds": 21}), 422, "invalid_request"),
    "levels": (
        "distributions",
        {"data": bandit()["data"], "levels": np.linspace(0.1, 0.9, 201).tolist()},
        422,
        "invalid_request",
    ),
    "cdf": (
        "distributions",
        {"data": bandit()["data"], "max_cdf_rows": 100_001},
        422,
        "invalid_request",
    ),
}


@pytest.mark.parametrize(
    ("name", "body", "status", "code"), PAST_A_LIMIT.values(), ids=PAST_A_LIMIT
)
def test_the_limits_of_each_analysis(roomy, name, body, status, code):
    refused(roomy.post(f"/v1/{name}/jobs", json=body), status, code)


def test_the_limits_that_grow_with_a_stored_log(roomy):
    n, content = 500_001, io.BytesIO()
    ones = np.ones(n)
    np.savez(content, reward=ones, pscore=ones, target=ones, state=np.arange(n), action=0 * ones)
    stored = roomy.post("/v1/datasets", content=content.getvalue(), headers={"Content-Type": NPZ})
    log = {"dataset_id": stored.json()["id"], "data": {"step_per_trajectory": 1}}
    policy = {"evaluation_policy_pscore": "target"}
    for name, rest in {
        "comparisons": {"policies": {str(n): policy for n in range(1000)}},
        "state-values": {"data": log["data"] | policy},
        "improvements": {},
    }.items():
        refused(roomy.post(f"/v1/{name}/jobs", json=log | rest), 413, "too_large")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_direct_request_past_the_memory_fails_alone(tight):
    column = {"array": "zeros"}
    request = as_bytes(
        {"data": dict.fromkeys(("value", "log_target_density", "log_proposal_density"), column)}
    )
    content = zeros_npz("zeros", 120 * MEGABYTE, request=request)
    reply = tight[1].post("/v1/expectations", content=content, headers={"Content-Type": NPZ})
    assert "OPE_MAX_API_MEMORY_BYTES" in refused(reply, 413, "out_of_memory")


@pytest.mark.parametrize(("limit", "cap"), [(memory.RESTING_BYTES + 2**30, 2**29), ("max", None)])
def test_the_default_caps_heed_a_container(tmp_path, monkeypatch, limit, cap):
    monkeypatch.setattr(memory, "CONTAINER_LIMITS", [tmp_path / "memory.max"])
    machine = memory.share_of_memory(0.5)
    (tmp_path / "memory.max").write_text(f"{limit}\n")
    assert memory.share_of_memory(0.5) == (cap or machine)


def test_the_default_caps_fit_the_machine_together():
    settings = Settings()
    together = settings.max_work_bytes + settings.max_held_bytes
    assert together <= memory.share_of_memory(1)
    assert Settings(max_job_memory_bytes="1EB").max_work_bytes == 10**18


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("code", [0xD800, 0xDFFF, 0x110000])
def test_text_in_an_npz_that_is_not_unicode(http, order, code):
    content, data = io.BytesIO(), bandit(2)["data"] | {"state": {"array": "labels"}}
    labels = np.array([97, 98, 99, code], f"{order}u4").view(f"{order}U2")
    np.savez(content, labels=labels, request=as_bytes({"data": data}))
    reply = http.post("/v1/state-values", content=content.getvalue(), headers={"Content-Type": NPZ})
    assert "'labels' (row 1)" in refused(reply, 422, "invalid_data")


def test_a_lack_of_memory_is_not_blamed_on_the_npz(monkeypatch):
    monkeypatch.setattr("app.body.read_array", lambda *_: np.empty(1 << 60, np.int8))
    with pytest.raises(MemoryError):
        parse_body(zeros_npz("request", 1), NPZ)


def test_a_body_of_several_blocks_arrives_whole(http):
    content = json.dumps(bandit()).encode().replace(b",", b"," + b" " * 500_000)
    assert len(content) > BLOCK_BYTES
    headers = JSON | {"Idempotency-Key": "several blocks", "Prefer": "wait=60"}
    for _ in range(2):
        reply = http.post("/v1/estimates/jobs", content=content, headers=headers)
        assert reply.json()["result"] == answer(http, bandit())


def test_heavy_work_is_pointed_to_the_job_route(http):
    reply = http.post("/v1/estimates", json=endless())
    assert "/v1/estimates/jobs" in refused(reply, 413, "use_a_job")


def test_time_limits_hold_for_a_client_or_a_process_that_never_looks_up(tmp_path):
    limits = {"max_silence_seconds": 0.5, "max_direct_seconds": 0.2, "max_job_seconds": 1}
    with capped(tmp_path, workers=1, **limits) as (server, http):
        refused(http.post("/v1/estimates/jobs", json=endless()), 413, "job_time_limit")
        job_id = submit(http, wide(60_000))
        wait_until(server.job_processes, pause=0.01)
        with server.frozen(), begin_post(server, "/v1/estimates", 100, b"{") as silent:
            others, started = server.launcher.children(), time.monotonic()
            reply = http.post("/v1/estimates", json=bandit())
            assert "stopped after 1 s" in refused(reply, 413, "use_a_job")
            assert time.monotonic() - started >= 1
            assert silent.recv(12) == b"HTTP/1.1 408"
            assert ended(http, job_id)["error"]["code"] == "job_time_limit"
        wait_until(lambda: sum(map(is_gone, others)) >= 2)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_job_past_its_memory_fails_alone(tight):
    _, http = tight
    assert ended(http, submit(http, hungry()))["error"]["code"] == "job_memory_limit"
    assert ended(http, submit(http, bandit()))["status"] == "succeeded"


def test_a_full_disk_refuses_jobs_and_uploads_but_not_answers(tmp_path):
    with capped(tmp_path, workers=0, min_free_bytes="1EB") as (_, http):
        refused(http.post("/v1/estimates/jobs", json=bandit()), 507, "disk_full")
        upload = http.post("/v1/datasets", content="a\n1", headers={"Content-Type": "text/csv"})
        refused(upload, 507, "disk_full")
