"""The library's tables, against a plain loop, exact truth and the textbook."""

from collections import defaultdict
from math import prod

import numpy as np
import pytest

from estimators import Settings, estimate, make_log, state_values
from estimators.core.visits.sums import Sums
from estimators.core.visits.visits import Visits
from estimators.data.episodes import Episodes
from estimators.inference.score import score_ends
from tests.support.rows import alike
from tests.support.textbook import one_state_loop
from tests.support.worlds import random_world, small_world


def rough_data(seed, n=60):
    """Unequal lengths, repeated visits, and ratios of 0."""
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, 9, n)
    size = lengths.sum()
    return {
        "trajectory_length": lengths,
        "state": rng.integers(-2, 5, size) * 1000,
        "action": rng.integers(0, 3, size),
        "reward": rng.normal(1, 2, size),
        "pscore": rng.uniform(0.2, 0.8, size),
        "evaluation_policy_pscore": rng.random(size) * (rng.random(size) > 0.1),
    }


def part(data, first, stop):
    bounds = np.concatenate([[0], np.cumsum(data["trajectory_length"])])
    rows = {name: column[bounds[first] : bounds[stop]] for name, column in data.items()}
    return rows | {"trajectory_length": data["trajectory_length"][first:stop]}


def plain_loop(data, visit, gamma):
    """For each state and pair: each episode's list of (W, G)."""
    found = defaultdict(lambda: defaultdict(list))
    for episode in range(len(data["trajectory_length"])):
        steps = part(data, episode, episode + 1)
        ratios = steps["evaluation_policy_pscore"] / steps["pscore"]
        for t, (state, action) in enumerate(zip(steps["state"], steps["action"], strict=True)):
            gain = sum(gamma**k * reward for k, reward in enumerate(steps["reward"][t:]))
            for key, start in (((state,), t), ((state, action), t + 1)):
                if visit == "every" or not found[key][episode]:
                    found[key][episode].append((prod(ratios[start:]), gain))
    return found


def table(result):
    return {(r.state,): r for r in result.states} | {(r.state, r.action): r for r in result.actions}


def bandit(reward, ratio=1.0, state=0):
    size = len(reward)
    return make_log(
        step_per_trajectory=1,
        state=np.zeros(size, int) + state,
        reward=reward,
        pscore=np.full(size, 1e-6),
        evaluation_policy_pscore=np.full(size, 1e-6) * ratio,
    )


@pytest.mark.parametrize("visit", ["first", "every"])
@pytest.mark.parametrize(("seed", "gamma"), [(0, 1.0), (1, 0.9), (2, 0.01)])
def test_values_match_a_plain_loop(seed, gamma, visit):
    data = rough_data(seed)
    rows = table(state_values(make_log(**data), visit=visit, gamma=gamma))
    expected = plain_loop(data, visit, gamma)
    assert rows.keys() == expected.keys()
    for key, episodes in expected.items():
        w, g = np.concatenate(list(episodes.values())).T
        totals = np.array([sum(w for w, _ in visits) for visits in episodes.values()])
        row = rows[key]
        assert (row.visits, row.episodes) == (len(w), len(episodes))
        assert row.ordinary == pytest.approx(np.mean(w * g), rel=1e-11)
        assert row.weighted == pytest.approx(w @ g / w.sum(), rel=1e-11)
        assert row.effective_sample_size == pytest.approx(totals.sum() ** 2 / (totals @ totals))


def test_a_census_gives_the_exact_values():
    world = small_world()
    data = world.census(exact=False)
    data["state"] = data["state"] + 10 * Episodes(data["trajectory_length"]).step
    result = state_values(make_log(**data), gamma=world.gamma)
    assert len(result.states) == 6
    for row in result.states:
        step, state = divmod(row.state, 10)
        truth = world.target[state] @ world.q[step, state]
        assert (row.ordinary, row.weighted) == pytest.approx((truth, truth), rel=1e-12)
    for row in result.actions:
        truth = world.q[(*divmod(row.state, 10), row.action)]
        assert (row.ordinary, row.weighted) == pytest.approx((truth, truth), rel=1e-12)


def test_a_common_first_state_has_the_policy_value():
    data = random_world(0, ending=0.2).sample(np.random.default_rng(0), 200, exact=False)
    data["state"][Episodes(data["trajectory_length"]).starts] = -1
    log = make_log(**data)
    row = state_values(log, gamma=0.9).states[0]
    policy = estimate(log, ["tis", "sntis"], gamma=0.9, ci=None)
    assert (row.ordinary, row.weighted) == pytest.approx(
        (policy["tis"].value, policy["sntis"].value)
    )


def test_example_5_5_gives_exactly_one_when_weighted():
    log = make_log(**one_state_loop(np.random.default_rng(0), 20_000))
    for visit in ("first", "every"):
        (row,) = state_values(log, visit=visit).states
        assert row.weighted == 1
        assert row.weighted_lower < 1 == row.weighted_upper


@pytest.mark.parametrize("visit", ["first", "every"])
@pytest.mark.parametrize("seed", range(4))
def test_batches_merge_to_the_values_and_intervals_of_one_run(seed, visit):
    data, merged = rough_data(seed, 120), None
    for first, stop in [(0, 1), (1, 3), (50, 120), (3, 50)]:
        log = make_log(**part(data, first, stop))
        merged = state_values(log, visit=visit, gamma=0.95, previous=merged)
    whole = state_values(make_log(**data), visit=visit, gamma=0.95)
    assert (merged.n_trajectories, merged.n_steps) == (whole.n_trajectories, whole.n_steps)
    for got, row in zip(merged.states + merged.actions, whole.states + whole.actions, strict=True):
        assert alike(vars(got), vars(row), rel=1e-10)


@pytest.mark.parametrize("steps", [1, 50])
def test_a_log_read_in_pieces_gives_the_same_table(monkeypatch, steps):
    log = make_log(**rough_data(0))
    whole = table(state_values(log, visit="every", gamma=0.9))
    monkeypatch.setattr("estimators.core.visits.passes.PIECE_STEPS", steps)
    pieces = table(state_values(log, visit="every", gamma=0.9))
    assert pieces.keys() == whole.keys()
    assert all(alike(vars(pieces[key]), vars(row), rel=1e-10) for key, row in whole.items())


@pytest.mark.parametrize("target", [0.9, 0.001])
def test_long_horizons_stay_finite_and_merge(target):
    data = {
        "trajectory_length": np.full(6, 400),
        "state": np.tile(np.arange(400), 6),
        "reward": np.repeat(np.arange(6.0), 400),
        "pscore": np.full(2400, 0.1),
        "evaluation_policy_pscore": np.full(2400, target),
    }
    earlier = state_values(make_log(**part(data, 0, 2)))
    row = state_values(make_log(**part(data, 2, 6)), previous=earlier).states[0]
    assert row.weighted == pytest.approx(1000)
    assert row.weighted_lower < 1000 < row.weighted_upper
    assert row.ordinary == (None if target > 0.1 else 0)
    assert ("overflow" in row.reasons) == (target > 0.1)


def test_a_zero_ratio_zeroes_only_the_windows_that_hold_it():
    log = make_log(
        trajectory_length=[3, 1],
        state=[0, 1, 2, 3],
        action=[0, 0, 0, 0],
        reward=[1, 2, 4, 8],
        pscore=[0.5] * 4,
        evaluation_policy_pscore=[1, 0, 1, 1],
    )
    result = state_values(log)
    assert [row.weighted for row in result.states] == [None, None, 4, 8]
    assert [row.ordinary for row in result.states] == [0, 0, 8, 16]
    assert [row.weighted for row in result.actions] == [None, 6, 4, 8]
    assert result.states[0].reasons[0] == "no_overlap"


def test_tail_sums_of_one_huge_episode_among_short_ones():
    lengths = np.ones(100_001, dtype=np.int64)
    lengths[500] = 100_000
    episodes = Episodes(lengths)
    left = np.repeat(lengths, lengths) - episodes.step
    ones = np.ones(episodes.n_steps)
    np.testing.assert_array_equal(episodes.tail_sums(ones), left)
    np.testing.assert_allclose(episodes.tail_sums(ones, 0.9), (1 - 0.9**left) / 0.1, rtol=1e-13)


@pytest.mark.parametrize("successes", [0, 3, 30])
def test_on_policy_proportions_get_about_wilsons_interval(successes):
    from scipy.stats import binomtest

    log = bandit(np.arange(30) < successes)
    (row,) = state_values(log, return_range=(0, 1), ci="score").states
    wilson = binomtest(successes, 30).proportion_ci(method="wilson")
    # Only the sample variance differs, by its divisor n − 1.
    assert (row.weighted_lower, row.weighted_upper) == pytest.approx(wilson, abs=2e-3)
    assert (row.ordinary_lower, row.ordinary_upper) == pytest.approx(wilson, abs=2e-3)


def test_every_visit_ends_solve_the_score_equation_over_episodes():
    world = random_world(1, n_states=2, ending=0.2, distance=0.1)
    data = world.sample(np.random.default_rng(1), 2000, exact=False)
    log, here = make_log(**data), data["state"] == 0
    gain = log.episodes.tail_sums(log.reward)
    weight = np.exp(log.episodes.tail_sums(log.target.log_ratio))
    row = vars(state_values(log, visit="every").states[0])
    a, b, m = (log.episodes.sum(x * here) for x in (weight * gain, weight, 1))
    for form, base, factor in (("weighted", b, 1), ("ordinary", m, (b @ b) / (b @ m))):
        size, value = base.sum() ** 2 / (base @ base), row[form]
        variance = np.sum((a - value * base) ** 2) / base.sum() ** 2 * size / (size - 1)
        for end, extreme in (("lower", gain.min()), ("upper", gain.max())):
            shift, distance = row[f"{form}_{end}"] - value, factor * extreme - value
            mixed = (1 - shift / distance) * (variance + shift * distance / size)
            assert abs(shift) == pytest.approx(1.959964 * np.sqrt(mixed))


def test_repeated_visits_in_one_episode_add_no_confidence():
    outcome = np.random.default_rng(0).random(50)
    reward = np.zeros((50, 20))
    reward[:, -1] = outcome
    ones = np.ones(1000)
    log = make_log(
        step_per_trajectory=20,
        state=ones,
        reward=reward.ravel(),
        pscore=ones,
        evaluation_policy_pscore=ones,
    )
    (first,), (every,) = (state_values(log, visit=visit).states for visit in ("first", "every"))
    assert (every.visits, every.effective_sample_size) == (1000, pytest.approx(50))
    assert every.weighted_lower == pytest.approx(first.weighted_lower)
    assert every.weighted_upper == pytest.approx(first.weighted_upper)
    assert every.ordinary_upper == pytest.approx(first.ordinary_upper)


def test_rare_states_get_no_confident_interval():
    states = np.array([1, 2, 2, 3, 3, 3] + [0] * 100)
    rows = state_values(bandit([1.0] * 6 + [0, 1] * 50, state=states)).states
    assert [row.reliability for row in rows] == ["ok"] + ["unreliable"] * 3
    assert rows[1].weighted_lower is rows[2].weighted_lower is rows[2].ordinary_lower is None
    assert rows[3].weighted_lower < 0.5


def test_one_dominant_weight_gets_a_wide_interval():
    (row,) = state_values(bandit(np.arange(500) % 2, ratio=np.r_[1e6, np.ones(499)])).states
    assert row.weighted < 0.001
    assert row.weighted_upper > 0.75
    assert row.reliability == "unreliable"
    assert "dominant_episode" in row.reasons


@pytest.mark.parametrize(("ci", "noise"), [("score", 0), ("auto", 1.96 * 0.5 / 2000**0.5)])
def test_weight_that_the_log_lacks_may_earn_anything(ci, noise):
    (row,) = state_values(bandit(np.arange(2000) % 2, ratio=0.25), ci=ci).states
    assert row.reasons == ["unsupported_actions", "invalid_weights"]
    ends = row.weighted_lower + noise, row.weighted_upper - noise
    assert ends == pytest.approx((0.125, 0.875), abs=0.01)
    assert (row.ordinary_lower, row.ordinary_upper) == pytest.approx((0.125, 0.875), abs=0.01)


def test_constant_returns_are_flagged_and_a_stated_range_widens_them():
    assert state_values(bandit([2.0] * 5)).states[0].weighted_lower is None
    (row,) = state_values(bandit([2.0] * 50)).states
    assert (row.weighted_lower, row.weighted_upper, row.reasons) == (None, None, ["no_variation"])
    (row,) = state_values(bandit([2.0] * 50), ci="score").states
    assert (row.weighted_lower, row.weighted_upper, row.reasons) == (2, 2, ["no_variation"])
    (row,) = state_values(bandit([2.0] * 50), return_range=(0, 5)).states
    assert row.weighted_lower < 2 < row.weighted_upper
    (row,) = state_values(bandit([2.0, 3.0] * 50), return_range=(0, 1)).states
    assert row.reasons == ["return_range_exceeded"]


def test_a_large_offset_moves_the_weighted_interval_without_widening_it():
    rng = np.random.default_rng(0)
    reward, ratio = rng.random(200), rng.uniform(0, 2, 200)
    (near,), (far,) = (state_values(bandit(reward + shift, ratio)).states for shift in (0, 1e9))
    assert far.weighted_lower - 1e9 == pytest.approx(near.weighted_lower, abs=1e-5)
    assert far.weighted_upper - 1e9 == pytest.approx(near.weighted_upper, abs=1e-5)


@pytest.mark.parametrize("visit", ["first", "every"])
def test_intervals_cover_the_truth(visit):
    """Each repeat has states of its own, so one table holds them all."""
    world, repeats = random_world(3, n_states=4, horizon=200, ending=0.25), 300
    data = world.sample(np.random.default_rng(3), repeats * 200, exact=False)
    episodes = Episodes(data["trajectory_length"])
    log = make_log(**data)
    visits = Visits.of(log.design, data["state"] + 4 * (episodes.index // 200)).counted(visit)
    returns = episodes.tail_sums(log.reward)
    sums = Sums.of(visits, returns, episodes.tail_sums(log.target.log_ratio))
    seen = np.quantile(returns, [0.001, 0.999])
    truth = np.tile((world.target * world.q[0]).sum(axis=1), repeats)
    for lower, upper in (
        score_ends(sums, seen, Settings(ci="score"), form) for form in (True, False)
    ):
        assert np.mean((lower <= truth) & (truth <= upper)) >= 0.92


@pytest.mark.parametrize("seed", range(60))
def test_extreme_logs_give_ordered_finite_rows_that_can_be_updated(seed):
    rng, result = np.random.default_rng(seed), None
    for batch in range(3):
        data = rough_data([seed, batch], rng.integers(1, 20))
        size = len(data["reward"])
        data["reward"] = np.sign(data["reward"]) * rng.choice([0, 1e-300, 1, 1e100])
        data["pscore"] = rng.choice([1e-200, 0.5, 1], size)
        data["evaluation_policy_pscore"] = rng.choice([0, 1e-300, 0.5, 1], size)
        result = state_values(
            make_log(**data), visit="every", alpha=1e-9**batch / 2, previous=result
        )
    for row in map(vars, result.states + result.actions):
        assert np.isfinite([x for x in row.values() if isinstance(x, float)]).all()
        for form in ("ordinary", "weighted"):
            known = [
                x for x in (row[f"{form}_lower"], row[form], row[f"{form}_upper"]) if x is not None
            ]
            assert known == sorted(known)


@pytest.mark.parametrize("n", [5, 30, 300, 3000])
@pytest.mark.parametrize("rare", [0.5, 0.05, 0.005])
@pytest.mark.parametrize("misstated", [1, 0.999, 0.8])
def test_one_state_is_judged_as_the_policys_value_is(n, rare, misstated):
    rng = np.random.default_rng(n)
    pscore = misstated * np.where(rng.random(n) < rare, rare, 1 - rare)
    log = make_log(
        step_per_trajectory=1,
        state=np.zeros(n, int),
        reward=rng.random(n),
        pscore=pscore,
        evaluation_policy_pscore=np.full(n, 0.5),
    )
    for ci in ("auto", "score"):
        value = estimate(log, ["sntis"], ci=ci)["sntis"]
        assert state_values(log, ci=ci).states[0].reasons == value.reasons
