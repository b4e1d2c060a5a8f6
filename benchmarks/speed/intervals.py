"""The time of the default interval, and its ratio to the bootstrap's, as library calls.

State values have no bootstrap, and are set beside `score`.
"""

from functools import partial

from benchmarks.clock import seconds
from benchmarks.options import Only, Scale, wanted
from benchmarks.tables import shown, table
from benchmarks.worlds.analyses import RESAMPLES, WORKS, all_columns, sizes


def main(only: Only = None, scale: Scale = 1):
    logs = {size: all_columns(size, "equal") for size in sizes(scale)}
    row = table("Work", *(f"{size:,} steps" for size in logs))
    for work in WORKS:
        if wanted(work.title, only):
            row(work.title, *(cell(work, columns) for columns in logs.values()))


def cell(work, columns):
    settings = {k: v for k, v in work.settings.items() if k not in RESAMPLES}
    call = partial(work.library, {k: columns[k] for k in work.fields}, **settings)
    other = "score" if work.route == "state-values" else "bootstrap"
    auto, named = (seconds(partial(call, ci=ci)) for ci in ("auto", other))
    return f"{shown(auto)}, {auto / named:.2f}"
