"""Calls into the peers' interpreter."""

import pickle
import subprocess
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]


@contextmanager
def peer_process(python):
    """`ask("obp.seconds", …)` calls a function of this folder. The first call starts Python."""

    @cache
    def started():
        if not python.exists():
            raise SystemExit("Run scripts/install-peers first, or give --peers.")
        command = [python.absolute(), "-E", "-W", "ignore", "-m", "benchmarks.peers.server"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return stack.enter_context(subprocess.Popen(command, cwd=ROOT, **pipes))

    def ask(function, *arguments):
        process = started()
        pickle.dump((function, arguments), process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)

    with ExitStack() as stack:
        yield ask
