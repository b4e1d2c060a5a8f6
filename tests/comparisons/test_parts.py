"""The pieces of a comparison, against plain loops and known answers."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from estimators.analyses.compare.accuracy import Truth, score_estimator, top_k
from estimators.analyses.compare.ranking import probability_best, ranks
from estimators.inference.simultaneous import simultaneous_tail

NAN = np.nan


def test_independent_policies_get_sidaks_level_and_alike_ones_a_single_policys():
    draws = np.random.default_rng(0).exponential(size=(3, 100_000))
    assert simultaneous_tail(draws, 0.3) == pytest.approx((1 - 0.7 ** (1 / 3)) / 2, rel=0.02)
    alike = draws[:1] ** [[1], [2], [3]]
    assert simultaneous_tail(alike, 0.3) == pytest.approx(0.15, rel=0.001)


def test_constant_and_undefined_rows_cost_nothing():
    draws = np.random.default_rng(0).standard_normal((3, 10_000))
    draws[1], draws[2] = 0, NAN
    assert simultaneous_tail(draws, 0.05) == pytest.approx(0.025, rel=0.01)


def test_too_few_resamples_fall_back_on_bonferroni():
    draws = np.random.default_rng(0).standard_normal((50, 100))
    assert simultaneous_tail(draws, 0.05) == 0.05 / 100


def test_ties_share_a_rank_and_undefined_values_come_last():
    assert ranks(np.array([1, NAN, 3, 3, NAN, -2])).tolist() == [3, 5, 1, 1, 5, 4]


def test_a_lead_is_split_among_ties_and_never_held_by_an_undefined_value():
    draws = np.array([[1, 5, NAN, NAN], [1, 2, 0, NAN], [0, NAN, NAN, NAN]])
    assert probability_best(draws, 0).tolist() == pytest.approx([0.5, 0.5, 0])
    assert np.isnan(probability_best(draws[:, 3:], 0)).all()


def test_scores_by_hand():
    truth = Truth(np.array([4.0, 3, 2, 1]), behavior_value=2, safety_threshold=2)
    estimates = np.array([3.0, 5, 1, 2])
    score = score_estimator("e", estimates, truth)
    assert (score.mean_squared_error, score.regret) == (7 / 4, 1)
    assert score.rank_correlation == pytest.approx(0.6)
    assert (score.type_i_error_rate, score.type_ii_error_rate) == (1 / 3, 1)
    first, second, third, _ = top_k("e", estimates, truth)
    assert (first.std, first.sharpe_ratio) == (None, None)
    assert second.sharpe_ratio == pytest.approx(2 / np.sqrt(0.5))
    assert (third.worst, third.safety_violation_rate) == (1, 1 / 3)


def test_an_undefined_estimate_ranks_last_and_leaves_no_squared_error():
    score = score_estimator("e", np.array([NAN, 1, 0]), Truth(np.array([3.0, 2, 1]), 0, 0))
    assert (score.mean_squared_error, score.n_undefined, score.regret) == (None, 1, 1)
    assert (score.type_i_error_rate, score.type_ii_error_rate) == (1 / 3, None)


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-3, 3), st.integers(-3, 3)), min_size=1, max_size=8))
def test_scores_match_a_plain_loop_at_any_level(pairs):
    estimates, values = np.array(pairs, dtype=float).T + 1e9
    truth = Truth(values, 1e9 + 1, 1e9)
    order = sorted(range(len(pairs)), key=lambda index: -estimates[index])
    for row in top_k("e", estimates, truth):
        top = values[order[: row.k]]
        assert (row.best, row.worst, row.regret) == (max(top), min(top), max(values) - max(top))
        assert row.mean == pytest.approx(top.mean(), abs=1e-6)
        assert row.safety_violation_rate == np.mean(top < 1e9)
        if len(set(top)) > 1:
            assert row.sharpe_ratio == pytest.approx(max(max(top) - 1e9 - 1, 0) / top.std(ddof=1))
        else:
            assert row.sharpe_ratio is None
    correlation = score_estimator("e", estimates, truth).rank_correlation
    if min(len(set(estimates)), len(set(values))) > 1:
        assert correlation == pytest.approx(stats.spearmanr(estimates, values).statistic)
    else:
        assert correlation is None
