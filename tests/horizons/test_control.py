"""The model of the process on features, where the two policies part ways."""

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from estimators import DataError, FitOptions, Runner, compare, estimate, make_log
from estimators.nuisance.process.neighbours import Neighbours
from tests.support.control import GAMMA, swing, swing_value, target
from tests.support.fitting import without

LOGGER, TARGET = 0.4, 0.02


@pytest.fixture(scope="module")
def data():
    return swing(np.random.default_rng(0), 150, LOGGER)


@pytest.fixture(scope="module")
def few():
    """Little more than simulation takes, where accuracy is not the point."""
    return swing(np.random.default_rng(0), 40, LOGGER)


@pytest.fixture(scope="module")
def of_few(few):
    return estimate(make_log(**few, **target(few, TARGET)), gamma=GAMMA, random_state=0)


def test_a_long_horizon_is_right_and_earns_ok(data):
    default = estimate(make_log(**data, **target(data, TARGET)), gamma=GAMMA, random_state=0)
    truth, row = swing_value(TARGET), default[default.recommended]
    gap = truth - swing_value(LOGGER)
    assert default["snpdis"].reliability == "unreliable"
    assert default.recommended == "sm_sndr"
    for each in (row, default["dm"]):
        assert each.value == pytest.approx(truth, abs=0.1 * gap)
        assert each.lower < truth < each.upper < each.lower + 0.6 * gap
    assert row.reliability == "ok"


def test_candidates_share_the_dynamics_but_nothing_else(few, of_few):
    """On one thread, and after another policy, a value is what it is alone."""
    policies = {"careless": target(few, 0.6), "careful": target(few, TARGET)}
    runner = Runner(threads=1)
    result = compare(make_log(**few), policies, gamma=GAMMA, random_state=0, runner=runner)
    assert of_few.fitted[0].method == "blend"
    assert result["careful"].value == of_few["sm_sndr"].value
    assert [row.decision for row in result.policies] == ["better", "worse"]


def test_a_row_does_not_depend_on_the_others_asked_for(few, of_few):
    log = make_log(**few, **target(few, TARGET))
    assert estimate(log, ["sndr"], gamma=GAMMA, random_state=0)["sndr"] == of_few["sndr"]


def test_a_target_known_only_by_its_ratios_is_not_taken_for_a_contradiction(data):
    own = target(data, 0.1)["evaluation_policy_action_dist"][
        np.arange(len(data["action"])), data["action"]
    ]
    log = make_log(**data, evaluation_policy_pscore=own)
    row = estimate(log, ["sm_sndr"], gamma=GAMMA, random_state=0)["sm_sndr"]
    assert row.lower < swing_value(0.1) < row.upper
    assert row.reliability == "ok"


def test_a_model_needs_no_pscore(few, of_few):
    log = make_log(**without(few, "pscore"), **target(few, TARGET))
    row = estimate(log, ["dm"], gamma=GAMMA, random_state=0)["dm"]
    assert row.value == pytest.approx(of_few["dm"].value, rel=0.01)
    assert "fitted_pscore" in row.reasons
    with pytest.raises(DataError, match="ask for the estimator dm"):
        estimate(log)


def test_episodes_cut_long_before_the_goal_cannot_say_when_it_comes():
    data = swing(np.random.default_rng(0), 160, LOGGER, limit=15)
    data["reward"] = data["state_features"][:, 0] ** 2
    result = estimate(make_log(**data, **target(data, TARGET)), gamma=GAMMA, horizon="infinite")
    assert "leaves_the_log" in result[result.recommended].reasons


@pytest.mark.parametrize("payoff", [lambda x: 3 + 0 * x, lambda x: 3 * x])
def test_a_final_payoff_is_not_pooled_away(payoff):
    data = swing(np.random.default_rng(0), 200, LOGGER, limit=12)
    data["reward"] += data["truncated"] * payoff(10 * data["state_features"][:, 0])
    log = make_log(**data, **target(data, LOGGER))
    result = estimate(log, ["sm_sndr"], random_state=0)
    assert result["sm_sndr"].value == pytest.approx(result.behavior_value, abs=0.2)
    assert "stationary" not in result.fitted[0].details


def test_rows_where_the_target_chooses_alike_share_a_leaf():
    rng = np.random.default_rng(0)
    x, rows = rng.standard_normal((30_000, 2)), np.arange(30_000)
    chances = np.where(x[:, :1] > 0, [0.4, 0.6], [0.9, 0.1])
    neighbours = Neighbours(x, chances, np.ones(30_000), rows, 2, rng)
    assert neighbours.tree.n_leaves == 2
    assert np.mean(chances[neighbours.draw(x, rng)] == chances) > 0.999


@pytest.mark.parametrize("regressor", [DecisionTreeRegressor(max_depth=6), KNeighborsRegressor()])
def test_any_regressor_can_learn_q(regressor):
    rng = np.random.default_rng(0)
    x, action = rng.uniform(-1, 1, (4000, 1)), rng.integers(2, size=4000)
    log = make_log(
        step_per_trajectory=1,
        state_features=x,
        action=action,
        reward=action * (x[:, 0] > 0.3),
        pscore=np.full(4000, 0.5),
        sample_weight=rng.uniform(1, 2, 4000),
        evaluation_policy_action=np.ones(4000, dtype=int),
    )
    own, plain = (
        estimate(log, ["dm"], fit=FitOptions(value_method=method), random_state=0)
        for method in (regressor, "ridge")
    )
    assert own.fitted[0].method == type(regressor).__name__
    assert own.fitted[0].score < 0.6 * plain.fitted[0].score
    assert own["dm"].value == pytest.approx(0.35, abs=0.03)
    assert not hasattr(regressor, "n_features_in_")
