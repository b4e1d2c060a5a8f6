"""A report says what it is about, and its own request gives its numbers again."""

import html
import json
import re
from datetime import UTC, datetime

import pytest

from app.analyses import ANALYSES
from app.http.named_examples import named_examples
from app.origin import request_of
from tests.support.workbench import store, store_examples
from tests.support.workloads import bandit, refused, upload

CLINIC = {"dataset_id": "example-clinic"}
AWKWARD = {
    "data": {"state": None, "evaluation_policy_action": "conservative"},
    "where": {
        "step": {"to": 1},
        "trajectory_id": {"from": 100},
        "state": {"exactly": ["mild", "severe"]},
    },
    "fit": {"folds": 3},
    "ci": None,
}
REQUESTS = [("estimates", CLINIC | AWKWARD)] + [
    (analysis.name, {k: v for k, v in example["value"].items() if k != "random_state"})
    for analysis in ANALYSES
    for example in named_examples(
        analysis.name, analysis.request.model_json_schema()["examples"]
    ).values()
    if "dataset_id" in example["value"]
]


def finished(http, analysis, body):
    job = http.post(f"/v1/{analysis}/jobs", json=body, headers={"Prefer": "wait=60"}).json()
    assert job["status"] == "succeeded", job
    return job["result"], html.unescape(http.get(job["report_url"]).text)


def printed_request(page):
    return json.loads(re.search("<pre>(.*)</pre>", page, re.DOTALL)[1])


@pytest.mark.parametrize(("analysis", "body"), REQUESTS)
def test_a_reports_own_request_gives_the_same_numbers(http, analysis, body):
    store_examples(http)
    result, page = finished(http, analysis, body)
    assert http.post(f"/v1/{analysis}", json=printed_request(page)).json() == result


def test_a_report_on_inline_arrays_says_that_they_must_be_put_back(http):
    result, page = finished(http, "estimates", body := bandit())
    assert "once its arrays, and any previous result, are put back" in page
    assert (
        http.post("/v1/estimates", json=printed_request(page) | {"data": body["data"]}).json()
        == result
    )


def test_settings_that_list_every_field_as_null_still_make_a_request(http):
    store_examples(http)
    fields = ANALYSES[0].request.model_fields["data"].annotation.model_fields
    body = CLINIC | {"random_state": 1, "ci": None}
    stored = body | {"data": dict.fromkeys(fields) | {"action_type": "discrete"}, "fit": None}
    assert http.post("/v1/estimates", json=stored).status_code == 422
    again, expected = (http.post("/v1/estimates", json=x) for x in (request_of(stored), body))
    assert again.json() == expected.json()


def test_a_report_names_its_policy_its_log_and_its_date(http):
    store_examples(http)
    before = datetime.now(UTC).replace(second=0, microsecond=0)
    result, page = finished(http, "estimates", CLINIC | AWKWARD)
    facts = dict(re.findall("<dt>([^<]*):</dt> <dd><bdi>(.*?)</bdi>", page))
    made = datetime.strptime(facts.pop("Date"), "%d %B %Y, %H:%M UTC").replace(tzinfo=UTC)
    assert before <= made <= datetime.now(UTC)
    assert facts == {
        "Policy": "column “conservative”",
        "Log": f"example-clinic (…{result['dataset_id'][-6:]})",
        "Only where": "step is up to 1; trajectory_id is from 100; state is mild or severe",
        "Reward": "column “reward”",
    }


RULES = {
    "always “rest”": {"action": "rest"},
    "every action alike": {"uniform": True},
    "a softmax of the scores in “step”, “reward”, “pscore”, at temperature 9": {
        "scores": ["step", "reward", "pscore"],
        "temperature": 9,
    },
}
ACTIONS = {"action_labels": ["rest", "pills", "infusion"], "state": None}


@pytest.mark.parametrize("words", RULES)
def test_a_report_says_what_its_rule_is_and_repeats_it(http, words):
    store_examples(http)
    body = CLINIC | {"data": ACTIONS | {"evaluation_policy": RULES[words]}}
    result, page = finished(http, "estimates", body)
    assert f"<dt>Policy:</dt> <dd><bdi>{words}</bdi>" in page
    assert http.post("/v1/estimates", json=printed_request(page)).json() == result


def test_a_reports_request_keeps_its_table_when_the_name_moves_on(http):
    store_examples(http)
    states = ["mild", "moderate", "severe"]
    store(http, [["state", "action"], *([state, "rest"] for state in states)], name="plan")
    policies = {"plan": {"evaluation_policy": {"table": "plan", "on": ["state"]}}}
    result, page = finished(http, "comparisons", CLINIC | {"policies": policies})
    store(http, [["state", "action"], *([state, "pills"] for state in states)], name="plan")
    assert "plan (a lookup table, “plan”)" in page
    assert http.post("/v1/comparisons", json=printed_request(page)).json() == result


@pytest.mark.parametrize(
    "rule",
    [
        {"table": [{"step": 0, "action": 1}], "on": ["step"]},
        {"scores": {"values": [0, 1] * 20, "lengths": [2] * 20}},
    ],
)
def test_a_request_that_lost_its_rules_rows_says_so(http, rule):
    rows = [["action", "reward", "pscore"], *([i % 2, i % 3, 0.5] for i in range(20))]
    data = {"step_per_trajectory": 1, "evaluation_policy": rule}
    _, page = finished(http, "estimates", {"dataset_id": store(http, rows), "data": data})
    assert "once its arrays, and any previous result, are put back" in page


def test_a_dataset_that_is_not_read_or_is_contradicted_is_refused(http):
    stored = {"dataset_id": upload(http, bandit(20))["dataset_id"]}
    for n_rows, words in ((20, "is not read"), (8, "has 20 rows, but the inline arrays have 8")):
        reply = http.post("/v1/estimates", json=bandit(n_rows) | stored)
        assert words in refused(reply, 422, "invalid_request")
    beside = {"data": {"step_per_trajectory": 1, "reward": [1] * 20}}
    assert http.post("/v1/estimates", json=beside | stored).json()["behavior_value"] == 1


def test_a_dataset_may_hold_only_the_model_of_the_return(http):
    body = ANALYSES[2].request.model_json_schema()["examples"][1] | {"random_state": 0}
    model = body["return_model"]
    stored = {"dataset_id": store(http, [list(model), *zip(*model.values(), strict=True)])}
    named = body | stored | {"return_model": {name: name for name in model}}
    found, expected = (http.post("/v1/distributions", json=x).json() for x in (named, body))
    assert found == expected | stored
