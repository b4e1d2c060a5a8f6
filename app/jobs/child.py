"""What runs in a job's own process, where it can be killed without harm to the service."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection

from app.datasets.disk import is_disk_full, write_whole
from app.datasets.errors import disk_full
from app.errors import Problem, ServiceError
from app.http.logs import configure_logs, describe
from app.jobs.folder import Folder
from app.jobs.parts import Part, PartDone, SplitRunner
from app.memory import cap_memory, is_out_of_memory

REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Task:
    folder: Folder
    part: Part | None
    part_seconds: float
    max_memory_bytes: int


@dataclass(frozen=True)
class Ending:
    """The child's last message. `trace` describes a fault of ours, for the log."""

    problem: Problem | None = None
    trace: dict[str, object] | None = None


Message = float | list[Part] | Ending


def main(task: Task, parent: Connection) -> None:
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    configure_logs("warning")  # A library's warning must reach the log as JSON too.
    cap_memory(task.max_memory_bytes)
    try:
        with suppress(PartDone):
            _run(task, parent)
        ending = Ending()
    except Exception as error:
        ending = _failure(error, task)
    parent.send(ending)


def _exit_with(parent: Connection) -> None:
    """The parent never writes, so the pipe is readable only once it has closed it, or died."""
    with suppress(OSError):
        parent.poll(None)
    os._exit(1)


def _run(task: Task, parent: Connection) -> None:
    lock, next_report = threading.Lock(), 0.0

    def send(message: Message) -> None:
        with lock:
            parent.send(message)

    def report(fraction: float) -> None:
        nonlocal next_report
        if time.monotonic() > next_report:
            next_report = time.monotonic() + REPORT_SECONDS
            send(float(fraction))

    runner = SplitRunner(
        progress=report,
        folder=task.folder.parts,
        part_seconds=task.part_seconds,
        offer=send,
        only=task.part,
    )
    result = task.folder.prepare().run(runner)
    if task.part is None:
        write_whole(task.folder.result, result.model_dump_json().encode())


def _failure(error: Exception, task: Task) -> Ending:
    if isinstance(error, ServiceError):
        return Ending(error.problem)
    if is_disk_full(error):
        return Ending(disk_full().problem)
    if is_out_of_memory(error):
        detail = (
            f"The job needs more than its {task.max_memory_bytes:,} bytes of memory. "
            "Ask for less, or raise OPE_MAX_JOB_MEMORY_BYTES."
        )
        return Ending(ServiceError(413, "job_memory_limit", detail).problem)
    if isinstance(error, FileNotFoundError):
        detail = "The job's files are missing. All workers must share the service's data directory."
        return Ending(ServiceError(500, "job_files_missing", detail).problem)
    detail = "The job failed. The service's log has the cause, under the job's ID."
    return Ending(ServiceError(500, "internal_error", detail).problem, describe(error))
