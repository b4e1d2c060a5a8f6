"""A million lists of 5, each from 20 of 200,000 items, from scores to intervals."""

import subprocess
from functools import partial

import numpy as np

from benchmarks.clock import timed
from benchmarks.options import Scale
from benchmarks.served import scratch, serving
from benchmarks.tables import shown, table
from estimators import estimate, make_log
from ope_client import Client
from tests.support.server import OPE, ROOT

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


def rules(old, new, **rule):
    return {
        "step_per_trajectory": SHOWN,
        "behavior_policy": {"scores": old, "temperature": 1},
        "evaluation_policy": {"scores": new, **rule},
    }


def library(arrays, rule):
    shared = {name: arrays[name] for name in ("action", "reward", "candidates")}
    return estimate(make_log(**shared, **rules(arrays["old"], arrays["new"], **rule)))


def main(scale: Scale = 1):
    row, arrays = table("Through", "Target", "Time"), requests(round(1e6 * scale))
    softmax = {"temperature": 1}
    for rule in (softmax, {"temperature": 0.1}, {"epsilon": 0.1}, {}):
        row("the library", rule or "the best", shown(timed(partial(library, arrays, rule))[0]))
    with scratch("log.npz") as file:
        np.savez(file, **arrays)
        with serving() as (server, _), Client(server.url, api_key="", progress=False) as client:
            call = partial(client.estimate, client.upload(file), **rules("old", "new", **softmax))
            row("the client, on a stored dataset", softmax, shown(timed(call)[0]))
        flags = f"--step-per-trajectory {SHOWN} --behavior-scores old --behavior-temperature 1"
        flags += " --policy-scores new --policy-temperature 1 --json"
        call = partial(subprocess.check_output, [*OPE, "estimate", file, *flags.split()], cwd=ROOT)
        row("the command, on an .npz file", softmax, shown(timed(call)[0]))
