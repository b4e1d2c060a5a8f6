"""Rows that were exported twice, and rows that are only alike."""

import numpy as np
import pandas as pd
import pytest

from tests.estimates.test_episodes import (
    BANDIT,
    CLICKS,
    DAYS,
    ON_POLICY,
    ONE_STEP,
    RNG,
    VISIT,
    VISITS,
    earned,
    ope,
    refusal,
    run,
)

__all__ = ["ope", "run"]


@pytest.mark.parametrize(
    ("frames", "flags"),
    [
        ([VISITS, VISITS], []),
        ([VISITS] * 3, []),
        ([VISITS, VISITS[200:]], []),
        ([VISITS.assign(timestamp=DAYS).iloc[[*range(9), *range(8, 400)]]], []),
        ([VISITS.assign(done=VISIT == 3).drop(columns="trajectory_id")] * 2, []),
        ([BANDIT, BANDIT[250:]], ONE_STEP),
        ([pd.concat([BANDIT, BANDIT]).sort_values("reward")], ONE_STEP),
        ([CLICKS, CLICKS], ONE_STEP),
    ],
)
def test_rows_that_were_exported_twice_are_refused_unless_they_are_meant(run, frames, flags):
    assert "repeats row" in refusal(run(pd.concat(frames), *flags))
    assert run(pd.concat(frames), *flags, "--as-is").json["n_steps"] == sum(map(len, frames))


def test_a_repeat_is_found_in_a_log_too_long_to_compare_whole(run):
    frame = pd.DataFrame({"reward": RNG.normal(size=300_000), **ON_POLICY})
    error = refusal(run(pd.concat([frame, frame[1000:3000]]), *ONE_STEP, suffix=".parquet"))
    assert "repeats row" in error


@pytest.mark.parametrize("levels", [2, 30, 300, 3000])
@pytest.mark.parametrize("ordered", [False, True])
def test_rows_that_are_alike_by_chance_are_kept(run, levels, ordered):
    reward = np.random.default_rng(levels).integers(levels, size=3000)
    frame = pd.DataFrame({"reward": np.sort(reward) if ordered else reward, **ON_POLICY})
    assert earned(run(frame, *ONE_STEP)) == reward.mean()


def test_a_few_long_episodes_share_rows_by_chance(run):
    step, rng = np.tile(np.arange(300), 3), np.random.default_rng(3)
    frame = pd.DataFrame({"t": step, "reward": rng.integers(3, size=900), **ON_POLICY})
    assert run(frame, "--step-per-trajectory", 300).json["n_trajectories"] == 3


@pytest.mark.parametrize("frames", [[BANDIT] * 2, [CLICKS] * 2, [BANDIT, BANDIT[200:]]], ids=len)
@pytest.mark.parametrize("column", ["row_id", "source"])
def test_a_second_export_is_known_though_it_has_its_own_row_numbers_or_name(run, frames, column):
    frame = pd.concat([each.assign(source=f"file {at}") for at, each in enumerate(frames)])
    if column == "row_id":
        frame = frame.drop(columns="source").assign(row_id=np.arange(len(frame)))
    assert "in every column that is read" in refusal(run(frame, *ONE_STEP))
    assert run(frame, *ONE_STEP, "--as-is").json["n_steps"] == len(frame)


def test_a_copy_in_the_middle_of_a_log_is_refused(run):
    frame = pd.concat([BANDIT[:200], BANDIT[50:100], BANDIT[200:]])
    assert "row 201 of the data repeats row 51 " in refusal(run(frame, *ONE_STEP))


@pytest.mark.parametrize("rate", [0, 0.02])
def test_the_same_users_on_two_days_are_no_second_export(run, rate):
    rng = np.random.default_rng(4)
    users = pd.DataFrame({"user": np.arange(500), "pscore": rng.uniform(0.4, 0.6, 500)})
    frame = pd.concat([users.assign(day=1), users.assign(day=2)])
    frame = frame.assign(reward=1 * (rng.random(1000) < rate), evaluation_policy_pscore=0.5)
    assert earned(run(frame, *ONE_STEP, "--cluster-id", "user")) == frame["reward"].mean()


def test_two_steps_with_no_click_are_alike_by_chance(run):
    reward = 1 * (np.random.default_rng(5).random(1000) < 0.02)
    frame = pd.DataFrame({"trajectory_id": np.arange(1000) // 2, "reward": reward, **ON_POLICY})
    assert earned(run(frame)) == reward.sum() / 500


@pytest.mark.parametrize("seed", range(12))
def test_a_simulators_episodes_are_alike_until_they_branch(run, seed):
    explored = np.random.default_rng(seed).random((30, 60)) < 0.03
    reward = np.sin(np.cumsum(1 + explored * np.log(np.arange(2, 62)), axis=1)).round(6)
    frame = pd.DataFrame({"reward": reward.ravel(), **ON_POLICY})
    assert earned(run(frame, "--step-per-trajectory", 60)) == reward.sum() / 30
