"""Bounds under a hidden confounder, against a linear program and against the truth."""

import numpy as np
import pytest
from scipy.optimize import linprog

from estimators import DataError, FitOptions, compare, estimate, estimate_distributions, make_log
from tests.support import hard_logs
from tests.support.contests import split
from tests.support.worlds import as_json, random_world


def by_linear_program(reward, least, most):
    """The extremes of Σ w r / Σ w, in Charnes and Cooper's form: the last variable is 1 / Σ w."""
    n = len(reward)
    bounds = np.block([[np.eye(n), -most[:, None]], [-np.eye(n), least[:, None]]])
    total = [[*np.ones(n), 0]]
    return [
        s * linprog(s * np.append(reward, 0), bounds, np.zeros(2 * n), total, [1]).fun
        for s in (1, -1)
    ]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("strength", [1.2, 5])
def test_one_step_matches_a_linear_program(seed, strength):
    rng = np.random.default_rng(seed)
    reward, sample = rng.standard_normal(80).round(seed % 3), rng.integers(1, 2 + seed % 2, 80)
    pscore, chance = rng.uniform(0.05, 1, 80), rng.random(80) * (rng.random(80) < 0.8)
    fields = {"reward": reward, "pscore": pscore, "evaluation_policy_pscore": chance}
    log = make_log(step_per_trajectory=1, sample_weight=sample, **fields)
    least, most = (sample * chance * (1 + k * (1 / pscore - 1)) for k in (1 / strength, strength))
    lower, upper = by_linear_program(reward, least, most)
    row = estimate(log, ["snpdis"], ci=None, confounding=strength)["snpdis"]
    assert (row.lower, row.upper) == pytest.approx((lower, upper), abs=1e-7)
    row = estimate(log, ["snpdis"], confounding=strength)["snpdis"]
    assert row.lower < lower < upper < row.upper


@pytest.mark.parametrize(("name", "ci"), [("snpdis", "auto"), ("sndr", "auto"), ("tis", "ttest")])
def test_the_bounds_hold_the_truth_at_the_true_strength_and_not_without(name, ci):
    def coverage(strength, n_logs):
        rng, held = np.random.default_rng(0), 0
        for seed in range(n_logs):
            data, truth, _ = hard_logs.confounded(rng, 1500, strength=2)
            options = {"ci": ci, "random_state": seed, "confounding": strength}
            row = estimate(make_log(**data), [name], **options)[name]
            held += row.lower <= truth <= row.upper
        return held / n_logs

    assert coverage(1, 30) < 0.1 < 0.95 <= coverage(2, 200)


def test_over_several_steps_they_hold_every_logger_that_is_near_enough():
    world, rng = random_world(0, n_actions=2, horizon=3), np.random.default_rng(0)
    data = world.sample(rng, 3000)
    row = estimate(make_log(**data), ["sntis"], ci=None, confounding=1.5)["sntis"]
    for factor in (
        np.where(data["reward"] > 0.5, 1.5, 1 / 1.5),
        np.where(data["reward"] > 0.5, 1 / 1.5, 1.5),
    ):
        pscore = 1 / (1 + factor * (1 / data["pscore"] - 1))
        value = estimate(make_log(**data | {"pscore": pscore}), ["sntis"], ci=None)["sntis"].value
        assert row.lower < value < row.upper
        assert abs(value - row.value) > 0.5 * (row.upper - row.lower) / 2


@pytest.mark.parametrize("action", [0, 1])
def test_the_tipping_point_is_the_least_strength_that_undoes_a_decision(action):
    data, *_ = hard_logs.confounded(np.random.default_rng(1))
    del data["pscore"], data["evaluation_policy_pscore"]
    given = split({"fixed": data | {"evaluation_policy_action": np.full(4000, action)}})
    options = {"fit": FitOptions(pscore=True), "n_bootstrap_samples": 200, "random_state": 0}
    row = compare(*given, **options)["fixed"]
    assert row.decision == ("worse", "better")[action]
    assert 1.3 < row.tipping_point < 2.2
    under, over = (
        compare(*given, confounding=k * row.tipping_point, **options)["fixed"]
        for k in (0.999, 1.001)
    )
    assert (under.decision, over.decision, over.tipping_point) == (row.decision, "undecided", None)


def test_no_interval_still_decides_nothing_and_a_recorded_pscore_has_no_tipping_point():
    given = split({"new": hard_logs.confounded(np.random.default_rng(1))[0]})
    assert compare(*given, ci=None, confounding=1.01)["new"].undecided_because == "no_interval"
    row = compare(*given, n_bootstrap_samples=200)["new"]
    assert (row.decision, row.tipping_point) == ("better", None)


def test_what_cannot_allow_for_it_claims_nothing():
    data, *_ = hard_logs.confounded(np.random.default_rng(1))
    row = compare(*split({"new": data}), confounding=2, rank_by="cvar", n_bootstrap_samples=50)[
        "new"
    ]
    assert (row.risk_lower, row.risk_upper) == (None, None)
    with pytest.raises(DataError, match="confounding"):
        estimate_distributions(make_log(**data), confounding=2)


@pytest.mark.parametrize("route", ["estimates", "improvements"])
def test_it_is_a_setting_of_the_routes(http, route):
    body = {"data": as_json(hard_logs.confounded(np.random.default_rng(1))[0]), "random_state": 0}
    plain, doubted, refused = (
        http.post(f"/v1/{route}", json=body | {"confounding": g}).json() for g in (1, 2, 0.5)
    )
    plain, doubted = (result.get("estimates", [result])[0] for result in (plain, doubted))
    assert doubted["lower"] < plain["lower"] < plain["upper"] < doubted["upper"]
    assert (refused["status"], refused["field"]) == (422, "confounding")


def test_the_bounds_hold_the_value_where_the_weights_are_thin():
    world = random_world(0, horizon=30, distance=0.6)
    log = make_log(**world.sample(np.random.default_rng(0), 200))
    for row in estimate(log, ci=None, confounding=1.05).estimates:
        assert row.lower <= row.value <= row.upper
