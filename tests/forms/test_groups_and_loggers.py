"""Groups of actions and several loggers, against exact truth and plain loops."""

import numpy as np
import pytest

from estimators import DataError, compare, estimate, make_log
from tests.forms.test_rankings import values
from tests.support.forms import Catalogue, Loggers

LOGGER, TARGET = "behavior_policy_action_dist", "evaluation_policy_action_dist"


@pytest.mark.parametrize(
    ("world", "exact", "biased"),
    [
        (Catalogue(model=True), ["mips", "snmips", "offcem", "snoffcem"], "dm"),
        (Catalogue(within=1, model=True), ["offcem", "snoffcem", "sndr"], "mips"),
    ],
)
def test_each_is_exact_just_where_its_assumption_holds(world, exact, biased):
    found = values(world.everything())
    assert [found[name] for name in exact] == pytest.approx([world.value] * len(exact), 1e-10)
    assert abs(found[biased] - world.value) > 0.01


def test_every_way_to_give_the_groups_is_the_plain_loop():
    world = Catalogue(n_actions=12, n_groups=3, model=True)
    fields = world.sample(np.random.default_rng(0), 300)
    action, reward, q = (fields[x] for x in ("action", "reward", "state_action_value_prediction"))
    alike = world.group == world.group[action, None]
    own, logged = ((fields[name] * alike).sum(axis=1) for name in (TARGET, LOGGER))
    weight, model = own / logged, (fields[TARGET] * q).sum(axis=1).mean()
    residual = reward - q[range(300), action]
    expected = {
        "mips": np.mean(weight * reward),
        "snmips": np.average(reward, weights=weight),
        "offcem": model + np.mean(weight * residual),
        "snoffcem": model + np.average(residual, weights=weight),
    }
    order = np.random.default_rng(1).random((300, 12)).argsort(axis=1)
    listed = {
        name.removesuffix("_action_dist"): {
            "probabilities": np.take_along_axis(fields[name], order, 1)
        }
        for name in (TARGET, LOGGER)
    }
    listed |= {TARGET: None, LOGGER: None, "candidates": order, "action_group": world.group[order]}
    names = np.array(list("abcdefghijkl"))
    for change in (
        {},
        {"action_group": np.array(list("xyz"))[world.group[action]]},
        {"action": names[action], "action_labels": names},
        listed | {"state_action_value_prediction": np.take_along_axis(q, order, 1)},
        {LOGGER: None, "marginal_pscore": logged},
        {"action_group": None, "marginal_pscore": logged, "evaluation_policy_marginal_pscore": own},
    ):
        assert values(fields | change, list(expected)) == pytest.approx(expected)


def test_a_uniform_pscore_stands_for_the_loggers_distribution():
    rng, group = np.random.default_rng(0), np.array([0, 0, 0, 1])
    action, reward = rng.integers(4, size=200), rng.random(200)
    fields = {"step_per_trajectory": 1, "action": action, "reward": reward, "action_group": group}
    fields["evaluation_policy"] = {"action": 1}
    found = values(fields | {"pscore": np.full(200, 0.25)})
    assert found["snmips"] == pytest.approx(reward[action < 3].mean())
    uneven = fields | {"pscore": rng.uniform(0.2, 0.3, 200)}
    assert list(values(uneven)) == ["pdis", "snpdis"]
    with pytest.raises(DataError, match="or else behavior_policy"):
        values(uneven, ["mips"])


def test_groups_that_leave_out_an_action_or_split_one_are_refused():
    world = Catalogue()
    fields = world.sample(np.random.default_rng(0), 300)
    for groups, words in [
        (world.group[fields["action"]], "lacks action"),
        (np.arange(300), "in two groups"),
        (world.group[:150], "needs one for each action from 0 to 199"),
    ]:
        with pytest.raises(DataError, match=words):
            values(fields | {"action_group": groups}, ["mips"])


def test_groups_are_recommended_only_where_they_pay():
    for world, name in ((Catalogue(), "snmips"), (Catalogue(within=1), "snpdis")):
        result = estimate(make_log(**world.sample(np.random.default_rng(0), 10_000)))
        assert result.recommended == name
        assert result["snmips"].lower < world.value < result["snmips"].upper
    assert "contradicted_assumption" in result["snmips"].reasons


def test_a_comparison_turns_to_groups_where_actions_are_too_many():
    for n, name in ((300, "snmips"), (10_000, "snpdis")):
        log = make_log(**Catalogue().sample(np.random.default_rng(0), n))
        result = compare(log, {"new": log.target}, segment=np.arange(n) % 2, random_state=0)
        assert result.estimator == name


@pytest.mark.parametrize("horizon", [1, 3])
def test_balanced_weights_are_exact_and_are_the_mixture_of_whole_histories(horizon):
    world = Loggers(0, (0.5, 0.3, 0.2), (3, 1, 0), 4, horizon)
    assert list(values(world.everything()).values()) == pytest.approx(
        [world.value] * (2 + (horizon > 1))
    )
    fields = world.sample(np.random.default_rng(0), 100)
    each = [fields["logger_pscore"][k].reshape(100, -1).cumprod(axis=1) for k in "012"]
    weights = fields["evaluation_policy_pscore"].reshape(100, -1).cumprod(axis=1)
    weights /= 0.5 * each[0] + 0.3 * each[1] + 0.2 * each[2]
    assert values(fields)["pdis"] == pytest.approx(weights.ravel() @ fields["reward"] / 100)


def test_a_segment_has_its_own_shares():
    fields, chosen = Loggers().sample(np.random.default_rng(0), 900), np.arange(700, 900)
    each = fields["logger_pscore"]
    assert make_log(**fields).select(chosen).pscore == pytest.approx(
        (each["0"] + each["1"])[chosen] / 2
    )


def test_loggers_are_strata():
    rng, logger = np.random.default_rng(0), np.repeat(["old", "new"], [300, 100])
    reward = rng.normal(5.0 * (logger == "new"))
    fields = {"step_per_trajectory": 1, "reward": reward, "logger_id": logger}
    fields |= dict.fromkeys(("pscore", "evaluation_policy_pscore"), np.full(400, 0.5))
    row = estimate(make_log(**fields))["pdis"]
    variance = sum(len(part) * part.var(ddof=1) for part in np.split(reward, [300])) / 400**2
    assert (row.std_error, row.reasons) == (pytest.approx(variance**0.5), [])
    # Users who met both loggers are in no one stratum.
    shared = fields | {"cluster_id": rng.integers(80, size=400)}
    errors = [
        estimate(make_log(**x))["pdis"].std_error for x in (shared, shared | {"logger_id": None})
    ]
    assert errors[0] == errors[1]


def test_a_little_exploration_serves_a_whole_log():
    """40,000 rows from a nearly fixed logger, and 5,000 from a uniform one."""
    world = Loggers(1, sharpness=(50, 0))
    fields = world.sample(np.random.default_rng(0), 45_000)
    own = np.where(fields["logger_id"], *reversed(fields["logger_pscore"].values()))
    apart = fields | {"pscore": own, "logger_id": None, "logger_pscore": None}
    rows = [estimate(make_log(**each))["snpdis"] for each in (fields | {"pscore": own}, apart)]
    assert rows[0].lower < world.value < rows[0].upper
    assert rows[0].upper - rows[0].lower < min(0.05, (rows[1].upper - rows[1].lower) / 2.5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"logger_id": None}, "logger_id: is required"),
        ({"logger_id": ["0"] * 179 + ["2"]}, "has two loggers"),
        ({"logger_pscore": {"0": np.ones(180)}}, "lacks the logger '1'"),
        (
            {"logger_pscore": {0: np.ones(180), 1: np.zeros(180)}},
            r"\[160\]: gives the logger '1' no",
        ),
        ({"logger_pscore": {0: np.ones(180), 1: np.ones(3)}}, "logger_pscore.1: has 3 rows"),
        ({"pscore": np.full(180, 0.123)}, "but pscore says 0.123"),
    ],
)
def test_a_fault_in_the_loggers_is_named(change, words):
    with pytest.raises(DataError, match=words):
        make_log(**Loggers(horizon=2).sample(np.random.default_rng(0), 90) | change)


def test_loggers_that_met_unlike_rewards_are_not_mixed_in_silence():
    fields = Loggers().sample(np.random.default_rng(0), 9000)
    assert estimate(make_log(**fields))["snpdis"].reasons == []
    fields["reward"] = fields["reward"] + 0.3 * fields["logger_id"]
    assert "unlike_loggers" in estimate(make_log(**fields))["snpdis"].reasons
