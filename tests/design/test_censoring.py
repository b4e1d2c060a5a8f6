"""An episode that was cut short is not valued as one that ended."""

import numpy as np
import pandas as pd
import pytest

from estimators import DataError, estimate, estimate_distributions, make_log
from tests.support.fitting import without
from tests.support.horizons import cut
from tests.support.worlds import as_json, random_world, small_world

ONLY = {"pscore": 0.5, "evaluation_policy_pscore": 0.5}


def census():
    """Each episode of an enumerated world at each of four limits."""
    data = small_world().census()
    n = len(data["trajectory_length"])
    return cut(
        {name: np.concatenate([x] * 4) for name, x in data.items()}, np.repeat([1, 2, 3, 3], n)
    )


MARKED = {
    "beside ids": lambda d: d,
    "alone": lambda d: without(d, "trajectory_id"),
    "terminated only": lambda d: without(d, "truncated"),
    "truncated only": lambda d: without(d, "terminated"),
    "never done": lambda d: without(d, "terminated", "truncated") | {"done": d["terminated"]},
    "two columns": lambda d: (
        without(d, "terminated", "truncated", "trajectory_id")
        | {"done": np.column_stack([d["terminated"], d["truncated"]])}
    ),
}


@pytest.mark.parametrize("marked", MARKED)
def test_values_are_exact_on_an_enumerated_world(marked):
    world, log = small_world(), make_log(**MARKED[marked](census()))
    result = estimate(log, gamma=world.gamma, ci=None)
    assert [row.value for row in result.estimates] == pytest.approx(
        [world.value] * len(result.estimates)
    )
    assert result.behavior_value == pytest.approx(world.with_target(world.logger).value)
    spread = estimate_distributions(log, ["cdf_sntis"], gamma=world.gamma, ci=None)
    assert spread["cdf_sntis"].mean == pytest.approx(world.value)


def test_intervals_cover_with_fitted_models_and_do_not_without_the_flags():
    def coverage(n_logs, *dropped):
        world, held = random_world(1, horizon=8, ending=0.1, distance=0.2), 0
        rng = np.random.default_rng(0)
        for seed in range(n_logs):
            limits = np.where(rng.random(600) < 0.5, rng.integers(1, 8, 600), 8)
            data = without(cut(world.sample(rng, 600, exact=False), limits), *dropped)
            row = estimate(make_log(**data), ["sm_sndr"], random_state=seed)["sm_sndr"]
            held += row.lower <= world.value <= row.upper
        return held / n_logs

    assert coverage(20, "terminated", "truncated") < 0.1 < 0.92 <= coverage(150)


def test_a_time_limit_that_all_share_changes_nothing():
    data = cut(random_world(0, ending=0.1).sample(np.random.default_rng(0), 50), np.full(50, 4))
    logs = make_log(**data), make_log(**without(data, "terminated", "truncated"))
    assert estimate(logs[0], random_state=0) == estimate(logs[1], random_state=0)


def test_a_flag_inside_an_episode_is_refused_by_its_row():
    with pytest.raises(DataError) as caught:
        make_log(trajectory_id=[1, 0, 1, 0], terminated=[0, 1, 1, 1], reward=[0, 0, 0, 0])
    assert (caught.value.field, caught.value.row) == ("terminated", 1)


def test_the_route_takes_the_flags_and_says_what_it_left_out(http):
    body = {
        "data": as_json(without(census(), "trajectory_id")),
        "gamma": 0.9,
        "estimators": ["snpdis"],
    }
    result = http.post("/v1/estimates", json=body).json()
    assert result["estimates"][0]["value"] == pytest.approx(small_world().value)
    assert "Cut short" in result["notes"][0]


@pytest.mark.parametrize(
    ("stored", "flags", "value"),
    [
        ("trajectory_id step done", [], 0.8),
        ("trajectory_id terminated", [], 0.8),
        ("terminated truncated", [], 0.8),
        ("trajectory_id done", ["--done", "none"], 0.56),
        ("done timeouts", ["--done", "done,timeouts"], 0.8),
        ("done timeouts", ["--done", "timeouts,done"], 0.8),
        ("done discharged", ["--done", "done,discharged"], 0.56),
        ("trajectory_id terminated done=either", [], 0.8),
        ("trajectory_id terminated done=never", [], 0.8),
        ("done=either truncated", ["--done", "done,truncated"], 0.8),
        ("trajectory_id terminated=either truncated", ["--truncated", "truncated"], 0.56),
    ],
)
def test_episodes_of_a_file_that_are_still_running(ope, stored, flags, value):
    lengths = np.append(np.full(700, 10), 1 + np.arange(300) % 9)
    step, ids = np.concatenate([np.arange(n) for n in lengths]), np.repeat(np.arange(1000), lengths)
    stopped = (step == lengths[ids] - 1) & (step < 9)
    columns = {"trajectory_id": ids, "step": step, "done": step == 9, "terminated": step == 9}
    columns |= {"truncated": stopped, "timeouts": stopped, "discharged": stopped}
    columns |= {"either": stopped | (step == 9), "never": step < 0}
    reward = {"reward": 1 * ((step == 9) & (ids % 5 > 0))}
    pd.DataFrame(
        {x.split("=")[0]: columns[x.split("=")[-1]] for x in stored.split()} | reward | ONLY
    ).to_csv("log.csv")
    result = ope("estimate", "log.csv", *flags, "--json").json
    assert [row["value"] for row in result["estimates"]] == pytest.approx([value] * 4)


@pytest.mark.parametrize(
    ("columns", "words"),
    [
        ({"terminated": [0, 0, 0, 1], "timeout": [0, 1, 0, 0]}, "how rows form episodes"),
        ({"trajectory_id": [0, 1, 1, 2], "truncated": [1, None, None, None]}, "Write 0 or 1"),
    ],
)
def test_flags_that_may_hide_a_cut_are_refused(ope, columns, words):
    pd.DataFrame(columns | {"reward": 1} | ONLY).to_csv("log.csv")
    assert words in " ".join(ope("estimate", "log.csv").err.split())
