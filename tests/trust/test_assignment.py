"""Actions that were given by day, and draws that follow each other."""

import numpy as np
import pytest
from scipy.signal import lfilter

from estimators import compare, expectation, make_draws, make_log
from estimators.analyses.compare import summing
from estimators.diagnostics import switchback

DAYS, ROWS = 20, 1000
DAY = np.repeat(np.arange(DAYS), ROWS)


def gain(action, reward, **more):
    log = make_log(
        step_per_trajectory=1, action=action, reward=reward, pscore=0.5 + 0 * reward, **more
    )
    policy = {"evaluation_policy_action": np.ones_like(action)}
    return compare(log, {"new": policy}, random_state=0)["new"]


def clicks(rng):
    """The days differ, and the action does nothing."""
    return 1.0 * (rng.random(len(DAY)) < rng.uniform(0.05, 0.2, DAYS)[DAY])


@pytest.mark.parametrize("by_sums", [False, True])
def test_a_switchback_decides_nothing_until_its_days_are_named(by_sums, monkeypatch):
    monkeypatch.setattr(summing, "LEAST_EPISODES", 0 if by_sums else 10**9)
    monkeypatch.setattr(switchback, "MOST_EPISODES", ROWS // 2)
    reward = clicks(np.random.default_rng(0))
    row = gain(DAY % 2, reward)
    assert (row.decision, "actions_by_period" in row.reasons) == ("undecided", True)
    assert "actions_by_period" not in gain(DAY % 2, reward, cluster_id=DAY).reasons


@pytest.mark.parametrize("seed", range(10))
def test_a_file_sorted_by_day_and_action_is_no_switchback(seed):
    rng = np.random.default_rng(seed)
    action = np.sort(rng.random((DAYS, ROWS)) < 0.5).ravel() * 1
    assert "actions_by_period" not in gain(action, clicks(rng)).reasons


def test_a_large_file_sorted_by_action_lacks_none(monkeypatch):
    action = np.sort(np.random.default_rng(0).integers(2, size=len(DAY)))
    reward = np.random.default_rng(1).normal(size=len(DAY))
    by_units = gain(action, reward)
    monkeypatch.setattr(summing, "LEAST_EPISODES", 0)
    monkeypatch.setattr(summing, "_BLOCK", 1024)
    assert gain(action, reward) == by_units
    assert by_units.reliability == "ok"


@pytest.mark.parametrize(("memory", "reasons"), [(0, []), (0.9, ["dependent_episodes"])])
def test_the_draws_of_a_markov_chain_are_not_independent(memory, reasons):
    noise = np.random.default_rng(0).normal(size=10_000)
    x = 1.5 * lfilter([(1 - memory**2) ** 0.5], [1, -memory], noise)
    draws = make_draws(x, log_target_density=-(x**2) / 2, log_proposal_density=-(x**2) / 4.5)
    assert expectation(draws, random_state=0).weighted.reasons == reasons
