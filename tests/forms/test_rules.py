"""Each form of `evaluation_policy` against the distribution that a plain loop makes of it."""

import tracemalloc

import numpy as np
import pytest
from scipy.stats import norm

from estimators import DataError, compare, estimate, estimate_distributions, make_log, make_policy
from tests.support.forms import chances

N, A = 240, 5
RNG = np.random.default_rng(0)
SCORES = RNG.normal(size=(N, A)).round()  # With many ties.
STATE = RNG.integers(3, size=N)
LOG = {
    "step_per_trajectory": 1,
    "action": RNG.integers(A, size=N),
    "reward": RNG.random(N),
    "pscore": np.full(N, 1 / A),
}
OFFERED = [list(RNG.permutation(list({a, *RNG.integers(A, size=3)}))) for a in LOG["action"]]
TABLE = RNG.dirichlet(np.ones(A), 3)
ROWS = [{"state": s, "action": a, "probability": TABLE[s, a]} for s in (2, 0, 1) for a in range(A)]
RULES = [{}, {"temperature": 0.7}, {"epsilon": 0.2}, {"top_k": 2}, {"top_k": 99}]


def dense(offered, **rule):
    matrix = np.zeros((N, A))
    for row, actions in enumerate(offered):
        for action, chance in chances({a: SCORES[row, a] for a in actions}, **rule).items():
            matrix[row, action] = chance
    return matrix


LISTED = [[SCORES[row, a] for a in actions] for row, actions in enumerate(OFFERED)]
FORMS = [
    *(({"scores": SCORES, **rule}, {}, dense([range(A)] * N, **rule)) for rule in RULES),
    *(
        ({"scores": LISTED, **rule}, {"candidates": OFFERED}, dense(OFFERED, **rule))
        for rule in RULES
    ),
    ({"action": 3}, {}, np.eye(A)[[3] * N]),
    ({"uniform": True}, {}, np.full((N, A), 1 / A)),
    ({"uniform": True, "actions": [4, 1]}, {}, np.tile([0, 0.5, 0, 0, 0.5], (N, 1))),
    ({"uniform": True}, {"candidates": OFFERED}, dense(OFFERED, epsilon=1)),
    ({"scores": [0, 3, 1, 3, 2]}, {}, np.tile([0, 0.5, 0, 0.5, 0], (N, 1))),
    ({"scores": np.arange(A)}, {"candidates": OFFERED}, np.eye(A)[list(map(max, OFFERED))]),
    ({"probabilities": TABLE[STATE][:, ::-1], "actions": [4, 3, 2, 1, 0]}, {}, TABLE[STATE]),
    ({"table": ROWS, "on": ["state"]}, {}, TABLE[STATE]),
    ({"table": TABLE.T, "on": {"slot": STATE + 1}}, {}, TABLE[STATE]),
    (
        {"table": {"state": [0, 1, 2], "action": [4, 0, 0]}, "on": ["state"]},
        {},
        np.eye(A)[4 * (STATE == 0)],
    ),
]


def numbers(result):
    return np.array([[x.value, x.lower, x.upper, x.std_error] for x in result.estimates], float)


@pytest.mark.parametrize(("rule", "more", "matrix"), FORMS)
def test_a_rule_gives_all_that_its_distribution_does(rule, more, matrix):
    names, shared = ["pdis", "snpdis", "sndr", "dm"], LOG | {"state": STATE}
    for models in ({}, {"state_action_value_prediction": SCORES}):
        ours = make_log(**shared, **more, **models, evaluation_policy=rule)
        plain = make_log(**shared, **models, evaluation_policy_action_dist=matrix)
        results = [estimate(log, names, random_state=0) for log in (ours, plain)]
        np.testing.assert_allclose(*map(numbers, results), atol=1e-9)
    rows, some = np.array([7, 3, 3, 200]), np.array([3, 0])
    assert ours.target.probs(rows, some) == pytest.approx(matrix[np.ix_(rows, some)])
    assert ours.select(rows).target.prob == pytest.approx(plain.target.prob[rows])
    cdfs = [estimate_distributions(x, ["cdf_tdr"], ci=None, random_state=0) for x in (ours, plain)]
    assert cdfs[0].distributions[0].mean == pytest.approx(cdfs[1].distributions[0].mean)


@pytest.mark.parametrize(("rule", "more", "matrix"), FORMS[5:10] + FORMS[-3:-2])
def test_rules_follow_their_rows_when_those_are_sorted_or_left_out(rule, more, matrix):
    marks = {"trajectory_id": RNG.permutation(N) // 2, "step_per_trajectory": None}
    marks["sample_weight"] = marks["trajectory_id"] % 3
    log = make_log(**LOG | marks, **more, state=STATE, ranking=False)
    plain = make_policy(log, evaluation_policy_action_dist=matrix)
    assert make_policy(log, evaluation_policy=rule).prob == pytest.approx(plain.prob)


def test_a_model_on_features_sees_a_rule_as_it_sees_a_matrix():
    shared, (rule, more, matrix) = LOG | {"state_features": SCORES}, FORMS[6]
    logs = (
        make_log(**shared, **more, evaluation_policy=rule),
        make_log(**shared, evaluation_policy_action_dist=matrix),
    )
    ours, plain = (estimate(log, ["sndr"], random_state=0)["sndr"].value for log in logs)
    assert ours == pytest.approx(plain, abs=1e-6)


def test_value_predictions_may_follow_the_candidates():
    padded = np.array([row + [9.0] * (4 - len(row)) for row in LISTED])
    shared = LOG | {"candidates": OFFERED, "evaluation_policy": {"scores": LISTED, "epsilon": 0.3}}
    logs = (make_log(**shared, state_action_value_prediction=q) for q in (padded, SCORES))
    np.testing.assert_allclose(*(numbers(estimate(log, ["dr", "dm"])) for log in logs))


def test_actions_may_have_names_that_were_never_logged():
    names = np.array(list("vwxyz"))
    offered = [[*names[row], "new"] for row in OFFERED]
    log = make_log(**LOG | {"action": names[LOG["action"]]}, candidates=offered)
    rules = {"uniform": {"uniform": True}, "x": {"action": "x"}}
    policies = {name: make_policy(log, evaluation_policy=rule) for name, rule in rules.items()}
    assert policies["uniform"].prob == pytest.approx([1 / len(row) for row in offered])
    assert policies["x"].prob.tolist() == (LOG["action"] == 2).tolist()
    assert (
        "unsupported_actions"
        in compare(log, policies).policies[0].reasons + compare(log, policies).policies[1].reasons
    )


@pytest.mark.parametrize("std", [0.5, [0.5, 2.0], RNG.uniform(1, 2, (N, 2))])
def test_a_gaussian_is_its_density(std):
    action, mean = RNG.normal(size=(2, N, 2))
    fields = LOG | {"action": action, "pscore": None, "behavior_policy": {"mean": 0, "std": 1}}
    log = make_log(**fields, evaluation_policy={"mean": mean, "std": std})
    ratio = (norm.pdf(action, mean, std) / norm.pdf(action)).prod(axis=1)
    assert estimate(log)["pdis"].value == pytest.approx(np.mean(ratio * LOG["reward"]))


def test_a_continuous_constant_or_table_is_smoothed_as_a_column_is():
    fields = LOG | {"action": SCORES[:, 0] + RNG.random(N), "action_type": "continuous"}
    table = {"table": [{"state": s, "action": 0.5} for s in range(3)], "on": ["state"]}
    forms = [{"evaluation_policy": rule} for rule in ({"action": 0.5}, table)]
    forms.append({"evaluation_policy_action": np.full(N, 0.5)})
    logs = (make_log(**fields, **form, state=STATE) for form in forms)
    assert len({estimate(log, ["snpdis"])["snpdis"].value for log in logs}) == 1


def test_a_table_matches_several_columns_however_they_are_spelt():
    on = {"dose": np.array([0.5, 1.0, 2.0])[STATE], "sex": np.where(STATE == 1, "f", "m")}
    rows = [
        {"dose": d, "sex": s, "action": int(2 * float(d))} for d in ("0.5", 1, 2.0) for s in "fm"
    ]
    policy = make_log(**LOG, evaluation_policy={"table": rows, "on": on}).target
    assert policy.column.tolist() == (2 * on["dose"]).tolist()


LATE = int(np.argmax(STATE == 2))
SHORT = [row[:-1] if at == 9 else row for at, row in enumerate(LISTED)]
OUTSIDE = [[a + 7 for a in row] if at == 11 else row for at, row in enumerate(OFFERED)]


@pytest.mark.parametrize(
    ("rule", "more", "words"),
    [
        ({}, {}, "needs one of action, uniform"),
        ({"uniform": True, "action": 1}, {}, "not action and uniform"),
        ({"uniform": True, "epsilon": 0.1}, {}, "epsilon: goes with scores"),
        ({"scors": SCORES}, {}, "Did you mean 'scores'"),
        ({"scores": SCORES, "epsilon": 0.1, "top_k": 2}, {}, "top_k: cannot be given together"),
        ({"scores": SCORES, "temperature": 0}, {}, "must be above 0"),
        ({"scores": SCORES[:, 0]}, {}, "one number a row"),
        ({"scores": SCORES[:7]}, {}, "has 7 rows"),
        ({"scores": SCORES[:, :3]}, {}, "not an index from 0 to 2"),
        ({"scores": np.where(np.arange(N)[:, None] == 4, np.nan, SCORES)}, {}, "scores[4]: nan"),
        ({"scores": LISTED}, {}, "candidates: is required"),
        ({"scores": SHORT}, {"candidates": OFFERED}, "scores[9]: has"),
        ({"uniform": True}, {"candidates": OUTSIDE}, "action[11]: "),
        ({"uniform": True}, {"candidates": [*OFFERED[:-1], []]}, "[239]: is an empty list"),
        ({"uniform": True}, {"candidates": [[*row, row[0]] for row in OFFERED]}, "twice"),
        ({"uniform": True}, {"action": np.arange(N)}, "actions: is required"),
        ({"probabilities": TABLE[STATE] / 2}, {}, "must be 1"),
        ({"table": ROWS[A:], "on": ["state"]}, {}, f"on[{LATE}]: state = 2 has no row"),
        ({"table": ROWS[1:], "on": ["state"]}, {}, "at state = 2, "),
        ({"table": ROWS + ROWS[:1], "on": ["state"]}, {}, "comes twice"),
        ({"table": ROWS, "on": ["position"]}, {}, "'position', which the log lacks"),
        ({"table": [{"sate": 0, "action": 1}], "on": ["state"]}, {}, "Did you mean 'sate'"),
        ({"table": {"state": [0, 0, 1, 2], "action": [0] * 4}, "on": ["state"]}, {}, "several"),
        ({"mean": 0}, {}, "std: is required"),
        ({"mean": 0, "std": -1}, {}, "must be above 0"),
        ({"uniform": True}, {"behavior_policy": {"action": 0}}, "gives no chance"),
        ({"uniform": True}, {"behavior_policy": {"scores": SCORES, "epsilon": 0.5}}, "but pscore"),
        ({"action": 9}, {"state_action_value_prediction": SCORES}, "takes other actions"),
    ],
)
def test_a_fault_is_named(rule, more, words):
    with pytest.raises(DataError) as caught:
        make_log(**LOG | more, state=STATE, evaluation_policy=rule)
    assert words in str(caught.value)


@pytest.mark.parametrize("slots", [1, 2])
def test_nothing_grows_as_rows_times_the_catalogue(slots):
    n, size = 20_000, 200_000
    action = RNG.permutation(size)[:n]
    fields = {"step_per_trajectory": slots, "action": action, "reward": RNG.random(n)}
    fields |= {"ranking": True, "action_group": np.arange(size) % 10, "state": action % 500}
    uniform = {"uniform": True, "actions": size}
    target = uniform if slots > 1 else {"scores": RNG.normal(size=size), "temperature": 2}
    tracemalloc.start()
    log = make_log(**fields, behavior_policy=uniform, evaluation_policy=target)
    result = estimate(log, random_state=0)
    estimate_distributions(log, ci=None, max_cdf_rows=10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6
    assert result[result.recommended].reliability == "ok"
    assert result[result.recommended].value == pytest.approx(slots / 2, abs=0.02)


def test_new_inputs_show_a_few_rows_and_released_ones_all():
    def rows(**fields):
        return [row.estimator for row in estimate(make_log(**LOG, state=STATE, **fields)).estimates]

    assert rows(evaluation_policy={"uniform": True}) == ["dm", "pdis", "snpdis", "sndr"]
    assert len(rows(evaluation_policy_action_dist=TABLE[STATE])) == 17
    assert len(rows(evaluation_policy_action_dist=TABLE[STATE], logger_id=STATE)) == 17


@pytest.mark.parametrize(
    ("logged", "more", "count"),
    [
        ([0, 1, 2, 4, 5], {}, 6),
        ([10, 20, 30, 20, 10], {}, 3),
        ([0, 1, 2, 1, 0], {"behavior_policy": {"uniform": True, "actions": 9}}, 9),
    ],
)
def test_uniform_counts_actions_that_the_log_implies(logged, more, count):
    fields = {"step_per_trajectory": 1, "action": logged * 2, "reward": np.ones(10)}
    log = make_log(**fields, **more, evaluation_policy={"uniform": True})
    assert log.target.prob == pytest.approx(1 / count)
