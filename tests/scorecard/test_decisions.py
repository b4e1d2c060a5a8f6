"""What the scorecard decides, and how often it is wrong."""

from math import sqrt

import numpy as np
import pytest

from benchmarks.accuracy.scorecard import bandit, deserves, held, look
from estimators import (
    DataError,
    Settings,
    compare,
    estimate,
    estimate_distributions,
    improve,
    make_log,
)
from estimators.inference.fieller import Quotient, Reach
from estimators.inference.interval import z_quantile
from estimators.inference.sequence import at_one_look
from tests.support.shops import METRICS, scorecard, shop

CHANCE = "evaluation_policy_pscore"
# Looks that follow closely see much the same log, so these are spaced by its growth.
_DAYS = (1, 2, 3, 5, 8, 12, 19, 28)


def always(action, n):
    return {"evaluation_policy_action": np.full(n, action)}


def two_arms(rewards, n=4000, seed=0):
    """`rewards` draws them from the generator and the actions."""
    rng = np.random.default_rng(seed)
    action = rng.integers(2, size=n)
    log = make_log(
        step_per_trajectory=1, action=action, pscore=np.full(n, 0.5), reward=rewards(rng, action)
    )
    return log, {"zero": always(0, n), "one": always(1, n)}, action, rng


def test_a_policy_that_beats_the_old_model_but_not_the_live_one_is_worse():
    rng, n = np.random.default_rng(0), 60_000
    chances = np.where(np.arange(n)[:, None] < 0.7 * n, [0.9, 0.05, 0.05], [0.05, 0.9, 0.05])
    action = (rng.random((n, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    reward = rng.random(n) < np.array([0.05, 0.10, 0.08])[action]
    log = make_log(
        step_per_trajectory=1, action=action, behavior_policy_action_dist=chances, reward=reward
    )
    policies = {"live": always(1, n), "candidate": always(2, n)}
    result = compare(log, policies, baseline="live", random_state=0)
    assert (result["candidate"].decision, result.recommended) == ("worse", None)
    assert result["live"].undecided_because == "is_baseline"
    assert result.headline.startswith("Do not ship 'candidate': it is worse")
    assert result["live"].probability_best > 0.95


def test_mass_that_only_the_candidate_lacks_shows_beside_a_baseline_that_is_like_it():
    """Its 0.6% on an item that is never shown is within the noise of its own mean weight."""
    rng, n, rates = np.random.default_rng(0), 20_000, np.linspace(0.2, 0.7, 10)
    live = np.array([0.5, *[0.05] * 8, 0.1])
    near = live + 0.004 * (np.eye(10)[9] - np.eye(10)[0])
    decisions = []
    for _ in range(20):
        action = rng.integers(10, size=n)
        log = make_log(
            step_per_trajectory=1, reward=rng.random(n) < rates[action], pscore=np.full(n, 0.1)
        )
        chances = {"live": live, "near": near, "gapped": 0.994 * near}
        result = compare(
            log,
            {k: {CHANCE: x[action]} for k, x in chances.items()},
            baseline="live",
            random_state=0,
        )
        decisions.append([result[name].decision == "better" for name in ("near", "gapped")])
    assert np.sum(decisions, axis=0).tolist() == [20, 0]


@pytest.mark.parametrize("rank_by", ["value", "lower", "quantile", "cvar"])
def test_a_cost_is_ranked_as_its_negation_is(rank_by):
    log, policies, action, _ = two_arms(lambda rng, a: rng.gamma(2, 1 + a))
    negated = make_log(step_per_trajectory=1, action=action, pscore=log.pscore, reward=-log.reward)
    asked = {"rank_by": rank_by, "random_state": 0, "n_bootstrap_samples": 400}
    truth = {"zero": 2.0, "one": 4.0}
    costs = compare(log, policies, direction="lower", true_values=truth, **asked)
    gains = compare(negated, policies, true_values={k: -x for k, x in truth.items()}, **asked)
    assert costs.recommended == gains.recommended == "zero"
    for own, other in zip(costs.policies, gains.policies, strict=True):
        assert (own.policy, own.decision, own.probability_best) == (
            other.policy,
            other.decision,
            other.probability_best,
        )
        assert own.difference_lower == pytest.approx(-other.difference_upper)
        if own.risk is not None:
            assert (own.risk, own.risk_lower) == pytest.approx((-other.risk, -other.risk_upper))
            assert own.risk > own.value
    assert costs.estimator_scores == gains.estimator_scores
    assert (costs.top_k[1].best, costs.top_k[1].worst) == (2, 4)


def test_direction_turns_a_distributions_tail_and_leaves_the_rest():
    rng = np.random.default_rng(0)
    fields = {"step_per_trajectory": 1, "pscore": np.ones(1000), CHANCE: np.ones(1000)}
    log = make_log(reward=(cost := rng.permutation(1000) + 1.0), state=cost > 500, **fields)
    usual, lower = (
        estimate_distributions(
            log, levels=[0.1], direction=each, random_state=0, n_bootstrap_samples=300
        )
        for each in ("higher", "lower")
    )
    for name in ("cdf_sntis", "cdf_tis", "cdf_sntdr"):
        (tail,) = lower[name].risk
        assert (tail.quantile, tail.cvar) == pytest.approx((901, 950.5))
        assert tail.cvar_lower < 950.5 < tail.cvar_upper
        assert (lower[name].cdf, lower[name].mean) == (usual[name].cdf, usual[name].mean)


def test_direction_makes_an_improvement_seek_the_least():
    rng = np.random.default_rng(0)
    state, action = rng.integers(2, size=(2, 2000))
    cost = 1 + 2.0 * (state == action) + rng.normal(size=2000)
    log = make_log(
        step_per_trajectory=1, state=state, action=action, pscore=np.full(2000, 0.5), reward=cost
    )
    result = improve(log, direction="lower", random_state=0)
    assert [row.action for row in result.policy] == [1, 0]
    assert result.lower < 1 < result.upper < result.behavior_value


@pytest.mark.parametrize(
    ("lift", "direction", "state"),
    [
        (0.0, "higher", "holds"),
        (-0.02, "higher", "holds"),
        (-0.05, "higher", "undecided"),
        (-0.08, "higher", "breached"),
        (-0.08, "lower", "holds"),
        (0.08, "lower", "breached"),
    ],
)
@pytest.mark.parametrize("level", [10, -10])
def test_a_guardrail_must_hold_for_a_better_policy_to_ship(lift, direction, state, level):
    log, policies, action, rng = two_arms(lambda rng, a: a + rng.normal(size=len(a)))
    guarded = level + 10 * lift * action + rng.normal(size=len(action))
    metrics = {"main": {}, "guard": {"reward": guarded, "direction": direction, "max_harm": 0.05}}
    result = compare(log, policies, baseline="zero", metrics=metrics, random_state=0)
    assert [row.guardrail for row in result.scorecard] == [None, state, None, None]
    assert result.recommended == ("one" if state == "holds" else None)
    opening = {"holds": "Ship 'one'", "undecided": "No decision yet", "breached": "Do not ship"}
    assert result.headline.startswith(opening[state])


@pytest.mark.parametrize(("rate", "has_lift"), [(0.0, False), (0.001, True)])
def test_a_baseline_that_may_be_zero_leaves_a_lift_unbounded_and_a_breach_plain(rate, has_lift):
    log, policies, action, rng = two_arms(lambda rng, a: a + rng.normal(size=len(a)))
    crashes = rng.random(len(action)) < np.where(action, 0.1, rate)
    metrics = {"main": {}, "crashes": {"reward": crashes, "direction": "lower", "max_harm": 0.1}}
    row = compare(log, policies, baseline="zero", metrics=metrics, random_state=0).scorecard[1]
    assert (row.lift is not None, row.lift_lower, row.lift_upper) == (has_lift, None, None)
    assert (row.decision, row.guardrail) == ("worse", "breached")


@pytest.mark.parametrize("ci", ["auto", "bootstrap", "ttest", "jackknife", "hoeffding"])
def test_a_ratio_whose_denominator_may_be_zero_has_no_ends(ci):
    log, policies, action, rng = two_arms(lambda rng, a: 1 + a + rng.normal(size=len(a)), 400)
    noise = rng.normal(size=len(action))
    noise -= (np.bincount(action, noise) / np.bincount(action))[action]
    metrics = {"ratio": {"per": 0.05 + noise}}
    result = compare(log, policies, metrics=metrics, ci=ci, random_state=0)
    for row in result.scorecard:
        assert row.value is not None
        assert (row.lower, row.upper, row.difference_lower, row.lift_upper) == (None,) * 4
        assert row.undecided_because == "no_interval"


@pytest.mark.parametrize("seed", range(20))
def test_even_reaches_give_fiellers_own_ends(seed):
    rng = np.random.default_rng(seed)
    value, r, q, rho = rng.normal(), rng.uniform(0, 2), rng.uniform(0, 0.95), rng.uniform(-1, 1)
    quotient = Quotient(value, Reach(r, r), Reach(q, q), rho)
    roots = np.sort(np.roots([1 - q * q, -2 * (value - rho * r * q), value**2 - r * r]))
    assert quotient.ends == pytest.approx(tuple(roots))
    assert [quotient.exceeds(roots[0] + step) for step in (-1e-6, 1e-6)] == [True, False]


def test_a_thin_segment_says_so_and_only_real_differences_are_called_so():
    log, policies, action, rng = two_arms(lambda rng, a: 5 + a + rng.normal(size=len(a)))
    segment = np.where(np.arange(4000) < 25, "rare", rng.choice(["a", "b", "c"], 4000))
    uneven = 5 + action * np.where(segment == "a", -1, 1) + rng.normal(size=4000)
    scaled = np.where(segment == "a", 3, 1) * log.reward
    metrics = {"even": {}, "uneven": {"reward": uneven}, "scaled": {"reward": scaled}}
    result = compare(
        log, policies, baseline="zero", metrics=metrics, segment=segment, random_state=0
    )
    rare = [row for row in result.scorecard if (row.policy, row.segment) == ("one", "rare")]
    assert {(row.decision, row.undecided_because) for row in rare} == {
        ("undecided", "thin_segment")
    }
    assert all(row.minimum_detectable_lift > 0 for row in rare)
    tests = [(test.metric, test.n_segments, test.differ) for test in result.segment_tests]
    assert tests == [("even", 3, False), ("uneven", 3, True), ("scaled", 3, False)]


def test_policies_on_a_guardrails_edge_are_seldom_recommended_and_the_families_hold():
    made, rng, wrong, missed = shop("harmful", 2), np.random.default_rng(2), 0, 0
    assert not any(deserves(made, name) for name in made.policies)
    for _ in range(60):
        result = scorecard(made.columns(rng, 6000), made.policies, baseline="live")
        wrong += result.recommended is not None
        missed += sum(not holds for holds in held(made, result).values())
    assert wrong <= 3
    assert missed <= 0.07 * 60 * len(METRICS)


def test_a_log_of_the_planned_size_finds_the_lift_about_four_times_in_five():
    def row(n, seed):
        log, policies, _, _ = two_arms(lambda rng, a: rng.random(len(a)) < 0.3 + 0.06 * a, n, seed)
        asked = {"baseline": "zero", "target_lift": 0.2, "ci": "ttest"}
        return next(x for x in compare(log, policies, **asked).scorecard if x.policy == "one")

    pilot = row(500, 0)
    assert pilot.minimum_detectable_lift == pytest.approx(
        0.2 * sqrt(pilot.episodes_needed / 500), rel=0.05
    )
    found = [
        row(row(500, seed).episodes_needed, 1000 + seed).decision == "better" for seed in range(200)
    ]
    assert 0.7 <= np.mean(found) <= 0.9


def test_the_sequences_boundary_is_seldom_crossed_by_a_random_walk():
    steps = np.unique(np.geomspace(1, 10**7, 400).astype(int))
    method = Settings(ci="confidence_sequence", planned_episodes=1000)
    bounds = [z_quantile(at_one_look(method, n).alpha) * sqrt(n) for n in steps]
    moves = np.random.default_rng(0).normal(size=(5000, len(steps))) * np.sqrt(
        np.diff(steps, prepend=0)
    )
    assert 0.02 < (np.abs(moves.cumsum(axis=1)) > bounds).any(axis=1).mean() <= 0.05


@pytest.mark.parametrize("adaptive", [False, True])
def test_repeated_looks_seldom_decide_falsely(adaptive):
    rng, false = np.random.default_rng(3), 0
    for _ in range(40):
        whole = list(bandit(rng, np.array([0.3, 0.3, 0.25]), 100, adaptive, 0.0))
        asked = {"ci": "confidence_sequence", "planned_episodes": 2800}
        looks = (look(*(x[: 100 * day] for x in whole), **asked) for day in _DAYS)
        false += any(row.decision != "undecided" for row in looks)
    assert false <= 2


def test_at_the_plan_a_sequence_costs_about_half_again_and_no_one_else():
    log, _, action, _ = two_arms(lambda rng, a: a + rng.normal(size=len(a)))
    log = make_log(
        step_per_trajectory=1, reward=log.reward, pscore=log.pscore, **{CHANCE: 0.25 + action / 2}
    )

    def width(**settings):
        row = estimate(log, ["snpdis"], **settings)["snpdis"]
        return row.upper - row.lower

    widths = [width(ci="confidence_sequence", planned_episodes=n) for n in (40, 4000, 400_000)]
    assert widths[0] > widths[1] < widths[2]
    assert 1.4 < widths[1] / width() < 1.6


def test_a_stated_range_keeps_a_sequence_from_stopping_before_a_rare_loss_shows():
    log, policies, _, _ = two_arms(lambda rng, a: 0.2 * a + rng.normal(1, 0.3, len(a)), 1000)
    asked = {"baseline": "zero", "ci": "confidence_sequence"}
    assert compare(log, policies, **asked).recommended == "one"
    assert compare(log, policies, return_range=(-100, 3), **asked).recommended is None


def test_no_size_is_promised_where_a_confounder_could_hide_the_lift():
    log, policies, _, _ = two_arms(lambda rng, a: rng.normal(1, 1, len(a)))
    rows = (
        compare(log, policies, baseline="zero", target_lift=0.05, confounding=each).scorecard
        for each in (1, 1.2)
    )
    needed = [next(x.episodes_needed for x in each if x.policy == "one") for each in rows]
    assert needed[0] > 4000
    assert needed[1] is None


def test_the_first_metrics_range_binds_no_other():
    log, policies, action, _ = two_arms(lambda rng, a: rng.random(len(a)) < 0.3)
    metrics = {"clicks": {}, "revenue": {"reward": 30 * log.reward + action}}
    result = compare(log, policies, metrics=metrics, ci="betting", return_range=(0, 1))
    assert all(row.lower < row.value < row.upper for row in result.scorecard)


def test_segments_that_are_cut_short_at_unlike_rates_keep_their_shares():
    def result(rate):
        rng, n = np.random.default_rng(0), 20_000
        segment, action = rng.integers(2, size=(n, 1)), rng.integers(2, size=(n, 2))
        cut = rng.random((n, 1)) < np.where(segment, 0.05, rate)
        columns = {
            "trajectory_id": np.arange(n)[:, None],
            "truncated": cut & [True, False],
            "reward": rng.normal(1 + action * np.where(segment, 0.2, -0.3), 0.3),
            "pscore": 0.5,
            "segment": segment,
            "live": np.where(action, 0.2, 0.8),
        }
        kept = ~(cut & [False, True])
        columns = {name: np.broadcast_to(each, (n, 2))[kept] for name, each in columns.items()}
        live, segment = columns.pop("live"), columns.pop("segment")
        policies = {"live": {CHANCE: live}, "new": {CHANCE: 1 - live}}
        return compare(make_log(**columns), policies, baseline="live", segment=segment)["new"]

    row = result(0.6)
    assert row.difference_lower < -0.06 < row.difference_upper < 0
    with pytest.raises(DataError, match="in '0', all the longest episodes are cut short"):
        result(1.0)
