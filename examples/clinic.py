"""Makes clinic.csv, a synthetic log, and prints the true value of each policy in it.

app/examples/clinic.py describes the clinic.

    python examples/clinic.py [FILE]
"""

import sys
from pathlib import Path

import numpy as np

from app.examples import as_csv
from app.examples.clinic import (
    ACTIONS,
    CANDIDATES,
    DAYS,
    DOCTORS,
    GOOD_DAY,
    MOVES,
    SEED,
    START,
    STATES,
    VISITS,
    rows,
)


def true_value(policy):
    """The expected good days of a patient, by backward induction."""
    value = np.zeros(len(STATES))
    for _ in range(VISITS):
        value = (policy * (DAYS * GOOD_DAY + MOVES @ value)).sum(axis=1)
    return float(START @ value)


def true_values():
    policies = {
        name: np.array([[action == choice for action in ACTIONS] for choice in choices])
        for name, choices in CANDIDATES.items()
    }
    return {name: true_value(policy) for name, policy in {"doctors": DOCTORS, **policies}.items()}


def write(path, seed=SEED):
    path.write_text(as_csv(rows(seed)), encoding="utf-8", newline="")


if __name__ == "__main__":
    write(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_suffix(".csv"))
    for name, value in true_values().items():
        print(f"{name}: {value:.2f}")
