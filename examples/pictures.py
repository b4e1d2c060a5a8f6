"""Remakes the pictures of the workbench and of a report in docs/images, from the clinic example.

It needs Playwright, `chromium` on the PATH, and a service with no key.

    python examples/pictures.py [URL]
"""

import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def photograph(tab, name, until):
    """From the top of the page down to the element `until`."""
    size = {"width": tab.viewport_size["width"], "height": until.bounding_box()["y"] - 1}
    tab.screenshot(path=IMAGES / name, full_page=True, clip={"x": 0, "y": 0, **size})


def main(url):
    with sync_playwright() as tool:
        browser = tool.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 1000, "height": 900}, device_scale_factor=1.5)
        tab.goto(url)
        tab.get_by_role("button", name="Should a clinic").click()
        tab.frame_locator("iframe").locator("h1").wait_for()
        report = tab.locator("iframe").evaluate("frame => frame.src")
        tab.get_by_role("link", name="Start").click()
        tab.get_by_role("heading", name="Recent runs").wait_for()
        photograph(tab, "workbench.png", tab.locator("section").nth(2))
        tab.goto(report)
        photograph(tab, "report.png", tab.locator("section").nth(2))


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000")
