"""What a stored column gives as numbers, labels, flags and positions."""

import datetime as dt
import decimal
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from app.datasets.errors import EMPTY
from estimators import DataError
from tests.support.files import CONTENT_TYPES
from tests.support.server import ROOT

TABLES = [suffix for suffix in CONTENT_TYPES if suffix != ".npz"]


def fault(read, column="x"):
    with pytest.raises(DataError) as caught:
        read(column)
    assert caught.value.field == column
    return caught.value.row, caught.value.message


def column(cells):
    return {"x": cells, "other": ["-"] * len(cells)}


def spelled(coded):
    assert coded.labels.tolist() == sorted(set(coded.labels.tolist()))
    return coded.labels[coded.codes].tolist()


@pytest.mark.parametrize("suffix", CONTENT_TYPES)
def test_each_format_gives_back_what_was_written(load, suffix):
    columns = {
        "id": [2**62 + 1, -(2**62), 2**62 + 2],
        "reward": [0.1 + 0.2, -1e-300, 1 / 3],
        "action": ["right", "gauche, « é »", "right"],
        "dist": [[0.1, 0.9], [1.0, 0.0], [1 / 3, 2 / 3]],
        "done": [False, True, True],
    }
    dataset = load(columns, suffix)
    assert (dataset.names, dataset.n_rows) == (list(columns), 3)
    assert dataset.labels("id").tolist() == columns["id"]
    assert dataset.numbers("reward").tolist() == columns["reward"]
    assert spelled(dataset.labels("action")) == columns["action"]
    assert dataset.numbers("dist").tolist() == columns["dist"]
    assert dataset.flags("done").tolist() == columns["done"]
    assert dataset.numbers("done").tolist() == [0, 1, 1]


@settings(
    max_examples=30,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=9),
    st.sampled_from([".csv", ".jsonl", ".json"]),
)
def test_floats_survive_text_to_the_last_bit(load, values, suffix):
    assert load(column(values), suffix).numbers("x").tolist() == values


@pytest.mark.parametrize("suffix", TABLES)
def test_a_late_gap_spoils_its_own_column_alone(load, suffix):
    n = 70_000
    dataset = load({"x": [1] * n + [None, 1], "late": [1] * n + [0.5, 2]}, suffix)
    assert dataset.numbers("late").sum() == n + 2.5
    for read in (dataset.numbers, dataset.labels, dataset.flags, dataset.positions):
        row, message = fault(read)
        assert row == n
        assert "empty" in message


@pytest.mark.parametrize(
    "cell", ["n/a", "NaN", "#DIV/0!", "1,234", "0,5", "12%", "$3", "(4)", "1 234", "0x10", "1_0"]
)
def test_a_cell_that_is_no_plain_number_is_named(load, cell):
    row, message = fault(load(column([1, 2, cell, "later"])).numbers)
    assert row == 2
    assert repr(cell) in message


@pytest.mark.parametrize(
    "cell", ["0", "-10", str(-(2**63)), "00", "07", "-0", "-07", "+7", "0x1F", "0x" + "F" * 16]
)
def test_an_integer_keeps_its_spelling(load, cell):
    dataset = load(column(["-1", cell, "0"]))
    assert dataset.cells("x").text().to_pylist() == ["-1", cell, "0"]
    assert (dataset.describe("x").type == "integer") == (cell in ("0", "-10", str(-(2**63))))


def test_the_decimal_mark_is_stated_and_never_guessed(load):
    text = "x;y\n1,234;1.234\n0,5;950\n"
    assert "decimal=comma" in fault(load(text).numbers)[1]
    assert load(text, decimal="comma").numbers("x").tolist() == [1.234, 0.5]
    assert "'1.234' has a point" in fault(load(text, decimal="comma").numbers, "y")[1]


def test_a_ledgers_signs_and_full_width_digits(load):
    wide = "".join(chr(ord(mark) + 0xFEE0) for mark in "-12.5")
    cells = ["(126.34)", "126.34-", "(1,234.50)", "7-", wide, "3"]
    assert load(column(cells)).numbers("x").tolist() == [-126.34, -126.34, -1234.5, -7, -12.5, 3]
    assert load("x;y\n1,5-;1\n2;1\n", decimal="comma").numbers("x").tolist() == [-1.5, 2]
    assert "thousands" in fault(load("x;y\n1.234-;0,5\n950;1,5\n").numbers)[1]
    for cell in ("(1,2)", "-1-", "(-1.5)", "1,234-", "10²"):
        assert fault(load(column(["1", cell])).numbers)[0] == 1


def test_a_number_with_both_marks_has_one_reading(load):
    assert load(column(["950", "-1,234.5"])).numbers("x").tolist() == [950, -1234.5]
    assert load(column(["0,5", "1.234,5"]), decimal="comma").numbers("x").tolist() == [0.5, 1234.5]
    assert fault(load(column(["1,234.5", "1.234,5"])).numbers)[0] == 1


def test_points_may_mark_thousands_in_a_file_with_decimal_commas(load):
    dataset = load("x;pscore;sure\n950;0,5;0.125\n1.234;0,25;1.5\n")
    row, message = fault(dataset.numbers)
    assert row == 1
    assert "'1.234'" in message
    assert load('x,tags\n1.234,"1,2"\n', as_is=True).numbers("x").tolist() == [1.234]
    assert dataset.numbers("sure").tolist() == [0.125, 1.5]
    assert load('x,note\n950,"1,234"\n1.234,"5,678"\n').numbers("x").tolist() == [950, 1.234]


@pytest.mark.parametrize("suffix", TABLES)
@pytest.mark.parametrize("cell", [[0.5], [0.5, None], [0.2, 0.3, 0.5], [], None])
def test_an_uneven_list_is_named(load, suffix, cell):
    assert fault(load(column([[0.5, 0.5], [0.1, 0.9], cell]), suffix).numbers)[0] == 2


def test_lists_are_read_as_numpy_prints_them_but_not_when_cut_short(load):
    assert load(column(["[0.25 0.75]", "[ 1.\n 0.]"])).numbers("x").tolist() == [
        [0.25, 0.75],
        [1, 0],
    ]
    assert load(column([["0.5", "1"]]), ".jsonl").numbers("x").tolist() == [[0.5, 1]]
    for cell in ("[0.1 0.2 ... 0.1]", "[0,25 0,75]", "[1,,2]"):
        assert fault(load(column([cell])).numbers)[0] == 0


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_ids_past_64_bits_keep_their_digits(load, suffix):
    ids = [10**25 + 1, 10**25 + 2, 2**64 - 1]
    assert spelled(load(column(ids), suffix).labels("x")) == [str(id) for id in ids]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.0", "1", "+2", "-3.00"], [1, 1, 2, -3]),
        (["99999", "1e+05"], [99999, 100000]),
        (["9007199254740993.0", "9007199254740992"], [2**53 + 1, 2**53]),
    ],
)
def test_whole_numbers_are_labels_however_they_are_spelled(load, cells, expected):
    assert load(column(cells)).labels("x").tolist() == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["007", "008"],
        ["1", "2", "3", "4", "end"] * 2,
        ["3.1", "3.2"],
        ["None", "aspirin"],
        ["AA", "Aa"],
        ["aBc", "abc", "Abc"],
    ],
)
def test_names_stay_as_they_are(load, cells):
    assert spelled(load(column(cells)).labels("x")) == cells


def test_outer_spaces_and_the_form_of_an_accent_make_no_new_label(load):
    assert spelled(load(column(["café", " cafe\u0301\u00a0"])).labels("x")) == ["café", "café"]


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["1", "2", "NA"], "missing"),
        (["a", "b", "NULL"], "missing"),
        (["a", "b", "NA"], "missing"),
        (["1", "2", "1.23457E+17"], "lost digits"),
        (["1", "2", "l"] + ["3"] * 9, "other cells"),
        (["7", "8", "07"], "one label or two"),
        (["1.1", "1.2", "1.10"], "one label or two"),
        (["sick", "well", "Sick"], "one label or two"),
        (["sick", "well", "sick."], "one label or two"),
    ],
)
def test_a_doubtful_label_is_refused_unless_the_file_is_taken_as_it_is(load, cells, words):
    row, message = fault(load(column(cells)).labels)
    assert row == 2
    assert words in message
    assert "as_is=true" in message
    assert spelled(load(column(cells), as_is=True).labels("x")) == cells


@pytest.mark.parametrize(("cell", "words"), [("", "empty"), ("c" * 2000, "too long")], ids=len)
def test_what_can_be_no_label(load, cell, words):
    row, message = fault(load(column(["a", "b", cell]), as_is=True).labels)
    assert (row, words in message) == (2, True)


@pytest.mark.parametrize("suffix", CONTENT_TYPES)
def test_true_and_false_are_the_labels_1_and_0(load, suffix):
    assert load(column([True, False]), suffix).labels("x").tolist() == [1, 0]


@pytest.mark.parametrize("suffix", [".parquet", ".arrows", ".feather"])
@pytest.mark.parametrize("cells", [["a", "b", None, "a"], [5, 6, None, 5]], ids=str)
def test_a_null_among_categories_is_a_gap(load, suffix, cells):
    coded = pa.array(cells).dictionary_encode()
    columns = {"x": coded, "in": pa.StructArray.from_arrays([coded], ["side"])}
    if suffix != ".parquet":  # Arrow may also keep the null among the labels.
        columns["y"] = pa.array(cells).dictionary_encode(null_encoding="encode")
    dataset = load(columns, suffix)
    for name in dataset.names:
        assert fault(dataset.labels, name) == (2, EMPTY)


def test_categories_as_polars_writes_them(load):
    labels, codes = pa.array(["b", "a"], pa.string_view()), pa.array([0, 1, 0], pa.uint32())
    dataset = load({"x": pa.DictionaryArray.from_arrays(codes, labels)}, ".feather")
    assert spelled(dataset.labels("x")) == ["b", "a", "b"]


def test_float_ids_must_be_exact(load):
    dataset = load({"ok": [1.0, 2.0], "x": np.float32([1, 2**24])}, ".npz")
    assert dataset.labels("ok").dtype == np.int64
    assert fault(dataset.labels)[0] == 1


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".parquet", ".npz"])
def test_a_few_fractions_are_labels_and_many_are_measurements(load, suffix):
    doses, weights = [2.0, 0.5, 10.0, 0.1] * 15, [70 + i / 4 for i in range(60)]
    dataset = load({"dose": doses, "x": weights}, suffix)
    assert spelled(dataset.labels("dose")) == list(map(str, doses))
    assert fault(dataset.labels)[0] == 1
    assert "state_features" in fault(dataset.labels)[1]
    assert len(load(column(weights), suffix, as_is=True).labels("x").labels) == 60


def test_flags(load):
    dataset = load({"a": ["TRUE", "false"], "b": ["yes", "N"], "c": [1.0, 0.0], "x": [0, 2]})
    assert [dataset.flags(name).tolist() for name in "abc"] == [[True, False]] * 3
    assert fault(dataset.flags) == (1, "2 is not true, false, 1 or 0")
    assert fault(load(column(["true", "maybe"])).flags)[0] == 1


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-01", "2024-03-01 00:00:01"],
        ["2024-03-01T01:00:00+01:00", "2024-02-29 19:00:01-05:00"],
        ["2024-03-01 00:00:00 UTC", "2024-03-01T00:00:01.000000000Z"],
        ["2024/03/01 00:00:00", "2024/03/01 00:00:01"],
    ],
)
def test_timestamps_are_instants(load, cells):
    expected = np.array(["2024-03-01T00:00:00", "2024-03-01T00:00:01"], "datetime64[s]")
    assert_array_equal(load(column(cells)).positions("x"), expected)


@pytest.mark.parametrize(
    ("cells", "row"),
    [
        (["01/02/2024", "02/01/2024"], 0),
        (["01.02.2024"], 0),
        (["2024-01-01 10:00:00Z", "2024-01-01 10:00:00"], 1),
        (["2024-01-01", "2024-02-30"], 1),
        (["1", "2", "2024-01-01"], 2),
    ],
)
def test_an_ambiguous_time_is_refused(load, cells, row):
    found, message = fault(load(column(cells)).positions)
    assert found == row
    assert cells[row] in message


def test_the_types_of_arrow(load):
    day = dt.date(2024, 1, 2)
    columns = {
        "category": pa.array(["b", "a"]).dictionary_encode(),
        "money": [decimal.Decimal("1.50"), decimal.Decimal("2.25")],
        "day": [day, day + dt.timedelta(1)],
        "wait": [dt.timedelta(2), dt.timedelta(1)],
        "half": pa.array(np.float16([0.5, 1])),
        "nested": [{"p": 0.5}, {"p": 0.25}],
        "uuid": pa.array([b"\xff" * 16, b"\x00" * 16], pa.uuid()),
        "x": pa.array([[("k", 1)], []], pa.map_(pa.string(), pa.int8())),
    }
    for suffix in (".parquet", ".arrows"):
        dataset = load(columns, suffix)
        assert spelled(dataset.labels("category")) == ["b", "a"]
        assert spelled(dataset.labels("uuid")) == ["ff" * 16, "00" * 16]
        assert dataset.numbers("money").tolist() == [1.5, 2.25]
        assert dataset.positions("day").tolist() == columns["day"]
        assert dataset.positions("wait").argsort().tolist() == [1, 0]
        assert dataset.numbers("half").tolist() == [0.5, 1]
        assert dataset.numbers("nested.p").tolist() == [0.5, 0.25]
        assert "map" in fault(dataset.numbers)[1]
        assert "timestamps" in fault(dataset.numbers, "day")[1]


def test_names_ignore_case_and_outer_spaces_but_are_never_guessed(load):
    dataset = load(" Reward ,p,P,x,x\n1,2,3,4,5\n")
    assert dataset.find("reward") == " Reward "
    assert (dataset.find("p"), dataset.find("P"), dataset.find("q")) == ("p", "P", None)
    assert "more than one column" in fault(dataset.find)[1]
    assert "more than one column" in fault(dataset.find, "p ")[1]
    assert "Reward" in fault(dataset.numbers, "Rewards")[1]


def test_reading_numbers_copies_nothing_and_imports_no_reader(load):
    dataset = load(column([0.5, 1.5]))
    values = dataset.numbers("x")
    assert (type(values), values.flags.owndata, values.flags.writeable) == (
        np.ndarray,
        False,
        False,
    )
    script = (
        "import sys; from app.datasets import routes, dataset;"
        "dataset.Dataset(sys.argv[1]).numbers('x');"
        "assert not {'pyarrow', 'duckdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, dataset.path], cwd=ROOT, check=True)
