"""The default answer on Gymnasium's tasks, beside plain FQE and d3rlpy's.

Run: python -m benchmarks.control [--ranking] [--d3rlpy PYTHON] [--logs N] [TASK …]

It needs `pip install "gymnasium[box2d,mujoco]"`. Errors and widths are shares of the gap between
the target's value and the logger's. Logs, true values and the peers' answers are kept in the
temporary directory.
"""

import argparse
import time

import numpy as np
from scipy.stats import spearmanr

from benchmarks.control.logs import kept, logged, target_fields, true_value
from benchmarks.control.peers import d3rlpy_fqe, plain_fqe
from benchmarks.control.tasks import GAMMA, TASKS
from estimators import compare, estimate, make_log

CANDIDATE_EPISODES = 1000


def one_log(name, seed):
    """The recommended row's value, ends and verdict; `sm_sndr`; plain FQE; and the seconds."""
    task, data = TASKS[name], logged(name, seed)
    log, started = make_log(**data, **target_fields(name, task.target, data)), time.perf_counter()
    result = estimate(log, gamma=GAMMA, random_state=seed)
    seconds, row = time.perf_counter() - started, result[result.recommended]
    peer = kept(f"{name}-fqe-{seed}", lambda: {"value": plain_fqe(data, task.family(task.target))})
    ours = [row.value, row.lower, row.upper, row.reliability == "ok", result["sm_sndr"].value]
    return [*ours, peer["value"], seconds]


def accuracy(name, seeds, python):
    task = TASKS[name]
    truth = true_value(name, task.target)
    gap = abs(truth - true_value(name, task.logger))
    runs = np.array([one_log(name, seed) for seed in seeds], dtype=float)
    value, lower, upper, ok, flagship, plain, seconds = runs.T
    deep = np.nan
    if python:
        policy = task.family(task.target)
        deep = kept(
            f"{name}-d3rlpy", lambda: {"value": d3rlpy_fqe(logged(name, 0), policy, python)}
        )
        deep = deep["value"]
    errors = [np.sqrt(np.mean((x - truth) ** 2)) / gap for x in (value, flagship, plain, deep)]
    covered = np.mean((lower <= truth) & (truth <= upper))
    shares = [f"{covered:.0%}", f"{np.median(upper - lower) / gap:.2f}", f"{ok.mean():.0%}"]
    return [*(f"{error:.3f}" for error in errors), *shares, f"{np.median(seconds):.1f}"]


def one_ranking(name, seed, truths):
    """The rank correlation, and the regret of what is recommended: of the logger, if nothing is."""
    task, data = TASKS[name], logged(name, seed)
    policies = {str(x): target_fields(name, x, data) for x in task.candidates}
    result = compare(make_log(**data), policies, gamma=GAMMA, random_state=seed)
    values = np.array(list(truths.values()))
    chosen = truths.get(result.recommended, true_value(name, task.logger))
    correlation = spearmanr([result[policy].value for policy in truths], values).statistic
    return correlation, (values.max() - chosen) / np.ptp(values)


def ranking(name, seeds, _):
    truths = {str(x): true_value(name, x, CANDIDATE_EPISODES) for x in TASKS[name].candidates}
    correlation, regret = np.transpose([one_ranking(name, seed, truths) for seed in seeds])
    numbers = correlation.mean(), correlation.min(), regret.mean(), regret.max()
    return [f"{number:.2f}" for number in numbers]


COLUMNS = {
    accuracy: [
        "Recommended",
        "`sm_sndr`",
        "Plain FQE",
        "d3rlpy",
        "Covers",
        "Width",
        "`ok`",
        "Seconds",
    ],
    ranking: ["Rank correlation", "Least", "Regret", "Most"],
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--ranking", action="store_true", help="rank eight candidates")
    parser.add_argument("--d3rlpy", metavar="PYTHON", help="an interpreter that has d3rlpy")
    parser.add_argument("--logs", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    measure = ranking if arguments.ranking else accuracy
    seeds = range(arguments.first_seed, arguments.first_seed + arguments.logs)
    print("| Task |", " | ".join(COLUMNS[measure]), "|")
    print("|---" * (1 + len(COLUMNS[measure])) + "|")
    for name in arguments.tasks:
        print(f"| {name} |", " | ".join(measure(name, seeds, arguments.d3rlpy)), "|", flush=True)


if __name__ == "__main__":
    main()
