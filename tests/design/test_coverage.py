"""A quick form of `benchmarks accuracy clusters`, with every kind of interval."""

import numpy as np
import pytest

from estimators import METHODS, compare, estimate, make_log
from tests.support.clusters import worlds
from tests.support.contests import split

WORLDS = worlds(1)


@pytest.mark.parametrize("name", ["30 unequal sites", "6 sites", "300 patients, 1 to 8 stays each"])
def test_intervals_hold_and_decisions_are_seldom_false(name):
    case, rng, covered, decided = WORLDS[name], np.random.default_rng(0), 0, 0
    for seed in range(150):
        data = case.sample(rng)
        row = compare(*split({"new": data}), n_bootstrap_samples=400, random_state=seed)["new"]
        covered += row.lower <= case.world.value <= row.upper
        decided += row.decision != "undecided"
    assert covered >= 0.92 * 150
    assert decided <= 0.08 * 150


def downsampled(rng):
    click = rng.random(2000) < 0.05
    click = click[click | (rng.random(2000) < 0.1)]
    same = np.full(len(click), 0.5)
    fields = {"reward": click, "pscore": same, "evaluation_policy_pscore": same}
    return fields | {"step_per_trajectory": 1, "sample_weight": np.where(click, 1, 10)}


def by_site(rng):
    """Each of 25 sites has a click rate of its own, around 0.05."""
    site = np.repeat(np.arange(25), rng.integers(5, 100, 25))
    same = np.full(len(site), 0.5)
    fields = {"reward": rng.random(len(site)) < rng.uniform(0, 0.1, 25)[site], "cluster_id": site}
    return fields | {"step_per_trajectory": 1, "pscore": same, "evaluation_policy_pscore": same}


@pytest.mark.parametrize("sample", [downsampled, by_site])
@pytest.mark.parametrize("ci", METHODS)
def test_every_kind_of_interval_holds(ci, sample):
    rng, options = np.random.default_rng(0), {"return_range": (0, 1), "n_bootstrap_samples": 400}
    rows = [
        estimate(make_log(**sample(rng)), ["sntis"], ci=ci, random_state=seed, **options)["sntis"]
        for seed in range(600 if METHODS[ci].paired else 100)  # The others are slow, and err wide.
    ]
    assert sum(row.lower <= 0.05 <= row.upper for row in rows) >= 0.93 * len(rows)
    assert np.median([row.upper for row in rows]) < 0.45
