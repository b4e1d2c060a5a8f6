"""Files as people save them give the clean file's columns, or a refusal that names the cause."""

import bz2
import gzip
import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from app.datasets.lines import BATCH_ROWS
from app.errors import ServiceError
from estimators import DataError
from tests.support.files import CONTENT_TYPES, file_bytes

CLEAN = "id,reward,note\n1,0.5,a\n2,1.5,b\n3,-2,c\n"
LONG = "id,reward,note\n" + "1,0.5,a\n" * 50_000
TABLE = {"id": [1, 2, 3], "reward": [0.5, 1.5, -2]}


def refusal(load, *arguments, **options):
    with pytest.raises(ServiceError) as caught:
        load(*arguments, **options)
    problem = caught.value.problem
    assert 400 <= problem.status < 500
    assert "pytest-" not in problem.detail  # No path of the server's.
    return problem.detail


def assert_clean(dataset):
    assert {name: dataset.numbers(name).tolist() for name in TABLE} == TABLE


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("-", "−"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("a\n", "a\n\n   \n,,\n"),
        CLEAN.replace(",b", ',"b,\n""c"""'),
        CLEAN.replace(",b", ',5" nail'),
        CLEAN.replace(",b", ",\0"),
        CLEAN.replace(",", "\t").replace("\ta", "\t1,2,3,4").replace("\tb", "\t1,2,3,4"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeffsep=^\r\n" + CLEAN.replace(",", "^"),
        "My log\nExported: today\n\n" + CLEAN,
        "My log,,\n,,\n" + CLEAN,
        "note,id,reward\n#a,1,0.5\nb,2,1.5\nc,3,-2",
    ],
)
def test_a_csv_variant_reads_as_the_clean_file(load, text):
    assert_clean(load(text))


def test_what_the_sender_states_is_used(load):
    assert_clean(load(CLEAN.encode("utf-16"), encoding="utf-16"))
    assert_clean(load("Title\n\n" + CLEAN, skip_rows=2))
    assert "charset" in refusal(load, CLEAN, encoding="zip")
    assert ".parquet" in refusal(load, CLEAN, ".xls")


@pytest.mark.parametrize("suffix", [".csv", ".jsonl", ".json"])
def test_a_byte_of_another_charset_spoils_only_its_own_column(load, suffix):
    text = file_bytes({"a": ["cafe", "X", "Y"]} | TABLE, suffix).decode()
    content = text.replace("X", "é").replace("Y", "è").encode("cp1252")
    assert_clean(dataset := load(content, suffix))
    for read in (dataset.labels, dataset.features):
        with pytest.raises(DataError, match=r"a\[1\].*cp1252"):
            read("a")
    assert "cp1252" in refusal(load, content, suffix, as_is=True)
    assert load(content, suffix, encoding="cp1252").labels("a").label(1) == "é"


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl", ".json"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_is_known_by_its_mark(load, suffix, encoding):
    text = "\ufeff" + file_bytes(TABLE | {"a": ["X"] * 3}, suffix).decode().replace("X", "é")
    assert_clean(dataset := load(text.encode(encoding), suffix))
    assert dataset.labels("a").label(1) == "é"


def test_a_tsv_file_is_cut_at_tabs_alone(load):
    dataset = load("id\treward\ta,b,c,d\n1\t0.5\t1,2,3,4\n2\t1.5\t5,6,7,8\n3\t-2\t,,,x\n", ".tsv")
    assert_clean(dataset)
    assert "tabs alone" in refusal(load, CLEAN, ".tsv")


@pytest.mark.parametrize(
    ("text", "quotes", "note"),
    [
        (CLEAN.replace(",b", r',"a \"b\", c"'), "backslash", 'a "b", c'),
        (CLEAN.replace(",b", ',"Al" live').replace(",", "\t"), "none", '"Al" live'),
        (CLEAN.replace(",b", ',"b').replace(",c", ',5"').replace(",", "\t"), "none", '"b'),
    ],
    ids=["Spark", "a quote opens a cell", "two stray quotes would swallow a row"],
)
def test_other_ways_to_write_a_quote_are_stated(load, text, quotes, note):
    assert f"quotes={quotes}" in refusal(load, text)
    dataset = load(text, quotes=quotes)
    assert_clean(dataset)
    assert dataset.labels("note").label(1) == note


def test_a_cell_may_hold_what_looks_like_a_row(load):
    assert_clean(load(CLEAN.replace(",b", ',"b\n\t\tc"'), as_is=True))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no rows"),
        ("id,reward\n", "no rows"),
        ("Title, by me\n\n" + CLEAN, "skip_rows=N"),
        (CLEAN + "4,1\n", "Row 4 of the data"),
        (CLEAN + "4,1,250,\n", "Row 4 of the data"),
        (CLEAN + "4,1,250,,\n", "Line 5"),
        (CLEAN + '4,1,250,""\n', "Row 4 of the data"),
        (LONG + "4,1,250,\n1,1,a\n", "Row 50001 of the data"),
        ("id,reward,note\n1,1,250,\n2,3,500,\n", "Row 1 of the data"),
        (CLEAN + "4,1,5,d\n", "Row 4 of the data"),
        (CLEAN + "id,reward,note,more\n" + "4,1,d,e\n" * 20, "Row 4 of the data"),
        (CLEAN.replace(",b", ',"b'), "quote"),
        (LONG + "4,1\n", "Row 50001 of the data"),
        (LONG + '4,1,"d\n5,1,e\n', "quote"),
        ('"id"\t"reward"\n"1"\t1\t2\n"2"\t3\t4\n', "row.names"),
        (gzip.compress(CLEAN.encode()), "Content-Encoding"),
    ],
    ids=lambda value: str(value[-20:]),
)
def test_no_row_of_a_csv_is_dropped_or_shifted(load, text, words):
    assert words in refusal(load, text)


def test_a_quoted_cell_may_first_come_late(load):
    assert load(LONG + '4,1,"d,\ne"\n').numbers("id")[-2:].tolist() == [1, 4]


def test_a_blank_line_in_a_single_column_is_an_empty_cell(load):
    with pytest.raises(DataError, match="empty"):
        load("reward\n1\n\n2\n").numbers("reward")


@pytest.mark.parametrize("suffix", CONTENT_TYPES)
def test_compressed_files(load, suffix):
    content = file_bytes(TABLE, suffix)
    assert_clean(load(gzip.compress(content[:9]) + gzip.compress(content[9:]), suffix + ".gz"))
    assert_clean(load(bz2.compress(content), suffix + ".bz2"))
    assert "cannot be read" in refusal(load, gzip.compress(content)[:-12], suffix + ".gz")


@pytest.mark.parametrize("suffix", [".json", ".jsonl", ".parquet", ".arrows", ".feather", ".npz"])
def test_a_file_that_is_cut_short_is_refused(load, suffix):
    for content in (file_bytes(TABLE, suffix)[:-11], b"", b"junk"):
        refusal(load, content, suffix)


def test_a_json_array_must_be_closed(load):
    for end in (b"", b",", b", "):
        refusal(load, file_bytes(TABLE, ".json")[:-1] + end, ".json")


@pytest.mark.parametrize("good", [0, 2, 50_000])
def test_a_malformed_record_is_named(load, good):
    records = ['{"a":1}'] * good + ['{"a" 1}', '{"a":1}']
    assert f"record {good + 1}:" in refusal(load, "\n".join(records), ".jsonl")
    assert f"record {good + 1}:" in refusal(load, f"[{','.join(records)}]", ".json")


def test_json_records_may_differ_in_their_keys(load):
    text = '{"id":1,"reward":0.5}\n\n{"reward":"1.5","id":2,"x":[{}]}\n{"id":3,"reward":-2,"x":1}'
    assert_clean(load(text, ".jsonl"))
    late = load('{"a":1}\n' * 40_000 + '{"a":1,"b":2}', ".jsonl")
    assert (late.names, late.place(0)) == (["a", "b"], "record 1")


@pytest.mark.parametrize("n_alike", [1, BATCH_ROWS])
def test_json_values_go_by_their_keys_and_not_by_their_places(load, n_alike):
    dataset = load('{"a":1,"b":2}\n' * n_alike + '{"b":4,"a":3}', ".jsonl")
    assert (dataset.numbers("a")[-1], dataset.numbers("b")[-1]) == (3, 4)
    assert load('{"x\\u0000y":1,"a":2}\n' * 3, ".jsonl").numbers("a").tolist() == [2] * 3


def test_json_keys_are_only_names(load):
    names = ["$.a", "a", "*", "0", "a/b", "~0", "it's", '"', "A", "../x", "-"]
    dataset = load({name: [i, i] for i, name in enumerate(names)}, ".jsonl")
    assert [dataset.numbers(name)[1] for name in names] == list(range(len(names)))


def test_a_key_that_comes_twice_is_ambiguous(load):
    dataset = load('{"a":1,"b":1}\n{"a":1,"b":2,"a":3}', ".jsonl")
    assert dataset.numbers("b").tolist() == [1, 2]
    with pytest.raises(DataError, match="more than one"):
        dataset.numbers("a")


def test_json_objects_inside_records_give_columns(load):
    dataset = load({"metrics": [{"click": 1}, {"click": 0}], "a": [{"4": 1}, {"5": 1}]}, ".jsonl")
    assert dataset.numbers("metrics.click").tolist() == [1, 0]
    assert dataset.labels("a").codes.tolist() == [0, 1]


def test_json_may_be_one_object_of_arrays(load):
    text = '{"id":[1,2,3],"reward":[0.5,1.5,-2],"n":3,"q":[[1,2],[3,4],[5,6]],"about":{"v":1}}'
    dataset = load(text, ".json")
    assert_clean(dataset)
    assert (dataset.numbers("n").tolist(), dataset.numbers("q").shape) == ([3], (3, 2))
    assert "orient='records'" in refusal(load, '{"id":{"0":1,"1":2}}', ".json")
    assert "orient='records'" in refusal(load, '{"v":1,"rows":[{"id":1},{"id":2}]}', ".json")
    assert "twice" in refusal(load, '{"id":[1],"id":[2]}', ".json")
    assert load('[{"q":[1,2]}]', ".json").numbers("q").tolist() == [[1, 2]]
    assert_clean(load(file_bytes(TABLE, ".jsonl"), ".json"))
    assert "Record 2" in refusal(load, '[{"id":1},[2]]', ".json")


def test_an_archive_keeps_each_array_at_its_own_length(load):
    matrix = np.asfortranarray(np.arange(12.0).reshape(4, 3))
    arrays = {"q": matrix, "big": np.arange(4, dtype=">i4"), "lengths": [1, 3], "n": 2}
    dataset = load(arrays | {"cube": np.ones((2, 2, 2))}, ".npz")
    assert dataset.n_rows == 4
    for name, values in arrays.items():
        assert_array_equal(dataset.numbers(name), np.atleast_1d(values))
    with pytest.raises(DataError, match=r"shape \(2, 2, 2\)"):
        dataset.numbers("cube")


@pytest.mark.parametrize("order", "CF")
def test_the_first_nan_of_a_matrix_is_found(load, order):
    matrix = np.ones((300_000, 2), order=order)
    matrix[299_000, 0] = matrix[290_000, 1] = np.nan
    with pytest.raises(DataError, match=r"q\[290000\].*NaN"):
        load({"q": matrix}, ".npz").numbers("q")


def test_an_archive_cannot_claim_more_than_it_holds(load):
    array, archive = io.BytesIO(), io.BytesIO()
    np.save(array, np.ones(100))
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("x.npy", array.getvalue()[:-8])
    assert "cannot be read" in refusal(load, archive.getvalue(), ".npz")


def test_a_line_or_a_record_past_its_limit(load):
    assert "line size" in refusal(load, "a,b\n1,2\n1," + "x" * 9_000_000 + "\n1,2\n")
    assert "16 MiB" in refusal(load, '{"a":"' + "x" * 40_000_000 + '"}', ".jsonl")


def test_one_object_of_arrays_may_be_larger_than_a_record(load, monkeypatch):
    values = [index / 7 for index in range(40_000)]
    text = json.dumps({"x": values, "gap": [*values[1:], None], "note": ["x" * 1000] * 40_000})
    dataset = load(text, ".json")
    assert dataset.numbers("x").tolist() == values
    assert dataset.manifest.columns[1].fault.row == 39_999
    monkeypatch.setattr("app.datasets.records.MAX_OBJECT_BYTES", 1 << 20)
    assert "may have 1 MiB" in refusal(load, json.dumps({"x": values * 2}), ".json")


def test_too_many_columns(load):
    assert "10,000 columns" in refusal(load, {f"c{i}": [1, 2] for i in range(10_001)}, ".jsonl")
