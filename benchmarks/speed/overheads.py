"""What the service adds: the time to start, a job's extra time, and a cancel's."""

import subprocess
import time
from functools import partial

from benchmarks.clock import seconds
from benchmarks.served import post, scratch
from benchmarks.tables import shown, table
from tests.support.server import OPE, ROOT, Server, wait_until
from tests.support.workloads import bandit, endless, submit, under_way


def median_seconds(http, path):
    def once():
        reply = post(http, path, json=bandit(), headers={"Prefer": "wait=60"})
        assert reply.get("status", "succeeded") == "succeeded", reply

    return seconds(once, most=21)


def cancel_seconds(server, http):
    job_id = submit(http, endless())
    under_way(http, job_id)
    started = time.perf_counter()
    http.post(f"/v1/jobs/{job_id}/cancel")
    wait_until(lambda: not server.job_processes(), pause=0.01)
    return time.perf_counter() - started


def main():
    row = table("Work", "Time")
    run = partial(subprocess.run, [*OPE, "--help"], cwd=ROOT, check=True, capture_output=True)
    row("`ope --help`", shown(seconds(run)))
    started = time.perf_counter()
    with scratch("data") as folder, Server(folder) as server, server.client() as http:
        row("ready after a first start", shown(time.perf_counter() - started))
        direct, job = (median_seconds(http, f"/v1/estimates{end}") for end in ("", "/jobs"))
        row("a small direct request", shown(direct))
        row("a job, above that", shown(job - direct))
        row("a cancel frees the core in", shown(cancel_seconds(server, http)))
