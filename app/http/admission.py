"""How much is let in at once, and for how long."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext
from typing import Any, TypeVar

from fastapi import Request
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import ServiceError, store_down
from app.http.lanes import SMALL_BYTES, Allowance, Lanes
from app.processes.messages import Blocks
from app.processes.pool import Pool
from app.settings import Settings

Result = TypeVar("Result")

STORE_THREADS = 4
BLOCK_BYTES = 32 << 20  # Above this, glibc always hands a freed block back to the system.
UNWATCHED_SECONDS = 0.02
MAX_READ_SECONDS = 300


class Admission:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self.lanes = Lanes(settings, pool)
        self.watchers = Allowance("watchers", settings.max_watchers)
        self._max_body = settings.max_body_bytes
        self._bytes = Allowance("body_bytes", settings.max_held_bytes)
        self._uploads = Allowance("uploads", settings.max_uploads)
        self._store_calls = Allowance("store_calls", STORE_THREADS + 1024)
        self._store_threads = ThreadPoolExecutor(STORE_THREADS, thread_name_prefix="store")

    async def ask_store(self, call: Callable[[], Result], seconds: float = 20) -> Result:
        """Run a call to the job store, which counts as down if it hangs."""
        try:
            with self._store_calls.take():
                running = asyncio.get_running_loop().run_in_executor(self._store_threads, call)
                return await asyncio.wait_for(running, seconds)
        except TimeoutError:
            raise store_down() from None

    def body(self, request: Request) -> "_HeldBody":
        """The request's body. A large one counts against an allowance while it is held."""
        return _HeldBody(request, self._max_body, self._bytes)

    async def upload(self, request: Request) -> AsyncIterator[None]:
        """A dependency of the dataset routes, which bounds the uploads in progress."""
        with self._uploads.take(int(request.method == "POST")):
            yield


class _HeldBody:
    def __init__(self, request: Request, max_bytes: int, allowance: Allowance) -> None:
        self._request, self._max_bytes, self._allowance = request, max_bytes, allowance
        self._blocks, self._counted = [bytearray()], 0

    async def __aenter__(self) -> Blocks:
        self._check_size(int(self._request.headers.get("content-length", 0)))
        try:
            await self._read()
        except BaseException:
            await self.__aexit__()
            raise
        return self._blocks

    async def __aexit__(self, *error: object) -> None:
        """An error's traceback would otherwise hold the blocks until a full collection."""
        try:
            while len(self._blocks) > 1:
                self._blocks.pop()
                await asyncio.sleep(0)
        finally:
            self._blocks.clear()
            self._allowance.used -= self._counted

    async def _read(self) -> None:
        size = 0
        async for chunk in self._request.stream():
            self._check_size(size := size + len(chunk))
            if size > SMALL_BYTES:
                self._allowance.add(size - self._counted)
                self._counted = size
            if len(self._blocks[-1]) > BLOCK_BYTES:
                self._blocks.append(bytearray())
            self._blocks[-1] += chunk

    def _check_size(self, size: int) -> None:
        if size > self._max_bytes:
            detail = (
                f"The body is over the limit of {self._max_bytes:,} bytes. "
                "Upload the log to /v1/datasets, and send its `dataset_id`."
            )
            raise ServiceError(413, "body_too_large", detail)


class WhileWanted:
    """Cancels the block, which must not read the body, if the client leaves or time is up.

    It then raises `ClientDisconnect` or `TimeoutError`. Most requests are over before they would
    need a watcher or a deadline, so both begin only after `UNWATCHED_SECONDS`.
    """

    def __init__(self, request: Request, seconds: float | None = None) -> None:
        self._request, self._seconds = request, seconds
        self._limit = asyncio.timeout(None)
        self._watcher: asyncio.Task[None] | None = None

    async def __aenter__(self) -> None:
        await self._limit.__aenter__()
        self._start = asyncio.get_running_loop().call_later(UNWATCHED_SECONDS, self._begin)

    async def __aexit__(self, *error: Any) -> None:
        self._start.cancel()
        has_left = self._watcher and not self._watcher.cancel()
        try:
            await self._limit.__aexit__(*error)
        except TimeoutError:
            if has_left:
                raise ClientDisconnect from None
            raise

    def _begin(self) -> None:
        if self._seconds is not None:
            began = asyncio.get_running_loop().time() - UNWATCHED_SECONDS
            self._limit.reschedule(began + self._seconds)
        self._watcher = asyncio.create_task(self._watch())

    async def _watch(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass
        if not self._limit.expired():
            self._limit.reschedule(0)


@asynccontextmanager
async def in_time(request: Request, seconds: float) -> AsyncIterator[None]:
    """`WhileWanted`, for a request that cannot be sent as a job instead."""
    try:
        async with WhileWanted(request, seconds):
            yield
    except TimeoutError:
        detail = f"This request was stopped after {seconds:g} s. Ask for less."
        raise ServiceError(413, "job_time_limit", detail) from None


async def bounded_read(request: Request) -> AsyncIterator[None]:
    """A dependency of every route, so that no GET works on for ever, or for nobody."""
    async with in_time(request, MAX_READ_SECONDS) if request.method == "GET" else nullcontext():
        yield


class SilenceTimeout:
    """Ends a request whose body stops arriving, which would otherwise hold its place for ever."""

    def __init__(self, app: ASGIApp, seconds: float) -> None:
        self.app, self.seconds = app, seconds

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        expecting = scope.get("method") == "POST"

        async def timed_receive() -> Message:
            nonlocal expecting
            try:
                async with asyncio.timeout(self.seconds if expecting else None):
                    message = await receive()
            except TimeoutError:
                detail = f"No part of the body arrived for {self.seconds:g} s."
                raise ServiceError(408, "body_stalled", detail) from None
            expecting = message.get("more_body", False)
            return message

        await self.app(scope, timed_receive if expecting else receive, send)
