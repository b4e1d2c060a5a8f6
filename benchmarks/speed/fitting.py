"""Time and peak memory of a default estimate from states, beside the predicted time.

Each case has 100,000 steps, and runs in a fresh process, whose peak includes the log. The case
`sepsis` needs `pip install --no-deps icu-sepsis`.
"""

import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np

from benchmarks.options import Only, Scale, chosen
from benchmarks.tables import shown, table
from benchmarks.worlds.continuous import Drift
from benchmarks.worlds.sepsis import Sepsis
from estimators import FitOptions, Settings, make_log, plan_estimate
from tests.support.control import swing, target
from tests.support.fitting import join
from tests.support.worlds import random_world


def features(rng, steps, horizon=50):
    return Drift(0, horizon=horizon, extra=17).sample(rng, steps // horizon)


def control(rng, steps):
    data = swing(rng, steps // 96, 0.4)
    return data | target(data, 0.02)


def tabular(rng, steps, horizon=50, **settings):
    return random_world(0, horizon=horizon, **settings).sample(rng, steps // horizon, exact=False)


def long_among_short(rng, steps, long=1):
    world = random_world(0, horizon=1)
    tail = world.sample(rng, steps // 2, exact=False)
    tail["trajectory_length"] = np.full(long, steps // 2 // long)
    return join(world.sample(rng, steps // 2, exact=False), tail)


def distinct(rng, steps):
    return tabular(rng, steps) | {"state": rng.integers(steps, size=steps)}


def many_actions(rng, steps):
    action, uniform = rng.integers(100_000, size=steps), np.full(steps, 1e-5)
    columns = {"action": action, "pscore": uniform, "evaluation_policy_pscore": uniform}
    return columns | {"step_per_trajectory": 10, "state": action % 100, "reward": rng.random(steps)}


DEFAULT = FitOptions()
CASES = {
    "features": (features, DEFAULT),
    "control": (control, DEFAULT),
    "features-boosting": (features, FitOptions(value_method="boosting")),
    "features-pscore": (features, FitOptions(value_method="ridge", pscore=True)),
    "features-bandit": (partial(features, horizon=1), DEFAULT),
    "features-long": (partial(features, horizon=5000), DEFAULT),
    "sepsis": (lambda rng, steps: Sepsis().sample(rng, steps // 10), DEFAULT),
    "table": (tabular, DEFAULT),
    "table-large": (partial(tabular, n_states=300, horizon=500), DEFAULT),
    "distinct-ids": (distinct, DEFAULT),
    "many-actions": (many_actions, DEFAULT),
    "one-long": (long_among_short, DEFAULT),
    "two-long": (partial(long_among_short, long=2), DEFAULT),
}


def measure(name, steps):
    make, options = CASES[name]
    log = make_log(**make(np.random.default_rng(0), steps))
    wall, cpu = time.perf_counter(), time.process_time()
    task = plan_estimate(log, None, Settings(fit=options), 0)
    reports, predicted = task.run().fitted, task.cost
    wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    methods = ", ".join(dict.fromkeys(report.method for report in reports))
    taken = map(shown, (wall, cpu, predicted.seconds))
    return [f"{log.episodes.n_steps:,}", *taken, f"{megabytes:,.0f} MB", methods]


def main(only: Only = None, scale: Scale = 1):
    row = table("Case", "Steps", "Time", "CPU", "Predicted", "Memory", "Methods")
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for name, _ in chosen(CASES, only):
            row(name, *pool.submit(measure, name, round(100_000 * scale)).result())
