"""What the diagnostics add to the time of the points alone, and what each new interval costs.

Run: python -m benchmarks.diagnostics [--large]
"""

import sys
import time
import tracemalloc

import numpy as np

from estimators import Runner, Settings, infer, make_log
from estimators.analyses.preparation import allowed_estimators, named_estimators, prepare
from estimators.analyses.value import evaluation
from estimators.inference.interval import t_quantile
from estimators.runner import one_blas_thread
from tests.support.worlds import random_world

POINTS = Settings(ci=None)


def points(data, names, settings=POINTS):
    """From arrays to values, as a request without diagnostics would go."""
    policy = make_log(**data).target
    rows = allowed_estimators(policy, named_estimators(names, "estimators"), settings)
    prepared = prepare(policy, rows, settings, 0, Runner())
    return prepared, infer(prepared.values, settings, 0, Runner())


def least_seconds(data, names, repeats):
    """The CPU time of the points, and of the diagnostics after them."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        made = points(data, names)
        middle = time.process_time()
        evaluation(*made, POINTS, 0)
        times.append((middle - start, time.process_time() - middle))
    return np.min(times, axis=0)


def sample(n, horizon, distance=0.05, **options):
    world = random_world(0, n_actions=10, horizon=horizon, distance=distance, **options)
    return world.sample(np.random.default_rng(0), n)


def compare_times():
    logs = {
        "10,000 × 50 × 10 actions": (sample(10_000, 50), 15),
        "the same, collapsed weights": (sample(10_000, 50, distance=0.5), 15),
        "unequal lengths up to 200": (sample(10_000, 200, ending=0.02), 15),
        "500,000 one-step episodes": (sample(500_000, 1), 5),
        "four rows": (sample(2, 2), 300),
    }
    print("| Log | Estimators | Points, ms | Diagnostics, ms | Both over points |")
    print("|---|---|--:|--:|--:|")
    for title, (data, repeats) in logs.items():
        for names in (["sm_sndr"], ["snpdis"], None):
            alone, added = 1e3 * least_seconds(data, names, repeats)
            label = names[0] if names else "all"
            print(f"| {title} | {label} | {alone:.2f} | {added:.2f} | {1 + added / alone:.2f} |")


def interval_times(n=1_000_000):
    rng = np.random.default_rng(0)
    data = {
        "step_per_trajectory": 1,
        "reward": rng.random(n),
        "pscore": np.full(n, 0.25),
        "evaluation_policy_pscore": rng.beta(1, 3, n),
    }
    t_quantile(1, 0.05)  # Importing SciPy is no part of an interval's time.

    for ci in (None, "ttest", "jackknife", "empirical_likelihood", "betting"):
        start = time.process_time()
        points(data, ["sntis"], Settings(ci=ci, return_range=(0, 1)))
        print(f"{ci}, {n:,} episodes: {time.process_time() - start:.3f} s")


def large_memory(n=500_000, horizon=50):
    """The peak that the diagnostics add on a log so large that its blocks are not kept."""
    column = np.random.default_rng(0).uniform(0.49, 0.51, n * horizon).astype(np.float32)
    names = ["reward", "evaluation_policy_pscore", "state_marginal_importance_weight"]
    names += ["logged_action_value_prediction", "state_value_prediction"]
    data = dict.fromkeys(names, column) | {"pscore": np.full_like(column, 0.5)}
    made = points(data | {"step_per_trajectory": horizon}, ["sm_sndr"])
    tracemalloc.start()
    evaluation(*made, POINTS, 0)
    peak = tracemalloc.get_traced_memory()[1]
    print(f"{len(column):,} steps: {peak / 1e6:.0f} MB added")


if __name__ == "__main__":
    with one_blas_thread():
        compare_times()
        interval_times()
        if "--large" in sys.argv:
            large_memory()
