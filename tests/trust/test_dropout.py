"""Censoring weights are right only if leaving has nothing to do with how an episode goes."""

import numpy as np
import pytest

from estimators import compare, estimate, estimate_distributions, improve, make_log, state_values

CODE, N, STEPS = "selective_dropout", 1500, 4


def trial(seed, ill_leave, paid_at_the_end=False, shown_as="state", size=None):
    """A patient who is well leaves with chance 0.05 a step."""
    rng = np.random.default_rng(seed)
    well = np.repeat(rng.integers(2, size=(N, 1)), STEPS, axis=1) ^ (rng.random((N, STEPS)) < 0.1)
    reward = well * (np.arange(STEPS) == STEPS - 1 if paid_at_the_end else 1.0)
    leaves = rng.random((N, STEPS)) < np.where(well, 0.05, ill_leave)
    kept = leaves.cumsum(axis=1) - leaves == 0
    last = np.broadcast_to(np.arange(STEPS) == STEPS - 1, kept.shape)
    columns = {
        "reward": reward * (size(rng) if size else 1.0),
        "action": rng.integers(2, size=kept.shape),
        "pscore": np.full(kept.shape, 0.5),
        "terminated": last,
        "truncated": leaves & ~last,
    }
    columns |= {shown_as: well} if shown_as else {}
    data = {name: column[kept] for name, column in columns.items()}
    return data, {"evaluation_policy_action_dist": np.tile([0.4, 0.6], (kept.sum(), 1))}


def is_flagged(data, target):
    return CODE in estimate(make_log(**data, **target), ["snpdis"])["snpdis"].reasons


def test_each_analysis_names_it():
    data, target = trial(0, 0.2)
    log = make_log(**data, **target)
    segment = np.cumsum(np.roll(data["terminated"] | data["truncated"], 1)) % 2
    rows = [
        *estimate(log, random_state=0).estimates,
        *compare(make_log(**data), {"new": target}, segment=segment, random_state=0).scorecard,
        *estimate_distributions(log, ci=None, random_state=0).distributions,
        *state_values(log).states,
        improve(make_log(**data), random_state=0),
    ]
    assert all(CODE in row.reasons for row in rows)


@pytest.mark.parametrize(
    ("paid_at_the_end", "shown_as"), [(False, None), (True, "state"), (True, "state_features")]
)
def test_the_rewards_so_far_or_the_state_may_show_it(paid_at_the_end, shown_as):
    assert is_flagged(*trial(0, 0.2, paid_at_the_end, shown_as))
    assert not any(is_flagged(*trial(seed, 0.05, paid_at_the_end, shown_as)) for seed in range(20))


def test_leaving_by_chance_passes_where_a_few_rewards_are_huge():
    def size(rng):
        return rng.lognormal(0, 3, (N, 1))

    assert not any(is_flagged(*trial(seed, 0.05, size=size)) for seed in range(40))


@pytest.mark.parametrize("shown_as", ["state", "state_features"])
def test_a_study_that_ends_on_a_date_passes_though_the_state_holds_the_month_of_entry(shown_as):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        entry, life = rng.integers(18, size=N), np.minimum(rng.geometric(0.08, N), 12)
        lengths = np.minimum(life, 18 - entry)
        last = np.concatenate([np.arange(n) == n - 1 for n in lengths])
        died, ones = np.repeat(life == lengths, lengths), np.ones(len(last))
        data = {"reward": ones, "pscore": ones, shown_as: np.repeat(entry, lengths)}
        data |= {"terminated": last & died, "truncated": last & ~died}
        assert not is_flagged(data, {"evaluation_policy_pscore": ones})


def staggered(late_share, early=0.7, effect=0.1, steps=STEPS):
    """The late entrants are cut after two steps, and the logger treats this share of them."""
    rng, late = np.random.default_rng(0), np.arange(N)[:, None] >= early * N
    share = np.where(late, late_share, 0.4)
    action, step = 1 * (rng.random((N, steps)) < share), np.arange(steps)
    columns = {
        "action": action,
        "reward": effect * action + rng.normal(size=action.shape),
        "pscore": np.where(action, share, 1 - share),
        "terminated": ~late & (step == steps - 1),
        "truncated": late & (step == 1),
    }
    return {name: column[~late | (step < 2)] for name, column in columns.items()}


def gain_of_a_coin(data):
    coin = {"evaluation_policy_action_dist": np.full((len(data["reward"]), 2), 0.5)}
    return compare(make_log(**data), {"coin": coin}, random_state=0)["coin"]


@pytest.mark.parametrize("late_share", [0.4, 0.7])
def test_a_logger_that_changed_with_the_date_is_no_baseline_under_censoring(late_share):
    data = staggered(late_share)
    policies = {name: {"evaluation_policy_pscore": 0.5 + 0 * data["reward"]} for name in "ab"}
    for baseline in (None, "b"):
        row = compare(make_log(**data), policies, baseline=baseline, random_state=0)["a"]
        expected = baseline is None and late_share != 0.4
        assert ("uneven_censoring" in row.difference_reasons) == expected


@pytest.mark.parametrize("by_model", [False, True])
def test_a_gain_that_the_late_logger_reverses_decides_nothing(by_model):
    data = staggered(0.8, early=0.4, effect=0.4, steps=12)
    row = gain_of_a_coin(data | ({"state": 0 * data["action"]} if by_model else {}))
    assert (row.decision, row.difference_reliability) == ("undecided", "unreliable")
    assert "uneven_censoring" in row.difference_reasons


@pytest.mark.parametrize("seed", range(3))
def test_a_model_of_the_process_lets_the_cut_follow_the_state(seed):
    """Treatment makes well, the ill leave, and the logger treats the ill more."""
    rng, well, rows = np.random.default_rng(seed), np.ones(N, dtype=int), []
    for _ in range(12):
        share = np.where(well, 0.3, 0.7)
        action = 1 * (rng.random(N) < share)
        leaves = rng.random(N) < np.where(well, 0.02, 0.4)
        rows.append([well, action, np.where(action, share, 1 - share), leaves])
        well = 1 * (rng.random(N) < 0.2 + 0.6 * action)
    state, action, pscore, leaves = (np.column_stack(each) for each in zip(*rows, strict=True))
    kept, leaves[:, -1] = leaves.cumsum(axis=1) - leaves == 0, True
    columns = {"state": state, "action": action, "pscore": pscore, "truncated": leaves}
    data = {name: column[kept] for name, column in columns.items()}
    row = gain_of_a_coin(data | {"reward": 1.0 * data["state"] + data["action"]})
    assert not {CODE, "uneven_censoring"} & {*row.difference_reasons}


def test_rare_actions_do_not_foretell_a_cut_by_their_own_short_returns():
    rng, actions = np.random.default_rng(0), 500
    lengths = np.where(rng.random(N) < 0.3, rng.integers(1, 6, N), 6)
    step, full = np.concatenate([np.arange(1, n + 1) for n in lengths]), lengths.repeat(lengths)
    action, pscore = rng.integers(actions, size=len(step)), np.full(len(step), 1 / actions)
    log = make_log(
        action=action,
        reward=1.0 * (rng.random(len(step)) < 0.5),
        pscore=pscore,
        terminated=step == 6,
        truncated=(step == full) & (step < 6),
    )
    odd = {"evaluation_policy_pscore": pscore * np.where(action % 2, 1.2, 0.8)}
    assert compare(log, {"odd": odd}, random_state=0)["odd"].difference_reasons == []


@pytest.mark.parametrize("seed", range(2))
def test_rare_actions_do_not_foretell_a_cut_within_a_state(seed):
    rng, actions, shape = np.random.default_rng(seed), 1000, (3000, 12)
    well = (rng.integers(2, size=(shape[0], 1)) + (rng.random(shape) < 0.1).cumsum(axis=1)) % 2
    leaves = rng.random(shape) < 0.25 - 0.2 * well
    kept, leaves[:, -1] = leaves.cumsum(axis=1) - leaves == 0, True
    action = rng.integers(actions, size=kept.sum())
    log = make_log(
        state=well[kept],
        action=action,
        reward=well[kept] + 0.3 * (action % 2) + rng.normal(0, 0.3, len(action)),
        pscore=np.full(len(action), 1 / actions),
        truncated=leaves[kept],
    )
    odd = {"evaluation_policy_pscore": np.where(action % 2, 1.4, 0.6) / actions}
    row = compare(log, {"odd": odd}, random_state=0)["odd"]
    assert not {CODE, "uneven_censoring"} & {*row.difference_reasons}
    assert row.difference_lower <= 12 * 0.3 * 0.2 <= row.difference_upper
