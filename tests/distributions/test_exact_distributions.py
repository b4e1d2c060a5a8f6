"""The five estimators against exact truth, plain loops, and each other."""

from fractions import Fraction

import numpy as np
import pytest

from estimators import CDF_ESTIMATORS, estimate, estimate_distributions, make_log
from tests.support.returns import Law, column, exact_model, laws, tied_world
from tests.support.worlds import random_world

WORLD = tied_world()
TRUTH = laws(WORLD)[0]
# Every value that F takes is a level, so each quantile is at an exact tie.
LEVELS = [
    Fraction(1, 100),
    Fraction(1, 2),
    *np.cumsum([c for _, c in sorted(TRUTH.chances.items())]),
]


def points(data, names=None, **settings):
    return estimate_distributions(make_log(**data), names, ci=None, random_state=0, **settings)


def bandit(reward, ratio=1.0, **more):
    ratio = np.broadcast_to(ratio, len(reward))
    pscore = 1 / np.maximum(ratio, 1)
    target = {"pscore": pscore, "evaluation_policy_pscore": ratio * pscore}
    return {"step_per_trajectory": 1, "reward": reward, **target, **more}


def assert_is(answer, law, levels):
    masses = np.diff(column(answer, "probability"), prepend=0)
    np.testing.assert_allclose(column(answer, "return")[masses > 1e-11], law.values, atol=1e-12)
    np.testing.assert_allclose(column(answer, "probability")[masses > 1e-11], law.cdf, atol=1e-12)
    risk = [(row.quantile, row.cvar) for row in answer.risk]
    np.testing.assert_allclose(risk, [law.risk(level) for level in levels], atol=1e-10)
    quartiles = law.risk(0.75)[0] - law.risk(0.25)[0]
    assert (answer.mean, answer.variance, answer.interquartile_range) == pytest.approx(
        (float(law.mean), float(law.variance), quartiles), abs=1e-11
    )


def test_the_world_has_ties_that_floats_break():
    log = make_log(**WORLD.census())
    assert len(np.unique(log.episodes.returns(log.reward, WORLD.gamma))) > len(TRUTH.chances)


@pytest.mark.parametrize("name", CDF_ESTIMATORS)
def test_each_estimator_is_exact_on_an_enumerated_world(name):
    settings = {"gamma": WORLD.gamma, "levels": [float(level) for level in LEVELS]}
    answer = points(WORLD.census(exact=False), [name], return_model=exact_model(WORLD), **settings)
    assert_is(answer[name], TRUTH, LEVELS)
    assert answer[name].n_returns == len(TRUTH.chances)


@pytest.mark.parametrize("target", ["matrix", "columns", "wrong_model", "states_only"])
def test_the_correction_is_exact_whatever_the_model(target):
    data, model = WORLD.census(exact=target in ("matrix", "columns")), None
    if target == "columns":
        q, dist = data.pop("state_action_value_prediction"), data["evaluation_policy_action_dist"]
        data["logged_action_value_prediction"] = q[np.arange(len(q)), data["action"]]
        data["state_value_prediction"] = (q * dist).sum(axis=1)
    elif target == "wrong_model":
        model = exact_model(WORLD.with_target(WORLD.logger))
    elif target == "states_only":
        model = {"state": [0, 1, 1], "value": [0.7, -1, 2.2], "probability": [1, 0.5, 0.5]}
    names, levels = ["cdf_tdr", "cdf_sntdr"], [0.1, 0.5]
    for answer in points(data, names, gamma=0.9, levels=levels, return_model=model).distributions:
        assert_is(answer, TRUTH, levels)


def looped(data, gamma, name):
    """F by the definition, with a point mass at Q̂ as the model."""
    episodes, first = [], 0
    for length in data["trajectory_length"]:
        weight, total = 1.0, 0.0
        for t, row in enumerate(range(first, first + length)):
            chance = data["evaluation_policy_action_dist"][row, data["action"][row]]
            weight, total = (
                weight * chance / data["pscore"][row],
                total + gamma**t * data["reward"][row],
            )
        episodes.append((first, weight, total))
        first += length
    z = sum(weight for _, weight, _ in episodes) if "sn" in name else len(episodes)
    q, modelled = data["state_action_value_prediction"], "dr" in name
    returns = {total for *_, total in episodes}
    returns |= {value for first, *_ in episodes for value in q[first] if modelled}
    cdf = [0.0]
    for m in sorted(returns):
        value = 0.0
        for first, weight, total in episodes:
            model = (q[first] <= m) * modelled
            value += data["evaluation_policy_action_dist"][first] @ model / len(episodes)
            value += weight * (float(total <= m) - model[data["action"][first]]) / z
        cdf.append(min(max(value, cdf[-1]), 1.0))
    return sorted(returns), [*cdf[1:-1], 1.0]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["cdf_tis", "cdf_sntis", "cdf_tdr", "cdf_sntdr"])
def test_estimators_match_plain_loops(name, seed):
    world = random_world(seed, horizon=4, ending=0.2, gamma=0.8)
    data = world.sample(np.random.default_rng(seed), 25)
    answer = points(data, [name], gamma=0.8, levels=[0.3])[name]
    returns, cdf = looped(data, 0.8, name)
    np.testing.assert_allclose(column(answer, "return"), returns, atol=1e-12)
    np.testing.assert_allclose(column(answer, "probability"), cdf, atol=1e-12)
    masses = np.diff([0, *map(Fraction, cdf)])
    law = Law({Fraction(m): mass for m, mass in zip(returns, masses, strict=True) if mass > 1e-11})
    assert (answer.risk[0].quantile, answer.risk[0].cvar) == pytest.approx(law.risk(0.3))


@pytest.mark.parametrize("continuous", [False, True])
def test_the_weighted_mean_is_that_of_sntis_and_is_the_cvar_at_1(continuous):
    rng = np.random.default_rng(0)
    data = random_world(0, horizon=3, ending=0.2).sample(rng, 300)
    if continuous:
        action = rng.uniform(-1, 1, (600, 2))
        data = {"step_per_trajectory": 2, "action": action, "action_type": "continuous"}
        data |= {"reward": action.sum(axis=1), "pscore": np.full(600, 0.25)}
        data["evaluation_policy_action"] = np.full((600, 2), 0.3)
    value = estimate(make_log(**data), ["sntis"], gamma=0.9, ci=None)["sntis"].value
    answer = points(data, ["cdf_sntis"], gamma=0.9, levels=[1])["cdf_sntis"]
    assert (answer.mean, answer.risk[0].cvar) == pytest.approx((value, value), rel=1e-11)


@pytest.mark.parametrize("n", [10, 1000, 300_000])
def test_equal_weights_give_the_order_statistics(n):
    reward = np.random.default_rng(n).permutation(n)
    levels = np.arange(1, 11) / 10
    for answer in points(bandit(reward), levels=levels.tolist()).distributions:
        assert [row.quantile for row in answer.risk] == (np.arange(1, 11) * n // 10 - 1).tolist()
        assert [row.cvar for row in answer.risk] == pytest.approx((levels * n - 1) / 2, abs=1e-4)
        assert (answer.n_returns, answer.cdf_thinned) == (n, n > 1000)
        assert len(answer.cdf) == min(n, 1000)
        assert column(answer, "probability") == pytest.approx((column(answer, "return") + 1) / n)
        assert column(answer, "return")[[0, -1]].tolist() == [0, n - 1]


def test_missing_mass_goes_to_the_largest_return_and_excess_is_cut():
    short = points(bandit([1, 2, 3, 9], [1, 1, 0.4, 0]), ["cdf_tis"])["cdf_tis"]
    assert column(short, "probability") == pytest.approx([0.25, 0.5, 0.6, 1])
    excess = points(bandit([1, 2, 3, 9], [2, 8, 1, 1]), ["cdf_tis"])["cdf_tis"]
    assert column(excess, "probability").tolist() == pytest.approx([0.5, 1, 1, 1])
    assert "impossible_value" in excess.reasons


def test_returns_that_cancel_tie_with_zero():
    data = bandit([0.1, 0.2, -0.3, 0, 0, 0, 1e-12, 0, 0]) | {"step_per_trajectory": 3}
    answer = points(data)["cdf_sntis"]
    assert column(answer, "return").tolist() == [0, 1e-12]
    assert column(answer, "probability") == pytest.approx([2 / 3, 1])


def test_dense_returns_far_from_zero_are_not_chained_into_one():
    reward = 2.0**40 + np.arange(5000) * 2.0**-12
    answer = points(bandit(reward))["cdf_sntis"]
    assert answer.n_returns == 5000
    assert answer.variance == pytest.approx(np.var(reward - 2.0**40), rel=1e-9)


def test_weights_past_float64_leave_the_normalised_forms_finite():
    pscore = np.full((3, 400), 0.1)
    pscore[1, 0] = 0.3
    reward = np.zeros((3, 400))
    reward[:, -1] = [1, 2, 3]
    data = {"step_per_trajectory": 400, "reward": reward.ravel(), "pscore": pscore.ravel()}
    data |= {"evaluation_policy_pscore": np.full(1200, 0.9), "state": np.zeros(1200, int)}
    result = estimate_distributions(make_log(**data), n_bootstrap_samples=50, random_state=0)
    assert column(result["cdf_sntis"], "probability") == pytest.approx([3 / 7, 4 / 7, 1])
    for name in ("cdf_dm", "cdf_sntdr"):
        assert 1 <= result[name].mean <= 3
    for name in ("cdf_tis", "cdf_tdr"):
        assert (result[name].mean, result[name].cdf) == (None, [])
        assert "overflow" in result[name].reasons


def test_without_overlap_only_a_supplied_model_speaks():
    data = bandit([1, 2, 3], 0.0, state=[0, 0, 0])
    result = estimate_distributions(make_log(**data), random_state=0)
    assert result.recommended is None
    for answer in result.distributions:
        assert (answer.mean, answer.reliability) == (None, "unreliable")
        assert "no_overlap" in answer.reasons
    model = {"state": [0], "value": [7], "probability": [1]}
    answer = estimate_distributions(make_log(**data), return_model=model)["cdf_sntdr"]
    assert (answer.mean, answer.mean_lower, answer.reliability) == (7, None, "unreliable")


@pytest.mark.parametrize("centre", [0, 1, -1])
def test_returns_that_differ_only_in_their_last_bits_are_put_in_order(centre):
    reward = centre + np.random.default_rng(0).permutation(np.arange(-400, 400)) * 2.0**-47
    answer = points(bandit(np.append(reward, [5, 5, -5])))["cdf_sntis"]
    assert column(answer, "return").tolist() == [-5, *np.sort(reward), 5]
