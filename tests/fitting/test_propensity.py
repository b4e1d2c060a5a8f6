"""The fitted logging policy."""

import numpy as np
import pytest

from benchmarks.worlds.continuous import Dose, Drift
from estimators import DataError, FitOptions, estimate, make_log
from tests.support.fitting import fit, rms, without
from tests.support.worlds import random_world


def refit(data):
    """The error in the log of each probability, and the report."""
    policy, (report,) = fit(without(data, "pscore"), set(), pscore=True)
    assert report.field == "pscore"
    return np.log(policy.log.pscore / data["pscore"]), report


@pytest.mark.parametrize(
    ("world", "settings", "method"),
    [
        (random_world(0), {"exact": False}, "tabular"),
        (Drift(0, horizon=10), {}, "logistic"),
        (Dose(0, 0.6, horizon=10), {}, "gaussian_mixture"),
    ],
)
def test_probabilities_approach_the_true_ones_and_are_calibrated(world, settings, method):
    error, report = refit(world.sample(np.random.default_rng(0), 1500, **settings))
    assert rms(error) < 0.08
    assert np.exp(-error).mean() == pytest.approx(1, abs=0.01)
    assert report.method == method
    assert report.score < report.baseline_score


def two_actions(chance, length, **state):
    action = (np.random.default_rng(1).random(len(chance)) < chance).astype(int)
    return state | {
        "step_per_trajectory": length,
        "action": action,
        "reward": action,
        "pscore": np.where(action, chance, 1 - chance),
        "evaluation_policy_action": np.ones_like(action),
    }


def test_a_policy_that_changes_with_the_step_is_followed():
    chance = np.tile([0.2, 0.5, 0.9], 3000)
    assert rms(refit(two_actions(chance, 3, state=np.zeros(9000, dtype=int)))[0]) < 0.05


def test_a_policy_of_rules_is_fitted_by_trees():
    x = np.random.default_rng(0).standard_normal((6000, 5))
    error, report = refit(two_actions(np.where(abs(x[:, 0]) < 0.5, 0.9, 0.2), 1, state_features=x))
    assert report.method == "boosting"
    assert rms(error) < 0.2


def test_more_actions_than_classes_go_by_their_frequencies():
    rng = np.random.default_rng(0)
    data = {
        "step_per_trajectory": 1,
        "state_features": rng.standard_normal((9000, 1)),
        "action": rng.integers(150, size=9000),
        "reward": np.ones(9000),
        "pscore": np.full(9000, 1 / 150),
        "evaluation_policy_pscore": np.full(9000, 1 / 150),
    }
    assert rms(refit(data)[0]) < 0.2


def test_a_fitted_density_serves_a_deterministic_target():
    world = Dose(0, 0, horizon=5)
    log = make_log(**without(world.sample(np.random.default_rng(0), 600), "pscore"))
    options = FitOptions(pscore=True, value_method="ridge")
    row = estimate(log, ["sm_sndr"], ci="ttest", random_state=0, fit=options)["sm_sndr"]
    assert abs(row.value - world.value) < 3 * row.std_error


def test_only_the_option_brings_a_fitted_policy():
    world = random_world(1)
    data = without(world.sample(np.random.default_rng(0), 1000, exact=False), "pscore")
    with pytest.raises(DataError, match="pscore"):
        estimate(make_log(**data), ["sm_sndr"])
    options = FitOptions(pscore=True)
    result = estimate(make_log(**data), ["sm_sndr"], ci="ttest", random_state=0, fit=options)
    assert abs(result["sm_sndr"].value - world.value) < 3 * result["sm_sndr"].std_error
