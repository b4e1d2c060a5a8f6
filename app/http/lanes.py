"""Which work gets a process now, so that short requests never wait for long ones."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from app.errors import ServiceError, try_later
from app.http.logs import log
from app.http.metrics import ADMITTED
from app.processes.messages import LONG, Blocks, OutOfMemory, ProcessDied, size_of
from app.processes.pool import Cap, Pool, Work
from app.settings import Settings

# A body up to this size is parsed in a millisecond or two.
SMALL_BYTES = 1 << 18


class Allowance:
    """A count that refuses to pass its limit. Only the event loop touches it."""

    def __init__(self, kind: str, limit: int) -> None:
        self.kind, self.limit, self.used = kind, limit, 0
        ADMITTED.labels(kind).set_function(lambda: self.used)

    def add(self, amount: int = 1) -> None:
        if self.used + amount > self.limit:
            kind = self.kind.replace("_", " ")
            detail = f"The service is at its limit of {self.limit:,} {kind}. Try again shortly."
            raise try_later(429, "overloaded", detail)
        self.used += amount

    @contextmanager
    def take(self, amount: int = 1) -> Iterator[None]:
        self.add(amount)
        try:
            yield
        finally:
            self.used -= amount


class Lane:
    """Places for one kind of work, with a bounded line in front of them."""

    def __init__(self, kind: str, places: int, waiting: int) -> None:
        self._line, self._places = Allowance(kind, places + waiting), asyncio.Semaphore(places)

    @property
    def busy(self) -> bool:
        return self._places.locked()

    async def enter(self) -> None:
        self._line.add()
        try:
            await self._places.acquire()
        except BaseException:
            self._line.used -= 1
            raise

    def leave(self) -> None:
        self._places.release()
        self._line.used -= 1


class _NoRoom(Exception):
    """The work has turned out long, and the long lane is full."""


class Lanes:
    """Work starts in the short lane, and steps aside to the large one if it does not end at once.

    Once it proves long it moves to a long lane. If that is full it is killed, and starts again when
    its turn comes, so work must be safe to repeat.
    """

    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._pool, self._cap = pool, Cap(settings.max_api_memory_bytes)
        places, waiting = settings.max_computing, settings.max_waiting
        self._short = Lane("short_requests", places, waiting)
        self._large = Lane("large_requests", places, waiting)
        self.long = Lane("long_requests", places, waiting // 4)
        # A job can then be submitted, and its report read, however many direct requests compute.
        self.long_for_jobs = Lane("long_job_requests", places, waiting // 4)

    async def run(self, work: Work, body: Blocks, long: Lane, if_short: Work | None = None) -> Any:
        """The result of `work`. While `long` is full, `if_short` is tried first: it gives the same
        result, or None where it foresees long work, which saves a kill.
        """
        try:
            with suppress(_NoRoom, ProcessDied):  # A first death may be no fault of this work.
                result = await self._begin(work, body, long, if_short)
                if result is not None or if_short is None:
                    return result
            await long.enter()
            try:
                return await self._pool.run(work, self._cap, body)
            finally:
                long.leave()
        except OutOfMemory as error:
            raise _out_of_memory(error) from None
        except ProcessDied:
            log("process_died", logging.ERROR)
            detail = "The request's process died, perhaps for lack of memory. Send it as a job."
            raise ServiceError(500, "request_crashed", detail) from None

    async def _begin(self, work: Work, body: Blocks, long: Lane, if_short: Work | None) -> Any:
        lane = self._short if size_of(body) <= SMALL_BYTES else self._large

        async def move(news: object) -> None:
            nonlocal lane
            wanted = long if news == LONG else self._large
            if lane in (wanted, long) or (wanted.busy and wanted is not long):
                return
            if wanted.busy:
                raise _NoRoom
            await wanted.enter()  # It has room, so this does not wait.
            lane.leave()
            lane = wanted

        await lane.enter()
        try:
            chosen = if_short if if_short and long.busy else work
            return await self._pool.run(chosen, self._cap, body, move)
        finally:
            lane.leave()


def _out_of_memory(error: OutOfMemory) -> ServiceError:
    beside = " beside the others in progress" * error.crowded
    detail = (
        f"The service has too little memory for this request{beside}. "
        "Send it as a job on a stored dataset, or raise OPE_MAX_API_MEMORY_BYTES."
    )
    return ServiceError(413, "out_of_memory", detail)
