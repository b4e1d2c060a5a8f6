"""Any valid log, however odd, gives finite numbers that agree with each other."""

import json
from dataclasses import asdict

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.reports.page import render_report
from estimators import compare
from tests.support.contests import split
from tests.support.logs import GENERAL


@settings(max_examples=120, derandomize=True, deadline=None)
@given(
    seed=st.integers(0, 1000),
    n=st.sampled_from([1, 2, 3, 60, 600]),
    longest=st.sampled_from([1, 2, 9]),
    scale=st.sampled_from([0, 1e-300, 1, 1e99]),
    pscore=st.sampled_from([1e-199, 1e-50, 1e-20, 0.5, 1]),
    zeros=st.sampled_from([0, 0.5, 0.99]),
    estimator=st.sampled_from(list(GENERAL)),
    ci=st.sampled_from(["bootstrap", "bootstrap", "jackknife", "bernstein", None]),
    alpha=st.sampled_from([1e-12, 0.05, 0.05, 0.999]),
    rank_by=st.sampled_from(["value", "quantile", "cvar"]),
)
def test_a_comparison_is_finite_and_consistent(seed, n, longest, scale, pscore, zeros, **options):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest + 1, n)
    size = lengths.sum()
    reward, logged, expected = scale * rng.uniform(-1, 1, (3, size))
    logs = {
        name: {
            "trajectory_length": lengths,
            "reward": reward,
            "pscore": np.full(size, pscore),
            "evaluation_policy_pscore": rng.random(size) * (rng.random(size) >= zeros),
            "logged_action_value_prediction": logged,
            "state_value_prediction": expected,
            "state_marginal_importance_weight": rng.exponential(size=size),
            "state_action_marginal_importance_weight": rng.exponential(size=size),
        }
        for name in "abc"
    }
    truth = {"true_values": {"a": 0, "b": scale, "c": -scale}, "scored_estimators": ["tis"]}
    result = compare(*split(logs), n_bootstrap_samples=40, random_state=seed, **truth, **options)
    document = json.loads(json.dumps(asdict(result), allow_nan=False))
    assert "<h1>" in render_report("comparisons", document, options | {"level": 0.1})
    assert [row.rank for row in result.policies] == sorted(row.rank for row in result.policies)
    for row in result.policies:
        ends = [end for end in (row.difference_lower, row.difference_upper) if end is not None]
        slack = 1e-9 * max([*map(abs, ends), scale])
        assert row.difference_lower is None or row.difference_lower - slack <= row.difference
        assert row.difference_upper is None or row.difference <= row.difference_upper + slack
        assert (row.decision == "undecided") == (row.undecided_because is not None)
        assert row.decision == "undecided" or row.reliability != "unreliable"
