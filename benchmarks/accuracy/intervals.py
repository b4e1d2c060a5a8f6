"""Coverage and width of each kind of interval, on an easy world and on two hard ones.

The heavy world has weights of 0, 2 or 1000. In the niche world, about 25 rows with a long tail
carry 8% of the value. Its rewards have no bounds, so the methods that need them are left out.
"""

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.tables import percents, table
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


def niche(rng, n=10_000, share=0.005):
    """In a few contexts the target prefers action 1, which there pays 20 times a log-normal."""
    action, odd = rng.random(n) < 0.5, rng.random(n) < share
    reward = np.where(odd & action, 20 * rng.lognormal(-2, 2, n), rng.normal(1, 1, n))
    chance = np.where(odd, np.where(action, 0.9, 0.1), 0.5)
    data = {"reward": reward, "pscore": np.full(n, 0.5), "evaluation_policy_pscore": chance}
    return data | {"step_per_trajectory": 1}, 1 + share * 0.9 * 19


# What draws a log, the estimator, and the range of returns.
WORLDS = {
    "heavy": (heavy, "tis", (0, 1)),
    "easy": (easy, "tis", (0, 1)),
    "niche": (niche, "snpdis", None),
}


def measure(draw, estimator, bounds, n_logs):
    """For each method: the shares of logs that are covered and `ok`, and the mean width."""
    rng = np.random.default_rng(0)
    found = {ci: [] for ci, method in METHODS.items() if bounds or not method.bounded}
    options = {"return_range": bounds, "n_bootstrap_samples": 1000, "runner": Runner(threads=1)}
    for seed in range(n_logs):
        data, truth = draw(rng)
        log = make_log(**data)
        for ci, cells in found.items():
            row = estimate(log, [estimator], ci=ci, random_state=seed, **options)[estimator]
            covered = row.lower <= truth <= row.upper
            cells.append((covered, row.reliability == "ok", row.upper - row.lower))
    return {ci: np.mean(cells, axis=0) for ci, cells in found.items()}


def main(logs: Logs = 200, only: Only = None):
    row = table("World", "`ci`", "Covers", "`ok`", "Mean width")
    for name, world in chosen(WORLDS, only):
        for ci, (*shares, width) in measure(*world, logs).items():
            row(name, f"`{ci}`", *percents(shares), f"{width:.3f}")
