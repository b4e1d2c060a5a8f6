"""How much is let in at once, and for how long."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, asynccontextmanager, nullcontext
from typing import TypeVar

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

    @asynccontextmanager
    async def body(self, request: Request) -> AsyncIterator[Blocks]:
        """The request's body. A large one counts against an allowance while it is held."""
        self._check_size(int(request.headers.get("content-length", 0)))
        with ExitStack() as held:
            blocks, size, counted = [bytearray()], 0, 0
            try:
                async for chunk in request.stream():
                    self._check_size(size := size + len(chunk))
                    if size > SMALL_BYTES:
                        held.enter_context(self._bytes.take(size - counted))
                        counted = size
                    if len(blocks[-1]) > BLOCK_BYTES:
                        blocks.append(bytearray())
                    blocks[-1] += chunk
                yield blocks
            finally:  # An error's traceback would otherwise hold it until a full collection.
                while len(blocks) > 1:
                    blocks.pop()
                    await asyncio.sleep(0)
                blocks.clear()

    async def upload(self, request: Request) -> AsyncIterator[None]:
        """A dependency of the dataset routes, which bounds the uploads in progress."""
        with self._uploads.take(int(request.method == "POST")):
            yield

    def _check_size(self, size: int) -> None:
        if size > self._max_body:
            detail = (
                f"The body is over the limit of {self._max_body:,} bytes. "
                "Upload the log to /v1/datasets, and send its `dataset_id`."
            )
            raise ServiceError(413, "body_too_large", detail)


@asynccontextmanager
async def while_wanted(request: Request, seconds: float | None = None) -> AsyncIterator[None]:
    """Cancels the block, which must not read the body, if the client leaves or time is up.

    It then raises `ClientDisconnect` or `TimeoutError`.
    """

    async def watch() -> None:
        while (await request.receive())["type"] != "http.disconnect":
            pass
        if not limit.expired():
            limit.reschedule(0)

    watchers: list[asyncio.Task[None]] = []
    # Most requests are over before they would need a watcher.
    start = asyncio.get_running_loop().call_later(
        UNWATCHED_SECONDS, lambda: watchers.append(asyncio.create_task(watch()))
    )
    try:
        async with asyncio.timeout(seconds) as limit:
            yield
    except TimeoutError:
        if watchers and watchers[0].done():
            raise ClientDisconnect from None
        raise
    finally:
        start.cancel()
        for watcher in watchers:
            watcher.cancel()


@asynccontextmanager
async def in_time(request: Request, seconds: float) -> AsyncIterator[None]:
    """`while_wanted`, for a request that cannot be sent as a job instead."""
    try:
        async with while_wanted(request, seconds):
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
