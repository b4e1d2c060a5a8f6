import tracemalloc

import numpy as np
import pytest
from scipy import stats

from estimators import CATALOGUE, Evaluator, Mean, Runner, estimate, make_log
from estimators.data.design import Design
from estimators.data.episodes import Episodes
from estimators.inference.engine import families, stepwise
from estimators.inference.engine.counts import draw_counts
from estimators.inference.engine.replicates import replicate
from estimators.inference.engine.resampling import resample_sums
from tests.support.logs import CORE, pick_episodes, random_log


@pytest.mark.parametrize("n", [1, 2, 3, 5, 17, 100, 1001])
def test_counts_are_those_of_n_draws_with_replacement(n):
    counts = draw_counts(np.random.default_rng(n), 2_000_000 // max(n, 20), n)
    assert (counts.sum(axis=1) == n).all()
    # One episode's count, and the total of a run that crosses table cells, are binomial.
    for columns in (slice(0, 1), slice(n - 1, n), slice(0, (n + 1) // 2)):
        totals = counts[:, columns].sum(axis=1)
        law = stats.binom(n, counts[:, columns].shape[1] / n)
        found = np.cumsum(np.bincount(totals.astype(int), minlength=n + 1)) / len(totals)
        assert np.abs(found - law.cdf(np.arange(n + 1))).max() < 1.95 / np.sqrt(len(totals))


def test_rare_large_counts_come_at_their_exact_rate():
    counts = draw_counts(np.random.default_rng(0), 200, 100_000)
    found = np.bincount(np.minimum(counts.ravel(), 9))
    law = stats.binom(100_000, 1e-5)
    expected = np.append(law.pmf(np.arange(9)), law.sf(8)) * counts.size
    assert stats.chisquare(found, expected).pvalue > 0.001


def drawn_counts(episodes, n_resamples, seed):
    return resample_sums(lambda batch: batch.counts, episodes, [], n_resamples, seed, Runner())


def compare_with_rebuilt_logs(data, names, k, tolerance):
    """Each resample's value must be the estimate of the log that the resample stands for."""
    log = make_log(**data)
    evaluator, episodes = Evaluator(log.target, 0.95), log.episodes
    scores = [evaluator.value(CATALOGUE[name], k) for name in names]
    draws, empty = map(np.array, zip(*replicate(scores, 25, 7, Runner()), strict=True))
    counts = drawn_counts(episodes, 25, 7)
    for index, row in enumerate(counts):
        rebuilt = Evaluator(
            make_log(**pick_episodes(data, np.repeat(episodes.order, row))).target, 0.95
        )
        for place, name in enumerate(names):
            score = rebuilt.value(CATALOGUE[name], k)
            expected = pytest.approx(score.value, rel=tolerance, abs=tolerance, nan_ok=True)
            assert draws[place, index] == expected, name
            if CATALOGUE[name].normalised:
                assert empty[place, index] == (not score.weights.total.all()), name
    return draws, empty


@pytest.mark.parametrize("k", [0, 2])
@pytest.mark.parametrize("lengths", [[5] * 9, [1, 7, 3, 7, 2, 1, 12, 4, 4]])
def test_each_resample_is_the_estimate_of_the_resampled_log(panels, lengths, k):
    compare_with_rebuilt_logs(random_log(np.random.default_rng(1), lengths), CORE, k, 1e-5)


@pytest.mark.parametrize("lengths", [[1] * 512, [3] * 527, [1, 9, 2] * 171])
def test_each_member_of_a_family_is_the_estimate_of_its_resampled_log(monkeypatch, lengths):
    monkeypatch.setattr("estimators.data.episodes.PADDING_CELLS", 0)
    data = random_log(np.random.default_rng(1), lengths)
    assert families.suits(make_log(**data).episodes)
    compare_with_rebuilt_logs(data, CORE, 1, 1e-5)
    data["pscore"][[0, 700 % len(data["pscore"])]] = 1e-12
    compare_with_rebuilt_logs(data, ["sntis", "snpdis", "sm_sndr"], 1, 1e-5)


def test_the_members_of_a_family_are_multinomial_and_share_no_count():
    counts = drawn_counts(Episodes(np.ones(523, dtype=int)), 16 * 2000, 0).astype(float)
    assert (counts.sum(axis=1) == 523).all()
    assert counts.mean(axis=0) == pytest.approx(1, abs=0.025)
    members = counts.reshape(2000, 16, 523) - 1
    covariance = np.einsum("fai,fbi->iab", members, members, optimize=True) / 2000
    assert np.abs(covariance - np.eye(16)).max() < 0.17


@pytest.mark.parametrize(
    "reward",
    [np.arange(1024.0), np.tile(np.arange(64.0), 16), np.arange(1024) % 2, np.arange(1024) ** 40.0],
    ids=["sorted", "repeated", "alternating", "heavy"],
)
def test_families_add_no_monte_carlo_error(reward):
    episodes = Episodes(np.ones(1024, dtype=int))
    score = Mean(Design(episodes), reward / reward.max())
    draws = np.array([replicate([score], 320, seed, Runner())[0].values for seed in range(600)])
    # Independent resamples would give the share below a fixed point a binomial spread.
    for level in (0.025, 0.5, 0.975):
        below = draws <= np.quantile(draws, level)
        binomial = np.sqrt(below.mean() * (1 - below.mean()) / 320)
        assert below.mean(axis=1).std() / binomial == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("zeros", [0, 0.002, 0.4])
@pytest.mark.parametrize("others", [[2], [1, 3, 2, 9], [1, 2] * 300], ids=["one", "few", "many"])
def test_the_steps_of_one_long_episode_are_resampled_right(monkeypatch, others, zeros):
    monkeypatch.setattr("estimators.data.episodes.PADDING_CELLS", 0)
    data = random_log(np.random.default_rng(3), [*others, 200], zeros=zeros)
    assert make_log(**data).episodes.shared_horizon == max(others)
    names = ["snpdis", "sndr", "sm_snis", "sm_sndr"]
    compare_with_rebuilt_logs(data, names, 1, 1e-5)
    data["pscore"][[0, 2]] = 1e-90, 1e-20
    compare_with_rebuilt_logs(data, names, 1, 1e-4)


def test_resamples_without_weight_are_counted(panels):
    data = random_log(np.random.default_rng(5), [3, 3, 3, 2, 6, 6], zeros=0.45)
    draws, empty = compare_with_rebuilt_logs(data, ["snpdis", "sndr"], 0, 1e-5)
    assert 0 < empty[0].sum() < 25
    assert (np.isnan(draws[0]) == empty[0]).all()
    assert np.isfinite(draws[1]).all()
    for row in estimate(
        make_log(**data), ["snpdis", "sndr"], ci="bootstrap", random_state=0
    ).estimates:
        assert 0 < row.n_empty_resamples < 10_000
        assert "empty_resamples" in row.reasons
        assert row.lower < row.upper


def test_weights_that_span_more_than_any_float_are_resampled_right(panels):
    lengths = np.array([300, 300, 300, 280, 120, 300])
    data = random_log(np.random.default_rng(2), lengths)
    data["pscore"] = np.repeat([1e-4, 0.3, 1e-2, 1e-3, 1e-9, 0.9], lengths)
    _, empty = compare_with_rebuilt_logs(data, ["snpdis", "sndr", "sntis"], 0, 1e-4)
    assert not empty.any()


@pytest.mark.parametrize("zeros", [0, 0.0005])
@pytest.mark.parametrize("lengths", [[1100] * 4, [1500, 3, 1100, 40, 1, 1024, 40]])
def test_a_few_long_episodes_are_resampled_right(panels, lengths, zeros):
    data = random_log(np.random.default_rng(4), lengths, zeros=zeros)
    assert stepwise.suits(make_log(**data).episodes)
    compare_with_rebuilt_logs(data, ["snpdis", "sndr", "sm_sndr"], 1, 1e-7)
    data["pscore"] *= np.repeat(0.1 ** np.arange(len(lengths)), lengths)
    compare_with_rebuilt_logs(data, ["snpdis", "sndr"], 1, 1e-7)


def numbers(row):
    return row.value, row.mean, row.lower, row.upper, row.std_error


def test_one_seed_gives_one_answer_whatever_the_threads_and_the_company():
    rng = np.random.default_rng(3)
    log = make_log(**random_log(rng, rng.integers(1, 30, 3000)))
    options = {"ci": "bootstrap", "random_state": 11, "n_bootstrap_samples": 700, "n_step_pdis": 1}
    together = estimate(log, runner=Runner(threads=3), **options)
    for name in ("sm_sndr", "sntis", "pdis", "dm"):
        alone = estimate(log, [name], runner=Runner(threads=1), **options)
        assert numbers(alone[name]) == numbers(together[name])
    other = estimate(log, ["sm_sndr"], **options | {"random_state": 12})
    assert other["sm_sndr"].lower != together["sm_sndr"].lower


def test_progress_rises_to_one_and_can_cancel():
    log = make_log(**random_log(np.random.default_rng(4), [3] * 2000))
    seen = []
    estimate(log, ["sndr"], runner=Runner(seen.append), n_bootstrap_samples=50_000)
    assert len(seen) > 10
    assert seen == sorted(seen)
    assert seen[-1] == pytest.approx(1)

    def cancel(fraction):
        if fraction > 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        estimate(log, ["sndr"], runner=Runner(cancel))


def peak_bytes(lengths):
    data = random_log(np.random.default_rng(0), lengths)
    tracemalloc.start()
    try:
        estimate(make_log(**data), ["sm_sndr"], n_bootstrap_samples=200, runner=Runner(threads=1))
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_one_long_episode_among_many_short_ones_needs_no_padding():
    assert peak_bytes([100_000] + [1] * 100_000) < 3 * peak_bytes([2] * 100_000)
