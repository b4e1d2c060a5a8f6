"""Chromium, and the check that a page is open to everyone."""

import shutil

from axe_playwright_python.base import AXE_SCRIPT

CHROMIUM = shutil.which("chromium")
# The rules of axe-core whose outcome depends on the width, on a page that hides nothing by width.
LAYOUT_RULES = ["color-contrast", "link-in-text-block", "scrollable-region-focusable"]


def barriers(tab, only=None):
    """What axe-core finds against WCAG A and AA and its own best practices, however slight."""
    if not tab.evaluate("'axe' in window"):
        tab.evaluate(AXE_SCRIPT)
    options = {"iframes": False, "resultTypes": ["violations"]} | (
        {"runOnly": only} if only else {}
    )
    found = tab.evaluate("options => axe.run(options).then(found => found.violations)", options)
    return [
        (rule["id"], rule["impact"], node["html"][:200]) for rule in found for node in rule["nodes"]
    ]
