"""The scorecard's numbers, against plain calculations and against analyses of its parts."""

import numpy as np
import pandas as pd
import pytest

from estimators import DataError, compare, estimate, make_log
from estimators.analyses.compare import summing
from estimators.core import formula
from tests.support.contests import greedy
from tests.support.shops import METRICS, scorecard, shop
from tests.support.worlds import random_world

SHOP = shop("mixed")
DIST, Q = "evaluation_policy_action_dist", "state_action_value_prediction"


def by_key(result):
    return {(row.policy, row.metric, row.segment): row for row in result.scorecard}


def plain(frame, policy, fields):
    """By segment, and under None for the whole."""
    weight = frame[policy] / frame.pscore if policy else 1 + 0 * frame.pscore
    top = weight * (1.0 * frame[fields["reward"]]).clip(upper=fields.get("cap"))
    bottom = weight * frame[fields["per"]] if "per" in fields else weight
    by_segment = top.groupby(frame.segment).sum() / bottom.groupby(frame.segment).sum()
    return {None: top.sum() / bottom.sum(), **by_segment}


# Each pair of choices comes once.
@pytest.mark.parametrize(
    ("baseline", "clusters", "summed"),
    [("live", True, True), (None, False, True), (None, True, False), ("live", False, False)],
)
def test_values_ratios_and_lifts_are_those_of_pandas(monkeypatch, baseline, clusters, summed):
    monkeypatch.setattr(summing, "LEAST_EPISODES", 0 if summed else 10**9)
    monkeypatch.setattr(summing, "_BLOCK", 2000)
    columns = SHOP.columns(np.random.default_rng(0), 30_000)
    columns["returned"] = columns["returned"] > 0
    columns["loss"] = -columns["minutes"]
    metrics = METRICS | {"capped": {"reward": "revenue", "cap": 50}, "loss": {"reward": "loss"}}
    asked = {"baseline": baseline, "segment": columns["segment"], "clusters": clusters}
    rows, frame = by_key(scorecard(columns, SHOP.policies, metrics, **asked)), pd.DataFrame(columns)
    assert len(rows) == 5 * 6 * 11
    counts = {None: len(frame), **frame.segment.value_counts()}
    for metric, fields in metrics.items():
        bases = plain(frame, baseline, fields)
        for policy in SHOP.policies:
            for segment, value in plain(frame, policy, fields).items():
                row, base = rows[policy, metric, segment], bases[segment]
                found = row.value, row.baseline_value, row.difference, row.lift, row.n_trajectories
                expected = value, base, value - base, (value - base) / abs(base), counts[segment]
                assert found == pytest.approx(expected, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize(
    ("design", "ci"),
    [(each, "auto") for each in ("simple", "clusters", "weights")]
    + [("simple", "confidence_sequence")],
)
def test_sums_give_the_intervals_and_verdicts_of_single_units(monkeypatch, design, ci):
    rng, n = np.random.default_rng(1), 40_000
    columns = SHOP.columns(rng, n)
    fields = {"clusters": {"cluster_id": columns["user"]}, "simple": {}}
    fields["weights"] = {"sample_weight": np.where(np.arange(n) < 9000, 3.0, 1.0)}
    log = make_log(
        step_per_trajectory=1, reward=columns["click"], pscore=columns["pscore"], **fields[design]
    )
    chances = {name: columns[name] for name in ("live", "p1")}
    chances |= {"same": columns["live"], "gapped": 0.9 * columns["p2"]}
    chances["rarely"] = np.where(rng.random(n) < 0.01, columns["p3"], columns["live"])
    policies = {name: {"evaluation_policy_pscore": each} for name, each in chances.items()}
    metrics = {"clicks": {}, "minutes": {"reward": columns["minutes"], "per": 1 + columns["click"]}}
    asked = {"metrics": metrics, "segment": columns["segment"] % 3, "baseline": "live", "ci": ci}
    monkeypatch.setattr(summing, "_BLOCK", 2000)
    results = []
    for least in (0, 10**9):
        monkeypatch.setattr(summing, "LEAST_EPISODES", least)
        results.append(by_key(compare(log, policies, random_state=0, **asked)))
    assert results[0] != results[1]
    for key, row in results[0].items():
        other = results[1][key]
        for ends in (
            ("lower", "upper"),
            ("difference_lower", "difference_upper"),
            ("lift_lower", "lift_upper"),
        ):
            (a, b), (c, d) = ([getattr(each, end) for end in ends] for each in (row, other))
            assert (a, b) == pytest.approx((c, d), abs=0.03 * (d - c) + 1e-9), key
        assert (row.reasons, row.undecided_because) == (other.reasons, other.undecided_because)
        assert row.effective_sample_size == pytest.approx(other.effective_sample_size)


def loud_niche(rng, n, clusters):
    """A policy that differs from the logger only for a few, whose rewards have a very long tail.
    With the log and the policy comes its true gain.
    """
    users, share = (n // 4, 0.02) if clusters else (n, 0.005)
    user, first = rng.integers(users, size=n) if clusters else np.arange(n), rng.random(n) < 0.5
    niche, spent = (rng.random(users) < share)[user], 20 * rng.lognormal(-2, 2, users)[user]
    log = make_log(
        step_per_trajectory=1,
        reward=np.where(niche & first, spent, rng.normal(1, 1, n)),
        pscore=np.full(n, 0.5),
        cluster_id=user if clusters else None,
    )
    chances = np.where(niche, np.where(first, 0.9, 0.1), 0.5)
    return log, {"new": {"evaluation_policy_pscore": chances}}, share * 0.4 * 19


@pytest.mark.parametrize("clusters", [True, False])
def test_sums_cover_a_gain_that_rests_on_a_long_tail_as_single_units_do(monkeypatch, clusters):
    monkeypatch.setattr(summing, "_BLOCK", 3000)
    ends = np.empty((2, 40, 2))
    for seed in range(40):
        log, policies, gain = loud_niche(np.random.default_rng(seed), 10_000, clusters)
        for path, least in zip(ends, (0, 10**9), strict=True):
            monkeypatch.setattr(summing, "LEAST_EPISODES", least)
            row = compare(log, policies, random_state=0)["new"]
            path[seed] = row.difference_lower, row.difference_upper
    summed, single = np.mean((ends[..., 0] <= gain) & (gain <= ends[..., 1]), axis=1)
    assert summed >= single >= 0.85
    assert np.quantile(np.divide(*np.diff(ends)), [0.1, 0.9]) == pytest.approx([1, 1], abs=0.05)


def episodes(horizon, n=600):
    """A log with a second reward, two targets, and each episode's first state as its segment."""
    world, rng = random_world(1, horizon=horizon), np.random.default_rng(0)
    fields = world.sample(rng, n, exact=False)
    lengths = fields["trajectory_length"]
    state = fields["state"]
    shared = {
        name: fields[name] for name in ("trajectory_length", "state", "action", "pscore", "reward")
    }
    targets = {name: greedy(world, 0.3, sign)[state] for name, sign in (("good", 1), ("bad", -1))}
    first = np.repeat(state[np.cumsum(lengths) - lengths], lengths)
    return (
        shared,
        {name: {DIST: each} for name, each in targets.items()},
        first,
        1.0 + (fields["action"] == 0),
    )


def alone(fields, policy, estimator, rows=None, **settings):
    fields = fields | policy
    if rows is not None:
        lengths = fields.pop("trajectory_length")
        ids = np.repeat(np.arange(len(lengths)), lengths)
        fields = {name: column[rows] for name, column in (fields | {"trajectory_id": ids}).items()}
    return estimate(make_log(**fields), [estimator], random_state=0, **settings)[estimator]


@pytest.mark.parametrize(
    ("horizon", "estimator", "settings"),
    [
        (4, "snpdis", {"gamma": 0.9}),
        (4, "sm_sndr", {}),
        (4, "dm", {}),
        (12, "sm_sndr", {}),
        (12, "sm_sndr", {"gamma": 0.8, "horizon": "infinite"}),
    ],
)
def test_each_row_is_the_estimate_of_that_reward_on_those_episodes(horizon, estimator, settings):
    fields, policies, first, cost = episodes(horizon)
    # The third segment is too thin for any model.
    segments = np.where(np.arange(len(first)) == 0, 2, first == np.bincount(first).argmax())
    first = np.where(np.arange(len(first)) < fields["trajectory_length"][0], 2, segments)
    metrics = {"gain": {}, "cost": {"reward": cost}, "ratio": {"per": cost}}
    asked = {"metrics": metrics, "segment": segments, "random_state": 0, **settings}
    rows = by_key(compare(make_log(**fields), policies, estimator, **asked))
    assert rows["good", "gain", 2].undecided_because == "thin_segment"
    # A segment keeps the Q̂ that the whole log gave each step, and so differs a little there.
    exact = estimator in ("snpdis", "dm") or horizon == 12
    for segment in (None, 0, 1):
        kept = None if segment is None else first == segment
        gain, spent = (
            alone(fields | {"reward": reward}, policies["good"], estimator, kept, **settings)
            for reward in (fields["reward"], cost)
        )
        for metric, expected in (("gain", gain), ("cost", spent)):
            row = rows["good", metric, segment]
            slack = 1e-9 if exact or segment is None else expected.std_error
            assert (row.value, row.lower) == pytest.approx(
                (expected.value, expected.lower), abs=slack
            )
        parts = (rows["good", metric, segment].value for metric in ("gain", "cost"))
        assert rows["good", "ratio", segment].value == pytest.approx(np.divide(*parts))


def test_a_supplied_model_serves_the_first_metric_alone_and_marginal_weights_no_segment():
    fields, policies, first, cost = episodes(3)
    del fields["state"]
    rng = np.random.default_rng(1)
    models = {
        Q: rng.random(policies["good"][DIST].shape),
        "state_marginal_importance_weight": rng.uniform(0.5, 1.5, len(cost)),
    }
    policy = policies["good"] | models
    asked = {"metrics": {"gain": {}, "cost": {"reward": cost}}, "segment": first}
    rows = by_key(compare(make_log(**fields), {"good": policy}, "sm_sndr", **asked))
    used = {key[1:]: row.estimator for key, row in rows.items() if key[2] in (None, 0)}
    assert used == {
        ("gain", None): "sm_sndr",
        ("gain", 0): "sndr",
        ("cost", None): "snpdis",
        ("cost", 0): "snpdis",
    }
    assert rows["good", "gain", 0].value == pytest.approx(
        alone(fields, policy, "sndr", first == 0).value
    )


def test_weights_are_built_once_for_all_metrics(monkeypatch):
    built, make = [], formula.make_weights
    monkeypatch.setattr(formula, "make_weights", lambda *args: built.append(args) or make(*args))
    columns, counts = SHOP.columns(np.random.default_rng(0), 2000), []
    for metrics in ({"clicks": METRICS["clicks"]}, METRICS):
        built.clear()
        scorecard(columns, SHOP.policies, metrics, baseline="live")
        counts.append(len(built))
    assert counts[0] == counts[1] > 0


def test_metrics_and_segments_follow_rows_that_are_sorted_dropped_or_cut_short():
    fields, policies, first, cost = episodes(4, 300)
    lengths, rng = fields.pop("trajectory_length"), np.random.default_rng(2)
    del fields["state"]
    ids = np.repeat(np.arange(300), lengths)
    step = np.arange(len(ids)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    fields |= {"trajectory_id": ids, "step": step, "sample_weight": 1.0 * (ids % 7 > 0)}
    fields["truncated"] = (ids % 5 == 0) & (step == 1)
    rows = rng.permutation(np.flatnonzero((ids % 5 > 0) | (step < 2)))
    fields, policy = (
        {name: x[rows] for name, x in fields.items()},
        {DIST: policies["good"][DIST][rows]},
    )
    asked = {
        "metrics": {"gain": {}, "cost": {"reward": cost[rows]}},
        "segment": (first + 10 * step)[rows],
    }
    for horizon in (None, 3):
        found = by_key(compare(make_log(**fields), {"good": policy}, horizon=horizon, **asked))
        own, kept = fields | policy | {"reward": cost[rows]}, first[rows] == first[0]
        expected = alone({k: x[kept] for k, x in own.items()}, {}, "snpdis", horizon=horizon)
        assert found["good", "cost", first[0]].value == pytest.approx(expected.value)
        assert {key[2] for key in found} == {None, *first.tolist()}


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"baseline": "liv"}, "baseline: 'liv' is not one of the policies. Did you mean 'live'"),
        ({"metrics": {}}, "metrics: must name"),
        ({"metrics": {"a": {"max_harm": 2}}}, "write 2% as 0.02"),
        ({"metrics": {"a": {"maxharm": 0.1}}}, "Did you mean 'max_harm'"),
        ({"metrics": {"a": {}, "b": {"reward": [1.0]}}}, "metrics.b.reward: has 1 rows"),
        (
            {"metrics": {"a": {}, "b": {"per": [1, np.nan] * 1000}}},
            r"metrics.b.per\[1\]: nan is not",
        ),
        ({"metrics": {"a": {"direction": "higher"}}, "direction": "lower"}, "the first metric"),
        ({"metrics": {"a": {"per": [1] * 2000}}, "rank_by": "cvar"}, "is a ratio"),
        ({"direction": "down"}, 'must be "higher" or "lower"'),
        ({"segment": np.arange(2000)}, "has 2,000 values"),
        ({"segment": np.linspace(0, 1, 2000)}, "into bands"),
        ({"target_lift": -0.02}, "in either direction"),
        ({"planned_episodes": 100}, "confidence_sequence"),
    ],
)
def test_a_fault_is_named(asked, message):
    log = make_log(step_per_trajectory=1, reward=[0, 1] * 1000, pscore=[0.5] * 2000)
    policies = {name: {"evaluation_policy_pscore": [0.5] * 2000} for name in ("live", "new")}
    with pytest.raises(DataError, match=message):
        compare(log, policies, **asked)


def test_a_ratio_of_nothing_to_nothing_is_called_that():
    action = np.arange(1000) % 2
    orders = 1.0 * (np.arange(1000) % 50 == 0)
    log = make_log(step_per_trajectory=1, action=action, reward=orders, pscore=np.full(1000, 0.5))
    policies = {"new": {"evaluation_policy_action": np.ones_like(action)}}
    basket = {"basket": {"reward": 10 * orders, "per": orders}}
    row = compare(log, policies, metrics=basket, random_state=0)["new"]
    assert (row.value, row.reasons) == (None, ["zero_denominator"])
