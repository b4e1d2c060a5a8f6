"""A ratio, a gain and a segment's value are arithmetic on statistics, and need no new inference."""

import numpy as np
import pytest

from estimators import (
    CATALOGUE,
    METHODS,
    Evaluator,
    Mean,
    Runner,
    Settings,
    infer,
    make_log,
    make_policy,
    stack,
)

SNPDIS = CATALOGUE["snpdis"]
# The chance of a click, by device and by action. A click pays 2 on average, or 3 after action 1.
CLICKS, BASKETS = np.array([[0.2, 0.4], [0.3, 0.2]]), np.array([2.0, 3.0])


def shop(rng, n=3000):
    """300 users who recur, each with a taste of their own."""
    user, device, action = rng.integers(300, size=n), *rng.integers(2, size=(2, n))
    click = rng.random(n) < CLICKS[device, action] * rng.uniform(0.5, 1.5, 300)[user]
    revenue = click * BASKETS[action] * rng.uniform(0.5, 1.5, n)
    fields = {"action": action, "pscore": np.full(n, 0.5), "cluster_id": user}
    log = make_log(step_per_trajectory=1, reward=click, **fields)
    return log.with_rewards(log.reward, revenue, log.reward * device), device


def always(log, action, metric=0):
    log = log.with_rewards(log.rewards[metric])
    return Evaluator(
        make_policy(log, evaluation_policy_action=np.full(log.episodes.n, action)), 1.0
    )


def questions(log, device):
    live = always(log, 0)
    clicks, revenue, mobile_clicks = (always(log, 1, metric).value(SNPDIS) for metric in range(3))
    basket = revenue / clicks
    gain = clicks - live.value(SNPDIS)
    on_mobile = mobile_clicks / Mean(log.design, device * 1.0)
    return stack(basket, gain, clicks / live.value(SNPDIS) - 1, on_mobile)


TRUTH = [3, 0.05, 0.2, 0.2]


def test_the_values_are_those_of_a_plain_calculation():
    log, device = shop(np.random.default_rng(0))
    click, revenue, _ = log.rewards
    new, live = click[log.action == 1].mean(), click[log.action == 0].mean()
    on_mobile = (click * device)[log.action == 1].mean() / device.mean()
    expected = [revenue[log.action == 1].mean() / new, new - live, new / live - 1, on_mobile]
    assert [each.value for each in questions(log, device)] == pytest.approx(expected)


@pytest.mark.parametrize("ci", ["bootstrap", "ttest"])
def test_their_intervals_hold_all_at_once(ci):
    rng, method, held = np.random.default_rng(1), Settings(ci=ci, n_bootstrap_samples=1000), 0
    for seed in range(200):
        family = questions(*shop(rng))
        found = infer([family], method, seed, Runner())
        held += all(
            found[s].lower <= true <= found[s].upper for s, true in zip(family, TRUTH, strict=True)
        )
    assert 186 <= held < 200


def test_a_stack_is_wider_than_its_members_alone_and_takes_arithmetic():
    log, device = shop(np.random.default_rng(2))
    family = questions(log, device)
    together = infer([family], Settings(), 0, Runner())
    for member, alone in infer(list(family), Settings(), 0, Runner()).items():
        assert together[member].lower < alone.lower < alone.upper < together[member].upper
    values = stack(*(always(log, action).value(SNPDIS) for action in (0, 1)))
    logger = Mean(log.design, log.reward)
    assert [lift.value for lift in (values - logger) / logger] == pytest.approx(
        [value.value / logger.value - 1 for value in values]
    )


def test_the_three_ways_to_a_standard_error_agree():
    for statistic in questions(*shop(np.random.default_rng(3))):
        delta, *others = (
            infer([statistic], Settings(ci=ci), 0, Runner())[statistic].std_error
            for ci in ("ttest", "jackknife", "bootstrap")
        )
        assert others == pytest.approx([delta] * 2, rel=0.04)


@pytest.mark.parametrize("ci", METHODS)
def test_every_method_bounds_a_gain_between_two_policies(ci):
    log, _ = shop(np.random.default_rng(4))
    gain = always(log, 1).value(SNPDIS) - always(log, 0).value(SNPDIS)
    found = infer([gain], Settings(ci=ci, return_range=(0, 1)), 0, Runner())[gain]
    assert -1 < found.lower < 0.05 < found.upper < 1


def test_a_ratio_with_no_denominator_has_no_value_and_statistics_of_two_logs_do_not_mix():
    (log, _), (other, _) = (shop(np.random.default_rng(seed)) for seed in (0, 1))
    ratio = Mean(log.design, log.reward) / Mean(log.design, 0 * log.reward)
    assert np.isnan(ratio.value)
    assert infer([ratio], Settings(), 0, Runner())[ratio].lower is None
    with pytest.raises(ValueError, match="one log"):
        Mean(log.design, log.reward) - Mean(other.design, other.reward)
