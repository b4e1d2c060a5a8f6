"""Lets many requests wait on jobs for the price of one query."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from app.http.admission import Admission
from app.jobs.queue import Record
from app.jobs.store import JobStore, no_such_job

POLL_SECONDS = 0.1


class Watcher:
    def __init__(self, jobs: JobStore, admission: Admission) -> None:
        self._jobs, self._admission = jobs, admission
        self._wanted: set[str] = set()
        self._poll: asyncio.Task[dict[str, Record]] | None = None
        self._nudged = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._closed = False

    def nudge(self) -> None:
        """Poll now, as a job has ended in this process. Any thread may call this."""
        if self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                self._loop.call_soon_threadsafe(self._nudged.set)

    def close(self) -> None:
        """End all waits, so that they do not hold up a stop."""
        self._closed = True

    async def follow(self, record: Record, seconds: float) -> AsyncIterator[Record]:
        """The job's record at each poll, until it has ended or `seconds` have passed."""
        loop = self._loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while not (record.job().ended or self._closed or loop.time() >= deadline):
            self._wanted.add(record.id)
            self._poll = self._poll or asyncio.create_task(self._read())
            found = await asyncio.shield(self._poll)
            if record.id not in found:
                raise no_such_job()
            record = found[record.id]
            yield record

    async def _read(self) -> dict[str, Record]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._nudged.wait(), POLL_SECONDS)
        self._nudged.clear()
        ids, self._wanted, self._poll = list(self._wanted), set(), None
        records = await self._admission.ask_store(lambda: self._jobs.find(ids))
        return {record.id: record for record in records}
