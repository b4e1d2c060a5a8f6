"""Logs whose episodes come in clusters, which are then the units of a fit."""

from dataclasses import replace

import numpy as np
import pytest

from estimators import DataError, estimate, make_log
from estimators.nuisance.pooling import UNPOOLED
from tests.support.fitting import VALUES, WEIGHTS, corridor, fit, join, one_hot
from tests.support.worlds import random_world


def clustered(world, rng, clusters, size):
    data = world.sample(rng, clusters * size, exact=False)
    return data | {
        "cluster_id": np.repeat(np.arange(clusters * size) // size, data["trajectory_length"])
    }


@pytest.mark.parametrize("form", [dict, one_hot])
@pytest.mark.parametrize("clusters", [2, 3, 20])
def test_an_episode_is_predicted_without_any_reward_of_its_own_cluster(form, clusters):
    """The nudge is too small to move a chosen penalty."""
    data = clustered(random_world(0, ending=0.1), np.random.default_rng(0), clusters, 30)
    own = data["cluster_id"] == 0
    before, after = (
        fit(form(data | {"reward": data["reward"] + nudge * own}), VALUES, features="linear")[
            0
        ].nuisances.logged_action_value_prediction
        for nudge in (0, 1e-4)
    )
    moved = abs(after - before) / 1e-4
    assert moved[own].max() < 1e-6 < 0.01 < moved[~own].max()


def with_one_long_cluster(distance):
    """Forty clusters of two steps, and one whose episodes run on for up to seven more."""
    world, rng = random_world(7, horizon=2, distance=distance, noise=0), np.random.default_rng(0)
    long = [clustered(replace(world, horizon=h), rng, 1, 1) for h in (5, 2, 9, 3, 9)]
    return join(*long[:2], clustered(world, rng, 40, 5), *long[2:])


@pytest.mark.parametrize("form", [dict, one_hot])
def test_steps_that_one_cluster_alone_reaches_are_weighted_per_decision(form):
    policy, _ = fit(form(with_one_long_cluster(distance=0.5)))
    models, lone = policy.nuisances, np.flatnonzero(policy.log.episodes.step >= 2)
    assert len(lone) == 18
    assert not models.state_value_prediction[lone].any()
    np.testing.assert_allclose(
        models.state_marginal_importance_weight[lone],
        models.state_action_marginal_importance_weight[lone - 1],
    )


def test_the_rewards_of_those_steps_still_count():
    log = make_log(**with_one_long_cluster(distance=0))
    log = replace(log, rewards=np.ones_like(log.rewards))
    log = replace(log, target=replace(log.target, log=log))
    result = estimate(log, ["sm_sndr", "dm"], gamma=0.9, ci=None, random_state=0)
    assert result.behavior_value > 1.95
    for row in result.estimates:
        assert row.value == pytest.approx(result.behavior_value, abs=0.01)


@pytest.mark.parametrize("form", [dict, one_hot])
def test_a_shock_that_a_cluster_shares_is_no_change_with_the_step(form):
    rng = np.random.default_rng(0)
    data = clustered(corridor(horizon=12, length=4), rng, 12, 60)
    step = np.arange(8640) % 12
    data["reward"] += rng.standard_normal((12, 12, 4))[data["cluster_id"], step, data["state"]]

    def unpooled(**changes):
        return UNPOOLED in fit(form(data | changes), VALUES)[1][0].details

    assert not unpooled()
    assert unpooled(cluster_id=None)
    assert unpooled(reward=data["reward"] + 2 * data["state"] * (step % 2))


def test_a_target_with_memory_is_told_from_noise_that_a_cluster_shares():
    rng = np.random.default_rng(1)
    data = clustered(corridor(horizon=6, length=2), rng, 20, 400)

    def per_decision(chances, **changes):
        chance = chances[data["cluster_id"], np.arange(48_000) % 6]
        target = {"evaluation_policy_action_dist": np.column_stack([1 - chance, chance])}
        return "per-decision" in fit(data | target | changes, WEIGHTS)[1][0].details

    draws = rng.uniform(0.2, 0.8, (8, 20, 6))
    assert not any(per_decision(chances) for chances in draws)
    assert any(per_decision(chances, cluster_id=None) for chances in draws)
    assert per_decision(np.tile([[0.2], [0.8]], (10, 6)))


def test_one_cluster_is_refused_however_many_episodes_it_holds():
    with pytest.raises(DataError, match="two clusters"):
        fit(clustered(random_world(0), np.random.default_rng(0), 1, 100))
