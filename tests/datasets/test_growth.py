"""Appends, names, folders and `where`, against one upload of the same rows."""

import io
import tarfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from ope_client import Client, InputError
from tests.cli.conftest import ope
from tests.support.files import file_bytes, send, upload

__all__ = ["ope"]


def make_log():
    """Episodes of a step a day, so that most go on in later parts. New labels come as days pass."""
    rng = np.random.default_rng(0)
    lengths, starts = rng.integers(1, 4, 900), rng.integers(1, 29, 900)
    step = np.concatenate([np.arange(n) for n in lengths])
    day, n = np.repeat(starts, lengths) + step, lengths.sum()
    columns = {
        "trajectory_id": [f"u{each}" for each in np.repeat(np.arange(900), lengths)],
        "step": step,
        "day": [f"2026-03-{each:02}" for each in day],
        "country": rng.choice(["DE", "FR", "Österreich"], n),
        "state": [f"s{each}" for each in rng.integers(1 + day // 10)],
        "action": rng.integers(2, size=n),
        "reward": np.where(day < 3, rng.integers(2, size=n), rng.normal(size=n)),
        "pscore": 0.5,
        "evaluation_policy_pscore": rng.uniform(0.3, 0.7, n),
    }
    return pd.DataFrame(columns).sort_values("day", kind="stable", ignore_index=True)


LOG = make_log()
FIRST = LOG[LOG["step"] == 0].set_index("trajectory_id").loc[LOG["trajectory_id"]].reset_index()
SMALL = {"reward": [1.0, 2.0], "pscore": [0.5, 0.5], "evaluation_policy_pscore": [0.5, 0.5]}
ONE_STEP = {"data": {"step_per_trajectory": 1}}
DRAWS = {"random_state": 0, "n_bootstrap_samples": 200}
# Enough days that their order as text is not their order as numbers.
IN_FOLDER = LOG["day"] <= "2026-03-11"


def store(http, frame, suffix=".csv", **params):
    return upload(http, frame.to_dict("list"), suffix, **params)


def ask(http, id, route="estimates", **body):
    body |= {"dataset_id": id, "gamma": 0.9} if route != "expectations" else {"dataset_id": id}
    reply = http.post(f"/v1/{route}", json=body | DRAWS)
    assert reply.status_code == 200, reply.text
    return {name: value for name, value in reply.json().items() if name != "dataset_id"}


def refusal(reply):
    assert reply.status_code == 422, reply.text
    return reply.json()["detail"]


@pytest.fixture(scope="module")
def grown(http):
    id, rng = None, np.random.default_rng(1)
    for index, (_, rows) in enumerate(LOG.groupby("day")):
        suffix = (".csv", ".parquet", ".npz", ".jsonl")[index % 4]
        rows = rows.astype({"reward": int}) if index < 2 else rows
        id = store(
            http, rows[rng.permutation(rows.columns)], suffix, **{"append_to": id} if id else {}
        )
    return id


@pytest.fixture(scope="module")
def whole(http):
    return store(http, LOG, ".parquet")


@pytest.fixture(scope="module")
def backwards(http):
    return store(http, LOG[::-1])


@pytest.mark.parametrize("route", ["estimates", "distributions", "state-values", "improvements"])
def test_thirty_daily_appends_equal_one_upload(http, grown, whole, route):
    described = http.get(f"/v1/datasets/{grown}").json()
    assert (described["n_parts"], described["n_rows"]) == (30, len(LOG))
    assert ask(http, grown, route) == ask(http, whole, route)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"day": "2026-03-05"}, FIRST["day"] == "2026-03-05"),
        (
            {"day": {"from": "2026-03-05", "to": "2026-03-09"}},
            FIRST["day"].between("2026-03-05", "2026-03-09"),
        ),
        (
            {"Day": {"to": "2026-03-09"}, "country": ["DE", "Österreich"]},
            (FIRST["day"] <= "2026-03-09") & (FIRST["country"] != "FR"),
        ),
        ({"action": 1}, FIRST["action"] == 1),
        ({"reward": {"from": "0.5"}}, FIRST["reward"] >= 0.5),
    ],
)
def test_where_keeps_whole_episodes_by_their_first_row(http, grown, whole, backwards, where, kept):
    expected = ask(http, store(http, LOG[kept]))
    for id in (grown, grown, whole, backwards):
        assert ask(http, id, where=where)["estimates"] == expected["estimates"]


def test_every_analysis_and_a_job_take_where(http, grown):
    where, part = {"country": "DE"}, store(http, LOG[FIRST["country"] == "DE"])
    policies = {"policies": {"new": {"evaluation_policy_pscore": "evaluation_policy_pscore"}}}
    for route in ("distributions", "state-values", "improvements", "comparisons"):
        more = policies if route == "comparisons" else {}
        assert ask(http, grown, route, where=where, **more) == ask(http, part, route, **more)
    draws = {"value": "reward", "target_density": "pscore", "proposal_density": "pscore"}
    mean = ask(http, grown, "expectations", data=draws, where=where)["weighted"]["value"]
    assert mean == pytest.approx(LOG["reward"][LOG["country"] == "DE"].mean())
    body = {"dataset_id": grown, "where": where, "gamma": 0.9, **DRAWS}
    job = http.post("/v1/estimates/jobs", json=body, headers={"Prefer": "wait=60"}).json()
    assert job["result"] == ask(http, part) | {"dataset_id": grown}


def test_an_inline_array_has_the_rows_of_the_whole_dataset(http, grown):
    where, target = {"country": "FR"}, LOG["evaluation_policy_pscore"].tolist()
    data = {"evaluation_policy_pscore": target, "state": LOG["state"].tolist()}
    assert ask(http, grown, where=where, data=data) == ask(http, grown, where=where)
    body = {"dataset_id": grown, "where": where, "data": {"evaluation_policy_pscore": target[1:]}}
    assert "for each of the dataset's" in refusal(http.post("/v1/estimates", json=body))


@pytest.mark.parametrize("marker", [{"done": [0, 1, 1, 0, 1]}, {"trajectory_length": [2, 1, 2]}])
def test_where_with_other_markers(http, marker):
    columns = {"reward": [1, 2, 4, 8, 16], "site": [*"abbab"], **marker}
    id = upload(http, columns | {name: [0.5] * 5 for name in list(SMALL)[1:]})
    assert ask(http, id, where={"site": "a"})["behavior_value"] == pytest.approx((9 + 0.9 * 18) / 2)


TIMES = ["2026-03-01 00:00:00", "2026-03-01 23:59:59", "2026-03-02 00:00:00"]


@pytest.mark.parametrize(
    ("cells", "suffix", "condition", "total"),
    [
        (TIMES, ".csv", "2026-03-01", 3),
        (np.array(TIMES, "datetime64[s]"), ".parquet", {"to": "2026-03-01"}, 3),
        (TIMES, ".csv", {"from": "2026-03-01T23:59:59"}, 6),
        (["13/1/2026", "2/2/2026", "1/3/2026"], ".csv", {"from": "2026-02-01"}, 6),
        (["2026-01", "2026-02", "2026-03"], ".csv", {"from": "2026-02"}, 6),
        (["007", "7", "8"], ".csv", "007", 1),
        (["9", "10", None], ".csv", {"from": 9.5}, 2),
        (["9", "x", "9.0"], ".csv", 9, 5),
        ([True, None, False], ".parquet", True, 1),
        ([True, None, False], ".csv", False, 4),
        (np.float32([0.1, 0.2, 0.3]), ".npz", [0.1, 0.3], 5),
        ([2**60, 2**60 + 1, 3], ".parquet", 2**60 + 1, 2),
        (["NA", "EU", "NA"], ".csv", "NA", 5),
    ],
)
def test_a_condition_is_read_in_the_type_of_its_column(http, cells, suffix, condition, total):
    columns = {name: [0.5] * 3 for name in SMALL} | {"reward": [1, 2, 4], "x": cells}
    result = ask(http, upload(http, columns, suffix), where={"x": condition}, **ONE_STEP)
    assert result["behavior_value"] * result["n_steps"] == pytest.approx(total)


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ({"contry": "DE"}, "Did you mean 'country'"),
        ({"country": "de"}, "keeps no episode"),
        ({"step": 1}, "keeps no episode"),
        ({"action": "left"}, "holds numbers"),
        ({"country": {"from": "A"}}, "must be of numbers, or dates"),
        ({"day": {}}, "needs from"),
        ({"day": {"since": 1}}, "where"),
        ({"day": None}, "where"),
    ],
)
def test_a_condition_that_cannot_be_meant_is_refused(http, grown, where, words):
    assert words in refusal(http.post("/v1/estimates", json={"dataset_id": grown, "where": where}))


def test_text_that_did_not_decode_is_not_quietly_left_out(http):
    content = LOG.rename(columns={"state": "état"}).to_csv(index=False).encode("cp1252")
    body = {"dataset_id": send(http, content, ".csv").json()["id"]}
    for more in ({"where": {"country": ["DE", "Österreich"]}}, {"data": {"state": "état"}}):
        assert "cp1252" in refusal(http.post("/v1/estimates", json=body | more))


def test_where_needs_a_dataset(http):
    body = {"data": SMALL | ONE_STEP["data"], "where": {"reward": 1}}
    assert "needs dataset_id" in refusal(http.post("/v1/estimates", json=body))


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_bad_cell_is_named_by_its_part_and_harms_no_other_day(http, suffix):
    first = upload(http, SMALL | {"day": [1, 1]}, suffix)
    id = upload(http, SMALL | {"day": [2, 3], "reward": [4, None]}, suffix, append_to=first)
    for where in (None, {"day": [1, 3]}):
        reply = http.post("/v1/estimates", json={"dataset_id": id, "where": where, **ONE_STEP})
        assert ("row 2 of the data in part 2" in refusal(reply), reply.json()["row"]) == (True, 3)
    assert ask(http, id, where={"day": [1, 2]}, **ONE_STEP)["behavior_value"] == pytest.approx(
        7 / 3
    )


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"reward": ["high", "low"]}, "words in column 'reward'"),
        ({"reward": ["1.5", "low"]}, "numbers and words"),
        ({"reward": [[1, 2], [3, 4]]}, "lists of 2 numbers"),
        ({"reward": np.array(["2026", "2027"], "datetime64[s]")}, "timestamps"),
        ({"note": [1, 2]}, "numbers in column 'note'"),
        ({"note": None}, "lacks 'note'"),
        ({"more": [1, 2]}, "adds 'more'"),
    ],
)
def test_a_clash_leaves_nothing_behind(http, server, change, words):
    upload(http, (columns := SMALL | {"note": ["a", "b"]}), name="clash")
    before = http.get("/v1/datasets").json()
    content = file_bytes({k: v for k, v in (columns | change).items() if v is not None}, ".parquet")
    assert words in refusal(send(http, content, ".parquet", append_to="clash"))
    assert http.get("/v1/datasets").json() == before
    assert not list((server.data_dir / "datasets" / "staging").iterdir())


def test_a_day_that_is_appended_twice_is_not_counted_twice(http):
    clicks = pd.DataFrame({name: [0.5] * 200 for name in SMALL})
    days = [
        clicks.assign(reward=np.random.default_rng(day).integers(2, size=200)) for day in (0, 1)
    ]
    id = store(http, days[1], append_to=store(http, days[1], append_to=store(http, days[0])))
    detail = refusal(http.post("/v1/estimates", json={"dataset_id": id, **ONE_STEP}))
    assert "in part 3 repeats row 1 of the data in part 2" in detail


def test_parts_are_shared_and_outlive_a_deletion(http, server):
    old = upload(http, SMALL)
    new = upload(http, SMALL | {"reward": [3, 4]}, append_to=old)
    root = server.data_dir / "datasets"
    assert (root / old / "0.npy").samefile(root / new / "part-0.0.npy")
    assert ask(http, old, **ONE_STEP)["behavior_value"] == 1.5
    assert http.delete(f"/v1/datasets/{old}").status_code == 204
    assert ask(http, new, **ONE_STEP)["behavior_value"] == 2.5
    assert send(http, b"a,b\n1,2", ".csv", append_to=old).status_code == 404


def test_a_name_follows_its_appends_and_results_record_the_id(http):
    first = upload(http, SMALL, name="daily.v1")
    second = upload(http, SMALL, append_to=first)
    assert http.get(f"/v1/datasets/{first}").json()["names"] == []
    described = http.get("/v1/datasets/daily.v1").json()
    assert (described["id"], described["names"]) == (second, ["daily.v1"])
    body = {"dataset_id": "daily.v1", **ONE_STEP}
    job = http.post("/v1/estimates/jobs", json=body).headers["Location"]
    assert http.post("/v1/estimates", json=body).json()["dataset_id"] == second
    upload(http, SMALL, append_to="daily.v1")
    result = http.get(job, headers={"Prefer": "wait=60"}).json()["result"]
    assert (result["dataset_id"], result["n_steps"]) == (second, 4)
    assert http.delete("/v1/datasets/daily.v1").status_code == 204
    assert http.get("/v1/datasets/daily.v1").status_code == 404
    for name in ("../up", "", "a b", "a\n", first):
        assert send(http, b"a,b\n1,2", ".csv", name=name).status_code == 422


def test_appends_that_race_all_end_up_under_the_name(http):
    upload(http, SMALL, name="race")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: upload(http, SMALL, append_to="race"), range(8)))
    assert http.get("/v1/datasets/race").json()["n_rows"] == 18


@pytest.fixture
def folder(tmp_path):
    """As Spark writes it. Without `step`, the files' order is that of the steps."""
    root = tmp_path / "table"
    for day, rows in LOG[IN_FOLDER].groupby("day"):
        (part := root / f"day={int(day[-2:])}" / "site=a%2Fb").mkdir(parents=True)
        rows.drop(columns=["day", "step"]).to_parquet(part / "part-0.snappy.parquet", index=False)
        rows[:0].drop(columns=["day", "step"]).to_parquet(part / "part-1.snappy.parquet")
        (part / ".part-0.snappy.parquet.crc").write_text("Secret")
    (root / "day=7").symlink_to((root / "day=7").rename(tmp_path / "elsewhere"))
    (root / "_temporary").mkdir()
    LOG.to_parquet(root / "_temporary" / "part-9.parquet")
    (root / "_SUCCESS").touch()
    return root


def test_the_command_and_the_client_take_a_folder_or_a_glob(http, server, ope, folder):
    flags = ["--gamma", 0.9, "--random-state", 0, "--n-bootstrap-samples", 200, "--json"]
    whole = ask(http, store(http, LOG[IN_FOLDER]))["estimates"]
    early = ask(http, store(http, LOG[LOG["day"] < "2026-03-10"]))["estimates"]
    fifth = ask(http, store(http, LOG[FIRST["day"].isin(["2026-03-05", "2026-03-06"])]))[
        "estimates"
    ]
    sent = []
    hooks = {"request": [lambda request: sent.append(request.read())]}
    with Client(server.url, api_key="", event_hooks=hooks) as client:
        for path, where, flag, expected in [
            (folder, None, [], whole),
            (folder / "day=?", None, [], early),
            (folder / "day=?/*/*.parquet", {"site": "a/b"}, ["--where", "site=a/b"], early),
            (folder, {"day": {"from": 5, "to": 6}}, ["--where", "day=5..6"], fifth),
            (folder, {"day": [5, 6]}, ["--where", "day=5,6"], fifth),
        ]:
            assert ope("estimate", path, *flags, *flag).json["estimates"] == expected
            result = client.estimate(path, where=where, gamma=0.9, **DRAWS)
            assert result.raw["estimates"] == expected
        log = client.upload(folder / "day=1", name="table")
        assert client.upload(folder / "day=2", append_to=log) == client.dataset("table")
        assert [column.name for column in log.columns][-2:] == ["day", "site"]
    assert not any(b"Secret" in body for body in sent)


@pytest.mark.parametrize(
    ("file", "words"),
    [("day=1/000000_0", "give a glob"), ("_delta_log/0.json", "Delta Lake"), ("z.csv", "'z.csv'")],
)
def test_no_file_of_a_folder_is_misread_or_passed_over(server, ope, folder, file, words):
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text("a,b\n1,2\n")
    assert words in " ".join(ope("estimate", folder).err.split())
    with Client(server.url, api_key="") as client, pytest.raises(InputError, match=words):
        client.upload(folder)


def test_the_names_in_an_archive_are_only_names(http, tmp_path):
    def archive(*members):
        with tarfile.open(fileobj=(file := io.BytesIO()), mode="w") as tar:
            for name, type in members:
                member, content = tarfile.TarInfo(name), b"a,b\n1,2\n"
                member.type, member.size = type, len(content) * (type == tarfile.REGTYPE)
                tar.addfile(member, io.BytesIO(content))
        return file.getvalue()

    outside = tmp_path / "outside.csv"
    assert send(http, archive((str(outside), tarfile.REGTYPE)), ".tar").json()["n_rows"] == 1
    assert not outside.exists()
    assert "is a link" in refusal(send(http, archive(("a.csv", tarfile.SYMTYPE)), ".tar"))
