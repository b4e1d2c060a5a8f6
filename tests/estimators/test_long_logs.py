"""Past some length, a log's vectors are remade and not kept. No number may show it."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

from estimators import estimate, lazy, make_log, runner, state_values
from estimators.data import episodes
from tests.support.worlds import random_world


@pytest.fixture
def remade(monkeypatch):
    """Makes small logs go the way of long ones, in many runs and panels."""

    def begin(cells=64):
        monkeypatch.setattr(lazy, "MOST_KEPT", 0)
        monkeypatch.setattr(runner, "RUN_CELLS", cells)
        monkeypatch.setattr(episodes, "PADDING_CELLS", 0)
        monkeypatch.setattr(episodes, "PANEL_EPISODES", (cells - 14, cells - 14))

    return begin


def leaves(result):
    if isinstance(result, dict):
        return leaves(list(result.values()))
    return [x for each in result for x in leaves(each)] if isinstance(result, list) else [result]


@pytest.mark.parametrize(("horizon", "ending"), [(1, 0), (3, 0), (6, 0.3)])
@pytest.mark.parametrize("ci", ["auto", "jackknife"])
def test_a_result_is_the_same_either_way(remade, horizon, ending, ci):
    data = random_world(0, horizon=horizon, ending=ending).sample(np.random.default_rng(0), 700)
    data["action"] = data["action"].astype(np.int8)

    def run():
        return leaves(dataclasses.asdict(estimate(make_log(**data), ci=ci, random_state=0)))

    kept = run()
    remade(256)
    assert run() == [pytest.approx(x, 1e-7) if isinstance(x, float) else x for x in kept]


@pytest.mark.parametrize("name", ["sndr", "pdis"])
def test_memory_does_not_grow_with_a_bandit_log(remade, name):
    remade(1 << 16)

    def peak(n):
        rng = np.random.default_rng(0)
        fields = {
            "action": rng.integers(2, size=n, dtype=np.int8),
            "reward": rng.random(n) < 0.1,
            "pscore": np.full(n, 0.5, np.float32),
            "evaluation_policy_action_dist": rng.dirichlet([2, 2], n).astype(np.float32),
            "state_action_value_prediction": rng.random((n, 2), np.float32),
        }
        tracemalloc.start()
        try:
            estimate(make_log(step_per_trajectory=1, **fields), [name])
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # One vector of floats would add 8 bytes a row. Some checks read up to 200,000 episodes.
    assert peak(1_400_000) - peak(200_000) < 2 * 1_200_000


def test_a_remade_vector_acts_as_an_array_does(remade):
    remade()
    values = np.random.default_rng(0).normal(size=1000)

    def uses(x):
        other = np.ones(1000)
        before, alias, mixed = x * 2, x, (x + 1) * other
        x -= 1
        np.exp(x, out=x)
        other[:] = 0
        found = [x.sum(), x.min(), x.max(), x.mean(), x @ before, (x > 1).sum(), len(x[990:2000])]
        later = x / 3
        x[x > 1] = 0
        return np.hstack([found, before, alias, mixed, later, later[[5, 3]], x.max(), x[::-7]])

    assert uses(lazy.remade(values.__getitem__, 1000)) == pytest.approx(uses(values.copy()))


def test_a_write_that_would_be_lost_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        lazy.remade(lambda rows: np.zeros(10)[rows], 10)[:5][0] = 1


@pytest.mark.parametrize("row", [(), (3,)])
def test_parts_are_read_in_place_as_if_joined(remade, row):
    remade()
    rng = np.random.default_rng(0)
    parts = [rng.random((70, *row)), rng.integers(5, size=(1, *row)), rng.random((200, *row), "f")]
    joined, whole = lazy.concatenated(parts), np.concatenate(parts)
    for rows in (slice(0, 0), slice(69, 72), slice(70, 71), slice(71, 999), slice(271, 271)):
        assert joined[rows].dtype == whole.dtype
        assert np.array_equal(joined[rows], whole[rows])
    assert np.shares_memory(joined[:70], parts[0])
    assert np.array_equal(joined.mean(axis=0), whole.mean(axis=0))


@pytest.mark.parametrize("scale", [1e-300, 1, 1e300])
def test_a_spread_does_not_depend_on_the_runs(remade, scale):
    remade()
    values = np.append(np.zeros(100), np.random.default_rng(0).lognormal(0, 3, 900))
    assert lazy.spread(values * scale) / scale == pytest.approx(values.std(ddof=1), rel=1e-12)


def test_a_checkpoint_marks_single_precision_rewards_alike_either_way(remade):
    data = random_world(0, horizon=4).sample(np.random.default_rng(0), 400, exact=False)
    data["reward"] = (data["reward"] + 1e7).astype(np.float32)
    kept = state_values(make_log(**data)).checkpoint.episode_hashes
    remade(256)
    assert state_values(make_log(**data)).checkpoint.episode_hashes == kept


def test_single_precision_rewards_are_fitted_as_a_short_logs_are(remade):
    data = random_world(0, horizon=4, ending=0.2).sample(np.random.default_rng(0), 300, exact=False)
    data["reward"] = (data["reward"] + 1e6).astype(np.float32)

    def value():
        return estimate(make_log(**data), ["dm"], ci=None, random_state=0)["dm"].value

    kept = value()
    remade()
    assert value() == pytest.approx(kept, rel=1e-12)
