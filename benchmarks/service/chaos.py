"""Jobs on PostgreSQL, while workers and the API are killed and the database restarts."""

import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import typer

from tests.support.postgres import Postgres
from tests.support.server import Server, Worker, wait_until
from tests.support.workloads import answer, ended, endless, job, lengthy, submit, under_way


def submit_until_accepted(http, body, key):
    def attempt():
        with suppress(httpx.TransportError):
            reply = http.post("/v1/estimates/jobs", json=body, headers={"Idempotency-Key": key})
            assert reply.status_code in (202, 503), reply.text
            return reply.json().get("id")

    return wait_until(attempt, 300, pause=0.3)


def wreak_havoc(processes, postgres, kills, rng):
    for kill in range(kills):
        time.sleep(rng.uniform(0.5, 2))
        victim = rng.choice(processes)
        victim.kill()
        victim.start()
        if kill == kills // 2:
            postgres.stop("immediate")
            time.sleep(3)
            postgres.start()


def has_started(worker, job_id):
    return any(start["job_id"] == job_id for start in worker.events("job_started"))


def takeover_seconds(http, workers):
    job_id = submit(http, endless())
    under_way(http, job_id)
    first_start = job(http, job_id)["started_at"]
    # The other workers are busy too, with its parts.
    next(worker for worker in workers if has_started(worker, job_id)).kill()
    killed = time.monotonic()
    wait_until(lambda: job(http, job_id)["started_at"] not in (None, first_start), pause=0.2)
    return time.monotonic() - killed


def main(jobs: int = 20, kills: int = 4, seed: int = 0):
    # One job in twenty is long enough to be split.
    bodies = [lengthy(3 if n % 20 == 0 else 0.2, seed=n) for n in range(jobs)]
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres())
        data_dir = stack.enter_context(tempfile.TemporaryDirectory())
        shared = {"database_url": postgres.new_database(), "part_seconds": 0.2}
        api = stack.enter_context(Server(data_dir, workers=0, **shared))
        workers = [stack.enter_context(Worker(data_dir, workers=1, **shared)) for _ in range(3)]
        http = stack.enter_context(api.client())

        with ThreadPoolExecutor(1) as pool:
            havoc = pool.submit(wreak_havoc, [api, *workers], postgres, kills, random.Random(seed))
            ids = []
            for n, body in enumerate(bodies):
                ids.append(submit_until_accepted(http, body, f"job {n}"))
                time.sleep(0 if havoc.done() else 2 * kills / jobs)
            havoc.result()

        print("the kills are over", flush=True)
        results = [ended(http, job_id)["result"] for job_id in ids]
        right = sum(got == answer(http, body) for got, body in zip(results, bodies, strict=True))
        listed = len(http.get("/v1/jobs?limit=1000").json()["items"])
        starts = [start for worker in workers for start in worker.events("job_started")]
        print(f"{right} of {jobs} jobs equal the direct answer, and the store lists {listed}")
        print(f"{len(api.events('ready')) - 1} of {kills} kills hit the API")
        print(f"{sum(start['attempt'] > 1 for start in starts)} attempts were reruns")
        print(f"a dead worker's job was taken over in {takeover_seconds(http, workers):.1f} s")
    raise typer.Exit(int(not right == listed == jobs))
