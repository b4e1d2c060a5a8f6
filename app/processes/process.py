"""One process, as the service sees it."""

import asyncio
import socket
import sys
from contextlib import suppress

import psutil

from app.processes.connection import Connection


class Process:
    """Its methods, and its connection's, raise one of `GONE` once it has died."""

    GONE = (EOFError, ConnectionError, psutil.NoSuchProcess)
    connection: Connection  # Once it is ready.

    def __init__(self, end: socket.socket) -> None:
        self._socket, self._close = end, end.close
        self._process: psutil.Process | None = None
        self.n_bytes = 0  # What it has taken since it began, when last measured.
        self.n_bytes_before = 0  # How much of that is left from earlier work.
        self.rested_at = 0.0

    async def ready(self) -> None:
        if self._process is None:
            loop = asyncio.get_running_loop()
            _, self.connection = await loop.create_unix_connection(Connection, sock=self._socket)
            self._close = self.connection.close
            _, pid = await self.connection.receive(None)
            self._process = psutil.Process(pid)
            self._inherited = self._memory()
        elif self.connection.end:
            raise EOFError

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
        self._close()
