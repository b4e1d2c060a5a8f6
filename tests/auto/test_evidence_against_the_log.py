"""Faults of the log itself lower the headline, and sound logs that look like them do not."""

import numpy as np
import pandas as pd
import pytest

from estimators import estimate, make_log, state_values

ONE_STEP = ["--step-per-trajectory", 1, "--random-state", 0]


def users(rng, n_users=50, rows=100, effect=0.0):
    user, action = np.repeat(np.arange(n_users), rows), rng.integers(2, size=n_users * rows)
    own, gain = rng.standard_normal((2, n_users))[:, user]
    reward = own + action * (1 + effect * gain) + rng.standard_normal(len(user))
    columns = {"user": user, "action": action, "pscore": 0.5, "evaluation_policy_action": 1}
    return pd.DataFrame(columns | {"reward": reward})


def fields(frame):
    return {name: frame[name].to_numpy() for name in frame if name != "user"} | {
        "step_per_trajectory": 1
    }


def headline(ope, frame, *flags):
    frame.to_csv("log.csv", index=False)
    result = ope("estimate", "log.csv", *ONE_STEP, *flags, "--json").json
    (best,) = (row for row in result["estimates"] if row["estimator"] == result["recommended"])
    return best, result


@pytest.mark.parametrize(("n_users", "rows"), [(50, 100), (1000, 3), (30, 2000), (400, 25)])
def test_rows_that_follow_each_other_and_earn_alike_are_not_ok(n_users, rows):
    frame = users(np.random.default_rng(0), n_users, rows)
    log = make_log(**fields(frame), state=np.zeros(len(frame), int))
    assert all("dependent_episodes" in row.reasons for row in estimate(log, ["sntis"]).estimates)
    assert "dependent_episodes" in state_values(log).states[0].reasons
    named = make_log(**fields(frame), cluster_id=frame["user"].to_numpy())
    assert "dependent_episodes" not in estimate(named, ["sntis"])["sntis"].reasons


@pytest.mark.parametrize("names", [lambda user: user, lambda user: "u" + user.astype(str)])
def test_the_column_that_shuffled_rows_share_is_named(ope, names):
    frame = users(np.random.default_rng(0)).sample(frac=1, random_state=0)
    best, result = headline(ope, frame.assign(user=names(frame["user"])))
    assert (best["reliability"], best["reasons"]) == ("caution", ["dependent_episodes"])
    assert "'user'" in result["notes"][0]
    assert headline(ope, frame, "--cluster-id", "user")[0]["reliability"] == "ok"


def test_a_feature_that_bears_on_the_reward_is_not_taken_for_a_cluster(ope):
    rng = np.random.default_rng(0)
    frame = users(rng, 20_000, 1).assign(age=rng.integers(18, 90, 20_000), row=np.arange(20_000))
    best, result = headline(ope, frame.assign(reward=frame["reward"] + np.sin(frame["age"] / 20)))
    assert (best["reasons"], result["notes"]) == ([], [])


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("order", ["random", "sorted", "drifting"])
def test_independent_rows_raise_no_alarm(seed, order):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(100, 20_000))
    reward = [rng.standard_normal(n), rng.lognormal(0, 2, n), 1.0 * (rng.random(n) < 0.05)][
        seed % 3
    ]
    reward = {
        "random": reward,
        "sorted": np.sort(reward),
        "drifting": reward + np.linspace(0, 3, n),
    }
    log = make_log(**fields(users(rng, n, 1).assign(reward=reward[order])))
    assert "dependent_episodes" not in estimate(log, ["sntis"])["sntis"].reasons


@pytest.mark.parametrize(("effect", "decision"), [(0, "better"), (3, "undecided")])
def test_only_users_who_differ_in_their_gain_undo_a_decision(ope, effect, decision):
    users(np.random.default_rng(0), effect=effect).to_csv("log.csv", index=False)
    policy = ["--policy-action", "treat=evaluation_policy_action"]
    (row,) = ope("compare", "log.csv", *ONE_STEP, *policy, "--json").json["policies"]
    assert (row["decision"], "dependent_gains" in row["difference_reasons"]) == (
        decision,
        bool(effect),
    )


def test_users_of_rare_clicks_are_found_though_their_rows_are_barely_alike(ope):
    rng = np.random.default_rng(0)
    user = rng.integers(100, size=50_000)
    reward = 1 * (rng.random(len(user)) < rng.gamma(2, 0.005, 100)[user])
    columns = {"user_id": user, "action": user % 2, "reward": reward, "pscore": 0.5}
    pd.DataFrame(columns).to_csv("log.csv", index=False)
    flags = "--step-per-trajectory", 1, "--policy-always", "new=1", "--json"
    (row,) = ope("compare", "log.csv", *flags).json["policies"]
    assert "dependent_gains" in row["difference_reasons"]


def test_days_that_each_got_one_action_are_units_in_any_order_of_rows(ope):
    frame = users(np.random.default_rng(0)).rename(columns={"user": "day"})
    frame.assign(action=frame["day"] % 2).sample(frac=1, random_state=0).to_csv(
        "log.csv", index=False
    )
    policy = ["--policy-action", "treat=evaluation_policy_action"]
    (row,) = ope("compare", "log.csv", *ONE_STEP, *policy, "--json").json["policies"]
    assert "dependent_gains" in row["difference_reasons"]


def test_a_category_gets_a_note_and_lowers_nothing(ope):
    frame = users(np.random.default_rng(0)).sample(frac=1, random_state=0)
    best, result = headline(ope, frame.rename(columns={"user": "item_id"}))
    assert best["reliability"] == "ok"
    assert "'item_id'" in result["notes"][0]


def test_rows_sorted_by_day_and_then_action_are_sound():
    frame = users(np.random.default_rng(0), 20_000, 1).assign(user=np.arange(20_000) // 500)
    log = make_log(**fields(frame.sort_values(["user", "action"])))
    assert estimate(log, ["sntis"])["sntis"].reasons == []


@pytest.mark.parametrize(
    ("first_action", "code"), [(0, "pscore_of_one_action"), (2, "unbalanced_weights")]
)
def test_a_pscore_that_is_the_chance_of_treatment_lowers_every_row(ope, first_action, code):
    """With a third action in the log, only the estimates themselves can show it."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal(3000)
    treated = 1 / (1 + np.exp(-0.3 * x))
    action = 1 * (rng.random(3000) < treated)
    action[0] = first_action
    reward = 10 + 2 * x + action * (1 + x) + rng.standard_normal(3000)
    columns = {"x": x, "action": action, "pscore": treated, "evaluation_policy_action": 0}
    best, result = headline(
        ope, pd.DataFrame(columns | {"reward": reward}), "--state-features", "x"
    )
    assert code in best["reasons"]
    assert "ok" not in {row["reliability"] for row in result["estimates"]}


@pytest.mark.parametrize("seed", range(5))
def test_a_big_catalogue_with_full_support_is_ok(seed):
    rng = np.random.default_rng(seed)
    first = rng.integers(200_000, size=20_000)
    log = make_log(
        step_per_trajectory=1,
        action=first + rng.integers(10, size=20_000),
        pscore=np.full(20_000, 0.1),
        evaluation_policy_action=first,
        reward=1.0 * (rng.random(20_000) < 0.1),
    )
    row = estimate(log, ["snpdis"])["snpdis"]
    assert row.reasons == []
    assert row.value == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize(("own", "logged", "code"), [(1, 0, "target"), (0, 1, "log")])
def test_actions_counted_from_1_on_one_side_are_named(own, logged, code):
    best, action = np.random.default_rng(0).integers(3, size=(2, 3000))
    columns = {"action": action + logged, "evaluation_policy_action": best + own}
    log = make_log(
        step_per_trajectory=1, pscore=np.full(3000, 1 / 3), reward=action == best, **columns
    )
    result = estimate(log)
    assert result[result.recommended].reasons[0] == f"{code}_counts_from_1"
    assert (
        f"The {code} seems to count its actions from 1"
        in result.diagnostics.explanations[0].message
    )
