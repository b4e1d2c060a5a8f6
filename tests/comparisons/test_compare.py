"""The library's comparison: it agrees with `estimate`, and decides only on good evidence."""

from dataclasses import replace

import numpy as np
import pytest

import estimators
from estimators import METHODS, DataError, Runner, estimate, make_log
from tests.support.contests import Contest, greedy, misrecorded, split
from tests.support.worlds import random_world

WORLD = random_world(3, horizon=5, ending=0.1)
POLICIES = {
    "bad": greedy(WORLD, 0.4, -1),
    "logger": WORLD.logger,
    "good": greedy(WORLD, 0.4),
}
QUICK = {"n_bootstrap_samples": 1000, "random_state": 1}


def compare(fields, *arguments, **settings):
    return estimators.compare(*split(fields), *arguments, **settings)


def logs(models="none", n=1500):
    return Contest(WORLD, POLICIES, n, models=models).fields(np.random.default_rng(0))


def bandit(reward, pscore=0.5, **targets):
    shared = {"step_per_trajectory": 1, "reward": reward, "pscore": np.full(len(reward), pscore)}
    return {name: dict(shared, evaluation_policy_pscore=p) for name, p in targets.items()}


def decisions(result):
    return [(row.policy, row.decision) for row in result.policies]


def test_a_clear_winner_and_a_clear_loser_are_found():
    result = compare(logs(), **QUICK)
    assert decisions(result) == [("good", "better"), ("logger", "undecided"), ("bad", "worse")]
    assert [row.rank for row in result.policies] == [1, 2, 3]
    assert [row.probability_best for row in result.policies] == [1, 0, 0]
    assert result.recommended == "good"
    assert result["logger"].difference_upper - result["logger"].difference_lower < 1e-12
    contest = Contest(WORLD, POLICIES, 0)
    for name in ("good", "bad"):
        gain = contest.true_values[name] - contest.behavior_value
        assert result[name].difference_lower < gain < result[name].difference_upper


@pytest.mark.parametrize(
    ("estimator", "models", "settings"),
    [
        ("snpdis", "none", {"gamma": 0.9}),
        ("tis", "none", {"ci": "ttest"}),
        ("sntis", "none", {"n_bootstrap_samples": 50}),
        ("clipped_is", "none", {}),
        ("dm", "exact", {}),
        ("sm_sndr", "exact", {"n_step_pdis": "auto"}),
        ("magic", "exact", {}),
        ("dm", "states", {}),
        ("sm_sndr", "states", {}),
    ],
)
def test_each_policy_gets_what_an_estimate_of_it_alone_gives(estimator, models, settings):
    given = logs(models, 400)
    result = compare(given, estimator, **QUICK | settings)
    for name, log in given.items():
        alone = estimate(make_log(**log), [estimator], **QUICK | settings)
        ours, theirs = result[name], alone[estimator]
        assert (ours.value, ours.lower, ours.upper) == (theirs.value, theirs.lower, theirs.upper)
        assert ours.reasons == theirs.reasons
        assert set(theirs.reasons) <= set(ours.difference_reasons)
        assert ours.difference == pytest.approx(theirs.value - alone.behavior_value, abs=1e-12)


@pytest.mark.parametrize("estimator", ["sm_sndr", "sam_snis", "dm"])
@pytest.mark.parametrize("share", [0.02, 0.05])
def test_the_bias_of_a_misrecorded_state_is_not_called_a_gain(estimator, share):
    data, _ = misrecorded(np.random.default_rng(0), 3000, share)
    row = compare({"equal": data}, estimator, **QUICK)["equal"]
    assert row.difference_lower < 0 < row.difference_upper


@pytest.mark.parametrize("estimator", [None, "sm_snis", "dm"])
def test_nor_is_it_where_only_marginal_weights_reach_the_horizon(estimator):
    data, _ = misrecorded(np.random.default_rng(0), 1000, 0.05, horizon=20, lean=0.35)
    result = compare({"equal": data}, estimator, **QUICK)
    assert result.estimator == (estimator or "sm_sndr")
    assert result["equal"].lower < result.behavior_value
    percentile = compare({"equal": data}, estimator, ci="bootstrap", **QUICK)["equal"]
    assert percentile.lower > result.behavior_value
    assert percentile.decision == "undecided"
    assert result["equal"].decision == "undecided"


def test_marginal_weights_still_find_a_winner_that_products_of_ratios_cannot():
    data, _ = misrecorded(np.random.default_rng(0), 1000, 0, horizon=20, lean=0.35)
    data["reward"] += 0.15 * (data["action"] == 0)
    given = {"winner": data}
    assert compare(given, **QUICK).recommended == "winner"
    assert compare(given, "sndr", **QUICK).recommended is None


def test_each_policy_reports_its_own_fits():
    given = logs("states", 400)
    result = compare(given, "sm_sndr", **QUICK)
    assert [vars(fit) for fit in result.fitted] == [
        vars(fit) | {"policy": name}
        for name, log in given.items()
        for fit in estimate(make_log(**log), ["sm_sndr"], **QUICK).fitted
    ]
    assert {fit.policy for fit in result.fitted} == set(given)


def test_all_policies_share_one_run_of_resamples():
    calls = []

    class Counting(Runner):
        def run_blocks(self, work, blocks):
            calls.append(blocks)
            return super().run_blocks(work, blocks)

    compare(logs(), rank_by="cvar", runner=Counting(), **QUICK)
    assert len(calls) == 1


def test_threads_and_the_order_of_policies_change_nothing():
    given = logs()
    first = compare(given, runner=Runner(threads=1), random_state=4)
    assert first == compare(dict(reversed(given.items())), runner=Runner(threads=3), random_state=4)


def test_progress_rises_to_one():
    seen = []
    truth = dict.fromkeys(POLICIES, 1.0)
    compare(logs(), runner=Runner(seen.append), true_values=truth, **QUICK)
    assert np.diff(seen).min() > -1e-12
    assert seen[-1] == pytest.approx(1)


def test_pairing_finds_a_gain_far_smaller_than_either_interval():
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=4000)
    reward = action + 3 * rng.standard_normal(4000)
    result = compare(bandit(reward, nudge=np.where(action, 0.52, 0.48)), **QUICK)
    row = result["nudge"]
    assert row.lower < result.behavior_value < row.upper
    assert row.decision == "better"
    assert row.difference_lower < 0.02 < row.difference_upper


def test_copies_of_a_policy_tie_and_cost_no_width_but_rivals_do():
    rng = np.random.default_rng(0)
    reward, targets = rng.standard_normal(2000), rng.random((10, 2000))

    def width(**policies):
        row = compare(bandit(reward, **policies), random_state=0)["p0"]
        return row.difference_upper - row.difference_lower, row

    alone, _ = width(p0=targets[0])
    copied, row = width(**{f"p{i}": targets[0] for i in range(10)})
    rivalled, _ = width(**{f"p{i}": targets[i] for i in range(10)})
    assert (row.rank, row.probability_best) == (1, pytest.approx(0.1))
    assert copied == pytest.approx(alone, rel=0.01)
    assert rivalled / alone == pytest.approx(2.80 / 1.96, rel=0.06)


@pytest.mark.parametrize("estimator", ["pdis", "snpdis"])
def test_rounding_does_not_make_the_logging_policy_better_than_itself(estimator):
    reward = 5 + np.random.default_rng(0).random(3000)
    row = compare(bandit(reward, 0.333, same=np.full(3000, 1 / 3)), estimator, **QUICK)["same"]
    assert (row.decision, row.undecided_because) == ("undecided", "same_as_logging_policy")


def test_a_constant_reward_decides_nothing():
    targets = np.random.default_rng(0).random((2, 500))
    result = compare(bandit(np.full(500, 0.1), a=targets[0], b=targets[1]), **QUICK)
    assert [row.decision for row in result.policies] == ["undecided"] * 2
    assert [row.probability_best for row in result.policies] == [0.5, 0.5]


def test_a_lucky_run_without_a_loss_is_not_a_gain():
    # The policy follows 60 episodes, and 3% of all are losses: it misses them one time in six.
    follows, reward = np.arange(6000) < 60, np.ones(6000)
    reward[-180:] = 0
    row = compare(bandit(reward, 0.01, lucky=follows * 1.0), **QUICK)["lucky"]
    assert row.lower < 0.97 < row.upper == 1
    assert row.difference_lower < 0
    assert row.decision == "undecided"


@pytest.mark.parametrize("estimator", ["dm", "clipped_dr"])
@pytest.mark.parametrize("ci", ["auto", "bootstrap"])
def test_a_biased_estimator_cannot_call_its_bias_a_gain(estimator, ci):
    contest = Contest.of_equals(WORLD, 3000, 0.3, count=3, models="optimistic")
    fields = contest.fields(np.random.default_rng(0))
    result = compare(fields, estimator, threshold=0.01, ci=ci, **QUICK)
    for row in result.policies:
        assert (row.lower > result.behavior_upper) == (ci == "bootstrap")
        assert row.difference_lower < 0 < row.difference < row.difference_upper
        assert row.decision == "undecided"


def test_a_fitted_models_interval_holds_its_value_and_the_correction():
    given = logs("states")
    direct, corrected = (compare(given, name, **QUICK) for name in ("dm", "sndr"))
    for name in given:
        offset = direct[name].value - corrected[name].value
        assert offset != 0
        lower, upper = corrected[name].difference_lower, corrected[name].difference_upper
        assert direct[name].difference_lower == pytest.approx(lower + min(offset, 0))
        assert direct[name].difference_upper == pytest.approx(upper + max(offset, 0))


def test_unreliable_evidence_decides_nothing_however_large_the_gain():
    reward = np.random.default_rng(0).random(2000)
    timid = np.where(reward > 0.9, 0.5, 0.0)  # Most of its mass is on actions never logged.
    result = compare(bandit(reward, timid=timid, none=np.zeros(2000)), **QUICK)
    assert result["timid"].difference_lower < 0 < 0.3 < result["timid"].difference
    assert [row.undecided_because for row in result.policies] == ["unreliable"] * 2
    assert result.recommended is None
    last = result.policies[-1]
    assert (last.policy, last.rank, last.value, last.probability_best) == ("none", 2, None, 0)
    assert {item.code for item in result.explanations} >= {"no_overlap", "unsupported_actions"}


def test_one_episode_has_values_and_no_intervals():
    row = compare(bandit([2.0], only=[0.9]), **QUICK)["only"]
    assert (row.value, row.difference_lower, row.decision) == (2, None, "undecided")


def test_without_an_interval_there_is_a_ranking_and_no_decision():
    result = compare(logs(), ci=None)
    assert [row.policy for row in result.policies] == ["good", "logger", "bad"]
    assert {row.undecided_because for row in result.policies} == {"no_interval"}
    assert {row.probability_best for row in result.policies} == {None}


@pytest.mark.parametrize("ci", METHODS)
def test_every_kind_of_interval_finds_the_winner(ci):
    action = np.arange(3000) % 2
    given = bandit(0.2 + 0.6 * action, up=action * 1.0, down=1.0 - action)
    result = compare(given, "pdis", ci=ci, return_range=(0, 1), **QUICK)
    assert decisions(result) == [("up", "better"), ("down", "worse")]
    assert result["up"].difference_lower < 0.3 < result["up"].difference_upper


def test_a_bound_on_whole_episodes_gets_an_estimator_that_it_suits():
    bounded = {"ci": "betting", "return_range": (-5, 10)}
    result = compare(logs(n=300), **bounded)
    assert (result.estimator, result["good"].guarantee) == ("sntis", "finite_sample")
    with pytest.raises(DataError, match="snpdis"):
        compare(logs(n=300), "snpdis", **bounded)


def test_a_finite_sample_bound_splits_alpha_among_the_policies_and_the_logger():
    action = np.arange(3000) % 2
    given = bandit(0.2 + 0.6 * action, up=action * 1.0, down=1.0 - action)
    row = compare(given, "pdis", ci="hoeffding", value_range=(0, 2))["up"]
    half = 2 * np.sqrt(np.log(2 / (0.05 / 3)) / 6000)
    assert row.difference_upper - row.difference == pytest.approx(2 * half)


def test_each_criterion_gives_its_own_ranking():
    rng = np.random.default_rng(0)
    action = rng.integers(2, size=4000)
    reward = np.where(action, 1.1 + 8 * np.resize([1, -1], 4000)[np.cumsum(action)], 1)
    given = bandit(reward, bold=action * 1.0, safe=1.0 - action)
    first = {
        by: compare(given, rank_by=by, **QUICK).policies[0]
        for by in ("value", "lower", "quantile", "cvar")
    }
    assert [row.policy for row in first.values()] == ["bold", "safe", "safe", "safe"]
    assert (first["cvar"].risk, first["cvar"].probability_best) == (pytest.approx(1), 1)
    assert first["value"].risk is None


def test_a_higher_mean_with_a_worse_tail_is_not_recommended_to_one_who_ranks_by_risk():
    action = np.arange(4000) % 2
    given = bandit(np.resize([1.0, 8, 1, -4], 4000), bold=action * 1.0, safe=1.0 - action)
    assert compare(given, **QUICK).recommended == "bold"
    result = compare(given, rank_by="cvar", level=0.5, **QUICK)
    assert (result["bold"].decision, result.recommended) == ("better", None)


def test_the_risk_is_that_of_the_weighted_returns():
    given = logs()
    result = compare(given, rank_by="quantile", level=0.25, gamma=0.9, **QUICK)
    log = make_log(**given["good"])
    returns = log.episodes.returns(log.reward, 0.9)
    weights = np.exp(log.episodes.sum(log.target.log_ratio))
    row, method = result["good"], {"method": "inverted_cdf"}
    assert row.risk == pytest.approx(np.quantile(returns, 0.25, weights=weights, **method))
    assert result.behavior_risk == pytest.approx(np.quantile(returns, 0.25, **method))
    assert row.risk_lower < row.risk < row.risk_upper


def test_a_tail_of_a_few_episodes_has_no_lower_end():
    row = compare(logs(), rank_by="cvar", level=0.001, **QUICK)["good"]
    assert row.risk_lower is None
    assert "thin_tail" in row.risk_reasons
    assert row.reliability != "ok"


def test_the_default_estimator_is_the_best_that_every_policy_allows():
    exact = logs("exact")
    assert compare(exact, ci=None).estimator == "sndr"
    assert compare(exact | {"bare": logs()["good"]}, ci=None).estimator == "snpdis"
    long = random_world(0, horizon=40)
    contest = Contest(long, {"far": greedy(long, 0.7)}, 200, models="exact")
    assert compare(contest.fields(np.random.default_rng(0)), ci=None).estimator == "sm_sndr"
    mixed = contest.with_policy("near", greedy(long, 0.05)).fields(np.random.default_rng(0))
    assert compare(mixed, ci=None).estimator == "sndr"


def test_a_kernel_applies_to_the_policies_that_need_one():
    rng = np.random.default_rng(0)
    action = rng.random(500)
    shared = {"step_per_trajectory": 1, "action_type": "continuous", "action": action}
    shared |= {"reward": action, "pscore": np.ones(500)}
    given = {
        "fixed": dict(shared, evaluation_policy_action=np.full(500, 0.5)),
        "spread": dict(shared, evaluation_policy_pscore=2 * action),
    }
    result = compare(given, bandwidth=0.1, ci=None)
    assert (
        result["fixed"].value
        == estimate(make_log(**given["fixed"]), ["snpdis"], bandwidth=0.1)["snpdis"].value
    )
    assert result["spread"].value == pytest.approx(action @ action / action.sum())


def test_a_policy_that_does_not_fit_the_log_is_refused_by_name():
    log, policies = split(logs())
    short = {"evaluation_policy_pscore": [0.5]}
    with pytest.raises(DataError, match="policy 'short': evaluation_policy_pscore: has 1 rows"):
        estimators.compare(log, policies | {"short": short})
    with pytest.raises(DataError, match="'stranger' was made for another log"):
        estimators.compare(log, {"stranger": make_log(**logs()["good"]).target})


def test_a_policys_rows_are_in_the_order_that_the_logs_came_in():
    fields = logs("exact", 200)
    lengths = fields["good"].pop("trajectory_length")
    ids = np.repeat(np.arange(200), lengths)
    rows = np.random.default_rng(0).permutation(len(ids))
    ordered = {"good": fields["good"] | {"trajectory_id": ids, "step": np.arange(len(ids))}}
    shuffled = {"good": {name: column[rows] for name, column in ordered["good"].items()}}
    assert compare(shuffled, **QUICK) == compare(ordered, **QUICK)


def test_ten_equal_policies_are_seldom_called_better():
    world = random_world(2, n_states=20, n_actions=4, horizon=1)
    world = replace(world, rewards=0.9 + 0.1 * world.rewards)
    contest = Contest.of_equals(world, 600, 1.0, outcome="binary")
    rng, called, naive = np.random.default_rng(0), 0, 0
    for seed in range(100):
        fields, options = contest.fields(rng), {"n_bootstrap_samples": 1000, "random_state": seed}
        called += compare(fields, **options).recommended is not None
        if naive <= 5:
            result = compare(fields, ci="bootstrap", **options)
            naive += any(row.lower > result.behavior_value for row in result.policies)
    assert called <= 5 < naive


def test_another_candidate_changes_no_policys_estimate():
    data, _ = misrecorded(np.random.default_rng(0), 500, 0.0, horizon=20, lean=0.35)
    mild = data | {
        "evaluation_policy_action_dist": np.full_like(data["evaluation_policy_action_dist"], 0.5)
    }
    alone, both = compare({"bold": data}, **QUICK), compare({"bold": data, "mild": mild}, **QUICK)
    assert (both["bold"].estimator, both["mild"].estimator) == ("sm_sndr", "sndr")
    for name in ("value", "lower", "upper", "reasons"):
        assert getattr(alone["bold"], name) == getattr(both["bold"], name)
