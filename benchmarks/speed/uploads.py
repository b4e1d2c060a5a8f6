"""Storing 10 million shuffled steps: the time, the memory, /healthz meanwhile, and two requests.

The first request has to sort the rows, and the second finds them sorted.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.clock import timed
from benchmarks.measure import megabytes
from benchmarks.options import Only, Scale, wanted
from benchmarks.served import checked, post, scratch, serving, store_file
from benchmarks.tables import shown, table
from benchmarks.worlds.timed import write_log

SUFFIXES = (".parquet", ".csv", ".jsonl", ".arrows", ".npz")


def measure(file):
    with serving(workers=0) as (server, http), ThreadPoolExecutor(1) as pool:
        idle, probes, sizes = megabytes(server.process.pid), [], []
        http.get("/healthz")
        upload = pool.submit(timed, partial(store_file, http, file))
        while not probes or not upload.done():
            probes.append(timed(lambda: checked(http.get("/healthz")))[0])
            sizes.append(megabytes(server.process.pid))
            time.sleep(0.02)
        taken, dataset = upload.result()
        body = {"dataset_id": dataset, "data": {}, "estimators": ["snpdis"], "ci": None}
        requests = [timed(partial(post, http, "/v1/estimates", json=body))[0] for _ in range(2)]
    return shown(taken), f"{max(sizes) - idle:,.0f} MB", *map(shown, [max(probes), *requests])


def main(only: Only = None, scale: Scale = 1):
    row = table("File", "Size", "Stored in", "Memory", "Slowest probe", "First request", "Second")
    for suffix in SUFFIXES:
        if wanted(suffix, only):
            with scratch(f"log{suffix}") as file:
                write_log(file, round(10**7 * scale))
                row(suffix, f"{file.stat().st_size / 1e6:,.0f} MB", *measure(file))
