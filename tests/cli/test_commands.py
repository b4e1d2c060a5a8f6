"""The commands, on files."""

import html
import json
from pathlib import Path

import pandas as pd
import pytest

from app.analyses import ANALYSES
from tests.support.server import ROOT

CLINIC = ROOT / "examples/clinic.csv"
POINT = ("--estimators", "snpdis", "--ci", "none")
ADVICE = ("--skip-rows 1", "--quotes none", "--as-is", "--encoding cp1252", "--decimal comma")
# For each command: flags, and the request that they stand for.
REQUESTS = {
    "estimate": ("--gamma 0.9 --fit-folds 2", {"gamma": 0.9, "fit": {"folds": 2}}),
    "compare": (
        "--policy-action low=conservative --policy-action aggressive",
        {
            "policies": {
                "low": {"evaluation_policy_action": "conservative"},
                "aggressive": {"evaluation_policy_action": "aggressive"},
            }
        },
    ),
    "distribution": ("--levels 0.1,0.5 --ci none", {"levels": [0.1, 0.5], "ci": None}),
    "state-values": ("--visit every", {"visit": "every"}),
    "improve": ("--holdout 0.4", {"holdout": 0.4}),
    "expect": (
        "--value reward --target-density step --proposal-density pscore --ci ttest",
        {
            "data": {"value": "reward", "target_density": "step", "proposal_density": "pscore"},
            "ci": "ttest",
        },
    ),
}


@pytest.fixture(scope="module")
def stored(http):
    reply = http.post(
        "/v1/datasets", content=CLINIC.read_bytes(), headers={"Content-Type": "text/csv"}
    )
    yield {"dataset_id": reply.json()["id"], "random_state": 1}
    http.delete(reply.headers["Location"])


@pytest.mark.parametrize("analysis", ANALYSES, ids=lambda analysis: analysis.command)
def test_a_command_answers_as_its_route_does(ope, http, stored, analysis):
    flags, request = REQUESTS.get(analysis.command, ("", {}))
    command = [analysis.command, CLINIC, *flags.split(), "--random-state", 1]
    answer = http.post(f"/v1/{analysis.name}", json=request | stored).json()
    assert ope(*command, "--json").json == answer | {"dataset_id": None}
    shown = ope(*command, "--details", "--html", "report.html")
    assert (shown.status, shown.err) == (0, "")
    assert "Reliability: " in shown.out
    page = Path("report.html").read_text(encoding="utf-8")
    assert " ".join(shown.out.split()[:3]) in html.unescape(page)


def test_the_recommended_estimate_leads_beside_the_truth(ope):
    command = ["estimate", CLINIC, "--random-state", 0]
    result, lines = ope(*command, "--json").json, ope(*command, "--truth", 83.64).out.splitlines()
    [best] = [row for row in result["estimates"] if row["estimator"] == result["recommended"]]
    assert f"{best['value']:.1f}" in lines[0]
    assert lines[1] == "The true value is 83.64."
    assert lines[4].startswith("Reliability: ok")
    assert best["lower"] < 83.64 < best["upper"]
    header = next(place for place, line in enumerate(lines) if line.startswith("Estimator "))
    assert lines[header + 1].split()[0] == result["recommended"]


def test_a_spreadsheet_export_with_other_names_gives_the_same_answer(ope):
    names = {"trajectory_id": "Patient", "reward": "Güte", "evaluation_policy_action": "Plan"}
    table = pd.read_csv(CLINIC).rename(columns=names).sample(frac=1, random_state=0)
    text = "Export\n" + table.to_csv(index=False, sep=";", decimal=",")
    Path("log.csv").write_text(text, encoding="cp1252")
    how = "--encoding cp1252 --decimal comma --skip-rows 1"
    mapping = "--trajectory-id patient --reward Güte --policy-action plan"
    ours = ope("estimate", "log.csv", *f"{how} {mapping}".split(), *POINT, "--json").json
    clean = ope("estimate", CLINIC, *POINT, "--json").json
    assert ours["estimates"][0]["value"] == pytest.approx(clean["estimates"][0]["value"], rel=1e-12)


def test_advice_on_reading_a_file_names_flags_that_work(ope):
    rows = '"Log"\nid;note;reward;pscore\n1;"a" b;1;0,5\n2;c;2;0,5\nall;é;6;0,5\n'
    Path("log.csv").write_text(rows, encoding="cp1252")
    command = ["estimate", "log.csv", "--step-per-trajectory", 1, "--policy-pscore", "pscore"]
    for flag, *value in map(str.split, ADVICE):
        assert flag in ope(*command).err
        command += [flag, *value]
    assert ope(*command, *POINT, "--json").json["estimates"][0]["value"] == pytest.approx(3)


def test_state_values_are_updated_from_saved_json(ope):
    table = pd.read_csv(CLINIC)
    table[:2000].to_csv("early.csv", index=False)
    table[2000:].to_csv("late.csv", index=False)
    Path("early.json").write_text(ope("state-values", "early.csv", "--json").out)
    both = ope("state-values", "late.csv", "--previous", "early.json", "--json").json
    whole = ope("state-values", CLINIC, "--json").json
    values = [[row["weighted"] for row in result["states"]] for result in (both, whole)]
    assert values[0] == pytest.approx(values[1])


def test_users_text_stays_text(ope, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    names = ["[bold red]x[/]", "[/nothing]", ":smile:", "\x1b]0;title\x07", "\x9b2J", "<script>"]
    rows = {"state": names * 20, "action": 0, "reward": range(120), "pscore": 1}
    pd.DataFrame(rows | {"evaluation_policy_pscore": 1, "\x1b[2J": 0}).to_parquet("log.parquet")
    command = ["state-values", "log.parquet", "--step-per-trajectory", 1]
    table, as_json = ope(*command, "--html", "page.html").out, ope(*command, "--json").out
    error = ope(*command, "--reward", "absent").err + ope("estimate", "\x1b[2J.csv").err
    for name in (*names[:3], r"\x1b]0;title\x07", r"\x9b2J"):
        assert name in table
    assert r"\x1b[2J.csv" in error
    assert not any(code in table + as_json + error for code in ("\x1b]", "\x9b", "\x1b[2J"))
    assert {row["state"] for row in json.loads(as_json)["states"]} == {*names}
    assert "<script>" not in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("label", "value"), [("007", 1), ("7", 2), ("1e3", 3), ("1.50", 4)])
def test_an_action_that_looks_like_a_number_is_taken_as_spelt(ope, label, value):
    rows = "007,1,0.2\n7,2,0.2\n1e3,3,0.2\n1.50,4,0.2\nx,5,0.2\n" * 20
    Path("log.csv").write_text(f"action,reward,pscore\n{rows}")
    command = ["log.csv", "--as-is", "--step-per-trajectory", 1, "--policy-always", label, "--json"]
    assert ope("estimate", *command, *POINT).json["estimates"][0]["value"] == pytest.approx(value)
    assert ope("compare", *command).json["policies"][0]["value"] == pytest.approx(value)


def test_a_narrow_terminal_cuts_no_number(ope, monkeypatch):
    command = ["estimate", CLINIC, "--estimators", "snpdis,tis", "--random-state", 0]
    wide = ope(*command).out
    monkeypatch.setenv("COLUMNS", "30")
    assert ope(*command).out.split() == wide.split()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("estimate absent.csv", "There is no file absent.csv"),
        ("estimate *.npz", "There is no file"),
        ("estimate empty.csv", "no rows"),
        ("estimate bad.csv", "row 2 of the data, column 'pscore'"),
        ("estimate bad.csv --trajectory-id none", "--step-per-trajectory"),
        ("estimate log.csv --reward rewrd", "Did you mean 'reward'? See --reward"),
        ("estimate log.csv --reward step --reward pscore", "takes one value"),
        ("estimate log.csv --gamma 2", "less than or equal to 1. See --gamma"),
        ("estimate log.csv --gamma 0,9", "valid number"),
        ("estimate log.csv --gamma nan", "finite"),
        ("estimate log.csv --gama 1", "--gamma"),
        ("estimate log.csv --fit-folds 1", "See --fit-folds"),
        ("estimate log.csv --estimators snpdi", "Did you mean 'snpdis'"),
        ("estimate log.csv --encoding klingon", "klingon"),
        ("estimate log.csv --request absent.json", "absent.json: No such file"),
        ("estimate log.csv --request bad.csv", "not valid JSON"),
        ("estimate log.csv --html log.csv", "is an input"),
        ("estimate log.csv --html bad.csv", "not an .html file"),
        ("estimate log.csv --html absent/page.html", "a folder that exists"),
        ("estimat log.csv", "Did you mean 'estimate'"),
        ("compare log.csv", "--policy-action"),
        ("compare log.csv --policy-action conservativ", "Did you mean 'conservative'"),
        ("compare log.csv --policy-action conservative --true-values 3", "NAME=VALUE"),
    ],
)
def test_a_fault_is_a_message_on_stderr_and_nothing_is_lost(ope, arguments, message):
    files = {
        "log.csv": "".join(CLINIC.read_text().splitlines(keepends=True)[:41]),
        "bad.csv": "trajectory_id,reward,pscore,evaluation_policy_pscore\n1,1,0.5,1\n2,1,-0.69,1\n",
        "empty.csv": "",
    }
    if "trajectory-id none" in arguments:
        files["bad.csv"] = files["bad.csv"].replace("-", "")
    for name, text in files.items():
        Path(name).write_text(text)
    outcome = ope(*arguments.split())
    assert outcome.status in (1, 2)
    assert outcome.out == ""
    assert message in " ".join(outcome.err.split())
    assert {path.name: path.read_text() for path in Path().iterdir()} == files
