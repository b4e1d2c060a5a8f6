"""Runs in the peers' interpreter, and answers the calls of `client` until its input ends."""

import io
import os
import pickle
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module


def main():
    with os.fdopen(os.dup(1), "wb") as replies:
        while sys.stdin.buffer.peek(1):
            name, arguments = pickle.load(sys.stdin.buffer)
            module, function = name.split(".")
            # Their progress bars and logs would drown the tables. A traceback still shows.
            with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
                answer = getattr(import_module(f"benchmarks.peers.{module}"), function)(*arguments)
            pickle.dump(answer, replies)
            replies.flush()


if __name__ == "__main__":
    main()
