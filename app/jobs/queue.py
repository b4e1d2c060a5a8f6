"""The durable queue: DBOS, on SQLite or PostgreSQL. No other module imports DBOS.

A job is one workflow. Its attributes hold what a caller can see of it, and its output holds the
problem if it failed. A part of a split job is a workflow too, behind all jobs on the same queue.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, WorkflowStatus
from dbos import error as dbos_errors
from sqlalchemy import exc

from app.datasets.errors import disk_full
from app.errors import Problem, ServiceError, store_down
from app.http.logs import log
from app.jobs.database import database_url
from app.jobs.schemas import Job, Status
from app.settings import Settings

APPLICATION = "ope"
QUEUE = "work"
# DBOS runs only workflows of its own version, which by default is a hash of the code. Changing
# this strands every unfinished job.
VERSION = "1"
POLL_SECONDS = 0.1

Kind = Literal["job", "part"]

_STATUSES: dict[str, Status] = {
    "ENQUEUED": "queued",
    "PENDING": "running",
    "SUCCESS": "succeeded",
    "CANCELLED": "cancelled",
}
_FAILURES = (
    exc.OperationalError,
    exc.InterfaceError,
    exc.InternalError,
    exc.ProgrammingError,
    exc.TimeoutError,
)
_INTERNAL = ServiceError(500, "internal_error", "The job failed. The service's log has the cause.")


@dataclass(frozen=True)
class Record:
    """What the store knows of a job or a part."""

    id: str
    kind: str
    status: Status
    error: Problem | None
    worker: str | None
    attempts: int
    notes: dict[str, Any]
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    heartbeat: int | None

    @property
    def folder(self) -> str:
        return str(self.notes["folder"])

    def job(self, prefix: str = "") -> Job:
        return Job(
            id=self.id,
            analysis=self.notes["analysis"],
            status=self.status,
            progress=1 if self.status == "succeeded" else self.notes.get("progress", 0),
            random_state=self.notes["seed"],
            created_at=self.created_at,
            started_at=self.started_at,
            finished_at=self.finished_at,
            error=self.error,
            result=None,
            report_url=f"{prefix}/v1/jobs/{self.id}/report",
        )


def _record(row: WorkflowStatus) -> Record:
    def when(milliseconds: int | None) -> datetime | None:
        return datetime.fromtimestamp(milliseconds / 1000, UTC) if milliseconds else None

    error = Problem(**row.output) if row.output else None
    if row.status not in _STATUSES:
        error = _INTERNAL.problem
    return Record(
        id=row.workflow_id,
        kind=row.name,
        status="failed" if error else _STATUSES[row.status],
        error=error,
        worker=row.executor_id,
        attempts=row.recovery_attempts or 0,
        notes=row.attributes or {},
        created_at=datetime.fromtimestamp((row.created_at or 0) / 1000, UTC),
        started_at=when(row.dequeued_at),
        finished_at=when(row.completed_at),
        heartbeat=row.updated_at,
    )


@contextmanager
def _store_errors() -> Iterator[None]:
    try:
        yield
    except _FAILURES as error:
        cause = getattr(error, "orig", error)  # The driver's own error holds no parameters.
        log("store_down", logging.WARNING, cause=str(cause).partition("\n")[0])
        code = getattr(cause, "sqlite_errorname", None) or getattr(cause, "sqlstate", None)
        raise (disk_full() if code in ("SQLITE_FULL", "53100") else store_down()) from error


def _is_news(line: logging.LogRecord) -> bool:
    """DBOS logs an error when work ends just after it was cancelled or deleted."""
    gone = dbos_errors.DBOSAwaitedWorkflowCancelledError | dbos_errors.DBOSNonExistentWorkflowError
    return not (line.exc_info and isinstance(line.exc_info[1], gone))


class Queue:
    """Every method blocks, and raises a 503 `ServiceError` if the store does not answer."""

    def __init__(self, settings: Settings) -> None:
        self._url = database_url(settings)
        self._client = DBOSClient(
            system_database_url=self._url,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            lazy=True,
            retry_connection_errors=False,
        )

    @_store_errors()
    def add(self, kind: Kind, work_id: str, notes: dict[str, Any]) -> None:
        """Queue the work, unless its ID is already known."""
        self._client.enqueue(
            {
                "workflow_name": kind,
                "workflow_id": work_id,
                "queue_name": QUEUE,
                "app_version": VERSION,
                "priority": 1 if kind == "job" else 2,
                "attributes": notes,
            },
            work_id,
        )
        self.wake()

    def check(self) -> None:
        """A write that changes nothing, which a read-only database refuses all the same."""
        self.note("")

    def get(self, work_id: str) -> Record | None:
        return next(iter(self.find(workflow_ids=[work_id])), None)

    @_store_errors()
    def find(self, status: Status | None = None, **filters: Any) -> list[Record]:
        """Records, oldest first, by the filters of `DBOSClient.list_workflows`."""
        stored = [name for name, ours in _STATUSES.items() if ours == status] or None
        rows = self._client.list_workflows(status=stored, load_input=False, **filters)
        return [_record(row) for row in rows]

    @_store_errors()
    def note(self, work_id: str, **notes: object) -> None:
        """Add to a record's notes. This moves its heartbeat."""
        with suppress(dbos_errors.DBOSNonExistentWorkflowsError):
            self._client.update_workflow_attributes(work_id, notes, merge=True)

    @_store_errors()
    def cancel(self, work_id: str) -> None:
        self._client.cancel_workflow(work_id)

    @_store_errors()
    def delete(self, records: Iterable[Record]) -> None:
        if ids := [record.id for record in records]:
            self._client.delete_workflows(ids)

    @_store_errors()
    def take_back(self, worker: str) -> None:
        """Queue again all that `worker` was running. Two callers may do so at once."""
        DBOS.recover_workflows([worker])
        self.wake()

    def start(self, worker: str, slots: int, run: Callable[[str], Problem | None]) -> None:
        """Create or migrate the store, and call `run` with up to `slots` IDs at a time."""

        @DBOS.step(name="run")
        def step(work_id: str) -> dict[str, Any] | None:
            problem = run(work_id)
            return problem.model_dump() if problem else None

        for kind in ("job", "part"):
            # The worker counts attempts itself, as a clean stop must not use one up.
            DBOS.workflow(name=kind, max_recovery_attempts=None)(lambda work_id: step(work_id))
        # DBOS adds a handler of its own unless it finds one.
        logging.getLogger("dbos").addHandler(logging.NullHandler())
        logging.getLogger("dbos").addFilter(_is_news)
        dbos = DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._url,
                "application_version": VERSION,
                "executor_id": worker,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 4,
                "use_listen_notify": False,
                "log_level": "ERROR",
            }
        )
        if slots:
            # The public `register_queue` stores one limit for all workers, so the last to start
            # would set everyone's. This private call is why pyproject.toml pins the minor version.
            dbos._registry._register_internal_queue(
                QUEUE, worker_concurrency=slots, polling_interval_sec=POLL_SECONDS
            )
        try:
            DBOS.launch()
        except exc.DBAPIError as error:
            detail = f"The job store cannot be opened: {error.orig}"
            raise ServiceError(503, "store_down", detail) from None

    def wake(self) -> None:
        """Look for work now, not at the next poll."""
        with suppress(dbos_errors.DBOSException):  # The process is stopping.
            DBOS.wake_queue(QUEUE)

    def stop(self) -> None:
        """Take no more work. The other methods still answer."""
        DBOS.destroy()
