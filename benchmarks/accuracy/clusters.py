"""Coverage and false decisions where episodes come in clusters.

Each target is worth exactly what the logging policy is, so any decision is false. With --others,
the coverage of distributions and state values on the one-step worlds.
"""

from dataclasses import replace

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.scoring import holds, rmse
from benchmarks.tables import percents, table
from estimators import Runner, compare, estimate, estimate_distributions, make_log, state_values
from tests.support.clusters import worlds
from tests.support.contests import split


def of_values(case, rng, exact, options):
    """What one log adds to each column of the table."""
    data, truth = case.sample(rng, exact), case.world.value
    result = estimate(make_log(**data), ["snpdis", "sndr", "sm_sndr"], **options)
    best, flagship = result[result.recommended], result["sm_sndr"]
    naive = estimate(make_log(**data | {"cluster_id": None}), ["snpdis"], **options)["snpdis"]
    gain = compare(*split({"new": data}), **options)["new"]
    return [
        *(holds(row.lower, row.upper, truth) for row in (best, flagship)),
        holds(gain.difference_lower, gain.difference_upper, 0),
        gain.decision != "undecided",
        holds(naive.lower, naive.upper, truth),
        best.upper - best.lower,
        best.value - truth,
    ]


def of_others(case, rng, options, truth):
    """Whether the band, the CVaR, the median and the first state's two values cover."""
    log = make_log(**case.sample(rng, exact=False))
    found = estimate_distributions(log, ["cdf_sntis"], levels=[0.25, 0.5], **options)["cdf_sntis"]
    rows, (quarter, half) = found.cdf, found.risk
    cdf = truth["returns"].searchsorted([row["return"] for row in rows], "right")
    band = zip(rows, cdf / len(truth["returns"]), strict=True)
    state = state_values(log).states[0]
    return [
        all(holds(row["lower"], row["upper"], true) for row, true in band),
        holds(quarter.cvar_lower, quarter.cvar_upper, truth["cvar"]),
        holds(half.quantile_lower, half.quantile_upper, truth["median"]),
        holds(state.weighted_lower, state.weighted_upper, truth["state"]),
        holds(state.ordinary_lower, state.ordinary_upper, truth["state"]),
    ]


def truth_of_one_step(case):
    """From a million episodes of the target, each in a cluster of its own."""
    world = case.world
    own = replace(
        case, world=replace(world, logger=world.target), sizes=lambda _: np.ones(10**6, int)
    )
    returns = np.sort(own.sample(np.random.default_rng(0))["reward"])
    state = float(world.target[0] @ world.rewards[0])
    quarter = returns[: len(returns) // 4].mean()
    return {"returns": returns, "cvar": quarter, "median": np.median(returns), "state": state}


def values_table(cases, logs, seed, ci):
    covers = "Recommended covers", "`sm_sndr` covers", "Gain covers"
    row = table(
        "World",
        "Models",
        *covers,
        "False decisions",
        "Covers without `cluster_id`",
        "Width over 3.92 × RMSE",
    )
    for name, case in cases:
        for exact in (True, False):
            rng = np.random.default_rng([seed, exact])
            found = np.array(
                [of_values(case, rng, exact, options(ci, i)) for i in range(logs)], float
            )
            width = np.median(found[:, -2]) / (3.92 * rmse(found[:, -1]))
            rates = percents(found[:, :-2].mean(axis=0))
            row(name, "supplied" if exact else "fitted", *rates, f"{width:.2f}")


def others_table(cases, logs, seed, ci):
    row = table("World", "Band", "CVaR at 0.25", "Median", "State, weighted", "State, ordinary")
    for name, case in cases:
        if case.world.horizon == 1:
            rng, truth = np.random.default_rng(seed), truth_of_one_step(case)
            found = [of_others(case, rng, options(ci, i), truth) for i in range(logs)]
            row(name, *percents(np.mean(found, axis=0)))


def options(ci, seed):
    return {
        "ci": ci,
        "random_state": seed,
        "n_bootstrap_samples": 1000,
        "runner": Runner(threads=1),
    }


def main(
    logs: Logs = 100, only: Only = None, seed: int = 100, ci: str = "auto", others: bool = False
):
    (others_table if others else values_table)(chosen(worlds(seed), only), logs, seed, ci)
