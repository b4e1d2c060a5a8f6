"""From a file to a report, in Chromium."""

import csv
import gzip
import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from app.examples import as_csv
from tests.support.report_cases import MARKUP
from tests.support.server import Server
from tests.support.workbench import KEY, WARD_POLICIES, visits, ward, with_cell
from tests.support.workloads import bandit, submit, upload

WARD = {
    "trajectory_id": "Patient ID",
    "step": "Visit",
    "state": "Severity",
    "action": "Treatment",
    "pscore": "Propensity",
    "reward": "Good days",
}
TARGET = {"data": WARD | {"evaluation_policy_action": "New guideline"}}
POLICIES = {name: {"evaluation_policy_action": name} for name in WARD_POLICIES}
DRAWS = {"value": "Good days", "target_density": "Visit", "proposal_density": "Propensity"}
QUESTIONS = {
    "comparisons": (
        "Which policy is best?",
        {"data": WARD, "policies": POLICIES},
        "Ship 'New guideline'",
    ),
    "estimates": ("What is one policy worth?", TARGET, "The target policy is worth 8"),
    "distributions": ("How bad are the worst cases?", TARGET, "return averages 8"),
    "state-values": ("What is each situation worth?", TARGET, "in state “mild”"),
    "improvements": (
        "What policy does the log suggest?",
        {"data": WARD},
        "learned policy is worth",
    ),
    "expectations": ("What is an average under other odds?", {"data": DRAWS}, "The expectation"),
}


def test_a_file_with_its_own_names_gets_each_answer_that_the_api_gives(visit, locked):
    bench = visit(locked)
    bench.sign_in()
    bench.upload(ward())
    expect(bench.tab.locator("tbody tr").first).to_have_text(
        "11moderatepills0.6517pillsrestinfusion"
    )
    for analysis, (question, body, words) in QUESTIONS.items():
        bench.pick(question)
        if analysis == "expectations":
            for field, column in DRAWS.items():
                bench.choose(field.replace("_", " ").capitalize(), column)
        assert words in bench.run()
        result = bench.result
        fixed = {name: result[name] for name in ("dataset_id", "random_state")}
        with locked.client(headers={"X-API-Key": KEY.encode()}) as http:
            assert http.post(f"/v1/{analysis}", json=body | fixed).json() == result
        bench.tab.go_back()


def test_a_first_visit_is_one_click_from_an_answer(bench):
    bench.tab.get_by_role("button", name="Should a clinic").click()
    expect(bench.report.locator("h1")).to_contain_text("Ship 'guideline': reward +8.2%")
    expect(bench.report.locator(".facts")).to_contain_text("example-clinic")
    whole = "frame => frame.clientHeight >= frame.contentDocument.documentElement.scrollHeight"
    bench.tab.wait_for_function(whole, arg=bench.tab.locator("iframe").element_handle())


def test_a_bad_cell_shows_beside_its_field_and_the_mended_file_finds_the_form_as_it_was(bench):
    bench.upload(with_cell(ward(), 41, "Propensity", 65))
    bench.field("Name", bench.group("Policy 1")).fill("Our plan")
    bench.redrawing(bench.button("Remove policy 3").click)
    bench.unfold("More settings")
    bench.field("Seed").fill("7")
    place = bench.refusal()
    expect(place).to_contain_text("In row 42 of the data, column 'Propensity': 65")
    expect(place.get_by_role("cell", name="65", exact=True)).to_be_visible()
    expect(bench.field("Chance of that action", place)).to_be_focused()
    bench.unfold("Replace the file")
    bench.upload(ward())
    assert bench.run().startswith("Ship 'Our plan'")
    assert (list(bench.sent["policies"]), bench.sent["random_state"]) == (
        ["Our plan", "Cautious"],
        7,
    )


def test_each_kind_of_fault_finds_its_field(bench):
    bench.upload(ward())
    second = bench.group("Policy 2")
    bench.choose("Described by", "Its chance of the action taken", second)
    expect(bench.field("In the column", bench.refusal())).to_have_id("policy-1-column")
    bench.choose("In the column", "Good days", second)
    expect(bench.refusal()).to_contain_text("column 'Good days'")
    expect(second.locator(".fault")).to_be_visible()
    bench.choose("Described by", "The action it would take", second)
    bench.field("Name", second).fill("Bold")
    expect(bench.refusal()).to_contain_text("Another has this name")
    bench.field("Name", second).fill("")
    bench.unfold("More settings")
    bench.field("Discount").fill("2")
    bench.unfold("More settings")
    expect(bench.field("Discount", bench.refusal())).to_be_visible()
    bench.field("Discount").fill("0.9")
    bench.choose("Reward", "Choose a column…")
    expect(bench.field("Reward", bench.refusal())).to_be_visible()
    bench.choose("Reward", "Good days")
    bench.tab.reload()
    assert "'New guideline'" in bench.run()
    assert bench.sent["gamma"] == 0.9


def test_a_file_that_is_refused_is_read_again_another_way(bench):
    bench.send_file(b"x", "notes.pdf")
    expect(bench.tab.get_by_role("alert")).to_contain_text("notes.pdf: This kind of file cannot")
    text = "Ward 7, exported on Monday\n" + as_csv(ward()).replace(",", ";").replace(".", ",")
    bench.send_file(gzip.compress(text.encode()), "Größe.CSV.gz")
    expect(bench.tab.get_by_role("alert")).to_contain_text("Größe.CSV.gz: ")
    bench.field("Lines above the header").fill("1")
    bench.until_next_log(bench.button("Read the file again").click)
    expect(bench.refusal()).to_contain_text("“Decimal mark” set to comma")
    bench.unfold("Replace the file")
    bench.choose("Decimal mark", "comma")
    bench.until_next_log(bench.button("Read the file again").click)
    assert bench.run().startswith("Ship 'New guideline'")


def test_a_policy_can_give_a_chance_for_each_action_on_part_of_the_log(bench):
    head, *rows = visits()
    bench.upload([[*head, "a", "b", "c"], *([*row, 0.1, 0.2, 0.7] for row in rows)], "visits.csv")
    assert (bench.chosen("Reward"), bench.chosen("Person or site")) == ("bought", "customer")
    bench.pick("What is one policy worth?")
    bench.choose("Described by", "Its chance of each action")
    for offer, column in {"none": "a", "free shipping": "b", "discount": "c"}.items():
        bench.choose(f"Chance of “{offer}”", column)
    bench.unfold("Use only part of the log")
    bench.add("condition")
    bench.choose("Column", "device")
    bench.field("Value").fill("phone")
    bench.run()
    chances = {"none": 0.1, "free shipping": 0.2, "discount": 0.7}
    kept = [(chances[row[3]] / row[4], row[5]) for row in rows if row[2] == "phone"]
    by_hand = sum(w * bought for w, bought in kept) / sum(w for w, _ in kept)
    values = {row["estimator"]: row["value"] for row in bench.result["estimates"]}
    assert values["snpdis"] == pytest.approx(by_hand)
    expect(bench.report.locator(".facts")).to_contain_text("device is phone")


def test_metrics_a_guardrail_segments_and_a_baseline_make_a_scorecard(bench):
    bench.upload(visits(), "visits.csv")
    bench.field("Name", bench.group("Policy 2")).fill("today")
    bench.tab.keyboard.press("Tab")
    bench.choose("Measure gains from", "today")
    bench.choose("Break down by", "device")
    bench.field("Gain worth finding, in %").fill("2,5 %")
    bench.add("metric")
    second = bench.group("Metric 2")
    expect(bench.refusal()).to_contain_text("Choose the column that holds this metric.")
    bench.choose("Column", "revenue", second)
    bench.choose("Divided by", "device", second)
    expect(bench.field("Divided by", bench.refusal())).to_have_id("metric-1-per")
    bench.choose("Divided by", "bought", second)
    bench.field("Most harm allowed, in %", second).fill("-7")
    expect(bench.field("Most harm allowed, in %", bench.refusal())).to_have_value("-7")
    bench.field("Most harm allowed, in %", second).fill("7")
    assert "against 'today'" in bench.run()
    sent, first = bench.sent, bench.result
    assert (sent["baseline"], sent["target_lift"], sent["data"]["segment"]) == (
        "today",
        0.025,
        "device",
    )
    assert sent["metrics"] == {
        "bought": {"reward": "bought"},
        "revenue per bought": {"reward": "revenue", "per": "bought", "max_harm": 0.07},
    }
    expect(bench.report.get_by_role("table", name="Segments")).to_contain_text("phone")
    bench.tab.get_by_role("link", name="Change and run again").click()
    bench.run()
    assert bench.result == first


def test_a_cost_stays_a_cost_when_the_question_changes(bench):
    bench.upload(ward())
    bench.choose("Which way is better", "Lower is better")
    bench.pick("How bad are the worst cases?")
    bench.run()
    assert bench.sent["direction"] == "lower"


def test_a_past_run_is_found_changed_and_run_again(visit, bench, server):
    bench.upload(ward(), "tuesday.csv")
    bench.choose("Rank by", "Average of the worst (CVaR)")
    bench.field("Share that counts as worst").fill("0.25")
    bench.run()
    first, later = bench.result, visit(server, "/#/runs")
    later.tab.get_by_role("searchbox").fill("TUESDAY")
    later.tab.locator(".rows li:visible", has_text="tuesday.csv").get_by_role("link").click()
    later.tab.get_by_role("link", name="Change and run again").click()
    expect(later.field("Share that counts as worst")).to_have_value("0.25")
    later.run()
    assert later.result == first


def test_users_text_stays_text_in_the_page_the_sheet_the_shell_and_python(visit, locked, tmp_path):
    names = [MARKUP, "=1+1", "it's $(touch ran) `touch ran` \"\\"]
    head, *rows = with_cell(ward(), 0, "Severity", "<img src=x>")
    bench = visit(locked)
    bench.sign_in()
    bench.upload([[*head[:6], *names], *rows], "<b>.csv")
    assert bench.tab.locator("main").locator("script, img, b:not(.card b)").count() == 0
    assert bench.run().startswith(f"Ship '{MARKUP}'")
    bench.button("Download").click()
    with bench.tab.expect_download() as saved:
        bench.tab.get_by_role("link", name="Rows as CSV: scorecard").click()
    sheet = csv.DictReader(saved.value.path().read_text("utf-8-sig").splitlines())
    assert {row["policy"] for row in sheet} == {names[0], "'=1+1", names[2]}
    with bench.tab.expect_download() as saved:
        bench.tab.get_by_role("link", name="The report, as one file").click()
    assert "against the logging policy" in saved.value.path().read_text("utf-8")
    bench.button("Copy as code").click()
    bench.tab.context.grant_permissions(["clipboard-read"])
    for language, program in {"curl": "sh", "Python": sys.executable}.items():
        bench.button(f"Copy as {language}").click()
        code = bench.tab.evaluate("navigator.clipboard.readText()")
        env = {"OPE_API_KEY": KEY, "PATH": os.environ["PATH"]}
        printed = subprocess.check_output([program, "-c", code], cwd=tmp_path, env=env)
        assert (json.loads(printed), KEY in code) == (bench.result, False)
    assert list(tmp_path.iterdir()) == []


def test_a_link_to_a_report_asks_for_the_key_once(visit, locked):
    with locked.client(headers={"X-API-Key": KEY.encode()}) as http:
        job = http.post("/v1/estimates/jobs", json=bandit(200)).json()
    bench = visit(locked, job["report_url"])
    bench.sign_in("a guess")
    expect(bench.tab.get_by_role("alert")).to_have_text("That is not this service's key.")
    bench.sign_in()
    expect(bench.report.locator("h1")).to_contain_text("The target policy is worth")
    bench.button("Share").click()
    expect(bench.field("Link")).to_have_value(f"{locked.url}/#/runs/{job['id']}")
    other = bench.tab.context.new_page()
    assert other.goto(locked.url + job["report_url"]).url.endswith("/report")
    expect(other.locator("h1")).to_contain_text("The target policy is worth")
    kept = "JSON.stringify([localStorage, sessionStorage, document.cookie])"
    assert bench.tab.evaluate(kept) == '[{},{},""]'
    bench.button("Sign out").click()
    expect(bench.field("API key")).to_be_focused()
    other.reload()
    expect(other.get_by_label("API key")).to_be_visible()


def test_a_page_on_another_port_cannot_write_with_the_session(visit, locked, server):
    bench = visit(locked)
    bench.sign_in()
    bench.tab.locator("input[type=file]").wait_for(state="attached")
    other = bench.tab.context.new_page()
    other.goto(server.url + "/healthz")
    forms = """url => {
        const form = Object.assign(document.createElement("form"), {method: "post", action: url});
        document.body.append(form);
        form.submit();
    }"""
    with other.expect_response(url := f"{locked.url}/v1/jobs/{'0' * 32}/cancel") as reply:
        other.evaluate(forms, url)
    assert "ope_session" in reply.value.request.all_headers()["cookie"]
    assert reply.value.status == 403
    other.wait_for_url(url)  # Chromium may never close a tab that is between two pages.


def test_a_report_that_is_not_ready_shows_its_run_and_then_itself(visit, tmp_path):
    with Server(tmp_path, workers=0) as server, server.client() as http:
        first, second = (submit(http, upload(http, bandit(200, seed))) for seed in range(2))
        waiting, cancelled = (visit(server, f"/v1/jobs/{id}/report") for id in (first, second))
        expect(waiting.tab.get_by_role("status")).to_have_text("Waiting for its turn…")
        cancelled.button("Cancel").click()
        expect(cancelled.tab.get_by_role("status")).to_have_text("This run was cancelled.")
        cancelled.tab.once("dialog", lambda dialog: dialog.accept())
        cancelled.button("Delete").click()
        expect(cancelled.tab.locator(".rows li")).to_have_count(1)
        server.stop()
        server.settings["workers"] = 1
        server.start()
        expect(waiting.report.locator("h1")).to_contain_text("The target policy is worth")
        waiting.complaints = [text for text in waiting.complaints if "net::ERR" not in text]
