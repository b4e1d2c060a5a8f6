"""What every process does in the background: take over from dead workers, and clear up."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.http.logs import log, log_failure
from app.jobs.folder import DELETED, Folder
from app.jobs.store import JobStore, job_id_of
from app.settings import Settings

LOOK_SECONDS = 1
SWEEP_SECONDS = 300
# An unconfirmed folder this old that no record names is from a submit that never finished.
ORPHAN_SECONDS = 3600


class Upkeep:
    def __init__(self, settings: Settings, jobs: JobStore, datasets: DatasetStore) -> None:
        self._settings, self._jobs, self._datasets = settings, jobs, datasets
        self._stopping = threading.Event()
        self._first_seen: dict[tuple[str, int | None], float] = {}

    def start(self, worker: str) -> None:
        if self._settings.database_url is None:  # We hold the lock, so all others are dead.
            for other in {record.worker for record in self._jobs.queue.find("running")}:
                if other and other != worker:
                    self._jobs.queue.take_back(other)
        for chore in ((self._take_over, LOOK_SECONDS), (self._sweep, SWEEP_SECONDS)):
            threading.Thread(target=self._repeat, args=chore, daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def _repeat(self, chore: Callable[[], None], seconds: float) -> None:
        while not self._stopping.is_set():
            try:
                chore()
            except ServiceError:
                pass  # The queue has logged the cause.
            except Exception as error:
                log_failure("upkeep_failed", error)
            self._stopping.wait(seconds)

    def _take_over(self) -> None:
        """Requeue the work of each worker that has stopped, or whose heartbeat stands still.

        The time is our own clock's, so clocks need not agree. It starts again whenever the store
        fails to answer, as no worker could beat then.
        """
        before, self._first_seen = self._first_seen, {}
        running, now = self._jobs.queue.find("running"), time.monotonic()
        gone = set()
        for record in running:
            beat = (record.id, record.heartbeat)
            since = self._first_seen[beat] = before.get(beat, now)
            released = record.notes.get("released_by") == record.worker
            if record.worker and (released or now - since >= self._settings.takeover_seconds):
                gone.add(record.worker)
        for worker in gone:
            log("taking_over", logging.WARNING, worker=worker)
            self._jobs.queue.take_back(worker)
        if self._settings.health_file:
            self._jobs.queue.check()
            self._settings.health_file.touch()

    def _sweep(self) -> None:
        self._datasets.sweep()
        for tombstone in self._jobs.root.glob(f"*{DELETED}"):
            self._jobs.purge(Folder(tombstone.with_suffix("")))
        for inputs in self._jobs.root.glob("*/inputs"):
            with suppress(FileNotFoundError):  # It is confirmed, or another process was quicker.
                self._settle(Folder(inputs.parent))
        self._jobs.queue.delete(self._jobs.queue.find("succeeded", name="part", limit=1000))
        if self._settings.retention_days:
            self._expire(timedelta(days=self._settings.retention_days))

    def _settle(self, folder: Folder) -> None:
        """Finish what a crash cut short.

        A confirmed job without a record is left alone: we may have been given the wrong database.
        """
        record = self._jobs.queue.get(job_id_of(folder.path.name))
        if record and record.folder == folder.path.name:
            if record.job().ended:
                self._jobs.tidy(record)
        elif time.time() - folder.unconfirmed.stat().st_mtime > ORPHAN_SECONDS:
            folder.delete()

    def _expire(self, age: timedelta) -> None:
        for id in self._datasets.delete_unused(age.total_seconds()):
            log("dataset_expired", dataset_id=id)
        cutoff = (datetime.now(UTC) - age).isoformat()
        while expired := self._jobs.queue.find(name="job", completed_before=cutoff, limit=200):
            for record in expired:
                (folder := self._jobs.folder(record)).bury()
                self._jobs.purge(folder)
                log("job_expired", job_id=record.id)
