"""Error and coverage of the estimators that run on fitted models, as the table in the docs.

Run: python -m benchmarks.fitting [--full] [PROBLEM …]

The ICU-Sepsis problem needs `pip install --no-deps icu-sepsis`. No setting was chosen on these
seeds, and every log but those of ICU-Sepsis and the continuous problems has a world of its own.
"""

import argparse
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from benchmarks.fitting_worlds import Dose, Drift
from benchmarks.icu_sepsis import Sepsis
from estimators import FitOptions, estimate, make_log
from tests.support.worlds import random_world

FIRST_SEED = 10_000
NAMES = ("sntis", "sm_sndr", "dm")


class Problem(NamedTuple):
    draw: Callable
    logs: int
    fit: FitOptions = FitOptions()


def sepsis(rng, seed, exact=False, world=cache(Sepsis)):  # noqa: B008
    return world().sample(rng, 5000, exact), world().value


def tabular(rng, seed, episodes=500, **settings):
    world = random_world(seed, horizon=50, distance=0.7, **settings)
    return world.sample(rng, episodes, exact=False), world.value


@cache
def continuous_world(kind, seed, **settings):
    return kind(seed, **settings)


def continuous(rng, seed, kind=Drift, **settings):
    world = continuous_world(kind, FIRST_SEED + seed % 10, **settings)
    return world.sample(rng, 500), world.value


MWL = FitOptions(weight_method="mwl")
PROBLEMS = {
    "sepsis": Problem(sepsis, 500),
    "sepsis-exact": Problem(partial(sepsis, exact=True), 500),
    "equal": Problem(tabular, 300),
    "unequal": Problem(partial(tabular, ending=0.03), 300),
    "sparse": Problem(partial(tabular, n_states=200, n_actions=4, episodes=300), 200),
    "no-pscore": Problem(tabular, 200, FitOptions(pscore=True)),
    "drift": Problem(continuous, 40),
    "drift-alm": Problem(continuous, 40, FitOptions(weight_method="alm")),
    "drift-mwl": Problem(continuous, 40, MWL),
    "drift-idle": Problem(partial(continuous, extra=17), 30),
    "dose": Problem(partial(continuous, kind=Dose, spread=0.6), 20),
    "dose-fixed": Problem(partial(continuous, kind=Dose, spread=0), 20),
}


def one_log(problem, seed):
    """Each estimator's error, whether its interval holds the truth, and its width."""
    data, truth = problem.draw(np.random.default_rng([seed, 2]), seed)
    result = estimate(make_log(**data), random_state=seed, fit=problem.fit)
    rows = [result[name] for name in (*NAMES, result.recommended)]
    numbers = np.array([[row.value, row.lower, row.upper] for row in rows], dtype=float)
    value, lower, upper = numbers.T
    return value - truth, (lower <= truth) & (truth <= upper), upper - lower


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=list(PROBLEMS))
    parser.add_argument("--full", action="store_true", help="20 times as many logs")
    arguments = parser.parse_args()
    print(
        "| Problem | Logs | `sntis` | `sm_sndr` | `dm` | Recommended | `sm_sndr` covers |"
        " Recommended covers | Width |"
    )
    print("|---" * 9 + "|")
    for name in arguments.problems:
        problem = PROBLEMS[name]
        logs = problem.logs if arguments.full else problem.logs // 20
        runs = [one_log(problem, FIRST_SEED + index) for index in range(logs)]
        errors, covered, widths = map(np.array, zip(*runs, strict=True))
        rmse, share = np.sqrt(np.nanmean(errors**2, axis=0)), covered.mean(axis=0)
        print(
            f"| {name} | {logs} | {' | '.join(f'{error:.3g}' for error in rmse)} "
            f"| {share[1]:.1%} | {share[3]:.1%} "
            f"| {np.nanmedian(widths[:, 3]) / (3.92 * rmse[3]):.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
