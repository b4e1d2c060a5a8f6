"""What holds for every model: seeds, folds, progress, refusals, and finite results on any log."""

import json
import subprocess
import sys
from dataclasses import asdict, fields

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from threadpoolctl import threadpool_limits

from app.analyses.fit import Fit
from benchmarks.worlds.continuous import Dose, Drift
from estimators import DataError, FitOptions, Runner, make_log
from estimators.core.cdf.support import Support
from estimators.data.design import Design
from estimators.data.episodes import Episodes
from estimators.data.policy import Values
from estimators.nuisance.checks import fit_cost
from estimators.nuisance.crossfit import Fitted, crossfit, fold_by_fold
from estimators.nuisance.folds import Folds
from estimators.nuisance.return_model import fit_model
from estimators.nuisance.values.task import ValueTask
from tests.support.fitting import VALUES, WEIGHTS, fit, one_hot, without
from tests.support.server import ROOT
from tests.support.worlds import as_json, random_world

TABULAR = random_world(0, ending=0.1).sample(np.random.default_rng(0), 200, exact=False)
FEATURES = Drift(0, horizon=4).sample(np.random.default_rng(0), 150)
CONTINUOUS = Dose(0, 0.5, horizon=4).sample(np.random.default_rng(0), 50)
MODELS = pytest.mark.parametrize(
    ("data", "options"),
    [(TABULAR, {}), (FEATURES, {"value_method": "boosting", "folds": 2})],
    ids=["tables", "features"],
)


@MODELS
def test_a_seed_gives_one_answer_whatever_else_is_fitted_and_on_any_threads(data, options):
    together, _ = fit(data, pscore=True, **options)
    assert {fit.field for fit in together.fits} == VALUES | WEIGHTS | {"pscore"}
    for threads, field in enumerate(sorted(VALUES | WEIGHTS), 1):
        with threadpool_limits(threads):
            alone, _ = fit(data, {field}, pscore=True, runner=Runner(threads=threads), **options)
        np.testing.assert_array_equal(
            getattr(alone.nuisances, field), getattr(together.nuisances, field)
        )
    other, _ = fit(data, seed=1, pscore=True, **options)
    assert not np.array_equal(
        other.nuisances.state_value_prediction, together.nuisances.state_value_prediction
    )


@pytest.mark.parametrize(
    ("form", "features", "leak"),
    [(dict, "linear", 1e-7), (one_hot, "linear", 1e-7), (one_hot, "kernel", 0.002)],
)
def test_an_episode_is_predicted_without_its_own_rewards(form, features, leak):
    """The nudge is too small to move a chosen penalty. All folds share the kernel's metric."""
    nudge = 1e-4 * (np.arange(len(TABULAR["reward"])) == 0)
    before, after = (
        fit(form(TABULAR | {"reward": reward}), VALUES, features=features)[0]
        for reward in (TABULAR["reward"], TABULAR["reward"] + nudge)
    )
    fold = before.log.design.folds(5, 0)[before.log.episodes.index]
    moved = (
        abs(
            after.nuisances.logged_action_value_prediction
            - before.nuisances.logged_action_value_prediction
        )
        / 1e-4
    )
    assert moved[fold == fold[0]].max() < leak < 0.01 < moved[fold != fold[0]].max()


def test_folds_are_even_and_part_the_longest_episodes():
    lengths = np.array([1] * 20 + [9, 8])
    for seed in range(10):
        fold = Design(Episodes(lengths)).folds(5, seed)
        assert sorted(np.bincount(fold)) == [4, 4, 4, 5, 5]
        assert fold[-1] != fold[-2]


@MODELS
def test_progress_rises_to_one_and_can_cancel(data, options):
    seen = []
    fit(data, pscore=True, runner=Runner(seen.append), **options)
    assert seen[-1] == 1
    assert np.diff([0, *seen]).min() > -1e-12
    assert np.diff([0, *seen]).max() < 0.3

    def cancel(done):
        if done > 0.3:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        fit(data, runner=Runner(cancel), **options)


@pytest.mark.parametrize("form", [dict, one_hot])
def test_a_time_limit_is_not_learned_as_an_ending(form):
    data = random_world(1, n_states=2, horizon=30).sample(np.random.default_rng(0), 50, exact=False)
    policy, _ = fit(form(data | {"reward": np.ones(1500)}))
    np.testing.assert_allclose(
        policy.nuisances.state_value_prediction, 30 - policy.log.episodes.step, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("data", "wanted", "options", "field"),
    [
        (without(TABULAR, "state"), VALUES, {}, "state"),
        (without(TABULAR, "state"), set(), {"pscore": True}, "state"),
        (TABULAR, VALUES, {"value_method": "ridge"}, "state_features"),
        (TABULAR, WEIGHTS, {"weight_method": "mwl"}, "state_features"),
        (FEATURES, WEIGHTS, {"weight_method": "tabular"}, "state"),
        (without(TABULAR, "pscore"), WEIGHTS, {}, "pscore"),
        (without(CONTINUOUS, "pscore"), VALUES, {}, "pscore"),
        (CONTINUOUS | {"action": np.ones((200, 1))}, set(), {"pscore": True}, "action"),
        (FEATURES | {"step_per_trajectory": 600}, VALUES, {}, "state_features"),
    ],
)
def test_a_refusal_names_the_field(data, wanted, options, field):
    with pytest.raises(DataError) as raised:
        fit(data, wanted, **options)
    assert raised.value.field == field


def odd_log(rng):
    """A small log with any mix of forms, and with values from the edges of what is allowed."""
    lengths = rng.integers(1, rng.choice([2, 4, 40]), rng.choice([2, 3, 6, 40]))
    size, actions = lengths.sum(), rng.choice([1, 2, 7])
    data = {
        "trajectory_length": lengths,
        "reward": rng.standard_normal(size) * rng.choice([0, 1e-200, 1, 1e90]),
        "pscore": rng.choice([1e-30, 0.01, 0.5, 1], size)
        if rng.random() < 0.7
        else np.full(size, 1e-9),
    }
    if rng.random() < 0.5:
        data["state"] = rng.integers(rng.choice([1, 3, 1000]), size=size)
    else:
        width = rng.choice([1, 3])
        data["state_features"] = rng.integers(3, size=(size, width)) * rng.choice(
            [0, 1, 1e90], width
        )
    continuous = rng.random() < 0.3
    draw = (
        (lambda: rng.random((size, 2)))
        if continuous
        else (lambda: rng.integers(actions, size=size))
    )
    targets = [
        {
            "evaluation_policy_pscore": rng.random(size)
            * (rng.random(size) < rng.choice([0, 0.5, 1]))
        },
        {"evaluation_policy_action": draw()},
        {"evaluation_policy_action_dist": rng.dirichlet(np.ones(actions), size)},
    ]
    kind = "continuous" if continuous else "discrete"
    return data | {"action": draw(), "action_type": kind} | targets[rng.integers(3 - continuous)]


def odd_design(rng, lengths):
    """Two or three clusters, a giant one or many, and sample weights of any allowed size."""
    n = len(lengths)
    cluster = rng.choice(
        [
            rng.integers(2, size=n),
            rng.integers(3, size=n),
            np.zeros(n, int),
            rng.integers(n, size=n),
        ]
    )
    weight = rng.choice(rng.choice([[1, 1, 1], [0, 1, 10], [1e-15, 1, 1e15]]), n)
    cluster[:2], weight[:2] = (0, 1), np.where(weight[:2], weight[:2], 1)
    return {"cluster_id": np.repeat(cluster, lengths), "sample_weight": np.repeat(weight, lengths)}


def check_odd_log(seed, designed):
    rng = np.random.default_rng(seed)
    data = odd_log(rng)
    if designed:
        data |= odd_design(rng, data["trajectory_length"])
    tabular = "state" in data
    options = FitOptions(
        weight_method="auto" if tabular else rng.choice(["mwl", "alm"]),
        weight_penalty=rng.choice([None, None, 0, 1e-300, 1e9]),
        pool_steps=rng.choice([None, True, False]),
        folds=int(rng.choice([2, 5])),
        pscore=bool(rng.random() < 0.3),
    )
    bandwidth = np.full(2, rng.choice([1e-3, 1.0]))
    try:
        policy, reports = fit(data, gamma=0.99, bandwidth=bandwidth, **asdict(options))
    except DataError:
        assert options.pscore
        assert data["action_type"] == "continuous"
        return
    for field in (*VALUES, *WEIGHTS, "logged_action_value_prediction"):
        assert np.isfinite(getattr(policy.nuisances, field)).all()
    assert np.isfinite(policy.log.pscore).all()
    assert policy.nuisances.state_marginal_importance_weight.min() >= 0 < policy.log.pscore.min()
    log, logs = policy.log, policy.log.episodes.sum(policy.log_ratio)
    if logs.max() > -np.inf:
        logs += np.log(log.design.weight)
        model, report = fit_model(policy, Support.of_log(log, 1), logs, options, 0, Runner())
        assert all(np.isfinite(matrix.data).all() for matrix in (model.target, *model.chain))
        reports.append(report)
    json.dumps([asdict(report) for report in reports], allow_nan=False)


@pytest.mark.parametrize("designed", [False, True])
@pytest.mark.parametrize("seed", range(80))
def test_any_small_log_gives_finite_fields_and_no_warning(seed, designed):
    check_odd_log(seed, designed)


def test_predicted_time_follows_the_steps_and_not_the_longest_episode():
    def seconds(lengths):
        zeros, ones = np.zeros(sum(lengths), dtype=int), np.ones(sum(lengths))
        columns = {"state": zeros, "reward": ones, "pscore": ones, "evaluation_policy_pscore": ones}
        log = make_log(trajectory_length=np.array(lengths), **columns)
        return fit_cost(log, VALUES | WEIGHTS, FitOptions()).seconds

    assert seconds([10_000] + [1] * 10_000) <= seconds([2] * 10_000)


def test_importing_the_package_loads_no_model_library():
    code = "import sys, estimators; sys.exit(bool({'scipy', 'sklearn'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_fits_on_ids_load_no_scikit_learn():
    code = """
import sys, numpy as np
from estimators import FitOptions, estimate, estimate_distributions, make_log
from tests.support.worlds import random_world
log = make_log(**random_world(0).sample(np.random.default_rng(0), 50, exact=False))
assert len(estimate(log, ["sm_sndr"], ci=None, fit=FitOptions(pscore=True)).fitted) > 2
assert estimate_distributions(log, ["cdf_dm"], ci=None).fitted
sys.exit("sklearn" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


def test_a_plain_regressor_is_a_learner_in_a_few_lines():
    def learn(task, runner):
        x, y = task.folds.features, task.reward

        def fit_predict(split, stage):
            model = KNeighborsRegressor(1).fit(x[split.training], y[split.training])
            return model.predict(x[split.held_out])

        q = fold_by_fold(fit_predict, task.steps.fold, runner)
        return Fitted(Values(q, q), "nearest", "")

    reward = FEATURES["state_features"][:, 0]
    data = FEATURES | {"step_per_trajectory": 1, "reward": reward}
    task = ValueTask(Folds(make_log(**data).target, FitOptions(), 0), gamma=1)
    _, report = crossfit(learn, task, Runner())
    assert (report.field, report.method, report.folds) == (*VALUES, "nearest", 5)
    # A row that was learned from would be its own neighbour, with no error.
    assert 0.05 < report.score / report.baseline_score < 0.4


def test_the_request_object_mirrors_the_options():
    assert set(Fit.model_fields) == {field.name for field in fields(FitOptions)}
    assert Fit().options() == FitOptions()


def test_the_service_fits_and_reports(http):
    body = {"data": as_json(FEATURES), "estimators": ["sm_sndr"], "random_state": 0}
    reply = http.post("/v1/estimates", json=body | {"fit": {"weight_method": "mwl", "folds": 3}})
    assert reply.status_code == 200, reply.text
    report = reply.json()["fitted"][-1]
    assert (report["method"], report["folds"]) == ("mwl", 3)
    refused = http.post("/v1/estimates", json=body | {"fit": {"value_method": "tabular"}})
    assert refused.status_code == 422
    assert "state" in refused.text
