"""The rate at which a server answers small requests, and an empty route to set it beside."""

import asyncio
import json
import re
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
from fastapi import FastAPI

from tests.support.server import ROOT, free_port, wait_until
from tests.support.workloads import bandit

empty = FastAPI()


@empty.post("/v1/estimates")
async def nothing():
    return {}


@contextmanager
def empty_server():
    port = free_port()
    command = [sys.executable, "-m", "uvicorn", "benchmarks.load:empty", f"--port={port}"]

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}", trust_env=False)

    with subprocess.Popen([*command, "--log-level=error"], cwd=ROOT) as process:
        try:
            wait_until(answers)
            yield port
        finally:
            process.kill()


async def replies(port, seconds, clients=16):
    """The replies to clients so bare that they leave the cores to the server."""
    body = json.dumps(bandit(ci=None))
    request = (
        "POST /v1/estimates HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {len(body)}\r\n\r\n{body}"
    ).encode()
    deadline = time.monotonic() + seconds

    async def client():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        count = 0
        while time.monotonic() < deadline:
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 200"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            count += 1
        writer.close()
        return count

    return sum(await asyncio.gather(*(client() for _ in range(clients))))


def rate(port, seconds=3):
    return asyncio.run(replies(port, seconds)) / seconds
