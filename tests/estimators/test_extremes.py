"""Whatever passes the checks gives finite numbers or None, and no floating-point warning."""

import json
from dataclasses import asdict

import numpy as np
import pytest

from estimators import estimate, make_log
from tests.support.logs import GENERAL, random_log

SIZES = [0, 1e-300, 1e-100, 1e-5, 1, 1e5, 1e100]


def extreme_log(rng):
    lengths = rng.integers(
        1, rng.choice([2, 4, 12]), rng.choice([1, 2, 3, 9, 600], p=[0.1, 0.2, 0.2, 0.4, 0.1])
    )
    data = random_log(rng, lengths, zeros=rng.choice([0, 0.5]))
    for name, values in data.items():
        if rng.random() < 0.5 and name not in ("trajectory_length", "action"):
            sizes = rng.choice(rng.choice(SIZES, 2), values.shape)
            if name == "pscore":
                data[name] = np.clip(sizes, 1e-200, 1)
            elif name != "evaluation_policy_action_dist":
                data[name] = np.sign(values) * sizes
    return data


@pytest.mark.parametrize("seed", range(60))
def test_extreme_numbers(seed):
    rng = np.random.default_rng(seed)
    result = estimate(
        make_log(**extreme_log(rng)),
        list(GENERAL),
        gamma=[1, 0.5, 1e-300][seed % 3],
        n_step_pdis=[0, 1, 3, "auto"][seed % 4],
        threshold=["auto", 0, 1, 1e-300, 0.5][seed % 5],
        ci=rng.choice(["bootstrap", "bootstrap", "ttest", "hoeffding", "bernstein"]),
        alpha=rng.choice([0.05, 1e-12, 0.999]),
        n_bootstrap_samples=int(rng.choice([2, 50])),
        random_state=seed,
    )
    json.dumps(asdict(result), allow_nan=False)
    for row in result.estimates:
        assert row.lower is None or row.lower <= row.upper
        assert row.reasons or None not in (row.value, row.lower)
