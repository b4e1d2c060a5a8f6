"""On a log that is the whole distribution of episodes, an unbiased estimator is exact."""

import numpy as np
import pytest

from estimators import estimate, make_log
from tests.support.logs import GENERAL
from tests.support.worlds import small_world

WORLD = small_world()
CENSUS = WORLD.census()
MARGINALS = ["state_marginal_importance_weight", "state_action_marginal_importance_weight"]
ROBUST = [name for name, row in GENERAL.items() if row.model and row.weight and not row.transform]
ROBUST.remove("magic")


def values(data, k, names=None):
    result = estimate(make_log(**data), names, gamma=WORLD.gamma, n_step_pdis=k, ci=None)
    return {row.estimator: row.value for row in result.estimates}


def test_the_truth_is_the_target_weighted_sum_over_all_paths():
    total = 0.0
    for chance, path in WORLD.paths():
        ratio = np.prod([WORLD.target[step] / WORLD.logger[step] for step in path])
        total += chance * ratio * sum(0.9**t * WORLD.rewards[step] for t, step in enumerate(path))
    assert WORLD.value == pytest.approx(total, abs=1e-13)
    assert set(CENSUS["trajectory_length"]) == {1, 2, 3}


@pytest.mark.parametrize("k", [0, 1, 2, 9])
def test_all_17_are_exact(k):
    found = values(CENSUS, k)
    assert len(found) == 17
    assert found == pytest.approx(dict.fromkeys(found, WORLD.value), rel=0, abs=1e-12)


@pytest.mark.parametrize("k", [0, 1, 2, 9])
def test_robust_forms_are_exact_with_a_wrong_q(k):
    wrong = np.cos(3 * CENSUS["state_action_value_prediction"]) * 4
    found = values(CENSUS | {"state_action_value_prediction": wrong}, k, [*ROBUST, "dm"])
    assert abs(found.pop("dm") - WORLD.value) > 0.1
    assert found == pytest.approx(dict.fromkeys(ROBUST, WORLD.value), rel=0, abs=1e-12)


@pytest.mark.parametrize("k", [0, 1, 2, 9])
def test_robust_forms_are_exact_with_wrong_marginal_weights(k):
    wrong = {name: CENSUS[name] ** 2 + 0.5 for name in MARGINALS}
    found = values(CENSUS | wrong, k, [*ROBUST, "sm_is"])
    assert (abs(found.pop("sm_is") - WORLD.value) > 0.01) == (k < WORLD.horizon)
    assert found == pytest.approx(dict.fromkeys(ROBUST, WORLD.value), rel=0, abs=1e-12)


@pytest.mark.parametrize("name", [name for name, row in GENERAL.items() if row.model])
def test_any_use_of_an_exact_model_is_exact(name):
    found = estimate(make_log(**CENSUS), [name], gamma=0.9, threshold=0.7, ci=None)[name]
    assert found.value == pytest.approx(WORLD.value, rel=0, abs=1e-12)
