"""The report says what the result says, and no more."""

import re
from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest

from app.analyses import ANALYSES
from app.reports.outline import outline, sentence
from app.reports.page import render_report
from estimators import REASONS
from tests.support.report_cases import AWKWARD, CASES, answer, page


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
