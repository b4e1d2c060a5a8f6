"""How often intervals hold, and decisions are false, where episodes come in clusters.

Each target is worth exactly what the logging policy is, so any decision is false.

    python -m benchmarks.clusters [--logs 100] [--seed 100] [--ci NAME] [--only WORD] [--others]
"""

import argparse
from dataclasses import replace

import numpy as np

from estimators import Runner, compare, estimate, estimate_distributions, make_log, state_values
from tests.support.clusters import worlds
from tests.support.contests import split


def holds(lower, upper, truth):
    return (lower is None or lower <= truth) and (upper is None or truth <= upper)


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


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def values_table(cases, n_logs, settings):
    print_row(
        "World",
        "Models",
        "Recommended covers",
        "`sm_sndr` covers",
        "Gain covers",
        "False decisions",
        "Covers without `cluster_id`",
        "Width over 3.92 × RMSE",
    )
    for name, case in cases.items():
        for exact in (True, False):
            rng = np.random.default_rng([settings["seed"], exact])
            found = np.array(
                [of_values(case, rng, exact, options(settings, i)) for i in range(n_logs)], float
            )
            width = np.median(found[:, -2]) / (3.92 * np.sqrt(np.mean(found[:, -1] ** 2)))
            rates = (f"{rate:.1%}" for rate in found[:, :-2].mean(axis=0))
            print_row(name, "supplied" if exact else "fitted", *rates, f"{width:.2f}")


def others_table(cases, n_logs, settings):
    print_row("World", "Band", "CVaR at 0.25", "Median", "State, weighted", "State, ordinary")
    for name, case in cases.items():
        if case.world.horizon == 1:
            rng, truth = np.random.default_rng(settings["seed"]), truth_of_one_step(case)
            found = [of_others(case, rng, options(settings, i), truth) for i in range(n_logs)]
            print_row(name, *(f"{rate:.1%}" for rate in np.mean(found, axis=0)))


def options(settings, seed):
    fixed = {"n_bootstrap_samples": 1000, "runner": Runner(threads=1)}
    return fixed | {"ci": settings["ci"], "random_state": seed}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=100)
    parser.add_argument("--ci", default="auto")
    parser.add_argument("--only", default="")
    parser.add_argument("--others", action="store_true", help="distributions and state values")
    settings = vars(parser.parse_args())
    cases = {
        name: case for name, case in worlds(settings["seed"]).items() if settings["only"] in name
    }
    (others_table if settings["others"] else values_table)(cases, settings["logs"], settings)


if __name__ == "__main__":
    main()
