"""Error and coverage on rankings, large catalogues and several loggers.

The rule's constants were set with --calibration. The worlds and seeds without it were set aside.
Error is the recommended row's over the best row's in hindsight. Width is a share of the value.
"""

from collections import Counter, defaultdict

import numpy as np

from benchmarks.options import Logs, Only, wanted
from benchmarks.scoring import numbers, rmse, score
from benchmarks.tables import percents, table
from estimators import estimate, make_log
from tests.support.forms import Catalogue, Loggers, Slates

# A world, the size of its logs, and whether it meets the assumption of a coarse estimator.
CALIBRATION = [
    (Slates(0), 1000, True),
    (Slates(1, 8, 4), 3000, True),
    (Slates(2, 8, 5, sharpness=2), 2000, True),
    (Slates(3, 5, 4, whole=True, independent=True), 3000, True),
    (Slates(8, 6, 4, independent=True, sharpness=1.2), 5000, True),
    (Slates(9, 7, 4, independent=True), 10_000, True),
    (Slates(10, 8, 5, sharpness=3), 2000, True),
    (Catalogue(0), 1000, True),
    (Catalogue(1, 50, 10, sharpness=0.7), 2000, True),
    (Catalogue(2, within=1, model=True), 2000, True),
    (Loggers(0), 4500, True),
    (Slates(4, above=0.9), 3000, False),
    (Slates(5, 8, 5, above=0.9, sharpness=1.5), 5000, False),
    (Slates(6, 8, 4, beside=1), 10_000, False),
    (Slates(7, whole=True), 3000, False),
    (Catalogue(3, within=0.3), 2000, False),
    (Catalogue(4, within=1), 2000, False),
]
SET_ASIDE = [
    (Slates(200, 7, 3, sharpness=1.5), 2000, True),
    (Slates(201, 10, 5), 5000, True),
    (Slates(202, 10, 5, sharpness=3), 5000, True),
    (Slates(203, 5, 2, sharpness=0.7), 500, True),
    (Slates(204, 6, 4, independent=True), 10_000, True),
    (Slates(205, 6, 5, whole=True, independent=True, sharpness=0.8), 5000, True),
    (Catalogue(200, 500, 20), 2000, True),
    (Catalogue(201, 100, 5, sharpness=2), 500, True),
    (Catalogue(202, 30, 10, sharpness=0.5), 5000, True),
    (Catalogue(203, 300, 10, within=1, model=True), 2000, True),
    (Loggers(200), 9000, True),
    (Loggers(201, (0.5, 0.3, 0.2), (3, 2, 0.5), 8, 2), 3000, True),
    (Slates(206, 7, 3, above=0.5), 5000, False),
    (Slates(207, 7, 3, above=1, sharpness=1.5), 20_000, False),
    (Slates(208, 10, 5, above=1), 5000, False),
    (Slates(209, 10, 5, above=1, sharpness=3), 20_000, False),
    (Slates(210, 9, 4, beside=1, sharpness=2), 20_000, False),
    (Slates(211, 8, 4, whole=True), 5000, False),
    (Catalogue(204, 500, 20, within=0.2), 2000, False),
    (Catalogue(205, 100, 5, within=0.5), 2000, False),
    (Catalogue(206, 300, 10, within=1, sharpness=2), 2000, False),
]


def measure(world, n, logs):
    """The error, the coverage, the width, the best estimator and the usual recommendation."""
    rng, errors, rows = np.random.default_rng([world.seed, n]), defaultdict(list), []
    for _ in range(logs):
        result = estimate(make_log(**world.sample(rng, n)), random_state=0)
        for row in result.estimates:
            errors[row.estimator].append(np.inf if row.value is None else row.value - world.value)
        rows.append(result[result.recommended])
    best = min(errors, key=lambda name: rmse(errors[name]))
    error, covers, width = score([numbers(row) for row in rows], world.value)
    usual = Counter(row.estimator for row in rows).most_common(1)[0][0]
    return error / rmse(errors[best]), covers, width / abs(world.value), best, usual


def main(logs: Logs = 200, only: Only = None, calibration: bool = False):
    row = table("World", "Episodes", "Error", "Covers", "Width", "Best", "Recommended")
    found = defaultdict(list)
    for world, n, assumed in CALIBRATION if calibration else SET_ASIDE:
        if wanted(str(world), only):
            error, covers, width, *names = measure(world, n, logs)
            row(world, f"{n:,}", f"{error:.2f}", *percents([covers, width]), *names)
            found["holds" if assumed else "fails"].append((error, covers))
    row = table("The assumption", "Error: geometric mean", "Worst", "Covers: mean", "Worst")
    for title, figures in found.items():
        errors, covers = np.transpose(figures)
        pooled = f"{np.exp(np.log(errors).mean()):.2f}", f"{errors.max():.2f}"
        row(title, *pooled, *percents([covers.mean(), covers.min()]))
