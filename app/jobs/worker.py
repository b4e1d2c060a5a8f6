"""Takes work from the queue, and watches over the process that does it."""

import asyncio
import logging
import secrets
import socket
import threading
import time
from collections.abc import Callable
from concurrent import futures
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from app.errors import Problem, ServiceError
from app.http.logs import describe, log
from app.jobs.child import Task
from app.jobs.parts import Part
from app.jobs.queue import Record
from app.jobs.store import JobStore, job_id_of
from app.processes.messages import OutOfMemory, ProcessDied
from app.processes.pool import Cap, Pool
from app.settings import Settings

BEAT_SECONDS = 0.3
MAX_CRASHES = 3
MAX_LOST_WORKERS = 10
MAX_PAUSE_SECONDS = 60


class Abandoned(BaseException):
    """The work is no longer ours. DBOS records no outcome for what is not an `Exception`."""


@dataclass
class News:
    """What a job's process has told. The event loop writes it, and the job's thread reads it."""

    ids: dict[str, str]
    progress: float
    offered: list[Part] = field(default_factory=list)

    async def hear(self, news: object) -> None:
        match news:
            case int():
                log("process_started", **self.ids, pid=news)
            case float():
                self.progress = min(1, max(self.progress, news))
            case list():
                self.offered = news


class Worker:
    def __init__(self, settings: Settings, store: JobStore, pool: Pool) -> None:
        self.name = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self.on_finish: Callable[[], None] = lambda: None
        self._settings, self._store, self._queue = settings, store, store.queue
        self._pool, self._stopping = pool, threading.Event()

    def start(self) -> None:
        self._queue.start(self.name, self._settings.workers, self._run)

    def stop(self) -> None:
        """Hand back the running jobs, so that another worker takes them without delay."""
        self._queue.stop()
        self._stopping.set()
        with suppress(ServiceError):
            for record in self._queue.find("running", executor_id=self.name):
                stops = record.notes.get("stops", 0) + 1
                self._queue.note(record.id, stops=stops, released_by=self.name)

    def _run(self, work_id: str) -> Problem | None:
        record = self._claimed(work_id)
        ids = {"job_id": job_id_of(work_id), "worker": self.name}
        started = time.monotonic()
        log(f"{record.kind}_started", **ids, attempt=record.attempts)
        news, problem, trace = News(ids, record.notes.get("progress", 0)), None, {}
        try:
            self._attempt(record, news)
        except Abandoned:
            log(f"{record.kind}_abandoned", **ids)
            raise
        except ServiceError as error:
            problem = error.problem
        except Exception as error:
            detail = "The job failed. The service's log has the cause, under the job's ID."
            problem, trace = ServiceError(500, "internal_error", detail).problem, describe(error)
        finally:
            threading.Thread(target=self._follow_up, args=(record,), daemon=True).start()
        log(
            f"{record.kind}_finished",
            logging.ERROR if trace else logging.INFO,
            **ids,
            outcome=problem.code if problem else "succeeded",
            seconds=round(time.monotonic() - started, 3),
            **trace,
        )
        return problem

    def _claimed(self, work_id: str) -> Record:
        while not self._stopping.is_set():
            try:
                record = self._queue.get(work_id)
            except ServiceError:
                time.sleep(1)
                continue
            if record and record.status == "running" and record.worker == self.name:
                return record
            break
        raise Abandoned

    def _attempt(self, record: Record, news: News) -> None:
        folder = self._store.folder(record)
        if folder.result.exists():  # The last attempt died just short of recording it.
            return
        if record.attempts - record.notes.get("stops", 0) > MAX_LOST_WORKERS:
            raise _crashed(f"{MAX_LOST_WORKERS} workers died while running this job.")
        part = Part(**record.notes["part"]) if record.kind == "part" else None
        work = self._persist(Task(folder, part, self._settings.part_seconds), news)
        running = asyncio.run_coroutine_threadsafe(work, self._pool.loop)
        try:
            while not futures.wait([running], BEAT_SECONDS).done:
                self._beat(record, news)
            if running.cancelled() or running.exception():
                self._beat(record, news)  # Perhaps only a stop or a cancel made it fail.
            running.result()
        finally:
            with suppress(RuntimeError):  # The loop has closed.
                running.cancel()

    async def _persist(self, task: Task, news: News) -> None:
        limit = self._settings.max_job_seconds
        try:
            async with asyncio.timeout(limit):
                for _ in range(MAX_CRASHES):
                    with suppress(ProcessDied):
                        return await self._find_room(task, news)
                    log("process_died", logging.WARNING, **news.ids)
        except TimeoutError:
            detail = f"The job was stopped after {limit:g} s. "
            detail += "Ask for less, or raise OPE_MAX_JOB_SECONDS."
            raise ServiceError(413, "job_time_limit", detail) from None
        raise _crashed(f"The job's process died {MAX_CRASHES} times, perhaps for lack of memory.")

    async def _find_room(self, task: Task, news: News) -> None:
        """A job that other work has crowded out of memory waits, and goes on from its parts."""
        cap, pause = Cap(min(self._settings.max_job_memory_bytes, self._pool.max_bytes)), 1
        while True:
            try:
                await self._pool.run(task, cap, hear=news.hear)
                return
            except OutOfMemory as error:
                if not error.crowded:
                    detail = f"The job needs more than its {cap.n_bytes:,} bytes of memory. "
                    detail += "Ask for less, or raise OPE_MAX_JOB_MEMORY_BYTES."
                    raise ServiceError(413, "job_memory_limit", detail) from None
            log("waiting_for_memory", logging.WARNING, **news.ids)
            await asyncio.sleep(pause)
            pause = min(2 * pause, MAX_PAUSE_SECONDS)

    def _beat(self, record: Record, news: News) -> None:
        """Show that the work is alive, and stop if it was cancelled or given to another."""
        if self._stopping.is_set() or self._store.folder(record).tombstone.exists():
            raise Abandoned
        with suppress(ServiceError):  # The work goes on while the store is down.
            now = self._queue.get(record.id)
            ours = ("running", record.attempts, record.folder)
            if now is None or (now.status, now.attempts, now.folder) != ours:
                raise Abandoned
            self._queue.note(record.id, progress=round(news.progress, 4))
            # With SQLite there is nobody else to help. A few at a time keeps the beat steady.
            for part in (offered := news.offered)[: 16 if self._settings.database_url else 0]:
                notes = {"folder": record.folder, "part": asdict(part)}
                self._queue.add("part", f"{record.folder}.{part.name}", notes)
                offered.remove(part)

    def _follow_up(self, record: Record) -> None:
        """DBOS records the outcome after `_run` returns. Act on it then, not at the next poll."""
        with suppress(ServiceError):  # The upkeep does later whatever is missed here.
            for pause in (0.002, 0.004, 0.008, 0.016, 0.05, 0.2, 1):
                time.sleep(pause)
                now = self._queue.get(record.id)
                if now is None or now.status != "running":
                    break
            self.on_finish()
            self._queue.wake()
            if now and now.kind == "job" and now.job().ended:
                self._store.tidy(now)


def _crashed(detail: str) -> ServiceError:
    return ServiceError(500, "job_crashed", detail)
