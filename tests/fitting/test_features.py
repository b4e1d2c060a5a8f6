"""Models on features: against tables, their defining equations, and known values."""

import numpy as np
import pytest
from scipy.optimize import minimize

from benchmarks.worlds.continuous import Dose, Drift
from estimators import FitOptions, estimate, make_log
from estimators.nuisance.features.scaling import MAX_COLUMNS, standardise
from estimators.nuisance.ratio.balance import Balance
from tests.support.fitting import VALUES, WEIGHTS, corridor, fit, one_hot, rms
from tests.support.worlds import random_world

SOLVERS = [
    {"weight_method": "mwl"},
    {"weight_method": "alm", "alm_setting": "dual_dice"},
    {"weight_method": "alm", "alm_setting": "best_dice"},
]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def bandit(rng, x, means, target):
    """One-step episodes under a uniform logger."""
    n, actions = means.shape
    action = rng.integers(actions, size=n)
    return {
        "step_per_trajectory": 1,
        "state_features": x,
        "action": action,
        "reward": means[np.arange(n), action] + 0.1 * rng.standard_normal(n),
        "pscore": np.full(n, 1 / actions),
        "evaluation_policy_action_dist": target,
    }


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("features", ["linear", "kernel"])
def test_one_hot_features_without_a_penalty_give_the_tabular_weights(rng, solver, features):
    data = random_world(1, 4, horizon=6, distance=0.6, ending=0.1).sample(rng, 1500, exact=False)
    plain = {"weight_penalty": 0, "pool_steps": False}
    table, _ = fit(data, WEIGHTS, **plain)
    solved, _ = fit(one_hot(data), WEIGHTS, features=features, **solver, **plain)
    for field in WEIGHTS:
        np.testing.assert_allclose(
            getattr(solved.nuisances, field), getattr(table.nuisances, field), rtol=1e-7
        )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("ending", [0, 0.05])
def test_weights_pooled_over_nearby_steps_approach_the_exact_ones(rng, solver, ending):
    world = random_world(2, 5, horizon=25, distance=0.7, ending=ending)
    data = world.sample(rng, 2000, exact=False)
    policy, _ = fit(one_hot(data), WEIGHTS, **solver)
    rho = world.rho[policy.log.episodes.step, data["state"]]
    assert rms(policy.nuisances.state_marginal_importance_weight - rho) < 0.4 * rms(rho - 1)


def test_long_episodes_keep_their_weights_once_these_have_settled(rng):
    world = random_world(3, 4, horizon=1500, distance=0.7)
    data = world.sample(rng, 10, exact=False)
    policy, _ = fit(one_hot(data), WEIGHTS)
    rho = world.rho[policy.log.episodes.step, data["state"]]
    assert rms(policy.nuisances.state_marginal_importance_weight - rho) < 0.6 * rms(rho - 1)


def test_each_solver_finds_the_optimum_of_its_own_problem(rng):
    phi = np.column_stack([np.ones(40), rng.standard_normal((40, 3))])
    carried, penalty = np.exp(1.5 * phi[:, 1]), 2.0
    balance, centred = Balance(phi, penalty, np.ones(40)), phi[:, 1:] - phi[:, 1:].mean(axis=0)

    def imbalance(weight):
        return np.sum((centred.T @ (weight - carried)) ** 2)

    def solve(loss, start, weight, **settings):
        total = {"type": "eq", "fun": lambda x: np.sum(weight(x) - carried)}
        found = minimize(loss, start, method="SLSQP", constraints=total, tol=1e-13, **settings)
        return weight(found.x)

    def minimax(alpha):
        return (imbalance(phi @ alpha) + penalty**2 * alpha[1:] @ alpha[1:]) / 1000

    def dice(weight):
        return (weight @ weight + imbalance(weight) / penalty) / 1000

    free = phi @ balance.dual_dice(carried)
    assert free.min() < 0
    np.testing.assert_allclose(
        phi @ balance.minimax(carried), solve(minimax, np.ones(4), phi.dot), atol=1e-3
    )
    np.testing.assert_allclose(free, solve(dice, carried, np.array), atol=1e-3)
    np.testing.assert_allclose(
        np.maximum(phi @ balance.best_dice(carried), 0),
        solve(dice, carried, np.array, bounds=[(0, None)] * 40),
        atol=1e-3,
    )


@pytest.mark.parametrize("method", ["ridge", "boosting"])
def test_values_on_one_hot_features_approach_the_exact_q(rng, method):
    world = random_world(4, 5, horizon=6, distance=0.6, ending=0.1, gamma=0.9)
    data = world.sample(rng, 4000, exact=False)
    policy, reports = fit(one_hot(data), VALUES, gamma=0.9, value_method=method)
    exact = world.q[policy.log.episodes.step, data["state"], data["action"]]
    assert rms(policy.nuisances.logged_action_value_prediction - exact) < 0.07
    assert reports[0].method == method
    assert reports[0].score < reports[0].baseline_score


def test_trees_are_kept_only_where_they_predict_better(rng):
    x, target = rng.standard_normal((8000, 6)), np.tile([0.1, 0.9], (8000, 1))
    smooth = np.column_stack([x[:, 0], x[:, 1] - x[:, 0]])
    for means, method in [(smooth, "ridge"), (np.sign(np.sin(3 * x[:, :2])), "boosting")]:
        data, exact = bandit(rng, x, means, target), (means * target).sum(axis=1)
        (policy, reports), (ridge, _) = fit(data, VALUES), fit(data, VALUES, value_method="ridge")
        assert reports[0].method == method
        error, ridge_error = (
            rms(each.nuisances.state_value_prediction - exact) for each in (policy, ridge)
        )
        assert error < (0.05 if method == "ridge" else 0.5 * ridge_error)


@pytest.mark.parametrize(("actions", "method"), [(12, "boosting"), (400, "ridge")])
def test_many_actions_leave_the_estimate_unbiased(rng, actions, method):
    x, worth = rng.standard_normal((12_000, 2)), np.linspace(0, 1, actions)
    means, target = np.sign(x[:, :1]) * worth + worth, np.tile(worth / worth.sum(), (12_000, 1))
    log, options = make_log(**bandit(rng, x, means, target)), FitOptions(value_method=method)
    for row in estimate(log, ["dr", "dm"], ci=None, random_state=0, fit=options).estimates:
        assert row.value == pytest.approx((means * target).sum(axis=1).mean(), abs=0.015)


def test_trees_learn_a_payoff_on_the_last_step(rng):
    world = corridor(horizon=5)
    data = world.sample(rng, 2000, exact=False)
    last = np.arange(10_000) % 5 == 4
    policy, _ = fit(one_hot(data | {"reward": data["state"] * last}), VALUES)
    assert rms((policy.nuisances.state_value_prediction - data["state"])[last]) < 0.2
    truth = world.visits(world.target)[-1] @ np.arange(12)
    assert policy.initial_value.mean() == pytest.approx(truth, abs=0.2)


@pytest.mark.parametrize("world", [Dose(1, 0.6, horizon=10), Dose(0, 0, horizon=10)])
def test_continuous_states_and_actions_reach_the_known_value(rng, world):
    log = make_log(**world.sample(rng, 1000))
    result = estimate(log, ["sm_sndr", "dm"], ci="ttest", random_state=0)
    for row in result.estimates:
        assert abs(row.value - world.value) < 0.3 * abs(result.behavior_value - world.value)
        assert abs(row.value - world.value) < row.upper - row.lower


def test_units_offsets_and_constant_columns_change_nothing(rng):
    data = Drift(2, horizon=8).sample(rng, 200)
    x = data["state_features"]
    changed = np.column_stack([x[:, 0] * 1e90, np.full(len(x), 7), x[:, 1] * 1e-300, x[:, 2] + 1e6])
    plain, _ = fit(data, value_method="ridge")
    scaled, _ = fit(data | {"state_features": changed}, value_method="ridge")
    for field in VALUES | WEIGHTS:
        np.testing.assert_allclose(
            getattr(scaled.nuisances, field), getattr(plain.nuisances, field), atol=1e-3
        )


def test_an_outlier_does_not_flatten_its_column_nor_is_a_rare_flag_lost(rng):
    x = np.column_stack([rng.standard_normal(5000), np.zeros(5000)])
    x[0] = 1e12, 1
    z = standardise(x, rng)
    assert z[1:, 0].std() == pytest.approx(1, abs=0.05)
    assert z[0, 1] > z[1, 1] + 1


def test_wide_features_keep_their_main_directions(rng):
    hidden = rng.standard_normal((600, 1))
    z = standardise(hidden + rng.standard_normal((600, 400)), rng)
    assert z.shape == (600, MAX_COLUMNS)
    assert abs(np.corrcoef(z[:, 0], hidden[:, 0])[0, 1]) > 0.99


def test_idle_columns_do_not_hide_the_ones_that_matter(rng):
    world = Drift(1, horizon=15, extra=12)
    data = world.sample(rng, 1200)
    x = data["state_features"] / data["state_features"].std(axis=0)
    mixed = x @ np.linalg.qr(rng.standard_normal((15, 15)))[0]
    log = make_log(**data | {"state_features": mixed})
    options = FitOptions(value_method="ridge")
    for row in estimate(log, ["sm_sndr", "dm"], ci="ttest", random_state=0, fit=options).estimates:
        assert abs(row.value - world.value) < row.upper - row.lower


def test_backups_that_would_diverge_are_damped(rng):
    """The target moves to where the feature is twice as large, so each backup doubles a slope."""
    action, x = (rng.random((30, 1200)) < 0.05).astype(int), rng.random((30, 1200))
    for t in range(1, 1200):
        x[:, t] = np.where(action[:, t - 1], 2 * x[:, t - 1], x[:, t])
    data = {
        "step_per_trajectory": 1200,
        "state_features": x.reshape(-1, 1),
        "action": action.ravel(),
        "reward": rng.choice([0.4, 0.6], 36_000),
        "pscore": np.where(action, 0.05, 0.95).ravel(),
        "evaluation_policy_action": np.ones(36_000, dtype=int),
    }
    policy, _ = fit(data, VALUES, value_method="ridge", features="linear")
    assert policy.initial_value.mean() == pytest.approx(600, rel=0.03)
