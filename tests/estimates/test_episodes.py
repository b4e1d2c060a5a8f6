"""Columns that the request does not name, and that tell how the rows really form episodes."""

import numpy as np
import pandas as pd
import pytest

from estimators import DataError, make_log
from tests.cli.conftest import ope
from tests.support.files import upload

__all__ = ["ope"]
ON_POLICY = {"pscore": 0.5, "evaluation_policy_pscore": 0.5}
RNG = np.random.default_rng(0)
# Episodes end by chance, or at a time limit of five steps.
ENDS = np.append(RNG.geometric(0.2, 400), 1)
LENGTHS = np.minimum(ENDS, 5)
STEP = np.concatenate([np.arange(n) for n in LENGTHS])
EPISODE = np.repeat(np.arange(len(LENGTHS)), LENGTHS)
TERMINAL = np.repeat(ENDS, LENGTHS) == STEP + 1
TIMEOUT = (STEP == 4) & ~TERMINAL
LIMITED = pd.DataFrame({"terminals": TERMINAL, "reward": 1, **ON_POLICY})
# Four visits, of which the last pays. Backwards, at a discount of a half, it is worth eight times.
VISIT, PATIENT = np.tile(np.arange(4), 100), np.repeat(np.arange(100), 4)
PAYS = np.repeat(RNG.random(100).round(3), 4)
VISITS = pd.DataFrame({"trajectory_id": PATIENT, "reward": (VISIT == 3) * PAYS, **ON_POLICY})
WORTH = PAYS.mean() / 8
DAYS = pd.Timestamp("2024-01-09") + pd.to_timedelta(3 * VISIT + PATIENT % 9, "D")


@pytest.fixture
def run(ope):
    def run(frame, *flags, suffix=".csv"):
        write = frame.to_parquet if suffix == ".parquet" else frame.to_csv
        write(f"log{suffix}", index=False)
        return ope("estimate", f"log{suffix}", "--ci", "none", "--json", *flags)

    return run


def earned(outcome):
    return pytest.approx(outcome.json["behavior_value"])


def refusal(outcome):
    assert outcome.status == 2
    return " ".join(outcome.err.split())


@pytest.mark.parametrize("name", ["timeouts", "truncated", "TimeLimit.truncated", "timed out"])
@pytest.mark.parametrize("cells", [TIMEOUT, 1.0 * TIMEOUT, np.where(TIMEOUT, "yes", "")], ids=str)
def test_a_time_limit_beside_the_named_ending_is_used_or_named(run, name, cells):
    outcome = run(LIMITED.assign(**{name: cells}), "--done", "terminals")
    if cells.dtype.kind == "U":
        assert f"'{name}'" in refusal(outcome)
    else:
        assert earned(outcome) == LENGTHS.mean()
        assert name in outcome.json["notes"][0]
    merged = run(LIMITED.assign(**{name: cells}), "--done", "terminals", "--truncated", "none")
    assert merged.json["n_trajectories"] == TERMINAL.sum()


@pytest.mark.parametrize(
    ("name", "cells", "field"),
    [
        ("x7", TIMEOUT, "truncated"),
        ("over", TIMEOUT | TERMINAL, "truncated"),
        ("is_first", STEP == 0, "truncated"),
        ("episode_end", TIMEOUT | TERMINAL, "terminated"),
        ("episode", EPISODE, "trajectory-id"),
        ("Patient ID", EPISODE, "trajectory-id"),
        ("run", [f"r{7919 * each % 1000}" for each in EPISODE], "trajectory-id"),
        ("k", STEP + 1, "step"),
        ("timestep", STEP, "step"),
    ],
)
def test_a_column_that_shows_merged_episodes_is_named_and_can_be_overruled(run, name, cells, field):
    frame, flags = LIMITED.assign(**{name: cells}), ["--done", "terminals"]
    error = refusal(run(frame, *flags))
    assert f"'{name}'" in error
    assert f"--{field} none" in error
    assert run(frame, *flags, f"--{field}", "none").json["n_trajectories"] == TERMINAL.sum()


def test_environments_that_take_turns_are_not_one_stream(run):
    frame = VISITS.assign(done=VISIT == 3, copy=PATIENT).drop(columns="trajectory_id")
    mixed = frame.iloc[np.lexsort((PATIENT % 2, VISIT, PATIENT // 2))]
    assert "'copy'" in refusal(run(mixed))


def test_a_stored_pair_of_other_names_marks_the_episodes(run):
    frame = LIMITED.assign(timeouts=TIMEOUT).rename(columns={"reward": "rewards"})
    assert earned(run(frame)) == LENGTHS.mean()


CLOCKS = {
    "iso": DAYS.strftime("%Y-%m-%d"),
    "american": [f"{day.month}/{day.day}/{day.year}" for day in DAYS],
    "european": DAYS.strftime("%d.%m.%Y %H:%M"),
    "words": DAYS.strftime("%d %b %Y"),
    "twelve hours": DAYS.strftime("%B %d, %Y %I:%M %p"),
    "digits": DAYS.strftime("%Y%m%d"),
    "epoch": DAYS.as_unit("s").astype(int),
    "count": VISIT + 1,
}


@pytest.mark.parametrize("form", CLOCKS)
def test_rows_are_put_in_the_order_of_a_plain_time_column(run, form):
    frame = VISITS.assign(timestamp=CLOCKS[form])
    for rows in (frame, frame[::-1], frame.sample(frac=1, random_state=0)):
        assert earned(run(rows, "--gamma", 0.5)) == WORTH


@pytest.mark.parametrize("cells", [*CLOCKS.values(), (DAYS - pd.Timestamp("1899-12-30")).days])
def test_steps_as_people_write_them(run, cells):
    assert earned(run(VISITS.assign(step=cells)[::-1], "--gamma", 0.5)) == WORTH


def test_a_date_is_refused_only_if_its_two_readings_order_the_steps_differently(run):
    same = VISITS.assign(step=[f"1/{visit + 1}/2024" for visit in VISIT])[::-1]
    assert earned(run(same, "--gamma", 0.5)) == WORTH
    crossed = VISITS.assign(step=[f"{4 - visit}/{visit + 1}/2024" for visit in VISIT])
    assert "day or the month first" in refusal(run(crossed))


def test_a_count_of_all_steps_is_no_date(run):
    frame = VISITS.assign(step=40_000 + np.arange(400)).drop(index=5)
    assert "a row is missing" in refusal(run(frame))


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("seen", CLOCKS["iso"]),
        ("Zeitpunkt", CLOCKS["european"]),
        ("n", VISIT),
        ("day", 7 * VISIT),
        ("hours_since_admission", VISIT * (1 + PAYS)),
        ("created_at", CLOCKS["epoch"]),
        ("time", VISIT * 0.25),
        ("timestamp", np.where(PATIENT % 7 == 0, "", CLOCKS["iso"])),
    ],
)
def test_a_column_that_may_be_the_time_is_named(run, name, cells):
    frame = VISITS.assign(**{name: cells})
    assert earned(run(frame, "--gamma", 0.5)) == WORTH
    for rows in (frame[::-1], frame.sample(frac=1, random_state=0)):
        assert f"'{name}'" in refusal(run(rows))
    assert earned(run(frame[::-1], "--gamma", 0.5, "--step", "none")) == 8 * WORTH


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("Stunden", VISIT * (1 + PAYS)),
        ("Tag", 45_000 + PATIENT + 3 * VISIT),
        ("time", [f"1{visit}:30" for visit in VISIT]),
        ("visit", [f"V{visit}" for visit in VISIT]),
    ],
)
def test_a_column_that_always_runs_backwards_is_named(run, name, cells):
    frame = VISITS.assign(**{name: cells})
    assert earned(run(frame, "--gamma", 0.5)) == WORTH
    assert f"'{name}'" in refusal(run(frame[::-1]))


def test_a_time_column_does_not_overrule_a_count_that_agrees_with_the_rows(run):
    assert "'timestamp'" in refusal(run(VISITS.assign(t=VISIT, timestamp=DAYS[::-1])))


def test_a_time_column_contradicts_a_count_of_steps(run):
    frame = VISITS.assign(timestamp=DAYS).drop(columns="trajectory_id")[::-1]
    assert "'timestamp'" in refusal(run(frame, "--step-per-trajectory", 4, suffix=".parquet"))


def test_disorder_late_in_a_long_log_is_found(run):
    step, episode = np.tile(np.arange(4), 8000), np.repeat(np.arange(8000), 4)
    frame = pd.DataFrame({"trajectory_id": episode, "reward": 1, **ON_POLICY})
    frame["seen"] = pd.to_datetime(np.where(episode < 7990, step, 3 - step), unit="D")
    assert "'seen'" in refusal(run(frame, suffix=".parquet"))


@pytest.mark.parametrize("marker", ["trajectory_id", "done"])
def test_ordinary_columns_contradict_nothing(run, marker):
    rng = np.random.default_rng(1)
    frame = VISITS.assign(
        done=VISIT == 3,
        timestamp=DAYS,
        born=pd.to_datetime(rng.integers(9000, size=400), unit="D"),
        steps_left=3 - VISIT,
        eps=0.99 ** np.arange(400),
        battery=1 - VISIT * PAYS,
        t=rng.integers(2, size=400),
        flag=rng.random(400) < 0.02,
        response_time=rng.random(400),
        hour=(PATIENT + 7 * VISIT) % 24,
        ward=rng.choice(["a", "b"], 400),
        item=rng.integers(10**9, 2 * 10**9, 400),
        clicks_so_far=np.cumsum(rng.random(400) < 0.3),
        note=np.where(VISIT == 1, "late", ""),
    )
    other = "done" if marker == "trajectory_id" else "trajectory_id"
    assert earned(run(frame.drop(columns=other), "--gamma", 0.5)) == WORTH


BANDIT = pd.DataFrame({"reward": RNG.normal(size=300).round(4), **ON_POLICY})
CLICKS = BANDIT.assign(reward=RNG.integers(2, size=300))
ONE_STEP = ["--step-per-trajectory", 1]


def test_a_fields_own_name_goes_before_another_tools(run):
    frame = VISITS.assign(done=VISIT == 3, episode_id=PATIENT % 2).drop(columns="trajectory_id")
    assert run(frame).json["n_trajectories"] == 100


def with_final_states(**markers):
    """Fifty episodes of four steps that each pay 1, and then a row for the state."""
    place = np.tile(np.arange(5), 50)
    cells = {"action": place % 2, "reward": 1, **ON_POLICY}
    frame = pd.DataFrame(cells).astype({"action": "Int64"}).mask(pd.Series(place == 4), axis=0)
    episode = np.repeat(np.arange(50), 5)
    return frame.assign(x=place, **{name: f(episode, place) for name, f in markers.items()})


def ids(episode, place):
    return episode


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize(
    ("markers", "flags"),
    [
        ({"trajectory_id": ids}, []),
        ({"trajectory_id": ids, "step": lambda _, t: t}, []),
        ({"trajectory_id": ids, "step": lambda _, t: np.where(t < 4, t, np.nan)}, []),
        ({"done": lambda _, t: t == 3}, []),
        ({"done": lambda _, t: t == 4}, []),
        ({"done": lambda _, t: np.where(t < 4, t == 3, np.nan)}, []),
        ({}, ["--step-per-trajectory", 4]),
        ({}, ["--step-per-trajectory", 5]),
    ],
)
def test_a_row_that_holds_only_the_final_state_is_no_step(run, markers, flags, suffix):
    result = run(with_final_states(**markers), *flags, suffix=suffix).json
    assert (result["behavior_value"], result["n_trajectories"], result["n_steps"]) == (4, 50, 200)


def test_a_cut_that_is_marked_on_the_final_state_still_counts(run):
    frame = with_final_states(trajectory_id=ids, truncated=lambda e, t: (e < 10) & (t == 4))
    result = run(frame[(frame["trajectory_id"] >= 10) | (frame["x"] != 3)]).json
    assert (result["behavior_value"], result["n_trajectories"]) == (4, 40)


def test_an_empty_row_that_may_be_a_lost_step_is_refused(run):
    frame = with_final_states(trajectory_id=ids)
    inside = frame.iloc[np.arange(250).reshape(50, 5)[:, [0, 1, 4, 2, 3]].ravel()]
    for rows in (inside, frame[(frame["x"] < 4) | (frame["trajectory_id"] % 2 == 0)]):
        assert "empty" in refusal(run(rows.drop(columns="x")))


@pytest.mark.parametrize("extra", ["episode", "log"])
def test_an_extra_observation_is_dropped(http, extra):
    states = [[0, 1, 9], [0, 9]] if extra == "episode" else [[0, 1], [0, 9]]
    data = {"done": [0, 1, 1], "reward": [1, 2, 5], "state": [*states[0], *states[1]]}
    data |= dict.fromkeys(ON_POLICY, [0.5] * 3)
    rows = http.post("/v1/state-values", json={"data": data}).json()["states"]
    assert {row["state"]: row["weighted"] for row in rows} == {0: 4, 1: 2}


@pytest.mark.parametrize("ending", ["done", "truncated"])
def test_a_last_episode_that_is_unfinished_is_cut_short(run, ending):
    frame = VISITS.assign(**{ending: VISIT == 3}).drop(columns="trajectory_id")[:-2]
    outcome = run(frame, f"--{ending}", ending)
    assert earned(outcome) == PAYS[:-4].mean()
    assert outcome.json["n_trajectories"] == 99


@pytest.mark.parametrize("done", [[0, 0, 0, 0], [0, 1, 0, 0, 0], [1, 0, 0, 1, 0, 0]])
def test_flags_that_cannot_be_the_ends_are_refused(done):
    with pytest.raises(DataError, match="false in the last row"):
        make_log(done=done, reward=np.ones(len(done)))


@pytest.mark.parametrize(
    ("name", "is_unit"), [("reward_bucket", False), ("website", False), ("SiteID", True)]
)
def test_only_a_whole_word_names_a_unit(run, ope, name, is_unit):
    group = np.random.default_rng(2).integers(50, size=3000)
    reward = RNG.normal(size=50)[group] + RNG.normal(size=3000)
    pd.DataFrame({name: group, "reward": reward, **ON_POLICY}).to_csv("log.csv", index=False)
    row = ope("estimate", "log.csv", *ONE_STEP, "--json").json["estimates"][0]
    assert ("dependent_episodes" in row["reasons"]) == is_unit


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("day", (DAYS + pd.Timedelta(days=12)).day),
        ("week", (PATIENT + VISIT) % 52 + 1),
        ("month", (PATIENT + VISIT) % 12 + 1),
        ("order_id", np.random.default_rng(6).integers(10**7, 10**8, 400)),
        ("value_at_risk", np.random.default_rng(6).integers(10**7, 10**8, 400)),
    ],
)
def test_a_calendar_that_wraps_round_and_a_long_number_are_no_disorder(run, name, cells):
    frame = VISITS.assign(**{name: cells})
    assert earned(run(frame, "--gamma", 0.5)) == WORTH
    if "_" not in name:
        assert f"'{name}'" in refusal(run(frame[::-1]))


@pytest.mark.parametrize("name", ["timeout", "has_timed_out", "truncated_text"])
def test_beside_ids_and_steps_an_incident_is_no_time_limit(run, name):
    frame = VISITS.assign(step=VISIT, **{name: np.random.default_rng(7).random(400) < 0.1})
    assert earned(run(frame, "--gamma", 0.5)) == WORTH
    assert f"'{name}'" in refusal(run(frame.assign(**{name: VISIT == 1})))


@pytest.mark.parametrize("name", ["t", "timestep"])
def test_a_step_that_is_a_feature_still_tells_the_order(run, name):
    frame = VISITS.assign(action=PATIENT % 2, **{name: VISIT})[::-1]
    assert earned(run(frame, "--gamma", 0.5, "--state-features", name)) == WORTH


def test_what_was_settled_for_one_request_is_not_taken_for_another(http):
    id = upload(http, VISITS.assign(timestamp=VISIT + 1)[::-1].to_dict("list"))
    for data, worth in [({}, WORTH), ({"step": None}, 8 * WORTH)] * 2:
        body = {"dataset_id": id, "data": data, "gamma": 0.5}
        result = http.post("/v1/estimates", json=body).json()
        assert result["behavior_value"] == pytest.approx(worth)
        assert ("Column 'timestamp' was read as step." in result["notes"]) == (not data)
