"""Round trips of this checkout against those of another, in turns within one run.

`git worktree add ../other COMMIT` makes the OTHER checkout.
"""

import json
import statistics
import time
from pathlib import Path

import numpy as np

from app.processes.pool import REST_SECONDS
from benchmarks.served import call, serving, store
from benchmarks.tables import shown, table
from tests.support.workloads import bandit

N_STEPS = 1_000_000


def stored(http):
    rng = np.random.default_rng(0)
    chances = {name: rng.uniform(0.4, 0.6, N_STEPS) for name in ("pscore", "target")}
    dataset = store(http, {"reward": rng.normal(size=N_STEPS), **chances})
    data = {"step_per_trajectory": 10, "evaluation_policy_pscore": "target"}
    return {"dataset_id": dataset, "data": data, "random_state": 0}


def cases(http):
    log = stored(http)
    return {
        "20 rows, a point": (bandit(ci=None), 50),
        "100 rows, an interval": (bandit(100), 50),
        "a million stored steps": (log, 3),
        "the same, resampled": (
            log | {"ci": "bootstrap", "n_bootstrap_samples": 1000},
            1,
        ),
        "a million stored steps, after a rest": (log, 1, REST_SECONDS / 2 + 1),
        "100,000 inline steps": (bandit(100_000), 3),
    }


def median_seconds(server, body, repeats, pause=0):
    time.sleep(pause)
    content = json.dumps(body).encode()
    replies = [call(server.settings["port"], "/v1/estimates", content) for _ in range(repeats)]
    assert {outcome for outcome, _ in replies} == {"200"}, replies
    return statistics.median(seconds for _, seconds in replies)


def main(other: Path, turns: int = 21):
    row = table("Request", "This checkout", "The other", "Median ratio")
    with serving() as own, serving(cwd=other) as its:
        work = {server: cases(http) for server, http in (own, its)}
        for name in work[own[0]]:
            pairs = np.array(
                [[median_seconds(x, *work[x][name]) for x in work] for _ in range(turns)]
            )
            ratio = np.median(pairs[:, 0] / pairs[:, 1])
            row(name, *map(shown, np.median(pairs, axis=0)), f"{ratio:.2f}")
