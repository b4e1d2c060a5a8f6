"""Every analysis through every interface, by size and shape. The library call is the baseline."""

import json
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from benchmarks.speed.logs import make_data, post, post_text, store
from benchmarks.speed.measure import peak_megabytes, seconds, shown, table
from estimators import (
    compare,
    estimate,
    estimate_distributions,
    expectation,
    improve,
    make_draws,
    make_log,
    state_values,
)
from ope_client import Client
from tests.support.server import ROOT
from tests.support.worlds import as_json

SIZES = (1000, 100_000, 1_000_000)
TARGET = "evaluation_policy_pscore"
RESAMPLES = {"ci": "bootstrap", "n_bootstrap_samples": 1000}
POLICIES = ("a", "b", "c")


def compare_policies(columns, policies, **settings):
    shared = {name: columns[name] for name in columns.keys() - set(policies)}
    return compare(
        make_log(**shared), {name: {TARGET: columns[name]} for name in policies}, **settings
    )


def on_log(function):
    return lambda columns, **settings: function(make_log(**columns), **settings)


@dataclass(frozen=True)
class Work:
    title: str
    route: str
    command: str
    library: Callable
    fields: tuple
    settings: dict


LOGGED = ("trajectory_length", "action", "reward", "pscore")
STATES = (*LOGGED, "state", "evaluation_policy_action_dist")
MODELS = (*STATES, "state_action_value_prediction", "state_marginal_importance_weight")
FLAGSHIP = {"estimators": ["sm_sndr"], **RESAMPLES}
WORKS = [
    Work("`sm_sndr`", "estimates", "estimate", on_log(estimate), MODELS, FLAGSHIP),
    Work("`sm_sndr`, fitted", "estimates", "estimate", on_log(estimate), STATES, FLAGSHIP),
    Work(
        "3 policies",
        "comparisons",
        "compare",
        compare_policies,
        (*LOGGED, *POLICIES),
        {"policies": {name: {TARGET: name} for name in POLICIES}, **RESAMPLES},
    ),
    Work(
        "`cdf_sntis`",
        "distributions",
        "distribution",
        on_log(estimate_distributions),
        (*LOGGED, TARGET),
        {"estimators": ["cdf_sntis"], **RESAMPLES},
    ),
    Work(
        "state values",
        "state-values",
        "state-values",
        on_log(state_values),
        (*LOGGED, "state", TARGET),
        {},
    ),
    Work("improvement", "improvements", "improve", on_log(improve), (*LOGGED, "state"), RESAMPLES),
    Work(
        "expectation",
        "expectations",
        "expect",
        lambda columns, **settings: expectation(make_draws(**columns), **settings),
        ("value", "target_density", "proposal_density"),
        RESAMPLES,
    ),
]


def all_columns(size, shape):
    """Episodes of 10 steps or, if unequal, one with a quarter of the log and the rest of 1 or 9."""
    lengths = [10] * (size // 10) if shape == "equal" else [size // 4] + [1, 9] * (size * 3 // 40)
    data = make_data(lengths, n_actions=4)
    target = data["evaluation_policy_action_dist"][np.arange(size), data["action"]]
    mixed = {
        name: data["pscore"] + (target - data["pscore"]) / (i + 1)
        for i, name in enumerate(POLICIES)
    }
    draws = {"value": data["reward"], "target_density": target, "proposal_density": data["pscore"]}
    return data | mixed | draws | {TARGET: target}


def inline(work, columns, convert):
    """The request's fields and settings, with arrays where a dataset would have column names."""
    data, settings = convert(dict(columns)), dict(work.settings)
    if "policies" in settings:
        settings["policies"] = {name: {TARGET: data.pop(name)} for name in POLICIES}
    return data, settings


def interfaces(work, columns, http, client, folder):
    """For each interface: the call, and whether the server does the work."""
    file, request, path = folder / "log.npz", folder / "request.json", f"/v1/{work.route}"
    stored = {"dataset_id": store(http, file, columns), **work.settings}
    request.write_text(json.dumps(work.settings))
    data, settings = inline(work, columns, as_json)
    text = json.dumps({"data": data, **settings}).encode()
    arrays, options = inline(work, columns, dict)
    command = [sys.executable, "-m", "app", work.command, file, "--request", request, "--json"]

    def job():
        reply = post(http, f"{path}/jobs", json=stored, headers={"Prefer": "wait=60"})
        assert reply["status"] == "succeeded", reply

    return [
        (partial(post, http, path, json=stored), True),
        (partial(post_text, http, path, text), True),
        (job, True),
        (partial(getattr(client, work.command.replace("-", "_")), **arrays, **options), True),
        (partial(subprocess.run, command, cwd=ROOT, check=True, capture_output=True), False),
    ]


def allocated_megabytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def every_interface(server, http, folder, only):
    row = table("Work", "Steps", "Lengths", "Library", "Stored", "JSON", "Job", "Client", "Command")
    with Client(server.url, progress=False) as client:
        for work, shape, size in product(WORKS, ("equal", "unequal"), SIZES):
            if only not in work.title or (work.route, shape) == ("expectations", "unequal"):
                continue
            columns = {k: v for k, v in all_columns(size, shape).items() if k in work.fields}
            library = partial(work.library, columns, **work.settings)
            cells = [f"{shown(seconds(library, 1, 5))}, {allocated_megabytes(library):.0f} MB"]
            for call, served in interfaces(work, columns, http, client, folder):
                peak = peak_megabytes(call, server.process.pid if served else None)
                cells.append(f"{shown(seconds(call, 0.3, 5))}, {peak:.0f} MB")
            row(work.title, f"{size:,}", shape, *cells)
