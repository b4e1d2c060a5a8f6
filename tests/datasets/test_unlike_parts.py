"""Parts and conditions that spell one value in two ways, or two values in one."""

import numpy as np
import pandas as pd
import pytest

from tests.datasets.test_growth import ONE_STEP, SMALL, ask, refusal, store
from tests.support.files import file_bytes, send, upload


def paying(k, first=1.0):
    """One step for each cell, which pays `first`, then twice that, and so on."""
    reward = first * 2.0 ** np.arange(len(k))
    return pd.DataFrame({"k": k, "reward": reward, "pscore": 0.5, "evaluation_policy_pscore": 0.5})


def total(http, id, condition):
    result = ask(http, id, where={"k": condition}, **ONE_STEP)
    return pytest.approx(result["behavior_value"] * result["n_trajectories"])


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_fraction_is_one_value_in_parts_of_either_precision(http, suffix):
    id = send(http, paying(np.float32([0.1, 0.2])).to_parquet(), ".parquet").json()["id"]
    id = store(http, paying([0.1, 0.2], 4), suffix, append_to=id)
    assert total(http, id, 0.1) == total(http, id, {"to": 0.1}).expected == 5
    result = ask(http, id, "state-values", data={"step_per_trajectory": 1, "state": "k"})
    assert [row["state"] for row in result["states"]] == ["0.1", "0.2"]


def test_where_reads_decimal_commas_beside_a_gap(http):
    id = store(
        http,
        paying(["1,5", "2", "", "3"])
        .astype({"reward": int})
        .assign(pscore=1, evaluation_policy_pscore=1),
        decimal="comma",
    )
    assert total(http, id, [1.5, 2]) == 3
    assert total(http, id, {"from": 1.6}) == 10


@pytest.mark.parametrize("typed", [False, True])
def test_a_month_stands_for_all_its_days(http, typed):
    days = ["2026-01-01", "2026-01-31", "2026-02-01", "2026-03-01"]
    content = paying(pd.to_datetime(days) if typed else days).to_parquet()
    id = send(http, content, ".parquet").json()["id"]
    assert total(http, id, ["2026-01", "2026-03-01"]) == 11
    assert total(http, id, {"to": "2026-02"}) == 7


@pytest.mark.parametrize(
    ("cells", "value", "words"),
    [
        (["1.1", "1.10"], "1.10", "one value or two"),
        (["1.1", "1.10", "beta"], 1.1, "one value or two"),
        (pd.array([2**53, 2**53 + 1, None], "Int64"), 2**53 + 1, "lost digits"),
    ],
)
def test_where_takes_no_two_values_for_one(http, cells, value, words):
    id = send(http, paying(cells).to_parquet(), ".parquet").json()["id"]
    body = {"dataset_id": id, "where": {"k": value}, **ONE_STEP}
    assert words in refusal(http.post("/v1/estimates", json=body))


@pytest.mark.parametrize("states", [([0, 1, 9], [0, 1]), ([0, 1], [0, 1, 9])])
def test_a_final_state_in_one_part_alone_shifts_no_other(http, states):
    id = upload(http, SMALL | {"state": states[0]})
    reply = send(http, file_bytes(SMALL | {"state": states[1]}, ".npz"), ".npz", append_to=id)
    assert "final states in all or none" in refusal(reply)


@pytest.mark.parametrize(
    ("first", "second", "count"),
    [
        ({"trajectory_id": [3, 8]}, {"trajectory_id": [3, 8]}, 2),
        ({"done": [1, 0]}, {"done": [0, 1]}, 1),
        ({"trajectory_id": [0, 0]}, {"trajectory_id": [1, 1]}, 0),
    ],
)
def test_a_note_counts_the_episodes_that_no_step_shows_to_go_on(http, first, second, count):
    notes = ask(http, upload(http, SMALL | second, append_to=upload(http, SMALL | first)))["notes"]
    assert [note.split(" go on in a later part")[0] for note in notes] == [
        f"Of the episodes, {count}"
    ] * bool(count)
