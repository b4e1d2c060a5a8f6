"""Error and coverage where the log stops short of the horizon, or hides part of the state.

Every log has a random world of its own. Those with features are slow, and get a tenth as many.
Error is a share of the value, and width is the median over 3.92 times the error.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.scoring import rmse
from benchmarks.tables import percents, table
from estimators import estimate, make_log
from tests.support.fitting import corridor, one_hot
from tests.support.horizons import cut, one_trajectory, value_at
from tests.support.worlds import random_world

FIRST_SEED = 20_000


def censored(rng, seed, share):
    world = random_world(seed, horizon=40, distance=0.5, ending=0.02)
    limits = np.where(rng.random(600) < share, rng.integers(2, 41, 600), 40)
    limits[:20] = 40
    return world, cut(world.sample(rng, 600, exact=False), limits), 40


def short_episodes(rng, seed, horizon, gamma, ending=0.0):
    world = random_world(seed, horizon=11, distance=0.7, ending=ending, gamma=gamma)
    return world, cut(world.sample(rng, 500, exact=False), np.full(500, 10)), horizon


def endless_episodes(rng, seed):
    world = random_world(seed, horizon=20, distance=0.7)
    return world, world.sample(rng, 300, exact=False), "average"


def single(rng, seed, horizon, gamma=1.0, slow=False):
    world = corridor(1) if slow else random_world(seed, distance=0.7)
    world = replace(world, gamma=gamma, start=np.eye(len(world.start))[0])
    return world, one_trajectory(world, rng, 10_000), horizon


def blurred(rng, seed, slow):
    """Each logged id stands for three true states, on which the policies do not differ."""
    world = corridor(40) if slow else random_world(seed, n_states=12, horizon=40, distance=0.7)
    alike = np.arange(12) // 3 * 3
    world = replace(world, logger=world.logger[alike], target=world.target[alike])
    data = world.sample(rng, 500, exact=False)
    return world, data | {"state": data["state"] // 3}, 40


def on_features(rng, seed, problem):
    world, data, horizon = problem(rng, seed)
    return world, one_hot(data), horizon


PROBLEMS = {
    "half-cut": partial(censored, share=0.5),
    "all-cut": partial(censored, share=1),
    "longer": partial(short_episodes, horizon=100, gamma=1.0, ending=0.02),
    "infinite": partial(short_episodes, horizon="infinite", gamma=0.98, ending=0.02),
    "infinite-single": partial(single, horizon="infinite", gamma=0.98),
    "average": endless_episodes,
    "average-single": partial(single, horizon="average"),
    "average-slow": partial(single, horizon="average", slow=True),
}
HIDDEN = {"hidden": partial(blurred, slow=False), "hidden-slow": partial(blurred, slow=True)}
ON_FEATURES = {
    f"{name}-features": partial(on_features, problem=PROBLEMS[name])
    for name in ("infinite", "average-single")
}


def one_log(problem, seed):
    """The error as a share of the value, whether the interval holds it, its width, and `ok`."""
    world, data, horizon = problem(np.random.default_rng([seed, 3]), seed)
    result = estimate(make_log(**data), gamma=world.gamma, horizon=horizon, random_state=seed)
    row, truth = result[result.recommended], value_at(world, horizon)
    width = (row.upper - row.lower) / truth
    return row.value / truth - 1, row.lower <= truth <= row.upper, width, row.reliability == "ok"


def main(logs: Logs = 200, only: Only = None):
    row = table("Problem", "Logs", "Error", "Covers", "Width", "`ok`")
    for name, problem in chosen(PROBLEMS | HIDDEN | ON_FEATURES, only):
        count = max(logs // 10, 1) if name in ON_FEATURES else logs
        found = [one_log(problem, FIRST_SEED + index) for index in range(count)]
        errors, covered, widths, ok = np.transpose(found)
        width = np.median(widths) / (3.92 * rmse(errors))
        row(
            name,
            count,
            *percents([rmse(errors), covered.mean()]),
            f"{width:.1f}",
            f"{ok.mean():.0%}",
        )
