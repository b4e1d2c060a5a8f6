"""A comparison of 20 policies beside 20 estimates, and a scorecard beside a DuckDB query.

The scorecard has 10 million stored rows, 5 policies, 5 metrics and 20 segments. DuckDB works out
its point values alone. --only takes policies or scorecard.
"""

from functools import partial

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.clock import seconds
from benchmarks.measure import peak_megabytes
from benchmarks.options import Only, Scale, wanted
from benchmarks.served import post, scratch, serving, store, store_file
from benchmarks.tables import shown, table

# Episodes, steps in each, and the estimator.
LOGS = [(1000, 10, "snpdis"), (50_000, 1, "snpdis"), (10_000, 10, "pdis"), (10_000, 10, "snpdis")]
POLICIES, METRICS, SEGMENTS = [f"p{i}" for i in range(5)], [f"m{i}" for i in range(5)], 20
SUMS = ", ".join(f"sum({p} / pscore * {m}) / sum({p} / pscore)" for p in POLICIES for m in METRICS)
QUERY = f"select region, {SUMS} from {{}} group by rollup(region)"


def by_column(names):
    return {name: {"evaluation_policy_pscore": name} for name in names}


def apart_and_together(http, n, steps, estimator):
    rng, size = np.random.default_rng(0), n * steps
    targets = {f"policy{i}": rng.uniform(0.35, 0.65, size) for i in range(20)}
    dataset = store(http, {"reward": rng.random(size), "pscore": np.full(size, 0.5), **targets})
    data, policies = {"step_per_trajectory": steps}, by_column(targets)
    singles = [
        {"dataset_id": dataset, "data": data | policy, "estimators": [estimator]}
        for policy in policies.values()
    ]
    joint = {"dataset_id": dataset, "data": data, "policies": policies, "estimator": estimator}
    apart = seconds(lambda: [post(http, "/v1/estimates", json=body) for body in singles])
    return apart, seconds(partial(post, http, "/v1/comparisons", json=joint))


def many_policies(http, scale):
    row = table("Log", "Estimator", "20 estimates", "One comparison", "Ratio")
    for episodes, steps, estimator in LOGS:
        n = max(round(episodes * scale), 20)
        apart, together = apart_and_together(http, n, steps, estimator)
        cells = shown(apart), shown(together), f"{together / apart:.2f}"
        row(f"{n:,} × {steps}", f"`{estimator}`", *cells)


def visits(n):
    rng = np.random.default_rng(1)
    columns = {"pscore": rng.uniform(0.1, 0.5, n), "region": rng.integers(SEGMENTS, size=n)}
    columns |= {name: columns["pscore"] * rng.uniform(0.2, 1.8, n) for name in POLICIES}
    for sigma, name in zip([0, 0, 0.5, 1, 1.5], METRICS, strict=True):
        columns[name] = (rng.random(n) < 0.1) * rng.lognormal(0, sigma, n)
    return pa.table(columns | {"user": rng.integers(n // 5, size=n)})


def scorecard_of(http, dataset, **data):
    body = {
        "dataset_id": dataset,
        "data": {"step_per_trajectory": 1, "segment": "region", **data},
        "policies": by_column(POLICIES),
        "metrics": {name: {"reward": name} for name in METRICS},
        "baseline": "p0",
    }
    rows = post(http, "/v1/comparisons", json=body)["scorecard"]
    return {(row["segment"], row["policy"], row["metric"]): row["value"] for row in rows}


def scorecard(server, http, n):
    row = table("Scorecard", "Time", "Ours over it")
    with scratch("log.parquet") as file, duckdb.connect() as database:
        pq.write_table(visits(n), file)
        database.execute(f"create table log as from '{file}'")
        request = partial(scorecard_of, http, store_file(http, file))
        peak, ours, values = (
            peak_megabytes(request, server.process.pid),
            seconds(request, 10),
            request(),
        )
        for region, *sums in database.execute(QUERY.format("log")).fetchall():
            assert np.allclose(sums, [values[region, p, m] for p in POLICIES for m in METRICS])
        row(f"ours, in {peak / (12 * 8e-6 * n):.2f} times the columns' memory", shown(ours), "")
        for place, source in (("Parquet", f"'{file}'"), ("memory", "log")):
            theirs = seconds(lambda text=source: database.execute(QUERY.format(text)).fetchall())
            row(f"DuckDB from {place}", shown(theirs), f"{ours / theirs:.1f}")
        row("ours, with users as clusters", shown(seconds(partial(request, cluster_id="user"))), "")


def main(only: Only = None, scale: Scale = 1):
    with serving() as (server, http):
        if wanted("policies", only):
            many_policies(http, scale)
        if wanted("scorecard", only):
            scorecard(server, http, round(10**7 * scale))
