"""What runs in a job's process, where it can be killed without harm to the service."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass

from app.datasets.disk import write_whole
from app.errors import ServiceError
from app.jobs.folder import Folder
from app.jobs.parts import Part, PartDone, SplitRunner
from app.processes.messages import Call

REPORT_SECONDS = 0.1


@dataclass(frozen=True)
class Task:
    """Its news is its process's ID, then fractions done and lists of parts that others may do."""

    folder: Folder
    part: Part | None
    part_seconds: float

    def __call__(self, call: Call) -> None:
        call.say(os.getpid())
        try:
            with suppress(PartDone):
                self._run(call)
        except FileNotFoundError:
            detail = (
                "The job's files are missing. All workers must share the service's data directory."
            )
            raise ServiceError(500, "job_files_missing", detail) from None

    def _run(self, call: Call) -> None:
        next_report = 0.0

        def report(fraction: float) -> None:
            nonlocal next_report
            if time.monotonic() > next_report:
                next_report = time.monotonic() + REPORT_SECONDS
                call.say(float(fraction))

        runner = SplitRunner(
            progress=report,
            folder=self.folder.parts,
            part_seconds=self.part_seconds,
            offer=call.say,
            only=self.part,
        )
        result = self.folder.prepare().run(runner)
        if self.part is None:
            write_whole(self.folder.result, result.model_dump_json().encode())
