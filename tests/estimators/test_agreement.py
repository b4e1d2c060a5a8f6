"""One quantity at one seed has one interval and one verdict, in every analysis that reports it."""

import numpy as np
import pytest

from tests.support.analyses import bodies
from tests.support.worlds import random_world

NAMES = "lower", "upper", "reliability", "reasons"


def sample(n, horizon, design):
    """Skewed rewards and uneven weights, and a first state that is not visited again."""
    rng = np.random.default_rng(n)
    world = random_world(n, horizon=horizon, distance=0.8 / horizon, ending=0.1 * (horizon > 1))
    data = world.sample(rng, n, exact=False)
    episode = np.repeat(np.arange(n), data["trajectory_length"])
    data["reward"] = 1 - np.exp(2 * data["reward"])
    data["state"] = np.where(np.diff(episode, prepend=-1), 0, 1 + data["state"])
    if "clusters" in design:
        data["cluster_id"] = rng.integers(n // 3, size=n)[episode]
    if "weights" in design:
        data["sample_weight"] = rng.uniform(1, 3, n)[episode]
    return data


@pytest.fixture(
    params=[
        (n, h, d)
        for n in (30, 300, 2400)
        for h in (1, 3)
        for d in ("plain", "clusters and weights")
    ],
    ids=str,
)
def ask(request, http):
    requests = bodies(sample(*request.param))

    def post(route, **settings):
        reply = http.post(f"/v1/{route}", json=requests[route] | settings)
        assert reply.status_code == 200, reply.text
        return reply.json()

    post.one_step = request.param[1] == 1
    return post


def seen(row, prefix="", value="value", verdict=""):
    ends = [row[prefix + name] for name in NAMES[:2]]
    return [row[value], *ends], [row[verdict + name] for name in NAMES[2:]]


def assert_same(first, *others):
    for numbers, verdict in others:
        np.testing.assert_allclose(np.array(numbers, float), np.array(first[0], float), rtol=1e-9)
        assert verdict == first[1]


def test_the_weighted_mean(ask):
    (estimated,) = ask("estimates", estimators=["sntis"])["estimates"]
    (compared,) = ask("comparisons", estimator="sntis")["policies"]
    (spread,) = ask("distributions", estimators=["cdf_sntis"])["distributions"]
    assert_same(seen(estimated), seen(compared), seen(spread, "mean_", "mean"))
    if ask.one_step:
        assert seen(ask("expectations")["weighted"])[0] == pytest.approx(seen(estimated)[0])


@pytest.mark.parametrize("method", [{}, {"ci": "score"}], ids=["default", "score"])
def test_the_value_of_the_first_state(ask, method):
    ordinary, weighted = ask("estimates", estimators=["tis", "sntis"], **method)["estimates"]
    (compared,) = ask("comparisons", estimator="sntis", **method)["policies"]
    state = ask("state-values", **method)["states"][0]
    assert_same(seen(weighted), seen(compared), seen(state, "weighted_", "weighted"))
    assert seen(state, "ordinary_", "ordinary")[0] == pytest.approx(seen(ordinary)[0])


@pytest.mark.parametrize("estimator", ["sm_sndr", "dm", "clipped_is"])
def test_a_value_that_may_be_biased(ask, estimator):
    (estimated,) = ask("estimates", estimators=[estimator])["estimates"]
    assert_same(seen(estimated), seen(ask("comparisons", estimator=estimator)["policies"][0]))


@pytest.mark.parametrize("risk", ["cvar", "quantile"])
def test_a_tail_whichever_other_levels_and_estimators_are_asked_for(ask, risk):
    spread = {row["estimator"]: row for row in ask("distributions")["distributions"]}["cdf_sntis"]
    (tail,) = (row for row in spread["risk"] if row["level"] == 0.1)
    (compared,) = ask("comparisons", rank_by=risk, level=0.1)["policies"]
    assert_same(seen(tail, f"{risk}_", risk), seen(compared, "risk_", "risk", "risk_"))
