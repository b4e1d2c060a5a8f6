"""Coverage of the intervals of state values and of expectations.

Cells of state values are ordinary / weighted. Expectations get ten times as many samples.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.options import Logs
from benchmarks.tables import percents, table
from estimators import expectation, make_draws, make_log, state_values
from tests.support import textbook
from tests.support.worlds import random_world

FORMS = ("ordinary", "weighted")


def world_case(world, rare=False):
    """Episodes end by themselves long before the horizon, so a state has one value at all steps."""
    q = world.q[0]
    truth = dict(np.ndenumerate(q)) | dict(np.ndenumerate((world.target * q).sum(axis=1)))

    def sample(rng, n):
        data = world.sample(rng, n, exact=False)
        if rare:
            data["reward"] = rng.random(len(data["reward"])) < data["reward"]
        return data

    return sample, truth


def cases():
    near, far = (random_world(1, horizon=300, ending=0.2, distance=d) for d in (0.2, 0.7))
    looping = random_world(2, n_states=3, horizon=500, ending=0.07, distance=0.2)
    rare = replace(near, rewards=near.rewards * 0.02, noise=0.0)
    return {
        "near target": world_case(near),
        "far target": world_case(far),
        "many revisits": world_case(looping),
        "rare rewards": world_case(rare, rare=True),
        "blackjack": (textbook.blackjack, {(textbook.BLACKJACK_START,): textbook.BLACKJACK_VALUE}),
        "one-state loop": (textbook.one_state_loop, {(0,): 1.0}),
    }


def hits(result, truth):
    """For each row with an interval: its reliability, and whether each form holds the truth."""
    rows = {(r.state,): r for r in result.states} | {(r.state, r.action): r for r in result.actions}
    for key in rows.keys() & truth.keys():
        row = vars(rows[key])
        if row["weighted_lower"] is not None:
            held = [row[f"{form}_lower"] <= truth[key] <= row[f"{form}_upper"] for form in FORMS]
            yield row["reliability"], held


def shown(held):
    return " / ".join(percents(np.mean(held, axis=0)))


def tables(logs):
    row = table("World", "Episodes", "First visit", "Every visit")
    by_level = defaultdict(list)
    for name, (sample, truth) in cases().items():
        for n in (30, 300, 3000):
            by_visit = defaultdict(list)
            for seed in range(logs):
                log = make_log(**sample(np.random.default_rng([seed, n]), n))
                for visit in ("first", "every"):
                    for level, held in hits(state_values(log, visit=visit), truth):
                        by_visit[visit].append(held)
                        by_level[level].append(held)
            row(name, f"{n:,}", *map(shown, by_visit.values()))
    row = table("Verdict", "Rows", "They cover")
    for level, held in by_level.items():
        row(level, f"{len(held):,}", shown(held))


def draws(logs):
    """For f(x) = x on the two bumps."""
    row = table("Draws", "`ordinary`", "`weighted`", "`normalizing_constant`")
    constant, integral = textbook.TWO_BUMPS["constant"], textbook.TWO_BUMPS["x"]
    for n in (100, 1000):
        held = []
        for seed in range(logs):
            x, densities = textbook.two_bumps(np.random.default_rng([seed, n]), n)
            got = expectation(make_draws(x, **densities))
            rows = (got.ordinary, got.weighted, got.normalizing_constant)
            pairs = zip(rows, (integral, integral / constant, constant), strict=True)
            held.append([each.lower <= truth <= each.upper for each, truth in pairs])
        row(f"{n:,}", *percents(np.mean(held, axis=0)))


def main(logs: Logs = 100):
    tables(logs)
    draws(10 * logs)
