"""What an append and a `where` cost, each beside the same work on a dataset of that size alone.

python -m benchmarks.growth --millions 50 --parts 5
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import psutil
import typer

from tests.support.files import file_bytes, send
from tests.support.server import Server

STEPS, DAY_ROWS, DAYS = 10, 100_000, 30


def rows(start, n, day):
    rng, index = np.random.default_rng(start), start + np.arange(n)
    return {
        "trajectory_id": index // STEPS,
        "step": (index % STEPS).astype(np.int8),
        "day": np.full(n, day),
        "reward": rng.normal(size=n),
        "pscore": rng.uniform(0.4, 0.6, n).astype(np.float32),
        "evaluation_policy_pscore": rng.uniform(0.4, 0.6, n).astype(np.float32),
    }


def timed(call, *arguments, **options):
    start = time.perf_counter()
    reply = call(*arguments, **options).raise_for_status()
    return time.perf_counter() - start, reply.json()


def appends(http, data_dir, n_rows, n_parts):
    size, params = n_rows // n_parts, {"name": "large"}
    for part in range(n_parts):
        content = file_bytes(rows(part * size, size, 0), ".npz")
        before = timed(send, http, content, ".npz", **params)[1]["id"]
        if "append_to" in params:
            http.delete(f"/v1/datasets/{params['append_to']}")
        params = {"append_to": before}
    for suffix in (".parquet", ".csv"):
        content = file_bytes(rows(n_rows, DAY_ROWS, 1), suffix)
        alone = median(timed(send, http, content, suffix)[0] for _ in range(5))
        used = psutil.disk_usage(data_dir).used
        added = median(timed(send, http, content, suffix, **params)[0] for _ in range(5))
        megabytes = (psutil.disk_usage(data_dir).used - used) / 5e6
        print(
            f"{suffix}: {DAY_ROWS:,} rows on to {n_rows:,} in {n_parts} parts: {added:.2f} s,"
            f" {added / alone:.2f} of an upload alone; {megabytes:.1f} MB of disk"
        )


def one_day(http, data):
    """Each day is asked about twice: the first request also works out what is then kept."""
    params, alone = {}, []
    for day in range(DAYS):
        content = file_bytes(rows(day * DAY_ROWS, DAY_ROWS, f"2026-03-{day + 1:02}"), ".npz")
        params = {"append_to": timed(send, http, content, ".npz", **params)[1]["id"]}
        alone.append(timed(send, http, content, ".npz")[1]["id"])

    def twice(id, **body):
        body |= {"dataset_id": id, "data": data}
        return [timed(http.post, "/v1/estimates", json=body)[0] for _ in range(2)]

    pairs = [
        (twice(params["append_to"], where={"day": f"2026-03-{day + 1:02}"}), twice(alone[day]))
        for day in range(10, 19)
    ]
    chosen, own = np.median(pairs, axis=0)
    first, again = chosen / own
    whole = twice(params["append_to"])[1] / own[1]
    print(f"where, {data}: {first:.1f} days' time, then {again:.1f}; all thirty take {whole:.0f}")


def main(millions: int = 50, parts: int = 5):
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder), workers=0) as server,
        server.client() as http,
    ):
        appends(http, folder, millions * 10**6, parts)
        for data in ({}, {"step_per_trajectory": 1, "trajectory_id": None}):
            one_day(http, data)


if __name__ == "__main__":
    typer.run(main)
