"""The fitted model is of the target's return, and a supplied one is checked."""

import numpy as np
import pytest

from estimators import DataError, FitOptions, Runner, estimate_distributions, make_log
from estimators.core.cdf.curve import place
from estimators.core.cdf.support import Support
from estimators.core.schemes import make_weights
from estimators.nuisance.return_model import fit_model
from tests.support import return_worlds
from tests.support.returns import column, exact_model, laws, tied_world

WORLD = tied_world()


def run(data, names=None, **settings):
    return estimate_distributions(
        make_log(**data), names, random_state=0, **{"ci": None} | settings
    )


@pytest.mark.parametrize("form", ["distribution", "pscore", "features"])
def test_the_fit_is_of_the_targets_return_not_the_loggers(form):
    data, truth = WORLD.census(exact=False), return_worlds.tied().truth
    if form == "pscore":
        dist = data.pop("evaluation_policy_action_dist")
        data["evaluation_policy_pscore"] = dist[np.arange(len(dist)), data.pop("action")]
    elif form == "features":
        data["state_features"] = data.pop("state") * 1000.0
    logger = laws(WORLD.with_target(WORLD.logger))[0]
    assert np.abs(logger.cdf - truth.cdf).max() > 0.15
    assert truth.distance(run(data, ["cdf_dm"], gamma=0.9)["cdf_dm"]) < 0.015


@pytest.mark.parametrize("name", ["features", "doses"])
def test_features_are_learned_from(name):
    world = getattr(return_worlds, name)()
    result = run(world.sample(np.random.default_rng(0), 4000))
    (fit,) = result.fitted
    assert (fit.method, result.recommended) == ("tree", "cdf_sntdr")
    assert fit.score < 0.6 * fit.baseline_score
    assert max(world.truth.distance(result[name]) for name in ("cdf_dm", "cdf_sntdr")) < 0.03


def test_a_deterministic_dose_is_fitted_through_its_kernel():
    rng = np.random.default_rng(0)
    x, action = rng.integers(2, size=6000), rng.uniform(-1, 2, 6000)
    data = {"step_per_trajectory": 1, "action_type": "continuous", "action": action, "state": x}
    data |= {"pscore": np.full(6000, 1 / 3), "evaluation_policy_action": x * 1.0}
    data["reward"] = np.where(np.abs(action - x) < 0.3, 1 + x, -5)
    result = run(data, kernel="epanechnikov", bandwidth=0.25, levels=[0.25, 0.75])
    assert result.bandwidth == [0.25]
    for name in ("cdf_dm", "cdf_sntis", "cdf_sntdr"):
        assert [row.quantile for row in result[name].risk] == [1, 2]
        assert "smoothed_actions" in result[name].reasons


def test_a_cell_with_its_own_certain_return_borrows_nothing():
    rng = np.random.default_rng(0)
    state, action = rng.integers(3, size=600), rng.integers(2, size=600)
    data = {"step_per_trajectory": 1, "state": state, "action": action}
    data |= {"reward": 2 * state + action, "pscore": np.full(600, 0.5)}
    answer = run(data | {"evaluation_policy_action_dist": np.tile([0.1, 0.9], (600, 1))})["cdf_dm"]
    expected = np.outer(np.bincount(state) / 600, [0.1, 0.9]).cumsum()
    assert column(answer, "probability") == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("name", ["noisy", "features"])
def test_each_episodes_model_is_a_distribution_over_other_folds_returns(name):
    log = make_log(**getattr(return_worlds, name)().sample(np.random.default_rng(0), 150))
    support, log_weights = Support.of_log(log, 1), log.episodes.sum(log.target.log_ratio)
    model, _ = fit_model(log.target, support, log_weights, FitOptions(), 3, Runner())
    by_unit = place(support, model, make_weights(log.target, "trajectory")).model
    masses = by_unit.target.toarray()[:, log.design.unit]
    for matrix in by_unit.chain:
        masses = matrix @ masses
    masses = masses[support.places]
    fold = log.design.folds(5, 3)
    assert masses.min() >= 0
    assert masses.sum(axis=0) == pytest.approx(1)
    assert not masses[fold[:, None] == fold].any()


def test_the_direct_methods_interval_holds_the_error_of_fitting():
    # With one first state, resampling the first states alone would give no width at all.
    world = return_worlds.losses()
    result = run(
        world.sample(np.random.default_rng(0), 500), ci="bootstrap", n_bootstrap_samples=500
    )
    direct, corrected = (
        result[n].mean_upper - result[n].mean_lower for n in ("cdf_dm", "cdf_sntdr")
    )
    assert 0.2 < corrected <= direct < 1.3 * corrected


def test_a_supplied_model_is_never_called_ok_and_a_wrong_one_is_caught():
    data = WORLD.census(exact=False)
    for world, reasons in [
        (WORLD, ["unconfirmed_model"]),
        (WORLD.with_target(WORLD.target[:, ::-1]), ["contradicted_model"]),
    ]:
        answer = run(data, ["cdf_dm"], gamma=0.9, return_model=exact_model(world))["cdf_dm"]
        assert (answer.model, answer.reasons) == ("supplied", reasons)


NAMED = {
    "step_per_trajectory": 1,
    "state": ["old", "young", "young"],
    "action": ["wait", "treat", "wait"],
    "evaluation_policy_action": ["treat", "treat", "treat"],
    "reward": [0, 4, 0],
    "pscore": [0.5] * 3,
}
MODEL = {
    "state": ["young", "old", "old", "unseen"],
    "action": ["treat"] * 4,
    "value": [4, -2, 4, 99],
    "probability": [1, 0.5, 0.5, 1],
}


def test_a_model_is_looked_up_by_name_and_needs_only_what_the_target_does():
    answer = run(NAMED, ["cdf_dm"], return_model=MODEL)["cdf_dm"]
    assert column(answer, "return").tolist() == [-2, 0, 4]
    assert column(answer, "probability") == pytest.approx([1 / 6, 1 / 6, 1])


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"probability": [1, 0.5, 0.4, 1]}, "return_model.probability", "sums to 0.9"),
        ({"probability": [1, -0.5, 1.5, 1]}, "return_model.probability", "not a probability"),
        ({"value": [4, np.nan, 4, 9]}, "return_model.value", "not a finite"),
        ({"value": [4]}, "return_model.value", "has 1 rows"),
        ({"value": None}, "return_model.value", "is required"),
        ({"values": [4]}, "return_model.values", "Did you mean 'value'"),
        ({"state": ["young", "x", "x", "y"]}, "return_model", "state 'old' and action 'treat'"),
        ({"state": [1, 2, 3, 4]}, "return_model", "no rows for state 'old'"),
    ],
)
def test_a_faulty_model_is_refused(change, field, words):
    with pytest.raises(DataError, match=words) as caught:
        run(NAMED, return_model=MODEL | change)
    assert caught.value.field == field


def test_the_upper_tail_is_that_of_the_cdf_that_is_listed():
    log = make_log(**return_worlds.features().sample(np.random.default_rng(0), 200))
    asked = {"direction": "lower", "levels": [0.2, 1], "ci": None, "random_state": 0}
    answer = estimate_distributions(log, ["cdf_dm"], **asked)["cdf_dm"]
    top = column(answer, "return")[column(answer, "probability").searchsorted(0.8)]
    assert (answer.risk[0].quantile, answer.risk[1].cvar) == pytest.approx((top, answer.mean))
