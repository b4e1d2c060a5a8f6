"""A clinic's log.

A patient comes for four monthly visits. At each, the doctor sees how ill they are and chooses a
treatment, and the reward is the number of good days in the month that follows. Strong treatment
costs good days now, and makes a better state next month more likely.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

SEED, PATIENTS, VISITS, DAYS = 0, 1500, 4, 30
STATES = ("mild", "moderate", "severe")
ACTIONS = ("rest", "pills", "infusion")

START = np.array([0.3, 0.4, 0.3])
# By state and action: the chance that a day is good, and the chances of the next state.
GOOD_DAY = np.array([[0.85, 0.78, 0.50], [0.58, 0.60, 0.42], [0.28, 0.32, 0.30]])
MOVES = np.array(
    [
        [[0.80, 0.17, 0.03], [0.84, 0.14, 0.02], [0.88, 0.10, 0.02]],
        [[0.12, 0.53, 0.35], [0.50, 0.42, 0.08], [0.55, 0.38, 0.07]],
        [[0.01, 0.09, 0.90], [0.05, 0.25, 0.70], [0.35, 0.45, 0.20]],
    ]
)
# What the doctors did: the logging policy.
DOCTORS = np.array([[0.65, 0.30, 0.05], [0.30, 0.65, 0.05], [0.10, 0.35, 0.55]])
# Each candidate's treatment in each state, under the name of its column. The first is the
# proposed guideline; a column of that name is the target unless another is given.
CANDIDATES = {
    "evaluation_policy_action": ("rest", "pills", "infusion"),
    "conservative": ("rest", "rest", "pills"),
    "aggressive": ("pills", "infusion", "infusion"),
}
REQUEST: dict[str, Any] = {
    "dataset_id": "example-clinic",
    "policies": {
        name: {"evaluation_policy_action": column}
        for name, column in zip(
            ("guideline", "conservative", "aggressive"), CANDIDATES, strict=True
        )
    },
    "random_state": 0,
}


def rows(seed: int = SEED) -> Iterator[Sequence[object]]:
    # NumPy keeps the stream of RandomState the same in every release, so the file is too.
    rng = np.random.RandomState(seed)
    yield ["trajectory_id", "step", "state", "action", "pscore", "reward", *CANDIDATES]
    for patient in range(1, PATIENTS + 1):
        state = rng.choice(len(STATES), p=START)
        for visit in range(1, VISITS + 1):
            action = rng.choice(len(ACTIONS), p=DOCTORS[state])
            good_days = rng.binomial(DAYS, GOOD_DAY[state, action])
            logged = [STATES[state], ACTIONS[action], DOCTORS[state, action], good_days]
            yield [patient, visit, *logged, *(choices[state] for choices in CANDIDATES.values())]
            state = rng.choice(len(STATES), p=MOVES[state, action])
