"""Clusters and sample weights, against logs in which episodes are simply repeated or left out."""

import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy import stats

from estimators import (
    CATALOGUE,
    METHODS,
    DataError,
    Evaluator,
    Runner,
    compare,
    estimate,
    estimate_distributions,
    expectation,
    improve,
    make_draws,
    make_log,
    state_values,
)
from estimators.inference.engine.replicates import replicate
from estimators.inference.engine.resampling import resample_sums
from estimators.inference.jackknife import leave_one_out
from tests.support import reference
from tests.support.contests import split
from tests.support.logs import CORE, GENERAL, pick_episodes, random_log
from tests.support.rows import alike
from tests.support.worlds import random_world

LENGTHS = {"one step": [1] * 24, "equal": [4] * 24, "unequal": [1, 7, 3, 7, 2, 1, 12, 4] * 3}
SHAPES = pytest.mark.parametrize("lengths", LENGTHS.values(), ids=list(LENGTHS))
UNTUNED = [name for name, row in GENERAL.items() if not row.blended]


def drawn(lengths, clustered=True, weighted=True, seed=0, n_clusters=7, **options):
    """A log with whole-number weights, some 0, and the episodes that it stands for."""
    rng, n = np.random.default_rng(seed), len(lengths)
    data = random_log(rng, lengths, **options)
    times = rng.integers(0, 4, n) if weighted else np.ones(n, dtype=int)
    if weighted:
        data["sample_weight"] = np.repeat(times, lengths)
    if clustered:
        data["cluster_id"] = np.repeat(rng.integers(n_clusters, size=n), lengths)
    return data, np.repeat(np.arange(n), times)


def plain(data, episodes):
    return pick_episodes(data, episodes) | {"sample_weight": None, "cluster_id": None}


@SHAPES
@pytest.mark.parametrize(("clustered", "weighted"), [(True, False), (False, True), (True, True)])
def test_every_estimator_gives_the_value_of_the_repeated_log(panels, lengths, clustered, weighted):
    data, episodes = drawn(lengths, clustered, weighted, zeros=0.1)
    options = {"gamma": 0.9, "n_step_pdis": 1, "threshold": 0.6, "ci": None}
    ours, theirs = (
        estimate(make_log(**d), UNTUNED, **options) for d in (data, plain(data, episodes))
    )
    assert ours.behavior_value == pytest.approx(theirs.behavior_value, rel=1e-12)
    for name in UNTUNED:
        assert ours[name].value == pytest.approx(theirs[name].value, rel=1e-11), name
    loops = reference.split(plain(data, episodes))
    assert ours["sm_sndr"].value == pytest.approx(reference.value("sm_sndr", loops, 0.9, 1))
    assert ours.diagnostics.mean_ratio == pytest.approx(theirs.diagnostics.mean_ratio)


@SHAPES
@pytest.mark.parametrize("clustered", [False, True])
def test_so_does_every_other_analysis(lengths, clustered):
    data, episodes = drawn(lengths, clustered)
    data["reward"] = data["reward"].round()
    both = data, plain(data, episodes)
    ours, theirs = (estimate_distributions(make_log(**d), ci=None) for d in both)
    for a, b in zip(ours.distributions, theirs.distributions, strict=True):
        assert (a.mean, a.variance) == pytest.approx((b.mean, b.variance))
        assert [row.cvar for row in a.risk] == pytest.approx([row.cvar for row in b.risk])
        assert [r["probability"] for r in a.cdf] == pytest.approx([r["probability"] for r in b.cdf])
    ours, theirs = (
        compare(*split({"new": d}), "sndr", ci=None, rank_by="cvar")["new"] for d in both
    )
    assert (ours.difference, ours.risk) == pytest.approx((theirs.difference, theirs.risk))
    for visit in ("first", "every"):
        tables = (state_values(make_log(**d, state=d["reward"] > 1), visit=visit) for d in both)
        ours, theirs = ([(r.ordinary, r.weighted) for r in t.states + t.actions] for t in tables)
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


@pytest.mark.parametrize("clustered", [False, True])
def test_so_do_expectations(clustered):
    data, episodes = drawn([1] * 40, clustered)
    ours, theirs = (
        expectation(
            make_draws(
                d["reward"],
                d["state_marginal_importance_weight"],
                d["pscore"],
                cluster_id=d.get("cluster_id"),
                sample_weight=d["sample_weight"],
            )
        )
        for d in (data, plain(data, episodes))
    )
    for name in ("ordinary", "weighted", "normalizing_constant", "log_normalizing_constant"):
        assert getattr(ours, name).value == pytest.approx(getattr(theirs, name).value)


def of_units(log, data, counts):
    """The fields of the log in which each unit of `log` stands so many times."""
    times = counts[log.design.unit] * np.rint(log.design.sample_weight).astype(int)
    return plain(data, np.repeat(np.flatnonzero(per_episode(data)), times))


def per_episode(data):
    return data["sample_weight"][np.cumsum(data["trajectory_length"]) - 1]


def value(data, name):
    return Evaluator(make_log(**data).target, 0.9).value(CATALOGUE[name], 1)


@pytest.mark.parametrize("clustered", [False, True])
@pytest.mark.parametrize(
    ("lengths", "n_clusters"),
    [(LENGTHS["unequal"], 7), ([2, 1] * 10 + [90], 5), ([1, 3, 2] * 450, 1100)],
    ids=["few", "one long", "in families"],
)
def test_each_resample_is_the_estimate_of_the_resampled_units(
    monkeypatch, lengths, n_clusters, clustered
):
    monkeypatch.setattr("estimators.data.episodes.PADDING_CELLS", 0)
    data, _ = drawn(lengths, clustered, n_clusters=n_clusters, seed=3)
    log, names = make_log(**data), ["dm", "tis", "sntis", "dr", "snpdis", "sm_sndr"]
    evaluator = Evaluator(log.target, 0.9)
    draws = replicate([evaluator.value(CATALOGUE[name], 1) for name in names], 8, 7, Runner())
    counts = resample_sums(lambda batch: batch.counts, log.design.units, [], 8, 7, Runner())
    for index, row in enumerate(counts):
        expected = [value(of_units(log, data, row), name).value for name in names]
        assert [each.values[index] for each in draws] == pytest.approx(expected, rel=2e-5, abs=2e-5)


@SHAPES
@pytest.mark.parametrize("name", CORE)
def test_the_jackknife_leaves_out_whole_clusters(panels, lengths, name):
    data, _ = drawn(lengths)
    whole, log = value(data, name), make_log(**data)
    without = [
        value(of_units(log, data, row), name).value for row in 1 - np.eye(log.design.n, dtype=int)
    ]
    assert whole.value + leave_one_out(whole) == pytest.approx(without, rel=1e-9)


def test_equal_clusters_give_the_t_interval_of_their_means():
    reward = np.random.default_rng(0).normal(size=(12, 5))
    same = np.full(60, 0.5)
    log = make_log(
        step_per_trajectory=1,
        cluster_id=np.repeat(np.arange(12), 5),
        reward=reward.ravel(),
        pscore=same,
        evaluation_policy_pscore=same,
    )
    expected = stats.ttest_1samp(reward.mean(axis=1), 0).confidence_interval()
    for row in estimate(log, ci="ttest").estimates:
        assert (row.lower, row.upper) == pytest.approx(expected)
        assert row.effective_sample_size == pytest.approx(12)


def test_the_correction_for_unequal_clusters_follows_its_matrices():
    sizes = np.array([1, 2, 2, 5, 30, 9])
    cluster, shares = np.repeat(np.arange(6), sizes), sizes / sizes.sum()
    design = make_log(step_per_trajectory=1, reward=cluster, cluster_id=cluster).design
    residuals = shares[:, None] * (np.eye(6) - shares)
    square = residuals @ residuals.T
    assert design.masses.inflation**2 == pytest.approx(shares @ shares / np.trace(square))
    assert design.freedom == pytest.approx(np.trace(square) ** 2 / np.trace(square @ square))


@pytest.mark.parametrize("ci", METHODS)
def test_weights_add_no_evidence(ci):
    data, _ = drawn([1] * 200, clustered=False)
    options = {"ci": ci, "return_range": (-5, 7), "random_state": 0}
    small, large = (
        estimate(
            make_log(**data | {"sample_weight": data["sample_weight"] * k}), ["sntis"], **options
        )
        for k in (1e-6, 1e6)
    )
    ends = [(each["sntis"].lower, each["sntis"].upper) for each in (small, large)]
    assert ends[0] == pytest.approx(ends[1], rel=1e-5)
    assert small["sntis"].reasons == large["sntis"].reasons
    assert small["sntis"].guarantee == "asymptotic"


def test_batches_of_whole_clusters_merge_and_a_cluster_in_two_is_refused():
    data, _ = drawn([3, 1, 4] * 40, n_clusters=30)
    data["state"] = data["action"] % 2
    cluster = data["cluster_id"][np.cumsum(data["trajectory_length"]) - 1]
    first, second = (
        make_log(**pick_episodes(data, np.flatnonzero(m))) for m in (cluster < 9, cluster >= 9)
    )
    earlier = state_values(first, visit="every")
    merged, whole = (
        state_values(second, visit="every", previous=earlier),
        state_values(make_log(**data), visit="every"),
    )
    assert (merged.n_clusters, merged.checkpoint.format_version) == (whole.n_clusters, 2)
    for ours, theirs in zip(
        merged.states + merged.actions, whole.states + whole.actions, strict=True
    ):
        assert alike(vars(ours), vars(theirs), 1e-9)
    with pytest.raises(DataError, match=r"cluster_id: cluster '\d' is in previous too"):
        state_values(first, visit="every", previous=earlier)


def test_a_long_log_is_cut_into_pieces_between_clusters(monkeypatch):
    data, _ = drawn([3, 1, 4] * 40)
    log = make_log(**data, state=data["action"] % 2)
    whole = state_values(log)
    monkeypatch.setattr("estimators.core.visits.passes.PIECE_STEPS", 10)
    for ours, theirs in zip(state_values(log).states, whole.states, strict=True):
        assert alike(vars(ours), vars(theirs), 1e-9)


def test_no_reward_of_a_held_out_cluster_reaches_the_learned_policy():
    data = random_world(0, ending=0.3).sample(np.random.default_rng(0), 300, exact=False)
    cluster = np.arange(300) % 20
    data["cluster_id"] = np.repeat(cluster, data["trajectory_length"])
    held = make_log(**data).design.held_out(0.5, 1)
    assert len({*cluster[held]}) == 10 == len({*cluster[~held]})
    flipped = np.where(np.repeat(held, data["trajectory_length"]), -9, 1) * data["reward"]
    first, second = (
        improve(make_log(**data | {"reward": r}), random_state=1) for r in (data["reward"], flipped)
    )
    assert first.policy == second.policy


def test_a_policy_is_learned_from_the_episodes_that_the_log_stands_for():
    """Action 0 pays one time in 10, and action 1 in 5; but most misses of action 0 were dropped."""
    action = np.repeat([0, 0, 1, 1], [1000, 900, 400, 1600])
    reward = np.repeat([1, 0, 1, 0], [1000, 900, 400, 1600])
    fields = {"step_per_trajectory": 1, "state": 0 * action, "action": action, "reward": reward}
    fields["pscore"] = np.where(action, 1 / 6, 5 / 6)
    result = improve(
        make_log(**fields, sample_weight=np.where(action + reward, 1, 10)), random_state=0
    )
    assert (result.policy[0].action, result.behavior_value) == (1, pytest.approx(1400 / 12000))
    assert result.lower < 0.2 < result.upper


@pytest.mark.parametrize("seed", range(60))
def test_any_design_gives_finite_numbers_and_no_warning(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.choice([2, 5, 30]), rng.choice([2, 3, 12, 700]))
    data = random_log(rng, lengths, zeros=rng.choice([0, 0.5]))
    data["reward"] *= rng.choice([0, 1e-300, 1, 1, 1e99])
    data["pscore"][rng.random(lengths.sum()) < rng.choice([0, 0.02])] = 1e-200
    data["cluster_id"] = rng.integers(rng.choice([1, 2, 5, 2000]), size=len(lengths))
    data["sample_weight"] = rng.choice(rng.choice([1e-15, 1, 3, 1e15], 2), len(lengths))
    ci = [*METHODS][seed % len(METHODS)]
    bound = 1 + 30 * np.abs(data["reward"]).max()
    options = {"n_bootstrap_samples": 30, "random_state": seed}
    asked = {"ci": ci, "return_range": (-bound, bound), **options}
    names = None if METHODS[ci].weighs_returns else list(GENERAL)
    results = [
        estimate(make_log(**data), names, **asked),
        compare(*split({"new": data}), rank_by="cvar", **asked),
        estimate_distributions(make_log(**data), **options),
        state_values(make_log(**data, state=data["action"])),
    ]
    json.dumps([asdict(result) for result in results], allow_nan=False)
    for row in results[0].estimates:
        assert row.lower is None or row.lower <= row.upper


@pytest.mark.parametrize("missing", ["", " ", None, float("nan")])
def test_an_episode_with_no_cluster_is_refused_by_its_row(missing):
    with pytest.raises(DataError) as caught:
        make_log(step_per_trajectory=1, reward=[0, 1, 2], cluster_id=["a", missing, "b"])
    assert (caught.value.field, caught.value.row) == ("cluster_id", 1)


@pytest.mark.parametrize("sizes", [(200, 1, 200, 1000), (50, 100, 20_000, 1)])
def test_batches_of_unlike_weight_get_the_verdict_of_the_whole_log(sizes):
    def batch(n, weight, pscore):
        columns = {"state": 0, "pscore": pscore, "evaluation_policy_pscore": 0.5}
        columns = {name: [x] * n for name, x in (columns | {"sample_weight": weight}).items()}
        return columns | {"reward": [0, 1] * (n // 2)}

    def values(columns, **options):
        return state_values(make_log(step_per_trajectory=1, **columns), **options)

    first, second = batch(*sizes[:2], 1.0), batch(*sizes[2:], 0.5)
    whole = values({name: first[name] + second[name] for name in first})
    assert values(second, previous=values(first)).states[0].reasons == whole.states[0].reasons
