"""Public task: ten of Gymnasium's control tasks, beside d3rlpy's FQE and a plain one.

Errors and widths are shares of the gap between the target's value and the logger's. d3rlpy runs
once a task, on the log of seed 0. With --ranking, eight candidates are ranked instead, and regret
is a share of their range. It needs `pip install "gymnasium[box2d,mujoco]"`.
"""

import numpy as np
from scipy.stats import spearmanr

from benchmarks.cache import kept
from benchmarks.clock import timed
from benchmarks.options import PEERS, Logs, Only, Python, chosen
from benchmarks.peers.client import peer_process
from benchmarks.peers.plain_fqe import plain_fqe
from benchmarks.scoring import numbers, rmse, score
from benchmarks.tables import table
from benchmarks.worlds.control import GAMMA, TASKS
from benchmarks.worlds.control_logs import (
    logged,
    target_choice,
    target_fields,
    true_value,
    truth_and_gap,
)
from estimators import compare, estimate, make_log

CANDIDATE_EPISODES = 1000


def one_log(name, seed):
    """The recommended row's numbers, whether it is `ok`, plain FQE's value, and our seconds."""
    task, data = TASKS[name], logged(name, seed)
    log = make_log(**data, **target_fields(name, task.target, data))
    seconds, result = timed(lambda: estimate(log, gamma=GAMMA, random_state=seed))
    row = result[result.recommended]
    peer = kept(f"{name}-fqe-{seed}", lambda: {"value": plain_fqe(data, task.family(task.target))})
    return numbers(row), row.reliability == "ok", peer["value"], seconds


def d3rlpy_value(name, ask):
    def run():
        data = logged(name, 0)
        return {"value": ask("d3rlpy.value", data, target_choice(name, data), GAMMA)}

    return kept(f"{name}-d3rlpy", run)["value"]


def accuracy(name, seeds, ask):
    truth, gap = truth_and_gap(name)
    ours, ok, plain, seconds = map(np.array, zip(*(one_log(name, s) for s in seeds), strict=True))
    error, covers, width = score(ours, truth)
    errors = error, abs(d3rlpy_value(name, ask) - truth), rmse(plain - truth)
    shares = f"{covers:.0%}", f"{width / gap:.2f}", f"{ok.mean():.0%}"
    return [*(f"{each / gap:.3f}" for each in errors), *shares, f"{np.median(seconds):.1f}"]


def one_ranking(name, seed, truths):
    """The rank correlation, and the regret of what is recommended: of the logger, if nothing is."""
    task, data = TASKS[name], logged(name, seed)
    policies = {str(x): target_fields(name, x, data) for x in task.candidates}
    result = compare(make_log(**data), policies, gamma=GAMMA, random_state=seed)
    values = np.array(list(truths.values()))
    earned = truths.get(result.recommended, true_value(name, task.logger))
    correlation = spearmanr([result[policy].value for policy in truths], values).statistic
    return correlation, (values.max() - earned) / np.ptp(values)


def rankings(name, seeds):
    truths = {str(x): true_value(name, x, CANDIDATE_EPISODES) for x in TASKS[name].candidates}
    correlation, regret = np.transpose([one_ranking(name, seed, truths) for seed in seeds])
    figures = correlation.mean(), correlation.min(), regret.mean(), regret.max()
    return [f"{figure:.2f}" for figure in figures]


def main(
    logs: Logs = 10,
    only: Only = None,
    peers: Python = PEERS,
    ranking: bool = False,
    first_seed: int = 100,
):
    seeds = range(first_seed, first_seed + logs)
    ranked = table("Task", "Logs", "Rank correlation", "Least", "Regret", "Most")
    valued = table(
        "Task", "Logs", "Ours", "d3rlpy", "Plain FQE", "Covers", "Width", "`ok`", "Seconds"
    )
    with peer_process(peers) as ask:
        for name, _ in chosen(TASKS, only):
            if ranking:
                ranked(name, logs, *rankings(name, seeds))
            else:
                valued(name, logs, *accuracy(name, seeds, ask))
