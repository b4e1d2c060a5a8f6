from math import log, sqrt

import numpy as np
import pytest
from scipy import stats

from estimators import CATALOGUE, Evaluator, estimate, make_log
from tests.support import reference
from tests.support.logs import pick_episodes, random_log
from tests.support.worlds import random_world

DATA = random_log(np.random.default_rng(0), [3, 1, 4, 1, 5, 9, 2, 6])
EACH = np.array([reference.value("dr", [episode], 1) for episode in reference.split(DATA)])
S, R = EACH.std(ddof=1), np.ptp(EACH)


@pytest.mark.parametrize(
    ("ci", "half"),
    [
        ("ttest", stats.t.ppf(0.95, 7) * S / sqrt(8)),
        ("hoeffding", R * sqrt(log(20) / 16)),
        ("bernstein", sqrt(2 * S * S * log(40) / 8) + 7 * R * log(40) / 21),
    ],
)
def test_closed_forms_follow_their_formulas(ci, half):
    row = estimate(make_log(**DATA), ["dr"], ci=ci, alpha=0.1)["dr"]
    assert (row.lower, row.upper) == pytest.approx((EACH.mean() - half, EACH.mean() + half))
    assert row.std_error == pytest.approx(S / sqrt(8))
    assert row.guarantee == "asymptotic"


def test_a_finite_sample_guarantee_needs_a_true_range_and_an_unbiased_mean():
    log_ = make_log(**DATA)
    result = estimate(log_, ci="hoeffding", value_range=(-500, 500))
    proven = [row.estimator for row in result.estimates if row.guarantee == "finite_sample"]
    assert proven == ["tis", "pdis", "dr"]
    assert result["dr"].upper - result["dr"].value == pytest.approx(1000 * sqrt(log(40) / 16))
    for wrong in (R / 2, (EACH.min() + 1, 500)):
        row = estimate(log_, ["dr"], ci="hoeffding", value_range=wrong)["dr"]
        assert row.guarantee == "asymptotic"
        assert "value_range_exceeded" in row.reasons
        assert row.upper - row.value >= R * sqrt(log(40) / 16) * (1 - 1e-12)


@pytest.mark.parametrize("name", ["sntis", "snpdis", "sm_sndr"])
def test_the_linearisation_is_the_slope_in_each_episodes_share(panels, name):
    copies, row = 3000, CATALOGUE[name]
    log_ = make_log(**DATA)
    score = Evaluator(log_.target, 0.9).value(row, 1)
    for place in (0, 3, 7):
        episodes = np.append(np.repeat(np.arange(8), copies // 8), log_.episodes.order[place])
        moved = Evaluator(make_log(**pick_episodes(DATA, episodes)).target, 0.9).value(row, 1).value
        slope = (moved - score.value) * (copies + 1)
        assert slope == pytest.approx(score.influence[place], rel=0.01, abs=1e-3)


def test_95_percent_intervals_of_sm_sndr_cover_the_truth():
    world, rng = random_world(1, ending=0.05, gamma=0.95), np.random.default_rng(1)
    covered = {"bootstrap": 0, "ttest": 0}
    for seed in range(500):
        data = world.sample(rng, 200)
        data["state_action_value_prediction"] *= 0.7  # An exact model would make this too easy.
        for ci in covered:
            options = {"ci": ci, "n_bootstrap_samples": 1000, "random_state": seed, "gamma": 0.95}
            row = estimate(make_log(**data), ["sm_sndr"], **options)["sm_sndr"]
            covered[ci] += row.lower <= world.value <= row.upper
    assert all(460 <= count <= 490 for count in covered.values()), covered
