"""Values at a horizon other than the log's own, against exact truth."""

from dataclasses import replace

import numpy as np
import pytest

from estimators import DataError, FitOptions, compare, estimate, estimate_distributions, make_log
from tests.support.fitting import one_hot, without
from tests.support.horizons import (
    cut,
    endless_world,
    logger_of,
    one_trajectory,
    value_at,
    visits_for_ever,
)
from tests.support.worlds import random_world, small_world

BEYOND = [
    (7, 1.0),
    (40, 0.9),
    (5000, 0.9),
    (3000, 1.0),
    ("infinite", 0.9),
    ("infinite", 0.9999),
    ("average", 1),
]


def assert_exact(result, world, horizon, rel=1e-7):
    values = [row.value for row in result.estimates]
    assert values == pytest.approx([value_at(world, horizon)] * len(values), rel=rel)
    assert result.horizon == horizon


@pytest.mark.parametrize(("horizon", "gamma"), BEYOND)
def test_a_census_gives_the_value_past_its_last_step(horizon, gamma):
    world = endless_world(gamma)
    result = estimate(make_log(**world.census(exact=False)), gamma=gamma, horizon=horizon)
    assert {"dm", "sm_snis", "sm_sndr"} < {row.estimator for row in result.estimates}
    assert_exact(result, world, horizon)
    assert result.behavior_value == pytest.approx(value_at(logger_of(world), horizon))


@pytest.mark.parametrize("horizon", [12, "infinite"])
def test_endings_at_the_step_of_a_cut_do_not_count_double(horizon):
    world = replace(small_world(), horizon=4)
    data = world.census(exact=False)
    limits = np.repeat([1, 3], len(data["trajectory_length"]))
    log = make_log(**cut({name: np.concatenate([x, x]) for name, x in data.items()}, limits))
    assert_exact(estimate(log, gamma=0.9, horizon=horizon), world, horizon)


@pytest.mark.parametrize("horizon", [1, 2, 3])
def test_a_shorter_horizon_is_exact_for_every_estimator(horizon):
    world, data = small_world(), small_world().census(exact=False)
    n = len(data["trajectory_length"])
    data = without(
        cut({k: np.tile(x.T, 3).T for k, x in data.items()}, np.repeat([1, 3, 3], n)), "state"
    )
    log = make_log(**data)
    assert_exact(estimate(log, gamma=0.9, horizon=horizon), world, horizon)
    spread = estimate_distributions(log, ["cdf_sntis"], gamma=0.9, horizon=horizon, ci=None)
    assert spread["cdf_sntis"].mean == pytest.approx(value_at(world, horizon))
    assert spread.horizon == horizon


@pytest.mark.parametrize(
    ("horizon", "gamma"), [(7, 1.0), (100_000, 1.0), ("infinite", 0.9), ("average", 1)]
)
def test_one_hot_features_match_the_table(horizon, gamma):
    world, fit = endless_world(gamma), FitOptions(value_method="ridge")
    data = {name: np.concatenate([x] * 8) for name, x in world.census(exact=False).items()}
    log = make_log(**one_hot(data))
    result = estimate(log, ["sm_sndr"], gamma=gamma, horizon=horizon, fit=fit, random_state=0)
    assert_exact(result, world, horizon, rel=2e-3)
    assert "uncertain_fit" in result["sm_sndr"].reasons


@pytest.mark.parametrize("with_q", [False, True])
def test_supplied_stationary_weights_are_exact_whatever_q_is(with_q):
    world = endless_world(0.8)
    data = world.census(exact=False)
    state = data.pop("state")
    known = np.bincount(state[np.arange(len(state)) % 3 < 2])
    data["state_marginal_importance_weight"] = (7 * visits_for_ever(world) / known)[state]
    if with_q:
        data["state_action_value_prediction"] = np.array([[5.0, -1], [2, 9]])[state]
    result = estimate(make_log(**data), gamma=0.8, horizon="infinite")
    assert ("sm_sndr" if with_q else "sm_snis") in {row.estimator for row in result.estimates}
    assert_exact(result, world, "infinite")


def test_one_trajectory_loses_no_move_to_its_pieces():
    """The plain-loop reference is the chain of the trajectory's own counts."""
    world = random_world(3, n_states=4, distance=0.6)
    data = one_trajectory(world, np.random.default_rng(0), 3001)
    moves, rewards = np.zeros_like(world.moves), np.zeros_like(world.rewards)
    for s, a, r, after in zip(data["state"], data["action"], data["reward"], data["state"][1:]):  # noqa: B905
        moves[s, a, after] += 1
        rewards[s, a] += r
    counts = moves.sum(axis=2)
    seen = replace(
        world, moves=moves / counts[..., None], rewards=rewards / counts, start=np.eye(4)[0]
    )
    for horizon, gamma in [("average", 1), ("infinite", 0.95)]:
        result = estimate(make_log(**data), gamma=gamma, horizon=horizon)
        assert_exact(result, replace(seen, gamma=gamma), horizon)
        assert (result.n_trajectories, result.n_steps) == (1, 3001)
        assert result[result.recommended].reliability == "ok"


def test_without_states_episodes_that_all_ended_are_weighted_as_they_are():
    world = random_world(1, horizon=200, ending=0.2)
    log = make_log(**without(world.sample(np.random.default_rng(0), 300, exact=False), "state"))
    default, endless = (estimate(log, gamma=0.9, horizon=h) for h in (None, "infinite"))
    assert endless.estimates == default.estimates
    assert (default.horizon, endless.horizon) == (log.episodes.horizon, "infinite")


@pytest.mark.parametrize(("horizon", "gamma"), [("infinite", 0.9), ("average", 1), (2, 1)])
def test_a_comparison_measures_gains_at_the_horizon(horizon, gamma):
    world = random_world(2, n_states=4, horizon=60, distance=0.8, gamma=gamma)
    data = world.sample(np.random.default_rng(0), 300, exact=False)
    best, worst = (np.eye(3)[choose(world.rewards, axis=1)] for choose in (np.argmax, np.argmin))
    targets = {"best": best, "worst": worst}
    policies = {k: {"evaluation_policy_action_dist": x[data["state"]]} for k, x in targets.items()}
    log = make_log(**without(data, "evaluation"))
    result = compare(log, policies, gamma=gamma, horizon=horizon, random_state=0)
    assert [row.decision for row in result.policies] == ["better", "worse"]
    for name, target in targets.items():
        gain = value_at(world.with_target(target), horizon) - value_at(logger_of(world), horizon)
        assert result[name].difference_lower < gain < result[name].difference_upper
    assert result.horizon == horizon


@pytest.mark.parametrize(
    ("dropped", "settings", "field", "words"),
    [
        ((), {"horizon": "infinite"}, "gamma", "below 1"),
        ((), {"horizon": "average", "gamma": 0.9}, "gamma", "no discount"),
        ((), {"horizon": 0}, "horizon", "whole number"),
        ((), {"horizon": "forever"}, "horizon", "whole number"),
        ((), {"horizon": 9, "estimators": ["snpdis"]}, "horizon", "snpdis cannot reach"),
        ((), {"horizon": 9, "n_step_pdis": 1}, "n_step_pdis", "be 0"),
        ((), {"horizon": 9, "confounding": 2}, "confounding", "left out"),
        (("state",), {"horizon": 9}, "state", "reaches this horizon"),
    ],
)
def test_what_cannot_reach_the_horizon_is_refused(dropped, settings, field, words):
    log = make_log(**without(endless_world().census(exact=False), *dropped))
    with pytest.raises(DataError, match=words) as raised:
        estimate(log, **settings)
    assert raised.value.field == field


def test_episodes_that_end_have_no_average_and_cut_ones_no_distribution_for_ever():
    data = small_world().census(exact=False)
    log = make_log(**cut(data, np.full(len(data["trajectory_length"]), 2)))
    with pytest.raises(DataError, match="never ends"):
        estimate(log, horizon="average")
    with pytest.raises(DataError, match="within the logged steps"):
        estimate_distributions(log, horizon="infinite", gamma=0.9)
