"""Runs the manual's recipes for SCOPE-RL and obp with the real packages, against a service."""

import os
import re
import subprocess

import typer

from benchmarks.options import PEERS, Python
from benchmarks.served import serving
from tests.support.server import ROOT

COMMAND = "benchmarks service recipes"


def main(peers: Python = PEERS):
    texts = {page: page.read_text(encoding="utf-8") for page in (ROOT / "docs").rglob("*.md")}
    pages = {page: text for page, text in texts.items() if COMMAND in text and "```python" in text}
    if not pages:
        raise SystemExit(f"No page with Python blocks names `{COMMAND}`.")
    codes = []
    with serving() as (server, _):
        env = os.environ | {"OPE_URL": server.url, "PYTHONPATH": str(ROOT / "client")}
        for page, text in pages.items():
            blocks = re.findall(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
            command = [peers, "-W", "ignore", "-c", "\n".join(blocks)]
            codes.append(subprocess.run(command, env=env).returncode)
            print(f"{page.name}: {len(blocks)} blocks {'failed' if codes[-1] else 'ran'}")
    raise typer.Exit(int(any(codes)))
