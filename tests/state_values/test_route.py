"""`state-values` over HTTP."""

import copy

import numpy as np
import pytest

from app.analyses.state_values import StateValuesRequest
from estimators.analyses.state_values.tables import MAX_TABLE_ROWS
from tests.support.rows import alike
from tests.support.textbook import BLACKJACK_START, BLACKJACK_VALUE, blackjack
from tests.support.worlds import as_json

DATA = StateValuesRequest.model_json_schema()["examples"][0]["data"]


def post(http, data=DATA, status=200, **settings):
    data = {name: value for name, value in as_json(data).items() if value is not None}
    reply = http.post("/v1/state-values", json={"data": data, **settings})
    assert reply.status_code == status, reply.text
    return reply.json()


def test_the_example_by_hand(http):
    result = post(http)
    ill = result["states"][0]
    assert (ill["state"], ill["visits"]) == ("ill", 4)
    assert ill["ordinary"] == pytest.approx(2 * 2.56 / 4)
    assert ill["weighted"] == pytest.approx(2 * 2.56 / (2 * 2.56 + 0.4 + 0.64))
    assert [(row["state"], row["action"]) for row in result["actions"]] == [
        ("ill", 0),
        ("ill", 1),
        ("mending", 0),
        ("mending", 1),
    ]
    assert post(http, ci=None)["states"][0] == ill | {
        f"{form}_{end}": None for form in ("ordinary", "weighted") for end in ("lower", "upper")
    }


def test_blackjack_in_batches_equals_one_run_and_finds_the_value(http):
    batches, result = [blackjack(np.random.default_rng(seed), 20_000) for seed in range(3)], None
    for batch in batches:
        result = post(http, batch, previous=result)
    whole = post(http, {name: np.concatenate([b[name] for b in batches]) for name in batches[0]})
    for table in ("states", "actions"):
        for got, row in zip(result[table], whole[table], strict=True):
            assert alike(got, row, rel=1e-10)
    (row,) = (row for row in result["states"] if row["state"] == BLACKJACK_START)
    assert (row["visits"], row["reliability"]) == (60_000, "ok")
    for form in ("ordinary", "weighted"):
        assert row[f"{form}_lower"] < BLACKJACK_VALUE < row[f"{form}_upper"]
        assert row[f"{form}_upper"] - row[f"{form}_lower"] < 0.06


def test_a_stored_shuffled_file_gives_the_same_table(http):
    columns = {k: v for k, v in DATA.items() if k != "trajectory_length"}
    columns |= {"trajectory_id": [0, 0, 1, 2, 2, 3, 3], "step": [0, 1, 0, 0, 1, 0, 1]}
    lines = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    text = "\n".join([",".join(columns), *lines[::-1]])
    stored = http.post("/v1/datasets", content=text, headers={"content-type": "text/csv"}).json()
    expected = post(http, random_state=0) | {"dataset_id": stored["id"]}
    result = post(http, {}, dataset_id=stored["id"], random_state=0)
    result["checkpoint"]["episode_hashes"]["ids"].clear()  # Only the file has ids.
    assert result == expected


def test_a_batch_is_not_counted_twice(http):
    other = DATA | {"reward": DATA["reward"][::-1]}
    both = post(http, other, previous=post(http))
    for again in (DATA, other):
        reply = http.post("/v1/state-values", json={"data": again, "previous": both})
        assert (reply.status_code, reply.json()["field"]) == (422, "previous")
    renamed = DATA | {"trajectory_length": None, "trajectory_id": [7, 7, 8, 9, 9, 10, 10]}
    assert post(http, renamed, previous=both)["n_trajectories"] == 12


def test_single_episodes_may_go_the_same_way(http):
    one = {name: values[:2] for name, values in DATA.items()} | {"trajectory_length": [2]}
    assert post(http, one, previous=post(http, one))["n_trajectories"] == 2


def test_actions_merge_by_name_whatever_their_order(http):
    named = DATA | {"action": [["wait", "dose"][action] for action in DATA["action"]]}
    first = post(http, named | {"action_labels": ["wait", "unused", "dose"]})
    rows = post(http, named, previous=first)["actions"]
    assert [row["action"] for row in rows] == ["dose", "wait"] * 2
    assert [row["visits"] for row in rows] == [2, 6, 2, 4]


def test_a_number_in_one_batch_is_its_text_in_another(http):
    first = post(http, DATA | {"state": [7, 10, 7, 7, 10, 7, 10]})
    rows = post(http, DATA | {"state": ["7", "x", "7", "7", "x", "7", "x"]}, previous=first)[
        "states"
    ]
    assert {row["state"]: row["visits"] for row in rows} == {"7": 8, "10": 3, "x": 3}


@pytest.mark.parametrize(
    "change", [{"action": None}, {"action": [0.3] * 7, "action_type": "continuous"}]
)
def test_without_discrete_actions_only_states_are_valued(http, change):
    result = post(http, DATA | change)
    assert (result["states"], result["actions"]) == (post(http)["states"], [])
    assert "discrete actions" in result["notes"][0]


KERNEL = {"action_type": "continuous", "evaluation_policy_pscore": None}


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"state": None, "state_features": [[0.5, 1.0]] * 7}, "state_features", "Give state"),
        ({"state": [[0.5, 1.0]] * 7}, "state", "one value a row"),
        ({"state": [0.5] * 7}, "state", "ids"),
        ({"state": None}, "state", "required"),
        ({"pscore": None}, "pscore", "required"),
        ({"evaluation_policy_pscore": None}, "evaluation_policy_action_dist", "required"),
        (KERNEL | {"evaluation_policy_action": [0.1] * 7}, "evaluation_policy_action", "density"),
    ],
)
def test_unfit_data_is_told_what_is_needed(http, change, field, words):
    problem = post(http, DATA | change, 422)
    assert problem["field"] == field
    assert words in problem["detail"]


@pytest.mark.parametrize(
    ("change", "settings", "field"),
    [
        ({}, {"gamma": 0.9}, "gamma"),
        ({}, {"visit": "every"}, "visit"),
        ({"action": None}, {}, "action"),
        ({"action": ["a"] * 7}, {}, "action"),
        ({"state": [0] * 7}, {}, "state"),
    ],
)
def test_a_batch_unlike_the_previous_is_refused(http, change, settings, field):
    problem = post(http, DATA | change, 422, previous=post(http), **settings)
    assert problem["field"] == field
    assert "previous" in problem["detail"]


@pytest.mark.parametrize("rest", [True, False])
def test_another_format_version_is_refused(http, rest):
    saved = (post(http)["checkpoint"] if rest else {}) | {"format_version": 3}
    assert "format version" in post(http, status=422, previous={"checkpoint": saved})["detail"]


def places(node, path=()):
    yield path
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node))[:1]:
            yield from places(node[key], (*path, key))


def test_a_damaged_previous_gives_a_422_or_a_finite_result(http):
    saved = {"checkpoint": post(http)["checkpoint"]}
    for *path, last in list(places(saved))[1:]:
        for value in (None, [], "x", -1, 0, 1e15, 1e300, 10**30):
            node = damaged = copy.deepcopy(saved)
            for key in path:
                node = node[key]
            node[last] = value
            reply = http.post("/v1/state-values", json={"data": DATA, "previous": damaged})
            assert reply.status_code in (200, 422), (path, last, value)
            if reply.status_code == 422:
                assert "previous" in reply.json()["detail"]
            else:
                for column in reply.json()["checkpoint"]["states"]["sums"].values():
                    assert None not in column


def test_too_long_a_table_is_refused(http):
    n = MAX_TABLE_ROWS + 1
    ones = [1] * n
    data = {"step_per_trajectory": 1, "state": list(range(n)), "reward": ones, "pscore": ones}
    assert "merge" in post(http, data | {"evaluation_policy_pscore": ones}, 413)["detail"]


def test_a_job_takes_previous_and_gives_the_same_numbers(http):
    body = {"data": DATA | {"reward": [1] * 7}, "previous": post(http), "random_state": 0}
    address = http.post("/v1/state-values/jobs", json=body).headers["location"]
    job = http.get(address, headers={"prefer": "wait=60"}).json()
    assert job["result"] == post(http, **body)


def test_the_settings_of_the_other_routes_are_answered_with_a_note(http):
    result = post(http, ci="bootstrap", n_bootstrap_samples=200)
    assert result["states"] == post(http, ci="score")["states"]
    assert "score intervals" in result["notes"][0]
