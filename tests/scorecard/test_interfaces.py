"""The scorecard through the route, a job, the client, the command and the report."""

import runpy
from functools import cache

import numpy as np
import pandas as pd
import pytest

from app.reports.outline import outline
from ope_client import Client
from tests.cli.conftest import ope  # noqa: F401
from tests.support.server import ROOT
from tests.support.shops import METRICS, shop
from tests.support.worlds import as_json

SHOP = shop("mixed")
FRAME = pd.DataFrame(SHOP.columns(np.random.default_rng(0), 6000)).rename(
    columns={"segment": "region"}
)
FRAME["device"] = np.where(FRAME.user % 3, "phone", "desktop")
_WHOLE = FRAME.to_csv(index=False)
POLICIES = {name: {"evaluation_policy_pscore": name} for name in ("live", "p1", "p2")}
DATA = {"step_per_trajectory": 1, "cluster_id": "user", "segment": "device"}
ASKED = {"baseline": "live", "target_lift": 0.05, "random_state": 0}
REQUEST = {"data": DATA, "policies": POLICIES, "metrics": METRICS, **ASKED}


def upload(http, frame):
    return _stored(http, _WHOLE if frame is FRAME else frame.to_csv(index=False))


@cache
def _stored(http, text):
    reply = http.post("/v1/datasets", content=text, headers={"content-type": "text/csv"})
    return reply.json()["id"]


def post(http, frame=FRAME, **changes):
    return http.post(
        "/v1/comparisons", json=REQUEST | {"dataset_id": upload(http, frame)} | changes
    )


def filled(node, convert):
    """With each column's name replaced by its values."""
    if isinstance(node, dict):
        return {key: filled(value, convert) for key, value in node.items()}
    return convert(FRAME[node]) if isinstance(node, str) and node in FRAME else node


def assert_alike(found, expected):
    for row, other in zip(found, expected, strict=True):
        numbers = {key: value for key, value in other.items() if isinstance(value, float)}
        assert row == other | {key: pytest.approx(value) for key, value in numbers.items()}


def test_every_interface_gives_one_scorecard(http, server, ope):  # noqa: F811
    stored = post(http).json()
    assert len(stored["scorecard"]) == 3 * 4 * 3
    parts = {key: REQUEST[key] for key in ("data", "policies", "metrics")}
    parts["data"] = DATA | {"pscore": "pscore"}
    inline = http.post("/v1/comparisons", json=filled(parts, pd.Series.tolist) | ASKED).json()
    with Client(server.url) as client:
        arrays = filled(parts, lambda column: column)
        sent = client.compare(arrays.pop("data"), **arrays, **ASKED)
        framed = client.submit.compare(
            FRAME, policies=POLICIES, metrics=METRICS, **DATA, **ASKED
        ).wait()
    FRAME.to_csv("log.csv", index=False)
    flags = """--step-per-trajectory 1 --cluster-id user --segment device --baseline live
        --policy-pscore live --policy-pscore p1 --policy-pscore p2 --target-lift 0.05
        --metric clicks=click --metric basket=revenue --metric-per basket=click
        --metric-max-harm basket=0.02 --metric returns=returned --metric-direction returns=lower
        --metric-max-harm returns=0.05 --metric minutes --metric-max-harm minutes=0.01
        --random-state 0""".split()  # noqa: SIM905
    for other in (inline, sent.raw, framed.raw, ope("compare", "log.csv", *flags, "--json").json):
        assert_alike(other["scorecard"], stored["scorecard"])
    assert repr(sent).startswith(stored["headline"])
    assert " ".join(ope("compare", "log.csv", *flags).out.split()).startswith(stored["headline"])


def test_a_segment_is_the_log_that_where_keeps(http):
    rows = post(http).json()["scorecard"]
    kept = post(http, where={"device": "phone"}, data=DATA | {"segment": None}).json()["scorecard"]
    keys = ("value", "lower", "upper", "lift", "n_trajectories")
    own, expected = (
        {(x["policy"], x["metric"], key): x[key] for x in each for key in keys}
        for each in ([row for row in rows if row["segment"] == "phone"], kept)
    )
    assert own == pytest.approx(expected)


@pytest.mark.parametrize(
    ("cells", "segment", "labels"),
    [
        (["DE", "", "FR", "NA"], "x", {"DE", "FR", "NA", "(missing)"}),
        ([1, 2, None, 2], "x", {"1", "2", "(missing)"}),
        ([1, 2, "NA", 2], "x", {"1", "2", "NA"}),
        (["EU", "NA"] * 2, "x", {"EU", "NA"}),
        ([7, 3, 3, 3], "x", {3, 7}),
        (["a", "b", "a", "b"], ["x", "device"], {"a|phone", "b|phone", "a|desktop", "b|desktop"}),
        ([True, False] * 2, "x", {"true", "false"}),
        (["2026-03-01", "2026-03-02"] * 2, "x", {"2026-03-01", "2026-03-02"}),
    ],
)
def test_segments_have_the_names_in_the_file(http, cells, segment, labels):
    frame = FRAME[:400].assign(x=pd.Series(cells * 100, dtype=object))
    asked = {"data": DATA | {"segment": segment}, "metrics": {"clicks": METRICS["clicks"]}}
    result = post(http, frame, **asked).json()
    assert {row["segment"] for row in result["scorecard"]} == {None, *labels}


def test_typed_columns_make_readable_segments(server):
    day = pd.to_datetime(["2026-03-01", "2026-03-02"] * 3000)
    with Client(server.url) as client:
        frame = FRAME.assign(day=day, member=FRAME.user % 2 == 0)
        result = client.compare(
            frame, policies=POLICIES, reward="click", **DATA | {"segment": ["day", "member"]}
        )
    assert {row.segment for row in result.scorecard} > {"2026-03-01|true", "2026-03-02|false"}


def test_a_stored_segment_is_used_unless_it_is_unfit(http):
    data = {"step_per_trajectory": 1}
    assert (
        len(post(http, FRAME.assign(segment=FRAME.device), data=data).json()["segment_tests"]) == 8
    )
    unfit = post(http, FRAME.assign(segment=FRAME.index), data=data).json()
    assert unfit["segment_tests"] == []
    assert any(
        "Not used: segment (column 'segment'): has 6,000 values" in x for x in unfit["notes"]
    )


@pytest.mark.parametrize(
    ("changes", "detail"),
    [
        ({"data": DATA | {"reward": "click"}}, "metrics: takes the place of data.reward"),
        ({"data": DATA | {"segment": "devise"}}, "no column 'devise'. Did you mean 'device'?"),
        ({"data": DATA | {"segment": ["device", "nope"]}}, "no column 'nope'"),
        ({"data": DATA | {"segment": "minutes"}}, "put them into bands"),
        ({"metrics": {"a": {"reward": "clik"}}}, "metrics.a.reward: the data has no column 'clik'"),
        ({"metrics": {"a": {"per": "click"}}}, "needs a reward"),
        ({"metrics": {"a": {"reward": "click", "max_harm": 5}}}, "write 2% as 0.02"),
        (
            {"metrics": METRICS | {"z": {"reward": "device"}}},
            "metrics.z.reward (row 1 of the data, column 'device')",
        ),
    ],
)
def test_a_fault_names_its_column(http, changes, detail):
    reply = post(http, **changes)
    assert reply.status_code == 422
    assert detail in reply.json()["detail"]


def test_the_report_leads_with_the_decision_and_draws_the_segments(http):
    result = post(http).json()
    report = outline("comparisons", result, as_json(REQUEST) | {"ci": "auto", "level": 0.1})
    table, plot, *_ = report.sections
    assert report.answer == result["headline"]
    assert {tuple(row[:2]) for row in table.body.rows} == {
        (p, m) for p in ("p1", "p2") for m in METRICS
    }
    assert [bar.label for bar in plot.body.bars] == ["Whole log", "desktop", "phone"]


def test_the_example_shops_true_values_are_the_means_of_its_logs():
    example = runpy.run_path(str(ROOT / "examples/shop.py"))
    frame = pd.concat(map(pd.DataFrame, example["days"]()))
    for name, policy in example["POLICIES"].items():
        click, revenue, returned = (
            np.average(frame[column], weights=frame[f"p_{name}"] / frame.pscore)
            for column in ("click", "revenue", "returned")
        )
        found = {"clicks": click, "basket": revenue / click, "returns": returned}
        assert found == pytest.approx(example["true_values"](policy), rel=0.04)
