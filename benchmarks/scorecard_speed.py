"""A scorecard over HTTP on a stored log, beside a DuckDB query of the same point values.

python -m benchmarks.scorecard_speed [MILLIONS]
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.speed.measure import peak_megabytes, seconds
from tests.support.files import send
from tests.support.server import Server

POLICIES, METRICS, SEGMENTS = [f"p{i}" for i in range(5)], [f"m{i}" for i in range(5)], 20
SUMS = ", ".join(f"sum({p} / pscore * {m}) / sum({p} / pscore)" for p in POLICIES for m in METRICS)


def table(n):
    rng = np.random.default_rng(1)
    columns = {"pscore": rng.uniform(0.1, 0.5, n), "region": rng.integers(SEGMENTS, size=n)}
    columns |= {name: columns["pscore"] * rng.uniform(0.2, 1.8, n) for name in POLICIES}
    for sigma, name in zip([0, 0, 0.5, 1, 1.5], METRICS, strict=True):
        columns[name] = (rng.random(n) < 0.1) * rng.lognormal(0, sigma, n)
    return pa.table(columns | {"user": rng.integers(n // 5, size=n)})


def main(n):
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        file, http, database = Path(folder) / "log.parquet", server.client(), duckdb.connect()
        pq.write_table(table(n), file)
        dataset = send(http, file.read_bytes(), ".parquet").raise_for_status().json()["id"]
        database.execute(f"create table log as from '{file}'")

        def request(**data):
            body = {
                "dataset_id": dataset,
                "data": {"step_per_trajectory": 1, "segment": "region", **data},
                "policies": {name: {"evaluation_policy_pscore": name} for name in POLICIES},
                "metrics": {name: {"reward": name} for name in METRICS},
                "baseline": "p0",
            }
            return http.post("/v1/comparisons", json=body).raise_for_status().json()["scorecard"]

        peak, ours, rows = (
            peak_megabytes(request, server.process.pid),
            seconds(request, 10),
            request(),
        )
        print(
            f"Ours: {ours:.2f} s, in {peak / (12 * 8e-6 * n):.2f} times the memory of the columns."
        )
        for place, source in (("Parquet", f"'{file}'"), ("memory", "log")):
            query = f"select region, {SUMS} from {source} group by rollup(region)"
            theirs = seconds(lambda query=query: database.execute(query).fetchall())
            print(
                f"DuckDB from {place}: {theirs:.2f} s, and ours is {ours / theirs:.1f} times that."
            )
        values = {(row["segment"], row["policy"], row["metric"]): row["value"] for row in rows}
        for region, *sums in database.execute(query).fetchall():
            assert np.allclose(sums, [values[region, p, m] for p in POLICIES for m in METRICS])
        print(f"With users as clusters: {seconds(lambda: request(cluster_id='user')):.2f} s.")


if __name__ == "__main__":
    main(int(1e6 * float(sys.argv[1] if len(sys.argv) > 1 else 10)))
