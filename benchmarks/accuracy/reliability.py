"""The default interval, the verdict and the recommendation, on 46 worlds from easy to hopeless.

With --calibration, on the 72 worlds where the thresholds were set. It uses every core.
"""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from benchmarks.options import Logs
from benchmarks.scoring import holds, rmse
from benchmarks.tables import table
from benchmarks.worlds import graded
from estimators import LEVELS, Runner, Settings, estimate, make_log
from estimators.analyses.preparation import allowed_estimators

GOOD_SIZE = 200
# These repeat dm and sam_dr, and would count twice.
ALIASES = ("sm_dm", "drl")


@dataclass
class Outcome:
    """Each array is (logs × estimators), but for `chosen`, the recommended column of each log, and
    `widths`, its interval's width over the percentile interval's.
    """

    names: list
    errors: np.ndarray
    covered: np.ndarray
    levels: np.ndarray
    chosen: np.ndarray
    widths: np.ndarray

    def of_chosen(self, cells):
        return cells[np.arange(len(cells)), self.chosen]

    @property
    def rmse_ratio(self):
        """Against the best estimator that always had a value."""
        best = np.nanmin(rmse(self.errors))
        return rmse(self.of_chosen(self.errors)) / best


def names_for(log, settings):
    """The default estimators, and some that trade variance for bias."""
    rows = allowed_estimators(log.target, None, Settings(**settings))
    traded = ["clipped_is", *["switch_dr", "magic"] * any(row.model for row in rows)]
    return [row.name for row in rows if row.name not in ALIASES] + traded


def run(worlds, n_logs, ci, place):
    world, cells, picks, widths = worlds()[place], [], [], []
    for seed in range(n_logs):
        log = make_log(**world.sample(np.random.default_rng([place, seed])))
        names = names_for(log, world.settings)
        options = world.settings | {"random_state": seed, "runner": Runner(threads=1)}
        percentile = options | {"ci": "bootstrap", "n_bootstrap_samples": 1000}
        result = estimate(log, names, **percentile if ci == "bootstrap" else options | {"ci": ci})
        best = result.recommended
        picks.append(names.index(best))
        cells.append([cell(row, world.value) for row in result.estimates])
        widths.append(
            width(result[best]) / (width(estimate(log, [best], **percentile)[best]) or 1e-99)
        )
    tables = np.array(cells, dtype=float).transpose(2, 0, 1)
    return Outcome(names, *tables, np.array(picks), np.array(widths))


def width(row):
    return np.inf if None in (row.lower, row.upper) else row.upper - row.lower


def cell(row, truth):
    error = None if row.value is None else row.value - truth
    return error, holds(row.lower, row.upper, truth), LEVELS.index(row.reliability)


def share(flags):
    return f"{np.mean(flags):.1%}" if len(flags) else "–"


def print_worlds(worlds, outcomes):
    recommended = "Recommended covers", "Its width", "It is `ok`", "Its RMSE over the best"
    row = table("World", "n", "True ESS", *recommended, "Rows `ok`", "They cover", "All rows cover")
    for world, each in zip(worlds, outcomes, strict=True):
        ok, median = each.levels == 0, np.nanmedian(each.widths)
        cells = [world.name, world.n, f"{world.size:.0f}", share(each.of_chosen(each.covered))]
        cells += [f"{median:.2f}" if median < 100 else "over 100", share(each.of_chosen(ok))]
        cells += [f"{each.rmse_ratio:.2f}", ok.sum(), share(each.covered[ok])]
        row(*cells, share(each.covered.ravel()))


def print_totals(worlds, outcomes):
    row = table("Verdict", "Intervals", "They cover", "Recommended ones cover")
    for level, name in enumerate(LEVELS):
        every = np.concatenate([o.covered[o.levels == level] for o in outcomes])
        quoted = [o.of_chosen(o.covered)[o.of_chosen(o.levels) == level] for o in outcomes]
        row(f"`{name}`", f"{len(every):,}", share(every), share(np.concatenate(quoted)))
    quoted = np.ravel([o.of_chosen(o.covered) for o in outcomes])
    worst = min((o.of_chosen(o.covered) for o in outcomes), key=np.mean)
    print(f"\nThe recommended row covers: {share(quoted)}, and {share(worst)} in the worst world")
    print(f"It has a null end: {share(np.ravel([~np.isfinite(o.widths) for o in outcomes]))}")
    good = [o for world, o in zip(worlds, outcomes, strict=True) if world.size >= GOOD_SIZE]
    ok = np.ravel([o.of_chosen(o.levels) == 0 for o in good])
    print(f"With good overlap ({len(good)} worlds), it is ok: {share(ok)}")
    print(
        f"Its RMSE over the best, median world: {np.median([o.rmse_ratio for o in outcomes]):.2f}"
    )


def main(logs: Logs = 300, calibration: bool = False, ci: str = "auto"):
    worlds = graded.calibration if calibration else graded.held_out
    with ProcessPoolExecutor() as pool:
        work = partial(run, worlds, logs, ci)
        outcomes = list(pool.map(work, range(len(worlds()))))
    print_worlds(worlds(), outcomes)
    print_totals(worlds(), outcomes)
