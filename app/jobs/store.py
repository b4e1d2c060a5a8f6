"""A job is a record on the queue and a folder in the data directory. This keeps the two in step."""

import hashlib
import hmac
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from filelock import FileLock

from app.analysis import Analysis
from app.datasets.disk import write_whole
from app.datasets.errors import disk_full
from app.datasets.store import DatasetStore
from app.errors import ServiceError, try_later
from app.execution import prepare
from app.jobs.folder import Folder, Manifest
from app.jobs.queue import Queue, Record
from app.jobs.schemas import JobPage
from app.settings import Settings

ID_PATTERN = "[0-9a-f]{32}"


@dataclass(frozen=True)
class Submission:
    analysis: Analysis[Any]
    body: bytes
    media_type: str
    key: str | None

    def fingerprint(self) -> str | None:
        """What must be the same when an idempotency key comes again."""
        if self.key is None:
            return None
        return f"{self.analysis.name} {hashlib.sha256(self.body).hexdigest()}"


class JobStore:
    """Every method blocks."""

    def __init__(self, settings: Settings, datasets: DatasetStore) -> None:
        self.root = settings.data_dir / "jobs"
        self.root.mkdir(mode=0o700, exist_ok=True)  # The data directory may be open to all.
        self.queue = Queue(settings)
        self._settings, self._datasets = settings, datasets
        secret = self.root / "secret"
        with FileLock(self.root / "secret.lock"):
            if not secret.exists():
                write_whole(secret, secrets.token_hex(32).encode())
        self._secret = secret.read_bytes()

    def folder(self, record: Record) -> Folder:
        return Folder(self.root / record.folder)

    def admit(self, submission: Submission) -> Record | None:
        """The job that this submission repeats, if any. Otherwise, check that there is room."""
        if submission.key is not None and (known := self.queue.get(self._id(submission))):
            return _if_same(known, submission.fingerprint())
        limit = self._settings.max_queued_jobs
        if self.queue.find("queued", name="job", offset=limit - 1, limit=1):
            detail = f"{limit:,} jobs are already waiting. Try again when some have finished."
            raise try_later(429, "queue_full", detail, 10)
        free = shutil.disk_usage(self.root).free
        if free - len(submission.body) < self._settings.min_free_bytes:
            raise disk_full()
        return None

    def stage(self, submission: Submission) -> dict[str, Any]:
        """Check the request and store its files. Returns the notes for `enqueue`."""
        analysis, body, media_type = submission.analysis, submission.body, submission.media_type
        prepared = prepare(analysis, body, media_type, self._datasets.use)
        if prepared.seconds > self._settings.max_job_seconds:
            detail = (
                f"This job would take about {prepared.seconds:,.0f} s, and the limit is "
                f"{self._settings.max_job_seconds:g} s. Ask for fewer resamples or estimators."
            )
            raise ServiceError(413, "job_time_limit", detail)
        # Each submission has its own folder, so two with one key never write to the same files.
        name = f"{self._id(submission)}.{secrets.token_hex(4)}"
        manifest = Manifest(
            analysis=analysis.name,
            seed=prepared.seed,
            media_type=media_type,
            settings=prepared.settings,
        )
        Folder(self.root / name).create(manifest, body, prepared.dataset, prepared.source.tables)
        return {
            "analysis": analysis.name,
            "seed": prepared.seed,
            "folder": name,
            "fingerprint": submission.fingerprint(),
        }

    def enqueue(self, notes: dict[str, Any]) -> Record:
        """If the store fails, the job may still be in it. The upkeep then decides on the folder."""
        job_id = job_id_of(notes["folder"])
        self.queue.add("job", job_id, notes)
        record = self.get(job_id)
        staged = Folder(self.root / notes["folder"])
        if staged == self.folder(record):
            staged.unconfirmed.unlink(missing_ok=True)
        else:
            staged.delete()
        return _if_same(record, notes["fingerprint"])

    def get(self, job_id: str) -> Record:
        record = self.queue.get(job_id) if re.fullmatch(ID_PATTERN, job_id) else None
        if record is None:
            raise no_such_job()
        return record

    def page(self, limit: int, offset: int) -> JobPage:
        records = self.queue.find(name="job", sort_desc=True, limit=limit + 1, offset=offset)
        return JobPage(
            items=[record.job() for record in records[:limit]],
            next_offset=offset + limit if len(records) > limit else None,
        )

    def result(self, record: Record) -> bytes:
        with _gone_if_missing():
            return self.folder(record).result.read_bytes()

    def manifest(self, record: Record) -> Manifest:
        with _gone_if_missing():
            return self.folder(record).manifest()

    def cancel(self, job_id: str) -> Record:
        """A job that has already ended stays as it is."""
        self.queue.cancel(self.get(job_id).id)
        record = self.get(job_id)
        self.tidy(record)
        return record

    def delete(self, job_id: str) -> None:
        # The record goes last, so that a delete that was cut short can be repeated.
        record = self.cancel(job_id)
        self.folder(record).delete()
        self.queue.delete([record])

    def tidy(self, record: Record) -> None:
        """Remove what a job no longer needs once it has ended. Its helpers stop."""
        self.queue.delete(self.queue.find(name="part", workflow_id_prefix=record.folder))
        self.folder(record).drop_inputs()

    def _id(self, submission: Submission) -> str:
        """One key gives one ID, which cannot be guessed from the key."""
        if submission.key is None:
            return secrets.token_hex(16)
        return hmac.new(self._secret, submission.key.encode(), "sha256").hexdigest()[:32]


def job_id_of(name: str) -> str:
    """The job that a folder's name or a part's ID belongs to."""
    return name.partition(".")[0]


def no_such_job() -> ServiceError:
    return ServiceError(404, "job_not_found", "No job has this ID. It may have been deleted.")


def _if_same(record: Record, fingerprint: str | None) -> Record:
    if record.notes["fingerprint"] != fingerprint:
        detail = "This Idempotency-Key was used for a different request. Send a new key."
        raise ServiceError(422, "idempotency_key_reused", detail)
    return record


@contextmanager
def _gone_if_missing() -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        detail = "The job's result is no longer in the data directory."
        raise ServiceError(410, "result_missing", detail) from None
