"""Rankings against sums over every list, and against plain loops."""

import numpy as np
import pytest

from estimators import DataError, compare, estimate, estimate_distributions, make_log, make_policy
from estimators.data.choosing import Softmax
from tests.support.forms import Slates, by_slot, chances, in_turn

RULES = [{}, {"temperature": 1}, {"temperature": 0.05}, {"epsilon": 0.3}, {"top_k": 3}]


def ragged(seed=0, n=25):
    """Lists of unequal length, from unequal offers, with tied scores."""
    rng = np.random.default_rng(seed)
    offers = [rng.permutation(50)[: rng.integers(2, 6)] for _ in range(n)]
    shown = [rng.permutation(offer)[: rng.integers(1, 5)] for offer in offers]
    scores = [rng.normal(size=len(offer)).round() for offer in offers]
    fields = {
        "trajectory_length": list(map(len, shown)),
        "action": np.concatenate(shown),
        "reward": rng.random(sum(map(len, shown))),
        "candidates": offers,
        "behavior_policy": {"uniform": True},
    }
    return fields, shown, scores


def values(fields, names=None, **options):
    return {
        row.estimator: row.value for row in estimate(make_log(**fields), names, **options).estimates
    }


@pytest.mark.parametrize("rule", RULES)
def test_chances_in_turn_and_by_slot_are_the_sums_over_all_lists(rule):
    fields, shown, scores = ragged()
    log = make_log(**fields, evaluation_policy={"scores": scores, **rule})
    offers = [
        dict(zip(*pair, strict=True)) for pair in zip(fields["candidates"], scores, strict=True)
    ]
    for ours, plain in ((log.target.prob, in_turn), (log.target.slot_prob, by_slot)):
        expected = [plain(*pair, **rule) for pair in zip(offers, shown, strict=True)]
        np.testing.assert_allclose(ours, np.concatenate(expected), 1e-10, 1e-15)
    row, action, chance = log.target.choices(log.episodes.ends)
    for at, (offer, items) in enumerate(zip(offers, shown, strict=True)):
        left = chances({a: s for a, s in offer.items() if a not in items[:-1]}, **rule)
        found = dict(zip(action[row == at], chance[row == at], strict=True))
        assert found == pytest.approx({a: p for a, p in left.items() if p})


@pytest.mark.parametrize("temperature", [3, 0.3, 0.02, 1e-12])
@pytest.mark.parametrize(("width", "slots"), [(20, 5), (12, 12), (300, 10)])
def test_quick_marginals_agree_with_exact_ones(temperature, width, slots):
    rng = np.random.default_rng(1)
    scores = rng.normal(size=(20, width))
    shown = np.argsort(-scores / temperature - rng.gumbel(size=scores.shape))[:, :slots]
    quick, exact = (Softmax(temperature).by_slot(scores, shown, each) for each in (False, True))
    np.testing.assert_allclose(quick, exact, 2e-3)


@pytest.mark.parametrize(
    ("world", "exact", "biased"),
    [
        (Slates(), "sntis tis pdis iips sniips", "pseudo_inverse"),
        (Slates(above=0.8), "sntis pdis snpdis", "iips sniips"),
        (Slates(beside=0.8), "sntis tis", "pdis iips"),
        (Slates(independent=True), "iips sniips pseudo_inverse snpi", ""),
        (Slates(whole=True, independent=True), "pseudo_inverse snpi tis", "iips"),
    ],
)
def test_each_is_exact_just_where_its_assumption_holds(world, exact, biased):
    found = values(world.everything(), f"{exact} {biased}".split())
    assert [found[name] for name in exact.split()] == pytest.approx(
        [world.value] * len(exact.split()), 1e-10
    )
    assert all(abs(found[name] - world.value) > 0.005 for name in biased.split())


def test_the_estimators_are_their_plain_loops():
    fields, shown, _ = ragged(2, 60)
    rng, size = np.random.default_rng(3), len(fields["reward"])
    own, logged = rng.uniform(0.01, 0.6, size), rng.uniform(0.2, 0.5, size)
    ends = np.cumsum(fields["trajectory_length"])[:-1]
    pairs = list(zip(np.split(own / logged, ends), np.split(fields["reward"], ends), strict=True))
    returns = np.array([r @ 0.9 ** np.arange(len(r)) for _, r in pairs])
    signed = np.array([m.sum() - len(m) + 1 for m, _ in pairs])
    assert signed.min() < 0
    by_step = [
        0.9**t * sum(m[t] * r[t] for m, r in pairs if t < len(m))
        for t in range(max(map(len, shown)))
    ]
    totals = [sum(m[min(t, len(m) - 1)] for m, _ in pairs) for t in range(len(by_step))]
    expected = {
        "iips": sum(by_step) / 60,
        "sniips": sum(np.divide(by_step, totals)),
        "pseudo_inverse": signed @ returns / 60,
        "snpi": signed @ returns / signed.sum(),
    }
    fields |= {"marginal_pscore": logged, "evaluation_policy_marginal_pscore": own}
    alone = fields | dict.fromkeys(("behavior_policy", "candidates", "action"))
    assert values(alone, gamma=0.9) == pytest.approx(expected)
    both = fields | {"evaluation_policy_pscore": own}
    assert values(both, list(expected), gamma=0.9) == pytest.approx(expected)


def test_marginals_alone_are_never_taken_for_whole_lists():
    fields = Slates(independent=True).sample(np.random.default_rng(0), 500)
    for lacking in ("pscore", "evaluation_policy_pscore"):
        log = make_log(**fields | {lacking: None})
        assert {tuple(x.reasons) for x in estimate(log).estimates} == {("unconfirmed_assumption",)}
        assert compare(log, {"new": log.target}).estimator == "sniips"
        for ask in (
            lambda log: estimate(log, ["snpdis"]),
            lambda log: estimate(log, confounding=2),
            lambda log: estimate(log, ci="score"),
            estimate_distributions,
        ):
            with pytest.raises(DataError, match=f"^{lacking}: is required"):
                ask(log)


def test_lists_for_each_row_and_distributions_give_what_lists_for_each_episode_do():
    fields = Slates().sample(np.random.default_rng(0), 300)
    expected, log = values(fields), make_log(**fields)
    rules = ("behavior_policy", "evaluation_policy")
    by_row = {x: fields[x] | {"scores": np.repeat(fields[x]["scores"], 3, axis=0)} for x in rules}
    assert values(fields | by_row) == pytest.approx(expected)
    policies = dict(zip(rules, (log.logger, log.target), strict=True))
    matrices = {f"{x}_action_dist": policies[x].probs(np.arange(900), np.arange(6)) for x in rules}
    assert values(fields | dict.fromkeys(rules) | matrices, list(expected)) == pytest.approx(
        expected
    )
    # Each row offers only what is left.
    left = [np.flatnonzero(row) for row in matrices["behavior_policy_action_dist"]]
    for rule in by_row.values():
        rule["scores"] = [row[at] for row, at in zip(rule["scores"], left, strict=True)]
    assert values(fields | by_row | {"candidates": left, "ranking": True}) == pytest.approx(
        expected
    )


def test_scores_that_change_with_the_slot_need_a_word_and_have_no_marginals():
    fields = Slates().sample(np.random.default_rng(0), 100)
    scores = np.random.default_rng(1).normal(size=(300, 6))
    fields |= {"pscore": make_log(**fields).pscore, "behavior_policy": None}
    fields["evaluation_policy"] = {"scores": scores, "temperature": 1}
    with pytest.raises(DataError, match="ranking: must be given"):
        make_log(**fields)
    log = make_log(**fields, ranking=True, marginal_pscore=np.full(300, 0.2))
    left = {a: scores[5, a] for a in range(6) if a not in fields["action"][3:5]}
    assert log.target.prob[5] == pytest.approx(chances(left, 1)[fields["action"][5]])
    with pytest.raises(DataError, match="evaluation_policy_marginal_pscore: is required"):
        estimate(log, ["iips"])


def test_episodes_that_may_repeat_an_action_are_no_ranking():
    fields = {"step_per_trajectory": 2, "reward": [1, 0, 0, 1], "pscore": [0.5] * 4}
    fields["evaluation_policy"] = {"scores": [1, 0], "epsilon": 0.2}
    assert make_log(**fields, action=[0, 0, 1, 0]).target.prob == pytest.approx(
        [0.9, 0.9, 0.1, 0.9]
    )
    assert make_log(**fields, action=[0, 1, 1, 0]).target.prob == pytest.approx(
        [0.9, 0.1, 0.1, 0.9]
    )
    with pytest.raises(DataError, match=r"action\[1\]: 0 comes twice"):
        make_log(**fields, action=[0, 0, 1, 0], ranking=True)


def test_some_episodes_of_a_log_are_the_log_of_those_episodes():
    fields, _, scores = ragged(4, 80)
    rule, chosen = {"scores": scores, "temperature": 1}, np.arange(79, 0, -2)
    whole = make_log(**fields, evaluation_policy=rule)
    rows = whole.episodes.rows_of(chosen)
    part = fields | {name: fields[name][rows] for name in ("action", "reward")}
    part |= {x: [fields[x][i] for i in chosen] for x in ("trajectory_length", "candidates")}
    expected = values(part | {"evaluation_policy": rule | {"scores": [scores[i] for i in chosen]}})
    for _ in ("before the whole log's marginals are known", "and after"):
        found = estimate(whole.select(chosen)).estimates
        assert {row.estimator: row.value for row in found} == pytest.approx(expected)
        estimate(whole)
    top = values(fields | {"evaluation_policy": rule}, ["iips"], horizon=1)
    assert top["iips"] == pytest.approx(
        values(fields | {"evaluation_policy": rule}, ["pdis"], horizon=1)["pdis"]
    )


def test_a_fixed_list_of_five_has_a_value_and_an_interval_that_holds_the_truth():
    world = Slates(0, 10, 5)
    fields = world.sample(np.random.default_rng(0), 20_000)
    best = [3, 1, 4, 0, 2]
    truth = world.clicks[:, (world.lists == best).all(axis=1)].sum(axis=2).mean()
    table = {"table": {"step": range(5), "action": best}, "on": ["step"]}
    result = estimate(make_log(**fields | {"evaluation_policy": table}))
    row = result[result.recommended]
    assert (row.estimator, row.reasons) == ("sniips", ["unconfirmed_assumption"])
    assert row.value == pytest.approx(truth, abs=3 * row.std_error)
    assert truth - 0.6 < row.lower < truth < row.upper < truth + 0.6


def test_an_assumption_that_fails_is_contradicted_and_its_interval_still_holds():
    world = Slates(1, above=1)
    fields = world.sample(np.random.default_rng(0), 40_000)
    result = estimate(make_log(**fields))
    assert result.recommended in ("snpdis", "sntis")
    assert result["sniips"].reasons == ["contradicted_assumption"]
    assert all(row.lower < world.value < row.upper for row in result.estimates)
    plain = estimate(make_log(**fields), ["sniips"], ci="ttest")["sniips"]
    assert not plain.lower < world.value < plain.upper


def test_a_bias_decides_no_comparison():
    world = Slates(1, above=1)
    fields = world.sample(np.random.default_rng(0), 40_000)
    log = make_log(**fields | {"evaluation_policy": None})
    new = make_policy(log, evaluation_policy=fields["evaluation_policy"])
    gain = world.value - world.logger.prod(axis=2).ravel() @ world.clicks.sum(axis=2).ravel() / 8
    for estimator in (None, "sniips", "snpi"):
        result = compare(
            log, {"new": new}, estimator, segment=np.arange(40_000) % 2, random_state=0
        )
        assert result.policies[0].difference_lower < gain < result.policies[0].difference_upper
    assert compare(log, {"new": new}).estimator == "sntis"


@pytest.mark.parametrize("ci", ["bootstrap", "jackknife", "ttest"])
def test_every_interval_finds_the_same_error(ci):
    fields = Slates(independent=True).sample(np.random.default_rng(0), 3000)
    log = make_log(**fields, cluster_id=np.arange(3000) // 3)
    plain, other = (estimate(log, ci=x, random_state=0).estimates for x in ("auto", ci))
    assert [x.std_error for x in other] == pytest.approx([x.std_error for x in plain], rel=0.08)
