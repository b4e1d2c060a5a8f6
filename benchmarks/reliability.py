"""Whether the verdicts and the recommendation are right, on worlds with known values.

Run: python -m benchmarks.reliability [--logs N] [--calibration]
"""

import argparse
from dataclasses import dataclass

import numpy as np

from benchmarks.reliability_worlds import calibration, held_out
from estimators import CATALOGUE, LEVELS, Runner, Settings, estimate, make_log
from estimators.analyses.preparation import allowed_estimators

GOOD_SIZE = 200
# These repeat dm and sam_dr, and would count twice.
ALIASES = ("sm_dm", "drl")


@dataclass
class Outcome:
    """Each array is (logs × estimators), but for `chosen`, the recommended column of each log."""

    names: list
    errors: np.ndarray
    covered: np.ndarray
    levels: np.ndarray
    chosen: np.ndarray

    def of_chosen(self, table):
        return table[np.arange(len(table)), self.chosen]

    @property
    def rmse_ratio(self):
        """Against the best estimator that always had a value."""
        best = np.nanmin(np.sqrt(np.mean(self.errors**2, axis=0)))
        return np.sqrt(np.mean(self.of_chosen(self.errors) ** 2)) / best


def names_for(log, settings):
    """The default estimators, and some that trade variance for bias."""
    rows = allowed_estimators(log.target, None, Settings(**settings))
    traded = ["clipped_is", *["switch_dr", "magic"] * any(row.model for row in rows)]
    return [row.name for row in rows if row.name not in ALIASES] + traded


def run(world, place, n_logs):
    cells, chosen = [], []
    for seed in range(n_logs):
        log = make_log(**world.sample(np.random.default_rng([place, seed])))
        names = names_for(log, world.settings)
        options = world.settings | {"n_bootstrap_samples": 1000, "runner": Runner(threads=1)}
        result = estimate(log, names, random_state=seed, **options)
        chosen.append(names.index(result.recommended))
        cells.append([cell(row, world.value) for row in result.estimates])
    return Outcome(names, *np.array(cells, dtype=float).transpose(2, 0, 1), np.array(chosen))


def cell(row, truth):
    error = None if row.value is None else row.value - truth
    covered = row.lower is not None and row.lower <= truth <= row.upper
    return error, covered, LEVELS.index(row.reliability)


def share(flags):
    return f"{np.mean(flags):.1%}" if len(flags) else "–"


def print_worlds(worlds, outcomes):
    print("| World | n | True ESS | Intervals `ok` | They cover | All cover |", end="")
    print(" `sm_sndr` is `ok` | Recommended is `ok` | Its RMSE over the best |")
    print("|---|" + "--:|" * 8)
    for world, each in zip(worlds, outcomes, strict=True):
        ok = each.levels == 0
        marginal = column(each, ok, "sm_sndr") if "sm_sndr" in each.names else []
        shares = [ok.ravel(), each.covered[ok], each.covered.ravel(), marginal, each.of_chosen(ok)]
        cells = [world.name, world.n, f"{world.size:.0f}", *map(share, shares)]
        print("|", " | ".join(map(str, cells)), f"| {each.rmse_ratio:.2f} |")


def print_totals(worlds, outcomes):
    print("\n| Verdict | Intervals | They cover | Recommended ones cover |\n|---|--:|--:|--:|")
    for level, name in enumerate(LEVELS):
        every = np.concatenate([o.covered[o.levels == level] for o in outcomes])
        quoted = [o.of_chosen(o.covered)[o.of_chosen(o.levels) == level] for o in outcomes]
        print(f"| `{name}` | {len(every):,} | {share(every)} | {share(np.concatenate(quoted))} |")
    good = [o for world, o in zip(worlds, outcomes, strict=True) if world.size >= GOOD_SIZE]
    print("\n| Estimator | Its `ok` intervals cover | `ok` with good overlap |\n|---|--:|--:|")
    for name in CATALOGUE:
        if covered := [
            column(o, o.covered, name)[column(o, o.levels, name) == 0]
            for o in outcomes
            if name in o.names
        ]:
            ok = [column(o, o.levels, name) == 0 for o in good if name in o.names]
            print(f"| `{name}` | {share(np.concatenate(covered))} | {share(np.ravel(ok))} |")
    ok = np.ravel([o.of_chosen(o.levels) == 0 for o in good])
    print(f"\nWith good overlap ({len(good)} worlds), the recommended one is ok: {share(ok)}")
    print(
        f"Its RMSE over the best, median world: {np.median([o.rmse_ratio for o in outcomes]):.2f}"
    )


def column(outcome, table, name):
    return table[:, outcome.names.index(name)]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--logs", type=int, default=20, help="logs drawn from each world")
    parser.add_argument("--calibration", action="store_true", help="use the calibration worlds")
    arguments = parser.parse_args()
    worlds = calibration() if arguments.calibration else held_out()
    outcomes = [run(world, place, arguments.logs) for place, world in enumerate(worlds)]
    print_worlds(worlds, outcomes)
    print_totals(worlds, outcomes)


if __name__ == "__main__":
    main()
