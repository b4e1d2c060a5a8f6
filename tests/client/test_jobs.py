"""Jobs and stored datasets."""

import pandas as pd
import pytest

from ope_client import Client, InputError, Job, JobCancelledError, NotFoundError, WaitTimeoutError

QUICK = {"estimators": ["snpdis"], "n_bootstrap_samples": 200}


def test_a_job_is_found_again_by_its_id_and_in_the_list(ope, arrays):
    job = ope.submit.estimate(arrays, **QUICK)
    result = job.wait()
    assert result == ope.estimate(arrays, random_state=job.random_state, **QUICK)
    assert job.created_at <= job.finished_at
    assert ope.job(job.id).wait() == result
    assert next(listed for listed in ope.jobs() if listed.id == job.id).wait() == result
    job.delete()
    with pytest.raises(NotFoundError, match="No job"):
        job.refresh()


def test_a_wait_can_time_out_and_a_job_be_cancelled(ope, arrays):
    job = ope.submit.estimate(arrays, estimators=["snpdis"], n_bootstrap_samples=10**7)
    with pytest.raises(WaitTimeoutError, match=job.id):
        job.wait(timeout=0.01)
    assert job.cancel().status == "cancelled"
    with pytest.raises(JobCancelledError):
        job.wait()


def test_a_wait_outlasts_a_short_timeout_and_asks_for_whole_seconds(server, ope, arrays):
    sent, endless = [], {"estimators": ["snpdis"], "n_bootstrap_samples": 10**7}
    job = ope.submit.estimate({**arrays, "step_per_trajectory": 1}, **endless)
    options = {"timeout": 1, "retry_seconds": 0, "event_hooks": {"request": [sent.append]}}
    with Client(server.url, progress=False, **options) as client, pytest.raises(WaitTimeoutError):
        client.job(job.id).wait(timeout=2.5)
    job.delete()
    assert {request.headers.get("prefer") for request in sent} == {None, "wait=2"}


def test_a_failed_job_raises_its_problem():
    problem = {"status": 422, "code": "invalid_data", "detail": "Bad.", "field": "x", "row": 3}
    with pytest.raises(InputError, match="Bad") as caught:
        Job({"id": "1", "status": "failed", "error": problem}, None, False).wait()
    assert (caught.value.field, caught.value.row) == ("x", 3)


def test_an_idempotency_key_names_one_request(ope, arrays):
    first, again = (ope.submit.estimate(arrays, idempotency_key="k", **QUICK) for _ in range(2))
    assert first.id == again.id
    with pytest.raises(InputError, match="Key"):
        ope.submit.estimate(arrays, idempotency_key="k", gamma=0.5, **QUICK)
    with pytest.raises(InputError, match="upload the log first"):
        ope.submit.estimate("log.csv", idempotency_key="other")


def test_a_job_outlives_the_upload_of_its_frame(ope):
    frame = pd.DataFrame(
        {"reward": [1, 3], "pscore": 0.5, "evaluation_policy_pscore": [0.25, 0.75]}
    )
    before = ope.datasets()
    job = ope.submit.estimate(frame, step_per_trajectory=1, **QUICK)
    assert ope.datasets() == before
    assert job.wait()["snpdis"].value == pytest.approx(2.5)


def test_a_dataset_is_asked_about_new_policies_until_it_is_deleted(ope):
    with ope.upload({"reward": [1, 3], "pscore": [0.5, 0.5], "action": [0, 1]}) as log:
        assert ope.dataset(log.id) == log == ope.datasets()[0]
        assert "pscore" in str(log)
        for action, value in ((0, 1), (1, 3)):
            target = {"evaluation_policy_action": [action] * 2, "step_per_trajectory": 1}
            assert ope.estimate(log, **target, **QUICK)["snpdis"].value == value
    with pytest.raises(NotFoundError):
        ope.estimate(log)


def test_a_list_runs_over_all_pages(server, ope):
    def short_pages(request):
        if int(request.url.params["offset"]) < 4:
            request.url = request.url.copy_set_param("limit", 2)

    stored = [ope.upload({"reward": [i]}) for i in range(5)]
    with Client(server.url, event_hooks={"request": [short_pages]}) as client:
        assert client.datasets()[:5] == stored[::-1]
    for log in stored:
        log.delete()


@pytest.mark.parametrize("id", ["", "..", "../datasets", "?limit=1"])
def test_an_id_cannot_name_another_route(ope, id):
    with pytest.raises((InputError, NotFoundError)):
        ope.job(id)
