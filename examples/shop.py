"""Makes a synthetic shop's daily logs, and prints the true values of its three policies.

On each visit the home page shows one of four shelves. The visitor may click and buy, and may send
the purchase back. Visitors come again, each with a taste of their own. An old model ran the page
for the first days, and `live` has run it since.

    python examples/shop.py [FOLDER]
"""

import csv
import sys
from pathlib import Path

import numpy as np

SEED, DAYS, OLD_DAYS, VISITS, USERS = 0, 14, 4, 20_000, 100_000
SHELVES = ("popular", "personal", "premium", "sale")
DEVICES = ("desktop", "phone", "tablet", "watch")
DEVICE_SHARES = np.array([0.3, 0.6, 0.0999, 0.0001])

# By device and shelf, the chance of a click. By shelf, the mean basket and the chance of a return.
CLICK = np.array(
    [
        [0.10, 0.11, 0.09, 0.14],
        [0.10, 0.14, 0.08, 0.14],
        [0.12, 0.10, 0.10, 0.16],
        [0.05, 0.05, 0.05, 0.05],
    ]
)
BASKET, RETURNED = np.array([40.0, 41.0, 60.0, 36.0]), np.array([0.20, 0.15, 0.15, 0.40])

OLD = np.array([0.30, 0.10, 0.50, 0.10])
POLICIES = {
    "live": np.array([0.50, 0.20, 0.15, 0.15]),
    "new": np.array([0.15, 0.55, 0.15, 0.15]),
    "pushy": np.array([0.15, 0.20, 0.10, 0.55]),
}


def true_values(policy, device=None):
    """Clicks and returns for each visit, and revenue for each click."""
    shares = DEVICE_SHARES if device is None else np.eye(len(DEVICES))[DEVICES.index(device)]
    clicks = shares @ CLICK * policy
    basket = clicks @ BASKET / clicks.sum()
    return {"clicks": clicks.sum(), "basket": basket, "returns": clicks @ RETURNED}


def days(seed=SEED):
    # NumPy keeps the stream of RandomState the same in every release, so the files are too.
    rng = np.random.RandomState(seed)
    devices = rng.choice(len(DEVICES), USERS, p=DEVICE_SHARES)
    tastes = rng.gamma(4, 1 / 4, (USERS, 1)) * rng.uniform(0.6, 1.4, (USERS, len(SHELVES)))
    for day in range(DAYS):
        logger = OLD if day < OLD_DAYS else POLICIES["live"]
        user, shelf = rng.randint(USERS, size=VISITS), rng.choice(len(SHELVES), VISITS, p=logger)
        click = rng.random_sample(VISITS) < CLICK[devices[user], shelf] * tastes[user, shelf]
        yield {
            "user": user,
            "device": np.array(DEVICES)[devices[user]],
            "shelf": np.array(SHELVES)[shelf],
            "pscore": logger[shelf],
            **{f"p_{name}": policy[shelf] for name, policy in POLICIES.items()},
            "click": click * 1,
            "revenue": (click * BASKET[shelf] * rng.gamma(3, 1 / 3, VISITS)).round(2),
            "returned": (click & (rng.random_sample(VISITS) < RETURNED[shelf])) * 1,
        }


def write(folder):
    for day, columns in enumerate(days(), 1):
        path = folder / f"day=2026-03-{day:02}" / "visits.csv"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("w", newline="", encoding="utf-8") as file:
            rows = csv.writer(file, lineterminator="\n")
            rows.writerow(columns)
            rows.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))


if __name__ == "__main__":
    write(Path(sys.argv[1] if len(sys.argv) > 1 else "shop"))
    live = true_values(POLICIES["live"])
    for name, policy in POLICIES.items():
        values = true_values(policy).items()
        print(name, *(f"{key} {x:.4g} ({x / live[key] - 1:+.1%})" for key, x in values), sep="  ")
