from typing import get_args

import numpy as np
import pytest
from scipy import stats

from estimators import FitOptions, Kernel, estimate, make_log
from estimators.data.kernels import log_kernel


@pytest.mark.parametrize("kernel", get_args(Kernel))
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_each_kernel_integrates_to_one(kernel, dimensions):
    widths = np.array([0.3, 2.0, 0.7][:dimensions])
    reach = 8 if kernel == "gaussian" else 1
    # Gauss–Legendre on each side of 0, where the triangular kernel has a corner.
    nodes, weights = np.polynomial.legendre.leggauss(20)
    nodes, weights = np.append(nodes - 1, nodes + 1) * reach / 2, np.tile(weights, 2) * reach / 2
    cells = np.indices([40] * dimensions).reshape(dimensions, -1).T
    density = np.exp(log_kernel(kernel, nodes[cells] * widths, widths))
    assert density @ (weights[cells] * widths).prod(axis=1) == pytest.approx(1, abs=1e-9)
    outside = np.exp(log_kernel(kernel, 1.01 * reach * widths[None], widths))
    assert outside[0] < 1e-12


def doses(n, seed=0):
    """One step with a two-dimensional dose; the reward peaks at (0.5, 50), where it is 1."""
    rng = np.random.default_rng(seed)
    action = rng.normal(0, [1, 100], (n, 2))
    reward = np.exp(-0.5 * ((action / [1, 100] - 0.5) ** 2).sum(axis=1)) + rng.normal(0, 0.3, n)
    pscore = stats.norm.pdf(action, 0, [1, 100])
    return {"action": action, "reward": reward, "pscore": pscore, "step_per_trajectory": 1}


def test_a_stochastic_target_is_a_density_ratio():
    data = doses(50_000)
    target = stats.norm.pdf(data["action"], [0.5, 50], [0.5, 50])
    log = make_log(**data, action_type="continuous", evaluation_policy_pscore=target)
    for row in estimate(log, ci="ttest", alpha=0.01).estimates:
        assert row.lower < 1 / 1.25 < row.upper < row.lower + 0.05


def deterministic(data):
    choice = np.tile([0.5, 50], (len(data["reward"]), 1))
    return make_log(**data, action_type="continuous", evaluation_policy_action=choice)


def test_each_dimension_has_its_own_bandwidth():
    row = estimate(deterministic(doses(50_000)), ["pdis"], bandwidth=[0.5, 50], ci="ttest")["pdis"]
    assert row.lower < 1 / 1.25 < row.upper


def test_auto_bandwidth_scales_with_the_actions_and_shrinks_with_the_data():
    small, large = (estimate(deterministic(doses(n)), ["snpdis"], ci=None) for n in (500, 200_000))
    assert large.bandwidth[1] / large.bandwidth[0] == pytest.approx(100, rel=0.02)
    assert large.bandwidth[0] < small.bandwidth[0]
    assert large["snpdis"].value == pytest.approx(1, abs=0.05)
    assert sum(row.chosen for row in large.spectrum) == 1


def test_auto_bandwidth_does_not_blur_a_long_episodes_target_into_the_logger():
    result = estimate(deterministic(doses(20_000) | {"step_per_trajectory": 40}), ci=None)
    assert result.bandwidth[0] < 0.4


def test_auto_bandwidth_can_follow_a_fitted_logging_policy():
    data = doses(4000) | {"pscore": None, "state_features": np.arange(4000) % 7}
    result = estimate(deterministic(data), ["snpdis"], fit=FitOptions(pscore=True), ci=None)
    assert result["snpdis"].value == pytest.approx(1, abs=0.2)


@pytest.mark.parametrize("spread", [1, 0.02])
def test_auto_bandwidth_keeps_the_bias_of_a_curved_reward_small(spread):
    rng = np.random.default_rng(0)
    context, gap = rng.normal(size=(2, 5000))
    log = make_log(
        step_per_trajectory=1,
        action_type="continuous",
        action=context + spread * gap,
        evaluation_policy_action=context,
        pscore=stats.norm.pdf(gap) / spread,
        reward=rng.normal(-(gap**2), 0.3),
    )
    assert estimate(log, ["snpdis"], ci=None)["snpdis"].value == pytest.approx(0, abs=0.06)
