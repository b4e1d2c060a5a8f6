"""From a file to an estimate, through the running service."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.files import CONTENT_TYPES, send, upload

DIST, Q = "evaluation_policy_action_dist", "state_action_value_prediction"
ESTIMATORS = ["tis", "pdis", "snpdis", "dm", "dr", "sndr"]
NAMES = np.array(["stay", "left", "right"])


def make_log():
    rng = np.random.default_rng(3)
    lengths = rng.integers(1, 6, 40)
    n = lengths.sum()
    return {
        "trajectory_id": np.repeat(np.arange(40), lengths) + 2**60,
        "step": np.concatenate([np.arange(length) for length in lengths]),
        "action": rng.integers(0, 3, n),
        "reward": rng.normal(size=n),
        "pscore": rng.uniform(0.2, 0.6, n),
        DIST: rng.dirichlet(np.ones(3), n),
        Q: rng.normal(size=(n, 3)),
    }


LOG = make_log()
SHUFFLE = np.random.default_rng(4).permutation(len(LOG["step"]))
SHUFFLED = {name: values[SHUFFLE] for name, values in LOG.items()}
UNMARKED = {name: LOG[name] for name in LOG.keys() - {"trajectory_id", "step"}}
LAST = np.append(LOG["step"][1:] == 0, True)


def ask(http, id, estimators=ESTIMATORS, route="/v1/estimates", **data):
    data = {name: np.asarray(value).tolist() for name, value in data.items()}
    body = {"data": data, "estimators": estimators, "gamma": 0.9, "random_state": 1}
    return http.post(route, json=body | {"dataset_id": id, "n_bootstrap_samples": 200})


def figures(reply):
    assert reply.status_code == 200, reply.text
    return [row[key] for row in reply.json()["estimates"] for key in ("value", "lower", "upper")]


def refusal(reply):
    assert reply.status_code == 422, reply.text
    return reply.json()["detail"]


@pytest.fixture(scope="module")
def inline(http):
    return figures(ask(http, None, **LOG))


def test_the_inline_value_is_the_formula(inline):
    total = weight = 0.0
    for row, t in enumerate(LOG["step"]):
        weight = (weight if t else 1) * LOG[DIST][row, LOG["action"][row]] / LOG["pscore"][row]
        total += 0.9**t * weight * LOG["reward"][row]
    assert inline[3 * ESTIMATORS.index("pdis")] == pytest.approx(total / 40, rel=1e-12)


@pytest.mark.parametrize("suffix", CONTENT_TYPES)
def test_each_format_and_row_order_gives_the_inline_result(http, inline, suffix):
    for columns in (LOG, SHUFFLED):
        assert figures(ask(http, upload(http, columns, suffix))) == inline


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_with_its_own_names_labels_and_times(http, inline, suffix):
    times = np.datetime64("2024-02-28T22:00:00") + SHUFFLED["step"] * np.timedelta64(13, "h")
    columns = {
        "User ": [f"user-{id}" for id in SHUFFLED["trajectory_id"]],
        "When": times.astype(str) if suffix == ".csv" else times,
        "Choice": NAMES[SHUFFLED["action"]],
        " REWARD": SHUFFLED["reward"],
        "Propensity": SHUFFLED["pscore"],
        "unused": [None, "n/a"] + ["3"] * (len(SHUFFLE) - 2),
    }
    for prefix, field in (("p", DIST), ("q", Q)):
        columns |= {f"{prefix}_{name}": SHUFFLED[field][:, i] for i, name in enumerate(NAMES)}
    mapping = {
        "trajectory_id": "user",
        "step": "when",
        "action": "choice",
        "action_labels": NAMES,
        "pscore": "propensity",
        DIST: [f"p_{name}" for name in NAMES],
        Q: [f"q_{name}" for name in NAMES],
    }
    assert figures(ask(http, upload(http, columns, suffix), **mapping)) == inline


def test_a_new_policy_comes_inline_in_the_order_of_the_file(http, inline):
    id = upload(http, SHUFFLED | {DIST: np.full(LOG[DIST].shape, 1 / 3)})
    assert figures(ask(http, id)) != inline
    models = {name: name for name in LOG if name.endswith(("prediction", "weight"))}
    assert figures(ask(http, id, **{DIST: SHUFFLED[DIST]}, **models)) == inline
    assert DIST in refusal(ask(http, id, **{DIST: SHUFFLED[DIST][1:]}))


def test_each_way_to_mark_episodes(http, inline):
    early = LAST & (LOG["step"] < 4)
    flags = {"terminated": early, "truncated": (LAST & ~early).astype(int)}
    assert figures(ask(http, upload(http, UNMARKED | flags, ".csv"), done=list(flags))) == inline
    for marker in (
        {"done": np.column_stack(list(flags.values()))},
        {"trajectory_length": LOG["step"][LAST] + 1},
    ):
        assert figures(ask(http, upload(http, UNMARKED | marker))) == inline


def test_an_archive_with_a_scalar_and_a_value_for_each_episode(http):
    log = {name: values[:60] for name, values in UNMARKED.items()}
    log |= {"step_per_trajectory": 3, "initial_state_value_prediction": np.arange(20.0)}
    stored = figures(ask(http, upload(http, log)))
    assert stored == figures(ask(http, None, **log))
    assert stored[3 * ESTIMATORS.index("dm")] == pytest.approx(9.5)


def test_narrow_types_and_column_major_matrices_lose_nothing_more(http):
    narrow = {
        name: LOG[name].astype(np.float32, order="F") for name in ("reward", "pscore", DIST, Q)
    }
    narrow |= {"action": LOG["action"].astype(np.uint8), "step": LOG["step"].astype(np.uint8)}
    narrow["trajectory_id"] = (6 * (LOG["trajectory_id"] - 2**60) - 120).astype(np.int8)
    expected = figures(ask(http, None, **narrow))
    assert figures(ask(http, upload(http, narrow))) == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("field", "cell", "shown"),
    [
        ("reward", None, "empty"),
        ("reward", "inf", "inf"),
        ("pscore", "50%", "50%"),
        ("pscore", 1.75, "1.75"),
        ("action", 17, "17"),
        ("action", "oops", "oops"),
        ("step", "late", "late"),
        ("trajectory_id", None, "empty"),
    ],
)
def test_a_bad_cell_is_named_by_the_files_own_column_and_row(http, field, cell, shown):
    columns = {name: values.tolist() for name, values in SHUFFLED.items()}
    columns["My column"] = columns.pop(field)
    columns["My column"][56] = cell
    detail = refusal(ask(http, upload(http, columns, ".csv"), **{field: "my column"}))
    assert all(words in detail for words in ("'My column'", "row 57 of the data", shown)), detail


def test_a_row_of_averages_is_no_episode_of_a_bandit_log(http):
    text = "user,reward,pscore,evaluation_policy_pscore\na,1,.5,.2\nb,0,.25,.4\nc,5,.75,.9\n"
    id = send(http, text + "Average,2,.5,.5\n", ".csv").json()["id"]
    detail = refusal(ask(http, id, ["pdis"], step_per_trajectory=1))
    assert "row 4 of the data" in detail
    assert "'Average'" in detail


def test_a_second_request_does_not_sort_again(server, http, inline):
    id = upload(http, SHUFFLED)
    assert figures(ask(http, id)) == inline
    for column in ("0.npy", "1.npy"):  # The ids and the steps, without which nothing can be sorted.
        (server.data_dir / "datasets" / id / column).unlink()
    assert figures(ask(http, id)) == inline


def test_requests_that_race_a_deletion(http, inline):
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            id = upload(http, SHUFFLED)
            asked = [pool.submit(ask, http, id) for _ in range(6)]
            asked[0].result()
            assert http.delete(f"/v1/datasets/{id}").status_code == 204
            for reply in (future.result() for future in asked):
                assert reply.status_code == 404 or figures(reply) == inline
