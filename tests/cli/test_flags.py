"""From what is typed to the request."""

import json
from pathlib import Path

import pytest

from app.analyses import ANALYSES
from app.analyses.comparisons import ComparisonsRequest
from app.analyses.distributions import DistributionsRequest
from app.analyses.estimates import EstimatesRequest
from app.cli import SUMMARIES
from app.cli.flags import flags_of
from app.cli.rule_flags import with_rule_flags
from tests.support.server import ROOT

CLINIC = ROOT / "examples/clinic.csv"
COLUMNS = {"cost, net", "a=b", "1"}
DIST = "evaluation_policy_action_dist"


def spelt(model, name, given, columns=COLUMNS):
    [flag] = [flag for flag in flags_of(model) if name in flag.names]
    flag.put(request := {}, given, columns.__contains__)
    model.model_validate({"policies": {"x": {}}} | request if "--true" in name else request)
    return request


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("--gamma", [".9"], {"gamma": 0.9}),
        ("--n-step-pdis", ["2"], {"n_step_pdis": 2}),
        ("--n-step-pdis", ["auto"], {"n_step_pdis": "auto"}),
        ("--ci", ["none"], {"ci": None}),
        ("--estimators", ["dr"], {"estimators": ["dr"]}),
        ("--estimators", ["dr, tis", "dm"], {"estimators": ["dr", "tis", "dm"]}),
        ("--bandwidth", ["0.5"], {"bandwidth": 0.5}),
        ("--bandwidth", ["0.5,2"], {"bandwidth": [0.5, 2]}),
        ("--return-range", ["-1,1e3"], {"return_range": [-1, 1000.0]}),
        ("--fit-folds", ["3"], {"fit": {"folds": 3}}),
        ("--fit-pool-steps", False, {"fit": {"pool_steps": False}}),
        ("--step-per-trajectory", ["1"], {"data": {"step_per_trajectory": 1}}),
        ("--action-labels", ["1,2"], {"data": {"action_labels": [1, 2]}}),
        ("--action-labels", ["007,8"], {"data": {"action_labels": ["007", "8"]}}),
        ("--action-labels", ["none,drug"], {"data": {"action_labels": ["none", "drug"]}}),
        ("--action-labels", ["none", "drug"], {"data": {"action_labels": ["none", "drug"]}}),
        ("--reward", ["1"], {"data": {"reward": "1"}}),
        ("--state", ["none"], {"data": {"state": None}}),
        (
            "--state-features",
            ["cost, net", "x,y"],
            {"data": {"state_features": ["cost, net", "x", "y"]}},
        ),
        ("--policy-action-dist", ["p0,p1"], {"data": {DIST: ["p0", "p1"]}}),
        ("--evaluation-policy-action-dist", ["listed"], {"data": {DIST: "listed"}}),
    ],
)
def test_a_flag_takes_its_fields_type(name, given, expected):
    assert json.dumps(spelt(EstimatesRequest, name, given)) == json.dumps(expected)


def test_a_column_may_be_called_none():
    assert spelt(EstimatesRequest, "--state", ["none"], {"none"}) == {"data": {"state": "none"}}


def test_one_level_is_a_list():
    assert spelt(DistributionsRequest, "--levels", ["0.1"]) == {"levels": [0.1]}


def test_policies_are_named_or_take_their_columns_name():
    given = ["new=p0", "listed", "new=p1,p2", "a=b", "7=cost, net"]
    policies = spelt(ComparisonsRequest, "--policy-action-dist", given)["policies"]
    columns = {"new": ["p0", "p1", "p2"], "listed": "listed", "a=b": "a=b", "7": "cost, net"}
    assert policies == {name: {DIST: value} for name, value in columns.items()}
    request = spelt(ComparisonsRequest, "--true-values", ["new=1.5", "a=b=-2"])
    assert request == {"true_values": {"new": 1.5, "a=b": -2}}


def test_flags_override_a_request_file(ope):
    request = {"gamma": 0.5, "estimators": ["tis"], "data": {"reward": "pscore"}, "ci": None}
    Path("request.json").write_text(json.dumps(request | {"random_state": 0}))
    both = ope("estimate", CLINIC, "--request", "request.json", "--reward", "step", "--json")
    assert both.json["behavior_value"] == 1 + 2 / 2 + 3 / 4 + 4 / 8
    assert [row["estimator"] for row in both.json["estimates"]] == ["tis"]


def test_the_help_lists_the_analyses_table():
    assert {analysis.command: analysis.question for analysis in ANALYSES} == SUMMARIES


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.command)
def test_every_field_has_one_flag_in_the_help(ope, analysis):
    flags = list(with_rule_flags(flags_of(analysis.request)))
    assert {flag.path[0] for flag in flags} == analysis.request.model_fields.keys() - {"dataset_id"}
    words = ope(analysis.command, "--help").out.splitlines()
    listed = [line.split("  ")[1].replace(",", " ").split() for line in words if line[:3] == "  -"]
    for flag in flags:
        assert all(sum(name in names for names in listed) == 1 for name in flag.names), flag.names
