"""A row of totals never counts as a step, and an ordinary row is never taken for one."""

import numpy as np
import pytest

from estimators import DataError

RNG = np.random.default_rng(0)
REWARD = RNG.integers(0, 9, 30).tolist()
PSCORE = RNG.uniform(0.1, 0.9, 30).round(2).tolist()
MEANS = float(np.mean(REWARD)), float(np.mean(PSCORE))


def log(*rows, users=None):
    users = users or [f"u{i}" for i in range(30)]
    cells = zip(*zip(users, REWARD, PSCORE, strict=True), *rows, strict=True)
    return dict(zip(["user", "reward", "pscore"], map(list, cells), strict=True))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    "rows",
    [
        [("Total", sum(REWARD), 0.5)],
        [("Grand Total (30 rows)", sum(REWARD), None)],
        [("average", round(MEANS[0], 1), round(MEANS[1], 2))],
        [("Sum", sum(REWARD), 1), ("Mean", *MEANS)],
        [("", *MEANS)],
        [("whatever", sum(REWARD), sum(PSCORE))],
    ],
)
def test_a_summary_row_bars_the_columns(load, rows, suffix):
    with pytest.raises(DataError, match="Remove it") as caught:
        load(log(*rows), suffix).numbers("reward")
    assert caught.value.row == 30


def test_a_data_frame_that_was_read_from_a_spreadsheet_is_checked_too(load):
    """The client sends a frame as an archive, with its unused columns empty."""
    columns = log(("Total", sum(REWARD), sum(PSCORE))) | {"user": []}
    with pytest.raises(DataError, match="as_is"):
        load(columns, ".npz").numbers("reward")


def test_a_last_row_that_only_looks_like_totals_can_be_kept(load):
    columns = log(("all", 7, 0.5), users=list(range(30)))
    with pytest.raises(DataError, match="as_is=true"):
        load(columns).numbers("reward")
    assert load(columns, as_is=True).numbers("reward").tolist() == columns["reward"]


def test_a_word_under_numbers_is_enough(load):
    with pytest.raises(DataError, match="'Total'"):
        load(log(("Total", 7, 0.5), users=list(range(30)))).numbers("reward")


@pytest.mark.parametrize(
    "columns",
    [
        log(("average", *MEANS[:1], 0.5), users=["poor", "average", "good"] * 10),
        log(("total", 3, 0.25)),
        log(("Total Recall", 3, round(MEANS[1], 1))) | {"rank": list(range(31))},
        log(("u30", sum(REWARD), 0.5)),
        {"reward": [1] * 20, "pscore": [0.5] * 20},
        {"reward": [0] * 18 + [1, 1], "click": [1] + [0] * 18 + [1]},
        {"reward": [0, 2, 1], "pscore": [0.25, 0.75, 0.5]},
        {"reward": [0] * 19 + [1, 0], "pscore": [0.5] * 21, "segment": ["new"] * 20 + ["all"]},
    ],
)
def test_an_ordinary_last_row_is_kept(load, columns):
    assert load(columns).numbers("reward").tolist() == columns["reward"]
