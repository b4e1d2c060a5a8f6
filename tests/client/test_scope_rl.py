"""The two SCOPE-RL-style functions. The expected values are scope-rl 0.2.1's, on these arrays."""

import numpy as np
import pytest

from ope_client import (
    InputError,
    ReliabilityWarning,
    UndefinedEstimateError,
    estimate_interval,
    estimate_policy_value,
)

pytestmark = pytest.mark.filterwarnings("ignore::ope_client.ReliabilityWarning")

Q = "state_action_value_prediction"
DIST = "evaluation_policy_action_dist"
INITIAL = "initial_state_value_prediction"
RHO = "state_action_marginal_importance_weight"
SHARED = {
    "step_per_trajectory": 2,
    "reward": np.array([1.0, 0, 0, 2, 3, 1]),
    Q: np.array([[1.5, 1], [0.5, 0.1], [1.5, 1], [1.8, 0.2], [2, 2.5], [0.3, 0.9]]),
    INITIAL: np.array([1.0, 2, 4]),
    RHO: np.array([1.2, 0.8, 0.5, 1.5, 1.3, 0.7]),
}
DISCRETE = SHARED | {
    "action": np.array([0, 1, 1, 0, 1, 1]),
    "pscore": np.array([0.5, 0.5, 0.4, 0.6, 0.5, 0.25]),
    DIST: np.array([[0.8, 0.2], [0.5, 0.5], [0.8, 0.2], [0.75, 0.25], [0.3, 0.7], [0.6, 0.4]]),
}
CONTINUOUS = SHARED | {
    "action": np.array([[0.1], [-0.4], [0.9], [0.3], [-1.0], [0.0]]),
    "pscore": np.array([[0.4], [0.35], [0.25], [0.38], [0.24], [0.4]]),
    "evaluation_policy_action": np.full((6, 1), 0.2),
}
LOGS = {"discrete": DISCRETE, "continuous": CONTINUOUS}
WEIGHTED = ("step_per_trajectory", "action", "reward", "pscore", DIST, "evaluation_policy_action")
# The arguments that each of its estimators requires.
REQUIRED = {
    "dm": ("step_per_trajectory", DIST, Q),
    "sm_dm": (INITIAL,),
    **dict.fromkeys(("tis", "pdis", "sntis", "snpdis"), WEIGHTED),
    **dict.fromkeys(("dr", "sndr"), (*WEIGHTED, Q)),
    "drl": ("step_per_trajectory", "reward", RHO, DIST, Q),
    "sam_is": (*WEIGHTED, RHO),
}
THEIRS = {
    "discrete": {
        "dm": 1.71666666667,
        "sm_dm": 2.33333333333,
        "tis": 3.93666666667,
        "pdis": 3.09666666667,
        "sntis": 2.64501679713,
        "snpdis": 2.43877779536,
        "dr": 2.225,
        "sndr": 2.14071017967,
        "drl": 2.25066666667,
        "sam_is": 3.04333333333,
    },
    "continuous": {
        "dm": 1.5,
        "sm_dm": 2.33333333333,
        "tis": 2.23941676852,
        "pdis": 2.27339020011,
        "sntis": 2.20955566669,
        "snpdis": 2.23940312813,
        "dr": 1.45295506644,
        "sndr": 1.45410154171,
        "drl": 2.07666666667,
        "sam_is": 1.91173592615,
    },
}


@pytest.mark.parametrize("kind", LOGS)
@pytest.mark.parametrize("estimator", REQUIRED)
def test_values_are_theirs_from_the_least_arguments_and_from_all(ope, kind, estimator):
    log = LOGS[kind]
    names = {*REQUIRED[estimator], "action"} if kind == "discrete" else REQUIRED[estimator]
    least = {name: log[name] for name in names if name in log}
    others = {"state": np.ones((6, 3)), "done": np.zeros(6), "dataset_id": 0, "bandwidth": 1.0}
    everything = {DIST: None, "evaluation_policy_action": None} | log | others
    for arrays in (least, everything):
        value = estimate_policy_value(estimator, client=ope, n_step_pdis=1, **arrays)
        assert type(value) is float
        assert value == pytest.approx(THEIRS[kind][estimator], rel=1e-9)


def test_an_interval_has_their_keys_and_the_services_numbers(ope):
    interval = estimate_interval("pdis", client=ope, random_state=1, **DISCRETE)
    row = ope.estimate(DISCRETE, estimators=["pdis"], ci="bootstrap", random_state=1)["pdis"]
    assert interval == {
        "mean": row.mean,
        "95.0% CI (lower)": row.lower,
        "95.0% CI (upper)": row.upper,
    }
    interval = estimate_interval("sm_dm", client=ope, ci="ttest", alpha=0.1, **{INITIAL: [1, 2, 3]})
    half = 2.919985580 / np.sqrt(3)
    expected = {"mean": 2, "90.0% CI (lower)": 2 - half, "90.0% CI (upper)": 2 + half}
    assert interval == pytest.approx(expected)


def test_the_default_client_follows_the_environment(server, monkeypatch):
    monkeypatch.setenv("OPE_URL", server.url)
    assert estimate_policy_value("tis", **DISCRETE) == pytest.approx(THEIRS["discrete"]["tis"])


def test_a_bare_number_that_is_unreliable_comes_with_a_warning(ope):
    pscore = np.full(1000, 0.5)
    pscore[7] = 1e-6
    log = {"reward": np.arange(1000.0), "pscore": pscore, "action": np.zeros(1000, int)}
    with pytest.warns(ReliabilityWarning, match="pdis is unreliable") as caught:
        estimate_policy_value(
            "pdis", client=ope, step_per_trajectory=1, **log, **{DIST: np.full((1000, 2), 0.5)}
        )
    assert caught[0].filename == __file__


def test_an_undefined_value_is_an_error(ope):
    never = {DIST: np.eye(2)[1 - DISCRETE["action"]]}
    with pytest.raises(UndefinedEstimateError, match="no_overlap"):
        estimate_policy_value("sntis", client=ope, **DISCRETE | never)


@pytest.mark.parametrize(
    ("estimator", "change", "message"),
    [
        ("pdis", {"gama": 0.9}, "Did you mean 'gamma'"),
        ("pdis", {"pscore": None}, "pscore"),
        ("dr", {"reward": None}, "reward"),
        ("dm", {DIST: None}, "evaluation_policy"),
        ("drl", {DIST: None}, "evaluation_policy"),
        ("drl", {"reward": None}, "reward"),
        ("pdis", {"action_scaler": object()}, "one width for each dimension"),
    ],
)
def test_nothing_that_a_value_depends_on_is_made_up_or_ignored(ope, estimator, change, message):
    with pytest.raises(InputError, match=message):
        estimate_policy_value(estimator, client=ope, **DISCRETE | change)
