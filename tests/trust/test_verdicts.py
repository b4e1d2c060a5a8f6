"""Each check raises its code where it should, and only there."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest

from estimators import REASONS, FitOptions, estimate, make_log
from estimators.diagnostics.rules import RULES, judge
from tests.support.contests import misrecorded
from tests.support.heavy import heavy_weights
from tests.support.logs import GENERAL, random_log
from tests.support.worlds import random_world

WORLD = random_world(1, horizon=5, distance=0.15)
Q = "state_action_value_prediction"
RHO = "state_marginal_importance_weight"


def sample(world=WORLD, n=3000, exact=True):
    return world.sample(np.random.default_rng(0), n, exact)


def run(data, names=None, **settings):
    return estimate(make_log(**data), names, random_state=0, **{"ci": None} | settings)


def reasons(data, name="snpdis", **settings):
    return run(data, [name], **settings)[name].reasons


def bandit(reward, ratio=1.0, pscore=0.5):
    pscore = np.broadcast_to(pscore, len(reward))
    return {
        "step_per_trajectory": 1,
        "reward": reward,
        "pscore": pscore,
        "evaluation_policy_pscore": pscore * ratio,
    }


@pytest.mark.parametrize("exact", [True, False])
def test_good_overlap_is_ok(exact):
    result = run(sample(exact=exact), ["pdis", "snpdis", "sntis", "dr", "sndr", "sm_sndr"])
    assert [row.reasons for row in result.estimates] == [[]] * 6
    assert result.recommended in ("sndr", "sm_sndr")


@pytest.mark.parametrize("exact", [True, False])
@pytest.mark.parametrize(("distance", "n"), [(0.15, 400), (0.5, 300), (0.9, 30)])
def test_a_verdict_does_not_depend_on_the_other_estimators(exact, distance, n):
    data = sample(random_world(2, horizon=6, distance=distance, ending=0.1), n, exact)
    for row in run(data, list(GENERAL)).estimates:
        assert reasons(data, row.estimator) == row.reasons, row.estimator


def test_a_supplied_model_is_ok_only_where_the_log_confirms_it():
    quiet = random_world(3, horizon=1, noise=0.02)
    data = sample(quiet)
    assert reasons(data, "dm") == []
    assert reasons(data | {Q: data[Q] + 0.05}, "dm") == ["contradicted_model"]
    assert reasons(sample(replace(quiet, noise=1.0)), "dm") == ["unconfirmed_model"]


def test_a_wrong_model_leaves_doubly_robust_estimates_ok_and_shows_as_a_residual():
    data = sample()
    result = run(data | {Q: data[Q] + 0.5}, ["dm", "sndr"])
    assert [row.reliability for row in result.estimates] == ["unreliable", "ok"]
    assert result.recommended == "sndr"
    found = result.diagnostics
    assert found.model_residual == pytest.approx(-0.5, abs=3 * found.model_residual_std_error)


def test_initial_values_alone_are_checked_against_the_rewards():
    data = sample(exact=False) | {
        "initial_state_value_prediction": np.full(3000, WORLD.value + 0.5)
    }
    assert reasons(data, "dm") == ["contradicted_model"]
    assert "contradicted_model" in run(data, ["dm", "sndr"])["dm"].reasons


def test_state_values_that_are_not_the_targets_average_are_caught():
    data = sample()
    q = data.pop(Q)
    data["logged_action_value_prediction"] = q[np.arange(len(q)), data["action"]]
    right = (q * data["evaluation_policy_action_dist"]).sum(axis=1)
    assert reasons(data | {"state_value_prediction": right}, "sndr") == []
    assert "inconsistent_model" in reasons(data | {"state_value_prediction": q.max(axis=1)}, "sndr")
    shifted = {"initial_state_value_prediction": right[::5] + 0.05, "state_value_prediction": right}
    assert reasons(data | shifted, "sndr") == ["inconsistent_model"]


def test_wrong_marginal_weights_are_caught_and_a_full_window_needs_none():
    data = sample()
    data[RHO] = np.exp(data[Q].mean(axis=1) - data[Q].mean())
    assert reasons(data, "sm_snis") == ["contradicted_marginal_weights"]
    assert reasons(data, "sm_snis", n_step_pdis=5) == []


def test_marginal_weights_that_nothing_can_check_need_caution_but_are_recommended():
    result = run(sample(random_world(4, horizon=60, distance=0.5), 600), ["snpdis", "sm_sndr"])
    assert result["snpdis"].reliability == "unreliable"
    assert result["sm_sndr"].reasons == ["unconfirmed_marginal_weights"]
    assert result.recommended == "sm_sndr"


def test_a_bias_that_the_log_plainly_shows_is_not_ok_for_being_within_two_errors():
    data, truth = misrecorded(np.random.default_rng(0), 3000, 0.05)
    result = run(data, ["sm_sndr", "dm", "sndr"], ci="ttest")
    assert result["sm_sndr"].reasons == ["unconfirmed_marginal_weights"]
    assert result["dm"].reasons == ["unconfirmed_model"]
    assert result.recommended == "sndr"
    assert result["sndr"].lower < truth < result["sndr"].upper
    data, _ = misrecorded(np.random.default_rng(0), 3000, 0)
    assert reasons(data, "sm_sndr") == reasons(data, "dm") == []


def test_a_k_of_zero_is_judged_alike_whoever_chose_it():
    data = sample(random_world(1, horizon=8, distance=0.25))
    row = run(data, ["sm_sndr"], n_step_pdis="auto")["sm_sndr"]
    assert (row.n_step_pdis, row.reasons) == (0, [])


def test_magic_is_as_sound_as_the_sndr_that_its_interval_holds():
    for n, distance in [(3000, 0.15), (300, 0.4), (300, 0.9)]:
        data = sample(random_world(1, horizon=5, distance=distance), n)
        result = run(data | {Q: data[Q] + 0.05}, ["magic", "sndr"], ci="ttest")
        magic, sndr = result.estimates
        assert magic.lower <= sndr.lower < sndr.upper <= magic.upper
        assert magic.reasons == sndr.reasons
        assert result[result.recommended].value == sndr.value


def test_tamed_weights_are_ok_only_while_they_change_little():
    assert reasons(sample(), "clipped_is", threshold=1000) == []
    assert reasons(sample(), "clipped_is", threshold=1) == ["large_bias"]
    hopeless = sample(random_world(4, horizon=30, distance=0.5), 600)
    assert "large_bias" in reasons(hopeless, "clipped_is", threshold=1)


def test_a_kernel_and_a_fitted_pscore_need_caution():
    rng = np.random.default_rng(5)
    doses = {
        "step_per_trajectory": 1,
        "action_type": "continuous",
        "action": rng.uniform(-2, 2, 3000),
        "pscore": np.full(3000, 0.25),
        "reward": rng.random(3000),
        "evaluation_policy_action": np.zeros(3000),
    }
    assert reasons(doses, bandwidth=0.3) == ["smoothed_actions"]
    guessed = sample(exact=False) | {"pscore": None}
    assert reasons(guessed, fit=FitOptions(pscore=True)) == ["fitted_pscore"]


@pytest.mark.parametrize(
    ("clicks", "expected"), [(0, ["no_variation"]), (3, ["rare_outcomes"]), (40, [])]
)
def test_rare_rewards(clicks, expected):
    assert reasons(bandit(1.0 * (np.arange(5000) < clicks))) == expected


@pytest.mark.parametrize(
    ("n", "expected"), [(5, ["too_few_episodes"]), (20, ["few_episodes"]), (60, [])]
)
def test_few_episodes(n, expected):
    assert reasons(bandit(np.linspace(0, 1, n))) == expected


def test_large_weights_that_were_never_drawn_show_in_the_mean_weight():
    data = heavy_weights(np.random.default_rng(0), 2336, 0.5, 1)
    assert data["pscore"].min() == 0.5
    assert "mean_weight_off" in reasons(data)


def test_a_rounded_pscore_harms_only_plain_estimates():
    data = bandit(np.linspace(1, 1.1, 50_000), (1 / 3) / 0.333, 0.333)
    assert reasons(data) == []
    assert reasons(data, "pdis") == ["mean_weight_off"]


def test_a_sliver_of_untried_mass_adds_up_over_a_long_episode():
    data = bandit(np.random.default_rng(0).random(60_000), 0.999) | {"step_per_trajectory": 300}
    assert reasons(data) == ["mean_weight_off"]


def test_betting_answers_the_doubts_that_call_for_it():
    for clicks in (0, 3):
        data = bandit(1.0 * (np.arange(5000) < clicks))
        assert reasons(data, ci="betting", return_range=(0, 1)) == []
    untried = bandit(np.linspace(0, 1, 500), 0.5)
    assert "unsupported_actions" in reasons(untried, ci="betting", return_range=(0, 1))


@pytest.mark.parametrize("seed", range(40))
def test_extreme_logs_get_finite_diagnostics_and_a_reason_for_each_doubt(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.choice([2, 4, 40]), rng.choice([2, 12, 150]))
    data = random_log(rng, lengths, zeros=rng.choice([0, 0, 0.5]))
    data["reward"] *= rng.choice([0, 1e-300, 1, 1e99])
    data[Q] *= rng.choice([0, 1e-300, 1, 1e99])
    data[RHO] *= rng.choice([0, 1e-300, 1, 1e99])
    data["pscore"][rng.random(lengths.sum()) < rng.choice([0, 0.01, 1])] = rng.choice([1e-200, 1])
    gamma, ci = rng.choice([1, 0.9, 1e-300]), [None, "jackknife"][seed % 2]
    result = run(data, list(GENERAL), gamma=float(gamma), ci=ci)
    json.dumps(asdict(result), allow_nan=False)
    for row in result.estimates:
        assert (row.reliability == "ok") == (not row.reasons)
        assert row.value is not None or row.reliability == "unreliable"


def test_missing_some_of_very_many_actions_by_chance_is_no_fault():
    rng = np.random.default_rng(6)
    data = bandit(rng.random(1000), pscore=1 / 800) | {
        "action": rng.integers(800, size=1000),
        "evaluation_policy_pscore": None,
        "evaluation_policy_action_dist": np.full((1000, 800), 1 / 800),
    }
    result = run(data, ["snpdis"])
    assert result.diagnostics.unsupported_mass > 0.2
    assert result["snpdis"].reasons == []


def test_weights_that_collapse_only_after_the_discount_has_faded_are_no_fault():
    data = sample(random_world(7, horizon=150, distance=0.2), 1000)
    assert reasons(data, gamma=0.5) == []
    assert run(data, ["snpdis"])["snpdis"].reliability != "ok"


def test_the_resamples_have_their_say():
    even = bandit(np.linspace(0, 1, 100))
    assert reasons(even, ci="bootstrap", n_bootstrap_samples=50) == ["few_resamples"]
    sparse = bandit(np.linspace(0, 1, 100), 50.0 * (np.arange(100) < 2), 0.02)
    assert {"empty_resamples", "collapsed_weights"} <= set(reasons(sparse, ci="bootstrap"))


def test_a_return_outside_the_stated_range_is_reported():
    assert reasons(bandit(np.linspace(0, 1, 99)), return_range=(0, 0.9)) == [
        "return_range_exceeded"
    ]


def test_estimators_that_pass_alone_but_disagree_both_say_so():
    """pscore is wrong in a way that leaves the mean weight at 1; only the model is right."""
    rng = np.random.default_rng(8)
    action = (np.arange(4000) % 4 == 0).astype(int)
    data = {
        "step_per_trajectory": 1,
        "action": action,
        "reward": action + rng.normal(0, 0.3, 4000),
        "pscore": np.full(4000, 0.5),
        "evaluation_policy_action_dist": np.full((4000, 2), 0.5),
        Q: np.tile([0.0, 1.0], (4000, 1)),
    }
    result = run(data, ["snpdis", "sndr"])
    assert [row.reasons for row in result.estimates] == [["unbalanced_weights"]] * 2
    assert result.recommended == "sndr"


def test_weights_of_steps_and_of_episodes_that_disagree_both_say_so():
    """The second action depends on the first reward, and its pscore does not say so."""
    rng = np.random.default_rng(8)
    first = rng.integers(2, size=4000)
    second = rng.random(4000) < 0.2 + 0.6 * first
    data = {
        "step_per_trajectory": 2,
        "reward": np.column_stack([first, 0 * first]).ravel(),
        "pscore": np.full(8000, 0.5),
        "evaluation_policy_pscore": np.column_stack([0.5 + 0 * first, second]).ravel(),
    }
    result = run(data, ["snpdis", "sntis"])
    assert [row.reasons for row in result.estimates] == [["estimators_disagree"]] * 2
    assert result.diagnostics.disagreement > 10


def test_weights_alone_earn_each_of_their_codes():
    rng = np.random.default_rng(9)
    even, reward = rng.normal(-0.125, 0.5, 2000), rng.random(2000)

    def of(logs, reward=reward):
        return reasons(bandit(reward, np.exp(logs), 1e-10))

    assert of(even) == []
    assert of(even + 1) == ["invalid_weights"]
    assert of(np.append(even[1:], 20))[0] == "dominant_episode"
    assert "no_overlap" in of(np.full(2000, -np.inf))
    assert of(even, np.zeros(2000)) == ["no_variation"]


def test_a_code_has_one_severity_and_a_misspelt_measurement_fails():
    assert len({(rule.code, rule.severity) for rule in RULES}) == len(REASONS)
    severities = [rule.severity for rule in RULES]
    assert severities == sorted(severities, key=lambda severity: severity != "unreliable")
    with pytest.raises(KeyError):
        judge({"unit": 3})


def test_the_manual_lists_every_code():
    page = (Path(__file__).parents[2] / "docs/reference/reliability.md").read_text(encoding="utf-8")
    assert [code for code in REASONS if f"`{code}`" not in page] == []
