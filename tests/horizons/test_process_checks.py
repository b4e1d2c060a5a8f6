"""A model of the process gives way where the log speaks against it."""

from dataclasses import replace

import numpy as np
import pytest

from app.reports.outline import outline
from benchmarks.accuracy.horizons import FIRST_SEED, PROBLEMS, one_log
from estimators import compare, estimate, make_log
from tests.support.fitting import corridor, join, without
from tests.support.horizons import cut, logger_of, one_trajectory, value_at
from tests.support.worlds import World, as_json, random_world

STATIONARY = "steps pooled; stationary weights"


def logged(world, n=500, seed=0):
    return world.sample(np.random.default_rng(seed), n, exact=False)


@pytest.mark.parametrize("name", PROBLEMS)
def test_intervals_cover(name):
    covered = [one_log(PROBLEMS[name], FIRST_SEED + 1000 + seed)[1] for seed in range(40)]
    assert np.mean(covered) >= 0.9


def test_a_target_that_beats_every_logged_return_is_recommended_and_ok():
    world = replace(corridor(60), target=np.tile([0.0, 1.0], (12, 1)), noise=0)
    world = replace(world, rewards=world.rewards * [0, 1])
    result = estimate(make_log(**logged(world)), random_state=0)
    row = result[result.recommended]
    assert row.value > result.diagnostics.highest_return
    assert row.lower < world.value < row.upper
    assert row.reliability == "ok"
    assert result.fitted[0].details == STATIONARY


def test_a_state_that_hides_the_last_action_is_found_out():
    """All states look alike, and each step pays for the action before it."""
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(1000, 30))
    before = np.column_stack([rng.integers(2, size=1000), action[:, :-1]])
    log = make_log(
        step_per_trajectory=30,
        state=np.zeros(action.size, dtype=int),
        action=action.ravel(),
        reward=before.ravel(),
        pscore=np.full(action.size, 0.5),
        evaluation_policy_action_dist=np.tile([0.2, 0.8], (action.size, 1)),
    )
    result = estimate(log, ["sm_sndr"], random_state=0)
    assert result["sm_sndr"].lower < 0.5 + 29 * 0.8 < result["sm_sndr"].upper
    assert result["sm_sndr"].reliability == "unreliable"
    assert "contradicted_process" in estimate(log, horizon="average")["sm_sndr"].reasons


def test_a_logger_that_saw_more_than_the_state_is_undone_by_its_ratios():
    rng = np.random.default_rng(0)
    luck = rng.integers(2, size=20_000)
    action = (rng.random(20_000) < 0.2 + 0.6 * luck).astype(int)
    log = make_log(
        step_per_trajectory=40,
        state=np.zeros_like(luck),
        action=action,
        reward=luck,
        pscore=np.where(action == luck, 0.8, 0.2),
        evaluation_policy_action=np.ones_like(luck),
    )
    assert estimate(log, horizon="average")["dm"].value == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize("change", [lambda t: 0.02 * t, lambda t: 2.0 * (t == 19)])
def test_rewards_that_change_with_the_step_are_not_pooled_or_extended(change):
    world = random_world(4, horizon=20, gamma=0.9)
    data, step = logged(world), np.arange(20)
    data["reward"] += np.tile(change(step), 500)
    result = estimate(make_log(**data), ["sm_sndr"], gamma=0.9, random_state=0)
    truth = world.value + change(step) @ 0.9**step
    assert result["sm_sndr"].lower < truth < result["sm_sndr"].upper
    assert result.fitted[0].details != STATIONARY
    endless = estimate(make_log(**data), gamma=0.9, horizon="infinite")
    assert "changing_process" in endless["sm_sndr"].reasons


def test_weights_without_a_model_are_never_recommended_where_they_were_fitted():
    log = make_log(**logged(corridor(6)))
    assert estimate(log, ["sm_snis", "sam_is", "sntis"], random_state=0).recommended == "sntis"
    assert estimate(log, ["sm_snis"], random_state=0).recommended is None


def test_a_candidate_changes_no_other():
    world = random_world(5, horizon=30, distance=0.9)
    data = logged(world)
    targets = {"far": world.target, "near": (world.target + 9 * world.logger) / 10}
    policies = {k: {"evaluation_policy_action_dist": x[data["state"]]} for k, x in targets.items()}
    log = make_log(**without(data, "evaluation"))
    together = compare(log, policies, random_state=0)
    for name, policy in policies.items():
        assert compare(log, {name: policy}, random_state=0)[name].value == together[name].value


def test_a_supplied_model_needs_neither_pscore_nor_states():
    world = random_world(6, horizon=3)
    data = without(
        world.sample(np.random.default_rng(0), 500), "pscore", "state_m", "state_action_m"
    )
    row = estimate(make_log(**data), ["dm"], random_state=0)["dm"]
    assert row.value == pytest.approx(world.value, abs=0.03)
    assert "fitted_pscore" in row.reasons


def test_the_service_takes_a_horizon_and_repeats_it(http):
    world = random_world(7, horizon=20, gamma=0.9)
    body = {"data": as_json(logged(world)), "gamma": 0.9, "random_state": 0}
    for horizon, shown in [(None, 20), (5, 5), ("infinite", "infinite")]:
        result = http.post("/v1/estimates", json=body | {"horizon": horizon}).json()
        own = estimate(make_log(**logged(world)), gamma=0.9, horizon=horizon, random_state=0)
        assert result["horizon"] == shown
        assert result["estimates"][0]["value"] == pytest.approx(own.estimates[0].value)
    page = outline("estimates", result, body | {"horizon": "infinite"})
    assert "with no time limit" in page.answer
    refused = http.post("/v1/estimates", json=body | {"horizon": "average"})
    assert refused.status_code == 422
    assert "no discount" in refused.text


def two_states(moves, rewards, target, horizon, noise=1.0, start=(0.5, 0.5), gamma=1.0):
    parts = start, moves, rewards, np.full((2, 2), 0.5), [target] * 2
    return World(*(np.array(x, dtype=float) for x in parts), horizon, gamma, noise)


def test_a_slow_harm_that_the_state_hides_is_not_called_a_gain():
    """Action 1 pays now, and now and then tires the user for long."""
    moves = [[[1, 0], [0.97, 0.03]], [[0.03, 0.97], [0, 1]]]
    world = two_states(moves, [[1, 1.3], [0, 0.3]], [0.2, 0.8], 100)
    assert world.value < logger_of(world).value - 10
    for seed in range(5):
        data = logged(world, 300, seed)
        data["state"] *= 0
        policy = {"evaluation_policy_action_dist": data.pop("evaluation_policy_action_dist")}
        row = compare(make_log(**data), {"new": policy}, random_state=0)["new"]
        assert row.decision != "better"
        assert "hidden_state" in row.reasons


def test_a_target_may_outlast_episodes_that_all_ended():
    world = two_states([[[0.98, 0], [0.5, 0]]] * 2, np.ones((2, 2)), [1, 0], 1000, 0.1, gamma=0.99)
    log = make_log(**logged(world, 2000))
    assert log.episodes.horizon < 40
    for horizon in (200, "infinite"):
        row = estimate(log, ["sm_sndr"], gamma=0.99, horizon=horizon)["sm_sndr"]
        assert row.value == pytest.approx(value_at(world, horizon), abs=3 * row.std_error)
        assert row.lower > value_at(world, log.episodes.horizon)


def test_a_reward_that_the_targets_rows_happened_to_miss_is_allowed_for():
    rng = np.random.default_rng(0)
    action = (rng.random(4000) < 0.1).astype(int)
    log = make_log(
        step_per_trajectory=20,
        state=rng.integers(5, size=4000),
        action=action,
        reward=(rng.random(4000) < 0.004) & (action == 0),
        pscore=np.where(action, 0.1, 0.9),
        evaluation_policy_action=np.ones(4000, dtype=int),
    )
    row = estimate(log, ["sm_sndr"], random_state=0)["sm_sndr"]
    assert row.upper > 20 * 0.004
    assert row.reliability != "ok"


@pytest.mark.parametrize("moves", [[[[1, 0]] * 2, [[0, 1]] * 2], [[[0, 1]] * 2, [[1, 0]] * 2]])
def test_the_average_is_exact_where_states_never_mix_or_alternate(moves):
    world = two_states(moves, [[1, 2], [5, 9]], [0.1, 0.9], 3, noise=0, start=(0.75, 0.25))
    row = estimate(make_log(**world.census(exact=False)), horizon="average")["sm_sndr"]
    assert row.value == pytest.approx(value_at(world, "average"))


def test_a_few_trajectories_with_traits_of_their_own_get_a_wide_interval():
    world, rng = random_world(8, n_states=3), np.random.default_rng(0)
    data = join(*(one_trajectory(world, rng, 1000) for _ in range(5)))
    plain = estimate(make_log(**data), horizon="average")["dm"]
    data["reward"] += np.repeat([0.3, 0.2, 0.25, -0.1, 0.1], 1000)
    row = estimate(make_log(**data), horizon="average")["dm"]
    assert row.lower < value_at(world, "average") < row.upper
    assert (plain.reliability, row.reliability) == ("ok", "caution")


def test_a_log_that_is_mostly_cut_keeps_its_weights_where_no_model_suits():
    world, rng = random_world(9, horizon=24, distance=0.1), np.random.default_rng(0)
    data = logged(world, 2000)
    limits = np.where(rng.random(2000) < 0.7, rng.integers(2, 24, 2000), 24)
    log = make_log(**cut(data, limits))
    assert estimate(log, random_state=0).n_trajectories == 2000
    assert estimate(log, ci="score")["sntis"].value == pytest.approx(world.value, abs=0.5)
    data["reward"] += np.tile(0.05 * np.arange(24), 2000)
    result = estimate(make_log(**cut(data, limits)), random_state=0)
    row = result[result.recommended]
    assert row.lower < world.value + 0.05 * 276 < row.upper
    assert row.reliability == "ok"


def test_features_that_never_vary_are_no_fault():
    data = without(logged(random_world(1, n_states=1, horizon=20)), "state")
    log = make_log(**data, state_features=np.ones((10_000, 2)))
    assert estimate(log, ["sm_sndr"], random_state=0)["sm_sndr"].value is not None


def test_policies_of_no_gain_are_seldom_called_better_or_worse():
    """Rewards are set so that every action is worth the same in each state."""
    decided = []
    for seed in range(40):
        world, rng = random_world(seed, horizon=30), np.random.default_rng(seed)
        potential = rng.random(10)
        rewards = 1 + potential[:, None] - 0.8 * world.moves @ potential
        data = without(logged(replace(world, rewards=rewards), 200, seed), "evaluation")
        choices = rng.integers(3, size=(4, 10))[:, data["state"]]
        policies = {str(i): {"evaluation_policy_action": x} for i, x in enumerate(choices)}
        result = compare(make_log(**data), policies, gamma=0.8, random_state=seed)
        decided.append(any(row.decision != "undecided" for row in result.policies))
    assert np.mean(decided) <= 0.1


@pytest.mark.parametrize("effect", [0, 0.03])
def test_an_effect_that_builds_up_faintly_is_a_hidden_state(effect):
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=(1000, 20))
    reward = effect * (np.cumsum(action - 0.5, axis=1) - action) + rng.normal(size=action.shape)
    log = make_log(
        step_per_trajectory=20,
        state=np.zeros(action.size, dtype=int),
        action=action.ravel(),
        reward=reward.ravel(),
        pscore=np.full(action.size, 0.5),
        evaluation_policy_action_dist=np.tile([0.15, 0.85], (action.size, 1)),
    )
    row = estimate(log, ["sm_sndr"], random_state=0)["sm_sndr"]
    assert ("hidden_state" in row.reasons) == bool(effect)
    assert row.lower < effect * (0.35 * 190 - 10) < row.upper


@pytest.mark.parametrize(
    ("leaving", "horizon"), [(0.1, None), (0.1, 15), (0.02, 15), (0.02, "infinite")]
)
def test_the_end_of_a_course_is_no_hazard_of_its_earlier_steps(leaving, horizon):
    """All who stay for twelve steps end there, and others leave by chance."""
    rng, gamma = np.random.default_rng(0), 0.99
    lengths = np.minimum(rng.geometric(leaving, 3000), 12)
    step, full = np.concatenate([np.arange(1, n + 1) for n in lengths]), lengths.repeat(lengths)
    action = rng.integers(2, size=len(step))
    log = make_log(
        state=rng.integers(2, size=len(step)),
        action=action,
        reward=action + rng.normal(size=len(step)),
        pscore=np.full(len(step), 0.5),
        terminated=step == 12,
        truncated=(step == full) & (step < 12),
        evaluation_policy_action_dist=np.tile([0.3, 0.7], (len(step), 1)),
    )
    result = estimate(log, gamma=gamma, horizon=horizon, random_state=0)
    row = result[result.recommended]
    assert row.value == pytest.approx(0.7 * np.sum(gamma ** np.arange(12)), abs=0.25)


def course(lengths, bonus=0.0, seed=0):
    """Each step pays 1 and the twelfth is the end. The records stop at these lengths."""
    step, full = np.concatenate([np.arange(1, n + 1) for n in lengths]), lengths.repeat(lengths)
    noise, ones = np.random.default_rng(seed).normal(0, 0.1, len(step)), np.ones(len(step))
    fields = {"state": 0 * step, "pscore": ones, "reward": 1 + noise + bonus * (step == 12)}
    fields |= {"terminated": step == 12, "truncated": (step == full) & (step < 12)}
    return fields, {"evaluation_policy_pscore": ones}


FOUR_FINISH = np.append(np.arange(600) % 11 + 1, [12] * 4)


@pytest.mark.parametrize(("bonus", "horizon"), [(10, None), (0, 24)])
def test_four_finishers_show_a_final_bonus_and_an_end(bonus, horizon):
    fields, target = course(FOUR_FINISH, bonus)
    result = estimate(make_log(**fields, **target), horizon=horizon, random_state=0)
    assert result[result.recommended].value == pytest.approx(12 + bonus, abs=0.5)


@pytest.mark.parametrize("order", [("steps", "diploma"), ("diploma", "steps")])
def test_any_metric_may_show_that_the_last_step_differs(order):
    fields, target = course(np.append(np.arange(600) % 11 + 1, [12] * 60))
    rewards = {"steps": fields["reward"], "diploma": 1.0 * fields["terminated"]}
    metrics = {name: {"reward": rewards[name]} for name in order}
    rows = compare(make_log(**fields), {"same": target}, metrics=metrics, random_state=0).scorecard
    assert next(x.value for x in rows if x.metric == "diploma") == pytest.approx(1, abs=0.05)


def test_rare_actions_in_a_certain_world_are_no_memory():
    """A lapse is one of 999 actions. The state says if one came before, and so what it pays."""
    rng = np.random.default_rng(0)
    lapse = rng.random((400, 12)) < 0.1
    again, odd = (lapse.cumsum(axis=1) > lapse).ravel(), np.arange(lapse.size) % 2
    action = (lapse * rng.integers(1, 1000, lapse.shape)).ravel()
    log = make_log(
        step_per_trajectory=12,
        state=2 * again + odd,
        action=action,
        reward=10.0 * odd + (action > 0) * np.where(again, 0.1, -0.1),
        pscore=np.where(action, 0.1 / 999, 0.9),
        evaluation_policy_pscore=np.where(action, 0.001 / 999, 0.999),
    )
    result = estimate(log, ["sm_sndr"], random_state=0)
    assert result.fitted[0].details == STATIONARY
    assert "hidden_state" not in result["sm_sndr"].reasons


def test_a_chance_tie_among_the_longest_episodes_is_no_time_limit():
    """Action 1 moves along a corridor, so no episode can end in its first twenty steps."""
    cells, tied = 20, 0
    for seed in range(12):
        waits = np.random.default_rng(seed).geometric(0.9, (300, cells))
        lengths = waits.sum(axis=1)
        if np.sum(lengths == lengths.max()) < 3:
            continue
        state, tied = np.tile(np.arange(cells), 300).repeat(waits.ravel()), tied + 1
        action = 1 * (state != np.roll(state, -1))
        log = make_log(
            state=state,
            action=action,
            reward=np.ones(len(state)),
            pscore=np.where(action, 0.9, 0.1),
            terminated=(state == cells - 1) & (action == 1),
            evaluation_policy_action_dist=np.tile([0.4, 0.6], (len(state), 1)),
        )
        result = estimate(log, horizon=300, random_state=0)
        assert result[result.recommended].value == pytest.approx(cells / 0.6, rel=0.01)
    assert tied


def test_a_tie_that_may_be_a_time_limit_leaves_both_values_in_the_interval():
    """Every course ends by step 12. From step 3 the logger loses many, and the target few."""
    shape, target = (300, 12), np.array([0.05, 0.95])
    step, churn = np.broadcast_to(np.arange(12), shape), np.array([0.7, 0.05])
    truth = np.cumprod([1, *(1 - (target @ churn) * (np.arange(11) >= 3))]).sum()
    covered = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        action = rng.integers(2, size=shape)
        ends = (rng.random(shape) < churn[action]) & (step >= 3) | (step == 11)
        kept = ends.cumsum(axis=1) - ends == 0
        if kept[:, -1].sum() < 4:
            continue
        log = make_log(
            state=np.minimum(step, 3)[kept],
            action=action[kept],
            reward=np.ones(kept.sum()),
            pscore=np.full(kept.sum(), 0.5),
            terminated=ends[kept],
            evaluation_policy_action_dist=np.tile(target, (kept.sum(), 1)),
        )
        result = estimate(log, horizon=100, random_state=0)
        row = result[result.recommended]
        covered.append(row.lower <= truth <= row.upper)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize(("churn", "verdict"), [(0.1, "ok"), (0.03, "caution"), (0.001, "caution")])
def test_a_longest_episode_that_ends_alone_may_or_may_not_have_met_a_limit(churn, verdict):
    """Most episodes are cut, and both worlds could give this log, unless endings are common."""
    rng = np.random.default_rng(0)
    ends, cuts = rng.geometric(churn, 3000), rng.geometric(0.2, 3000)
    lengths = np.append(np.minimum(ends, cuts), cuts.max() + 1)
    n, last = lengths.sum(), lengths.cumsum() - 1
    terminated, truncated = np.zeros((2, n), dtype=bool)
    terminated[last] = np.append(ends <= cuts, True)
    truncated[last] = ~terminated[last]
    log = make_log(
        state=rng.integers(3, size=n),
        action=rng.integers(2, size=n),
        reward=rng.normal(1, 0.3, n),
        pscore=np.full(n, 0.5),
        terminated=terminated,
        truncated=truncated,
        evaluation_policy_action_dist=np.tile([0.3, 0.7], (n, 1)),
    )
    result = estimate(log, horizon=200, random_state=0)
    row = result[result.recommended]
    values = ((1 - churn) ** np.arange(200)).cumsum()
    assert row.lower <= values[-1] <= row.upper
    assert row.reliability == verdict
    if verdict != "ok":
        assert row.lower <= values[lengths.max() - 1]
