"""A shop shows each visitor one of three offers, and sees whether they buy.

A discount sells most, on phones above all, but its orders are smaller.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

SEED, VISITS, CUSTOMERS = 1, 12_000, 4000
DEVICES = ("phone", "desktop")
OFFERS = ("none", "free shipping", "discount")

# By device and offer.
BUYS = np.array([[0.08, 0.11, 0.22], [0.14, 0.24, 0.18]])
IN_USE = np.array([[0.4, 0.3, 0.3], [0.4, 0.3, 0.3]])
MEAN_ORDER = np.array([50.0, 48.0, 38.0])
CANDIDATES = {
    "by_device": ("discount", "free shipping"),
    "always_discount": ("discount", "discount"),
}
REQUEST: dict[str, Any] = {
    "dataset_id": "example-offers",
    "data": {
        "step_per_trajectory": 1,
        "cluster_id": "customer",
        "action": "offer",
        "pscore": "propensity",
        "segment": "device",
    },
    "metrics": {
        "purchases": {"reward": "bought"},
        "order size": {"reward": "revenue", "per": "bought", "max_harm": 0.1},
    },
    "policies": {name: {"evaluation_policy_action": name} for name in CANDIDATES},
    "random_state": 0,
}


def rows(seed: int = SEED) -> Iterator[Sequence[object]]:
    rng = np.random.RandomState(seed)
    yield ["view", "customer", "device", "offer", "propensity", "bought", "revenue", *CANDIDATES]
    for number, customer in enumerate(rng.randint(CUSTOMERS, size=VISITS).tolist(), 1):
        device = customer % len(DEVICES)
        offer = int(np.cumsum(IN_USE[device]).searchsorted(rng.rand()))
        bought = int(rng.rand() < BUYS[device, offer])
        revenue = round(bought * rng.gamma(4, MEAN_ORDER[offer] / 4), 2)
        logged = [DEVICES[device], OFFERS[offer], IN_USE[device, offer], bought, revenue]
        yield [number, f"c{customer:04}", *logged, *(x[device] for x in CANDIDATES.values())]
