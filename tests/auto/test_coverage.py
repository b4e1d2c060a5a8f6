"""The default interval on logs where the percentile interval fails, and where it does not."""

from functools import partial

import numpy as np
import pytest

from estimators import compare, estimate, estimate_distributions, expectation, make_draws, make_log
from tests.support import hard_logs
from tests.support.contests import split
from tests.support.heavy import heavy_value, heavy_weights
from tests.support.worlds import World, random_world

PERCENTILE = {"ci": "bootstrap", "n_bootstrap_samples": 200, "random_state": 0}


def holds(row, truth, prefix=""):
    lower, upper = getattr(row, f"{prefix}lower"), getattr(row, f"{prefix}upper")
    return (lower is None or lower <= truth) and (upper is None or truth <= upper)


def looping(rng):
    """The target stays in a loop for longer than any logged episode does."""
    moves, rewards = np.array([[[0.85], [0.0]]]), np.array([[-1.0, 0.0]])
    world = World(np.ones(1), moves, rewards, np.full((1, 2), 0.5), np.eye(2)[:1], 80)
    return world.sample(rng, 500, exact=False), world.value


def kernel(rng, n=1000):
    dose = rng.standard_normal(n)
    fields = {"action": dose, "pscore": np.exp(-(dose**2) / 2) / np.sqrt(2 * np.pi)}
    fields |= {
        "reward": 0.3 * rng.standard_normal(n) - dose**2,
        "evaluation_policy_action": 0 * dose,
    }
    return fields | {"step_per_trajectory": 1, "action_type": "continuous"}, 0.0


def optimistic(rng):
    world = random_world(3, horizon=3)
    data = world.sample(rng, 500)
    data["state_action_value_prediction"] += 0.2
    return data, world.value


def counted(rng, horizon=20, chance=0.75, bonus=100):
    """The first step pays a constant, and the last how often action 1 was taken."""
    action, reward = rng.integers(2, size=(500, horizon)), np.zeros((500, horizon))
    reward[:, 0], reward[:, -1] = bonus, action.sum(axis=1)
    fields = {"reward": reward.ravel(), "pscore": np.full(action.size, 0.5)}
    fields["evaluation_policy_pscore"] = np.where(action, chance, 1 - chance).ravel()
    return fields | {"step_per_trajectory": horizon}, bonus + chance * horizon


def loud_arm(rng, n=1000):
    """The target takes an arm that is seldom logged, and whose rewards alone are skewed."""
    rare = rng.random(n) < 0.03
    reward = np.where(rare, rng.lognormal(0, 1.2, n), 2 + 0.1 * rng.standard_normal(n))
    fields = {
        "reward": reward,
        "pscore": np.where(rare, 0.03, 0.97),
        "evaluation_policy_pscore": 1.0 * rare,
    }
    return fields | {"step_per_trajectory": 1}, np.exp(0.72)


def whales(rng):
    """Each user has a log-normal spend of their own."""
    user = np.repeat(np.arange(100), 10)
    reward, ones = rng.lognormal(0, 1.6, 100)[user] * rng.uniform(0.5, 1.5, 1000), np.ones(1000)
    fields = {
        "reward": reward,
        "pscore": ones,
        "evaluation_policy_pscore": ones,
        "cluster_id": user,
    }
    return fields | {"step_per_trajectory": 1}, np.exp(1.28)


def wishful(rng, n=2000):
    """The model is wildly high on an action that is never logged, and that pays nothing."""
    fields = {"reward": 1.0 * (rng.random(n) < 0.5), "action": rng.integers(2, size=n)}
    fields["evaluation_policy_action_dist"] = np.tile([0.45, 0.45, 0.1], (n, 1))
    fields["state_action_value_prediction"] = np.tile([0.5, 0.5, 3], (n, 1))
    return fields | {"step_per_trajectory": 1, "pscore": np.full(n, 0.5)}, 0.45


HARD = {
    "late reward": (counted, "snpdis", {}),
    "beyond the best": (partial(counted, horizon=30, chance=0.8, bonus=0), "snpdis", {}),
    "loud arm": (loud_arm, "snpdis", {}),
    "whales": (whales, "snpdis", {}),
    "wishful model": (wishful, "sndr", {}),
    "baskets": (partial(hard_logs.baskets, n=5000), "snpdis", {}),
    "losses": (hard_logs.pareto_losses, "snpdis", {}),
    "ratios": (hard_logs.heavy_ratios, "snpdis", {}),
    "unshown": (partial(hard_logs.unshown_items, n=8000), "snpdis", {}),
    "unseen weights": (lambda r: (heavy_weights(r, 2000, 0.3, 1), heavy_value(0.3, 1)), "tis", {}),
    "longer episodes": (looping, "snpdis", {}),
    "kernel": (kernel, "snpdis", {"bandwidth": 0.4}),
    "clipped": (optimistic, "clipped_is", {"threshold": 1.2}),
    "model": (optimistic, "dm", {}),
}


@pytest.mark.parametrize("world", HARD)
def test_it_holds_where_percentiles_do_not(world):
    (make, name, settings), rng, auto, percentile = HARD[world], np.random.default_rng(21), [], []
    for index in range(600):
        data, truth, *_ = make(rng)
        log = make_log(**data)
        auto.append(holds(estimate(log, [name], **settings)[name], truth))
        if index < 150:  # Enough to show that the world is hard.
            percentile.append(holds(estimate(log, [name], **settings | PERCENTILE)[name], truth))
    assert np.mean(percentile) < 0.9 < 0.92 <= np.mean(auto)


def test_it_holds_where_the_logger_adapts():
    rng = np.random.default_rng(22)
    logs = (make_log(**hard_logs.thompson(rng)[0]) for _ in range(300))
    assert np.mean([holds(estimate(log, ["snpdis"])["snpdis"], 0.5) for log in logs]) >= 0.93


@pytest.mark.parametrize("horizon", [1, 4])
def test_it_costs_a_good_log_little(horizon):
    world, rng, widths, ok = random_world(4, horizon=horizon), np.random.default_rng(23), [], []
    for _ in range(60):
        log = make_log(**world.sample(rng, 800))
        auto, percentile = (estimate(log, ["sndr"], **ci)["sndr"] for ci in ({}, PERCENTILE))
        widths.append((auto.upper - auto.lower) / (percentile.upper - percentile.lower))
        ok.append(auto.reliability == "ok")
    assert 1 < np.median(widths) < 1.15
    assert np.mean(ok) >= 0.9


def test_a_policy_cannot_win_by_its_mass_on_unshown_items():
    rng, wins = np.random.default_rng(24), 0
    for seed in range(40):
        data, value, logger = hard_logs.unshown_items(rng)
        row = compare(*split({"new": data}), n_bootstrap_samples=50, random_state=seed)["new"]
        assert value < logger
        wins += row.difference_lower > 0
    assert wins == 0


def test_a_band_and_a_tail_allow_for_missing_weight():
    # Half of the target's weight is on actions that were never logged, and that pay the least.
    reward = np.random.default_rng(25).permutation(np.arange(2000) % 10)
    halved = {"pscore": np.full(2000, 0.5), "evaluation_policy_pscore": np.full(2000, 0.25)}
    log = make_log(step_per_trajectory=1, reward=reward, **halved)
    answer = estimate_distributions(log, ["cdf_sntis"], levels=[0.5], random_state=0)["cdf_sntis"]
    assert answer.cdf[0]["upper"] >= 0.55
    assert holds(answer, 4.5 / 2, "mean_")
    assert holds(answer.risk[0], 0, "quantile_")
    assert holds(answer.risk[0], 0, "cvar_")


def test_an_expectation_allows_for_a_heavy_tail():
    rng, held = np.random.default_rng(26), []
    for _ in range(200):
        ones = np.ones(500)
        draws = make_draws(
            value=rng.lognormal(0, 2, 500), target_density=ones, proposal_density=ones
        )
        held.append(holds(expectation(draws).weighted, np.exp(2)))
    assert np.mean(held) >= 0.92
