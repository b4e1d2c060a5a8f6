"""The logging policy as a logarithm, or as its chance of every action."""

import numpy as np
import pandas as pd
import pytest

from estimators import DataError, estimate, make_log
from ope_client import Client
from tests.cli.conftest import ope
from tests.support.files import upload

__all__ = ["ope"]
DIST, TARGET = "behavior_policy_action_dist", "evaluation_policy_action_dist"
RNG = np.random.default_rng(0)
LOGGER = RNG.dirichlet([5, 5, 5], 600)
ACTION = (RNG.random(600)[:, None] > LOGGER.cumsum(axis=1)[:, :2]).sum(axis=1)
PSCORE = LOGGER[np.arange(600), ACTION]
LOG = {"action": ACTION, "reward": RNG.normal(size=600), TARGET: RNG.dirichlet([5, 5, 5], 600)}
IPS = pytest.approx(np.mean(LOG[TARGET][np.arange(600), ACTION] / PSCORE * LOG["reward"]))


@pytest.mark.parametrize(("field", "values"), [(DIST, LOGGER), ("log_pscore", np.log(PSCORE))])
def test_each_interface_gives_the_formula(http, server, ope, field, values):
    columns, options = LOG | {field: values}, {"step_per_trajectory": 1, "estimators": ["pdis"]}
    frame = pd.DataFrame({name: list(cells) for name, cells in columns.items()})
    with Client(server.url, api_key="") as client:
        for log in (columns, frame, client.dataset(upload(http, columns, ".csv"))):
            assert client.estimate(log, **options).estimates[0].value == IPS
    frame.rename(columns={field: "mine"}).to_parquet("log.parquet")
    flags = [f"--{field.replace('_', '-')}", "mine", "--step-per-trajectory", 1, "--json"]
    result = ope("estimate", "log.parquet", "--estimators", "pdis", *flags).json
    assert result["estimates"][0]["value"] == IPS


def test_logarithms_of_a_density_add_over_its_dimensions():
    fields = {"action": [[0.1, 0.2]], "action_type": "continuous", "log_pscore": [[1.0, -0.25]]}
    assert make_log(step_per_trajectory=1, reward=[1], **fields).pscore == pytest.approx(
        np.exp(0.75)
    )


def test_the_whole_distribution_shows_a_gap_in_support_that_pscore_hides():
    """In a tenth of the rows, the logger never takes action 2. Elsewhere it often does."""
    logger = np.where(np.arange(200)[:, None] % 10 == 0, [0.5, 0.5, 0], [0.45, 0.45, 0.1])
    action = np.array([RNG.choice(3, p=row) for row in logger])
    log = {"step_per_trajectory": 1, "action": action, "reward": RNG.normal(size=200)}
    log["evaluation_policy_action"] = np.full(200, 2)

    def reasons(**logger):
        return estimate(make_log(**log, **logger), ["pdis"])["pdis"].reasons

    assert "unsupported_actions" not in reasons(pscore=logger[np.arange(200), action])
    assert "unsupported_actions" in reasons(**{DIST: logger})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"log_pscore": [0.5, 0.5]}, "above 0"),
        ({"log_pscore": [-1e4, -1]}, "below the limit"),
        ({"log_pscore": [-1]}, "has 1 rows"),
        ({"log_pscore": [-1, -1], "pscore": [0.5, 0.5]}, "keep one"),
        ({DIST: [[1, 0], [1, 0]]}, "action that was taken"),
        ({DIST: [[0.5, 0.2], [0.5, 0.5]]}, "must be 1"),
        ({DIST: [[1], [1]]}, "not an index"),
        ({DIST: [[0.5, 0.5]] * 2, "action": None}, "is required"),
    ],
)
def test_a_fault_is_named(fields, words):
    with pytest.raises(DataError, match=words):
        make_log(**{"step_per_trajectory": 1, "reward": [1, 2], "action": [0, 1]} | fields)


def test_the_distribution_gives_the_largest_ratio_though_no_row_shows_it():
    log = make_log(
        step_per_trajectory=1,
        action=[0, 0],
        reward=[1, 0],
        behavior_policy_action_dist=[[0.99, 0.01, 0], [0.5, 0.5, 0]],
        evaluation_policy_action_dist=[[0.2, 0.7, 0.1]] * 2,
    )
    assert estimate(log).diagnostics.largest_possible_ratio == pytest.approx(70)
