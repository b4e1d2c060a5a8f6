"""A few very long episodes, whose steps are taken in runs."""

import numpy as np
import pytest

from estimators import Runner
from estimators.nuisance import steps
from estimators.nuisance.recursion import Recursion, fading_sums
from tests.support.fitting import VALUES, WEIGHTS, fit, one_hot

FORMS = pytest.mark.parametrize(
    ("form", "options"), [(dict, {}), (one_hot, {"value_method": "ridge", "features": "linear"})]
)


def echoes(lengths, seed=0):
    """The state shows the last action, which it pays for. The target earns 0.7 a step."""
    rng, size = np.random.default_rng(seed), sum(lengths)
    action = rng.integers(2, size=size)
    before = np.roll(action, 1)
    return {
        "trajectory_length": np.array(lengths),
        "state": 3 * before + rng.integers(3, size=size),
        "action": action,
        "reward": before + 2 * rng.standard_normal(size),
        "pscore": np.full(size, 0.5),
        "evaluation_policy_action_dist": np.tile([0.3, 0.7], (size, 1)),
    }


def assert_same_as_step_by_step(monkeypatch, data, wanted, tolerances=(1e-8, 1e-8), **options):
    found = []
    for long_horizon in (10, np.inf):
        monkeypatch.setattr(steps, "LONG_HORIZON", long_horizon)
        found.append(fit(data, wanted, **options)[0].nuisances)
    for field in wanted:
        np.testing.assert_allclose(*(getattr(x, field) for x in found), *tolerances)


@FORMS
@pytest.mark.parametrize("gamma", [1, 0.9])
def test_runs_give_what_single_steps_do(monkeypatch, form, options, gamma):
    wanted = {*VALUES, *WEIGHTS, "logged_action_value_prediction"}
    data = form(echoes([300] * 4))
    assert_same_as_step_by_step(monkeypatch, data, wanted, gamma=gamma, **options)


@FORMS
def test_endings_between_runs_move_the_values_by_little(monkeypatch, form, options):
    """Within a run, a model's chance of an ending does not act on the levels added in that run."""
    data = form(echoes([1200, 1200, 1200, 1100, 900]))
    assert_same_as_step_by_step(monkeypatch, data, VALUES, (0, 4), **options)


@pytest.mark.parametrize("ids", [6, 40, 10_000])
def test_weights_in_runs_are_those_of_single_steps_however_rare_the_states(monkeypatch, ids):
    data = echoes([300, 290, 170, 45, 1])
    data["state"] = np.random.default_rng(0).integers(ids, size=806)
    assert_same_as_step_by_step(monkeypatch, data, WEIGHTS)


def test_per_decision_weights_in_runs_are_the_products_of_ratios():
    data = echoes([1100] * 4) | {"state": np.zeros(4400, dtype=int)}
    chance = np.repeat([0.45, 0.55, 0.45, 0.55], 1100)
    data["evaluation_policy_action_dist"] = np.column_stack([1 - chance, chance])
    data = {name: np.concatenate([x] * 8) for name, x in data.items()}
    policy, (report, _) = fit(data, WEIGHTS)
    assert "per-decision" in report.details
    products = np.exp(policy.log_ratio.reshape(32, -1).cumsum(axis=1)).ravel()
    np.testing.assert_allclose(policy.nuisances.state_action_marginal_importance_weight, products)


@FORMS
def test_long_episodes_take_few_passes_and_keep_what_states_explain(form, options):
    """The folds' levels drift apart, which must not pass for noise that calls for a penalty."""
    passes, lengths = [], [30_000] * 4
    policy, _ = fit(form(echoes(lengths)), VALUES, runner=Runner(passes.append), **options)
    assert len(passes) < 1000
    assert policy.initial_value.mean() == pytest.approx(21_000, rel=0.02)


@pytest.mark.parametrize("total", [1, 1000])
def test_a_recursion_gives_every_step_with_or_without_its_matrix(total):
    rng = np.random.default_rng(0)
    matrix, offset, x = rng.random((5, 3)) / 2, rng.random((5, 2)), rng.random((3, 2))
    outputs = Recursion(lambda x: matrix @ x + offset, x, total).run(x, 37)
    for output in outputs:
        np.testing.assert_allclose(output, matrix @ x + offset)
        x = output[:3]
    assert len(outputs) == 37


def test_fading_sums_are_those_of_a_plain_loop():
    values, fade = np.random.default_rng(0).random((2, 37, 3))
    sums = fading_sums(values, fade)
    for step in reversed(range(36)):
        values[step] += fade[step + 1] * values[step + 1]
    np.testing.assert_allclose(sums, values)
