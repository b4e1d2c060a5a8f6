"""`comparisons` over HTTP, with inline arrays and stored columns."""

import io

import numpy as np
import pytest

from app.analyses.comparisons import ComparisonsRequest
from app.data.schemas import PolicyFields
from tests.support.contests import Contest, greedy
from tests.support.worlds import as_json, random_world

DIST, Q = "evaluation_policy_action_dist", "state_action_value_prediction"
RHO = "state_marginal_importance_weight"
QUICK = {"random_state": 3, "n_bootstrap_samples": 500}
EXAMPLES = ComparisonsRequest.model_json_schema()["examples"]


def contest_of(horizon):
    world = random_world(1, horizon=horizon)
    policies = {"good": greedy(world, 0.4), "bad": greedy(world, 0.4, -1)}
    return Contest(world, policies, 300, models="exact")


def fields_of(horizon):
    fields = contest_of(horizon).fields(np.random.default_rng(0))
    for each in fields.values():
        del each["trajectory_length"]
    return fields


def body_of(fields, horizon=3):
    def part(each, own):
        return as_json({k: v for k, v in each.items() if (k in PolicyFields.model_fields) == own})

    data = part(fields["good"], False) | {"step_per_trajectory": horizon}
    return {"data": data, "policies": {k: part(v, True) for k, v in fields.items()}} | QUICK


def store(http, fields):
    """The good policy's columns under the fields' own names, and the bad one's beside them."""
    file = io.BytesIO()
    np.savez(file, **fields["good"], **{f"bad_{k}": v for k, v in fields["bad"].items()})
    headers = {"content-type": "application/x-npz"}
    return http.post("/v1/datasets", content=file.getvalue(), headers=headers).json()["id"]


def post(http, body, status=200, route="comparisons"):
    reply = http.post(f"/v1/{route}", json=body)
    assert reply.status_code == status, reply.text
    return reply.json()


@pytest.fixture(scope="module")
def stored(http):
    return {"dataset_id": store(http, fields_of(3)), "data": {"step_per_trajectory": 3}} | QUICK


@pytest.mark.parametrize("example", EXAMPLES)
def test_the_examples_run(http, example):
    assert [row["policy"] for row in post(http, example)["policies"]] == ["always 1", "mostly 0"]


def test_a_job_stored_columns_and_estimates_all_give_the_same_numbers(http, stored):
    body = body_of(fields_of(3)) | {"estimator": "sm_sndr"}
    direct = post(http, body)
    job = post(http, body, 202, "comparisons/jobs")
    assert (
        http.get(f"/v1/jobs/{job['id']}", headers={"prefer": "wait=60"}).json()["result"] == direct
    )
    named = {"good": {f: f for f in (DIST, Q, RHO)}, "bad": {f: f"bad_{f}" for f in (DIST, Q, RHO)}}
    columns = post(http, stored | {"policies": named, "estimator": "sm_sndr"})
    assert columns["policies"] == direct["policies"]
    alone = post(http, stored | {"estimators": ["sm_sndr"]}, route="estimates")["estimates"][0]
    for key in ("value", "lower", "upper", "reliability"):
        assert direct["policies"][0][key] == alone[key]


def test_shuffled_rows_give_the_same_values(http):
    fields, order = fields_of(3), np.random.default_rng(0).permutation(900)
    body = body_of({name: {k: v[order] for k, v in each.items()} for name, each in fields.items()})
    del body["data"]["step_per_trajectory"]
    body["data"] |= {
        "trajectory_id": [f"e{i // 3:03}" for i in order],
        "step": (order % 3).tolist(),
    }
    assert post(http, body)["policies"] == post(http, body_of(fields))["policies"]


def test_a_policy_never_takes_a_stored_column_that_it_does_not_name(http, stored):
    body = stored | {"policies": {"bad": {DIST: f"bad_{DIST}"}}}
    result = post(http, body)
    assert result["estimator"] == "snpdis"
    assert f"Not used: the stored {Q}, {RHO}" in result["notes"][0]
    assert post(http, body | {"estimator": "sm_is"}, 422)["field"] == f"policies.bad.{RHO}"
    assert post(http, stored | {"policies": {"bare": {}}}, 422)["field"] == f"policies.bare.{DIST}"


def test_two_targets_cannot_name_one_column_of_weights(http, stored):
    policies = {"good": {DIST: DIST, RHO: RHO}, "bad": {DIST: f"bad_{DIST}", RHO: RHO.upper()}}
    problem = post(http, stored | {"policies": policies}, 422)
    assert problem["field"] == f"policies.bad.{RHO}"
    assert "is also named by 'good'" in problem["detail"]
    post(http, stored | {"policies": {"good": policies["good"], "again": policies["good"]}})


def test_a_bandits_reward_model_serves_every_policy(http):
    fields = fields_of(1)
    body = body_of(fields, 1)
    own = post(http, body)
    for policy in body["policies"].values():
        body["data"][Q] = policy.pop(Q)
    named = {"good": {DIST: DIST}, "bad": {DIST: f"bad_{DIST}"}}
    columns = {"dataset_id": store(http, fields), "data": {"step_per_trajectory": 1}} | QUICK
    assert own["estimator"] == "sndr"
    assert post(http, body)["policies"] == own["policies"]
    assert post(http, columns | {"policies": named})["policies"] == own["policies"]


def test_true_values_score_every_estimator_that_the_policies_allow(http):
    truth, body = contest_of(3).true_values, body_of(fields_of(3))
    result = post(http, body | {"true_values": truth})
    scores = {row["estimator"]: row for row in result["estimator_scores"]}
    assert len(scores) == 17
    errors = [row["value"] - row["true_value"] for row in result["policies"]]
    assert scores["sndr"]["mean_squared_error"] == pytest.approx(np.mean(np.square(errors)))
    assert (scores["sndr"]["rank_correlation"], scores["sndr"]["regret"]) == (1, 0)
    assert result["safety_threshold"] == result["behavior_value"]
    assert len(result["top_k"]) == 34
    few = post(http, body | {"true_values": truth, "scored_estimators": ["tis"]})
    assert few["estimator_scores"] == [scores["sndr"], scores["tis"]]


TINY = EXAMPLES[0]
ONES = {"evaluation_policy_action": [1] * 6}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"policies": {}}, "policies: "),
        ({"policies": {" ": ONES}}, "policies: ' ' will not do"),
        ({"policies": {"x" * 201: ONES}}, "1 to 200 characters"),
        ({"policies": {str(i): ONES for i in range(1001)}}, "at most 1000"),
        ({"policies": {"a": ONES, "b": {DIST: [[0.5, 0.4]] * 6}}}, f"policies.b.{DIST} (row 0)"),
        ({"policies": {"b": {DIST: [[1, 0], None]}}}, f"policies.b.{DIST} (row 1)"),
        ({"policies": {"b": {DIST: [[1, 0]] * 5}}}, f"policies.b.{DIST}: has 5 rows"),
        ({"policies": {"b": {DIST: [[1]] * 6}}}, "With the policy 'b', action (row 1)"),
        (
            {"policies": {"b": {"evaluation_policy_acton": [1]}}},
            "policies.b.evaluation_policy_acton",
        ),
        ({"policies": {"b": [1, 2]}}, "policies.b: must be a JSON object"),
        ({"estimator": "sndr"}, f"policies.always 1.{Q}: is required for sndr"),
        ({"data": TINY["data"] | {RHO: [1] * 6}}, f"data: {RHO} describes one policy"),
        ({"data": TINY["data"] | {"step_per_trajectory": 2, Q: [[0, 1]] * 6}}, "depends on the"),
        ({"data": TINY["data"] | {"pscore": None}}, "pscore: is required"),
        ({"rank_by": "lower", "ci": None}, "without an interval"),
        ({"true_values": {"always 1": 1}}, "true_values: lacks 'mostly 0'"),
        ({"true_values": {"always1": 1}}, "Did you mean 'always 1'?"),
        ({"ci": "betting", "return_range": [0, 0.5]}, "return_range"),
        ({"alpha": 5e-324}, "alpha: "),
        ({"safety_threshold": 1}, "needs true_values"),
    ],
)
def test_bad_input_is_refused_before_a_job_starts(http, change, words):
    assert words in post(http, TINY | change, 422, "comparisons/jobs")["detail"]


def test_too_many_resampled_values_are_refused(http):
    body = TINY | {"policies": {str(i): ONES for i in range(100)}, "n_bootstrap_samples": 10**6}
    assert post(http, body, 413, "comparisons/jobs")["field"] == "n_bootstrap_samples"


def test_more_policies_than_memory_allows_are_refused_after_the_first(http):
    columns = {"reward": np.ones(20_000), "pscore": np.full(20_000, 0.02)}
    columns |= {"action": np.zeros(20_000, int), DIST: np.full((20_000, 50), 0.02, np.float32)}
    body = {"dataset_id": store(http, {"good": columns, "bad": {}})}
    body |= {"data": {"step_per_trajectory": 1}}
    body |= {"policies": {str(i): {DIST: DIST} for i in range(1000)}}
    assert "may compare 689 policies" in post(http, body, 413, "comparisons/jobs")["detail"]
