"""States as people store them: with words, gaps, and several columns."""

import numpy as np
import pandas as pd
import pytest

from estimators import DataError, make_log
from tests.cli.conftest import ope

__all__ = ["ope"]
FLAGS = ["--step-per-trajectory", 1, "--random-state", 0, "--json"]


def patients(n=2000):
    """The unit, and whether lactate was measured, each add 1."""
    rng = np.random.default_rng(0)
    unit, action = rng.choice(["medical", "surgical"], n), rng.integers(2, size=n)
    lactate = np.where(rng.random(n) < 0.3, np.nan, rng.random(n).round(3))
    reward = action + (unit == "surgical") + 1.0 * np.isnan(lactate)
    columns = {"unit": unit, "lactate": lactate, "action": action, "reward": reward}
    return pd.DataFrame(columns | {"pscore": 0.5, "evaluation_policy_action": 1})


def model_value(result):
    return next(row["value"] for row in result["estimates"] if row["estimator"] == "dm")


def truth(frame):
    return pytest.approx((frame["reward"] - frame["action"] + 1).mean(), abs=0.005)


@pytest.mark.parametrize("gap", ["", "NA", "NaN", "null", "-"])
def test_a_file_with_words_and_gaps(ope, gap):
    (frame := patients()).to_csv("log.csv", na_rep=gap)
    result = ope("estimate", "log.csv", "--state-features", "unit,lactate", *FLAGS).json
    assert model_value(result) == truth(frame)
    assert result["fitted"][0]["score"] < 0.01 * result["fitted"][0]["baseline_score"]


def test_rows_of_json_and_a_frame_give_the_same_features(http):
    frame = patients(300)
    table = frame[["unit", "lactate"]]
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    data = frame.drop(columns=["unit", "lactate"]).to_dict("list") | {"step_per_trajectory": 1}
    first, second = (make_log(**data, state_features=x).state_features for x in (table, rows))
    assert first.shape == (300, 4)
    np.testing.assert_array_equal(first, second)
    result = http.post("/v1/estimates", json={"data": data | {"state_features": rows}}).json()
    assert model_value(result) == truth(frame)


@pytest.mark.parametrize("slip", ["1.2.3", "high", "1,5"])
def test_a_slip_among_measurements_is_refused_and_not_made_a_category(ope, slip):
    frame = patients(100).astype({"lactate": object})
    frame.loc[40, "lactate"] = slip
    frame.to_csv("log.csv")
    error = ope("estimate", "log.csv", "--state-features", "unit,lactate", *FLAGS[:-1]).err
    assert slip in error
    assert "lactate" in error


@pytest.mark.parametrize("rows", [[[1.0], ["a"]], [["a"], [1.0]], [[1.0], [np.inf]]])
def test_a_cell_that_does_not_fit_its_column_is_refused_by_its_row(rows):
    with pytest.raises(DataError) as caught:
        make_log(step_per_trajectory=1, reward=[0, 1], state_features=rows)
    assert (caught.value.field, caught.value.row) == ("state_features", 1)


def test_several_columns_make_one_state(ope):
    frame = patients()
    frame.assign(tested=1 * frame["lactate"].notna()).to_csv("log.csv")
    result = ope("state-values", "log.csv", "--state", "unit,tested", *FLAGS).json
    values = {row["state"]: row["weighted"] for row in result["states"]}
    assert values == pytest.approx(
        {"medical|0": 2, "medical|1": 1, "surgical|0": 3, "surgical|1": 2}
    )


@pytest.mark.parametrize(
    ("cell", "words"),
    [
        (lambda i: f"{i} mg", "too many for a category"),
        (lambda i: "not measured" if i % 5 < 3 else str(i), "too many for a category"),
        (lambda i: ["", "602", f"2.{i:03}"][i % 3], "thousands separator"),
    ],
)
def test_measurements_that_are_not_plain_numbers_are_refused(ope, cell, words):
    patients(900).assign(dose=list(map(cell, range(900)))).to_csv("log.csv")
    error = ope("estimate", "log.csv", "--state-features", "dose", *FLAGS[:-1]).err
    assert words in " ".join(error.split())


def test_bands_with_no_letters_are_categories(ope):
    frame = patients()
    frame.assign(unit=np.where(frame["unit"] == "medical", "18-64", "65+")).to_csv("log.csv")
    result = ope("estimate", "log.csv", "--state-features", "unit,lactate", *FLAGS).json
    assert model_value(result) == truth(frame)


@pytest.mark.parametrize("rows", [[["1"], ["2.5"]], [[10**400], [None]]])
def test_quoted_and_enormous_numbers_are_refused(rows):
    with pytest.raises(DataError, match=r"quotes|too large"):
        make_log(step_per_trajectory=1, reward=[0, 1], state_features=rows)


@pytest.mark.parametrize("gap", [None, "NA", pd.NA, np.nan])
def test_a_gap_gets_the_median_and_a_mark(gap):
    log = make_log(step_per_trajectory=1, reward=[0, 1, 2], state_features=[[gap], [1], [3]])
    assert log.state_features.tolist() == [[2, 1], [1, 0], [3, 0]]
