"""The error of the recommended estimate, and the coverage of its interval, on worlds of rankings,
groups and loggers: python -m benchmarks.forms.accuracy [--calibration] [--logs N]

The rule's constants were set with --calibration. The worlds and seeds without it were set aside.
"""

import argparse
from collections import Counter

import numpy as np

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


def measure(logs, truth):
    """`logs` yields the fields of each."""
    errors, picks, verdicts, own, covered, widths = {}, Counter(), Counter(), [], [], []
    for fields in logs:
        result = estimate(make_log(**fields), random_state=0)
        for row in result.estimates:
            errors.setdefault(row.estimator, []).append(
                np.inf if row.value is None else row.value - truth
            )
        row = result[result.recommended]
        lower, upper = (-np.inf if row.lower is None else row.lower), row.upper or np.inf
        picks[row.estimator] += 1
        verdicts[row.reliability] += 1
        own.append(row.value - truth)
        covered.append(lower <= truth <= upper)
        widths.append(upper - lower)
    rmse = {name: np.sqrt(np.mean(np.square(each))) for name, each in errors.items()}
    best = min(rmse, key=rmse.get)
    return {
        "ratio": float(np.sqrt(np.mean(np.square(own))) / rmse[best]),
        "covers": float(np.mean(covered)),
        "width": float(np.median(widths) / abs(truth)),
        "best": best,
        "picks": dict(picks.most_common(3)),
        "verdicts": dict(verdicts),
    }


def show(name, found):
    figures = f"error {found['ratio']:.2f} x {found['best']}, covers {found['covers']:.1%}"
    print(f"{name}\n    {figures}, width {found['width']:.0%}", found["picks"], found["verdicts"])


def summarise(title, rows):
    ratios, covers = ([row[key] for row in rows] for key in ("ratio", "covers"))
    print(
        f"{title}: error {np.exp(np.mean(np.log(ratios))):.2f} (worst {max(ratios):.2f}),"
        f" covers {np.mean(covers):.1%} (worst {min(covers):.1%})"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calibration", action="store_true")
    parser.add_argument("--logs", type=int, default=200)
    options = parser.parse_args()
    found = {True: [], False: []}
    for world, n, holds in CALIBRATION if options.calibration else SET_ASIDE:
        rng = np.random.default_rng([world.seed, n])
        found[holds].append(
            measure((world.sample(rng, n) for _ in range(options.logs)), world.value)
        )
        show(f"{world}, n = {n:,}", found[holds][-1])
    summarise("The assumption holds", found[True])
    summarise("The assumption fails", found[False])


if __name__ == "__main__":
    main()
