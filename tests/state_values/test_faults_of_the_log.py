"""A fault that only the whole log shows must reach the rows that it spoils."""

from dataclasses import replace

import numpy as np
import pytest

from estimators import DataError, make_log, state_values

N = 6000


def treatments(seed, steps=1, misread=True):
    """The chance of treatment is near a half, so no state's own weights look wrong."""
    rng = np.random.default_rng(seed)
    state = rng.integers(60, size=N)
    treated = np.linspace(0.4, 0.6, 60)[state]
    action = 1 * (rng.random(N) < treated)
    return make_log(
        step_per_trajectory=steps,
        state=state,
        action=action,
        reward=action + rng.normal(size=N),
        pscore=treated if misread else np.where(action, treated, 1 - treated),
        evaluation_policy_action_dist=np.full((N, 2), 0.5),
    )


def shares_with(code, result):
    return [np.mean([code in x.reasons for x in rows]) for rows in (result.states, result.actions)]


@pytest.mark.parametrize(("steps", "shares"), [(1, [1, 0]), (2, [1, 1])])
def test_a_chance_of_treatment_spoils_every_row_that_has_weights(steps, shares):
    assert shares_with("pscore_of_one_action", state_values(treatments(0, steps))) == shares


def test_a_misread_batch_spoils_the_later_tables():
    sound = treatments(1, misread=False)
    assert shares_with("pscore_of_one_action", state_values(sound)) == [0, 0]
    first = state_values(treatments(0))
    assert shares_with("pscore_of_one_action", state_values(sound, previous=first)) == [1, 0]
    altered = replace(first, checkpoint=replace(first.checkpoint, faults=["typo"]))
    with pytest.raises(DataError, match="unknown reason code"):
        state_values(sound, previous=altered)


def bandit(**target):
    rng = np.random.default_rng(0)
    state, action = np.arange(N) % 30, rng.integers(4, size=N)
    columns = {name: np.asarray(by_state)[state] for name, by_state in target.items()}
    reward = (action == 0) + 0.3 * rng.normal(size=N)
    fields = {"state": state, "action": action, "reward": reward, "pscore": np.full(N, 0.25)}
    return make_log(step_per_trajectory=1, **fields, **columns)


def test_actions_counted_from_1_spoil_every_state():
    result = state_values(bandit(evaluation_policy_action=np.arange(30) % 4 + 1))
    assert shares_with("target_counts_from_1", result) == [1, 0]


def test_no_state_passes_where_it_may_lack_an_action():
    lacking, logger = [0.55, 0.1, 0.1, 0.1, 0.15], [0.25, 0.25, 0.25, 0.25, 0]
    result = state_values(bandit(evaluation_policy_action_dist=[logger] + [lacking] * 29))
    assert [row.state for row in result.states if row.reliability == "ok"] == [0]
    assert shares_with("unconfirmed_weights", result)[1] == 0
    assert "unconfirmed_weights" in [each.code for each in result.explanations]


def test_a_state_that_accounts_for_all_that_is_lacking_clears_the_others():
    rng = np.random.default_rng(0)
    state = rng.integers(10, size=N)
    log = make_log(
        step_per_trajectory=1,
        state=state,
        action=rng.integers(2, size=N) * (state > 0),
        reward=rng.random(N),
        pscore=np.where(state > 0, 0.5, 1),
        evaluation_policy_action=np.ones(N, dtype=int),
    )
    assert [row.reliability for row in state_values(log).states] == ["unreliable"] + ["ok"] * 9


def test_a_rare_state_is_not_cleared_by_a_log_that_lacks_little():
    rng = np.random.default_rng(0)
    state = 1 * (np.arange(N) < 100)
    logger = np.array([[0.4, 0.3, 0.3], [0.7, 0.3, 0]])[state]
    action = (rng.random((N, 1)) > logger.cumsum(axis=1)).sum(axis=1)
    log = make_log(
        step_per_trajectory=1,
        state=state,
        action=action,
        reward=rng.random(N),
        behavior_policy_action_dist=logger,
        evaluation_policy_action_dist=np.tile([0.4, 0.45, 0.15], (N, 1)),
    )
    assert ["unconfirmed_weights" in x.reasons for x in state_values(log).states] == [False, True]
