"""Coverage of a return distribution's band, and of the intervals of its statistics.

The columns that are no coverage: `error` is the mean distance from the true CDF, `radius` the
band's, and `ok` the share of that verdict.
"""

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.tables import table
from estimators import Runner, estimate_distributions, make_log
from tests.support.return_worlds import WORLDS, coverage

LEVELS = (0.05, 0.1, 0.5, 0.9)


def measure(world, n, logs, resamples):
    """Each estimator's share of logs covered, by statistic, and its mean error and band."""
    rng, rows = np.random.default_rng(n), {}
    for seed in range(logs):
        result = estimate_distributions(
            make_log(**world.sample(rng, n)),
            gamma=world.gamma,
            levels=LEVELS,
            n_bootstrap_samples=resamples,
            random_state=seed,
            runner=Runner(threads=1),
        )
        for answer in result.distributions:
            extra = {"error": world.truth.distance(answer), "radius": answer.upper_below}
            extra["ok"] = answer.reliability == "ok"
            rows.setdefault(answer.estimator, []).append(coverage(answer, world.truth) | extra)
    return {
        name: {k: np.mean([r[k] for r in each]) for k in each[0]} for name, each in rows.items()
    }


def main(logs: Logs = 30, only: Only = None, episodes: int = 500, resamples: int = 400):
    for name, make in chosen(WORLDS, only):
        found = measure(make(), episodes, logs, resamples)
        row = table(name, *found["cdf_sntis"])
        for estimator, figures in found.items():
            row(estimator, *(f"{figure:.3f}" for figure in figures.values()))
