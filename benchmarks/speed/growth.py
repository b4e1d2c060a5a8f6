"""What an append and a `where` cost, each beside the same work on a dataset of that size alone.

A day of 100,000 rows is added to 50 million, and one day is chosen from thirty.
"""

from statistics import median

import numpy as np
import psutil

from benchmarks import clock
from benchmarks.options import Scale
from benchmarks.served import checked, serving
from benchmarks.tables import shown, table
from tests.support.files import file_bytes, send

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
    return clock.timed(lambda: checked(call(*arguments, **options)))


def appends(http, data_dir, n_rows, n_parts):
    size, params = n_rows // n_parts, {"name": "large"}
    for part in range(n_parts):
        content = file_bytes(rows(part * size, size, 0), ".npz")
        before = timed(send, http, content, ".npz", **params)[1]["id"]
        if "append_to" in params:
            http.delete(f"/v1/datasets/{params['append_to']}")
        params = {"append_to": before}
    row = table("Appended", "On to", "Time", "Over an upload alone", "Disk")
    for suffix in (".parquet", ".csv"):
        content = file_bytes(rows(n_rows, DAY_ROWS, 1), suffix)
        alone = median(timed(send, http, content, suffix)[0] for _ in range(5))
        used = psutil.disk_usage(data_dir).used
        added = median(timed(send, http, content, suffix, **params)[0] for _ in range(5))
        megabytes = (psutil.disk_usage(data_dir).used - used) / 5e6
        cells = shown(added), f"{added / alone:.2f}", f"{megabytes:.1f} MB"
        row(suffix, f"{n_rows:,} rows in {n_parts} parts", *cells)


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
    selected, own = np.median(pairs, axis=0)
    first, again = selected / own
    whole = twice(params["append_to"])[1] / own[1]
    return f"{first:.1f}", f"{again:.1f}", f"{whole:.0f}"


def main(scale: Scale = 1, parts: int = 5):
    with serving(workers=0) as (server, http):
        appends(http, server.data_dir, parts * STEPS * round(5e7 * scale / parts / STEPS), parts)
        row = table("Episodes", "`where`, in days' time", "Again", "All thirty")
        row("of 10 steps", *one_day(http, {}))
        row("of one step", *one_day(http, {"step_per_trajectory": 1, "trajectory_id": None}))
