"""Runs the commands of a page of the manual, in order, as a reader who pastes them would.

A `sh` block runs in bash, and a `python` block in one namespace that lasts for the page. A `text`
or `json` block straight after either shows its output: each of its lines must be printed, in order,
with `...` standing for anything, on a line of its own or inside one. A block is passed over if the
line above it is `<!-- not run: WHY -->`.

`ope serve` is not started again: the test's own service stands in at 127.0.0.1:8000. `ope` and
`python`, also with `.venv/bin/` in front, are those of the test run.
"""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from unittest import mock

from ope_client import Client
from tests.support.server import ROOT

ADDRESS = re.compile(r"http://(127\.0\.0\.1|localhost):8000")
_FENCE = re.compile(r"^(<!-- not run\b[^\n]*\n)?```(\w*)\n(.*?)^```\n", re.MULTILINE | re.DOTALL)
_SERVE = re.compile(r"^(\S*ope serve|scripts/serve)\b.*$", re.MULTILINE)


@dataclass
class Block:
    language: str
    code: str
    output: str = ""


def blocks(page):
    """The runnable blocks of a Markdown text, each with the output shown for it."""
    found, end = [], None
    for fence in _FENCE.finditer(page):
        skipped, language, code = fence.groups()
        follows = end is not None and not page[end : fence.start()].strip()
        end = None
        if language in ("sh", "python") and not skipped:
            found.append(Block(language, code))
            end = fence.end()
        elif language in ("text", "json") and follows:
            found[-1].output = code
    return found


def check_output(shown, printed):
    """Runs of spaces count as one, so that a wider column is no fault."""
    lines = (" ".join(line.split()) for line in printed.splitlines())
    for line in shown.splitlines():
        if line.strip() not in ("", "..."):
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            assert any(re.fullmatch(pattern, actual) for actual in lines), (
                f"The page shows\n{line}\nbut the output is\n{printed}"
            )


def run_page(path, folder, url):
    """Run a page in the empty `folder`, with the service at `url`, and return what each block
    printed. The folder gets a copy of examples/, so the page cannot change the checkout.
    """
    shutil.copytree(ROOT / "examples", folder / "examples")
    page, env, printed = path.read_text(encoding="utf-8"), _environment(folder, url), []
    environment = mock.patch.dict(os.environ, env, clear=True)
    with contextlib.chdir(folder), environment, _namespace() as namespace:
        for block in blocks(page):
            code = ADDRESS.sub(url, block.code)
            printed.append(_shell(code) if block.language == "sh" else _python(code, namespace))
            check_output(block.output, printed[-1])
    return printed


@contextlib.contextmanager
def _namespace():
    """A reader's session may leave a client open, where a test run may not."""
    start = Client.__init__
    with contextlib.ExitStack() as clients:

        def start_and_close_later(client, *args, **kwargs):
            start(client, *args, **kwargs)
            clients.callback(client.close)

        with mock.patch.object(Client, "__init__", start_and_close_later):
            yield {}


def _environment(folder, url):
    programs = folder / ".venv/bin"
    programs.mkdir(parents=True)
    for name, arguments in {"python": "", "ope": " -m app"}.items():
        script = f'#!/bin/sh\nexec {shlex.quote(sys.executable)}{arguments} "$@"\n'
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    (programs / "activate").touch()
    return {name: value for name, value in os.environ.items() if not name.startswith("OPE_")} | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'client'}",
        "OPE_URL": url,
        "COLUMNS": "100",
        "no_proxy": "127.0.0.1",
    }


def _shell(code):
    command = ["bash", "-e", "-o", "pipefail", "-c", _SERVE.sub(":", code)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600)
    assert done.returncode == 0, f"{code}\n{done.stdout}{done.stderr}"
    return done.stdout


def _python(code, namespace):
    with contextlib.redirect_stdout(io.StringIO()) as output:
        exec(code, namespace)
    return output.getvalue()
