"""How good the learned policies are, and how honest their held-out values.

A gain of 0 is the logging policy's value, and 1 the best possible. The textbook's incremental
algorithm (Sutton and Barto, 5.7) learns from the same training episodes.
"""

from collections import defaultdict

import numpy as np

from benchmarks.options import Logs, Only, chosen
from benchmarks.tables import table
from estimators import improve, make_log
from tests.support.textbook import gridworld, optimal_value, value_of
from tests.support.worlds import random_world

WORLDS = {
    "gridworld": (gridworld(), 2000),
    "gridworld, small log": (gridworld(), 200),
    "gridworld, slip 0.2": (gridworld(slip=0.2), 2000),
    "gridworld, cut at 20 steps": (gridworld(horizon=20), 2000),
    "random, 3 steps": (random_world(1, horizon=3), 4000),
    "random, 10 steps": (random_world(1), 4000),
    "random, ends by chance": (random_world(2, ending=0.3, horizon=100), 4000),
    "bandit, 300 states": (random_world(3, n_states=300, n_actions=5, horizon=1), 4000),
}


def incremental(log, training, gamma):
    q, weight_sums, policy = defaultdict(dict), defaultdict(float), {}
    columns = (log.state.labels[log.state.codes], log.action, log.reward, log.pscore)
    steps = list(zip(*(column.tolist() for column in columns), strict=True))
    for start, end in zip(log.episodes.starts[training], log.episodes.ends[training], strict=True):
        gain, weight = 0.0, 1.0
        for state, action, reward, pscore in reversed(steps[start : end + 1]):
            gain = reward + gamma * gain
            weight_sums[state, action] += weight
            before = q[state].get(action, 0.0)
            q[state][action] = before + weight / weight_sums[state, action] * (gain - before)
            policy[state] = max(q[state], key=q[state].get)
            if policy[state] != action:
                break
            weight /= pscore
    return policy


def trial(world, n, seed):
    """The true values of our policy and the textbook's, and our result."""
    log = make_log(**world.sample(np.random.default_rng(seed), n, exact=False))
    result = improve(log, gamma=world.gamma, random_state=seed)
    ours = value_of(world, {row.state: row.action for row in result.policy})
    return (
        ours,
        value_of(world, incremental(log, ~log.design.held_out(0.5, seed), world.gamma)),
        result,
    )


def main(logs: Logs = 100, only: Only = None):
    row = table("World", "Episodes", "Gain", "Optimal", "Textbook's gain", "Covered", "Unreliable")
    by_level = defaultdict(list)
    for name, (world, n) in chosen(WORLDS, only):
        base, rows = world.with_target(world.logger).value, []
        span = optimal_value(world) - base
        for seed in range(logs):
            ours, book, result = trial(world, n, seed)
            covered = result.lower is not None and result.lower <= ours <= result.upper
            by_level[result.reliability].append(covered)
            gain, doubted = (ours - base) / span, result.reliability == "unreliable"
            rows.append([gain, gain > 1 - 1e-9, (book - base) / span, covered, doubted])
        cells = map(format, np.mean(rows, axis=0), [".2f", ".0%", ".2f", ".0%", ".0%"])
        row(name, f"{n:,}", *cells)
    row = table("Verdict", "Results", "Covered")
    for level, covered in by_level.items():
        row(level, len(covered), f"{np.mean(covered):.0%}")
