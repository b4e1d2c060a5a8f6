"""`improvements` over HTTP."""

import numpy as np
import pytest

from app.analyses.improvements import ImprovementsRequest
from tests.support.textbook import gridworld, optimal_value, value_of
from tests.support.worlds import as_json

DATA = ImprovementsRequest.model_json_schema()["examples"][0]["data"]


def post(http, data, **settings):
    return http.post("/v1/improvements", json={"data": data, "random_state": 0, **settings})


def test_the_example_names_its_actions_and_repeats(http):
    result = post(http, DATA).json()
    assert {row["state"]: row["action"] for row in result["policy"]} == {
        "mild": "rest",
        "severe": "drug",
    }
    assert (result["estimator"], result["value"], result["behavior_value"]) == ("snpdis", 1, 0.5)
    assert result["n_training_trajectories"] == result["n_held_out_trajectories"] == 20
    assert post(http, DATA).json() == result


def test_the_gridworld(http):
    world = gridworld()
    data = as_json(world.sample(np.random.default_rng(0), 4000, exact=False))
    result = post(http, data).json()
    best = optimal_value(world)
    assert value_of(world, {r["state"]: r["action"] for r in result["policy"]}) == pytest.approx(
        best
    )
    assert result["estimator"] == "sm_sndr"
    assert result["lower"] <= best <= result["upper"]


def test_a_target_given_or_stored_plays_no_part(http):
    columns = {name: values for name, values in DATA.items() if name != "step_per_trajectory"}
    columns["evaluation_policy_pscore"] = [7] * 40
    lines = [",".join(map(str, row)) for row in zip(*columns.values(), strict=True)]
    text = "\n".join([",".join(columns), *lines])
    stored = http.post("/v1/datasets", content=text, headers={"content-type": "text/csv"}).json()
    expected = post(http, DATA).json()
    result = post(http, {"step_per_trajectory": 1}, dataset_id=stored["id"]).json()
    assert result == expected | {"dataset_id": stored["id"]}
    assert post(http, DATA | columns).json() == expected


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"state": None, "state_features": [[0.5, 1.0]] * 40}, "state_features", "Give state"),
        ({"action": [0.5] * 40, "action_type": "continuous"}, "action_type", "bins"),
        ({"action": None}, "action", "required"),
        ({"pscore": None}, "pscore", "required"),
        ({"step_per_trajectory": 40}, "reward", "two are needed"),
    ],
)
def test_unfit_data_is_told_what_is_needed(http, change, field, words):
    reply = post(http, DATA | change)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert words in reply.json()["detail"]


@pytest.mark.parametrize("holdout", [1e-9, 1 - 1e-9])
def test_each_side_keeps_an_episode(http, holdout):
    result = post(http, DATA, holdout=holdout).json()
    assert min(result["n_training_trajectories"], result["n_held_out_trajectories"]) == 1
