"""Policies that are rules, and forms that were filled in earlier, in Chromium."""

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.stats import norm

from app.examples import as_csv
from tests.support.workbench import store, ward

SHELVES = ["sale", "new <b>", "O'Neil, Ltd"]
_RNG = np.random.default_rng(0)
SHOWN, SCORES = _RNG.integers(3, size=900), _RNG.normal(size=(900, 3))
SPENT = (SHOWN + SCORES[np.arange(900), SHOWN] + 5).round(3)
LOG = [
    ["Shown", "Chance", "Revenue", "30", "m1", "m2", "m3"],
    *([SHELVES[a], 1 / 3, x, 9 - x, *m] for a, x, m in zip(SHOWN, SPENT, SCORES, strict=True)),
]
BEST = SCORES.argmax(axis=1) == SHOWN


def weighted(chances):
    return pytest.approx(np.average(SPENT, weights=chances))


def values(bench):
    return {row["policy"]: row["value"] for row in bench.result["policies"]}


def by_scores(bench, within=None):
    bench.choose("Described by", "A model's score for each action", within)
    for shelf, column in zip(SHELVES, ["m1", "m2", "m3"], strict=True):
        bench.choose(f"Score of “{shelf}”", column, within)


def test_candidates_can_be_a_constant_uniform_or_by_scores(bench):
    bench.upload(LOG)
    first, second, third = (bench.group(f"Policy {n}") for n in (1, 2, 3))
    bench.choose("Described by", "Always one action", first)
    expect(bench.field("The action", bench.refusal())).to_be_focused()
    bench.choose("The action", SHELVES[2], first)
    bench.add("policy")
    bench.choose("Described by", "Every action alike", second)
    bench.add("policy")
    by_scores(bench, third)
    bench.choose("It takes", "The highest, but at times any", third)
    bench.field("Chance of a random action, in %").fill("130")
    expect(bench.field("Chance of a random action, in %", bench.refusal())).to_be_focused()
    bench.field("Chance of a random action, in %").fill("30")
    bench.field("Name", third).fill("model")
    bench.run()
    found = values(bench)
    assert found == {
        f"always {SHELVES[2]}": weighted(SHOWN == 2),
        "every action alike": weighted(None),
        "model": weighted(0.7 * BEST + 0.1),
    }
    expect(bench.report.locator(".facts")).to_contain_text(
        "alike, model (the highest of the scores in “m3”, “m2”, “m1”, but at random 30% of"
    )
    bench.tab.get_by_role("link", name="Change and run again").click()
    bench.choose("The action", "sale")
    bench.run()
    del found[f"always {SHELVES[2]}"]
    assert values(bench) == found | {"always sale": weighted(SHOWN == 0)}


def test_a_target_can_follow_scores_that_follow_its_candidates(bench):
    offers = np.arange(900)[:, None] % 50 + [0, 7, 3]
    rows = zip(offers[np.arange(900), SHOWN], SPENT, offers.tolist(), SCORES.tolist(), strict=True)
    head = ["Item", "Chance", "Revenue", "candidates", "m"]
    bench.upload([head, *([a, 1 / 3, x, str(each), str(m)] for a, x, each, m in rows)])
    bench.pick("What is one policy worth?")
    expect(bench.field("Described by")).not_to_contain_text("score for each action")
    bench.choose("Described by", "A model's scores, in one column")
    bench.choose("In the column", "m")
    bench.run()
    found = {row["estimator"]: row["value"] for row in bench.result["estimates"]}
    assert found["snpdis"] == weighted(BEST)
    expect(bench.report.locator(".facts")).to_contain_text("the highest of the scores in “m”")


def test_a_candidate_can_be_a_table(bench):
    bench.upload([[*row, "Aisle" if at == 0 else at % 2] for at, row in enumerate(LOG)])
    bench.choose("Described by", "A table of what to do")
    expect(bench.field("The table's file", bench.refusal())).to_be_focused()
    bare = {"name": "bare.csv", "mimeType": "text/csv", "buffer": b"a,b\n0.2,0.8\n"}
    bench.field("The table's file").set_input_files(bare)
    expect(bench.group("Policy 1")).to_contain_text("bare.csv: Its first line must name")
    content = as_csv([["Aisle", "Shown"], [1, SHELVES[0]], [0, SHELVES[2]]]).encode()
    file = {"name": "plan.csv", "mimeType": "text/csv", "buffer": content}
    bench.redrawing(lambda: bench.field("The table's file").set_input_files(file))
    for _ in range(2):
        bench.run()
        assert values(bench) == {"plan": weighted(np.arange(900) % 2 * 2 == SHOWN)}
        bench.tab.get_by_role("link", name="Change and run again").click()
        expect(bench.group("Policy 1")).to_contain_text("looked up by Aisle")


def test_a_target_can_be_a_gaussian(bench):
    doses, means = SCORES[:, 0], SCORES[:, 1] / 4
    rows = zip(doses, norm.pdf(doses), SPENT, means, strict=True)
    bench.upload([["action", "pscore", "reward", "Advice"], *rows])
    bench.pick("What is one policy worth?")
    bench.choose("Described by", "A Gaussian, for a dose or a price")
    bench.choose("Its mean", "Advice")
    expect(bench.field("Standard deviation", bench.refusal())).to_be_focused()
    bench.field("Standard deviation").fill("0,8")
    bench.run()
    found = {row["estimator"]: row["value"] for row in bench.result["estimates"]}
    assert found["snpdis"] == weighted(norm.pdf(doses, means, 0.8) / norm.pdf(doses))
    bench.tab.get_by_role("link", name="Change and run again").click()
    expect(bench.field("Standard deviation")).to_have_value("0.8")


def test_a_chance_of_treatment_is_not_filled_in_and_is_doubted_if_chosen(bench):
    rows = zip(1 * (SHOWN == 0), SPENT, strict=True)
    bench.upload([["Treated", "Outcome", "Propensity"], *([*row, 1 / 3] for row in rows)])
    assert bench.chosen("Chance of that action") == "Choose a column…"
    bench.choose("Chance of that action", "Propensity")
    expect(bench.tab.locator(".doubt")).to_contain_text("the chance that “Treated” is “1”")


def test_an_even_split_needs_no_column_of_chances(bench):
    bench.upload([[row[0], *row[2:]] for row in LOG])
    bench.pick("What is one policy worth?")
    by_scores(bench)
    bench.choose("It takes", "Higher scores more often")
    bench.field("Temperature").fill("warm")
    expect(bench.field("Temperature", bench.refusal())).to_be_focused()
    bench.field("Temperature").fill("0,8")
    expect(bench.refusal()).to_contain_text("“Measurements” and tick “It was not logged”")
    bench.redrawing(bench.field("All actions were equally likely").click)
    bench.run()
    odds = np.exp(SCORES / 0.8)
    found = {row["estimator"]: row["value"] for row in bench.result["estimates"]}
    assert found["snpdis"] == weighted(odds[np.arange(900), SHOWN] / odds.sum(axis=1))
    bench.tab.get_by_role("link", name="Change and run again").click()
    expect(bench.field("All actions were equally likely")).to_be_checked()


def test_what_an_earlier_file_left_in_the_form_is_on_show_and_can_be_cleared(bench):
    bench.upload(LOG)
    bench.unfold("More settings")
    bench.field("Risk of error").fill("0.4")
    bench.unfold("More columns")
    bench.choose("Sample weight", "30")
    bench.tab.get_by_role("link", name="Start").click()
    bench.tab.locator("#run").wait_for(state="detached")
    bench.upload(LOG[:500])
    expect(bench.field("Risk of error")).to_be_visible()
    expect(bench.field("Sample weight")).to_be_visible()
    bench.redrawing(bench.button("Start afresh").click)
    bench.choose("Described by", "Every action alike")
    bench.run()
    assert not {"alpha", "sample_weight"} & {*bench.sent, *bench.sent["data"]}


def test_a_file_whose_rows_form_episodes_does_not_inherit_that_each_stands_alone(bench):
    head, *rows = ward()
    bench.upload([head, *rows[::4]])
    expect(bench.tab.get_by_role("radio", name="Each row stands alone")).to_be_checked()
    bench.unfold("Replace the file")
    bench.upload(ward())
    expect(bench.refusal()).to_contain_text("Say how the rows form episodes.")
    bench.pick("Rows share an id")
    assert (bench.chosen("Episode id"), bench.chosen("Order of steps")) == ("Patient ID", "Visit")


def test_a_rerun_keeps_the_first_metric_first_though_another_is_named_by_a_number(
    visit, server, http
):
    body = {
        "dataset_id": store(http, LOG),
        "data": {"step_per_trajectory": 1, "action": "Shown", "pscore": "Chance"},
        "policies": {"sale": {"evaluation_policy": {"action": "sale"}}},
        "metrics": {"Revenue": {"reward": "Revenue"}, "other": {"reward": "30"}},
        "direction": "lower",
    }
    job = http.post("/v1/comparisons/jobs", json=body, headers={"Prefer": "wait=60"}).json()
    bench = visit(server, f"/#/logs/{body['dataset_id']}?run={job['id']}")
    bench.field("Name", bench.group("Metric 2")).fill("")
    assert bench.run() == job["result"]["headline"]
    assert list(bench.sent["metrics"]) == ["Revenue", "metric 30"]
