"""A job's life, as a caller sees it."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.analyses import ANALYSES
from tests.support.server import wait_until
from tests.support.workloads import (
    answer,
    bandit,
    ended,
    endless,
    job,
    lasting,
    refused,
    submit,
    under_way,
    upload,
)


def folders(server, job_id):
    return list(server.data_dir.glob(f"jobs/{job_id}.*"))


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.name)
def test_a_job_equals_the_direct_answer_and_has_a_report(http, analysis):
    for example in analysis.request.model_json_schema()["examples"]:
        body = example | {"random_state": 7}
        direct = http.post(f"/v1/{analysis.name}", json=body)
        accepted = http.post(f"/v1/{analysis.name}/jobs", json=body)
        assert (direct.status_code, accepted.status_code) == (200, 202)
        assert ended(http, accepted.json()["id"])["result"] == direct.json()
        report = http.get(f"{accepted.headers['location']}/report")
        assert report.headers["content-type"] == "text/html; charset=utf-8"
        assert report.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_submit_says_where_and_when_to_look(http):
    reply = http.post("/v1/estimates/jobs", json=bandit())
    assert reply.headers["location"] == f"/v1/jobs/{reply.json()['id']}"
    assert int(reply.headers["retry-after"]) > 0
    done = ended(http, reply.json()["id"])
    assert (done["status"], done["progress"], done["error"]) == ("succeeded", 1, None)
    assert None not in (done["created_at"], done["started_at"], done["finished_at"])


def test_a_drawn_seed_is_fixed_at_submit_and_reproduces_the_job(http):
    accepted = http.post("/v1/estimates/jobs", json=bandit(random_state=None)).json()
    again = answer(http, bandit(random_state=accepted["random_state"]))
    assert ended(http, accepted["id"])["result"] == again


def test_bad_input_is_refused_before_the_202(http):
    body = bandit()
    body["data"]["pscore"][3] = 0
    direct = http.post("/v1/estimates", json=body)
    assert direct.status_code == 422
    assert http.post("/v1/estimates/jobs", json=body).json() == direct.json()


def test_prefer_wait_holds_the_reply_until_the_job_ends_or_time_is_up(http):
    reply = http.post("/v1/estimates/jobs", json=bandit(), headers={"Prefer": "wait=60"})
    assert reply.json()["result"] == answer(http, bandit())
    job_id = submit(http, endless())
    for prefer in ("respond-async, wait=0.2", "wait=soon", "wait=-1"):
        waited = http.get(f"/v1/jobs/{job_id}", headers={"Prefer": prefer})
        assert waited.json()["status"] in ("queued", "running")
    http.delete(f"/v1/jobs/{job_id}")


def test_one_key_makes_one_job_however_many_send_it_at_once(server, http):
    key = {"Idempotency-Key": "../at once"}
    with ThreadPoolExecutor(6) as pool:
        (job_id,) = set(pool.map(lambda _: submit(http, bandit(), **key), range(6)))
    assert ended(http, job_id)["status"] == "succeeded"
    assert len(folders(server, job_id)) == 1
    other = http.post("/v1/estimates/jobs", json=bandit(seed=1), headers=key)
    refused(other, 422, "idempotency_key_reused")
    http.delete(f"/v1/jobs/{job_id}")
    assert ended(http, submit(http, bandit(seed=1), **key))["result"]["random_state"] == 1


def test_a_repeat_finds_its_job_after_the_dataset_is_gone(http):
    body, key = upload(http, bandit()), {"Idempotency-Key": "after the dataset"}
    job_id = submit(http, body, **key)
    http.delete(f"/v1/datasets/{body['dataset_id']}")
    assert submit(http, body, **key) == job_id


def test_a_cancel_ends_the_process_and_frees_the_disk(server, http):
    job_id = submit(http, endless())
    under_way(http, job_id)
    assert server.job_processes()
    assert http.post(f"/v1/jobs/{job_id}/cancel").json()["status"] == "cancelled"
    wait_until(lambda: not server.job_processes())
    assert job(http, job_id)["status"] == "cancelled"
    refused(http.get(f"/v1/jobs/{job_id}/report"), 409, "no_result")
    assert [path.name for path in folders(server, job_id)[0].iterdir()] == ["job.json"]


def test_a_cancel_or_delete_that_crosses_the_end_of_a_job_is_no_error(server, http):
    logged = len(server.log)
    for method, tail in [("POST", "/cancel"), ("DELETE", "")] * 8:
        job_id = submit(http, bandit())
        wait_until(lambda each=job_id: job(http, each)["status"] != "queued", pause=0)
        assert http.request(method, f"/v1/jobs/{job_id}{tail}").is_success
    assert ended(http, submit(http, bandit()))["status"] == "succeeded"
    assert '"level": "error"' not in server.log[logged:]


def test_a_key_that_a_delete_has_freed_starts_a_new_job_at_once(http):
    key = {"Idempotency-Key": "freed while running"}
    job_id = submit(http, endless(), **key)
    under_way(http, job_id)
    http.delete(f"/v1/jobs/{job_id}")
    assert ended(http, submit(http, bandit(), **key))["result"] == answer(http, bandit())


def test_a_cancel_leaves_a_finished_job_as_it_is(http):
    done = ended(http, submit(http, bandit()))
    assert http.post(f"/v1/jobs/{done['id']}/cancel").json() == done


def test_a_delete_stops_the_job_and_leaves_nothing(server, http):
    job_id = submit(http, endless())
    under_way(http, job_id)
    assert http.delete(f"/v1/jobs/{job_id}").status_code == 204
    wait_until(lambda: not server.job_processes())
    refused(http.get(f"/v1/jobs/{job_id}"), 404, "job_not_found")
    assert not folders(server, job_id)


@pytest.mark.parametrize("job_id", ["0" * 32, "%2e%2e", "%00", "secret", "x" * 3000])
def test_an_unknown_id_is_a_404_on_every_route(http, job_id):
    reads = [("GET", tail) for tail in ("", "/events", "/report")]
    for method, tail in [*reads, ("DELETE", ""), ("POST", "/cancel")]:
        refused(http.request(method, f"/v1/jobs/{job_id}{tail}"), 404, "job_not_found")


def test_the_list_comes_in_pages_newest_first(http):
    ids = [ended(http, submit(http, bandit(seed=seed)))["id"] for seed in range(3)]
    first = http.get("/v1/jobs?limit=2").json()
    second = http.get(f"/v1/jobs?limit=1&offset={first['next_offset']}").json()
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert http.get("/v1/jobs?offset=100000").json() == {"items": [], "next_offset": None}
    assert "limit" in refused(http.get("/v1/jobs?limit=0"), 422, "invalid_parameter")


def test_events_show_rising_progress_and_end_with_the_result(http):
    job_id = submit(http, lasting(0.8))
    with http.stream("GET", f"/v1/jobs/{job_id}/events") as stream:
        assert stream.headers["content-type"].startswith("text/event-stream")
        events = [json.loads(line[6:]) for line in stream.iter_lines() if line.startswith("data: ")]
    progress = [event["progress"] for event in events]
    assert progress == sorted(progress)
    assert any(0 < fraction < 1 for fraction in progress)
    assert events[-1] == job(http, job_id)
    assert events[-1]["status"] == "succeeded"
