"""The pages in Chromium."""

import json

import pytest

from app.origin import request_of
from tests.support.browser import barriers
from tests.support.report_cases import AWKWARD, CASES, MARKUP, answer, page

# Text that leaves its card, and axis labels that run into each other.
FAULTS = """({document, innerWidth}) => {
    const faults = [], box = node => node.getBoundingClientRect();
    for (const node of document.querySelectorAll("h1, p, dd, .name, .numbers, .badge, text")) {
        const own = box(node), card = box(node.closest("header, section"));
        if (own.left < card.left || own.right > card.right) faults.push(node.textContent);
    }
    for (const node of document.querySelectorAll("table")) {
        if (box(node).width > box(node.parentElement).width + 1) faults.push(node.ariaLabel);
    }
    for (const node of document.querySelectorAll(".ticks text + text")) {
        const [a, b] = [box(node), box(node.previousElementSibling)];
        if (a.left < b.right && b.left < a.right) faults.push(node.textContent);
    }
    return document.documentElement.scrollWidth > innerWidth ? ["the page", ...faults] : faults;
}"""
# In a frame that is never painted, which is several times quicker than resizing the window.
FAULTS_BY_WIDTH = f"""([html, widths]) => {{
    const frame = document.body.appendChild(document.createElement("iframe"));
    frame.style.cssText = "visibility: hidden; border: 0; height: 800px";
    frame.contentDocument.write(html);
    frame.contentDocument.close();
    const faults = widths.flatMap(width => {{
        frame.style.width = `${{width}}px`;
        if (frame.contentWindow.innerWidth != width) throw new Error("it kept its width");
        if (!frame.contentDocument.querySelector("h1")) throw new Error("it is empty");
        return ({FAULTS})(frame.contentWindow).map(fault => [width, fault]);
    }});
    frame.remove();
    return faults;
}}"""


@pytest.fixture(scope="module")
def shared_tab(browser):
    return browser.new_page()


@pytest.fixture
def tab(shared_tab):
    """A tab in which any request, or any complaint about the page, fails the test."""
    heard = []

    def hear(event):
        heard.append(event)

    for kind in ("request", "console", "pageerror"):
        shared_tab.on(kind, hear)
    yield shared_tab
    for kind in ("request", "console", "pageerror"):
        shared_tab.remove_listener(kind, hear)
    assert heard == []


@pytest.mark.parametrize(("name", "case"), CASES)
def test_a_page_fits_a_desktop_a_tablet_a_phone_and_a4(tab, name, case):
    # A4, less Chromium's margins, is 718 px wide.
    for media, widths in (("print", [718]), ("screen", [1100, 768, 360])):
        tab.emulate_media(media=media)
        assert tab.evaluate(FAULTS_BY_WIDTH, [page(name, case), widths]) == []


@pytest.mark.parametrize("name", [name for name, case in CASES if case == "names"])
def test_users_text_stays_text(tab, name):
    tab.set_content(page(name, "names"))
    assert tab.locator("script, img, iframe, a").count() == 0
    assert tab.title() != "ran"
    assert MARKUP in tab.locator("main").text_content()
    assert json.loads(tab.locator("#settings pre").text_content()) == request_of(
        answer(name, "names")[1]
    )


@pytest.mark.parametrize("name", [name for name, case in CASES if case == "plain"])
def test_a_report_has_no_barrier_to_access(tab, name):
    tab.set_content(page(name, "plain"))
    assert barriers(tab) == []


def test_a_policys_name_is_shown_as_typed_in_the_answer_and_the_plot(tab):
    tab.set_content(page("comparisons", "names"))
    assert tab.locator("h1").inner_text().startswith(f"Ship '{MARKUP}'")
    assert {*AWKWARD[:3], AWKWARD[5]} < set(tab.locator(".name bdi").all_inner_texts())


def test_bars_stand_where_their_numbers_say(tab):
    tab.set_viewport_size({"width": 1100, "height": 800})
    tab.set_content(page("comparisons", "plain"))
    plot = tab.locator(".forest").first

    def middle(locator):
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2

    zero, tick = middle(plot.locator("line.reference").first), plot.locator(".edge text").last
    pixels = (middle(plot.locator(".grid").last) - zero) / float(tick.text_content())
    for row in answer("comparisons", "plain")[0]["policies"]:
        if row["reliability"] != "unreliable":
            drawn = plot.locator(".row", has_text=row["policy"])
            centre = (row["difference_lower"] + row["difference_upper"]) / 2
            assert middle(drawn.locator(".bar")) == pytest.approx(zero + pixels * centre, abs=1)
            dot = zero + pixels * row["difference"]
            assert middle(drawn.locator("circle")) == pytest.approx(dot, abs=1)


def test_a_jobs_report_is_served_with_its_styles_and_its_seed(browser, http):
    log = {"step_per_trajectory": 1, "reward": [0, 1] * 100, "pscore": [0.5] * 200}
    body = {"data": log, "policies": {MARKUP: {"evaluation_policy_pscore": [0.1, 0.9] * 100}}}
    job = f"/v1/jobs/{http.post('/v1/comparisons/jobs', json=body).json()['id']}"
    seed = http.get(job, headers={"prefer": "wait=60"}).json()["result"]["random_state"]
    tab = browser.new_page()
    tab.goto(str(http.base_url.join(f"{job}/report")))
    assert tab.locator("h1").inner_text().startswith(f"Ship '{MARKUP}': reward +")
    assert tab.locator(".figures").evaluate("node => getComputedStyle(node).display") == "grid"
    assert str(seed) in tab.locator("section").last.inner_text()
