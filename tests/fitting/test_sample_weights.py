"""Logs sampled by their outcome, on which an unweighted fit is biased."""

from functools import cache

import numpy as np
import pytest

from benchmarks.worlds.continuous import Dose
from estimators import FitOptions, estimate, make_log
from estimators.nuisance.pooling import UNPOOLED
from tests.support.fitting import VALUES, WEIGHTS, corridor, downsample, fit, one_hot, rms, without

MODELS = pytest.mark.parametrize(
    ("form", "options"),
    [
        (dict, {}),
        (one_hot, {"value_method": "ridge", "weight_method": "mwl"}),
        (one_hot, {"value_method": "boosting", "folds": 2}),
    ],
    ids=["tables", "ridge", "trees"],
)


def values(data, names, **options):
    result = estimate(make_log(**data), names, ci=None, random_state=0, fit=FitOptions(**options))
    return [row.value for row in result.estimates]


@cache
def clicks():
    """Every click and one in ten of the rest, and the target's true rate."""
    rng, n = np.random.default_rng(0), 100_000
    rate = np.array([[0.01, 0.08], [0.1, 0.02], [0.02, 0.2]])
    logger, target = np.array([0.3, 0.6, 0.5]), np.array([0.9, 0.2, 0.9])
    state = rng.integers(3, size=n)
    action = (rng.random(n) < logger[state]).astype(int)
    clicked, dist = rng.random(n) < rate[state, action], np.column_stack([1 - target, target])
    data = {
        "step_per_trajectory": 1,
        "state": state,
        "action": action,
        "reward": clicked * 1.0,
        "pscore": np.where(action, logger[state], 1 - logger[state]),
        "evaluation_policy_action_dist": dist[state],
    }
    return downsample(data, clicked, rng), (dist * rate).sum(axis=1).mean()


def by_return(data, horizon, rng):
    """The best tenth of the episodes, and one in ten of the rest."""
    returns = data["reward"].reshape(-1, horizon).sum(axis=1)
    return downsample(data, returns > np.quantile(returns, 0.9), rng)


@cache
def walks():
    world, rng = corridor(horizon=6, length=5), np.random.default_rng(0)
    return by_return(world.sample(rng, 25_000, exact=False), 6, rng), world


@MODELS
def test_downsampled_clicks_give_the_true_rate(form, options):
    data, truth = clicks()
    assert values(form(data), ["dm", "sndr"], **options) == pytest.approx([truth] * 2, rel=0.04)
    assert values(without(form(data), "sample_weight"), ["dm"], **options)[0] > 3 * truth


@MODELS
def test_episodes_sampled_by_their_return_give_the_true_models_and_value(form, options):
    data, world = walks()
    found = values(form(data), ["dm", "sndr", "sm_sndr", "sm_snis"], **options)
    assert found == pytest.approx([world.value] * 4, rel=0.03)
    policy, reports = fit(form(data), **options)
    models, place = policy.nuisances, (policy.log.episodes.step, data["state"])
    assert rms(models.logged_action_value_prediction - world.q[*place, data["action"]]) < 0.1
    assert rms(models.state_marginal_importance_weight / world.rho[place] - 1) < 0.12
    if form is dict:
        assert all(report.details.startswith("steps pooled") for report in reports)
    assert UNPOOLED not in reports[0].details


@pytest.mark.parametrize("form", [dict, one_hot])
@pytest.mark.parametrize("log", [clicks, walks])
def test_the_fitted_logging_policy_is_that_of_the_whole_log(form, log):
    data = log()[0]
    policy, (report,) = fit(form(without(data, "pscore")), set(), pscore=True)
    assert rms(np.log(policy.log.pscore / data["pscore"])) < 0.05
    entropy = -np.average(np.log(data["pscore"]), weights=data["sample_weight"])
    assert report.score == pytest.approx(entropy, abs=0.002)


def test_the_fitted_density_is_that_of_the_whole_log():
    rng = np.random.default_rng(0)
    data = Dose(0, 0.6, horizon=1).sample(rng, 60_000)
    data = downsample(data, data["action"][:, 0] > 1.3, rng)
    policy, _ = fit(without(data, "pscore"), set(), pscore=True)
    assert rms(np.log(policy.log.pscore / data["pscore"])) < 0.15


def test_the_score_of_a_model_is_its_error_on_the_whole_log():
    data, _ = clicks()
    rate = np.average(data["reward"], weights=data["sample_weight"])
    _, (report,) = fit(data, VALUES)
    assert report.score < report.baseline_score == pytest.approx(np.sqrt(rate * (1 - rate)))


@MODELS
def test_the_scale_of_the_weights_changes_nothing(form, options):
    rng = np.random.default_rng(1)
    data = form(by_return(corridor(4, 5).sample(rng, 1000, exact=False), 4, rng))
    scaled = data | {"sample_weight": 1024 * data["sample_weight"]}
    first, second = (fit(log, pscore=True, **options)[0] for log in (data, scaled))
    assert first.fits == second.fits
    for field in VALUES | WEIGHTS:
        np.testing.assert_allclose(
            getattr(first.nuisances, field), getattr(second.nuisances, field)
        )


def test_sampling_by_outcome_does_not_pass_for_a_target_with_memory():
    """The target acts on passing noise, which is alike within the episodes that were kept whole."""
    rng, n = np.random.default_rng(0), 20_000
    data = corridor(horizon=6, length=2).sample(rng, n, exact=False)
    chance = rng.uniform(0.5, 1, 6 * n)
    data["evaluation_policy_action_dist"] = np.column_stack([1 - chance, chance])
    data = downsample(data, abs(chance.reshape(n, 6).mean(axis=1) - 0.75) > 0.1, rng)
    assert "per-decision" not in fit(data, WEIGHTS)[1][0].details
    assert "per-decision" in fit(without(data, "sample_weight"), WEIGHTS)[1][0].details
