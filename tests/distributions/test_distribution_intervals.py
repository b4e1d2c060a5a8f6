"""Resamples, intervals and the band."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from estimators import Runner, estimate_distributions, make_log
from estimators.core.cdf.curve import Curve
from estimators.core.cdf.sample import Sample
from estimators.core.cdf.support import Support
from estimators.core.pooling import EpisodeWeights
from estimators.inference.engine.counts import draw_counts
from tests.support import return_worlds
from tests.support.returns import column


def run(data, names=None, **options):
    options = {"n_bootstrap_samples": 400, "random_state": 0} | options
    return estimate_distributions(make_log(**data), names, **options)


def on_policy(reward):
    chances = np.full(len(reward), 0.5)
    target = {"pscore": chances, "evaluation_policy_pscore": chances}
    return {"step_per_trajectory": 1, "reward": reward, **target}


def test_the_band_covers_the_whole_cdf_of_tied_returns():
    world, rng, held = return_worlds.tied(), np.random.default_rng(0), []
    for seed in range(150):
        result = run(world.sample(rng, 400), gamma=world.gamma, levels=[0.5], random_state=seed)
        held.append([world.truth.in_band(answer) for answer in result.distributions])
    assert np.mean(held, axis=0).min() >= 0.92


def test_the_band_covers_between_thinned_rows_and_intervals_cover_too():
    world, rng, held, radii = return_worlds.doses(), np.random.default_rng(0), [], []
    for seed in range(200):
        options = {"levels": [0.1], "max_cdf_rows": 20, "random_state": seed}
        answer = run(world.sample(rng, 800), ["cdf_sntis"], **options)["cdf_sntis"]
        assert answer.cdf_thinned
        radii.append(answer.upper_below)
        held.append(list(return_worlds.coverage(answer, world.truth).values()))
    assert np.mean(held, axis=0).min() >= 0.92
    # The mean weight falls two standard errors short in one log of 44, and the band allows for it.
    assert np.quantile(radii, 0.95) < 0.08


def test_the_band_leaves_room_for_outcomes_never_seen():
    answer = run(on_policy(np.full(100, 3.0)))["cdf_sntis"]
    assert (answer.mean_lower, answer.mean_upper, answer.variance_upper) == (None, None, None)
    assert "no_variation" in answer.reasons
    # An outcome of chance 3% is missing from one such log in twenty.
    assert 0.03 < answer.upper_below < 0.05
    assert answer.cdf[-1]["lower"] == pytest.approx(1 - answer.upper_below)


def test_quantile_intervals_of_tied_returns_end_on_returns():
    answer = run(on_policy(np.repeat([0.0, 10, 20], [200, 100, 100])), levels=[0.25, 0.5])
    ends = [(r.quantile_lower, r.quantile, r.quantile_upper) for r in answer["cdf_sntis"].risk]
    assert ends == [(0, 0, 0), (0, 0, 10)]


def test_an_end_beyond_the_logs_reach_is_left_open():
    reward = np.random.default_rng(0).standard_normal(100)
    low, middle, high = run(on_policy(reward), levels=[0.01, 0.5, 0.99])["cdf_sntis"].risk
    assert (low.quantile_lower, low.cvar_lower, high.quantile_upper) == (None, None, None)
    assert low.quantile_upper > low.quantile
    assert [row.reasons for row in (low, middle, high)] == [["thin_tail"], [], ["thin_tail"]]


def test_a_tail_that_rests_on_a_few_heavy_episodes_is_thin():
    rng, risky = np.random.default_rng(0), np.arange(3000) < 15
    data = on_policy(rng.standard_normal(3000) - 9 * risky)
    data["pscore"] = np.where(risky, 0.005, 0.995)
    data["evaluation_policy_pscore"] = np.where(risky, 0.06, 0.94)
    answer = run(data, levels=[0.05, 0.95])["cdf_sntis"]
    assert answer.effective_sample_size > 1500
    assert ["thin_tail" in row.reasons for row in answer.risk] == [True, False]


def risks(returns, log_weights, levels, normalised=True, counts=None):
    """The quantiles and then the CVaRs: of each resample, or else of the log itself."""
    log = make_log(step_per_trajectory=1, reward=returns)
    weights = EpisodeWeights.of_whole_episodes(log.design, log_weights)
    sample = Sample(Support.of_log(log, 1), weights)
    curve = Curve(sample, None, True, normalised, np.array([*levels, 0.25, 0.75]))
    return (
        curve.point.table[0, 3:]
        if counts is None
        else curve.resample(lambda: counts)[0]["statistics"][:, 3:]
    )


@pytest.mark.parametrize("normalised", [True, False])
@pytest.mark.parametrize("spread", [1, 2000])
def test_a_resample_is_the_estimate_on_the_repeated_episodes(normalised, spread):
    rng, levels = np.random.default_rng(0), [0.1, 0.5, 1]
    returns = rng.integers(12, size=30).astype(float)
    log_weights = np.where(rng.random(30) < 0.2, -np.inf, -spread * rng.exponential(size=30) ** 2)
    log_weights += 0.5
    counts = draw_counts(rng, 40, 30)
    drawn = risks(returns, log_weights, levels, normalised, counts=counts)
    for row, times in zip(drawn, counts, strict=True):
        if normalised or times[returns == returns.max()].any():
            repeated = np.repeat(returns, times), np.repeat(log_weights, times)
            assert row == pytest.approx(risks(*repeated, levels, normalised))


def test_binned_resamples_follow_the_exact_ones():
    rng, levels, n = np.random.default_rng(0), [0.01, 0.1, 0.5, 0.99], 20_000
    returns = np.where(rng.random(n) < 0.2, 0.5, rng.standard_t(3, n))
    log_weights, counts = 0.7 * rng.standard_normal(n), draw_counts(rng, 60, n)
    binned = risks(returns, log_weights, levels, counts=counts)
    exact = np.array([risks(*np.repeat([returns, log_weights], c, axis=1), levels) for c in counts])
    assert binned.std(axis=0) == pytest.approx(exact.std(axis=0), rel=0.1)
    assert (np.abs(binned - exact).mean(axis=0) < 0.25 * exact.std(axis=0)).all()


def test_resamples_with_no_weight_are_counted():
    data = on_policy(np.arange(20.0)) | {"evaluation_policy_pscore": np.arange(20) < 2}
    assert 25 < run(data)["cdf_sntis"].n_empty_resamples < 75
    answer = run(data, ci="bootstrap")["cdf_sntis"]
    assert 25 < answer.n_empty_resamples < 75  # 400 · 0.9²⁰ = 49
    assert (answer.mean_lower, answer.mean_upper, answer.reliability) == (0, 1, "unreliable")


def test_an_answer_depends_on_neither_threads_nor_the_other_estimators():
    data = return_worlds.features().sample(np.random.default_rng(0), 900)
    together = run(data, runner=Runner(threads=3), n_bootstrap_samples=1300)
    for name in ("cdf_dm", "cdf_sntis"):
        alone = run(data, [name], runner=Runner(threads=1), n_bootstrap_samples=1300)
        assert alone[name] == together[name]


def test_a_shift_of_the_returns_moves_intervals_without_widening_them():
    data = return_worlds.losses().sample(np.random.default_rng(0), 700)
    before, after = (run(data | {"reward": data["reward"] + c})["cdf_sntdr"] for c in (0, 1e6))
    assert after.variance_upper == pytest.approx(before.variance_upper, rel=1e-6)
    assert after.risk[0].cvar_lower - 1e6 == pytest.approx(before.risk[0].cvar_lower, rel=1e-6)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(st.integers(0, 2**32), st.sampled_from([1, 2, 3, 12, 90, 700]), st.integers(1, 4))
def test_any_log_gives_valid_cdfs_and_ordered_finite_intervals(seed, n, horizon):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, horizon + 1, n)
    steps = int(lengths.sum())
    rewards = [rng.integers(3, size=steps), rng.standard_cauchy(steps).clip(-1e4, 1e4)]
    data = {
        "trajectory_length": lengths,
        "reward": rewards[rng.integers(2)] * rng.choice([0, 1e-300, 1, 1, 1e95]),
        "action": rng.integers(2, size=steps),
        "pscore": rng.uniform(0.1, 1, steps) ** rng.choice([1, 1, 60, 190]),
        "evaluation_policy_action_dist": rng.dirichlet([1, 1], steps).round(rng.choice([0, 3])),
    }
    models = {
        "state": rng.integers(rng.choice([2, 1000]), size=steps),
        "state_features": rng.standard_normal((steps, 2)) * rng.integers(2),
        "state_action_value_prediction": rng.standard_normal((steps, 2)),
    }
    field = rng.choice(list(models))
    result = run(data | {field: models[field]}, levels=[1e-300, 0.3, 1], n_bootstrap_samples=20)
    json.dumps(asdict(result), allow_nan=False)
    for answer in result.distributions:
        if not answer.cdf:
            assert {"no_overlap", "overflow"} & {*answer.reasons}
            continue
        cdf = column(answer, "probability")
        assert (np.diff(column(answer, "return")) > 0).all()
        assert (np.diff(cdf, prepend=0) >= 0).all()
        assert cdf[-1] == 1
        triples = [(row["lower"], row["probability"], row["upper"]) for row in answer.cdf]
        named = [(answer, name) for name in ("mean", "variance", "interquartile_range")]
        named += [(row, name) for row in answer.risk for name in ("quantile", "cvar")]
        triples += [
            [getattr(r, name + end) for end in ("_lower", "", "_upper")] for r, name in named
        ]
        for triple in triples:
            ends = [end for end in triple if end is not None]
            assert ends == sorted(ends)


def test_a_variance_that_rests_on_rare_losses_is_flagged_and_spares_the_risk_rows():
    world, rng, fooled, spared = return_worlds.losses(), np.random.default_rng(0), 0, 0
    for seed in range(100):
        answer = run(world.sample(rng, 500), ["cdf_sntis"], random_state=seed)["cdf_sntis"]
        held = answer.variance_lower <= world.truth.moments[1] <= answer.variance_upper
        fooled += answer.variance_reliability == "ok" and not held
        spared += (
            answer.variance_reasons == ["rare_outcomes"] and answer.risk[3].reliability == "ok"
        )
    assert fooled <= 2
    assert spared >= 30


def test_the_statistics_of_many_returns_are_those_of_a_sort():
    reward = np.random.default_rng(0).standard_normal(100_000).round(5) + 1e4
    answer = run(on_policy(reward), ["cdf_sntis"], levels=[0.4, 1e-5, 1], ci=None)["cdf_sntis"]
    ordered = np.sort(reward)
    assert answer.n_returns == len(np.unique(reward))
    assert (answer.mean, answer.variance) == pytest.approx((reward.mean(), reward.var()), rel=1e-9)
    for row, count in zip(answer.risk, (40_000, 1, 100_000), strict=True):
        assert row.quantile == ordered[count - 1]
        assert row.cvar == pytest.approx(ordered[:count].mean(), rel=1e-12)


@pytest.mark.parametrize("n", [4096, 4101])
def test_products_by_families_give_the_intervals_of_plain_counts(monkeypatch, n):
    rng = np.random.default_rng(0)
    data = return_worlds.losses().sample(rng, n) | {"sample_weight": rng.uniform(1, 3, n)}
    ends = []
    for units in (1, n):
        monkeypatch.setattr("estimators.core.cdf.curve._UNITS_A_ROW", units)
        answers = run(data, n_bootstrap_samples=100).distributions
        ends.append([x for a in answers for x in (a.upper_below, a.risk[0].cvar_lower)])
    assert ends[0] == pytest.approx(ends[1], rel=1e-9)
