"""Chromium, and the check that a page is open to everyone."""

import shutil

from axe_playwright_python.sync_playwright import Axe

CHROMIUM = shutil.which("chromium")


def barriers(tab):
    """What axe-core finds against WCAG A and AA and its own best practices, however slight."""
    found = Axe().run(tab, options={"iframes": False, "resultTypes": ["violations"]})
    return [
        (rule["id"], rule["impact"], node["html"][:200])
        for rule in found.response["violations"]
        for node in rule["nodes"]
    ]
