"""Every analysis through every interface, by size and shape: time and peak memory.

The library call is the baseline, and its memory is what it allocates. The others' is the rise in
resident memory, so memory that is reused shows as 0. Intervals are bootstraps of 1,000 resamples.
"""

import json
import subprocess
import sys
from functools import partial
from itertools import product

import numpy as np

from benchmarks.clock import seconds
from benchmarks.measure import allocated_megabytes, peak_megabytes
from benchmarks.options import Only, Scale, wanted
from benchmarks.served import post, post_text, scratch, serving, store_file
from benchmarks.tables import shown, table
from benchmarks.worlds.analyses import POLICIES, TARGET, WORKS, all_columns, sizes
from ope_client import Client
from tests.support.server import ROOT
from tests.support.worlds import as_json


def inline(work, columns, convert):
    """The request's fields and settings, with arrays where a dataset would have column names."""
    data, settings = convert(dict(columns)), dict(work.settings)
    if "policies" in settings:
        settings["policies"] = {name: {TARGET: data.pop(name)} for name in POLICIES}
    return data, settings


def interfaces(work, columns, http, client, file):
    """For each interface: the call, and whether the server does the work."""
    request, path = file.with_name("request.json"), f"/v1/{work.route}"
    np.savez(file, **columns)
    stored = {"dataset_id": store_file(http, file), **work.settings}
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


def main(only: Only = None, scale: Scale = 1):
    row = table("Work", "Steps", "Lengths", "Library", "Stored", "JSON", "Job", "Client", "Command")
    with (
        serving() as (server, http),
        Client(server.url, progress=False) as client,
        scratch("log.npz") as file,
    ):
        for work, shape, size in product(WORKS, ("equal", "unequal"), sizes(scale)):
            if not wanted(work.title, only) or (work.route, shape) == ("expectations", "unequal"):
                continue
            columns = {k: v for k, v in all_columns(size, shape).items() if k in work.fields}
            library = partial(work.library, columns, **work.settings)
            cells = [f"{shown(seconds(library, 1, 5))}, {allocated_megabytes(library):.0f} MB"]
            for call, served in interfaces(work, columns, http, client, file):
                peak = peak_megabytes(call, server.process.pid if served else None)
                cells.append(f"{shown(seconds(call, 0.3, 5))}, {peak:.0f} MB")
            row(work.title, f"{size:,}", shape, *cells)
