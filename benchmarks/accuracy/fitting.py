"""Error and coverage of the estimators that run on fitted models.

No setting was chosen on these seeds. Each tabular log has a world of its own, and the continuous
ones share ten. Worlds with features are slow, and get a tenth as many logs. Width is the median
over 3.92 times the error. The first row gives ICU-Sepsis its true Q and ρ, for comparison with
`accuracy sepsis`, and needs `pip install --no-deps icu-sepsis`.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.scoring import numbers, score
from benchmarks.tables import percents, table
from benchmarks.worlds.continuous import Dose, Drift
from benchmarks.worlds.sepsis import Sepsis
from estimators import FitOptions, estimate, make_log
from tests.support.worlds import random_world

FIRST_SEED = 10_000
NAMES = ("sntis", "sm_sndr", "dm")


class Problem(NamedTuple):
    draw: Callable
    fit: FitOptions = FitOptions()
    slow: bool = False


@cache
def made(kind, *arguments, **settings):
    return kind(*arguments, **settings)


def sepsis(rng, seed):
    world = made(Sepsis)
    return world.sample(rng, 5000, exact=True), world.value


def tabular(rng, seed, episodes=500, **settings):
    world = random_world(seed, horizon=50, distance=0.7, **settings)
    return world.sample(rng, episodes, exact=False), world.value


def continuous(rng, seed, kind=Drift, **settings):
    world = made(kind, FIRST_SEED + seed % 10, **settings)
    return world.sample(rng, 500), world.value


PROBLEMS = {
    "sepsis-exact": Problem(sepsis),
    "equal": Problem(tabular),
    "unequal": Problem(partial(tabular, ending=0.03)),
    "sparse": Problem(partial(tabular, n_states=200, n_actions=4, episodes=300)),
    "no-pscore": Problem(tabular, FitOptions(pscore=True)),
    "drift": Problem(continuous, slow=True),
    "drift-alm": Problem(continuous, FitOptions(weight_method="alm"), slow=True),
    "drift-mwl": Problem(continuous, FitOptions(weight_method="mwl"), slow=True),
    "drift-idle": Problem(partial(continuous, extra=17), slow=True),
    "dose": Problem(partial(continuous, kind=Dose, spread=0.6), slow=True),
    "dose-fixed": Problem(partial(continuous, kind=Dose, spread=0), slow=True),
}


def one_log(problem, seed):
    """Each estimator's value and ends, less the truth."""
    data, truth = problem.draw(np.random.default_rng([seed, 2]), seed)
    result = estimate(make_log(**data), random_state=seed, fit=problem.fit)
    return [numbers(result[name]) - truth for name in (*NAMES, result.recommended)]


def main(logs: Logs = 200, only: Only = None):
    errors = *(f"`{name}`" for name in NAMES), "Recommended"
    row = table("Problem", "Logs", *errors, "`sm_sndr` covers", "Recommended covers", "Width")
    for name, problem in chosen(PROBLEMS, only):
        count = max(logs // 10, 1) if problem.slow else logs
        found = [one_log(problem, FIRST_SEED + index) for index in range(count)]
        _, flagship, _, best = scores = [score(each, 0) for each in zip(*found, strict=True)]
        covers = percents([flagship.covers, best.covers])
        row(name, count, *(f"{x.error:.3g}" for x in scores), *covers, f"{best.excess_width:.1f}")
