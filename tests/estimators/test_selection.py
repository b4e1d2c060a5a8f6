from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from estimators import CATALOGUE, Evaluator, estimate, make_log
from estimators.core.magic import _least_on_simplex
from tests.support.graph import Graph
from tests.support.worlds import random_world

GRAPH = Graph()
MARGINAL = "state_marginal_importance_weight"


def auto_k(data):
    return estimate(make_log(**data), ["sm_snis"], gamma=0.98, n_step_pdis="auto", ci=None)


def test_auto_returns_the_whole_spectrum_and_the_value_at_its_choice():
    data, rho = GRAPH.sample(np.random.default_rng(0), 500)
    data[MARGINAL] = rho
    result = auto_k(data)
    assert GRAPH.value == pytest.approx(6.647841, abs=1e-6)
    assert [row.setting for row in result.spectrum] == list(range(21))
    for row in result.spectrum:
        k = int(row.setting)
        fixed = estimate(make_log(**data), ["sm_snis"], gamma=0.98, n_step_pdis=k, ci=None)
        assert row.value == fixed["sm_snis"].value
        assert row.chosen == (k == result["sm_snis"].n_step_pdis)
    assert result["sm_snis"].n_step_pdis == 0


def test_auto_leaves_wrong_marginal_weights_behind():
    world = random_world(5, n_states=4, horizon=6, distance=0.6, gamma=0.98, noise=0)
    data = world.sample(np.random.default_rng(0), 20_000)
    result = auto_k(data | {MARGINAL: data[MARGINAL] ** -2})
    at_zero, chosen = result.spectrum[0], result["sm_snis"]
    assert chosen.n_step_pdis > 0
    assert abs(chosen.value - world.value) < abs(at_zero.value - world.value) / 3


@pytest.mark.parametrize("name", [name for name, row in CATALOGUE.items() if row.transform])
def test_auto_threshold_runs_from_the_untamed_estimator(name):
    log = make_log(**random_world(2, distance=0.5).sample(np.random.default_rng(0), 300))
    base = "dr" if name.endswith("dr") else "pdis"
    result = estimate(log, [name, base], ci=None)
    assert result.spectrum[0].value == pytest.approx(result[base].value, rel=1e-3)
    fixed = estimate(log, [name], threshold=result[name].threshold, ci=None)
    assert fixed[name].value == result[name].value


def test_magic_finds_the_least_error_on_the_simplex():
    rng = np.random.default_rng(0)
    root, bias = rng.normal(size=(3, 5)), np.array([2.0, 0.5, 0])
    error = root @ root.T + np.outer(bias, bias)
    shares = _least_on_simplex(root @ root.T, bias)
    grid = np.array([(a, b, 100 - a - b) for a, b in product(range(101), repeat=2) if a + b <= 100])
    assert shares.min() >= 0
    assert shares.sum() == pytest.approx(1)
    assert shares @ error @ shares <= np.einsum("ia,ab,ib->i", grid, error, grid).min() / 1e4


def test_magic_equals_the_blend_of_plain_j_step_returns():
    data = random_world(3, horizon=3, distance=0.5).sample(np.random.default_rng(0), 60)
    data["state_action_value_prediction"] *= 0.9
    log = make_log(**data)
    weights = np.exp(log.target.log_ratio).reshape(60, 3).cumprod(axis=1)
    weights /= weights.mean(axis=0)
    v = np.column_stack([log.target.nuisances.state_value_prediction.reshape(60, 3), np.zeros(60)])
    residuals = (log.reward - log.target.nuisances.logged_action_value_prediction).reshape(
        60, 3
    ) + v[:, 1:]
    steps = (weights * residuals).mean(axis=0)
    each = np.column_stack([v[:, 0], weights * (residuals - steps) + steps]).cumsum(axis=1)
    returns, covariance = each.mean(axis=0), np.cov(each.T) / 60
    bias = np.maximum(np.abs(returns - returns[-1]) - 1.6448536 * covariance[-1, -1] ** 0.5, 0)
    expected = _least_on_simplex(covariance, bias) @ returns
    assert Evaluator(log.target, 1).value(CATALOGUE["magic"]).value == pytest.approx(
        expected, rel=1e-7
    )


@pytest.mark.parametrize(("scale", "rival"), [(1.0, "sndr"), (0.3, "dm")])
def test_magic_follows_the_better_of_the_model_and_the_log(scale, rival):
    world, rng, errors = random_world(4, distance=0.5), np.random.default_rng(0), []
    for _ in range(30):
        data = world.sample(rng, 500)
        data["state_action_value_prediction"] *= scale
        result = estimate(make_log(**data), ["magic", rival], ci=None)
        errors.append([row.value - world.value for row in result.estimates])
    blended, other = np.abs(errors).mean(axis=0)
    assert blended < other / 2


def test_magics_interval_allows_for_the_models_bias():
    world, rng = replace(random_world(4, horizon=5), start=np.eye(10)[0]), np.random.default_rng(0)
    covered = 0
    for _ in range(100):
        data = world.sample(rng, 500)
        data["state_action_value_prediction"] *= 1.03
        row = estimate(make_log(**data), ["magic"], ci="ttest")["magic"]
        covered += row.lower <= world.value <= row.upper
    assert covered >= 92


def test_magic_takes_a_spread_far_below_its_gaps():
    data = {"step_per_trajectory": 1, "reward": [1, 1], "state_value_prediction": [0, 1e-310]}
    data |= {"pscore": [1, 1], "evaluation_policy_pscore": [1, 1]}
    log = make_log(**data, logged_action_value_prediction=[0, 0])
    assert estimate(log, ["magic"])["magic"].value == pytest.approx(1)


def test_auto_is_not_stopped_by_a_k_whose_weights_have_collapsed():
    world, rng = random_world(4, horizon=60, distance=0.9), np.random.default_rng(0)
    for _ in range(10):
        log = make_log(**world.sample(rng, 300))
        assert estimate(log, ["sm_sndr"], n_step_pdis="auto", ci=None)["sm_sndr"].n_step_pdis <= 2
