"""The marks that the service is held to, each a ratio measured side by side.

Ours is an HTTP round trip on a stored dataset with the default interval, and a peer's is a call in
process. The control tasks need `pip install gymnasium`, and d3rlpy takes minutes on each. The last
row needs Linux, and 12 GB of disk.
"""

import json
from functools import partial

import duckdb

from benchmarks.beside import CVAR, INTERVAL, POINT, Race, faster
from benchmarks.clock import seconds, timed
from benchmarks.load import empty_server, rate
from benchmarks.measure import anonymous, peak_megabytes
from benchmarks.options import PEERS, Only, Python, Scale, wanted
from benchmarks.peers.client import peer_process
from benchmarks.served import post, post_text, scratch, serving, store, store_file
from benchmarks.tables import shown, table, times
from benchmarks.worlds.control import GAMMA, TASKS
from benchmarks.worlds.control_logs import logged, target_choice, target_fields, truth_and_gap
from benchmarks.worlds.timed import LEAN, equal_episodes, write_lean_log, write_log
from tests.support.logs import CORE
from tests.support.worlds import as_json


def inline_json(http, _, scale):
    data = as_json(equal_episodes(round(9000 * scale), 45))
    text = json.dumps({"data": data, "estimators": ["sm_sndr"], "ci": None}).encode()
    del data  # The collector would walk its lists during `json.loads`.
    ours = seconds(partial(post_text, http, "/v1/estimates", text), budget=5)
    return faster(ours, "`json.loads`", seconds(partial(json.loads, text), budget=5))


def control(name, http, ask, scale):
    """Each side's error is a share of the gap between the target's value and the logger's."""
    data, (truth, gap) = logged(name, 0), truth_and_gap(name)
    columns = data | target_fields(name, TASKS[name].target, data)
    settings = {"action_type": columns.pop("action_type", "discrete")}
    body = {"dataset_id": store(http, columns), "data": settings, "gamma": GAMMA, "random_state": 0}
    ours, result = timed(partial(post, http, "/v1/estimates", json=body))
    value = next(x["value"] for x in result["estimates"] if x["estimator"] == result["recommended"])
    updates = round(50_000 * scale)
    theirs, deep = ask("d3rlpy.timed_value", data, target_choice(name, data), GAMMA, updates)
    *sides, ratio = faster(ours, "d3rlpy", theirs)
    errors = (abs(each - truth) / gap for each in (value, deep))
    return *(f"{side}, error {error:.3f}" for side, error in zip(sides, errors, strict=True)), ratio


def small_requests(http, *_):
    ours = rate(http.base_url.port)
    with empty_server() as port:
        empty = rate(port)
    return f"{ours:,.0f} a second", f"an empty route, {empty:,.0f}", f"{ours / empty:.2f}"


def csv(lists, http, _, scale):
    """DuckDB reads the file into a table in memory, where it leaves a column of lists as text."""
    with scratch("log.csv") as file:
        write_log(file, round(10**7 * scale), lists)
        ours = timed(partial(store_file, http, file))[0]
        with duckdb.connect() as database:
            theirs = timed(partial(database.execute, f"create table log as from '{file}'"))[0]
    return shown(ours), f"DuckDB, {shown(theirs)}", f"{times(ours / theirs)} its time"


def one_step_rows(http, _, scale):
    """The rise in anonymous memory of all the service's processes, on the first request."""
    with serving(max_direct_seconds=3600) as (server, http):  # One with no memory to reuse.
        with scratch("log.npz") as file:
            mapped = write_lean_log(file, round(2e8 * scale), LEAN, "float32")
            dataset = store_file(http, file)
        body = {"dataset_id": dataset, "data": {"step_per_trajectory": 1}, "estimators": ["sndr"]}
        call = partial(post, http, "/v1/estimates", json=body)
        taken, peak = timed(partial(peak_megabytes, call, server.process.pid, anonymous))
    ours = f"{peak / 1000:.2f} GB, in {shown(taken)}"
    return ours, f"the mapped columns, {mapped / 1000:.2f} GB", f"{peak / mapped:.2f}"


def raced(mark, goal, *arguments, **options):
    race = Race(*arguments, **options)
    return race.title, race, mark, goal


FLAGSHIP = ["sm_sndr"]
# The work, what measures it, the mark and the goal.
MARKS = [
    raced("20×", "50×", "`sm_sndr`, interval", 130, 12, FLAGSHIP, INTERVAL),
    raced("30×", "100×", "`sm_sndr`, interval", 1200, 18, FLAGSHIP, INTERVAL),
    raced("30×", "100×", "`sm_sndr`, interval", 9000, 45, FLAGSHIP, INTERVAL),
    raced("60×", "100×", "`sm_sndr`, interval", 80_000, 9, FLAGSHIP, INTERVAL),
    raced("150×", "300×", "all 17, intervals", 9000, 45, CORE, INTERVAL, distance=0.05),
    raced("150×", "300×", "all 17, heavy weights", 9000, 45, CORE, INTERVAL, distance=0.3),
    raced("3×", "5×", "`sm_sndr`, point", 9000, 45, FLAGSHIP, POINT),
    ("that log as inline JSON", inline_json, "4×", "6×"),
    ("a fitted estimate, control task cartpole", partial(control, "cartpole"), "30×", "100×"),
    ("a fitted estimate, control task pendulum", partial(control, "pendulum"), "30×", "100×"),
    ("small point estimates, 16 clients", small_requests, "0.2", "0.5"),
    raced("1×", "2×", "a CDF and its CVaR", 1_000_000, 1, ["cdf_sntis"], CVAR),
    ("storing 10 million CSV rows of numbers", partial(csv, False), "at most 2×", ""),
    ("storing 10 million CSV rows with lists", partial(csv, True), "at most 2×", ""),
    ("200 million one-step rows, `sndr`, memory", one_step_rows, "under 2 GB", ""),
]


def main(only: Only = None, scale: Scale = 1, peers: Python = PEERS):
    row = table("Work", "Ours", "Beside", "Ratio", "Mark", "Goal")
    with serving(max_direct_seconds=3600) as (_, http), peer_process(peers) as ask:
        for title, measure, *targets in MARKS:
            if wanted(title, only):
                row(title, *measure(http, ask, scale), *targets)
