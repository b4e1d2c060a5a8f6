"""Which stored columns a request uses, and what happens where they disagree."""

import io

import numpy as np
import pytest

from tests.support.worlds import as_json, random_world

FULL = random_world(0, horizon=5).sample(np.random.default_rng(0), 40)
del FULL["trajectory_length"]
STEP, IDS = np.tile(np.arange(5), 40), np.repeat(np.arange(40), 5)
DIST = "evaluation_policy_action_dist"
Q, INITIAL = "state_action_value_prediction", "initial_state_value_prediction"


def ask(http, columns, data=None, estimators=("snpdis",)):
    file = io.BytesIO()
    np.savez(file, **columns)
    headers = {"Content-Type": "application/x-npz"}
    stored = http.post("/v1/datasets", content=file.getvalue(), headers=headers).json()["id"]
    body = {"dataset_id": stored, "data": as_json(data or {}), "random_state": 0}
    reply = http.post("/v1/estimates", json=body | {"estimators": list(estimators)}).json()
    assert reply.pop("dataset_id", stored) == stored
    return reply


def test_markers_that_agree_pass_in_silence(http):
    columns = FULL | {"done": STEP == 4, "step": STEP, "truncated": (STEP == 4) & (IDS > 9)}
    result = ask(http, columns)
    assert (result["n_trajectories"], result["notes"]) == (40, [])
    assert ask(http, columns | {"trajectory_id": IDS}) == result


BY_TIME = np.argsort(STEP, kind="stable")


@pytest.mark.parametrize(
    ("markers", "field"),
    [
        ({"done": (STEP == 4)[BY_TIME], "step": STEP[BY_TIME]}, "step"),
        ({"done": (STEP == 4) & (IDS % 2 == 1), "truncated": STEP == IDS % 5}, "truncated"),
        ({"trajectory_id": IDS, "done": STEP == 2}, "done"),
    ],
)
def test_a_stored_marker_that_another_column_contradicts_is_refused(http, markers, field):
    problem = ask(http, FULL | markers)
    assert (problem["status"], problem["field"]) == (422, field)
    assert "inside an episode" in problem["detail"]


def test_a_named_marker_wins_only_if_the_other_is_set_to_null(http):
    columns, data = FULL | {"trajectory_id": IDS}, {"step_per_trajectory": 10}
    assert "trajectory_id (index 4" in ask(http, columns, data)["detail"]
    assert ask(http, columns, data | {"trajectory_id": None})["n_trajectories"] == 20


def test_a_new_model_does_not_borrow_the_stored_initial_values(http):
    data = {"step_per_trajectory": 5, Q: FULL[Q] / 2}
    with_them = ask(http, FULL | {INITIAL: np.full(40, 70.0)}, data, ["sm_sndr"])
    assert with_them["estimates"] == ask(http, FULL, data, ["sm_sndr"])["estimates"]


def test_a_fitted_dm_reads_the_same_columns_in_any_company(http):
    columns = {name: FULL[name] for name in FULL if name != Q} | {
        "state": STEP % 2,
        "done": STEP == 4,
    }
    alone, together = (ask(http, columns, None, names) for names in (["dm"], ["dm", "sam_is"]))
    assert alone["estimates"][0]["upper"] == together["estimates"][0]["upper"]


def test_a_stored_q_that_the_target_cannot_use_is_explained(http):
    columns = FULL | {"evaluation_policy_pscore": FULL["pscore"]}
    del columns[DIST]
    data = {"step_per_trajectory": 5}
    assert "whole distribution" in ask(http, columns, data, ["dr"])["detail"]


NEW = np.random.default_rng(1).dirichlet(np.ones(3), 200)
RHO = "state_marginal_importance_weight"


@pytest.mark.parametrize("target", [NEW, "other"], ids=["inline", "column"])
@pytest.mark.parametrize("stored_target", [True, False])
def test_a_new_target_takes_no_stored_model(http, target, stored_target):
    logged = {name: FULL[name] for name in ("action", "reward", "pscore")} | {"other": NEW}
    logged |= {"done": STEP == 4, "state": STEP % 2}
    models = {name: FULL[name] for name in FULL if name not in logged and name != DIST}
    models |= {INITIAL: np.full(40, 70.0)} | ({DIST: FULL[DIST]} if stored_target else {})
    names = ["dm", "sndr", "sm_sndr", "sam_snis"]
    result = ask(http, logged | models, {DIST: target}, names)
    assert result["estimates"] == ask(http, logged, {DIST: target}, names)["estimates"]
    assert all(name in result["notes"][0] for name in (Q, RHO, INITIAL))


def test_stored_values_of_another_target_are_refused_with_the_mend_or_used_if_named(http):
    columns = {name: FULL[name] for name in FULL if name != Q} | {"done": STEP == 4}
    columns |= dict.fromkeys(("logged_action_value_prediction", "state_value_prediction"), STEP)
    problem = ask(http, columns, {DIST: NEW}, ["sm_sndr"])
    assert (problem["status"], "name it in the request" in problem["detail"]) == (422, True)
    named = {name: name for name in columns if name.endswith("prediction") or name == RHO}
    assert ask(http, columns, {DIST: NEW} | named, ["sm_sndr"])["notes"] == []


def test_the_stored_target_keeps_its_models_whether_or_not_it_is_named(http):
    columns = FULL | {"done": STEP == 4}
    result = ask(http, columns, None, ["sm_sndr"])
    assert (result["fitted"], result["notes"]) == ([], [])
    assert ask(http, columns, {DIST: DIST.upper()}, ["sm_sndr"]) == result


def test_in_one_step_a_model_of_the_reward_serves_every_target(http):
    data = {"step_per_trajectory": 1, DIST: NEW}
    result = ask(http, FULL, data, ["dr"])
    assert result == ask(http, FULL, data | {Q: Q}, ["dr"])
    assert result["notes"] == []


def test_of_two_stored_targets_only_the_default_owns_the_models(http):
    columns = FULL | {"trajectory_id": IDS, "evaluation_policy_action": 0 * IDS}
    assert ask(http, columns, estimators=["dm"])["notes"] == []
    other = {"evaluation_policy_action": "evaluation_policy_action"}
    assert "another policy" in ask(http, columns, other, ["dm"])["detail"]


def test_another_reward_takes_the_stored_weights_but_not_the_stored_values(http):
    columns, cost = FULL | {"trajectory_id": IDS, "cost": -FULL["reward"]}, {"reward": "cost"}
    assert "another reward" in ask(http, columns, cost, ["dm"])["detail"]
    assert ask(http, columns, cost, ["sm_snis"])["notes"] == []
    del columns["reward"]
    assert ask(http, columns, cost, ["dm"])["notes"] == []


def test_a_list_of_columns_is_one_key_and_never_a_list_of_labels(http):
    columns = FULL | {"trajectory_id": IDS, "site": IDS // 8, "user": IDS % 2}
    assert ask(http, columns, {"cluster_id": ["site", "user"]})["n_clusters"] == 10
    assert "takes one column" in ask(http, columns, {"action": ["site", "user"]})["detail"]
