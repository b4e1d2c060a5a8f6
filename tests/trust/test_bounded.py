"""The intervals that use `return_range`: empirical likelihood and betting."""

import numpy as np
import pytest
from scipy import optimize, stats

from estimators import estimate, make_log
from estimators.inference.betting import betting_bound
from estimators.inference.likelihood import likelihood_bound
from tests.support.heavy import draw_rates, heavy_value, heavy_weights
from tests.support.worlds import as_json, random_world

METHODS = ["empirical_likelihood", "betting"]


def interval(data, ci, name="sntis", return_range=(0, 1), **settings):
    return estimate(make_log(**data), [name], ci=ci, return_range=return_range, **settings)[name]


def primal_bound(weights, returns, alpha):
    """The definition, by a general solver, in the logarithms x of the chances times n."""
    n = len(weights)
    sums = [
        {"type": "ineq", "fun": lambda x, w=w: 1 - np.exp(x) @ w / n} for w in (weights**0, weights)
    ]
    options = {"method": "SLSQP", "options": {"ftol": 1e-12, "maxiter": 500}}
    best = optimize.minimize(lambda x: -x.sum(), np.full(n, -1.0), constraints=sums, **options)
    floor = best.x.sum() - stats.f.ppf(1 - alpha, 1, n - 1) / 2
    near = {"type": "ineq", "fun": lambda x: x.sum() - floor}
    return optimize.minimize(
        lambda x: np.exp(x) @ (weights * returns) / n, best.x, constraints=[*sums, near], **options
    ).fun


@pytest.mark.parametrize("scale", [0.3, 0.9, 1.1, 4])
@pytest.mark.parametrize("seed", range(4))
def test_the_likelihood_bound_solves_its_definition(seed, scale):
    rng = np.random.default_rng(seed)
    weights = scale * rng.lognormal(-0.5, 1, 15) * (rng.random(15) > 0.2 * (seed % 2))
    returns = rng.random(15) if seed < 2 else 1.0 * (rng.random(15) < 0.6)
    expected = primal_bound(weights, returns, 0.05)
    assert likelihood_bound(weights, returns, 0.05) == pytest.approx(expected, abs=1e-6)


def test_on_the_logging_policy_the_likelihood_bound_is_the_binomial_one():
    returns = np.arange(200) < 30
    bound = likelihood_bound(np.ones(200), 1.0 * returns, 0.05)
    drop = stats.binom.logpmf(30, 200, 0.15) - stats.binom.logpmf(30, 200, bound)
    assert 2 * drop == pytest.approx(stats.f.ppf(0.95, 1, 199))


@pytest.mark.parametrize("n", [2, 5, 30, 200])
@pytest.mark.parametrize("weight", [1, 4, 50])
def test_betting_never_covers_less_than_its_level(n, weight):
    """Exactly: W·G is `weight` or 0, so the bound is a function of a binomial count."""
    counts = np.arange(n + 1)
    bounds = np.array(
        [betting_bound(np.full(n, float(weight)), 1.0 * (np.arange(n) < k), 0.1) for k in counts]
    )
    # The chance of a miss is greatest for a truth just under one of the bounds.
    truths = np.minimum(bounds[1:] * (1 - 1e-9), 1)[:, None]
    misses = (stats.binom.pmf(counts, n, truths / weight) * (bounds > truths)).sum(axis=1)
    assert 0 < misses.max() <= 0.05


def test_both_allow_for_a_weight_that_is_rarely_seen():
    rng, results = np.random.default_rng(0), {ci: [] for ci in [*METHODS, "ttest"]}
    for _ in range(150):
        rates = draw_rates(rng)
        data = heavy_weights(rng, 2336, *rates)
        for ci, found in results.items():
            row = interval(data, ci, "tis")
            found.append((row.lower <= heavy_value(*rates) <= row.upper, row.upper - row.lower))
    likelihood, betting, normal = (np.mean(found, axis=0) for found in results.values())
    assert likelihood[0] >= 0.95
    assert likelihood[1] <= 0.16
    assert betting[0] >= 0.95
    assert normal[0] < 0.6


@pytest.mark.parametrize("ci", METHODS)
def test_they_follow_the_units_and_ignore_the_order_and_the_seed(ci):
    data = heavy_weights(np.random.default_rng(1), 500, 0.4, 0.9)
    order = np.argsort(data["reward"])
    moved = {name: data[name][order] for name in ("reward", "pscore", "evaluation_policy_pscore")}
    moved["reward"] = 10 * moved["reward"] - 3
    first, second = interval(data, ci), interval(data | moved, ci, return_range=(-3, 7))
    assert (second.lower, second.upper) == pytest.approx(
        (10 * first.lower - 3, 10 * first.upper - 3)
    )


@pytest.mark.parametrize("ci", METHODS)
def test_a_log_without_a_reward_still_allows_for_one(ci):
    row = interval(heavy_weights(np.random.default_rng(2), 300, 0, 0) | {"reward": [0] * 300}, ci)
    assert row.lower == 0
    assert 0.005 < row.upper < 0.4


@pytest.mark.parametrize("ci", METHODS)
@pytest.mark.parametrize("alpha", [5e-324, 1e-9, 0.05, 1 - 1e-12])
@pytest.mark.parametrize("pscore", [1e-200, 1e-6, 0.5, 1])
@pytest.mark.parametrize("n", [2, 40])
def test_extreme_input_gives_ordered_ends_within_the_range(ci, alpha, pscore, n):
    rng = np.random.default_rng(3)
    data = {
        "step_per_trajectory": 3,
        "reward": rng.random(3 * n) / 3,
        "pscore": np.where(np.arange(3 * n) % 4, 0.5, pscore),
        "evaluation_policy_pscore": rng.random(3 * n) ** 4,
    }
    row = interval(data, ci, alpha=alpha)
    assert 0 <= row.lower <= row.upper <= 1


@pytest.fixture(scope="module")
def body():
    world = random_world(0, horizon=3, noise=0)
    return {"data": as_json(world.sample(np.random.default_rng(4), 400)), "return_range": [0, 3]}


@pytest.mark.parametrize(
    ("ci", "guarantee"), [("empirical_likelihood", "asymptotic"), ("betting", "finite_sample")]
)
def test_by_default_they_run_on_the_estimators_that_they_suit(http, body, ci, guarantee):
    rows = http.post("/v1/estimates", json=body | {"ci": ci}).json()["estimates"]
    assert [row["estimator"] for row in rows] == ["tis", "sntis"]
    for row in rows:
        assert row["lower"] < random_world(0, horizon=3).value < row["upper"]
        assert row["guarantee"] == guarantee


@pytest.mark.parametrize("ci", METHODS)
@pytest.mark.parametrize("route", ["/v1/estimates", "/v1/estimates/jobs"])
@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"return_range": None}, "is required"),
        ({"return_range": [0, 1]}, "must hold every return, but episode"),
        ({"estimators": ["sntis", "sndr"]}, "does not suit sndr"),
        ({"estimators": ["snpdis"]}, "Ask for sntis"),
    ],
)
def test_what_they_cannot_do_is_refused(http, body, ci, route, change, words):
    reply = http.post(route, json=body | {"ci": ci} | change)
    assert reply.status_code == 422
    assert words in reply.json()["detail"]
