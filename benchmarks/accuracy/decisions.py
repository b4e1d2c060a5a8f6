"""How often a comparison calls a policy better when none is, and finds a true winner.

Each world has ten different policies worth exactly what the logging policy is, the hardest case of
"no better". A second run adds one that is truly better. With --power, the log is instead made just
so large that the winner's gain is four of its standard errors.
"""

from dataclasses import replace

import numpy as np

from benchmarks.options import Logs, Only, chosen, wanted
from benchmarks.scoring import holds
from benchmarks.tables import percents, table
from estimators import Runner, compare
from tests.support import hard_logs
from tests.support.contests import Contest, greedy, split
from tests.support.worlds import random_world

# The light-tailed worlds in which a gain of four standard errors takes a log of some size.
NEAR_FOUR = {
    *("bandit, normal rewards", "bandit, 100 episodes", "bandit, 2% clicks", "bandit, 5% losses"),
    *("bandit, 5% losses, exact Q", "10 steps, plain weights", "1 to 15 steps"),
}


def bandit(seed, n_actions=5, low=0.0, high=1.0):
    world = random_world(seed, n_states=20, n_actions=n_actions, horizon=1)
    return replace(world, rewards=low + (high - low) * world.rewards)


def cases():
    """Each world's name, its contest, the estimator, and how far the winner is from the logger."""
    equals, mdp = Contest.of_equals, random_world(5)
    short, uneven = random_world(7, horizon=4), random_world(6, horizon=15, ending=0.15)
    clicks, losses = bandit(2, high=0.04), bandit(3, low=0.9)
    costly = replace(uneven, rewards=-uneven.rewards)
    modelled = {"outcome": "binary", "models": "exact"}
    return [
        ("bandit, normal rewards", equals(bandit(1), 1000, 0.8), None, 0.8),
        ("bandit, 100 episodes", equals(bandit(1, 3), 100, 0.5), None, 1.0),
        ("bandit, 2% clicks", equals(clicks, 5000, 0.8, outcome="binary"), None, 1.0),
        ("bandit, 5% losses", equals(losses, 1000, 1.0, outcome="binary"), None, 1.0),
        ("bandit, 5% losses, exact Q", equals(losses, 1000, 1.0, **modelled), None, 1.0),
        ("bandit, lognormal rewards", equals(bandit(4), 3000, 0.8, outcome="lognormal"), None, 1),
        ("bandit, 40 actions", equals(bandit(8, 40), 2000, 1.0, outcome="binary"), None, 1.0),
        ("10 steps", equals(mdp, 1000, 0.25), None, 0.25),
        ("10 steps, plain weights", equals(mdp, 1000, 0.25), "pdis", 0.25),
        ("10 steps, heavy weights", equals(mdp, 500, 0.6), None, 0.6),
        ("10 steps, exact Q and ρ", equals(mdp, 500, 0.6, models="exact"), "sm_sndr", 0.6),
        ("1 to 15 steps", equals(uneven, 1000, 0.3), None, 0.3),
        ("1 to 15 steps, costs", equals(costly, 1000, 0.3), None, 0.3),
        ("1 to 15 steps, costs, exact Q", equals(costly, 1000, 0.3, models="exact"), None, 0.3),
        ("4 steps, fitted model", equals(short, 400, 0.4, models="states"), "dm", 0.4),
        ("4 steps, model 5% too high", equals(short, 1000, 0.4, models="optimistic"), "dm", 0.4),
    ]


def measure(contest, estimator, distance, n_logs, ci):
    """The estimator used; the rates; the winner's true gain over the spread of its estimates."""
    rng, outcomes, gains = np.random.default_rng(12), [], []
    contest = contest.with_policy("winner", greedy(contest.world, distance))
    options = {"ci": ci, "n_bootstrap_samples": 2000, "runner": Runner(threads=1)}
    for seed in range(n_logs):
        log, policies = split(contest.fields(rng))
        full = compare(log, policies, estimator, random_state=seed, **options)
        del policies["winner"]
        null = compare(log, policies, estimator, random_state=seed, **options)
        rows = null.policies
        gains.append(full["winner"].difference)
        outcomes.append(
            [
                any(row.decision == "better" for row in rows),
                any(row.decision == "worse" for row in rows),
                all(holds(row.difference_lower, row.difference_upper, 0) for row in rows),
                full.recommended == "winner",
            ]
        )
    gain = contest.true_values["winner"] - contest.behavior_value
    return null.estimator, np.mean(outcomes, axis=0), gain / np.nanstd(np.array(gains, dtype=float))


def measure_power(contest, estimator, distance, n_logs, ci):
    """The size of log, the gain in standard errors, and how often it is found alone and of 11."""
    contest, rng = (
        contest.with_policy("winner", greedy(contest.world, distance)),
        np.random.default_rng(13),
    )
    gain = contest.true_values["winner"] - contest.behavior_value
    options = {"ci": ci, "n_bootstrap_samples": 2000, "runner": Runner(threads=1)}

    def rows(contest, crowds):
        for seed in range(n_logs):
            log, policies = split(contest.fields(rng))
            fields = [policies if crowd else {"winner": policies["winner"]} for crowd in crowds]
            yield [
                compare(log, each, estimator, random_state=seed, **options)["winner"]
                for each in fields
            ]

    error = np.std([row.difference for (row,) in rows(contest, [False])])
    contest = replace(contest, n=round(contest.n * (4 * error / gain) ** 2))
    found = list(rows(contest, [False, True]))
    rates = np.mean([[row.decision == "better" for row in pair] for pair in found], axis=0)
    return contest.n, gain / np.std([pair[0].difference for pair in found]), *rates


def print_power(logs, only, ci):
    row = table("World", "Episodes", "Gain, in standard errors", "Found alone", "Found among 11")
    for name, contest, estimator, distance in cases():
        if wanted(name, only) and name in NEAR_FOUR:
            n, gain, *rates = measure_power(contest, estimator, distance, logs, ci)
            row(name, f"{n:,}", f"{gain:.1f}", *percents(rates))


def print_contests(logs, only, ci):
    nulls = "Any `better`", "Any `worse`", "All ten hold"
    row = table(
        "World", "Episodes", "Estimator", *nulls, "Winner found", "Its gain, in standard errors"
    )
    for name, contest, estimator, distance in cases():
        if wanted(name, only):
            used, rates, gain = measure(contest, estimator, distance, logs, ci)
            row(name, f"{contest.n:,}", f"`{used}`", *percents(rates), f"{gain:.1f}")


def print_hard(logs, only, ci):
    """One policy, which in truth is no better than the logger."""
    row = table("World", "`better`", "`worse`")
    makers = (hard_logs.baskets, hard_logs.unshown_items, hard_logs.thompson)
    for name, make in chosen({make.__name__: make for make in makers}, only):
        rng, decisions = np.random.default_rng(14), []
        for seed in range(logs):
            settings = {"ci": ci, "n_bootstrap_samples": 200, "random_state": seed}
            decisions.append(compare(*split({"new": make(rng)[0]}), **settings)["new"].decision)
        row(name, *percents(decisions.count(word) / logs for word in ("better", "worse")))


def main(logs: Logs = 40, only: Only = None, ci: str = "auto", power: bool = False):
    for part in [print_power] if power else [print_contests, print_hard]:
        part(logs, only, ci)
