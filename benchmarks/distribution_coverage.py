"""How often the band and the intervals of `distributions` hold the truth.

python -m benchmarks.distribution_coverage [--logs 100] [--episodes 200 2000] [--worlds tied]
"""

import argparse

import numpy as np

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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=30)
    parser.add_argument("--resamples", type=int, default=400)
    parser.add_argument("--episodes", type=int, nargs="+", default=[500])
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    options = parser.parse_args()
    for name in options.worlds:
        for n in options.episodes:
            rows = measure(WORLDS[name](), n, options.logs, options.resamples)
            print(f"{name}, {n}".ljust(18), *(key.rjust(8) for key in rows["cdf_sntis"]))
            for estimator, row in rows.items():
                print(f"  {estimator:16}", *(f"{value:8.3f}" for value in row.values()), flush=True)


if __name__ == "__main__":
    main()
