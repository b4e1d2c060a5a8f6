"""Returns that have almost no mean widen the interval, and lower the verdict."""

import numpy as np
import pytest

from estimators import compare, estimate, make_log, state_values
from estimators.analyses.compare import summing

CODE, N = "extreme_returns", 5000


def bandit(seed, loud):
    """One row in 200 has a reward of the `loud` kind."""
    rng = np.random.default_rng(seed)
    reward = np.where(rng.random(N) < 0.005, loud(rng), rng.normal(1, 1, N))
    target = {"evaluation_policy_pscore": rng.choice([0.3, 0.7], N)}
    fields = {"reward": reward, "pscore": np.full(N, 0.5), "state": np.zeros(N, dtype=int)}
    return make_log(step_per_trajectory=1, **fields, **target), target


def whales(rng):
    return 40 * rng.lognormal(-2, 2, N)


def rows(loud):
    return [estimate(bandit(seed, loud)[0], ["snpdis"])["snpdis"] for seed in range(100)]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_interval_holds_and_its_few_misses_are_not_ok(sign):
    truth = 0.995 + sign * 0.005 * 40
    missed = [x for x in rows(lambda rng: sign * whales(rng)) if not x.lower <= truth <= x.upper]
    assert len(missed) <= 5
    assert sum(row.reliability == "ok" for row in missed) <= 2


@pytest.mark.parametrize(
    "loud", [lambda rng: rng.normal(100, 2, N), lambda rng: rng.normal(1, 2, N)]
)
def test_a_far_clump_or_a_little_more_noise_passes(loud):
    assert sum(CODE in row.reasons for row in rows(loud)) <= 5


@pytest.mark.parametrize("by_sums", [False, True])
def test_each_analysis_of_a_mean_names_it(by_sums, monkeypatch):
    monkeypatch.setattr(summing, "LEAST_EPISODES", 0 if by_sums else 10**9)
    log, target = bandit(0, whales)
    found = (
        estimate(log, ["snpdis"], ci="ttest")["snpdis"],
        compare(log, {"new": target}, estimator="snpdis", random_state=0)["new"],
        state_values(log).states[0],
    )
    assert all(CODE in row.reasons for row in found)
