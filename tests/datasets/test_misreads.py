"""Logs that would give a wrong number, each beside an honest one that looks like it."""

import numpy as np
import pandas as pd
import pytest

from tests.datasets.test_growth import ONE_STEP, ask, refusal, store
from tests.datasets.test_unlike_parts import paying, total
from tests.support.files import send

ON_POLICY = {"pscore": 0.5, "evaluation_policy_pscore": 0.5}


def episodes(seed, n, first=0, plain=False, length=3):
    """`plain` is a table of two states, in which every episode is a common one."""
    rng, size = np.random.default_rng(seed), n * length
    state, action = rng.integers(2, size=(2, size))
    reward = state * action if plain else rng.normal(size=size).round(5)
    columns = {"state": state, "action": action, "reward": reward, **ON_POLICY}
    return pd.DataFrame({"trajectory_id": first + np.arange(size) // length, **columns})


def parts(http, *frames, as_is=()):
    id = None
    for at, frame in enumerate(frames):
        id = store(
            http,
            frame,
            ".parquet" if at else ".csv",
            as_is=at in as_is,
            **{"append_to": id} if id else {},
        )
    return id


def refused(http, id, **body):
    return refusal(http.post("/v1/estimates", json={"dataset_id": id, **body}))


def renumbered(frame):
    return frame.assign(trajectory_id=frame["trajectory_id"] + 10_000)


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("start", [0, 450])
def test_a_second_export_with_new_ids_is_refused(http, plain, start):
    log = episodes(0, 400, plain=plain)
    frames = log[:900], renumbered(log[start : start + 900])
    for id in (parts(http, *frames), store(http, pd.concat(frames))):
        assert "but for 'trajectory_id'" in refused(http, id)
    assert ask(http, parts(http, *frames, as_is=[1]))["n_steps"] == sum(map(len, frames))


def test_a_second_export_with_new_ids_is_refused_in_any_order_and_of_few_episodes(http):
    log = episodes(0, 100).assign(step=np.arange(300) % 3)
    mixed = pd.concat([log, renumbered(log)]).sample(frac=1, random_state=0)
    few = episodes(0, 3, length=50)
    for frame in (mixed, pd.concat([few, renumbered(few)])):
        assert "but for 'trajectory_id'" in refused(http, store(http, frame))


@pytest.mark.parametrize(("n", "length"), [(8, 3), (20, 1), (40, 2), (300, 3), (3000, 1)])
def test_plain_episodes_that_are_alike_by_chance_are_kept(http, n, length):
    days = [episodes(day, n, day * n, True, length) for day in range(4)]
    assert ask(http, parts(http, *days))["n_trajectories"] == 4 * n


@pytest.mark.parametrize("paths", ["aa", "aab", "abab", "aaabaaab"])
def test_a_simulators_episodes_may_be_the_same(http, paths):
    runs = [episodes(ord(path), 1, at, length=60) for at, path in enumerate(paths)]
    assert ask(http, store(http, pd.concat(runs)))["n_trajectories"] == len(paths)


def test_as_is_holds_for_its_own_part_alone(http):
    meant, day = pd.concat([episodes(0, 60)] * 2), episodes(1, 50, 100)
    assert ask(http, parts(http, meant, day, as_is=[0]))["n_steps"] == 510
    assert ask(http, parts(http, day, day, as_is=[1]))["n_steps"] == 300
    for frames, vouched, words in [
        ((meant, day, day), 0, "part 3 repeats row 1 of the data in part 2"),
        ((day, day, meant), 2, "part 2 repeats row 1 of the data in part 1"),
        ((day, day), 0, "part 2 repeats row 1 of the data in part 1"),
    ]:
        assert words in refused(http, parts(http, *frames, as_is=[vouched]))


def test_as_is_excuses_no_label_of_another_part(http):
    body = {"data": {"step_per_trajectory": 1, "cluster_id": "k"}}
    meant = paying(["NA", "EU"])
    assert ask(http, parts(http, meant, paying(["EU", "US"]), as_is=[0]), **body)["n_clusters"] == 3
    id = parts(http, meant, paying(["EU", "NULL"]), as_is=[0])
    assert "row 2 of the data in part 2" in refused(http, id, **body)


@pytest.mark.parametrize("name", [int, lambda id: id + 1001, "ep_{}".format])
@pytest.mark.parametrize("joined", [False, True])
def test_ids_that_start_again_are_refused(http, name, joined):
    days = [episodes(day, 30 + day).assign(day=day) for day in (0, 1)]
    days = [day.assign(trajectory_id=day["trajectory_id"].map(name)) for day in days]
    id = store(http, pd.concat(days)) if joined else parts(http, *days)
    for where in (None, {"day": 1}):
        error = refused(http, id, where=where)
        assert "starts counting again" in error
        assert ("row 91 of the data" if joined else "row 1 of the data in part 2") in error
    assert ask(http, id, data={"step": None})["n_trajectories"] == 31


@pytest.mark.parametrize("sign", ["t", "done", "names", "gaps", "cut"])
def test_episodes_that_go_on_in_the_next_part_are_kept(http, sign):
    log, step = episodes(0, 40, length=4), np.arange(160) % 4
    ids, later = log["trajectory_id"], step >= 2
    if sign == "gaps":
        later &= ids % 3 == 0
    elif sign == "cut":
        later = np.arange(160) >= 82
    else:
        signs = {"t": step, "done": step == 3, "names": 7919 * ids}
        log["trajectory_id" if sign == "names" else sign] = signs[sign]
    assert ask(http, parts(http, log[~later], log[later]))["n_trajectories"] == 40


def test_users_who_come_and_go_are_not_counted_again(http):
    users = np.repeat(np.random.default_rng(0).integers(20, size=1000), 3)
    log = episodes(0, 1000).assign(trajectory_id=users)
    for id in (store(http, log), parts(http, log[:1500], log[1500:])):
        assert ask(http, id)["n_trajectories"] == 20


def through_the_night(start, zone):
    """Five episodes of eight steps, 25 minutes apart, that pay 0, 1, …, 7."""
    times = pd.date_range(start, periods=8, freq="25min", tz=zone)
    steps = pd.DataFrame({"timestamp": times, "reward": range(8), **ON_POLICY})
    return pd.concat([steps.assign(trajectory_id=id) for id in range(5)], ignore_index=True)


NIGHT = pytest.approx(sum(step * 0.9**step for step in range(8)))


@pytest.mark.parametrize(
    ("start", "zone"),
    [
        ("2024-10-27 01:00", "Europe/Berlin"),
        ("2023-11-05 00:00", "America/New_York"),
        ("2025-04-06 01:00", "Australia/Sydney"),
    ],
)
def test_local_times_are_not_sorted_across_a_change_of_clocks(http, start, zone):
    zoned = through_the_night(start, zone)
    local = zoned.assign(timestamp=zoned["timestamp"].dt.tz_localize(None))
    typed = send(http, local.to_parquet(), ".parquet").json()["id"]
    for id in (store(http, local), typed, store(http, local[::-1])):
        assert "clocks go back" in refused(http, id, data={"step": "timestamp"})
    assert "clocks go back" in refused(http, typed)
    assert ask(http, typed, data={"step": None})["behavior_value"] == NIGHT
    assert ask(http, store(http, zoned[::-1]))["behavior_value"] == NIGHT


@pytest.mark.parametrize(
    ("start", "zone"), [("2024-10-27 00:20", "UTC"), ("2024-07-10 00:20", None)]
)
def test_a_late_row_is_put_in_its_place_where_no_hour_comes_twice(http, start, zone):
    late = through_the_night(start, zone).iloc[[0, 1, 3, 2, *range(4, 40)]]
    assert ask(http, store(http, late))["behavior_value"] == NIGHT


def test_shuffled_times_in_utc_are_sorted_on_any_night(http):
    log = through_the_night("2024-10-27 00:20", None).sample(frac=1, random_state=0)
    assert ask(http, store(http, log))["behavior_value"] == NIGHT


PLACES = ["Spain", "Germany", "DE", "Österreich", "New York", "site_12", "us-east", "arm_b", "A+"]


@pytest.mark.parametrize("slip", ["Germny", "Gremany", "de", "Osterreich", "newyork", "Site-012"])
def test_a_misspelt_value_in_a_list_is_refused(http, slip):
    id = store(http, paying(PLACES))
    assert f"{slip!r}. Did you mean" in refused(http, id, where={"k": ["Spain", slip]}, **ONE_STEP)
    assert total(http, id, {"exactly": ["Spain", slip]}) == 1


@pytest.mark.parametrize(
    ("cells", "present", "absent"),
    [
        (PLACES, "Spain", ["Italy", "DK", "site_13", "us-west", "arm_a", "A-"]),
        ([1.0, 2.0], "1", [3]),
        (["2026-03-01 10:00", "2026-03-02 10:00"], "2026-03-01", ["2026-03-03"]),
    ],
)
@pytest.mark.parametrize("data", [ONE_STEP["data"], {"trajectory_id": "k", "step": None}])
def test_a_fixed_list_may_have_values_that_no_row_has(http, cells, present, absent, data):
    id, listed = store(http, paying(cells)), ", ".join(repr(str(each)) for each in absent)
    for _ in range(2):  # The second answer is from what the first kept.
        result = ask(http, id, where={"k": [present, *absent]}, data=data)
        assert result["behavior_value"] == 1
        assert result["notes"] == [f"In where, no row of column 'k' has {listed}."]


def walks(features):
    """Walks away from 0, of which some end and some are cut, at any step."""
    rng = np.random.default_rng(0)
    lengths = rng.geometric(0.15, 200)
    step = np.concatenate([np.arange(n) for n in lengths])
    last, cut = np.append(step[1:] == 0, True), np.repeat(rng.random(200) < 0.3, lengths)
    cut[-lengths[-1] :] = False
    state = {"x": step + rng.random(len(step))} if features else {"state": step}
    columns = {"done": last & ~cut, "x7": last & cut, "reward": rng.random(len(step))}
    return pd.DataFrame(columns | state | ON_POLICY)


@pytest.mark.parametrize("features", [False, True])
def test_a_flag_after_which_the_state_starts_afresh_is_named(http, features):
    log, data = walks(features), {"state_features": ["x"]} if features else {}
    id, data = store(http, log), data | {"action": [0] * len(log)}
    assert "'x7'): marks an end" in refused(http, id, data=data)
    assert "Cut short" in ask(http, id, data=data | {"truncated": "x7"})["notes"][0]
    honest = log.assign(done=log["done"] | log["x7"], x7=log["reward"] < 0.05)
    honest["low"] = honest["x" if features else "state"] < 2
    assert ask(http, store(http, honest), data=data)["n_trajectories"] == 200


def test_a_state_that_always_leads_to_the_start_is_no_cut(http):
    step = np.arange(1000) % 10
    columns = {"done": step == 9, "state": step % 4, "x7": (step % 4 == 3), "reward": 1}
    log = pd.DataFrame(columns | ON_POLICY | {"action": 0})
    log.loc[:39, ["state", "x7"]] = 0, False
    assert ask(http, store(http, log))["n_trajectories"] == 100


def test_a_header_in_words_is_suggested(http):
    id = store(http, episodes(0, 5).assign(**{"Visit Date": range(15)}))
    for body in ({"data": {"step": "visit_date"}}, {"where": {"visit_date": 1}}):
        assert "Did you mean 'Visit Date'" in refused(http, id, **body)
