"""Plain importance sampling, in the library and over HTTP."""

import numpy as np
import pytest

from app.analyses.expectations import ExpectationsRequest
from estimators import expectation, make_draws
from tests.support.rows import alike
from tests.support.textbook import two_bumps
from tests.support.worlds import as_json

DATA = ExpectationsRequest.model_json_schema()["examples"][0]["data"]
QUANTITIES = ("ordinary", "weighted", "normalizing_constant")


def post(http, data, **settings):
    body = {"data": as_json(data), "random_state": 0, "n_bootstrap_samples": 2000, **settings}
    return http.post("/v1/expectations", json=body)


def test_the_example_by_hand(http):
    result = post(http, DATA).json()
    assert [result[name]["value"] for name in QUANTITIES] == pytest.approx([20, 2, 10])
    assert result["log_normalizing_constant"]["value"] == pytest.approx(np.log(10))
    assert result["effective_sample_size"] == pytest.approx(400 / 60)
    assert result["reliability"] == "unreliable"
    assert post(http, DATA).json() == result
    assert post(http, DATA, ci=None).json()["weighted"]["lower"] is None


@pytest.mark.parametrize("ci", ["bootstrap", "ttest", "jackknife", "hoeffding", "bernstein"])
def test_each_interval_follows_the_scale_of_the_densities(http, ci):
    x, densities = two_bumps(np.random.default_rng(0), 2000)
    plain = post(http, densities | {"value": x}, ci=ci).json()
    densities["target_density"] *= 1000
    scaled = post(http, densities | {"value": x}, ci=ci).json()
    for name, factor in zip(QUANTITIES, (1000, 1, 1000), strict=True):
        row = plain[name]
        assert row["reliability"] == "ok"
        assert 3 * row["std_error"] < row["upper"] - row["lower"] < 20 * row["std_error"]
        assert scaled[name]["upper"] == pytest.approx(factor * row["upper"])


def test_t_intervals_match_their_formulas():
    x, densities = two_bumps(np.random.default_rng(1), 10_000)
    result = expectation(make_draws(x, **densities), ci="ttest")
    w = densities["target_density"] * 12
    mean = w @ x / w.sum()
    for name, terms in zip(QUANTITIES, (w * x, mean + w * (x - mean) / w.mean(), w), strict=True):
        row = getattr(result, name)
        assert (row.value, row.std_error) == pytest.approx((terms.mean(), terms.std(ddof=1) / 100))


@pytest.mark.parametrize("shift", [-5000, -300, 705, 5000])
def test_the_scale_of_a_density_moves_only_what_it_should(shift):
    x, densities = two_bumps(np.random.default_rng(2), 500)
    logs = {f"log_{name}": np.log(values) for name, values in densities.items()}
    logs["log_target_density"] += shift
    plain, far = (
        expectation(make_draws(x, **given), random_state=0, n_bootstrap_samples=1000)
        for given in (densities, logs)
    )
    assert alike(vars(far.weighted), vars(plain.weighted), rel=1e-6)
    constant = plain.normalizing_constant
    assert far.log_normalizing_constant.lower == pytest.approx(np.log(constant.lower) + shift)
    if abs(shift) < 5000:
        assert far.ordinary.value / np.exp(shift) == pytest.approx(plain.ordinary.value)
    else:
        for row in (far.ordinary, far.normalizing_constant):
            assert (row.value, row.lower, row.reasons[0]) == (None, None, "out_of_range")


def test_a_rare_event_is_reliable_in_the_ordinary_form_alone():
    z = np.random.default_rng(0).normal(6, 1, 20_000)
    draws = make_draws(
        z > 6, log_target_density=-(z**2) / 2, log_proposal_density=-((z - 6) ** 2) / 2
    )
    result = expectation(draws, ci="ttest")
    assert result.ordinary.value == pytest.approx(
        np.mean((z > 6) * np.exp(18 - 6 * z)), rel=1e-9, abs=0
    )
    assert result.ordinary.std_error < 0.02 * result.ordinary.value
    assert (result.ordinary.reliability, result.weighted.reliability) == ("ok", "unreliable")


def test_a_proposal_with_thin_tails_is_flagged():
    z = np.random.default_rng(0).standard_normal(20_000)
    draws = make_draws(z**2, log_target_density=-(z**2) / 50, log_proposal_density=-(z**2) / 2)
    assert expectation(draws, ci=None).reliability != "ok"


def test_a_target_density_of_zero_is_a_weight_of_zero(http):
    result = post(http, DATA | {"target_density": [0, 0, 0, 1] * 2}).json()
    assert [result[name]["value"] for name in QUANTITIES] == pytest.approx([3, 3, 1])
    draws = make_draws([5, 7], log_target_density=[-np.inf, 0], proposal_density=[1, 1])
    assert expectation(draws).weighted.value == 7
    result = post(http, DATA | {"target_density": [0] * 8}).json()
    assert [result[name]["value"] for name in QUANTITIES] == [0, None, 0]
    assert all("no_overlap" in result[name]["reasons"] for name in QUANTITIES)


def test_one_draw_has_values_and_no_interval(http):
    result = post(http, {name: values[3:4] for name, values in DATA.items()}).json()
    assert (result["weighted"]["value"], result["weighted"]["lower"]) == (3, None)
    assert "too_few_episodes" in result["reasons"]


def test_an_event_never_drawn_is_not_a_confident_zero():
    x, densities = two_bumps(np.random.default_rng(0), 1000)
    result = expectation(make_draws(x > 9, **densities), ci="ttest")
    assert "no_variation" in result.ordinary.reasons
    assert "no_variation" in result.weighted.reasons


def test_stored_columns_and_the_request_winning_over_them(http):
    text = "f,log_target_density,proposal_density,p\n1,0,0.5,3\n3,0,0.5,1\n"
    stored = http.post("/v1/datasets", content=text, headers={"content-type": "text/csv"}).json()
    for data, mean in (({"value": "f"}, 2), ({"value": "f", "target_density": "p"}, 1.5)):
        result = post(http, data, dataset_id=stored["id"]).json()
        assert result["weighted"]["value"] == pytest.approx(mean)


@pytest.mark.parametrize(
    ("change", "field", "words"),
    [
        ({"proposal_density": [1, 1, 0] + [1] * 5}, "proposal_density", "(row 2): gives a density"),
        ({"target_density": [-1.5] * 8}, "target_density", "log_target_density"),
        ({"log_target_density": [0] * 8}, "log_target_density", "keep one"),
        ({"proposal_density": None}, "proposal_density", "required"),
        ({"value": None}, "value", "required"),
        ({"value": [1, 2]}, "target_density", "has 8 rows"),
        ({"value": [[1, 2]] * 8}, "value", "one value a row"),
    ],
)
def test_unfit_draws_are_told_what_is_needed(http, change, field, words):
    reply = post(http, DATA | change)
    assert (reply.status_code, reply.json()["field"]) == (422, field)
    assert words in reply.json()["detail"]


@pytest.mark.parametrize("seed", range(60))
def test_extreme_draws_give_finite_numbers_or_a_reason(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(1, 200)
    draws = make_draws(
        rng.integers(-1, 2, n) * rng.choice([0, 1e-300, 1, 1e100]),
        log_target_density=rng.uniform(-1, 1, n) * rng.choice([0, 1, 800, 1e100]),
        proposal_density=rng.choice([1e-320, 1, 1e100], n),
    )
    result = expectation(
        draws, ci=["bootstrap", "ttest"][seed % 2], n_bootstrap_samples=50, random_state=0
    )
    for name in (*QUANTITIES, "log_normalizing_constant"):
        row = getattr(result, name)
        assert np.isfinite([x for x in vars(row).values() if isinstance(x, float)]).all()
        assert row.value is not None or row.reliability == "unreliable"


def test_a_proposal_half_as_wide_as_the_target_is_seldom_wrong_and_ok():
    fooled = []
    for seed in range(100):
        z = np.random.default_rng(seed).normal(0, 0.5, 5000)
        densities = {"log_target_density": -(z**2) / 2, "log_proposal_density": -2 * z**2}
        result = expectation(make_draws(z**2, **densities), ci="ttest")
        truths = [(result.weighted, 1), (result.ordinary, 2), (result.normalizing_constant, 2)]
        fooled.append([r.reliability == "ok" and not r.lower < t < r.upper for r, t in truths])
    assert np.sum(fooled, axis=0).max() <= 7
