"""Learning a policy, and the honesty of its held-out value."""

import numpy as np
import pytest

from estimators import improve, make_log
from estimators.analyses.improve.loops import Graph
from estimators.arrays import Coded, encode
from estimators.core.visits.visits import Pairs
from estimators.data.episodes import Episodes
from tests.support.textbook import gridworld, optimal_value, value_of
from tests.support.worlds import World, random_world


def learn(world, n, seed, **settings):
    log = make_log(**world.sample(np.random.default_rng(seed), n, exact=False))
    result = improve(log, gamma=world.gamma, random_state=seed, **{"ci": None} | settings)
    return result, value_of(world, {row.state: row.action for row in result.policy})


def chain(moves, rewards, horizon, gamma=1.0):
    """A world that starts in state 0, under a uniform logger."""
    rewards = np.array(rewards, float)
    uniform, start = np.full(rewards.shape, 1 / rewards.shape[1]), np.eye(len(rewards))[0]
    return World(start, np.array(moves, float), rewards, uniform, uniform, horizon, gamma)


@pytest.mark.parametrize("gamma", [1.0, 0.9])
@pytest.mark.parametrize("seed", range(4))
def test_the_gridworld_is_solved_from_a_uniform_log(seed, gamma):
    world = gridworld(gamma=gamma)
    assert learn(world, 2000, seed)[1] == pytest.approx(optimal_value(world))


def test_later_sweeps_find_what_the_logging_policy_hides():
    # Going on is worth −4 under the logger, and 2 if the next choice is right; stopping pays 1.
    world = chain([[[0, 0], [0, 1]], [[0, 0], [0, 0]]], [[1, 0], [2, -10]], horizon=2)
    result, value = learn(world, 200, 0)
    assert ([row.action for row in result.policy], value) == ([1, 0], 2)
    assert result.value == pytest.approx(2)


@pytest.mark.parametrize("horizon", [20, 1000])
def test_a_small_log_gives_no_policy_that_walks_into_a_wall(horizon):
    world = gridworld(horizon=horizon)
    assert min(learn(world, 150, seed)[1] for seed in range(10)) > -6


def test_a_loop_that_avoids_a_costly_ending_is_kept():
    world = chain([[[1], [0.7]]], [[-1, -30]], horizon=10)
    assert learn(world, 1000, 0)[1] == -10


def test_a_policy_never_seen_to_end_is_unreliable():
    result, _ = learn(chain([[[1], [0]]], [[1, 0]], horizon=100, gamma=0.9), 400, 0)
    assert result.policy[0].action == 0
    assert "endless_episodes" in result.reasons
    assert result.reliability == "unreliable"


def test_a_trap_is_left_by_the_way_that_loses_least():
    # State 0 loops (pair 0), ends at a loss of 5 (1), or goes at a loss of 1 (2) to state 1 (3).
    states, actions = encode(np.array([0, 0, 0, 1])), Coded(np.array([0, 1, 2, 0]), np.arange(3))
    graph = Graph(Episodes(np.array([2, 2])), Pairs.of(states, actions), np.zeros(2, bool))
    policy = np.array([0, 3])
    assert graph.trapped(policy).tolist() == [True, False]
    for q, loop_reward, expected in [
        ([0, -5, -1, 0], -1, 2),
        ([0, -1, -5, 0], -1, 1),
        ([0] * 4, 1, 0),
    ]:
        rewards = np.array([loop_reward, 0.0, 0, 0])
        assert graph.freed(policy, np.array(q, float), rewards, 1.0).tolist() == [expected, 3]


@pytest.mark.parametrize("seed", range(20))
def test_only_actions_tried_in_training_are_picked_and_the_value_is_theirs(seed):
    rng = np.random.default_rng(seed)
    state, action = rng.integers(40, size=120), rng.integers(6, size=120)
    reward, pscore = rng.normal(-5, 1, 120), rng.uniform(0.2, 0.9, 120)
    log = make_log(step_per_trajectory=2, state=state, action=action, reward=reward, pscore=pscore)
    result = improve(log, estimator="pdis", holdout=0.3, ci=None, gamma=0.5, random_state=seed)
    held = np.repeat(log.design.held_out(0.3, seed), 2)
    policy = {row.state: row.action for row in result.policy}
    assert set(policy.items()) <= set(zip(state[~held], action[~held], strict=True))
    assert policy.keys() == set(state[~held])
    assert result.unseen_states == sorted(set(state[held]) - policy.keys())
    steps = zip(state[held], action[held], pscore[held], strict=True)
    ratios = np.array([(policy[s] == a) / p if s in policy else 1 for s, a, p in steps])
    terms = ratios.reshape(18, 2).cumprod(axis=1) * reward[held].reshape(18, 2)
    assert result.value == pytest.approx(np.mean(terms @ [1, 0.5]))
    assert result.fallback_share == pytest.approx(np.isin(state[held], result.unseen_states).mean())


def test_held_out_rewards_do_not_reach_the_policy():
    data = random_world(0, ending=0.3).sample(np.random.default_rng(0), 200, exact=False)
    log = make_log(**data)
    flipped = (
        np.where(np.repeat(log.design.held_out(0.5, 1), data["trajectory_length"]), -9, 1)
        * data["reward"]
    )
    other = improve(make_log(**data | {"reward": flipped}), ci=None, random_state=1)
    assert other.policy == improve(log, ci=None, random_state=1).policy


def test_pure_noise_is_not_reported_as_a_gain():
    rng = np.random.default_rng(0)
    log = make_log(
        step_per_trajectory=1,
        state=rng.integers(500, size=20_000),
        action=rng.integers(4, size=20_000),
        reward=rng.standard_normal(20_000),
        pscore=np.full(20_000, 0.25),
    )
    result = improve(log, ci="ttest", random_state=0)
    assert result.lower < 0 < result.upper < 0.1


@pytest.mark.parametrize(
    ("world", "holdout", "least_fallback"),
    [
        (random_world(1), 0.5, 0),
        (random_world(2, n_states=30, n_actions=2, horizon=4), 0.997, 0.5),
    ],
    ids=["long episodes", "mostly unseen states"],
)
def test_the_interval_covers_the_true_value_of_the_returned_policy(world, holdout, least_fallback):
    runs = [learn(world, 1000, seed, ci="ttest", holdout=holdout) for seed in range(60)]
    assert min(result.fallback_share for result, _ in runs) >= least_fallback
    # 95% intervals hold fewer than 52 of 60 less than once in 300 times.
    assert sum(result.lower <= truth <= result.upper for result, truth in runs) >= 52


@pytest.mark.parametrize("seed", range(60))
def test_any_tiny_log_gives_a_policy_and_finite_numbers(seed):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, rng.integers(2, 7), rng.integers(2, 8))
    size = lengths.sum()
    log = make_log(
        trajectory_length=lengths,
        state=rng.integers(rng.integers(1, 6), size=size),
        action=rng.integers(rng.integers(1, 4), size=size),
        reward=rng.integers(-1, 2, size) * rng.choice([0, 1e-200, 1, 1e100]),
        pscore=rng.choice([1e-200, 0.3, 1], size),
    )
    result = improve(log, gamma=rng.choice([1e-9, 1]), n_bootstrap_samples=20, random_state=seed)
    assert result.policy
    assert result.reliability == "unreliable"
    assert np.isfinite([x for x in vars(result).values() if isinstance(x, float)]).all()


def test_what_a_policy_earns_past_the_longest_logged_episode_is_in_its_interval():
    # The logger ends an episode within about 15 steps. The best action keeps one going for 20.
    result, value = learn(chain([[[0.95], [0]]], [[1, 0]], horizon=1000), 4000, 0, ci="ttest")
    assert value == pytest.approx(20)
    assert result.value < 14
    assert result.lower < value < result.upper
    assert "endless_episodes" in result.reasons


def test_a_time_limit_is_not_taken_for_an_ending():
    result, value = learn(chain([[[0.95], [0.5]]], [[1, 0]], horizon=5), 4000, 0, ci="ttest")
    assert result.lower < value < result.upper < value + 0.3
    assert "endless_episodes" not in result.reasons
