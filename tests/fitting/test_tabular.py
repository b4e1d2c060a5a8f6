"""Tables of Q̂ and ρ against exact truth, plain loops, and logs of awkward shapes."""

from dataclasses import replace

import numpy as np
import pytest

from estimators import estimate, make_log
from tests.support.fitting import VALUES, WEIGHTS, corridor, fit, join, rms, without
from tests.support.worlds import random_world


def sample(world, n, seed=0):
    return world.sample(np.random.default_rng(seed), n, exact=False)


def assert_covers(data, truth, most_error, **settings):
    result = estimate(make_log(**data), ["sm_sndr", "dm"], ci="ttest", random_state=0, **settings)
    for row in result.estimates:
        assert abs(row.value - truth) < most_error, row
        assert abs(row.value - truth) < row.upper - row.lower, row
    return result


@pytest.mark.parametrize(("ending", "gamma"), [(0, 1), (0.1, 1), (0.1, 0.8)])
@pytest.mark.parametrize("pool_steps", [None, False])
def test_fits_approach_the_exact_q_and_weights(ending, gamma, pool_steps):
    world = random_world(1, n_states=5, horizon=6, distance=0.6, ending=ending, gamma=gamma)
    data = sample(world, 20_000)
    policy, _ = fit(data, gamma=gamma, pool_steps=pool_steps)
    step, state = policy.log.episodes.step, data["state"]
    rho = world.rho[step, state]
    assert (
        rms(policy.nuisances.logged_action_value_prediction - world.q[step, state, data["action"]])
        < 0.035
    )
    assert (
        rms(policy.nuisances.state_value_prediction - (world.q * world.target).sum(2)[step, state])
        < 0.03
    )
    assert rms(policy.nuisances.state_marginal_importance_weight - rho) < 0.2 * rms(rho - 1)
    np.testing.assert_allclose(
        policy.nuisances.state_action_marginal_importance_weight,
        policy.nuisances.state_marginal_importance_weight * np.exp(policy.log_ratio),
    )


def test_unpenalised_weights_equal_the_forward_recursion_in_plain_loops():
    world = random_world(2, n_states=3, horizon=4, distance=0.5, ending=0.1)
    data = sample(world, 300)
    policy, _ = fit(data, WEIGHTS, pool_steps=False, weight_penalty=0)
    episodes, state, ratio = policy.log.episodes, data["state"], np.exp(policy.log_ratio)
    fold = policy.log.design.folds(5, 0)[episodes.index]
    expected = np.ones(len(state))
    for held in range(5):
        mass = np.bincount(state[(fold != held) & (episodes.step == 0)]).astype(float)
        for t in range(3):
            rows = np.flatnonzero((fold != held) & (episodes.step == t))
            arrived, logged = np.zeros(3), np.zeros(3)
            for row in set(rows) - set(episodes.ends):
                peers = rows[state[rows] == state[row]]
                arrived[state[row + 1]] += mass[state[row]] * ratio[row] / ratio[peers].sum()
                logged[state[row + 1]] += 1
            mass, own = arrived, (fold == held) & (episodes.step == t + 1)
            expected[own] = (mass / logged)[state[own]]
    np.testing.assert_allclose(
        policy.nuisances.state_marginal_importance_weight, expected, rtol=1e-10
    )


def test_rewards_and_endings_that_follow_the_clock_are_learned():
    world = random_world(3, horizon=20, distance=0.6)
    data = sample(world, 3000)
    step = np.tile(np.arange(20), 3000)
    lengths = np.random.default_rng(1).choice([5, 12, 20], 3000)
    kept = step < np.repeat(lengths, 20)
    data["reward"] += 3.0 * (step == 2)
    cut = {name: data[name][kept] for name in without(data, "trajectory_length")}
    truth = 3 + np.mean([replace(world, horizon=h).value for h in (5, 12, 20)])
    result = assert_covers(cut | {"trajectory_length": lengths}, truth, 0.2)
    assert [report.details.split(";")[0] for report in result.fitted] == ["steps pooled"] * 3


def test_a_payoff_on_the_last_step_alone_is_not_spread_over_the_others():
    world = corridor(horizon=12)
    data = sample(world, 3000)
    data["reward"] = data["state"] * (np.arange(36_000) % 12 == 11)
    assert_covers(data, world.visits(world.target)[-1] @ np.arange(len(world.start)), 0.2)


def test_states_that_hold_the_step_are_fitted_step_by_step():
    world = corridor(horizon=15)
    data = sample(world, 2000)
    data["state"] = data["state"] + 100 * (np.arange(30_000) % 15)
    result = assert_covers(data, world.value, 0.3)
    assert all("own rows" in report.details for report in result.fitted)


def test_a_target_that_changes_with_the_step_is_not_averaged_over_steps():
    world = corridor(horizon=12)
    data = sample(world, 3000)
    early = np.arange(36_000) % 12 < 6
    dist = data["evaluation_policy_action_dist"]
    data["evaluation_policy_action_dist"] = np.where(early[:, None], dist, dist[:, ::-1])
    truth, visits = 0, world.start
    for t in range(12):
        policy = world.target if t < 6 else world.target[:, ::-1]
        truth += visits @ (policy * world.rewards).sum(axis=1)
        visits = np.einsum("s,sa,sap->p", visits, policy, world.moves)
    assert_covers(data, truth, 0.2)


def test_dynamics_that_change_with_the_step_are_not_pooled():
    world = corridor(horizon=12)
    data = sample(world, 3000)
    # From step 6 on, the two actions trade effects.
    data["action"] = np.where(np.arange(36_000) % 12 < 6, data["action"], 1 - data["action"])
    _, reports = fit(data)
    assert all("own rows" in report.details for report in reports)


def test_steady_logs_are_pooled():
    for seed in range(12):
        world = random_world(seed, n_states=3 + 8 * seed, horizon=15, ending=0.02 * (seed % 3))
        _, reports = fit(sample(world, 300, seed))
        assert all(report.details.startswith("steps pooled") for report in reports)


def test_ids_that_never_recur_give_the_per_decision_weights():
    data = sample(corridor(horizon=6), 200)
    policy, reports = fit(data | {"state": np.arange(1200)})
    products = np.exp(policy.log_ratio).reshape(200, 6).cumprod(axis=1)
    np.testing.assert_allclose(
        policy.nuisances.state_action_marginal_importance_weight, products.ravel()
    )
    assert [report.unseen_share for report in reports] == [1, 1, 1]


def test_a_mix_of_common_and_rare_ids_gives_no_confident_wrong_answer():
    world, errors = corridor(horizon=20), []
    for seed in range(12):
        data = sample(world, 300, seed)
        tags = np.random.default_rng(seed).zipf(1.3, 6000) % 10_000
        log = make_log(**data | {"state": data["state"] * 10_000 + tags})
        row = estimate(log, ["sm_sndr"], ci="ttest", random_state=seed)["sm_sndr"]
        errors.append((row.value - world.value) / row.std_error)
    assert abs(np.mean(errors)) < 1
    assert rms(np.array(errors)) < 1.6


def test_a_large_ratio_on_a_loop_is_not_raised_to_a_power():
    world = random_world(4, horizon=60, distance=0, ending=0.02)
    data = sample(world, 300)
    start = np.cumsum(data["trajectory_length"])[np.argmax(data["trajectory_length"])] - 40
    data["state"][start : start + 4] = 99
    data["pscore"][start] /= 100
    policy, _ = fit(data, WEIGHTS)
    others = policy.log.episodes.index != policy.log.episodes.index[start]
    assert policy.nuisances.state_marginal_importance_weight[others].max() < 3


def test_huge_action_indices_change_nothing():
    data = sample(random_world(8), 200)
    probability = make_log(**data).target.prob
    data = without(data, "evaluation_policy") | {"evaluation_policy_pscore": probability}
    (small, _), (huge, _) = (fit(data | {"action": data["action"] * k}) for k in (1, 2**40))
    for field in VALUES | WEIGHTS:
        np.testing.assert_allclose(getattr(huge.nuisances, field), getattr(small.nuisances, field))


def test_an_action_never_tried_is_worth_its_state():
    state = np.tile([0, 1], 200)
    data = {
        "step_per_trajectory": 1,
        "state": state,
        "action": np.zeros(400, dtype=int),
        "reward": 10.0 + state,
        "pscore": np.ones(400),
        "evaluation_policy_action_dist": np.tile([0.5, 0.5], (400, 1)),
    }
    policy, _ = fit(data, VALUES)
    np.testing.assert_allclose(policy.nuisances.state_value_prediction, 10 + state, atol=0.01)


def test_the_three_forms_of_a_target_agree():
    world = random_world(5, n_states=4, distance=1)
    data = sample(world, 4000)
    dist, rest = data["evaluation_policy_action_dist"], without(data, "evaluation_policy")
    whole, _ = fit(data)
    chosen, _ = fit(rest | {"evaluation_policy_action": dist.argmax(axis=1)})
    alone, _ = fit(rest | {"evaluation_policy_pscore": whole.prob})
    np.testing.assert_allclose(
        chosen.nuisances.state_value_prediction, whole.nuisances.state_value_prediction
    )
    assert (
        rms(alone.nuisances.state_value_prediction - whole.nuisances.state_value_prediction) < 0.01
    )


def test_a_target_known_only_row_by_row_gets_values_of_states():
    world = corridor(horizon=10)
    data = sample(world, 3000)
    # The target tosses a coin between two policies, whose mean is the world's.
    tilt = np.random.default_rng(1).choice([-0.1, 0.1], 30_000) * (2 * data["action"] - 1)
    probability = world.target[data["state"], data["action"]] + tilt
    data = without(data, "evaluation_policy") | {"evaluation_policy_pscore": probability}
    result = assert_covers(data, world.value, 0.2)
    assert "states only" in result.fitted[0].details


def test_a_table_too_large_to_sweep_at_every_step_is_pooled_in_runs():
    world = random_world(6, n_states=150, horizon=600, distance=0.5)
    assert_covers(data := sample(world, 50), world.value, 5)
    assert "runs" in assert_covers(data, world.value, 5, n_step_pdis=1).fitted[0].details


def test_steps_that_one_episode_alone_reaches_still_count():
    world = random_world(7, horizon=1, distance=0, noise=0)
    data = join(sample(world, 500), sample(replace(world, horizon=3000), 1))
    result = estimate(make_log(**data), ["sm_sndr", "dm"], ci=None, random_state=0)
    assert result["sm_sndr"].value == pytest.approx(result.behavior_value, rel=0.02)
    assert result["dm"].value == pytest.approx(result.behavior_value, rel=0.02)
