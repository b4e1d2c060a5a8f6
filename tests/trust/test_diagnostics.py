"""The measurements, against plain loops."""

import numpy as np
import pytest
from scipy import stats

from estimators import estimate, lazy, make_log
from estimators.core.tail import pareto_index
from estimators.data import episodes
from tests.support import reference
from tests.support.logs import random_log


@pytest.mark.parametrize("remade", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_measurements_match_plain_loops(seed, remade, monkeypatch):
    monkeypatch.setattr(episodes, "PADDING_CELLS", 0)
    monkeypatch.setattr(episodes, "PANEL_EPISODES", (7, 7))
    monkeypatch.setattr(lazy, "MOST_KEPT", 0 if remade else 1 << 24)
    rng = np.random.default_rng(seed)
    data = random_log(rng, rng.choice([1, 3, 7], 60), zeros=0.1)
    split = reference.split(data)
    table = np.array(
        [[float(reference.weight(e, t, "decision", 0)) for e in split] for t in range(7)]
    )
    sizes = table.sum(axis=1) ** 2 / (table**2).sum(axis=1)
    worst = table[sizes.argmin()]

    found = estimate(make_log(**data), ["sm_sndr"], ci=None).diagnostics

    assert [row.effective_sample_size for row in found.steps] == pytest.approx(sizes)
    assert [row.mean_weight for row in found.steps] == pytest.approx(table.mean(axis=1))
    assert found.worst_step == sizes.argmin()
    assert found.mean_weight_std_error == pytest.approx(stats.sem(worst))
    assert found.mean_ratio == pytest.approx(np.mean([float(s["ratio"]) for e in split for s in e]))
    top = np.argsort(-worst)[:5]
    assert [row.episode for row in found.largest_episodes] == top.tolist()
    assert [row.share for row in found.largest_episodes] == pytest.approx(worst[top] / worst.sum())
    assert found.n_zero_weights == np.count_nonzero(worst == 0)
    relative = worst / worst.mean()
    for bar in found.weight_histogram:
        inside = (relative >= bar.lower * (1 - 1e-9)) & (relative <= bar.upper * (1 + 1e-9))
        assert (bar.episodes, bar.share) == pytest.approx((inside.sum(), relative @ inside / 60))
    assert sum(bar.episodes for bar in found.weight_histogram) == 60 - found.n_zero_weights
    residual = reference.value("sndr", split, 1) - reference.value("dm", split, 1)
    assert found.model_residual == pytest.approx(residual)


@pytest.mark.parametrize("shape", [-0.3, 0.2, 0.5, 1.0])
def test_the_tail_index_finds_the_shape_of_a_pareto_law(shape):
    quantiles = stats.genpareto.ppf((np.arange(100_000) + 0.5) / 100_000, shape)
    assert pareto_index(quantiles, 100_000) == pytest.approx(shape, abs=0.02)


def test_weights_that_tie_or_are_few_have_no_tail_index():
    rng = np.random.default_rng(0)
    products = np.exp(np.log(rng.choice([0.4, 1.6], (5000, 8))).cumsum(axis=1)[:, -1])
    assert pareto_index(np.sort(products), 5000) is None
    assert pareto_index(np.ones(5000), 5000) is None
    assert pareto_index(np.sort(rng.lognormal(size=50)), 50) is None


def test_a_heavy_tail_is_a_reason():
    n = 200_000
    ratios = stats.genpareto.ppf((np.arange(n) + 0.5) / n, 0.75)
    log = make_log(
        step_per_trajectory=1,
        reward=np.arange(n) % 2,
        pscore=np.full(n, 1e-5),
        evaluation_policy_pscore=1e-5 * ratios / ratios.mean(),
    )
    result = estimate(log, ["snpdis"], ci=None)
    assert result.diagnostics.pareto_k == pytest.approx(0.75, abs=0.02)
    assert "heavy_tail" in result["snpdis"].reasons
