"""Every screen, by keyboard, at phone width, and under axe-core."""

from playwright.sync_api import expect

from app.examples import as_csv
from tests.support.browser import LAYOUT_RULES, barriers
from tests.support.workbench import ward, with_cell


def check(tab):
    for width in (390, 768, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        if width != 768:
            assert barriers(tab, LAYOUT_RULES if width == 1280 else None) == []


def test_every_screen_fits_and_has_no_barrier(visit, locked):
    bench = visit(locked)
    tab = bench.tab
    bench.sign_in("a guess")
    tab.get_by_role("alert").wait_for()
    check(tab)
    bench.sign_in()
    bench.upload(with_cell(ward(), 3, "Cautious", "W" * 300), f"{'w' * 200}.csv")
    bench.run()
    for panel in ("Download", "Copy as code"):
        bench.button(panel).click()
        check(tab)
    tab.go_back()
    bench.choose("Reward", "Cautious")
    bench.refusal().get_by_role("table").wait_for()
    bench.add("metric")
    bench.choose("Break down by", "Severity")
    bench.choose("Column", "Visit", bench.group("Metric 2"))
    bench.refusal().get_by_role("table").wait_for()
    tab.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    check(tab)
    for link in ("Start", "Logs", "Runs"):
        tab.get_by_role("link", name=link, exact=True).click()
        expect(tab.locator("main:not([aria-busy]) .rows li").first).to_be_visible()
        check(tab)


def test_the_keyboard_alone_goes_from_a_file_to_a_report(bench):
    tab = bench.tab

    def go_to(locator):
        for _ in range(80):
            tab.keyboard.press("Tab")
            if locator.evaluate("node => node === document.activeElement"):
                return
        raise AssertionError("Tab never gets there")

    expect(tab.locator("h1")).to_be_focused()
    with tab.expect_file_chooser() as chooser:
        go_to(tab.locator("input[type=file]"))
        tab.keyboard.press("Space")
    file = {"name": "keys.csv", "mimeType": "text/csv", "buffer": as_csv(ward()).encode()}
    bench.until_next_log(lambda: chooser.value.set_files(file))
    go_to(tab.get_by_role("radio", name="Which policy is best?"))
    bench.redrawing(lambda: tab.keyboard.press("ArrowDown"))
    expect(tab.get_by_role("radio", name="What is one policy worth?")).to_be_focused()
    go_to(bench.field("In the column"))
    bench.redrawing(lambda: tab.keyboard.press("ArrowDown"))
    expect(bench.field("In the column")).to_be_focused()
    go_to(bench.button("Get the answer"))
    tab.keyboard.press("Enter")
    expect(bench.report.locator(".facts")).to_contain_text("column “Cautious”")


def test_a_file_can_be_dropped(bench):
    carrying = """text => {
        const carried = new DataTransfer();
        carried.items.add(new File([text], "dropped.csv"));
        return carried;
    }"""
    carried = bench.tab.evaluate_handle(carrying, as_csv(ward()))
    bench.tab.locator(".drop").dispatch_event("drop", {"dataTransfer": carried})
    expect(bench.tab.locator("h1")).to_have_text("dropped.csv")
