"""Every way of handing over a log gives the service's own answer, or a clear refusal."""

import gzip
import io
import zipfile
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from app.datasets import formats
from app.datasets.aliases import ALIASES
from ope_client import Client, InputError, bodies
from tests.support.worlds import as_json

POINT = {"estimators": ["snpdis"], "ci": None}
BANDIT = {"step_per_trajectory": 1, "pscore": [0.5] * 4, "reward": [1.0, 2.0, 4.0, 8.0]}
CHOICES = {"action": ["a", "b", "a", "b"], "evaluation_policy_action": ["a"] * 4}


def value(result):
    return result["snpdis"].value


@pytest.fixture
def frame(arrays):
    dist = arrays["evaluation_policy_action_dist"]
    n = len(dist)
    return pd.DataFrame(
        {
            "patient": pd.Categorical([f"p{i // 5}" for i in range(n)]),
            "seen": pd.date_range("2024-03-30", periods=n, freq="h", tz="Europe/Paris"),
            "Action ": pd.array(arrays["action"], "Int64"),
            "outcome": arrays["reward"],
            "pscore": arrays["pscore"],
            **{f"p{a}": dist[:, a] for a in range(3)},
        }
    ).sample(frac=1, random_state=0)


MAPPING = {
    "trajectory_id": "patient",
    "step": "seen",
    "reward": "outcome",
    "evaluation_policy_action_dist": ["p0", "p1", "p2"],
}


@pytest.fixture
def expected(http, arrays):
    reply = http.post("/v1/estimates", json={"data": as_json(arrays), **POINT})
    return pytest.approx(reply.json()["estimates"][0]["value"], rel=1e-12)


def test_arrays_lists_and_keywords_agree(ope, arrays, expected):
    fortran = np.asfortranarray(arrays["evaluation_policy_action_dist"])
    swapped = arrays["reward"].astype(">f8")
    assert value(ope.estimate(arrays, **POINT)) == expected
    assert value(ope.estimate(as_json(arrays), **POINT)) == expected
    assert value(ope.estimate(**arrays, **POINT)) == expected
    assert value(ope.estimate(data=arrays, **POINT)) == expected
    odd = {"evaluation_policy_action_dist": fortran, "step_per_trajectory": np.int64(5)}
    result = ope.estimate(arrays, **odd, reward=swapped, gamma=np.float32(1), **POINT)
    assert value(result) == expected


def test_frames_agree_and_leave_nothing_stored(ope, frame, expected):
    before = ope.datasets()
    listed = frame.assign(dist=list(frame[["p0", "p1", "p2"]].to_numpy()))
    assert value(ope.estimate(frame, **MAPPING, **POINT)) == expected
    assert value(ope.estimate(pa.Table.from_pandas(frame), **MAPPING, **POINT)) == expected
    arrow_backed = frame.convert_dtypes(dtype_backend="pyarrow")
    assert value(ope.estimate(arrow_backed, **MAPPING, **POINT)) == expected
    for dist in ("dist", frame[["p0", "p1", "p2"]], listed["dist"], frame.columns[-3:]):
        mapping = MAPPING | {"evaluation_policy_action_dist": dist}
        assert value(ope.estimate(listed, **mapping, **POINT)) == expected
    with pytest.raises(InputError, match="Did you mean 'outcome'"):
        ope.estimate(frame, **MAPPING | {"reward": "outcom"})
    assert ope.datasets() == before


@pytest.mark.parametrize(
    "type", [pa.list_(pa.float32()), pa.large_list(pa.int64()), pa.list_(pa.float64(), 2)]
)
def test_arrows_lists_are_a_matrix_however_they_are_sliced(type):
    lists = pa.array([[9, 9], [1, 2], [3, 4], [5, None], None], type)
    for column in (lists[1:3], pa.chunked_array([lists[1:2], lists[2:3]])):
        assert bodies.field_array("x", column).tolist() == [[1, 2], [3, 4]]
    for column in (lists[1:4], lists.take([1, 2, 4])):
        with pytest.raises(InputError, match="row 2"):
            bodies.field_array("x", column)


@pytest.mark.parametrize("names", [list, tuple, pd.Index])
def test_a_function_gets_the_columns_that_are_named_and_not_their_names(ope, names):
    frame = pd.DataFrame(BANDIT | {"action": [0, 1, 0, 1], "age": [20, 70, 70, 20], "size": 1})
    result = ope.estimate(
        frame,
        state_features=names(["age", "size"]),
        evaluation_policy=lambda states: (states["age"] > 50).astype(int),
        **POINT,
    )
    assert value(result) == 1.5


def test_series_agree(ope, frame, expected):
    fields = {field: frame[columns] for field, columns in MAPPING.items()}
    fields |= {"action": frame["Action "], "pscore": frame["pscore"]}
    assert value(ope.estimate(fields, **POINT)) == expected
    assert value(ope.estimate(fields, step=frame["seen"].map(str), **POINT)) == expected


@pytest.mark.parametrize("name", ["log.csv", "LOG.CSV.GZ", "log.parquet", "log.jsonl"])
def test_files_agree(ope, frame, expected, tmp_path, name):
    csv = frame.to_csv(index=False).encode()
    lines = frame.to_json(orient="records", lines=True, double_precision=15, date_format="iso")
    content = {"csv": csv, "GZ": gzip.compress(csv), "parquet": frame.to_parquet()}
    (tmp_path / name).write_bytes(content.get(name.split(".")[-1], lines.encode()))
    assert value(ope.estimate(tmp_path / name, **MAPPING, **POINT)) == expected


def test_a_spreadsheet_export_is_read_as_it_was_saved(ope, frame, expected, tmp_path):
    text = frame.rename(columns={"outcome": "Güte"}).to_csv(index=False, sep=";", decimal=",")
    (tmp_path / "log.csv").write_text("Export\n" + text, encoding="cp1252")
    how = {"encoding": "cp1252", "decimal": "comma", "skip_rows": 1}
    with ope.upload(str(tmp_path / "log.csv"), **how) as log:
        assert value(ope.estimate(log, **MAPPING | {"reward": "Güte"}, **POINT)) == expected


def test_a_frame_with_a_row_of_totals_is_refused_unless_it_is_meant(ope):
    frame = pd.DataFrame({"user": "u", "reward": np.arange(12.0), "pscore": 1 / 16})
    frame.loc[12] = ["Total", 66, 0.75]
    fields = {"step_per_trajectory": 1, "evaluation_policy_pscore": "pscore", **POINT}
    with pytest.raises(InputError, match="totals"):
        ope.estimate(frame, **fields)
    with ope.upload(frame, as_is=True) as log:
        assert value(ope.estimate(log, **fields)) == pytest.approx(132 / 13)


def test_the_client_knows_every_suffix_that_the_service_reads():
    assert {s: formats.MEDIA_TYPES[t] for s, t in bodies.MEDIA_TYPES.items()} == formats.SUFFIXES
    codecs = {s: formats.CONTENT_ENCODINGS[e] for s, e in bodies.CONTENT_ENCODINGS.items()}
    assert codecs == formats.COMPRESSED_SUFFIXES


def test_the_client_sends_every_column_that_another_tools_name_makes_a_field():
    assert all(bodies._is_telling(name) for names in ALIASES.values() for name in names)


def test_arrays_go_in_binary_and_unused_columns_stay_at_home(server, arrays, frame):
    sent = []
    hooks = {"request": [lambda request: sent.append((request.headers, request.read()))]}
    with Client(server.url, event_hooks=hooks) as ope:
        ope.estimate(arrays, **POINT)
        ope.estimate(frame.assign(address="12 Secret Street"), **MAPPING, **POINT)
    (headers, inline), (_, uploaded) = sent[:2]
    assert headers["content-type"] == "application/x-npz"
    assert arrays["reward"].tobytes() in inline
    assert "p199".encode("utf-32-le") in uploaded
    assert "Secret".encode("utf-32-le") not in uploaded
    assert "address.npy" in zipfile.ZipFile(io.BytesIO(uploaded)).namelist()


TIMES = pd.date_range("2024-01-01", periods=4)
CODED = pa.chunked_array([pa.array(["a", "b", None, "b"]).dictionary_encode()])
CODED_NUMBERS = pa.array([5, 6, None, 5]).dictionary_encode()
GAPS = {
    "None among text": ("action", ["a", "b", None, "b"]),
    "NaN among text": ("action", ["a", "b", float("nan"), "b"]),
    "empty text": ("action", np.array(["a", "b", "", "b"])),
    "categorical": ("action", pd.Series(["a", "b", None, "b"], dtype="category")),
    "nullable text": ("action", pd.Series(["a", "b", None, "b"], dtype="string")),
    "Arrow dictionary": ("action", CODED),
    "Arrow dictionary in pandas": ("action", pd.Series(CODED, dtype=pd.ArrowDtype(CODED.type))),
    "Arrow dictionary in a table": ("reward", pa.table({"x": CODED_NUMBERS})),
    "masked text": ("action", np.ma.array(["a", "b", "a", "b"], mask=[0, 0, 1, 0])),
    "categorical ids": ("trajectory_id", pd.Series([1, 2, None, 4], dtype="category")),
    "nullable ids": ("trajectory_id", pd.Series([1, 2, None, 4], dtype="Int64")),
    "None among numbers": ("reward", [1, 2, None, 4]),
    "masked numbers": ("reward", np.ma.array([1, 2, 3, 4], mask=[0, 0, 1, 0])),
    "decimals": ("reward", [Decimal(1), Decimal(2), Decimal("NaN"), Decimal(4)]),
    "nullable flags": ("done", pd.Series([True, True, None, True], dtype="boolean")),
    "times": ("step", pd.Series(TIMES).mask(np.arange(4) == 2)),
    "zoned times": ("step", pd.Series(TIMES.tz_localize("UTC")).mask(np.arange(4) == 2)),
    "absent row": ("pscore", [[0.5], [0.5], None, [0.5]]),
    "ragged row": ("pscore", [[0.5], [0.5], [0.5, 0.5], [0.5]]),
    "text among numbers": ("reward", [1, 2, "n/a", 4]),
}


@pytest.mark.parametrize(("field", "values"), GAPS.values(), ids=GAPS)
def test_a_missing_value_is_refused_with_its_row(ope, field, values):
    log = BANDIT | CHOICES | {field: values}
    if field in ("trajectory_id", "done", "step"):
        del log["step_per_trajectory"]
    if field == "step":
        log["trajectory_id"] = [1, 1, 1, 1]
    with pytest.raises(InputError) as inline:
        ope.estimate(log, **POINT)
    count = log.pop("step_per_trajectory", None)
    with ope.upload(log) as stored, pytest.raises(InputError) as uploaded:
        ope.estimate(stored, step_per_trajectory=count, **POINT)
    for error in (inline.value, uploaded.value):
        assert (error.field, error.row) == (field, 2)


IDS = {
    "past 53 bits": [2**60 + i for i in range(4)],
    "decimal": [Decimal(2**60 + i) for i in range(4)],
    "uuid": [UUID(int=i) for i in range(4)],
    "bytes": np.array([b"a", b"b", b"c", "é".encode()]),
    "variable-width text": np.array(list("abcd"), dtype=np.dtypes.StringDType()),
    "nullable": pd.Series([2**60 + i for i in range(4)], dtype="Int64"),
}


@pytest.mark.parametrize("ids", IDS.values(), ids=IDS)
def test_distinct_ids_stay_distinct(ope, ids):
    result = ope.estimate(BANDIT | CHOICES, step_per_trajectory=None, trajectory_id=ids, **POINT)
    assert (result.n_trajectories, value(result)) == (4, 2.5)


def test_many_text_labels_go_in_binary_too(ope):
    n = bodies.MAX_NAMES + 4
    log = {name: np.resize(values, n) for name, values in (BANDIT | CHOICES).items()}
    assert value(ope.estimate(log, step_per_trajectory=1, **POINT)) == pytest.approx(2.5)


def test_times_are_ordered_as_instants(ope):
    noon = datetime(2024, 1, 1, 12, tzinfo=UTC)
    earlier = datetime(2024, 1, 1, 13, tzinfo=timezone(timedelta(hours=5)))
    log = {"trajectory_id": [0, 0], "reward": [1, 0], "pscore": [1, 1]}
    log["evaluation_policy_pscore"] = [1, 1]
    assert value(ope.estimate(log, step=[noon, earlier], gamma=0.5, **POINT)) == 0.5
    with pytest.raises(InputError, match="time zone"):
        ope.estimate(log, step=[noon, datetime(2024, 1, 1)])


def test_an_unused_column_of_anything_is_stored(ope):
    odd = {"mixed": [1, "a", None, 2.5], "objects": [{}, {"a": 1}, (), set()], "none": [None] * 4}
    with ope.upload(pd.DataFrame(BANDIT | CHOICES | odd)) as log:
        assert [column.name for column in log.columns][-3:] == list(odd)
        assert value(ope.estimate(log, **POINT)) == 2.5


def test_a_gap_in_a_column_that_goes_as_text_is_still_a_gap(ope):
    table = pa.table(
        BANDIT | CHOICES | {"step_per_trajectory": [1] * 4, "id": [b"a", None, b"c", b"d"]}
    )
    with pytest.raises(InputError, match="the cell is empty") as caught:
        ope.estimate(table, trajectory_id="id")
    assert caught.value.row == 1


def test_a_series_in_another_order_than_the_frame_is_refused(ope, frame):
    with pytest.raises(InputError, match="another order"):
        ope.estimate(frame, **MAPPING, pscore=frame["pscore"].sort_index())
    for index in (frame.index + 10**6, pd.MultiIndex.from_frame(frame[["patient", "seen"]])):
        renumbered = frame["pscore"].set_axis(index)
        assert ope.estimate(frame, **MAPPING, pscore=renumbered, **POINT).n_trajectories == 200


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (np.ones((4, 2)), {}, "A log is a path"),
        ("log.xls", {}, "'.xls' names no format"),
        (pd.DataFrame({"r": [1]}), {}, "Map the fields"),
        (pd.DataFrame([[1, 2]], columns=["reward", "reward"]), {}, "more than one column"),
        (BANDIT | CHOICES, {"gama": 0.9}, "Did you mean 'gamma'"),
        (BANDIT | CHOICES, {"gamma": float("nan")}, "gamma"),
        (BANDIT | CHOICES, {"estimators": {"dr"}}, "cannot be a set"),
        (BANDIT | CHOICES, {"reward": iter([1])}, "must be an array"),
        (BANDIT | CHOICES, {"reward": []}, "no rows"),
        (BANDIT | CHOICES, {"reward": [2**70] * 4}, "past 64 bits"),
        (BANDIT | CHOICES, {"action": [1, "1", 1, 1]}, r"row 1.*is text"),
        (BANDIT | CHOICES, {"state": ["x" * 10**6] + ["y"] * 10**3}, "too long"),
        (BANDIT | CHOICES | {"rewards": [1]}, {}, "Did you mean 'reward'"),
    ],
)
def test_bad_input_names_its_cause(ope, log, options, message):
    with pytest.raises(InputError, match=message):
        ope.estimate(log, **options)
