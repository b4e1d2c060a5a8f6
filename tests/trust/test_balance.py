"""A `pscore` that is right only on average, and inputs that have seen the outcome."""

import numpy as np
import pytest

from estimators import compare, estimate, estimate_distributions, improve, make_log, state_values
from estimators.analyses.compare import summing
from estimators.diagnostics import balance

CODE, N = "unbalanced_weights", 20_000
TREAT = {"evaluation_policy_action": np.ones(N, dtype=int)}


def fields(treated, base, seed=0, told=0.5, effect=0.0):
    rng = np.random.default_rng(seed)
    action = 1 * (rng.random(N) < treated)
    reward = 1.0 * (rng.random(N) < base + effect * action)
    pscore = np.where(action, told, 1 - told)
    return {"step_per_trajectory": 1, "action": action, "reward": reward, "pscore": pscore}


def rollout(**more):
    late = np.arange(N) >= N / 2
    treated = np.where(late, 0.8, 0.2)
    return fields(treated, 0.1 + 0.08 * late, **more), treated


def reasons(data, estimator="snpdis"):
    return estimate(make_log(**data, **TREAT), [estimator], random_state=0)[estimator].reasons


@pytest.mark.parametrize("by_sums", [False, True])
def test_a_rollout_that_is_logged_at_its_overall_share_decides_nothing(by_sums, monkeypatch):
    monkeypatch.setattr(summing, "LEAST_EPISODES", 0 if by_sums else 10**9)
    wrong, treated = rollout()
    for data, expected in ((wrong, [CODE]), (rollout(told=treated)[0], [])):
        row = compare(make_log(**data), {"treat": TREAT}, random_state=0)["treat"]
        assert (row.decision, row.difference_reasons) == ("undecided", expected)


@pytest.mark.parametrize("steps", [1, 2])
def test_a_large_log_is_sampled_from_end_to_end(steps, monkeypatch):
    monkeypatch.setattr(balance, "MOST_EPISODES", N // 2 // steps)
    late = np.arange(N) >= 0.6 * N
    data = fields(np.where(late, 0.8, 0.3), 0.1 + 0.4 * late)
    assert CODE in reasons(data | {"step_per_trajectory": steps})


def test_each_analysis_sees_an_assignment_that_follows_the_state():
    state = np.random.default_rng(1).integers(2, size=N)
    data = fields(np.where(state, 0.7, 0.3), 0.2 + 0.4 * state) | {"state": state}
    log = make_log(**data, **TREAT)
    rows = [
        *estimate(log, random_state=0).estimates,
        *estimate_distributions(log, ci=None, random_state=0).distributions,
        *state_values(log).states,
    ]
    assert all(CODE in row.reasons for row in rows)
    assert improve(make_log(**data), random_state=0).reliability == "unreliable"


@pytest.mark.parametrize("n_forced", [0, 1])
def test_a_model_that_has_seen_the_rewards_lowers_every_row(n_forced):
    data = fields(0.5, 0.3)
    data["action"][:n_forced], data["pscore"][:n_forced] = 0, 1
    seen = np.column_stack([(data["action"] == each) * data["reward"] for each in (0, 1)])
    model = {"state_action_value_prediction": seen}
    result = estimate(make_log(**data, **TREAT, **model))
    assert all(CODE in row.reasons for row in result.estimates)
    row = compare(make_log(**data), {"treat": TREAT | model}, random_state=0)["treat"]
    assert (row.decision, row.undecided_because) == ("undecided", "unreliable")


@pytest.mark.parametrize("seed", range(5))
def test_a_model_that_is_merely_wrong_passes(seed):
    wrong = 3 + np.random.default_rng(seed + 10).normal(size=(N, 2))
    assert CODE not in reasons(
        fields(0.5, 0.3, seed) | {"state_action_value_prediction": wrong}, "sndr"
    )


def test_features_from_after_the_action_are_doubted():
    data, rng = fields(0.5, 0.0), np.random.default_rng(1)
    after = data["action"] + rng.normal(size=N)
    data |= {"reward": 1.0 * (after + rng.normal(size=N) > 1), "state_features": after[:, None]}
    assert CODE in reasons(data, "sndr")
    found = estimate_distributions(make_log(**data, **TREAT), ci=None, random_state=0)
    assert found["cdf_sntdr"].reasons == ["estimators_disagree"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "keys", ["", "action", "reward", "action reward", "reward action", "state"]
)
def test_a_true_pscore_passes_in_any_order_of_rows(keys, seed):
    state = np.arange(N) // 1000
    treated = 0.1 + 0.04 * state
    data = fields(treated, 0.1 + 0.02 * state, seed, treated, effect=0.3) | {"state": state}
    order = np.lexsort([np.random.default_rng(99).random(N), *map(data.get, keys.split()[::-1])])
    assert not {CODE, "actions_by_period"} & {*reasons(in_order(data, order))}


def in_order(data, order):
    return {name: x[order] if np.ndim(x) else x for name, x in data.items()}


def test_buyers_first_and_arm_by_arm_are_not_orders_of_time():
    shop = fields(0.5, 0.1, effect=0.04)
    shop["reward"] *= np.random.default_rng(9).lognormal(size=N)
    assert CODE not in reasons(in_order(shop, np.argsort(shop["reward"] == 0, kind="stable")))
    treated = np.where(np.arange(N) < N / 2, 0.1, 0.5)
    ramp = fields(treated, treated, told=treated)
    assert CODE not in reasons(in_order(ramp, np.argsort(ramp["action"], kind="stable")))


def test_a_rollout_shows_without_its_actions():
    data = rollout()[0]
    log = make_log(**data | {"action": None}, evaluation_policy_pscore=1.0 * data["action"])
    assert estimate(log, ["snpdis"])["snpdis"].reasons == [CODE]


def test_a_rare_action_that_one_group_never_got_is_no_fault_of_pscore():
    group = np.arange(N) % 20 == 0
    data = fields(np.where(group, 0, 0.5), 0, told=np.where(group, 0.001, 0.5))
    data["reward"] = np.random.default_rng(9).normal(0, 0.3, N)
    exact = np.column_stack([0 * group, 1 * group])
    assert CODE not in reasons(data | {"state_action_value_prediction": exact}, "sndr")


def test_a_few_days_as_clusters_do_not_hide_a_rollout():
    day = np.arange(N) * 14 // N
    treated = 0.2 + 0.6 * day / 13
    for told, expected in ((0.5, True), (treated, False)):
        data = fields(treated, 0.1 + 0.2 * day / 13, told=told)
        assert (CODE in reasons(data | {"cluster_id": day})) == expected


def test_sites_whose_users_were_each_drawn_once_differ_by_chance():
    """A test at 2 standard errors has a few false alarms."""
    user, alarms = np.arange(N) // 40, 0
    for seed in range(60):
        rng, site = np.random.default_rng(seed + 100), user // 10
        action = rng.integers(2, size=500)[user]
        reward = rng.normal(0, 0.5, 50)[site] + rng.normal(size=N)
        data = fields(action, 0) | {"reward": reward, "cluster_id": site, "state": site % 10}
        alarms += CODE in reasons(data)
    assert alarms <= 3


def test_sites_that_earned_nothing_are_no_imbalance():
    user, alarms = np.arange(N) // 100, 0
    for seed in range(20):
        rng, site = np.random.default_rng(seed), user // 4
        action, pays = rng.integers(2, size=200)[user], (rng.random(200) < 0.03)[user]
        reward = 1.0 * (pays & (rng.random(N) < 0.5))
        data = fields(action, 0) | {"reward": reward, "cluster_id": site, "state": site % 10}
        alarms += CODE in reasons(data)
    assert alarms <= 2


def test_a_target_that_suits_each_user_is_no_imbalance_between_sites():
    found = 0
    for seed in range(20):
        rng = np.random.default_rng(seed)
        site, action, liked = rng.integers([[30], [2], [2]], size=(3, 400))
        user = rng.permutation(np.arange(N) // 50)
        user = user[np.argsort(site[user], kind="stable")]
        reward = rng.normal(0, 0.1, 30)[site[user]] + (action == liked)[user] + rng.normal(size=N)
        log = make_log(**fields(action[user], 0) | {"reward": reward, "cluster_id": site[user]})
        policies = {"suited": {"evaluation_policy_action": liked[user]}}
        found += compare(log, policies, random_state=0).recommended == "suited"
    assert found >= 17


def test_one_unusual_day_does_not_hide_a_rollout():
    day = np.arange(N) * 28 // N
    for seed in range(10):
        data = fields(0.2 + 0.6 * day / 27, 0.1 + 0.08 * day / 27 + 0.3 * (day == 14), seed)
        row = compare(make_log(**data, cluster_id=day), {"treat": TREAT}, random_state=0)["treat"]
        assert row.decision == "undecided"


@pytest.mark.parametrize("n_days", [14, 56])
@pytest.mark.parametrize("pattern", ["weekends", "no order"])
def test_days_as_clusters_do_not_hide_shares_that_rise_and_fall(pattern, n_days):
    days, day = np.arange(n_days), np.arange(N) * n_days // N
    busy = (days % 7 >= 5 if pattern == "weekends" else np.random.default_rng(0).random(n_days))[
        day
    ]
    data = fields(0.5 + 0.4 * (busy - busy.mean()), 0.1 + 0.2 * busy)
    row = compare(make_log(**data, cluster_id=day), {"treat": TREAT}, random_state=0)["treat"]
    assert row.decision == "undecided"
    assert CODE in row.difference_reasons
