"""The service's end of the socket to one process.

It is a bare protocol: asyncio's streams and timeouts would take a fifth of a small request's time.
"""

import asyncio
import pickle
from typing import Any, cast

from app.processes.messages import SIZES, Blocks, head, size_of

PIECE_BYTES = 1 << 20


class Connection(asyncio.Protocol):
    """Once the process has died, it raises `ConnectionError` if that left work unread, and
    otherwise `EOFError`.
    """

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._received = bytearray()
        self._waiter: asyncio.Future[None] | None = None
        self._writable = asyncio.Event()
        self._writable.set()
        self.end: Exception | None = None

    async def send(self, work: object, body: Blocks) -> None:
        first = head(work, size := size_of(body))
        if size <= PIECE_BYTES:
            self._write(b"".join((first, *body)))
            return
        self._write(first)
        for block in body:
            for start in range(0, len(block), PIECE_BYTES):
                await self._writable.wait()
                self._write(memoryview(block)[start : start + PIECE_BYTES])
                await asyncio.sleep(0)  # A quick reader would otherwise hold the loop.

    async def receive(self, seconds: float | None) -> tuple[str, Any]:
        """The kind and value of the next message, or "silence" after `seconds`."""
        if not (self.end or self._has_message()):
            self._waiter = self._loop.create_future()
            timer = seconds and self._loop.call_later(seconds, self._wake)
            try:
                await self._waiter
            finally:
                if timer:
                    timer.cancel()
        if self._has_message():
            return self._take_message()
        if self.end:
            raise self.end
        return "silence", None

    def close(self) -> None:
        self._transport.abort()

    def _write(self, piece: bytes | memoryview) -> None:
        if self._transport.is_closing():
            raise ConnectionResetError
        self._transport.write(piece)

    def _has_message(self) -> bool:
        n_after = len(self._received) - SIZES.size
        return n_after >= 0 and n_after >= sum(SIZES.unpack_from(self._received))

    def _take_message(self) -> tuple[str, Any]:
        whole = memoryview(self._received)
        n_pickled, n_bytes = SIZES.unpack_from(whole)
        start = SIZES.size + n_pickled
        self._received = bytearray(whole[start + n_bytes :])
        if n_pickled == 0:
            return "result", whole[start : start + n_bytes]
        return cast(tuple[str, Any], pickle.loads(whole[SIZES.size : start]))

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def data_received(self, data: bytes) -> None:
        self._received += data
        if self._has_message():
            self._wake()

    def pause_writing(self) -> None:
        self._writable.clear()

    def resume_writing(self) -> None:
        self._writable.set()

    def connection_lost(self, error: Exception | None) -> None:
        self.end = error or EOFError()
        self._writable.set()
        self._wake()
