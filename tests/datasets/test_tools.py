"""Workbooks, and the logs of other tools, laid out as those tools' writers lay them out."""

import datetime as dt
import io
import json

import h5py
import numpy as np
import pandas as pd
import pytest

from estimators import DataError
from ope_client import Client, InputError
from tests.datasets.test_files import TABLE, assert_clean, refusal
from tests.support.files import file_bytes, send, workbook

ROWS = [["id", "reward"], [1, 0.5], [2, 1.5], [3, -2]]
RNG = np.random.default_rng(0)
LENGTHS = [*RNG.integers(1, 6, 11), 5]
REWARDS = [RNG.normal(size=n) for n in LENGTHS]
STATES = [RNG.integers(4, size=n + 1) for n in LENGTHS]
ACTIONS = [RNG.integers(2, size=n) for n in LENGTHS]
VALUE = pytest.approx(np.mean([rewards @ 0.5 ** np.arange(len(rewards)) for rewards in REWARDS]))
HALVES = [0.5] * sum(LENGTHS)


def value(http, content, suffix, **data):
    reply = send(http, content, suffix)
    assert reply.status_code == 201, reply.text
    body = {"dataset_id": reply.json()["id"], "data": data, "gamma": 0.5, "estimators": ["pdis"]}
    result = http.post("/v1/estimates", json=body).json()
    assert "estimates" in result, result
    return result["estimates"][0]["value"]


def hdf5(write):
    with h5py.File(file := io.BytesIO(), "w") as root:
        write(root)
    return file.getvalue()


@pytest.mark.parametrize(
    "sheets",
    [
        {"log": ROWS},
        {"notes": [["Read me"], ["Twice"]], "empty": [], "log": ROWS},
        {"log": [[], [None, "Title"], [], *([None, *row, "x"] for row in ROWS), [], [None, " "]]},
        {"log": [ROWS[0], *([str(cell) for cell in row] for row in ROWS[1:])]},
    ],
)
def test_a_workbook_reads_as_the_clean_file(load, sheets):
    assert_clean(load(workbook(**sheets), ".xlsx"))


def test_one_of_several_tables_is_chosen_by_name(load):
    content = workbook(old=[["id", "reward"], [9, 9]], new=ROWS)
    assert "'old', 'new' with sheet=" in refusal(load, content, ".xlsx")
    assert "no sheet 'New'" in refusal(load, content, ".xlsx", sheet="New")
    assert_clean(load(content, ".xlsx", sheet="new"))


def test_the_cells_of_a_workbook_keep_their_meaning(load):
    times = [dt.datetime(2024, 1, 25, 9, 30), dt.datetime(2024, 1, 26)]
    columns = {"when": times, "done": [True, False], "x": [0.1 + 0.25, 1e-9], "bad": [1, "#DIV/0!"]}
    dataset = load(columns | {"id": [1, 12345678901234567], "code": ["007", "008"]}, ".xlsx")
    assert dataset.positions("when").tolist() == times
    assert dataset.flags("done").tolist() == [True, False]
    assert dataset.numbers("x").tolist() == columns["x"]
    assert dataset.labels("code").label(0) == "007"
    for read, name, words in [(dataset.numbers, "bad", "#DIV/0!"), (dataset.labels, "id", "lost")]:
        with pytest.raises(DataError, match=words):
            read(name)


def minari(root):
    for index, n in enumerate(LENGTHS):
        episode, last = root.create_group(f"episode_{index}"), np.arange(n) == n - 1
        episode.update(observations=STATES[index], actions=ACTIONS[index], rewards=REWARDS[index])
        episode.update(terminations=last & (n < 5), truncations=last & (n == 5))
        episode["infos/pscore"] = np.append(0, np.full(n, 0.5))
        episode["infos/frame"] = np.zeros((n + 1, 2, 2))


def d3rlpy(root):
    root.update(columns=["observations", "actions"], num_episodes=len(LENGTHS), version="2.1")
    for index, n in enumerate(LENGTHS):
        root[f"observations_{index}"] = STATES[index][:-1, None] * np.ones(2)
        root[f"actions_{index}"] = ACTIONS[index][:, None]
        root[f"rewards_{index}"] = REWARDS[index][:, None]
        root[f"terminated_{index}"] = n < 5


def d4rl(root):
    step = np.concatenate([np.arange(n) for n in LENGTHS])
    last = np.append(step[1:] == 0, True)
    root.update(rewards=np.concatenate(REWARDS), actions=RNG.normal(size=(len(step), 3)))
    root.update(terminals=last & (step < 4), timeouts=step == 4)
    root["observations"] = RNG.normal(size=(len(step), 2))
    root["infos/action_log_probs"] = np.log(HALVES)
    root["metadata/algorithm"] = "SAC"


@pytest.mark.parametrize("write", [minari, d3rlpy, d4rl])
def test_an_hdf5_log_needs_only_its_target(http, write):
    logger = {"pscore": HALVES} if write is d3rlpy else {}
    assert value(http, hdf5(write), ".h5", evaluation_policy_pscore=HALVES, **logger) == VALUE


def test_minaris_steps_line_up_and_its_episodes_stay_apart_in_a_folder(load, server, tmp_path):
    dataset = load(hdf5(minari), ".hdf5")
    assert dataset.labels("state").tolist() == [each for run in STATES for each in run[:-1]]
    assert dataset.numbers("infos.pscore").tolist() == HALVES
    for name in ("a", "b"):
        (folder := tmp_path / "minari" / name / "data").mkdir(parents=True)
        (folder / "main_data.hdf5").write_bytes(hdf5(minari))
        (folder / "metadata.json").write_text('{"total_episodes": 12}')
    with Client(server.url, api_key="") as client:
        log = client.upload(tmp_path / "minari", as_is=True)
        assert client.estimate(log, evaluation_policy_pscore="pscore").n_trajectories == 24


@pytest.mark.parametrize("kind", ["link", "soft link", "storage", "virtual"])
def test_hdf5_reads_no_other_file(load, tmp_path, kind):
    (other := tmp_path / "other.h5").write_bytes(file_bytes(TABLE, ".h5"))

    def write(root):
        if kind == "storage":
            root.create_dataset("reward", (3,), "u1", external=[(other, 0, 3)])
        elif kind == "virtual":
            layout = h5py.VirtualLayout((3,), float)
            layout[:] = h5py.VirtualSource(other, "reward", (3,))
            root.create_virtual_dataset("reward", layout)
        else:
            root["z/far"] = h5py.ExternalLink(other, "/")
            root["reward"] = h5py.SoftLink("/z/far/reward") if kind == "soft link" else [1]

    with h5py.File(path := tmp_path / "linking.h5", "w") as root:
        write(root)
    assert "another file" in refusal(load, path.read_bytes(), ".h5")


def test_odd_arrays_do_not_refuse_an_hdf5_file(load):
    def write(root):
        root.update(TABLE | {"name": ["a", "é", "c"], "fields": np.zeros(3, [("a", int)]), "n": 3})
        root.create_dataset("ragged", (3,), h5py.vlen_dtype(int))
        root.update(nothing=h5py.Empty("f"), loop=root, lost=h5py.SoftLink("/nowhere"))

    assert_clean(dataset := load(hdf5(write), ".h5"))
    assert dataset.labels("name").label(1) == "é"


def test_the_limit_on_size_holds_for_each_format(small):
    sparse = hdf5(lambda root: root.create_dataset("reward", (10**12,), float, chunks=(10,)))
    sheet = workbook(log=[["a", "b"], *[[f"{row}" + "x" * 30_000, 1] for row in range(200)]])
    examples = b"1:0:1 |\n" * 130_000
    with small.client() as http:
        for content, suffix in [(sparse, ".h5"), (sheet, ".xlsx"), (examples, ".vw")]:
            reply = send(http, content, suffix)
            assert (reply.status_code, "Unpacked" in reply.text) == (413, True)


def batches(multi_agent=False):
    """As a worker writes them: seven steps a line, wherever the episodes end."""
    step = np.concatenate([np.arange(n) for n in LENGTHS])
    columns = {
        "eps_id": np.repeat(RNG.integers(2**60, size=12), LENGTHS),
        "t": step,
        "actions": np.concatenate(ACTIONS),
        "rewards": np.concatenate(REWARDS),
        "action_logp": np.log(HALVES),
        "terminateds": np.append(step[1:] == 0, True) & (step < 4),
        "truncateds": step == 4,
        "infos": np.array([{}] * len(step)),
    }
    for start in range(0, len(step), 7):
        batch = {name: cells[start : start + 7].tolist() for name, cells in columns.items()}
        batch["obs"] = "BCJNGGhA"
        wrapped = {"type": "MultiAgentBatch", "count": 7, "policy_batches": {"default": batch}}
        yield json.dumps(wrapped if multi_agent else {"type": "SampleBatch"} | batch)


@pytest.mark.parametrize("multi_agent", [False, True])
def test_rllib_batches_in_any_order(http, multi_agent):
    content = "\n".join(list(batches(multi_agent))[::-1])
    assert value(http, content, ".json", evaluation_policy_pscore=HALVES) == VALUE


def test_what_rllib_pickled_is_never_a_state(load):
    dataset = load("\n".join(batches()), ".json")
    assert (dataset.find("state"), dataset.find("state_features")) == (None, "obs")
    with pytest.raises(DataError, match="output_compress_columns"):
        dataset.features("obs")


def test_a_broken_batch_or_a_second_policy_is_refused(load):
    lines = list(batches(multi_agent=True))
    lines[1] = lines[1].replace("default", "other")
    assert "second policy" in refusal(load, "\n".join(lines), ".json")
    assert "Line 2" in refusal(load, f"{lines[0]}\n{lines[2][:-9]}", ".json")


def test_a_vowpal_wabbit_log_needs_only_its_target(http):
    lines = [f"{1 + i % 2}:{-(i % 4 == 1)}:0.5 | colour_red size:{i % 7}" for i in range(200)]
    assert value(http, "\n".join(lines), ".vw", evaluation_policy_action=[2] * 200) == 0.5


@pytest.mark.parametrize(
    ("text", "actions"),
    [
        ("3:-1:0.25 | a\n1:2:0.5 |b c:1", [3, 1]),
        ("1 3:-1:0.25 4 'my:tag | a\n\n| unlabelled\n1:2:0.5 tag|b c:1\n", [3, 1]),
        ("shared | u\n| a\n0:-1:0.25 | b\n\nshared |u\n|a\n\nshared|u\n7:2:0.5|a\n|b", [1, 0]),
        ("| a\n| b\n0:-1:0.25 | c\n\n0:2:0.5 | a\n| b\n\n", [2, 0]),
    ],
)
def test_vowpal_wabbits_labels(load, text, actions):
    dataset = load(text, ".vw")
    read = [dataset.numbers(name).tolist() for name in ("action", "reward", "pscore")]
    assert read == [actions, [1, -2], [0.25, 0.5]]


@pytest.mark.parametrize(
    "text",
    ["1:0.5 | a", "1:1:0.5 2:1:0.5 | a", "1:x:0.5 | a", "1:1:0.", "shared |\n0:1:1 |\nshared |\n|"],
)
def test_a_line_that_is_no_bandit_example_is_named(load, text):
    assert " 1" in refusal(load, text, ".vw")


def test_dsjson_weighs_an_event_by_its_chance_of_being_dropped(http):
    def event(action, cost, **more):
        label = {"_label_cost": cost, "_label_probability": 0.5, "_label_Action": action}
        return json.dumps(label | {"_labelIndex": action - 1, "a": [action, 3 - action]} | more)

    lines = [event(2, -1), event(2, 0, pdrop=0.75), event(1, -1), event(2, -9, _skipLearn=True)]
    lines.append('{"RewardValue": 1, "EventId": "late"}')
    assert value(
        http, "\n".join(lines), ".dsjson", evaluation_policy_action=[2] * 3
    ) == pytest.approx(2 / 6)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".npz"])
def test_discrete_actions_may_have_a_second_axis(load, suffix):
    assert load({"action": [[1], [0]], "x": [1, 2]}, suffix).labels("action").tolist() == [1, 0]


@pytest.mark.parametrize("form", ["frame", "arrays", "table", "parquet", "integers", "lists"])
def test_a_gap_in_typed_features_is_missing_as_an_empty_cell_is(server, tmp_path, form):
    x = pd.Series(RNG.integers(9, size=300), dtype="Int64").mask(np.arange(300) % 4 == 3)
    frame = pd.DataFrame({"x": x, "unit": RNG.choice(["a", "b"], 300), "pscore": 0.5})
    frame = frame.assign(action=RNG.integers(2, size=300), reward=x.isna() + RNG.normal(size=300))
    frame.to_csv(tmp_path / "log.csv")
    frame.to_parquet(tmp_path / "integers.parquet", row_group_size=3)
    frame.astype({"x": float}).to_parquet(tmp_path / "parquet.parquet")
    frame.assign(x=[None if pd.isna(v) else [v] for v in x]).to_parquet(tmp_path / "lists.parquet")
    names = ["x", "unit"] if form == "table" else ["x"]
    options = {"step_per_trajectory": 1, "evaluation_policy_action": "action", "random_state": 0}
    with Client(server.url, api_key="") as client:

        def modelled(log, features=names):
            result = client.estimate(log, state_features=features, estimators=["dm"], **options)
            return result.estimates[0].value

        inline = {"arrays": x.to_numpy(float, na_value=np.nan), "table": frame[names]}
        log = frame if form in (*inline, "frame") else tmp_path / f"{form}.parquet"
        assert modelled(log, inline.get(form, names)) == pytest.approx(
            modelled(tmp_path / "log.csv")
        )


def test_a_frame_shows_the_service_its_time_limit_and_its_order_but_no_date(server):
    step, sent = np.tile(np.arange(4), 50), []
    frame = pd.DataFrame({"reward": step, "pscore": 0.5, "evaluation_policy_pscore": 0.5})
    limited = frame.assign(terminals=np.arange(200) % 8 == 7, timeouts=np.arange(200) % 8 == 3)
    seen = np.datetime64("2024-05-06", "s") - step.astype("m8[D]")
    hooks = {"request": [lambda request: sent.append(request.read())]}
    with Client(server.url, api_key="", event_hooks=hooks) as client:
        assert client.estimate(limited, done="terminals").behavior_value == 6
        with pytest.raises(InputError, match="'seen'"):
            client.estimate(frame.assign(seen=seen), step_per_trajectory=4)
    assert not any(seen[:1].tobytes() in body for body in sent)


def test_a_frame_keeps_names_notes_and_dates_that_no_keyword_asks_for(server):
    step, sent = np.tile(np.arange(4), 50), []
    date = np.datetime64("2024-05-06", "s") - step.astype("m8[D]")
    words = dict.fromkeys(["first", "Last", "observations", "uncensored_comment"], "Lovelace")
    frame = pd.DataFrame({"reward": step == 0, "date": date, "episode": np.arange(200) // 4})
    frame = frame.assign(pscore=0.5, evaluation_policy_pscore=0.5, **words)
    hooks = {"request": [lambda request: sent.append(request.read())]}
    with Client(server.url, api_key="", event_hooks=hooks) as client:
        assert client.estimate(frame, trajectory_id="episode", gamma=0.5).behavior_value == 1 / 8
    for secret in ("Lovelace".encode("utf-32-le"), date[:1].tobytes()):
        assert not any(secret in body for body in sent)


@pytest.mark.parametrize(("name", "cells"), [("Obs", range(60)), ("observations", "abc" * 20)])
def test_a_row_number_or_a_note_is_no_state(load, name, cells):
    columns = {name: list(cells), "reward": [1] * 60}
    assert not any(map(load(file_bytes(columns, ".csv"), ".csv").find, ("state", "state_features")))
    assert load(file_bytes(columns | {"actions": [0] * 60}, ".csv"), ".csv").find("state_features")
