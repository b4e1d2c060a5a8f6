"""P(treated), sent as `pscore`. Near a half, its weights still average about 1."""

import numpy as np
import pytest
from scipy.special import expit

from estimators import compare, estimate, estimate_distributions, make_log
from estimators.analyses.compare import summing
from estimators.diagnostics.calibration import misread_pscore_z

CODE = "pscore_of_one_action"


def study(seed, n=2000, site_size=1, offset=0.0):
    rng, site = np.random.default_rng(seed), np.arange(n) // site_size
    frailty = rng.normal(size=n)[site]
    treated = expit(offset + 0.4 * frailty)
    action = 1 * (rng.random(n)[site] < treated)
    fields = {"step_per_trajectory": 1, "action": action, "reward": frailty + action}
    return fields | {"cluster_id": site}, treated, np.where(action, treated, 1 - treated)


@pytest.mark.parametrize("by_sums", [False, True])
def test_it_is_named_by_each_analysis_of_a_value(by_sums, monkeypatch):
    monkeypatch.setattr(summing, "LEAST_EPISODES", 0 if by_sums else 10**9)
    fields, treated, right = study(0, 8000)
    target = {"evaluation_policy_action": 0 * fields["action"]}
    for pscore in (treated, 1 - treated, right):
        log = make_log(**fields, **target, pscore=pscore)
        rows = (
            estimate(log, ["snpdis"])["snpdis"],
            compare(log, {"never": target}, estimator="snpdis", random_state=0)["never"],
            estimate_distributions(log, ci=None)["cdf_sntis"],
        )
        assert [CODE in row.reasons for row in rows] == [pscore is not right] * 3


@pytest.mark.parametrize("site_size", [1, 50])
@pytest.mark.parametrize("offset", [0, 0.2, -3])
def test_a_true_pscore_passes(site_size, offset):
    for seed in range(100):
        fields, _, right = study(seed, 1000, site_size, offset)
        assert misread_pscore_z(make_log(**fields, pscore=right)) < 4.5


def test_any_two_ids_are_two_actions():
    fields, treated, _ = study(0)
    fields["action"] = 2 * fields["action"] - 1
    assert misread_pscore_z(make_log(**fields, pscore=treated)) > 4.5


@pytest.mark.parametrize("seed", range(5))
def test_sample_weights_neither_hide_it_nor_fake_it(seed):
    fields, treated, right = study(seed, 8000)
    # Three in four of the untreated were dropped.
    kept = (fields["action"] == 1) | (np.arange(8000) % 4 == 0)
    fields = {name: x[kept] if np.ndim(x) else x for name, x in fields.items()}
    fields["sample_weight"] = np.where(fields["action"], 1, 4)
    found = [misread_pscore_z(make_log(**fields, pscore=x[kept])) for x in (right, treated)]
    assert found[0] < 4.5 < found[1]
