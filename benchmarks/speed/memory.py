"""Peak memory of a bootstrap of `sm_sndr` on 50 million stored steps, over that of its columns.

The peak counts the mapped columns.
"""

from functools import partial

from benchmarks.clock import seconds
from benchmarks.measure import peak_megabytes
from benchmarks.options import Scale
from benchmarks.served import post, scratch, serving, store_file
from benchmarks.tables import shown, table
from benchmarks.worlds.timed import LEAN, write_lean_log

NAMES = [*LEAN, "state_marginal_importance_weight"]


def main(scale: Scale = 1):
    row, n = (
        table("Episodes × steps", "Type", "Columns", "Time", "Peak memory", "Ratio"),
        50 * round(1e6 * scale),
    )
    for steps, dtype in [(50, "float64"), (50, "float32"), (10, "float64")]:
        with serving() as (server, http), scratch("log.npz") as file:
            size = write_lean_log(file, n, NAMES, dtype)
            body = {"dataset_id": store_file(http, file), "data": {"step_per_trajectory": steps}}
            body |= {"estimators": ["sm_sndr"], "ci": "bootstrap", "n_bootstrap_samples": 1000}
            call = partial(post, http, "/v1/estimates", json=body)
            peak = peak_megabytes(call, server.process.pid)
            cells = f"{size:,.0f} MB", shown(seconds(call)), f"{peak:,.0f} MB", f"{peak / size:.2f}"
            row(f"{n // steps:,} × {steps}", dtype, *cells)
