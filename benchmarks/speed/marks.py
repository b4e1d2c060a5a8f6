"""Our round trip over HTTP on a stored dataset, beside a peer's call in process."""

import json
from functools import partial

import numpy as np

from benchmarks.speed.logs import make_data, post, post_text, store, without_states
from benchmarks.speed.measure import peak_megabytes, seconds, shown, table
from estimators import estimate, make_log
from tests.support.logs import CORE
from tests.support.server import Server
from tests.support.worlds import as_json

INTERVAL, POINT = "estimate_interval", "estimate_policy_value"
SIZES = [(130, 12), (1200, 18), (9000, 45), (80_000, 9)]
CVAR = "estimate_conditional_value_at_risk"
ONE_STEP = ["dm", "pdis", "snpdis", "dr", "sndr"]
# Work, episodes, steps, how far the target is from the logger, estimators, peer, peer's method.
MARKS = [
    *(("`sm_sndr`, interval", *size, 0.1, ["sm_sndr"], "SCOPE-RL", INTERVAL) for size in SIZES),
    ("all 17, intervals", 9000, 45, 0.05, CORE, "SCOPE-RL", INTERVAL),
    ("all 17, intervals, heavy weights", 9000, 45, 0.3, CORE, "SCOPE-RL", INTERVAL),
    ("`sm_sndr`, point", 130, 12, 0.1, ["sm_sndr"], "SCOPE-RL", POINT),
    ("`sm_sndr`, point", 9000, 45, 0.1, ["sm_sndr"], "SCOPE-RL", POINT),
    ("all 17, points", 9000, 45, 0.1, CORE, "SCOPE-RL", POINT),
    ("`snpdis`, interval", 1_000_000, 1, 0.1, ["snpdis"], "obp", INTERVAL),
    ("5 one-step estimators, intervals", 100_000, 1, 0.1, ONE_STEP, "obp", INTERVAL),
    ("5 one-step estimators, points", 1_000_000, 1, 0.1, ONE_STEP, "obp", POINT),
    ("`cdf_sntis`, CVaR", 9000, 45, 0.1, ["cdf_sntis"], "SCOPE-RL", CVAR),
    ("`cdf_sntis`, CVaR", 1_000_000, 1, 0.1, ["cdf_sntis"], "SCOPE-RL", CVAR),
]


def ratio(theirs, ours):
    return f"{float(f'{theirs / ours:.3g}'):,g}×"


def beside_peers(http, folder, time_peer, only):
    row = table("Work", "Episodes × steps", "Ours", "Peer", "Ratio")
    file = folder / "log.npz"
    for work, n, steps, distance, names, peer, method in MARKS:
        if only not in f"{work} {peer}":
            continue
        dataset = store(http, file, without_states(make_data(np.full(n, steps), distance)))
        body = {"dataset_id": dataset, "estimators": names, "gamma": 0.99}
        body["ci"] = "auto" if method == INTERVAL else None
        route = "/v1/distributions" if method == CVAR else "/v1/estimates"
        ours = seconds(partial(post, http, route, json=body))
        theirs = time_peer(peer, file, names, method)
        row(
            work,
            f"{n:,} × {steps}",
            shown(ours),
            f"{peer}, {shown(theirs)}",
            ratio(theirs, ours),
        )
        http.delete(f"/v1/datasets/{dataset}")
    if only in "library, JSON":
        _without_a_dataset(http, file, time_peer, row)


def _without_a_dataset(http, file, time_peer, row):
    data = without_states(make_data(np.full(9000, 45)))
    np.savez(file, **data)

    def in_process():
        return estimate(make_log(**data), ["sm_sndr"], gamma=0.99)

    work = f"`sm_sndr`, interval, as a library call ({peak_megabytes(in_process):.0f} MB)"
    ours, theirs = seconds(in_process), time_peer("SCOPE-RL", file, ["sm_sndr"], INTERVAL)
    row(work, "9,000 × 45", shown(ours), f"SCOPE-RL, {shown(theirs)}", ratio(theirs, ours))

    text = json.dumps({"data": as_json(data), "estimators": ["sm_sndr"], "ci": None}).encode()
    ours = seconds(partial(post_text, http, "/v1/estimates", text), budget=5)
    theirs = seconds(partial(json.loads, text), budget=5)
    work = f"`sm_sndr`, point, as {len(text) / 1e6:.0f} MB of inline JSON"
    row(work, "9,000 × 45", shown(ours), f"`json.loads`, {shown(theirs)}", ratio(theirs, ours))


def fifty_million_steps(folder):
    """The leanest form of the input, where our own arrays weigh most. Mapped pages count."""
    row = table("Episodes × steps", "Type", "Columns", "Time", "Peak memory", "Ratio")
    rng = np.random.default_rng(0)
    names = ["reward", "pscore", "evaluation_policy_pscore", "state_marginal_importance_weight"]
    names += ["logged_action_value_prediction", "state_value_prediction"]
    for steps, dtype in [(50, np.float64), (50, np.float32), (10, np.float64)]:
        data = {name: 0.4 + 0.1 * rng.random(50_000_000, dtype=dtype) for name in names}
        size = sum(column.nbytes for column in data.values()) / 1e6
        with Server(folder / "large") as server, server.client(timeout=600) as http:
            dataset = store(http, folder / "large.npz", data)
            del data
            body = {"dataset_id": dataset, "data": {"step_per_trajectory": steps}}
            body |= {"estimators": ["sm_sndr"], "ci": "bootstrap", "n_bootstrap_samples": 1000}
            call = partial(post, http, "/v1/estimates", json=body)
            peak = peak_megabytes(call, server.process.pid)
            cells = [
                f"{size:,.0f} MB",
                shown(seconds(call)),
                f"{peak:,.0f} MB",
                f"{peak / size:.2f}",
            ]
            row(f"{50_000_000 // steps:,} × {steps}", dtype.__name__, *cells)
            http.delete(f"/v1/datasets/{dataset}")
