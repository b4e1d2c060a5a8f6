"""The report says what the result says, and no more."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import numpy as np
import pytest

from app.analyses import ANALYSES
from app.reports.outline import outline, sentence
from app.reports.page import render_report
from app.reports.phrases import against_logger
from estimators import CATALOGUE, CDF_ESTIMATORS, REASONS
from tests.support.report_cases import AWKWARD, CASES, answer, log, page


def report(name, case):
    return outline(name, *answer(name, case))


def numbers_in(text):
    found = re.findall(r"−?\d[\d,]*\.\d+", text)
    return [float(number.replace("−", "-").replace(",", "")) for number in found]


def test_every_analysis_has_cases():
    assert {name for name, _ in CASES} == {analysis.name for analysis in ANALYSES}


@pytest.mark.parametrize(("name", "case"), CASES)
def test_no_missing_number_leaks_and_every_reason_has_a_sentence(name, case):
    assert not re.search(r"\b(None|nan|inf|Undefined)\b", page(name, case))
    made = report(name, case)
    assert "—" not in made.answer + made.detail
    assert {*made.reasons, *made.other_reasons} <= REASONS.keys()
    assert bool(made.reasons) == (made.reliability != "ok")
    assert ("cannot tell" in made.answer) == (made.reliability == "unreliable")


def test_the_answer_quotes_the_recommended_estimate():
    result, _ = answer("estimates", "plain")
    row = next(row for row in result["estimates"] if row["estimator"] == result["recommended"])
    made = report("estimates", "plain")
    expected = [row["value"], row["lower"], row["upper"]]
    assert numbers_in(made.answer) == pytest.approx(expected, abs=0.005)
    assert (made.reliability, made.reasons) == (row["reliability"], row["reasons"])


def test_the_interval_is_named_by_the_level_asked_for():
    result, settings = answer("estimates", "plain")
    assert "(99.9% interval: " in outline("estimates", result, settings | {"alpha": 0.001}).answer
    assert "interval:" not in report("estimates", "points").answer


def test_an_estimate_gets_each_plot_that_applies():
    titles = [section.title for section in report("estimates", "auto").sections]
    assert titles[1:3] == ["Effective sample size by step", "The weights"]
    assert {"How n_step_pdis moves sm_sndr", "How threshold moves clipped_is"} <= set(titles)
    assert titles[1] not in [section.title for section in report("estimates", "bandit").sections]


def test_an_unreliable_leader_is_passed_over_and_named():
    made = report("comparisons", "plain")
    assert made.answer.startswith("Ship 'bold': reward +")
    assert made.detail.endswith("“radical” ranks higher, but its estimate is unreliable.")
    assert "of resamples" not in page("comparisons", "plain")


def test_a_policy_that_a_guardrail_puts_ahead_is_not_said_to_rank_first():
    result, settings = deepcopy(answer("comparisons", "scorecard"))
    first, lead = (row["policy"] for row in result["policies"] if row["policy"] != AWKWARD[1])
    for row in result["policies"]:
        row.update(reliability="ok", probability_best=float(row["policy"] == first))
    for row in result["scorecard"]:
        row["guardrail"] = row["guardrail"] and "breached"
    for test in result["segment_tests"]:
        test["differ"] = True
    made = outline("comparisons", result | {"leading": lead}, settings)
    assert "It ranks first in" not in [figure.label for figure in made.figures]
    assert f"The effect of “{lead}” on gain" in made.detail
    assert made.detail.endswith(f"ranks higher, but it breaches the guardrail on {AWKWARD[0]}.")


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("points", "against the logging policy. It has no interval."),
        ("worse", "Do not ship 'thrifty': it is worse"),
        ("level", "Nothing to ship: 'same' acts as the logging policy does."),
        ("cvar", "Ship 'bold'"),
    ],
)
def test_a_comparison_claims_only_what_was_decided(case, words):
    assert words in report("comparisons", case).answer


@pytest.mark.parametrize("name", ["comparisons", "state-values", "improvements"])
def test_a_long_list_is_cut_and_says_so(name):
    html = page(name, "long")
    assert re.search(r"Shown: 100 of 1[25]0 rows", html)
    assert len(html) < 200_000


def test_a_comparison_lists_what_was_fitted_for_each_policy():
    table = report("comparisons", "fitted").sections[-1].body
    assert table.columns[:2] == ["Policy", "Field"]
    assert {row[0] for row in table.rows} == set(AWKWARD[:2])
    assert "<script" not in page("comparisons", "fitted")


def test_a_winner_far_down_the_ranking_is_still_drawn():
    result, settings = deepcopy(answer("comparisons", "long"))
    for row in result["policies"][:110]:
        row.update(reliability="unreliable", decision="undecided")
    winner = result["policies"][110]
    winner["decision"], result["leading"] = "better", winner["policy"]
    assert (
        outline("comparisons", result, settings).sections[0].body.bars[-1].label == winner["policy"]
    )


@pytest.mark.parametrize(
    ("logged", "words"),
    [
        (77.34, "77.34, which lies just above that interval's end, 77.28."),
        (73.87, "73.87, which lies just below that interval's end, 73.91."),
        (77.27, "77.3, which lies inside that interval."),
        (78, "78.0, which lies above that interval."),
    ],
)
def test_the_logger_is_never_said_to_lie_beyond_an_end_that_reads_the_same(logged, words):
    row = {"value": 75.6, "lower": 73.91, "upper": 77.28, "reliability": "ok"}
    assert against_logger(row, logged) == f"The logging policy earned {words}"


def test_steps_are_counted_from_1():
    made = report("estimates", "plain")
    assert list(made.sections[1].body.series[0].x) == [1, 2, 3, 4, 5, 6]
    assert made.sections[1].caption.endswith("at step 6.")


def test_a_tail_is_held_against_the_logs_own_tail():
    result, _ = answer("distributions", "plain")
    returns = np.sort(log()["reward"].reshape(-1, 6).sum(axis=1))
    logged = next(row for row in result["behavior_risk"] if row["level"] == 0.1)
    assert (logged["quantile"], logged["cvar"]) == pytest.approx(
        (returns[99], returns[:100].mean())
    )
    made = report("distributions", "plain")
    tail = numbers_in(made.answer)[1]
    assert numbers_in(made.detail) == pytest.approx(
        [logged["cvar"], tail - logged["cvar"]], abs=0.051
    )


def test_where_lower_is_better_the_logs_own_tail_is_its_highest_returns():
    returns = np.sort(log()["reward"].reshape(-1, 6).sum(axis=1))
    logged = answer("distributions", "costs")[0]["behavior_risk"][1]
    expected = {"level": 0.1, "quantile": returns[-100], "cvar": returns[-100:].mean()}
    assert logged == pytest.approx(expected)
    assert report("distributions", "costs").detail.endswith("and lower is better.")


def test_a_comparison_draws_no_second_interval_for_what_it_decides():
    plots = [x.title for x in report("comparisons", "plain").sections if x.body.kind == "forest"]
    assert plots == ["Difference from the logging policy, on average"]


@pytest.mark.parametrize("case", ["worse by cvar", "worse by quantile"])
def test_a_policy_that_is_worse_than_the_logger_never_leads_by_its_tail(case):
    assert answer("comparisons", case)[0]["recommended"] is None
    assert report("comparisons", case).answer.startswith("Do not ship")


def test_a_states_value_is_held_against_what_the_log_earned_from_the_same_visits():
    data = log()
    states, left = data["state"].reshape(-1, 6), data["reward"].reshape(-1, 6)[:, ::-1].cumsum(1)
    for row in answer("state-values", "plain")[0]["states"]:
        there = states == row["state"]
        earned = left[np.arange(len(left)), 5 - there.argmax(axis=1)][there.any(axis=1)]
        assert row["behavior_value"] == pytest.approx(earned.mean())
    detail = report("state-values", "plain").detail
    assert "From the same visits, the logging policy earned" in detail
    assert "first visit" in detail
    assert "steps are left" in detail


@pytest.mark.parametrize("name", ["distributions", "state-values"])
def test_a_result_without_the_logs_own_numbers_still_has_a_report(name):
    result, settings = deepcopy(answer(name, "plain"))
    result.pop("behavior_risk", None)
    for row in (*result.get("states", ()), *result.get("actions", ())):
        del row["behavior_value"]
    del settings["origin"]
    assert "None" not in render_report(name, result, settings)


@pytest.mark.parametrize(("name", "case"), [key for key in CASES if key[1] in ("plain", "auto")])
def test_every_estimator_that_a_page_names_is_explained(name, case):
    shown, _, rest = page(name, case).partition('<section id="terms">')
    words = set(re.findall(r"\w+", shown.partition("</style>")[2]))
    explained = set(re.findall(r"<dt><code>(\w+)</code>", rest))
    assert words & {*CATALOGUE, *CDF_ESTIMATORS} == explained
    assert "<span>Interval</span>" in rest


def test_a_reason_from_another_release_is_still_shown():
    assert sentence("retired_code", {}) == "Retired code."


def test_threads_make_the_same_pages_and_leave_the_result_alone():
    cases = [key for key in CASES if key[1] in ("plain", "names")]
    before = deepcopy([answer(*key) for key in cases])
    alone = [page(*key) for key in cases]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda key: render_report(key[0], *answer(*key)), cases * 4))
    assert together == alone * 4
    assert [answer(*key) for key in cases] == before
