"""Clusters and sample weights through the service, a job, the client and the command."""

import numpy as np
import pandas as pd
import pytest

from ope_client import Client
from tests.support.analyses import TARGET, answers, bodies
from tests.support.workloads import ended
from tests.support.worlds import random_world

DATA = random_world(0, horizon=4, ending=0.2).sample(np.random.default_rng(0), 120, exact=False)
LENGTHS = DATA["trajectory_length"]
EPISODE = np.repeat(np.arange(120), LENGTHS)
DESIGNED = DATA | {"cluster_id": EPISODE % 15, "sample_weight": 1 + EPISODE % 4}


def test_with_one_episode_a_cluster_and_equal_weights_nothing_changes(http):
    apart = answers(http, DATA | {"cluster_id": -EPISODE, "sample_weight": np.ones(len(EPISODE))})
    for route, expected in answers(http, DATA).items():
        if route != "expectations":  # There each step is a draw, so an episode is a cluster.
            assert apart[route] | {"checkpoint": 0} == expected | {"checkpoint": 0}
            assert expected["n_clusters"] == 120


def test_every_analysis_counts_clusters_and_a_job_gives_the_same(http):
    for (route, result), body in zip(
        answers(http, DESIGNED).items(), bodies(DESIGNED).values(), strict=True
    ):
        assert result["n_clusters"] == 15
        explanations = result.get("diagnostics", result)["explanations"]
        about_size = [row["message"] for row in explanations if "few_episodes" in row["code"]]
        assert about_size
        assert all("clusters" in message for message in about_size)
        job = ended(http, http.post(f"/v1/{route}/jobs", json=body).json()["id"])
        assert job["result"] == result
        assert "15 clusters" in http.get(f"/v1/jobs/{job['id']}/report").text


@pytest.mark.parametrize(
    ("field", "words"),
    [("cluster_id", "spans two clusters"), ("sample_weight", "two sample weights")],
)
def test_an_episode_that_differs_within_itself_is_refused_by_name(http, field, words):
    row = int(np.flatnonzero(np.diff(EPISODE) == 0)[9]) + 1
    data = {name: DESIGNED[name] for name in DESIGNED if name != "trajectory_length"}
    data |= {"trajectory_id": np.char.add("stay-", EPISODE.astype(str)), field: data[field].copy()}
    data[field][row] += 1
    for route, body in bodies(data).items():
        if route != "expectations":
            problem = http.post(f"/v1/{route}", json=body).json()
            assert (problem["status"], problem["field"], problem["row"]) == (422, field, row)
            assert f"'stay-{EPISODE[row]}' " in problem["detail"]
            assert words in problem["detail"]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sample_weight": -DESIGNED["sample_weight"]}, "negative"),
        ({"sample_weight": 0 * EPISODE}, "0 in every row"),
        ({"sample_weight": np.full(len(EPISODE), 1e20)}, "between 1e-15 and 1e+15"),
        ({"cluster_id": EPISODE[1:]}, "values, but there are"),
        ({"cluster_id": EPISODE / 7}, "whole number"),
    ],
)
def test_an_unfit_column_is_refused(http, change, words):
    for route, body in bodies(DESIGNED | change).items():
        problem = http.post(f"/v1/{route}", json=body).json()
        assert (problem["status"], problem["field"]) == (422, *change)
        assert words in problem["detail"]


def test_the_client_takes_arrays_columns_and_a_stored_column_of_the_fields_name(http, server):
    expected = answers(http, DESIGNED)
    options = {"random_state": 3, "n_bootstrap_samples": 300}
    frame = pd.DataFrame(
        {name: list(DESIGNED[name]) for name in DESIGNED if name != "trajectory_length"}
    )
    frame["trajectory_id"] = EPISODE
    with Client(server.url, api_key="") as client:
        assert client.estimate(DESIGNED, **options).raw == expected["estimates"]
        assert client.distribution(frame, **options).raw == expected["distributions"]
        own = frame.rename(columns={"cluster_id": "user", "sample_weight": "stands_for"})
        named = {"cluster_id": "user", "sample_weight": "stands_for"}
        result = client.compare(own, policies={"new": {TARGET: TARGET}}, **named, **options)
        assert result.raw == expected["comparisons"]
        assert client.improve(frame, cluster_id=None, **options).n_clusters == 120
        draws = bodies(DESIGNED)["expectations"]["data"]
        assert client.expect(pd.DataFrame(draws), **options).raw == expected["expectations"]


def test_users_who_recur_widen_the_interval_that_the_command_prints(ope):
    rng = np.random.default_rng(0)
    user, action = np.repeat(np.arange(50), 100), rng.integers(2, size=5000)
    reward = rng.normal(size=50)[user] + action + rng.normal(size=5000)
    columns = {"user": user, "action": action, "pscore": 0.5, "evaluation_policy_action": 1}
    pd.DataFrame(columns | {"reward": reward}).to_csv("users.csv", index=False)
    flags = ["estimate", "users.csv", "--step-per-trajectory", 1, "--cluster-id", "user"]
    assert "5,000 steps, 50 clusters" in ope(*flags).out
    for row in ope(*flags, "--json").json["estimates"]:
        assert row["value"] == pytest.approx(0.8, abs=0.05)
        assert (row["upper"] - row["lower"]) / 2 == pytest.approx(0.3, abs=0.05)
        assert row["lower"] < 1 < row["upper"]


def test_a_log_that_kept_one_miss_in_ten_gives_the_true_click_rate(ope):
    rng = np.random.default_rng(0)
    click = rng.random(20_000) < 0.05
    click = click[click | (rng.random(20_000) < 0.1)]
    columns = {"reward": click * 1, "stands_for": np.where(click, 1, 10)}
    pd.DataFrame(columns | {"pscore": 0.5, "evaluation_policy_pscore": 0.5}).to_csv("log.csv")
    flags = ["--step-per-trajectory", 1, "--sample-weight", "stands_for", "--random-state", 0]
    result = ope("estimate", "log.csv", *flags, "--json").json
    assert result["behavior_value"] == pytest.approx(0.05, abs=0.003)
    for row in result["estimates"]:
        assert 0.043 < row["lower"] < 0.05 < row["upper"] < 0.057
        assert row["reliability"] == "ok"
