"""Work for tests of the pool, whose processes import this module."""

import json
import os
import sys
import time

from app.analyses import ANALYSES
from app.body import JSON
from app.execution import prepare
from app.processes.messages import COMMITTING
from estimators import Runner


def echo(call):
    return call.body


def pid(call):
    return os.getpid()


def fail(error, call):
    raise error


def crash(call):
    os.abort()


def spin(call):
    while True:
        pass


def hold(n_bytes, seconds, call):
    call.say("began")
    held = b"x" * n_bytes
    time.sleep(seconds)
    return len(held)


def commit(n_bytes, call):
    call.say(COMMITTING)
    return hold(n_bytes, 0.2, call)


def litter(n_bytes, call):
    """Leaves memory behind, as an allocator may."""
    sys.litter = b"x" * n_bytes
    call.say("done")


class Unloadable:
    def __reduce__(self):
        return int, ("not a number",)


def imports(call):
    """The modules that the examples of all analyses load."""
    before = set(sys.modules)
    for analysis in ANALYSES:
        for example in analysis.request.model_json_schema()["examples"]:
            prepare(analysis, json.dumps(example).encode(), JSON, None).run(Runner())
    return set(sys.modules) - before
