"""The time of the default interval over the bootstrap's, side by side, as library calls.

Run: python -m benchmarks.auto_speed
"""

from functools import partial

from benchmarks.speed import grid
from benchmarks.speed.measure import seconds, shown, table


def main():
    row = table("Work", *(f"{size:,} steps" for size in grid.SIZES))
    columns = {size: grid.all_columns(size, "equal") for size in grid.SIZES}
    for work in grid.WORKS:
        settings = {k: v for k, v in work.settings.items() if k not in grid.RESAMPLES}
        other, cells = "score" if work.route == "state-values" else "bootstrap", []
        for size in grid.SIZES:
            call = partial(work.library, {k: columns[size][k] for k in work.fields}, **settings)
            auto, named = (seconds(partial(call, ci=ci)) for ci in ("auto", other))
            cells.append(f"{shown(auto)}, {auto / named:.2f}")
        row(work.title, *cells)


if __name__ == "__main__":
    main()
