"""What people bring to `estimates`, and the right result for each."""

import io
import json

import numpy as np
import pytest

from tests.support.logs import random_log
from tests.support.worlds import as_json

DIST = "evaluation_policy_action_dist"
LOG = {
    "step_per_trajectory": 2,
    "action": [0, 1, 1, 0],
    "reward": [1, 0, 0, 2],
    "pscore": [0.5, 0.5, 0.5, 0.5],
    DIST: [[0.8, 0.2], [0.5, 0.5], [0.8, 0.2], [0.75, 0.25]],
}
CONTINUOUS = {"action_type": "continuous", DIST: None, "evaluation_policy_action": [0] * 4}
IDS = {"step_per_trajectory": None, "trajectory_id": ["a", "a", "b", "b"]}


def post(http, data, **settings):
    body = json.dumps({"data": as_json(data), "random_state": 0, **settings})
    return http.post("/v1/estimates", content=body, headers={"Content-Type": "application/json"})


def rows(http, data, **settings):
    reply = post(http, data, **settings)
    assert reply.status_code == 200, reply.text
    return {row["estimator"]: row for row in reply.json()["estimates"]}


def values(http, data, **settings):
    return {name: row["value"] for name, row in rows(http, data, ci=None, **settings).items()}


def test_a_small_log_by_hand(http):
    assert values(http, LOG)["snpdis"] == pytest.approx(1.6 / 2 + 0.6 * 2 / 2.2)


def test_the_four_ways_of_marking_episodes_agree(http):
    data = random_log(np.random.default_rng(0), [1, 3, 7])
    expected = rows(http, data)
    lengths = data.pop("trajectory_length")
    ids, steps = np.repeat([10, 20, 30], lengths), np.concatenate([np.arange(n) for n in lengths])
    done = np.isin(np.arange(11), [0, 3, 10])
    truncated = np.arange(11) == 10
    for marker in (
        {"trajectory_id": ids},
        {"trajectory_length": np.repeat(lengths, lengths)},
        {"done": done},
        {"done": done.astype(int)},
        {"done": np.column_stack([done, truncated])},
    ):
        assert rows(http, data | marker) == expected
    order = np.random.default_rng(1).permutation(11)
    times = np.array([f"2026-03-01T10:{step * step:02}:00+01:00" for step in steps])
    for step in (steps, steps + 1, steps + ids, steps / 7, 1_700_000_000 + steps**2, times):
        marked = data | {"trajectory_id": ids.astype(str), "step": step}
        assert rows(http, {name: column[order] for name, column in marked.items()}) == expected


def test_initial_values_follow_their_episodes_through_a_shuffle(http):
    data = LOG | IDS | {"trajectory_id": ["z", "b", "z", "b"], "state_value_prediction": [0] * 4}
    data |= {"logged_action_value_prediction": [0] * 4, "initial_state_value_prediction": [5, -5]}
    by_row = data | {"initial_state_value_prediction": [5, -5, 99, 99]}
    order = [1, 3, 0, 2]
    in_order = {k: v and [v[i] for i in order] for k, v in by_row.items()}
    expected = rows(http, in_order | {"initial_state_value_prediction": [-5, 5]})
    assert rows(http, data) == rows(http, by_row) == expected


def test_the_last_reward_counts(http):
    data = {"done": [False, False, True], "reward": [0, 0, 1], "pscore": [0.5] * 3}
    assert set(values(http, data | {"evaluation_policy_pscore": [0.5] * 3}).values()) == {1}


@pytest.mark.parametrize(
    "change",
    [
        {"action": ["stay", "go", "go", "stay"], "action_labels": ["stay", "go"]},
        {"action": [1, 2, 2, 1], "action_labels": [1, 2]},
        {"action": [0.0, 1.0, 1.0, 0.0]},
        {"action": [[0], [1], [1], [0]], "reward": [[1], [0], [0], [2]]},
        {"action": ["[a]", "b", "b", "[a]"], "action_labels": ["[a]", "b"]},
        {DIST: np.float32(LOG[DIST]).astype(float)},
    ],
)
def test_other_spellings_of_one_log(http, change):
    assert values(http, LOG | change) == pytest.approx(values(http, LOG), rel=1e-6)


def test_rows_rounded_to_three_decimals_are_scaled_to_sum_to_one(http):
    data = LOG | {"state_action_value_prediction": [[100, 100, 100]] * 4}
    rounded = values(http, data | {DIST: [[0.333] * 3] * 4})
    assert rounded == pytest.approx(values(http, data | {DIST: [[1 / 3] * 3] * 4}), rel=1e-12)


def test_named_actions_need_no_labels_for_a_deterministic_target(http):
    data = LOG | {DIST: None, "action": ["b", "c", "c", "b"]}
    assert values(http, data | {"evaluation_policy_action": ["b", "c", "a", "b"]})["pdis"] == 1


@pytest.mark.parametrize("labels", [None, ["0.5", "1.0"]])
def test_a_whole_number_matches_its_label_with_a_decimal_point(http, labels):
    data = LOG | {DIST: None, "action": ["1.0", "0.5", "0.5", "1.0"], "action_labels": labels}
    assert values(http, data | {"evaluation_policy_action": [1] * 4})["pdis"] == 1


def test_a_density_may_exceed_one(http):
    data = {"step_per_trajectory": 1, "reward": [1, 3], "action_type": "continuous"}
    data |= {"pscore": [7.99, 2], "evaluation_policy_pscore": [7.99, 6]}
    assert values(http, data)["snpdis"] == pytest.approx(2.5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (IDS | {"step": [0, 1, 4, 4]}, ["episode 'b'", "twice"]),
        (IDS | {"step": [0, 2, 0, 1]}, ["episode 'a'", "missing"]),
        (IDS | {"step": ["2026-01-01", "1/2/2026", "x", "y"]}, ["step (row 1)", "ISO 8601"]),
        ({"step": [0, 1, 0, 1]}, ["trajectory_id", "required"]),
        ({"pscore": None}, ["pscore", "required"]),
        ({"pscore": None, "pscores": [0.5] * 4}, ["pscores", "Did you mean 'pscore'"]),
        ({"pscore": [0.5, -0.69, 0.5, 0.5]}, ["pscore (row 1)", "-0.69", "log-probabilities"]),
        ({"pscore": [0.5, 0.5, 0, 0.5]}, ["pscore (row 2)", "above 0"]),
        ({"pscore": [0.5, 0.5, 0.5, 1.7]}, ["pscore (row 3)", "1.7", "continuous"]),
        ({DIST: [[1, 0], [0, 0], [1, 0], [1, 0]]}, [f"{DIST} (row 1)", "must be 1"]),
        ({DIST: [[1, 0], [1, 0], [0.5, 0.4], [1, 0]]}, ["(row 2)", "0.9"]),
        ({DIST: [[1, 0], [1.5, -0.5], [1, 0], [1, 0]]}, ["(row 1, column 0)", "1.5"]),
        ({DIST: [[1, 0], [1], [0, 0, 1], [1, 0]]}, [f"{DIST} (row 1)", "has 1 values"]),
        ({DIST: [[1, 0], [[1], 0], [0, 1], [1, 0]]}, [f"{DIST} (row 1)", "not a number"]),
        ({DIST: [0.8, 0.5, 0.2, 0.75]}, [DIST, "matrix"]),
        ({DIST: None}, [DIST, "evaluation_policy_pscore"]),
        ({"evaluation_policy_action": [0] * 4}, ["evaluation_policy_action", "keep one"]),
        ({"action": [1, 2, 2, 1]}, ["action (row 1)", "counted from 1"]),
        ({"action": [0, 0.5, 1, 1]}, ["action (row 1)", "continuous"]),
        ({"action": ["a", "b", "b", "a"]}, ["action_labels"]),
        ({"action": ["0", "1", "none", "1"]}, ["action (row 2)", "'none'"]),
        ({"action": ["a", "b", "c", "a"], "action_labels": ["a", "b"]}, ["(row 2)", "'c'"]),
        ({"reward": [1, float("nan"), 0, 2]}, ["reward (row 1)", "nan"]),
        ({"reward": [1, 0, float("inf"), 2]}, ["reward (row 2)", "inf"]),
        ({"reward": [1, 0, 1e300, 2]}, ["reward (row 2)", "limit"]),
        ({"reward": [1, 0, 10**40, 2]}, ["reward", "64 bits"]),
        ({"reward": [1, 0, None, 2]}, ["reward (row 2)", "null"]),
        ({"reward": [1, "1.5", 0, 2]}, ["reward (row 1)", "1.5"]),
        ({"reward": ["1", "0", "0", "2"]}, ["reward (row 0)", "text"]),
        ({"reward": [1, 0, 0, True]}, ["reward (row 3)", "true"]),
        ({"reward": [1, [0, 0], [], 2]}, ["reward (row 1)", "a list"]),
        ({"reward": []}, ["reward", "no rows"]),
        ({"reward": 1}, ["reward", "array"]),
        ({"reward": "click"}, ["reward", "dataset_id"]),
        ({"pscore": [0.5] * 3}, ["pscore", "3 rows", "4"]),
        ({"step_per_trajectory": None}, ["step_per_trajectory: 1"]),
        ({"step_per_trajectory": 3}, ["4 rows", "3 steps"]),
        ({"step_per_trajectory": None, "trajectory_length": [1, 2]}, ["sums to 3"]),
        ({"step_per_trajectory": None, "done": [1, 0, 0, 0]}, ["done (row 3)", "no end"]),
        ({"done": [0, 1, 0, 1]}, ["done", "keep one"]),
        ({"state_marginal_importance_weight": [1, -1, 1, 1]}, ["(row 1)", "negative"]),
        ({"state_action_value_prediction": [[1, 2, 3]] * 4}, ["3 columns", "has 2"]),
        ({"state_value_prediction": [1] * 4}, ["logged_action_value_prediction", "required"]),
        (IDS | {"trajectory_id": ["a\0b"] * 2 + ["a\0c"] * 2}, ["trajectory_id", "U+0000"]),
        ({"step_per_trajectory": None, "trajectory_length": [1, 2, 2, 2]}, ["(row 1)", "divide"]),
        (CONTINUOUS | {"pscore": [[1, 1, 1]] * 4}, ["pscore", "3 columns", "1 dimensions"]),
        ({"gamma": 0.9}, ["data.gamma", "top level"]),
    ],
)
def test_a_fault_in_the_data_is_named(http, change, words):
    assert_refused(post(http, LOG | change), words)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"gamma": 0}, ["gamma"]),
        ({"gamma": "0.9"}, ["gamma", "number"]),
        ({"gamma": float("nan")}, ["gamma"]),
        ({"alpha": 1}, ["alpha"]),
        ({"alpha": 5e-324}, ["alpha"]),
        ({"gama": 0.9}, ["Did you mean 'gamma'"]),
        ({"reward": [1]}, ["inside data"]),
        ({"n_step_pdis": -1}, ["n_step_pdis", "auto"]),
        ({"n_bootstrap_samples": 10**9}, ["n_bootstrap_samples"]),
        ({"estimators": ["snpdsi"]}, ["Did you mean 'snpdis'"]),
        ({"estimators": ["sm_sndr"]}, ["state_action_value_prediction", "state_features"]),
        ({"estimators": ["subgaussian_is"], "threshold": 2}, ["threshold", "at most 1"]),
        ({"kernel": "gaussian"}, ["kernel", "continuous"]),
        ({"return_range": [1, 0]}, ["return_range", "low < high"]),
    ],
)
def test_a_fault_in_the_settings_is_named(http, settings, words):
    assert_refused(post(http, LOG, **settings), words)


def assert_refused(reply, words, status=422):
    assert reply.status_code == status, reply.text
    assert reply.headers["content-type"] == "application/problem+json"
    assert all(word in reply.json()["detail"] for word in words), reply.text


def test_an_error_does_not_echo_the_arrays(http):
    reply = post(http, {"reward": [0.123] * 50_000 + ["x" * 10_000]})
    assert_refused(reply, ["row 50000"])
    assert len(reply.content) < 400


@pytest.mark.parametrize(
    ("body", "status", "words"),
    [
        (b'{"data": {"reward": [1,]}}', 400, ["not valid JSON", "column"]),
        (b"", 400, ["not valid JSON"]),
        (b"[1]", 422, ["JSON object"]),
        (b'{"gamma": 1, "gamma": 0.5}', 422, ["gamma", "twice"]),
        (b'{"a":' * 100 + b"1" + b"}" * 100, 413, ["levels"]),
        (b"[" * 100_000, 400, ["not valid JSON"]),
    ],
    ids=range(6),
)
def test_a_fault_in_the_json_is_named(http, body, status, words):
    reply = http.post("/v1/estimates", content=body, headers={"Content-Type": "application/json"})
    assert_refused(reply, words, status)


def post_npz(http, request, **arrays):
    body = io.BytesIO()
    np.savez(body, request=np.frombuffer(json.dumps(request).encode(), np.uint8), **arrays)
    headers = {"Content-Type": "application/x-npz"}
    return http.post("/v1/estimates", content=body.getvalue(), headers=headers)


def test_binary_arrays_give_the_same_answer(http):
    data = random_log(np.random.default_rng(0), [2, 5, 3])
    request = {"data": {name: {"array": name} for name in data}, "random_state": 0}
    assert post_npz(http, request, **data).json() == post(http, data).json()
    assert_refused(post_npz(http, request), ["no member"], 400)
    objects = data | {"reward": data["reward"].astype(object)}
    assert_refused(post_npz(http, request, **objects), ["plain arrays"], 400)
    assert_refused(post_npz(http, request, **data | {"reward": np.float64(1)}), ["reward"])
    assert_refused(post_npz(http, request, **data | {"action": np.array([], str)}), ["no rows"])
    assert_refused(post_npz(http, request | {"ci": {"array": "reward"}}, **data), ["ci"])


@pytest.mark.parametrize(("steps", "target", "logger"), [(400, 0.9, 0.1), (330, 0.1, 0.1)])
def test_long_horizons_stay_finite(http, steps, target, logger):
    ones = np.ones(3 * steps)
    data = {"step_per_trajectory": steps, "reward": ones, "pscore": ones * logger}
    data |= {"evaluation_policy_pscore": ones * target}
    assert rows(http, data)["snpdis"]["value"] == pytest.approx(steps)
    found = rows(http, data, ci="bootstrap", n_bootstrap_samples=100)
    for name in ("sntis", "snpdis"):
        assert [found[name][key] for key in ("value", "lower", "upper")] == [
            pytest.approx(steps)
        ] * 3
    assert found["tis"]["value"] == (None if target > logger else pytest.approx(steps))


@pytest.mark.parametrize("ci", ["bootstrap", "ttest", "bernstein"])
def test_a_shift_of_the_rewards_moves_normalised_intervals_without_widening(http, ci):
    data = random_log(np.random.default_rng(0), [5] * 40)
    options = {"estimators": ["sntis", "snpdis", "sm_snis"], "ci": ci, "n_bootstrap_samples": 500}
    before = rows(http, data, **options)
    after = rows(http, data | {"reward": data["reward"] + 1e6}, **options)
    constant = rows(http, data | {"reward": np.full(200, 0.3)}, **options)
    for name, row in before.items():
        for end in ("lower", "upper"):
            assert after[name][end] - 5e6 == pytest.approx(row[end], abs=1e-5)
            assert constant[name][end] == pytest.approx(1.5, abs=1e-13)


def test_one_episode_has_a_value_but_no_interval(http):
    for row in rows(http, LOG | {"step_per_trajectory": 4}).values():
        assert row["value"] is not None
        assert (row["lower"], row["upper"]) == (None, None)
        assert "too_few_episodes" in row["reasons"]


def test_no_weight_at_all_gives_no_interval(http):
    data = LOG | {DIST: None, "evaluation_policy_action": [1, 0, 0, 1]}
    found = rows(http, data | {"state_action_value_prediction": [[1, 3]] * 4})
    assert [found[name]["value"] for name in ("pdis", "snpdis", "sndr")] == [0, None, 2]
    for name in ("tis", "sntis", "pdis", "snpdis", "dr", "sndr"):
        assert found[name]["lower"] is None
        assert "no_overlap" in found[name]["reasons"]


def test_many_one_step_episodes_over_many_actions(http):
    rng = np.random.default_rng(0)
    action, reward = rng.integers(100_000, size=600_000), rng.random(600_000)
    target = np.where(action % 2, 0, 2e-5)
    arrays = {"action": action, "reward": reward, "evaluation_policy_pscore": target}
    arrays["pscore"] = np.full(600_000, 1e-5)
    data = {name: {"array": name} for name in arrays} | {"step_per_trajectory": 1}
    reply = post_npz(http, {"data": data, "ci": None}, **arrays)
    assert reply.json()["estimates"][-1]["value"] == pytest.approx(reward[target > 0].mean())


def test_the_seed_is_drawn_and_reproduces_the_answer(http):
    data = random_log(np.random.default_rng(0), [2] * 30)
    first, second = (post(http, data, random_state=None).json() for _ in range(2))
    assert first["random_state"] != second["random_state"]
    assert post(http, data, random_state=first["random_state"]).json() == first


def test_the_catalogue_lists_what_each_estimator_reads(http):
    listed = {row["name"]: row for row in http.get("/v1/estimators").json()["estimators"]}
    assert len(listed) == 32
    data = random_log(np.random.default_rng(0), [2, 3, 3])
    size = len(data["reward"])
    data |= {"marginal_pscore": data["pscore"], "evaluation_policy_marginal_pscore": [0.3] * size}
    data |= {"action_group": [0, 0, 1]}
    data["behavior_policy_action_dist"] = [[1 / 3] * 3] * size
    for name, row in listed.items():
        given = {field: data[field] for field in ("trajectory_length", *row["inputs"])}
        assert values(http, given, estimators=[name])[name] is not None
