"""Batches that share some of their episodes, and batches that only look as if they did."""

import numpy as np
import pytest

from estimators import DataError, make_log, state_values
from tests.state_values.test_route import post

IDS = {
    "none": None,
    "own": lambda places: places + 500,
    "text": lambda places: np.array([f"{7919 * each % 100_003:x}z" for each in places]),
    "from 0": lambda places: places - places[0],
    "from 1": lambda places: np.array([f"ep{each}" for each in places - places[0] + 1]),
}


def table(seed, n, length=2, rate=0.5):
    """So few kinds of episode that each is common."""
    rng = np.random.default_rng(seed)
    state, action = rng.integers(2, size=(2, n, length))
    return {"state": state, "action": action, "reward": 1 * (rng.random((n, length)) < rate)}


def batch(steps, start, stop, ids="none"):
    data = {name: values[start:stop].ravel() for name, values in steps.items()}
    half, length = np.full(len(data["reward"]), 0.5), steps["reward"].shape[1]
    data = {"pscore": half, "evaluation_policy_pscore": half} | data
    if IDS[ids] is None:
        return data | {"step_per_trajectory": length}
    return data | {"trajectory_id": np.repeat(IDS[ids](np.arange(start, stop)), length)}


def joined(*batches):
    saved = None
    for data in batches:
        saved = state_values(make_log(**data), previous=saved)
    return saved.n_trajectories


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize(("start", "stop"), [(200, 500), (0, 500), (100, 200)])
def test_batches_that_overlap_are_refused(http, ids, start, stop):
    steps = table(0, 900)
    first = post(http, batch(steps, 0, 300, ids))
    both = post(http, batch(steps, 600, 900, ids), previous=first)
    error = post(http, batch(steps, start, stop, ids), 422, previous=both)
    assert "Send only new episodes" in error["detail"]


@pytest.mark.parametrize(("ids", "shared"), [("own", 1), ("none", 60), ("text", 1)])
def test_a_small_overlap_of_long_batches_is_found(ids, shared):
    steps = table(1, 60_000)
    with pytest.raises(DataError, match="has counted episode"):
        joined(batch(steps, 0, 30_000, ids), batch(steps, 30_000 - shared, 60_000, ids))


@pytest.mark.parametrize("ids", IDS)
@pytest.mark.parametrize(("n", "length", "rate"), [(6, 2, 0.5), (60, 1, 0.5), (2000, 1, 0.01)])
def test_batches_whose_episodes_are_alike_by_chance_are_joined(ids, n, length, rate):
    steps = table(2, 12 * n, length, rate)
    assert joined(*(batch(steps, at, at + n, ids) for at in range(0, 12 * n, n))) == 12 * n


@pytest.mark.parametrize("kind", ["sorted", "same users", "same starts"])
def test_an_order_that_every_batch_has_is_no_overlap(kind):
    batches = []
    for day in range(10):
        steps, places = table(day, 1000, 1, 0.02), np.arange(1000)[:, None]
        if kind == "sorted":
            order = np.lexsort([values.ravel() for values in steps.values()])
            steps = {name: values[order] for name, values in steps.items()}
        elif kind == "same users":
            steps = {"state": places, "reward": steps["reward"]}
        else:  # A logger that seldom explores, in a process with no noise.
            explored = steps["reward"]
            steps = {"state": places, "action": explored, "reward": places + explored}
            steps["pscore"] = np.where(explored, 0.02, 0.98)
        batches.append(batch(steps, 0, 1000, "own" if kind == "same users" else "none"))
    assert joined(*batches) == 10_000


def test_the_hashes_that_checkpoints_store_stay_as_they_are():
    row = np.arange(100)[:, None]
    data = batch({"state": row % 7, "action": row % 2, "reward": row / 4}, 0, 100)
    data |= {"step_per_trajectory": None, "trajectory_id": [f"e{each // 2}" for each in range(100)]}
    sample = state_values(make_log(**data)).checkpoint.episode_hashes
    assert (sample.ids[0], sample.runs[0]) == ((21069110609084, 61339804079133), 33304145413196)


def test_an_overlap_is_found_though_some_of_its_episodes_were_cut_differently():
    steps = table(3, 500)
    later = steps | {"reward": steps["reward"] + 2 * (np.arange(500) >= 270)[:, None]}
    with pytest.raises(DataError, match="has counted episode"):
        joined(batch(steps, 0, 300, "own"), batch(later, 200, 500, "own"))
