"""Coverage and width of each kind of interval, on weights of 0, 2 or 1000 and on an easy world."""

import numpy as np

from benchmarks.options import Logs
from benchmarks.tables import table
from estimators import METHODS, Runner, estimate, make_log
from tests.support.heavy import draw_rates, heavy_value, heavy_weights
from tests.support.worlds import random_world

EASY = random_world(0, n_actions=4, horizon=1, distance=0.5, noise=0)


def heavy(rng):
    rates = draw_rates(rng)
    return heavy_weights(rng, 2336, *rates), heavy_value(*rates)


def easy(rng):
    data = EASY.sample(rng, 500, exact=False)
    return data | {"reward": 1.0 * (rng.random(500) < data["reward"])}, EASY.value


def measure(draw, n_logs):
    """For each method: the share of logs covered, and the mean width."""
    rng, found = np.random.default_rng(0), {ci: [] for ci in METHODS}
    options = {"return_range": (0, 1), "n_bootstrap_samples": 1000, "runner": Runner(threads=1)}
    for seed in range(n_logs):
        data, truth = draw(rng)
        log = make_log(**data)
        for ci, cells in found.items():
            row = estimate(log, ["tis"], ci=ci, random_state=seed, **options)["tis"]
            cells.append((row.lower <= truth <= row.upper, row.upper - row.lower))
    return {ci: np.mean(cells, axis=0) for ci, cells in found.items()}


def main(logs: Logs = 200):
    row = table("`ci`", "Heavy: covers", "Heavy: mean width", "Easy: covers", "Easy: mean width")
    results = [measure(draw, logs) for draw in (heavy, easy)]
    for ci in METHODS:
        cells = [(f"{each[ci][0]:.1%}", f"{each[ci][1]:.3f}") for each in results]
        row(f"`{ci}`", *cells[0], *cells[1])
