"""Logs, metrics and the replies that no route makes."""

import asyncio
import json
import logging

import httpx

from app.http.logs import JsonFormatter
from app.http.observe import Observer
from tests.support.server import wait_until
from tests.support.workloads import answer, bandit, ended, metric, refused, submit


def test_unknown_routes_and_methods_are_problems(http):
    refused(http.get("/v1/estimate"), 404, "not_found")
    reply = http.get("/v1/estimates")
    refused(reply, 405, "method_not_allowed")
    assert reply.headers["allow"] == "POST"


def test_a_request_id_leads_to_its_job_in_the_log(server, http):
    job_id = submit(http, bandit(), **{"X-Request-ID": "trace-12345678"})
    ended(http, job_id)
    (line,) = [line for line in server.events("request") if line["request_id"] == "trace-12345678"]
    assert (line["job_id"], line["route"], line["status"]) == (job_id, "/v1/estimates/jobs", 202)
    (end,) = [line for line in server.events("job_finished") if line["job_id"] == job_id]
    assert end["outcome"] == "succeeded"


def test_the_log_is_json_and_holds_nothing_that_a_user_sent(server, http):
    body = bandit()
    body["data"]["reward"][0] = "patient-4711"
    http.post("/v1/estimates", json=body)
    http.get("/v1/jobs/patient-4711?name=patient-4711")
    last = http.get("/patient-4711", headers={"X-Request-ID": '"patient-4711"'})
    wait_until(lambda: last.headers["x-request-id"] in server.log)
    assert "patient-4711" not in server.log + http.get("/metrics").text
    assert all(json.loads(line)["event"] for line in server.log.splitlines())


def test_a_logged_failure_has_its_frames_and_not_its_message():
    try:
        float("patient-4711")
    except ValueError as error:
        record = logging.makeLogRecord({"levelno": logging.ERROR, "exc_info": (None, error, None)})
    line = JsonFormatter().format(record)
    assert json.loads(line)["error"] == "ValueError"
    assert "test_operations.py" in line
    assert "patient-4711" not in line


def test_metrics_count_requests_by_route(http):
    before = metric(http, "ope_requests_total", route="/v1/estimates", status="200")
    answer(http, bandit())
    assert metric(http, "ope_requests_total", route="/v1/estimates", status="200") == before + 1
    assert metric(http, "ope_store_up") == 1
    assert metric(http, "ope_disk_free_bytes") > 0


def test_an_unforeseen_fault_is_a_problem_that_points_to_the_log(capsys):
    async def broken(scope, receive, send):
        raise ValueError("patient-4711")

    async def call():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(Observer(broken))) as client:
            return await client.get("http://localhost/")

    detail = refused(asyncio.run(call()), 500, "internal_error")
    assert json.loads(line := capsys.readouterr().err)["request_id"] in detail
    assert "patient-4711" not in detail + line
