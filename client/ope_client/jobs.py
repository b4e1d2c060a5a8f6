"""A job on the service."""

import math
import os
import time
from datetime import datetime
from pathlib import Path
from typing import Any, Generic, Literal, Self, TypeVar

from ope_client.errors import JobCancelledError, WaitTimeoutError, error_of
from ope_client.progress import Progress, reporting
from ope_client.records import Record
from ope_client.results import RESULTS, Result
from ope_client.transport import Transport, path_of

Answer = TypeVar("Answer", bound=Result)
# How long the service holds each poll. It answers at once when the job ends.
POLL_SECONDS = 20
WATCHED_POLL_SECONDS = 1
# `Prefer: wait` takes whole seconds, so the last fraction of a wait is polled at this pace.
PAUSE_SECONDS = 0.1


class Job(Record, Generic[Answer]):
    """A job as it was last seen. It outlives this process: `Client.job(id)` finds it again."""

    id: str
    analysis: str
    status: Literal["queued", "running", "succeeded", "failed", "cancelled"]
    progress: float
    random_state: int
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    report_url: str

    def __init__(self, raw: dict[str, Any], transport: Transport, progress: Progress) -> None:
        super().__init__(raw)
        self._transport = transport
        self._progress = progress
        self._path = path_of("jobs", self.id)

    @property
    def ended(self) -> bool:
        return self.status in ("succeeded", "failed", "cancelled")

    def refresh(self) -> Self:
        return self._poll(0)

    def wait(self, timeout: float | None = None) -> Answer:
        """The result. A job that failed raises what the direct call would have raised."""
        deadline = math.inf if timeout is None else time.monotonic() + timeout
        with reporting(self._progress) as report:
            while not self.ended:
                if report:
                    report(self.status, self.progress)
                left = max(deadline - time.monotonic(), 0)
                self._poll(min(left, WATCHED_POLL_SECONDS if report else POLL_SECONDS))
                if not self.ended and time.monotonic() >= deadline:
                    detail = f"Job {self.id} is still {self.status} after {timeout:g} s."
                    raise WaitTimeoutError(detail, "wait_timeout")
            if report:
                report(self.status, self.progress)
        return self._result()

    def cancel(self) -> Self:
        """Stop the job. One that has ended stays as it is."""
        self.raw = self._transport.json("POST", f"{self._path}/cancel")
        return self

    def delete(self) -> None:
        """Remove the job and its result, stopping it first if need be."""
        self._transport.delete(self._path)

    def report(self, path: str | os.PathLike[str] | None = None) -> str:
        """Wait for the job, and return its HTML report. With `path`, write it there too."""
        if self.status != "succeeded":
            self.wait()
        page = self._transport.send("GET", f"{self._path}/report").text
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page

    def __repr__(self) -> str:
        return f"Job({self.id!r}, {self.analysis}, {self.status}, {self.progress:.0%})"

    def _poll(self, seconds: float) -> Self:
        if seconds < 1:
            time.sleep(min(seconds, PAUSE_SECONDS))
        self.raw = self._transport.json("GET", self._path, hold=int(seconds))
        return self

    def _result(self) -> Answer:
        if self.status == "cancelled":
            raise JobCancelledError(f"Job {self.id} was cancelled.", "job_cancelled")
        if self.status == "failed":
            raise error_of(self.raw["error"])
        if self.raw.get("result") is None:  # Lists leave it out.
            self.refresh()
        kind: Any = RESULTS.get(self.analysis, Result)
        result: Answer = kind(self.raw["result"])
        return result
