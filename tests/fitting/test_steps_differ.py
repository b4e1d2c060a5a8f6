"""Logs that one model for all steps, or for all episodes, would get confidently wrong."""

from itertools import product

import numpy as np
import pytest

from benchmarks.worlds.continuous import Drift
from estimators import FitOptions, estimate, make_log
from estimators.nuisance.pooling import UNPOOLED
from tests.support.fitting import WEIGHTS, corridor, fit, one_hot

N, HORIZON = 400, 12
STEP = np.arange(HORIZON)
ODD = STEP % 2


def switches(chance, crossed, paid, seed=0):
    """Two states. The action sets the next one, to its opposite at `crossed` steps. A step pays 1
    in the state `paid`. The logger tosses a coin, and the target takes action 1 with `chance`.
    """
    rng = np.random.default_rng(seed)
    action = rng.integers(2, size=(N, HORIZON))
    chance = np.broadcast_to(chance, action.shape)
    state = np.column_stack([np.zeros(N, dtype=int), (action ^ crossed)[:, :-1]])
    data = {
        "step_per_trajectory": HORIZON,
        "state": state.ravel(),
        "action": action.ravel(),
        "reward": (state == paid).ravel() + 0.3 * rng.standard_normal(action.size),
        "pscore": np.full(action.size, 0.5),
        "evaluation_policy_pscore": np.where(action, chance, 1 - chance).ravel(),
    }
    in_one = np.append(0, np.abs(crossed - chance.mean(axis=0))[:-1])
    return data, np.where(paid, in_one, 1 - in_one).sum()


def listed(data):
    """The same log with the target's whole distribution."""
    data = dict(data)
    own = data.pop("evaluation_policy_pscore")
    chance = np.where(data["action"], own, 1 - own)
    return data | {"evaluation_policy_action_dist": np.column_stack([1 - chance, chance])}


CHANGES = {
    "target": (0.9 - 0.8 * ODD, 0, ODD),
    "moves": (0.9, ODD, ODD),
    "reward": (0.9, 0, STEP != 6),
    "late-switch": (0.9 - 0.8 * (STEP > 7), 0, 1),
}


# By default a simulation is tried first, which is slow: it meets each change in one form.
@pytest.mark.parametrize(
    ("change", "form", "method"),
    [
        *product(CHANGES, [dict, listed], ["ridge"]),
        *zip(CHANGES, [dict, listed, dict, listed], ["auto"] * 4, strict=True),
    ],
)
def test_features_follow_what_changes_with_the_step(change, form, method):
    data, truth = switches(*CHANGES[change])
    log, options = make_log(**one_hot(form(data))), FitOptions(value_method=method)
    result = estimate(log, ["dm", "sm_sndr", "sm_snis"], ci=None, random_state=0, fit=options)
    assert all(UNPOOLED in report.details for report in result.fitted)
    for row in result.estimates:
        assert row.value == pytest.approx(truth, abs=0.35)


@pytest.mark.parametrize("seed", range(3))
def test_steps_that_only_hold_different_states_are_still_pooled(seed):
    rng = np.random.default_rng(seed)
    for data in (one_hot(corridor(20).sample(rng, 200, exact=False)), Drift(seed).sample(rng, 100)):
        assert UNPOOLED not in fit(data, WEIGHTS, weight_method="mwl")[1][0].details


@pytest.mark.parametrize("pooled", [True, False])
def test_the_caller_may_decide_whether_ridge_pools(pooled):
    log = make_log(**one_hot(switches(0.9, ODD * pooled, 1)[0]))
    options = FitOptions(value_method="ridge", pool_steps=pooled)
    result = estimate(log, ["sndr"], ci=None, random_state=0, fit=options)
    assert (UNPOOLED not in result.fitted[0].details) == pooled


@pytest.mark.parametrize("form", [dict, listed])
def test_a_target_that_acts_on_a_lasting_trait_gets_per_decision_weights(form):
    """The trait moves neither states nor rewards, but ties each choice to the earlier ones."""
    data, _ = switches(0.1 + 0.8 * (np.arange(N)[:, None] % 2), 0, 1)
    result = estimate(make_log(**form(data)), ["sm_snis", "snpdis"], ci=None, random_state=0)
    assert result["sm_snis"].value == pytest.approx(result["snpdis"].value, rel=1e-9)


def test_a_target_that_acts_on_passing_noise_keeps_marginal_weights():
    data, truth = switches(np.random.default_rng(1).uniform(0.7, 1, (N, HORIZON)), 0, 1)
    row = estimate(make_log(**data), ["sm_snis"], ci=None, random_state=0).estimates[0]
    assert row.effective_sample_size > N / 4
    assert row.value == pytest.approx(truth, abs=0.35)
