"""Guesses at the columns of logs as people name them."""

import tempfile
from pathlib import Path

import numpy as np
import pytest

from app.datasets.convert import import_file
from app.examples import as_csv
from app.web.guesses import guess

N = 120
_RNG = np.random.default_rng(0)
ARMS, OTHER = _RNG.integers(3, size=(2, N))
NAMES, OTHER_NAMES = np.array(["a", "b", "c"])[[ARMS, OTHER]]
CHANCES, FLAGS = _RNG.uniform(0.1, 0.9, N).round(3), _RNG.integers(2, size=N)
YES_NO = np.array(["No", "Yes"])[FLAGS]
IDS, STEPS = np.divmod(np.arange(N), 4)
DATES = [f"2026-03-{1 + i % 28:02}" for i in range(N)]
ALONE = {"step_per_trajectory": 1}

CASES = {
    "ads": (
        {"userId": IDS, "ad_id": ARMS, "clicked": FLAGS, "p_logged": CHANCES, "p_new": CHANCES},
        ALONE
        | {"cluster_id": "userId", "action": "ad_id", "reward": "clicked", "pscore": "p_logged"},
        {"p_new": {"evaluation_policy_pscore": "p_new"}},
    ),
    "policies named alike": (
        dict.fromkeys(["pscore", "p_live", "p_new", "p_bold", "p_click"], CHANCES),
        ALONE,
        {name: {"evaluation_policy_pscore": name} for name in ("p_live", "p_new", "p_bold")},
    ),
    "a trial": (
        {
            "Subject": IDS,
            "Week": STEPS + 1,
            "Arm": NAMES,
            "Outcome": CHANCES * 9,
            "Plan B": OTHER_NAMES,
        },
        {"trajectory_id": "Subject", "step": "Week", "action": "Arm", "reward": "Outcome"},
        {"Plan B": {"evaluation_policy_action": "Plan B"}},
    ),
    "a column for each action": (
        {"choice": NAMES, "ps": CHANCES}
        | {f"v2 {x}": [p] * N for x, p in zip("cab", (0.5, 0.2, 0.3), strict=True)},
        ALONE | {"action": "choice", "pscore": "ps", "action_labels": ["a", "b", "c"]},
        {"v2": {"evaluation_policy_action_dist": ["v2 a", "v2 b", "v2 c"]}},
    ),
    "an id of any name, whose rows are counted": (
        {"Fall-Nr": IDS, "visit": STEPS + 1, "age": IDS // 3},
        {"trajectory_id": "Fall-Nr", "step": "visit"},
        {},
    ),
    "lists, and their slots": (
        {"query": IDS, "position": STEPS, "item": ARMS},
        {"trajectory_id": "query", "step": "position", "action": "item"},
        {},
    ),
    "a user and a clock may or may not be episodes": (
        {"user": IDS, "date": DATES},
        {"cluster_id": "user"},
        {},
    ),
    "two that fit alike": (
        {"prob_1": CHANCES, "prob_2": CHANCES, "click": FLAGS, "purchase": FLAGS},
        ALONE,
        {},
    ),
    "a flag is no policy, and a click's chance no pscore": (
        {"treatment": FLAGS, "smoker": FLAGS[::-1], "p_click": CHANCES, "new_treatment": 1 - FLAGS},
        ALONE | {"action": "treatment"},
        {"new_treatment": {"evaluation_policy_action": "new_treatment"}},
    ),
    "a fact or a result is no policy, and how a row ended no state": (
        {
            "Treatment": YES_NO,
            "Smoker": YES_NO[::-1],
            "new_patient": YES_NO[::-1],
            "new_model_score": CHANCES,
            "Status": np.array(["dead", "alive"])[FLAGS],
            "next_state": NAMES,
            "New rule": YES_NO[::-1],
        },
        ALONE | {"action": "Treatment"},
        {"New rule": {"evaluation_policy_action": "New rule"}},
    ),
    "an earlier action is no policy, and a policy's name no rule": (
        {"drug": NAMES, "previous": OTHER_NAMES, "evaluation_policy": ["v2"] * N},
        ALONE | {"action": "drug"},
        {},
    ),
    "one action's chance is not the logged one's": (
        {"drug": NAMES, "p_a": CHANCES, "p_new_b": CHANCES},
        ALONE | {"action": "drug"},
        {},
    ),
    "nor is a new policy's chance of treating": (
        {"treated": FLAGS, "p_new_treat": CHANCES},
        ALONE | {"action": "treated"},
        {},
    ),
    "a propensity's score is no reward, and a user's feature no user": (
        {"timestamp": DATES, "item_id": ARMS, "propensity_score": CHANCES, "user_feature_0": NAMES},
        ALONE | {"action": "item_id", "pscore": "propensity_score"},
        {},
    ),
    "our own names need no guess": (
        {"episode_id": IDS, "rewards": CHANCES, "action": ARMS, "pscore": CHANCES, "score": FLAGS},
        {},
        {},
    ),
}


def guessed(folder, columns):
    (file := folder / "log.csv").write_text(as_csv([columns, *zip(*columns.values(), strict=True)]))
    return guess(import_file(file, Path(tempfile.mkdtemp(dir=folder)), as_is=True))


@pytest.mark.parametrize("case", CASES)
def test_what_is_guessed(tmp_path, case):
    columns, data, policies = CASES[case]
    found = guessed(tmp_path, columns)
    assert (found.data, found.policies) == (data, policies)


@pytest.mark.parametrize("flag", ["treatment", "W"])
@pytest.mark.parametrize("ends", [(0.2, 0.8), (0.05, 0.4), (0.6, 0.95), (0.3, 0.3)])
def test_the_chance_of_treatment_is_not_taken_for_that_of_the_logged_action(tmp_path, flag, ends):
    rng = np.random.default_rng(0)
    chances = rng.uniform(*ends, 5000).round(3)
    order = np.argsort(treated := rng.random(5000) < chances)  # As such files often are.
    chances, treated = chances[order], treated[order]
    found = guessed(tmp_path, {flag: 1 * treated, "propensity": chances})
    assert "pscore" not in found.data
    assert f"that “{flag}” is “1”" in found.doubts["propensity"]
    pscore = np.where(treated, chances, 1 - chances)
    found = guessed(tmp_path, {flag: 1 * treated, "propensity": pscore})
    assert (found.data["pscore"], found.doubts) == ("propensity", {})


def test_an_even_chance_is_both(tmp_path):
    found = guessed(tmp_path, {"treatment": FLAGS, "propensity": [0.5] * N})
    assert (found.data["pscore"], found.doubts) == ("propensity", {})
