"""A service to measure, and the ways of a log and a request into it."""

import json
import tempfile
import time
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

import numpy as np

from tests.support.files import send
from tests.support.server import Server
from tests.support.workloads import answer, bandit, ended, submit


@contextmanager
def scratch(name):
    """A path that is deleted afterwards."""
    with tempfile.TemporaryDirectory() as folder:
        yield Path(folder, name)


@contextmanager
def serving(**settings):
    """A fresh server that has finished loading, and a client of it."""
    with (
        scratch("data") as folder,
        Server(folder, **settings) as server,
        server.client(timeout=3600) as http,
    ):
        answer(http, bandit())
        if settings.get("workers") != 0:
            ended(http, submit(http, bandit()))
        yield server, http


def store_file(http, file):
    with file.open("rb") as content:
        return checked(send(http, content, file.suffix))["id"]


def store(http, data):
    """Upload the arrays as an .npz, and return the dataset's id."""
    with scratch("log.npz") as file:
        np.savez(file, **data)
        return store_file(http, file)


def checked(reply):
    assert reply.is_success, reply.text
    return reply.json()


def post(http, path, **request):
    return checked(http.post(path, **request))


def post_text(http, path, text):
    """Post JSON a megabyte at a time: httpx copies the rest of one large body after each send."""
    pieces = (text[start : start + 2**20] for start in range(0, len(text), 2**20))
    headers = {"Content-Type": "application/json", "Content-Length": str(len(text))}
    return post(http, path, content=pieces, headers=headers)


def call(port, path, body=None):
    """The outcome and the seconds of one request, by a client far lighter than httpx."""
    started = time.perf_counter()
    with closing(HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
        method = "POST" if body else "GET"
        connection.request(method, path, body, {"Content-Type": "application/json"})
        reply = connection.getresponse()
        code = json.loads(reply.read()).get("code", "")
    return f"{reply.status} {code}".strip(), time.perf_counter() - started
