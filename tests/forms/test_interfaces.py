"""Every new field inline, stored, in a job, in the client and as a flag: one answer."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.linear_model import LogisticRegression

from estimators import estimate, make_log
from ope_client import Client, InputError
from tests.forms.test_rankings import ragged, values
from tests.support.forms import Catalogue, Loggers
from tests.support.workloads import ended

FIELDS, SHOWN, SCORES = ragged(5, 60)
RULE = {"temperature": 0.8}
EXPECTED = pytest.approx(values(FIELDS | {"evaluation_policy": {"scores": SCORES, **RULE}}))
LIST = np.repeat(np.arange(60), FIELDS["trajectory_length"])
STORED = {"behavior_policy": {"uniform": True}, "evaluation_policy": {"scores": "score", **RULE}}

RNG = np.random.default_rng(0)
BANDIT = pd.DataFrame({"position": RNG.integers(1, 4, 400), "item": RNG.integers(3, size=400)})
BANDIT = BANDIT.assign(reward=RNG.random(400), pscore=1 / 3, x=RNG.normal(size=400))
BANDIT[["s0", "s1", "s2"]] = RNG.normal(size=(400, 3))
GRID = RNG.dirichlet(np.ones(3), 3).T
TABLE = [
    {"position": p + 1, "action": a, "probability": GRID[a, p]} for p in range(3) for a in range(3)
]
ONE_STEP = {"step_per_trajectory": 1, "action": "item"}


def ips(chance):
    return pytest.approx(np.mean(3 * chance * BANDIT.reward))


BY_TABLE = ips(GRID[BANDIT.item, BANDIT.position - 1])
GREEDY = ips(0.1 + 0.7 * (BANDIT[["s0", "s1", "s2"]].to_numpy().argmax(axis=1) == BANDIT.item))


@pytest.fixture(scope="module")
def client(server):
    with Client(server.url, api_key="") as connected:
        yield connected


def found(result):
    result = result if isinstance(result, dict) else result.raw
    assert "estimates" in result, result
    return {row["estimator"]: row["value"] for row in result["estimates"]}


def plain(node):
    return json.loads(json.dumps(node, default=lambda array: array.tolist()))


def frame(name=int):
    offers = [[name(item) for item in FIELDS["candidates"][at]] for at in LIST]
    columns = {"trajectory_id": LIST, "action": [name(item) for item in FIELDS["action"]]}
    columns |= {"reward": FIELDS["reward"], "candidates": offers}
    return pd.DataFrame(columns | {"score": [SCORES[at].tolist() for at in LIST]})


def test_uneven_lists_inline(http, client):
    data = FIELDS | {"evaluation_policy": {"scores": SCORES, **RULE}}
    assert found(http.post("/v1/estimates", json={"data": plain(data)}).json()) == EXPECTED
    assert found(client.estimate(**data)) == EXPECTED
    job = ended(http, http.post("/v1/estimates/jobs", json={"data": plain(data)}).json()["id"])
    assert found(job["result"]) == EXPECTED
    assert "read as a ranking" in job["result"]["notes"][0]
    assert "sniips" in http.get(f"/v1/jobs/{job['id']}/report").text


@pytest.mark.parametrize("name", [int, "sku {}".format, "a, \"b\" 'c' \\{}".format])
@pytest.mark.parametrize("how", ["frame", "series", "csv", "jsonl", "parquet"])
def test_uneven_lists_as_people_save_them(client, tmp_path, how, name):
    table, path = frame(name), tmp_path / f"log.{how}"
    if how == "series":
        rule = {"scores": table.pop("score"), **RULE}
        assert found(client.estimate(**table, **STORED | {"evaluation_policy": rule})) == EXPECTED
        return
    if how == "csv":
        table.to_csv(path, index=False)
    elif how == "jsonl":
        table.to_json(path, orient="records", lines=True)
    elif how == "parquet":  # The first lists are of one length, and are written as a matrix.
        pq.write_table(pa.Table.from_pandas(table), path, row_group_size=1)
    assert found(client.estimate(table if how == "frame" else path, **STORED)) == EXPECTED


def test_lists_follow_the_rows_that_where_keeps(client):
    table = frame().assign(half=LIST % 2)
    kept = found(client.estimate(table[table.half == 1], **STORED))
    assert found(client.estimate(table, **STORED, where={"half": 1})) == kept
    inline = STORED | {"evaluation_policy": {"scores": table.score, **RULE}}
    assert found(client.estimate(table, **inline, where={"half": 1})) == kept


def test_a_bad_list_is_refused_with_its_row(client, http):
    table = frame()
    for column, cell, words in [
        ("candidates", [77], "row 8 of the data|index 7"),
        ("score", [1.0] * 9, "has 9 values"),
        ("score", [], "empty list"),
    ]:
        bad = table.copy()
        bad.at[7, column] = cell
        with pytest.raises(InputError, match=words) as caught:
            client.estimate(bad, **STORED)
        assert caught.value.row == 7
    for scores in (
        [[1], 2],
        [[1], [None]],
        {"values": [1], "lengths": [2]},
        {"values": 1},
        [[[1]]],
    ):
        data = plain(FIELDS) | {"evaluation_policy": {"scores": scores}}
        reply = http.post("/v1/estimates", json={"data": data})
        assert (reply.status_code, "scores" in reply.json()["detail"]) == (422, True)


def test_a_table_as_rows_a_frame_a_matrix_or_a_dataset(client):
    stored = client.upload(pd.DataFrame(TABLE).rename(columns={"action": "item"}))
    for table in (TABLE, pd.DataFrame(TABLE), GRID, stored):
        rule = {"table": table, "on": ["position"]}
        assert client.estimate(BANDIT, **ONE_STEP, evaluation_policy=rule)["pdis"].value == BY_TABLE
    inline = {name: BANDIT[name] for name in ("reward", "pscore")} | ONE_STEP
    inline |= {
        "action": BANDIT.item,
        "evaluation_policy": {"table": TABLE, "on": {"position": BANDIT.position}},
    }
    assert client.estimate(**inline)["pdis"].value == BY_TABLE
    with pytest.raises(InputError, match="position = 1 has no row") as caught:
        client.estimate(
            BANDIT, **ONE_STEP, evaluation_policy={"table": TABLE[3:], "on": ["position"]}
        )
    assert caught.value.row == np.argmax(BANDIT.position == 1)


def test_a_job_keeps_its_table(client):
    table = client.upload(pd.DataFrame(TABLE))
    job = client.submit.estimate(
        BANDIT, **ONE_STEP, evaluation_policy={"table": table, "on": ["position"]}
    )
    table.delete()
    assert job.wait()["pdis"].value == BY_TABLE


def test_the_client_calls_a_function_or_a_classifier(client):
    names = np.array(["b", "c", "a"])
    log = BANDIT.assign(item=names[BANDIT.item])
    model = LogisticRegression().fit(log[["x"]], names[(log.x > 0) + 1 * (log.x > 1)])
    chance = model.predict_proba(log[["x"]])[range(400), model.classes_.searchsorted(log.item)]
    best = model.predict(log[["x"]]) == log.item
    policies = {
        "model": (model, chance),
        "greedy": ({"scores": model, "epsilon": 0.3}, 0.1 + 0.7 * best),
        "rule": (
            lambda rows: np.where(rows.x > 0, "a", "b"),
            log.item == np.where(log.x > 0, "a", "b"),
        ),
    }
    for rule, own in policies.values():
        assert client.estimate(log, **ONE_STEP, evaluation_policy=rule)["pdis"].value == ips(own)
    entries = {name: {"evaluation_policy": rule} for name, (rule, _) in policies.items()}
    result = client.compare(log, **ONE_STEP, policies=entries, estimator="pdis")
    assert {x.policy: x.value for x in result.policies} == {
        k: ips(x[1]) for k, x in policies.items()
    }
    arrays = {
        "action": BANDIT.item,
        "reward": log.reward,
        "pscore": log.pscore,
        "state": log.position,
    }
    by_state = client.estimate(
        **ONE_STEP | arrays, evaluation_policy=lambda state: GRID.T[state - 1]
    )
    assert by_state["pdis"].value == BY_TABLE
    with pytest.raises(InputError, match="called on your side"):
        client.estimate(client.upload(log), **ONE_STEP, evaluation_policy=model)


def test_loggers_inline_stored_and_as_flags(client, ope):
    fields = Loggers().sample(np.random.default_rng(0), 450)
    expected = pytest.approx(values(fields))
    assert found(client.estimate(**fields)) == expected
    each = fields.pop("logger_pscore")
    table = pd.DataFrame(fields | {f"logger_pscore.{name}": each[name] for name in each})
    assert found(client.estimate(table, step_per_trajectory=1)) == expected
    pd.DataFrame(fields).assign(a=each["0"], b=each["1"]).to_csv("log.csv", index=False)
    flags = "--step-per-trajectory 1 --logger-pscore 0=a --logger-pscore 1=b --json"
    assert found(ope("estimate", "log.csv", *flags.split()).json) == expected


def test_groups_inline_stored_and_as_a_flag(client, ope):
    fields = Catalogue(n_actions=20).sample(np.random.default_rng(0), 300)
    expected = pytest.approx(values(fields))
    assert found(client.estimate(**fields)) == expected
    np.savez("log.npz", kind=fields.pop("action_group"), **fields)
    assert found(ope("estimate", "log.npz", "--action-group", "kind", "--json").json) == expected


def test_stored_columns_with_the_new_names_cost_an_older_request_nothing(client):
    log = BANDIT.assign(evaluation_policy_action=1, evaluation_policy="always 1", candidates=3)
    before = found(client.estimate(log, **ONE_STEP))
    log = log.assign(action_group=BANDIT.item // 2, logger_id=[None, "a"] * 200)
    after = found(client.estimate(log, **ONE_STEP))
    assert after.keys() - before.keys() == {"mips", "snmips"}
    assert before.items() <= after.items()


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--policy-always 1", ips(BANDIT.item == 1)),
        ("--policy-uniform", ips(1 / 3)),
        ("--policy-uniform --policy-actions 0,2", ips((BANDIT.item != 1) / 2)),
        ("--policy-scores s0,s1,s2 --policy-epsilon 0.3", GREEDY),
        ("--policy-uniform --pscore none --behavior-uniform --behavior-actions 3", ips(1 / 3)),
        ("--policy-table rows.csv --policy-on position", BY_TABLE),
        ("--policy-table grid.csv --policy-on position", BY_TABLE),
    ],
)
def test_the_short_flags(ope, flags, expected):
    BANDIT.to_csv("log.csv", index=False)
    pd.DataFrame(TABLE).to_csv("rows.csv", index=False)
    np.savetxt("grid.csv", GRID, delimiter=",")
    words = f"estimate log.csv --step-per-trajectory 1 --action item --json {flags}".split()
    assert found(ope(*words).json)["pdis"] == expected


def test_the_short_flags_of_a_comparison(ope):
    BANDIT.to_csv("log.csv", index=False)
    pd.DataFrame(TABLE).to_csv("rows.csv", index=False)
    line = (
        "compare log.csv --step-per-trajectory 1 --action item --estimator pdis --json"
        " --policy-always 1 --policy-uniform any --policy-scores new=s0,s1,s2"
        " --policy-epsilon new=0.3 --policy-table rows.csv --policy-on position"
    )
    words = line.split()
    rows = {row["policy"]: row["value"] for row in ope(*words).json["policies"]}
    assert rows == {
        "always 1": ips(BANDIT.item == 1),
        "any": ips(1 / 3),
        "new": GREEDY,
        "rows": BY_TABLE,
    }
    fault = ope(*words, "--policy-top-k", "new=2")
    assert "policies.new.evaluation_policy.top_k" in fault.err
    assert "See --policy-top-k" in " ".join(fault.err.split())


def test_a_gaussian_needs_no_action_type(ope, client):
    BANDIT.to_csv("log.csv", index=False)
    rules = {
        "evaluation_policy": {"mean": BANDIT.s0 / 4, "std": 0.8},
        "behavior_policy": {"mean": 0, "std": 1},
    }
    fields = {"step_per_trajectory": 1, "action": BANDIT.x, "reward": BANDIT.reward}
    expected = pytest.approx(estimate(make_log(**fields, **rules))["pdis"].value)
    assert client.estimate(**fields, **rules)["pdis"].value == expected
    BANDIT.assign(mu=BANDIT.s0 / 4).drop(columns="pscore").to_csv("log.csv", index=False)
    words = "log.csv --step-per-trajectory 1 --action x --behavior-mean 0 --behavior-std 1 --json"
    words += " --policy-mean mu --policy-std 0.8"
    assert found(ope("estimate", *words.split()).json)["pdis"] == expected
    assert (
        ope("compare", *words.split(), "--estimator", "pdis").json["policies"][0]["value"]
        == expected
    )


def test_a_table_is_looked_up_by_the_logs_own_steps(client):
    fields = {"trajectory_id": [0, 0, 1, 1], "step": [2, 1, 1, 2], "action": [1, 0, 1, 1]}
    fields |= {"reward": [1, 1, 1, 1], "pscore": [0.5] * 4}
    rule = {"table": {"step": [0, 1, 2], "action": [1, 0, 1]}, "on": ["step"]}
    assert client.estimate(**fields, evaluation_policy=rule)["pdis"].value == pytest.approx(3)
    stored = pd.DataFrame(fields).rename(columns={"step": "slot"})
    assert client.estimate(stored, step="slot", evaluation_policy=rule)[
        "pdis"
    ].value == pytest.approx(3)
