"""`distributions` through the real service."""

import io

import numpy as np
import pytest

from app.analyses.distributions import DistributionsRequest
from tests.support.returns import exact_model, laws, tied_world
from tests.support.worlds import as_json

ROUTE = "/v1/distributions"
WORLD = tied_world()
EXAMPLES = DistributionsRequest.model_json_schema()["examples"]
LOG, MODEL = EXAMPLES[1]["data"], EXAMPLES[1]["return_model"]
STATELESS = {name: values for name, values in LOG.items() if name != "state"}


def answers(http, body):
    reply = http.post(ROUTE, json=body)
    assert reply.status_code == 200, reply.text
    return {row["estimator"]: row for row in reply.json()["distributions"]}


def store(http, columns):
    file = io.BytesIO()
    np.savez(file, **columns)
    headers = {"Content-Type": "application/x-npz"}
    return http.post("/v1/datasets", content=file.getvalue(), headers=headers).json()["id"]


def test_the_examples_give_what_a_pencil_does(http):
    (row,) = answers(http, EXAMPLES[0])["cdf_sntis"]["risk"]
    assert (row["quantile"], row["cvar"]) == pytest.approx((1, -3))
    rows = answers(http, EXAMPLES[1])
    assert len(rows) == 5
    for row in rows.values():
        assert [step["probability"] for step in row["cdf"]] == pytest.approx([0.2, 0.4, 1])
        assert (row["mean"], row["mean_lower"]) == (pytest.approx(1.2), None)
        assert row["cdf"][0]["upper"] is None


def test_every_estimator_is_exact_on_an_enumerated_world(http):
    body = {"data": as_json(WORLD.census(exact=False)), "return_model": exact_model(WORLD)}
    rows = answers(http, body | {"gamma": 0.9, "levels": [0.1], "n_bootstrap_samples": 200})
    truth = laws(WORLD)[0]
    assert len(rows) == 5
    for row in rows.values():
        assert [step["probability"] for step in row["cdf"]] == pytest.approx(truth.cdf)
        assert (row["risk"][0]["quantile"], row["risk"][0]["cvar"]) == pytest.approx(
            truth.risk(0.1)
        )


def test_a_stored_log_and_a_job_give_the_inline_numbers(http):
    data = WORLD.sample(np.random.default_rng(0), 200, exact=False)
    settings = {"gamma": 0.9, "random_state": 4, "n_bootstrap_samples": 300}
    inline = answers(http, {"data": as_json(data), **settings})
    data["trajectory_id"] = np.repeat(np.arange(200), data.pop("trajectory_length"))
    body = {"dataset_id": store(http, data), **settings}
    assert answers(http, body) == inline
    job = http.post(f"{ROUTE}/jobs", json=body).headers["Location"]
    result = http.get(job, headers={"Prefer": "wait=60"}).json()["result"]
    assert result["distributions"] == list(inline.values())


@pytest.mark.parametrize(
    ("stored", "model", "count"),
    [([], None, 2), (["q"], "point_mass", 4), (["q", "s"], "fitted", 5)],
)
def test_the_default_estimators_are_those_that_the_stored_columns_allow(http, stored, model, count):
    columns = {name: values for name, values in STATELESS.items() if isinstance(values, list)}
    extras = {"q": ("state_action_value_prediction", np.ones((8, 2))), "s": ("state", LOG["state"])}
    dataset = store(http, columns | dict(extras[key] for key in stored))
    rows = answers(http, {"dataset_id": dataset, "data": {"step_per_trajectory": 1}, "ci": None})
    assert (len(rows), list(rows.values())[-1]["model"]) == (count, model)


ONLY_Q = STATELESS | {"state_action_value_prediction": [[1, 1]] * 8}
BY_PSCORE = LOG | {"evaluation_policy_action_dist": None, "evaluation_policy_pscore": [0.5] * 8}


@pytest.mark.parametrize("route", [ROUTE, f"{ROUTE}/jobs"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"kernel": "gaussian"}, "continuous"),
        ({"data": STATELESS, "estimators": ["cdf_tdr"]}, "or state_action_value_prediction"),
        ({"data": ONLY_Q, "estimators": ["cdf_dm"]}, "only its mean"),
        ({"data": STATELESS, "return_model": MODEL}, "required with return_model"),
        ({"data": BY_PSCORE, "return_model": MODEL}, "Leave it out"),
        ({"data": LOG | {"pscore": None}}, "pscore"),
        ({"data": LOG | {"step_per_trajectory": 8}, "estimators": ["cdf_dm"]}, "two episodes"),
        ({"estimators": ["cdf_dm"], "fit": {"value_method": "ridge"}}, "state_features"),
        ({"estimators": ["sntis"]}, "cdf_sntis"),
        ({"levels": [5]}, "levels"),
        ({"levels": [0]}, "levels"),
        ({"levels": []}, "levels"),
        ({"ci": "ttest"}, "bootstrap"),
        ({"return_model": MODEL | {"probability": [1, 0.5, 0.75]}}, "(row 1): sums to 1.25"),
        ({"return_model": MODEL | {"value": [1, None, 2]}}, "null is not a number"),
        ({"return_model": MODEL | {"state": [[0, 0]] * 3}}, "one value a row"),
        ({"return_model": MODEL | {"value": "x"}}, "dataset_id"),
    ],
)
def test_unsuitable_input_is_told_what_is_needed(http, route, body, words):
    reply = http.post(route, json={"data": LOG} | body)
    assert reply.status_code == 422
    assert words in reply.json()["detail"]


def test_too_many_resampled_values_are_refused(http):
    reply = http.post(f"{ROUTE}/jobs", json={"data": LOG, "n_bootstrap_samples": 10**7})
    assert reply.status_code == 413
