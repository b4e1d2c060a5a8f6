import numpy as np
import pytest
from scipy import stats

from estimators import CATALOGUE, Evaluator, estimate, make_log
from estimators.data import episodes
from estimators.inference.jackknife import leave_one_out
from tests.support.logs import CORE, pick_episodes, random_log

GAMMA = 0.9


def score(data, name):
    return Evaluator(make_log(**data).target, GAMMA).value(CATALOGUE[name], 1)


def assert_matches_refits(data, name):
    whole, n = score(data, name), len(data["trajectory_length"])
    left_out = make_log(**data).episodes.order
    refits = [score(pick_episodes(data, np.delete(np.arange(n), i)), name).value for i in left_out]
    np.testing.assert_allclose(whole.value + leave_one_out(whole), refits, rtol=1e-9, atol=1e-10)


@pytest.fixture
def many_widths(monkeypatch):
    """Small logs then split into several widths and panels, as large ones do."""
    monkeypatch.setattr(episodes, "PADDING_CELLS", 0)
    monkeypatch.setattr(episodes, "PANEL_EPISODES", (7, 7))


LENGTHS = [12, 12, 5, 5, 4, *[2] * 22, *[1] * 25]


@pytest.mark.parametrize("name", CORE)
def test_it_equals_refitting_without_each_episode(name, many_widths):
    assert_matches_refits(random_log(np.random.default_rng(0), LENGTHS), name)


@pytest.mark.parametrize("name", ["snpdis", "sndr", "sntis", "sm_sndr"])
@pytest.mark.parametrize("pscore", [1e-5, 1e-30, 1e-190])
@pytest.mark.parametrize("rows", [[0, 1], [24], [-1], [-1, -2, 3]], ids=str)
def test_it_stays_right_when_one_episode_holds_nearly_all_weight(name, pscore, rows, many_widths):
    data = random_log(np.random.default_rng(1), LENGTHS)
    data["pscore"][rows] = pscore
    assert_matches_refits(data, name)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["snpdis", "sndr"])
def test_it_handles_steps_that_one_episode_or_none_reaches(name, seed, many_widths):
    data = random_log(np.random.default_rng(seed), [6] * 12 + [4] * (20 * (seed % 2)), zeros=0.6)
    assert_matches_refits(data, name)


def test_one_long_episode_among_many_short_ones_needs_no_square_table():
    rng = np.random.default_rng(2)
    data = random_log(rng, [100_000] + [1] * 100_000)
    data["pscore"] = data["evaluation_policy_action_dist"][np.arange(200_000), data["action"]]
    row = estimate(make_log(**data), ["snpdis"], ci="jackknife", gamma=0.99)["snpdis"]
    returns = make_log(**data).episodes.returns(data["reward"], 0.99)
    assert row.std_error == pytest.approx(stats.sem(returns), rel=1e-6)


def on_policy(rewards):
    same = np.full(len(rewards), 0.5)
    log = make_log(
        step_per_trajectory=1, reward=rewards, pscore=same, evaluation_policy_pscore=same
    )
    return [estimate(log, ["pdis"], ci=ci)["pdis"] for ci in ("jackknife", "ttest")]


def test_on_light_tails_it_is_the_t_interval():
    jackknife, ttest = on_policy(np.linspace(0, 1, 30))
    assert (jackknife.lower, jackknife.upper) == pytest.approx((ttest.lower, ttest.upper))


def test_heavy_tails_cost_degrees_of_freedom():
    rewards, n = np.random.default_rng(3).lognormal(0, 1.5, 200), 200
    freedom = 2 * n / (stats.kurtosis(rewards, fisher=False) - (n - 3) / (n - 1))
    jackknife, _ = on_policy(rewards)
    half = stats.t.ppf(0.975, freedom) * stats.sem(rewards)
    assert freedom < 30
    assert jackknife.upper - jackknife.value == pytest.approx(half)


def test_an_estimate_that_rests_on_one_episode_has_no_interval():
    log = make_log(
        step_per_trajectory=1,
        reward=[1, 2, 3],
        pscore=[0.5] * 3,
        evaluation_policy_pscore=[1, 0, 0],
    )
    row = estimate(log, ["snpdis"], ci="jackknife")["snpdis"]
    assert (row.value, row.lower, row.reliability) == (1, None, "unreliable")
    assert "collapsed_weights" in row.reasons
