"""A million requests, each with 20 of 200,000 items scored and 5 shown, from scores to intervals:
python -m benchmarks.forms.speed [--requests N]
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from estimators import estimate, make_log
from ope_client import Client
from tests.support.server import Server

ITEMS, SCORED, SHOWN = 200_000, 20, 5


def requests(n):
    rng = np.random.default_rng(0)
    gaps = rng.integers(1, ITEMS // SCORED, (n, SCORED), dtype=np.int32)
    candidates = (
        rng.integers(ITEMS, size=(n, 1), dtype=np.int32) + gaps.cumsum(axis=1, dtype=np.int32)
    ) % ITEMS
    appeal = rng.standard_normal(ITEMS, np.float32)[candidates]
    old, new = (w * appeal + 0.5 * rng.standard_normal((n, SCORED), np.float32) for w in (0.5, 1))
    places = np.argsort(-old - rng.gumbel(size=old.shape), axis=1)[:, :SHOWN]
    liked = 1 / (1 + np.exp(2 - np.take_along_axis(appeal, places, axis=1)))
    return {
        "action": np.take_along_axis(candidates, places, axis=1).ravel(),
        "reward": (rng.random(liked.shape) < liked).ravel().astype(np.float32),
        "candidates": candidates,
        "old": old,
        "new": new,
    }


def timed(name, work):
    start, cpu = time.perf_counter(), time.process_time()
    shown = work()
    seconds = time.perf_counter() - start, time.process_time() - cpu
    print(
        f"{name:44} {seconds[0]:5.1f} s ({seconds[1]:.1f} s of this process's CPU) {shown}",
        flush=True,
    )


def headline(result):
    row = result[result.recommended]
    return f"{row.estimator} {row.value:.4f} [{row.lower:.4f}, {row.upper:.4f}] {row.reliability}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    arrays = requests(parser.parse_args().requests)
    shared = {name: arrays[name] for name in ("action", "reward", "candidates")}
    shared |= {"step_per_trajectory": SHOWN}

    def rules(old, new, **rule):
        return {
            "behavior_policy": {"scores": old, "temperature": 1},
            "evaluation_policy": {"scores": new, **rule},
        }

    for rule in ({"temperature": 1}, {"temperature": 0.1}, {"epsilon": 0.1}, {}):
        fields = shared | rules(arrays["old"], arrays["new"], **rule)
        timed(
            f"library, {rule or 'the best'}",
            lambda fields=fields: headline(estimate(make_log(**fields))),
        )
    with tempfile.TemporaryDirectory() as folder, Server(Path(folder) / "data") as server:
        np.savez(path := Path(folder) / "log.npz", **arrays)
        with Client(server.url, api_key="", progress=False) as client:
            stored = {"step_per_trajectory": SHOWN} | rules("old", "new", temperature=1)
            dataset = client.upload(path)
            timed("client, a stored dataset", lambda: headline(client.estimate(dataset, **stored)))
        flags = f"--step-per-trajectory {SHOWN} --behavior-scores old --behavior-temperature 1"
        flags += " --policy-scores new --policy-temperature 1 --json"
        command = [sys.executable, "-m", "app", "estimate", path, *flags.split()]
        timed("command, an .npz file", lambda: f"{len(subprocess.check_output(command))} bytes")


if __name__ == "__main__":
    main()
