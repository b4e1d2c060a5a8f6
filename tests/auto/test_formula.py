"""The default interval against a plain loop, and by what it must reduce to and leave unchanged."""

from math import sqrt

import numpy as np
import pytest
from scipy import stats

from estimators import estimate, make_log, state_values
from estimators.core.outcomes import Outcomes
from estimators.core.tail import beyond
from tests.support.logs import random_log
from tests.support.worlds import as_json, random_world


def bandit(reward, ratio=1.0, **more):
    pscore = np.full(len(reward), 0.1)
    fields = {"reward": reward, "pscore": pscore, "evaluation_policy_pscore": pscore * ratio}
    return make_log(step_per_trajectory=1, **fields, **more)


def ends(log, name="snpdis", **settings):
    row = estimate(log, [name], **settings)[name]
    return row.lower, row.upper


@pytest.mark.parametrize("seed", range(5))
def test_a_plain_loop_gives_the_same_ends(seed):
    """Rewards of two values have no tail, and weights that average 1 lack nothing."""
    rng, n = np.random.default_rng(seed), 200
    reward, ratio = np.where(rng.random(n) < 0.15, 5.0, -1.0), rng.gamma(2, size=n)
    ratio /= ratio.mean()
    shares, mean = [w / n for w in ratio], sum(reward) / n
    value = sum(d * r for d, r in zip(shares, reward, strict=True))
    variance = (
        sum((d * (r - value)) ** 2 for d, r in zip(shares, reward, strict=True)) * n / (n - 1)
    )
    second, third = (sum((r - mean) ** k for r in reward) / n for k in (2, 3))
    squares, cubes = (sum(d**k for d in shares) for k in (2, 3))
    z, t = stats.norm.ppf(0.975), stats.t.ppf(0.975, squares / cubes - 1)
    even = t * t * (variance + z * z / 2 * second * squares**2)
    lean = (2 * z * z + 1) / 6 * (third / second) * (cubes / squares)
    expected = value + lean / 2 - sqrt(lean**2 / 4 + even), value + lean + sqrt(lean**2 + even)
    assert ends(bandit(reward, ratio)) == pytest.approx(expected, rel=1e-9)


def test_a_large_normal_sample_gets_students_interval():
    log = bandit(np.random.default_rng(0).standard_normal(100_000))
    (lower, upper), (least, most) = ends(log), ends(log, ci="ttest")
    assert (lower, upper) == pytest.approx((least, most), abs=0.005 * (most - least))


@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_a_proportion_is_covered_by_exact_count(rate):
    n = 200
    held = (ends(bandit(1.0 * (np.arange(n) < k)), return_range=(0, 1)) for k in range(n + 1))
    chances = stats.binom.pmf(np.arange(n + 1), n, rate)
    assert chances @ [lower <= rate <= upper for lower, upper in held] >= 0.94


@pytest.mark.parametrize("seed", range(10))
def test_it_scales_and_flips_with_the_rewards_and_narrows_with_alpha(seed):
    rng = np.random.default_rng(seed)
    data = random_log(rng, rng.integers(1, 6, 60))
    for name in ("tis", "snpdis", "sm_snis"):
        lower, upper = ends(make_log(**data), name)
        flipped = make_log(**data | {"reward": -1e50 * data["reward"]})
        assert ends(flipped, name) == pytest.approx((-1e50 * upper, -1e50 * lower))
        inner = ends(make_log(**data), name, alpha=0.2)
        assert lower <= inner[0] < inner[1] <= upper


def test_resamples_are_reported_on_request_and_move_no_end():
    log = make_log(**random_world(0, horizon=3).sample(np.random.default_rng(0), 200))
    plain, asked = (
        estimate(log, ["sndr"], random_state=0, **more)["sndr"]
        for more in ({}, {"n_bootstrap_samples": 20})
    )
    assert (plain.mean, plain.n_empty_resamples, asked.n_empty_resamples) == (plain.value, None, 0)
    assert (asked.lower, asked.upper, asked.reasons) == (plain.lower, plain.upper, plain.reasons)


def test_returns_that_never_vary_are_bounded_only_by_a_stated_range():
    log = bandit(np.zeros(1000))
    assert ends(log) == (None, None)
    assert ends(log, return_range=(0, 1)) == pytest.approx((0, -np.log(0.025) / 1000))


def test_successes_stay_between_0_and_1():
    assert ends(bandit([0.0, 1.0, 1.0])) == (0, 1)


@pytest.mark.parametrize("shape", [-0.3, 0.0, 0.4])
def test_the_mean_excess_is_that_of_the_true_tail(shape):
    tail = stats.genpareto.ppf((np.arange(2000) + 0.5) / 2000, shape)
    # Half a standard error is added to a shape above 0.
    shapes = np.array([shape, shape + 0.5 * (shape >= 0) * (1 + shape) / 2000**0.5])
    least, most = (1 + shapes * tail[-1]) / (1 - shapes)
    assert 0.9 * least < beyond(tail).mean_excess < 1.1 * most


def test_a_far_clump_is_no_heavy_tail():
    tail = np.sort(np.append(np.linspace(0, 0.01, 60), np.linspace(0.99, 1, 40)))
    assert beyond(tail).mean_excess < 0.02


@pytest.mark.parametrize("seed", range(5))
def test_batches_add_up_to_the_whole_log(seed):
    rng, cluster = (
        np.random.default_rng(seed),
        np.sort(np.random.default_rng(0).integers(90, size=600)),
    )
    fields = {
        "cluster_id": cluster,
        "sample_weight": np.where(cluster < 30, 4, rng.uniform(1, 9, 600)),
    }
    fields |= {
        "state": 0 * cluster,
        "reward": rng.lognormal(cluster / 30, 1),
        "ratio": rng.gamma(2, 0.4, 600),
    }
    first, second, whole = (
        bandit(**{name: column[rows] for name, column in fields.items()})
        for rows in (cluster < 30, cluster >= 30, cluster >= 0)
    )
    parts = [Outcomes.of(log.design, log.reward) for log in (first, second, whole)]
    for name in ("mean", "deviation", "skew", "unseen"):
        assert getattr(parts[0] + parts[1], name) == pytest.approx(getattr(parts[2], name))
    (row,) = state_values(second, previous=state_values(first)).states
    assert (row.weighted_lower, row.weighted_upper) == pytest.approx(ends(whole, "sntis"))
    assert (row.ordinary_lower, row.ordinary_upper) == pytest.approx(ends(whole, "tis"))


def test_a_constant_reward_at_one_step_only_moves_the_interval():
    rng = np.random.default_rng(0)
    data = random_log(rng, np.full(300, 12))
    shifted = data | {"reward": data["reward"] + 100 * (np.arange(3600) % 12 == 0)}
    data["reward"] = data["reward"] + 50 * (np.arange(3600) % 12 == 0)
    assert np.subtract(ends(make_log(**shifted)), 50) == pytest.approx(ends(make_log(**data)))


def test_longer_episodes_add_nothing_where_only_the_first_step_pays():
    rng, widths = np.random.default_rng(0), []
    for _ in range(30):
        lengths = rng.geometric(0.3, 2000)
        reward, action = np.zeros(lengths.sum()), rng.integers(2, size=lengths.sum())
        reward[np.cumsum(lengths) - lengths] = 100 + rng.standard_normal(2000)
        fields = {"pscore": 0.5 + 0 * reward, "evaluation_policy_pscore": 0.4 + 0.2 * action}
        log = make_log(trajectory_length=lengths, reward=reward, **fields)
        widths.append(np.ptp(ends(log)) / np.ptp(ends(log, ci="ttest")))
    assert np.median(widths) < 1.05
    assert max(widths) < 2


@pytest.mark.parametrize("number", [1e100, -1e100, -5, 0])
def test_an_altered_checkpoint_is_refused_or_answered_and_never_fails(http, number):
    data = as_json(
        random_world(0, horizon=2, ending=0.3).sample(np.random.default_rng(0), 6, False)
    )
    saved = http.post("/v1/state-values", json={"data": data}).json()["checkpoint"]

    def altered(node):
        """A copy for each number within it."""
        if not isinstance(node, dict | list):
            yield number
            return
        for key in node if isinstance(node, dict) else range(len(node)):
            for child in altered(node[key]):
                copy = node.copy()
                copy[key] = child
                yield copy

    bodies = (
        {"data": data, "previous": {"checkpoint": saved | {"whole": x}}}
        for x in altered(saved["whole"])
    )
    statuses = {http.post("/v1/state-values", json=body).status_code for body in bodies}
    assert 422 in statuses
    assert statuses <= {200, 422}


def test_a_few_loud_rows_among_quiet_ones_show_their_own_tail():
    """A fit that the quiet rows share falls short of the true mean excess in most logs."""
    enough = 0
    for seed in range(100):
        rng = np.random.default_rng(seed)
        loud = 5 + 5 * rng.pareto(1.5, 10)
        reward = np.append(rng.normal(size=10_000), loud)
        design = make_log(step_per_trajectory=1, reward=reward).design
        enough += Outcomes.of(design, reward).beyond[1] >= loud.max() / (1.5 - 1)
    assert enough >= 90


def test_weight_that_is_short_by_rounding_alone_is_not_missing():
    rng = np.random.default_rng(0)
    reward, model = rng.normal(size=(2, 400))
    values = {"logged_action_value_prediction": model, "state_value_prediction": model[::-1] + 0.3}
    exact, rounded = (ends(bandit(reward, ratio, **values), "sndr") for ratio in (1, 1 - 1e-12))
    assert rounded == pytest.approx(exact)
