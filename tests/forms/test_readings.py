"""Inputs that could be read in two ways, and checks that must hold in large catalogues."""

import numpy as np
import pandas as pd
import pytest

from estimators import DataError, estimate, make_log
from estimators.core.support import measure_support
from ope_client import Client, InputError

N = 360
RNG = np.random.default_rng(0)
ACTION, POSITION = RNG.integers(3, size=N), np.arange(N) % 12 + 1
LOG = {"step_per_trajectory": 1, "action": ACTION, "reward": RNG.random(N)}
LOG["pscore"] = np.full(N, 1 / 3)
GRID = RNG.dirichlet(np.ones(3), 12).T
BY_GRID = GRID[ACTION, POSITION - 1]
NAMES = np.array(["c", "a", "b"])
FRAME = pd.DataFrame({key: LOG[key] for key in ("action", "reward", "pscore")})
FRAME = FRAME.assign(position=POSITION, day=np.datetime64("2026-03-01", "s") + 86400 * POSITION)
SHOWN = np.argsort(RNG.random((N, 5)), axis=1)[:, :3]
LISTS = {"step_per_trajectory": 3, "action": SHOWN.ravel(), "reward": RNG.random(3 * N)}
LISTS["behavior_policy"] = {"uniform": True}


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, api_key="") as connected:
        yield connected


def chances(rule, **more):
    return make_log(**LOG | more, evaluation_policy=rule).target.prob


def check(client, rule, chance, frame=FRAME, rows=slice(None), **more):
    more |= {"step_per_trajectory": 1, "estimators": ["pdis"]}
    result = client.estimate(frame, evaluation_policy=rule, **more)
    assert result.estimates[0].value == pytest.approx((3 * chance * LOG["reward"])[rows].mean())


# Large catalogues


def test_actions_that_chance_left_out_are_not_called_unsupported():
    rule, alarms = {"scores": np.arange(500) % 10, "temperature": 5}, 0
    for seed in range(100):
        action = np.random.default_rng(seed).integers(500, size=2500)
        fields = {"action": action, "reward": action % 2, "pscore": np.full(2500, 1 / 500)}
        log = make_log(step_per_trajectory=1, **fields, evaluation_policy=rule)
        alarms += measure_support(log.target).unexplained > 0
    assert alarms <= 1


@pytest.mark.parametrize(
    ("pscore", "agrees"), [(0.003, True), (0.0033, True), (0.00333, True), (0.0045, False)]
)
def test_a_small_pscore_still_checks_the_loggers_rule(pscore, agrees):
    fields = LOG | {"pscore": np.full(N, pscore)}
    fields["behavior_policy"] = {"uniform": True, "actions": 300}
    if agrees:
        assert make_log(**fields).pscore == pytest.approx(1 / 300)
        return
    with pytest.raises(DataError, match="but pscore says"):
        make_log(**fields)


@pytest.mark.parametrize("size", [500, 30_000])
def test_a_loggers_rule_rules_out_what_its_distribution_does(size):
    old, new = np.random.default_rng(1).normal(size=(2, size, 10))
    fields = {"step_per_trajectory": 1, "action": old.argmax(axis=1), "reward": np.ones(size)}
    fields |= {"behavior_policy": {"scores": old, "top_k": 9}, "evaluation_policy": {"scores": new}}
    share = np.mean(new.argmax(axis=1) == old.argmin(axis=1))
    found = measure_support(make_log(**fields).target).ruled_out / size
    assert found == pytest.approx(share, abs=1e-12 if size == 500 else 0.015)


def test_a_ranking_rules_out_no_fixed_list():
    log = make_log(**LISTS, evaluation_policy_action=np.tile([4, 3, 2], N))
    assert measure_support(log.target).ruled_out == 0


# Tables


def test_a_matrix_has_its_columns_in_the_order_of_numbers():
    for values in (POSITION.astype(str), (POSITION + 0.5).astype(str)):
        assert chances({"table": GRID, "on": {"at": values}}) == pytest.approx(BY_GRID)
    with pytest.raises(DataError, match="no order"):
        chances({"table": GRID, "on": {"at": [f"slot {at}" for at in POSITION]}})


@pytest.mark.parametrize("labels", [NAMES, np.array([2, 0, 1])])
def test_a_matrix_has_its_rows_in_the_order_of_the_labels(labels):
    rule = {"table": GRID, "on": {"at": POSITION}}
    assert chances(rule, action=labels[ACTION], action_labels=labels) == pytest.approx(BY_GRID)
    with pytest.raises(DataError, match="counted from 1"):
        chances(rule, action=ACTION + 1)


def test_a_matrix_keeps_its_columns_under_where(client):
    for on in ("position", {"at": POSITION}):
        kept = np.isin(POSITION, [2, 11])
        check(client, {"table": GRID, "on": on}, BY_GRID, rows=kept, where={"position": [2, 11]})
    with pytest.raises(InputError, match=r"on\.at"):
        check(client, {"table": GRID, "on": {"at": SHOWN}}, BY_GRID, where={"position": [2]})


def test_a_table_is_looked_up_by_days(client, tmp_path):
    days = FRAME[["day"]][:12].assign(action=np.arange(1, 13) % 3)
    FRAME.to_csv(tmp_path / "log.csv", index=False)
    for table in (days, client.upload(days), days.astype({"day": str}).to_dict("records")):
        for frame in (FRAME, tmp_path / "log.csv"):
            check(client, {"table": table, "on": ["day"]}, ACTION == POSITION % 3, frame)


def test_a_row_may_leave_its_probability_blank(client):
    rows = [{"late": True, "action": 2, "probability": None}]
    rows += [{"late": False, "action": action, "probability": 0.5} for action in (0, 1)]
    chance = np.where(POSITION > 6, ACTION == 2, (ACTION < 2) / 2)
    for table in (rows, pd.DataFrame(rows), client.upload(pd.DataFrame(rows))):
        check(client, {"table": table, "on": ["late"]}, chance, FRAME.assign(late=POSITION > 6))


def test_flags_serve_as_keys_and_as_an_action(http, client):
    table = [{"late": late, "action": int(late)} for late in (True, False)]
    data = {key: np.asarray(value).tolist() for key, value in LOG.items()}
    data["evaluation_policy"] = {"table": table, "on": {"late": (POSITION > 6).tolist()}}
    result = http.post("/v1/estimates", json={"data": data, "estimators": ["pdis"]}).json()
    expected = np.mean(3 * ((POSITION > 6) == ACTION) * LOG["reward"])
    assert result["estimates"][0]["value"] == pytest.approx(expected)
    check(client, {"action": True}, ACTION == 1, FRAME.assign(action=ACTION == 1))


# Scores and candidates


def test_one_list_of_scores_follows_candidates_or_is_refused_where_it_may_not():
    offered = np.tile([2, 0, 1], (N, 1))
    found = chances({"scores": [1, 0, 0]}, action=ACTION + 10, candidates=offered + 10)
    assert found.tolist() == (ACTION == 2).tolist()
    with pytest.raises(DataError, match="may follow each row's candidates"):
        chances({"scores": [1, 0, 0]}, candidates=offered)
    found = chances({"scores": [1, 0, 0], "actions": 3}, candidates=offered)
    assert found.tolist() == (ACTION == 0).tolist()


def test_candidates_take_their_own_from_columns_that_are_named():
    matrix, other = RNG.dirichlet(np.ones(3), N), (ACTION + 1) % 3
    own, rival = matrix[np.arange(N), ACTION], matrix[np.arange(N), other]
    more = {"action": NAMES[ACTION], "candidates": NAMES[np.column_stack([other, ACTION])]}
    found = chances({"probabilities": matrix, "actions": NAMES}, **more)
    assert found == pytest.approx(own / (own + rival))
    assert chances({"scores": matrix, "actions": NAMES}, **more).tolist() == (own > rival).tolist()
    with pytest.raises(DataError, match="lacks 'b', one of the candidates"):
        chances({"scores": matrix[:, :2], "actions": NAMES[:2]}, **more)
    with pytest.raises(DataError, match="no chance to any of the candidates"):
        chances({"probabilities": [1, 0, 0], "actions": NAMES}, **more)


def test_columns_of_scores_may_be_named_after_their_actions(client):
    frame = FRAME.assign(action=NAMES[ACTION], a=0.0, b=1.0, c=0.5)
    check(client, {"scores": list("abc"), "actions": list("abc")}, ACTION == 2, frame)


def test_a_function_gives_continuous_actions_under_a_gaussian_logger(client):
    state = RNG.normal(size=(N, 2))
    fields = {"step_per_trajectory": 1, "action": state + RNG.normal(size=(N, 2))}
    fields |= {"reward": LOG["reward"], "state_features": state, "estimators": ["snpdis"]}
    fields |= {"behavior_policy": {"mean": state, "std": 1}}
    called = client.estimate(**fields, evaluation_policy=lambda states: states / 2)
    given = client.estimate(**fields, evaluation_policy_action=state / 2)
    assert called.estimates[0].value == pytest.approx(given.estimates[0].value)


# Rankings


@pytest.mark.parametrize("first", [[0.4, 0.3, 0.15, 0.1, 0.05], [0.5, 0.3, 0.2, 0, 0]])
def test_steady_probabilities_leave_out_what_was_placed(first):
    policy = make_log(**LISTS, evaluation_policy={"probabilities": first}).target
    own = np.array(first)[SHOWN]
    possible = own.all(axis=1)
    left = 1 - (own.cumsum(axis=1) - own)
    assert policy.prob.reshape(N, 3)[possible] == pytest.approx((own / left.clip(1e-9))[possible])
    assert not policy.prob.reshape(N, 3)[own == 0].any()
    top = (SHOWN == 0)[:, 1]
    second = sum(p * first[0] / (1 - p) for p in first[1:])
    assert policy.slot_prob.reshape(N, 3)[top, 1] == pytest.approx(second)


def test_choices_that_heed_the_logged_slots_are_no_marginals():
    best = [max({*range(5)} - {*shown[:slot]}) for shown in SHOWN for slot in range(3)]
    with pytest.raises(DataError, match="marginal_pscore: is required"):
        estimate(make_log(**LISTS, evaluation_policy_action=best), ["iips"])
    fixed = np.tile([4, 3, 2], N)
    found = estimate(make_log(**LISTS, evaluation_policy_action=fixed), ["iips"])["iips"].value
    assert found == pytest.approx(5 * (LISTS["action"] == fixed) @ LISTS["reward"] / N)


def test_the_top_slot_alone_has_the_plain_estimate(client):
    result = client.estimate(**LISTS, evaluation_policy={"scores": range(5)}, horizon=1)
    found = {row.estimator: row.value for row in result.estimates}
    assert found["snpdis"] == pytest.approx(LISTS["reward"][::3][SHOWN[:, 0] == 4].mean())


@pytest.mark.parametrize("stored", [True, False])
@pytest.mark.parametrize("field", ["scores", "evaluation_policy_action_dist"])
def test_columns_that_are_named_after_the_actions_go_by_name(client, stored, field):
    log = pd.DataFrame({"action": ["rest", "drug"] * 20, "reward": [0, 1] * 20, "pscore": 0.5})
    chances = pd.DataFrame({"drug": [1.0] * 40, "rest": 0.0})
    target = {field: ["drug", "rest"] if stored else chances}
    target = {"evaluation_policy": target} if field == "scores" else target
    given = log.join(chances) if stored else dict(log)
    result = client.estimate(given, step_per_trajectory=1, action_labels=["rest", "drug"], **target)
    assert result["snpdis"].value == 1
