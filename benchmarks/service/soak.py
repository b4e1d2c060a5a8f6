"""Many clients mix small requests, uploads and jobs, while another process times /healthz."""

import json
import random
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import psutil
import typer

from tests.support.server import Server
from tests.support.workloads import as_csv, bandit

SMALL = json.dumps(bandit(100))
TABLE, ON_TABLE = as_csv(bandit(5000))


def client(port, seconds, seed):
    """Counts the statuses that one client gets. It never pauses, unless it is told to."""
    rng, statuses, deadline = random.Random(seed), Counter(), time.monotonic() + seconds

    def call(method, path, body=None, media_type="application/json"):
        connection.request(method, path, body, {"Content-Type": media_type, "Prefer": "wait=60"})
        reply = connection.getresponse()
        content = json.loads(reply.read() or "{}")
        statuses[reply.status] += 1
        if reply.status == 429:
            time.sleep(int(reply.headers["Retry-After"]))
        return content

    with closing(HTTPConnection("127.0.0.1", port, timeout=300)) as connection:
        while time.monotonic() < deadline:
            draw = rng.random()
            if draw < 0.9:
                call("POST", "/v1/estimates", SMALL)
            elif draw < 0.95:
                if stored := call("POST", "/v1/datasets", TABLE, "text/csv").get("id"):
                    call("POST", "/v1/estimates", json.dumps(ON_TABLE | {"dataset_id": stored}))
                    call("DELETE", f"/v1/datasets/{stored}")
            elif "id" in (job := call("POST", "/v1/estimates/jobs", SMALL)):
                statuses[f"job {job['status']}"] += 1
                call("DELETE", f"/v1/jobs/{job['id']}")
    return statuses


def watch(port, pid, seconds):
    """Rows of /healthz's milliseconds and the service's resident megabytes."""
    rows, service, deadline = [], psutil.Process(pid), time.monotonic() + seconds
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        while time.monotonic() < deadline:
            started = time.perf_counter()
            connection.request("GET", "/healthz")
            connection.getresponse().read()
            rows.append((1000 * (time.perf_counter() - started), service.memory_info().rss / 1e6))
            time.sleep(0.05)
    return np.array(rows)


def main(seconds: int = 30, clients: int = 64):
    with (
        tempfile.TemporaryDirectory() as data_dir,
        Server(data_dir) as server,
        ProcessPoolExecutor(1) as apart,
        ThreadPoolExecutor(clients) as pool,
    ):
        port = server.settings["port"]
        watched = apart.submit(watch, port, server.process.pid, seconds)
        statuses = sum(pool.map(lambda n: client(port, seconds, n), range(clients)), Counter())
        milliseconds, megabytes = watched.result().T
    print("replies:", dict(statuses))
    print("/healthz ms at 50%, 99%, 100%:", np.percentile(milliseconds, [50, 99, 100]).round(1))
    print("MB in each tenth:", [round(part.mean()) for part in np.array_split(megabytes, 10)])
    raise typer.Exit(int(bool(statuses[500] or statuses["job failed"])))
