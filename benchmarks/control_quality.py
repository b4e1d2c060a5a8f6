"""How good the policies of `improvements` are, and how honest their held-out values.

A gain of 0 is the logging policy's value, and 1 the best possible. The textbook's incremental
algorithm (Sutton and Barto, 5.7) learns from the same training episodes.

    python -m benchmarks.control_quality [--repeats 20]
"""

import argparse
from collections import defaultdict

import numpy as np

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


def holds(result, truth):
    return result.lower is not None and result.lower <= truth <= result.upper


def main(repeats):
    print("| World | Episodes | Gain | Optimal | Textbook's gain | Covered | Unreliable |")
    by_level = defaultdict(list)
    for name, (world, n) in WORLDS.items():
        base, rows = world.with_target(world.logger).value, []
        span = optimal_value(world) - base
        for seed in range(repeats):
            ours, book, result = trial(world, n, seed)
            covered = holds(result, ours)
            by_level[result.reliability].append(covered)
            gain, doubted = (ours - base) / span, result.reliability == "unreliable"
            rows.append([gain, gain > 1 - 1e-9, (book - base) / span, covered, doubted])
        cells = "{:.2f} | {:.0%} | {:.2f} | {:.0%} | {:.0%}".format(*np.mean(rows, axis=0))
        print(f"| {name} | {n:,} | {cells} |", flush=True)
    for level, covered in by_level.items():
        print(f"results marked {level}: {np.mean(covered):.0%} covered, of {len(covered)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=20)
    main(parser.parse_args().repeats)
