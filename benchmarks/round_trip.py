"""Round trips of this checkout against those of another, in turns within one run.

git worktree add ../other COMMIT && python -m benchmarks.round_trip ../other
"""

import io
import json
import statistics
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import typer

from app.body import NPZ
from app.processes.pool import REST_SECONDS
from benchmarks.crowd import call
from tests.support.server import ROOT, Server
from tests.support.workloads import bandit

N_STEPS = 1_000_000


def stored(server):
    rng, content = np.random.default_rng(0), io.BytesIO()
    chances = {name: rng.uniform(0.4, 0.6, N_STEPS) for name in ("pscore", "target")}
    np.savez(content, reward=rng.normal(size=N_STEPS), **chances)
    with server.client() as http:
        reply = http.post("/v1/datasets", content=content.getvalue(), headers={"Content-Type": NPZ})
    data = {"step_per_trajectory": 10, "evaluation_policy_pscore": "target"}
    return {"dataset_id": reply.json()["id"], "data": data, "random_state": 0}


def cases(server):
    log = stored(server)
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


def median_ms(server, body, repeats, pause=0):
    time.sleep(pause)
    content = json.dumps(body).encode()
    replies = [call(server.settings["port"], "/v1/estimates", content) for _ in range(repeats)]
    assert {outcome for outcome, _ in replies} == {"200"}, replies
    return 1000 * statistics.median(seconds for _, seconds in replies)


def main(other: Path, turns: int = 21):
    with ExitStack() as stack:
        servers = [
            stack.enter_context(Server(stack.enter_context(tempfile.TemporaryDirectory()), cwd=cwd))
            for cwd in (ROOT, other)
        ]
        work = {server: cases(server) for server in servers}
        for name in work[servers[0]]:
            times = [[median_ms(each, *work[each][name]) for each in servers] for _ in range(turns)]
            ours, theirs = np.median(times, axis=0)
            ratio = np.median([mine / its for mine, its in times])
            print(f"{name}: {ours:.2f} ms against {theirs:.2f} ms; median ratio {ratio:.2f}")


if __name__ == "__main__":
    typer.run(main)
