"""One process, as the service sees it."""

import asyncio
import pickle
import socket
import sys
from contextlib import suppress
from typing import Any

import psutil

from app.processes.messages import SIZES, Blocks, head, size_of

PIECE_BYTES = 1 << 20


class Process:
    """Its methods raise one of `GONE` once it has died."""

    GONE = (EOFError, ConnectionError, psutil.NoSuchProcess)

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._writer: asyncio.StreamWriter | None = None
        self._process: psutil.Process | None = None
        self.n_bytes = 0  # What it has taken since it began, when last measured.
        self.n_bytes_before = 0  # How much of that is left from earlier work.
        self.rested_at = 0.0

    async def ready(self) -> None:
        if self._process is None:
            self._reader, self._writer = await asyncio.open_unix_connection(
                sock=self._connection, limit=PIECE_BYTES
            )
            _, pid = await self.receive(None)
            self._process = psutil.Process(pid)
            self._inherited = self._memory()
        elif self._reader.at_eof():
            raise EOFError

    async def send(self, work: object, body: Blocks) -> None:
        assert self._writer
        self.n_bytes_before = self.n_bytes
        first = head(work, size := size_of(body))
        if size <= PIECE_BYTES:
            self._writer.write(b"".join((first, *body)))
            return
        self._writer.write(first)
        for block in body:
            for start in range(0, len(block), PIECE_BYTES):
                await self._writer.drain()
                self._writer.write(memoryview(block)[start : start + PIECE_BYTES])
                await asyncio.sleep(0)  # A quick reader would otherwise hold the loop.

    async def receive(self, seconds: float | None) -> tuple[str, Any]:
        """The kind and value of its next message, or "silence" after `seconds`."""
        try:
            async with asyncio.timeout(seconds):
                n_pickled, n_bytes = SIZES.unpack(await self._reader.readexactly(SIZES.size))
        except TimeoutError:
            return "silence", None
        kind, value = pickle.loads(await self._reader.readexactly(n_pickled))
        if kind != "bytes":
            return kind, value
        content = bytearray()
        while left := n_bytes - len(content):
            content += await self._reader.readexactly(min(left, PIECE_BYTES))
        return "result", memoryview(content)

    def measure(self) -> None:
        # Only its connection can tell whether one that has died had read its work.
        with suppress(psutil.NoSuchProcess):
            self.n_bytes = self._memory() - self._inherited

    def is_lean(self, most_bytes: int) -> bool:
        if self._process:
            self.measure()
        return self.n_bytes <= most_bytes and (not self._process or self._process.is_running())

    def _memory(self) -> int:
        """Resident memory without mapped files, which only Linux tells apart."""
        assert self._process
        info = self._process.memory_info()
        return info.rss - info.shared if sys.platform == "linux" else 0

    def cpu_seconds(self) -> float:
        assert self._process
        with suppress(psutil.NoSuchProcess):
            return sum(self._process.cpu_times()[:2])
        return 0.0

    def kill(self) -> None:
        """One that is not ready yet ends by itself, as it finds its connection closed."""
        if self._process:
            with suppress(psutil.NoSuchProcess):
                self._process.kill()
        (self._writer or self._connection).close()
