"""One long bootstrap on one worker and on two, each held to a core of its own. Needs Linux."""

import os
import tempfile
import time
from contextlib import ExitStack

import typer

from tests.support.postgres import Postgres
from tests.support.server import OPE, Server, Worker
from tests.support.workloads import answer, bandit, ended, lengthy, submit


def cpu_used(workers):
    """By the workers' finished job processes. On a busy machine, only this means anything."""
    times = [process.cpu_times() for worker in workers for process in worker.descendants()]
    return sum(each.children_user + each.children_system for each in times)


def main(cpu_seconds: float = 30):
    body, seconds, results, workers = lengthy(cpu_seconds, n=100_000), [], [], []
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database()
        data_dir = stack.enter_context(tempfile.TemporaryDirectory())
        api = stack.enter_context(
            Server(data_dir, database_url=url, workers=0, max_direct_seconds=3600)
        )
        http = stack.enter_context(api.client(timeout=3600))
        for core in sorted(os.sched_getaffinity(0))[:2]:
            pin = ["taskset", "--cpu-list", str(core), *OPE]
            worker = Worker(data_dir, program=pin, database_url=url, workers=1)
            workers.append(stack.enter_context(worker))
            while not worker.events("job_finished"):  # Its first job waits for the fork server.
                ended(http, submit(http, bandit()))
            started, before = time.perf_counter(), cpu_used(workers)
            results.append(ended(http, submit(http, body))["result"])
            seconds.append(time.perf_counter() - started)
            time.sleep(1)  # The last helper ends.
            cpu = cpu_used(workers) - before
            print(f"{len(workers)} worker(s): {seconds[-1]:.1f} s, with {cpu:.1f} s of CPU in all")
        helped = sum(len(worker.events("part_finished")) for worker in workers)
        print(f"the idle worker computed {helped} parts")
        same = results[0] == results[1] == answer(http, body)
    print(f"speed-up {seconds[0] / seconds[1]:.2f}; both equal the unsplit answer: {same}")
    raise typer.Exit(int(not same))
