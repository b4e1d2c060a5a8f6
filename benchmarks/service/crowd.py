"""Legal requests that are too much for a 2 GiB cap, while probes and small requests are timed."""

import json
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import typer

from app.http.analyses import OVERRUN
from app.processes.pool import REST_SECONDS
from benchmarks.measure import megabytes, proportional
from benchmarks.options import Only, chosen, wanted
from benchmarks.served import call
from tests.support.server import Server, is_gone, wait_until
from tests.support.workloads import bandit, begin_post, hungry, wide

SMALL = json.dumps(bandit(100))


def plain_log(n_rows, steps):
    column = b"[" + b"0.5," * (n_rows - 1) + b"0.5]"
    fields = (b'"%s":%s' % (name, column) for name in (b"reward", b"pscore"))
    target = b'"evaluation_policy_pscore":' + column
    return b'{"data":{"step_per_trajectory":%d,%s,%s}}' % (steps, b",".join(fields), target)


def crowds():
    nested = b"[" * 25 + b"1" + b"]" * 25
    return {
        "hungry": lambda: [json.dumps(hungry()).encode()] * 4,
        "wide": lambda: [json.dumps(wide()).encode()] * 4,
        "sly": lambda: [json.dumps(wide(4_000)).encode()] * 4,  # Small, and predicted short.
        "deep": lambda: [
            plain_log(5_000_000, 5_000_000),
            b'{"data":{"reward":[%s]}}' % b",".join([nested] * 2_000_000),
        ],
        "huge": lambda: [plain_log(42_000_000, 1)] * 2,
    }


def watch(port, flag):
    """The slowest /healthz and small request, in milliseconds, while the file `flag` exists."""
    slowest = [0, 0]
    while flag.exists():
        for place, request in enumerate([("/healthz",), ("/v1/estimates", SMALL)]):
            outcome, seconds = call(port, *request)
            assert outcome == "200", outcome
            slowest[place] = max(slowest[place], 1000 * seconds)
        time.sleep(0.02)
    return slowest


def run_crowd(server, bodies, apart):
    port, flag = server.settings["port"], Path(server.data_dir, "watching")
    flag.touch()
    watched = apart.submit(watch, port, flag)
    try:
        with ThreadPoolExecutor(len(bodies)) as pool:
            replies = list(pool.map(lambda body: call(port, "/v1/estimates", body), bodies))
    finally:
        flag.unlink()
    return replies, watched.result()


def seconds_after_leaving(server):
    """From the client's leaving to the end of the process that worked for it."""
    body = json.dumps(wide()).encode()
    with begin_post(server, "/v1/estimates", len(body), body):
        time.sleep(2)
        process = max(server.descendants(), key=lambda each: each.memory_info().rss)
    left = time.perf_counter()
    wait_until(lambda: is_gone(process), pause=0.002)
    return time.perf_counter() - left


def main(runs: int = 3, only: Only = None, direct_seconds: float = 60):
    limits = {"max_api_memory_bytes": "2GiB", "max_direct_seconds": direct_seconds}
    print(f"the deadline is {OVERRUN * direct_seconds:g} s")
    with (
        tempfile.TemporaryDirectory() as data_dir,
        Server(data_dir, **limits) as server,
        ProcessPoolExecutor(1, get_context("spawn")) as apart,
    ):
        at_start = megabytes(server.process.pid, proportional)
        for name, make in chosen(crowds(), only):
            bodies = make()
            replies, slowest = zip(
                *(run_crowd(server, bodies, apart) for _ in range(runs)), strict=True
            )
            outcomes, seconds = zip(*(reply for run in replies for reply in run), strict=True)
            probes, smalls = zip(*slowest, strict=True)
            time.sleep(REST_SECONDS + 2)
            print(
                f"{name}, {runs} runs: {dict(Counter(outcomes))}, the last after {max(seconds):.2f}"
                f" s; slowest /healthz {max(probes):.0f} ms, small request {max(smalls):.0f} ms;"
                f" idle {megabytes(server.process.pid, proportional):.0f} MB, from {at_start:.0f}",
                flush=True,
            )
        if wanted("leaving", only):
            slowest = max(seconds_after_leaving(server) for _ in range(runs))
            print(f"leaving, {runs} runs: the work ends within {slowest:.3f} s")
        raise typer.Exit(int('"level": "error"' in server.log))
