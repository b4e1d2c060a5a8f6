"""A job is a record on the queue and a folder in the data directory. This keeps the two in step."""

import hmac
import re
import secrets
import shutil
from dataclasses import dataclass
from functools import partial
from typing import BinaryIO

from filelock import FileLock

from app.datasets.disk import write_whole
from app.datasets.errors import disk_full
from app.datasets.store import DatasetStore
from app.errors import ServiceError, try_later
from app.jobs.folder import Folder, gone_if_missing
from app.jobs.queue import Queue, Record
from app.jobs.schemas import JobPage
from app.processes import tasks
from app.processes.pool import Work
from app.settings import Settings

ID_PATTERN = "[0-9a-f]{32}"


@dataclass(frozen=True)
class Submission:
    analysis: str
    media_type: str
    n_bytes: int
    key: str | None
    digest: str | None  # Of the body, if there is a key.

    @property
    def fingerprint(self) -> str | None:
        """What must be the same when an idempotency key comes again."""
        return self.digest and f"{self.analysis} {self.digest}"


class JobStore:
    """Every method blocks."""

    def __init__(self, settings: Settings, datasets: DatasetStore) -> None:
        self.root = settings.data_dir / "jobs"
        self.root.mkdir(mode=0o700, exist_ok=True)  # The data directory may be open to all.
        self.queue = Queue(settings)
        self.max_seconds = settings.max_job_seconds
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
            if not self.folder(known).tombstone.exists():
                return _if_same(known, submission.fingerprint)
            self.purge(self.folder(known))
        limit = self._settings.max_queued_jobs
        if self.queue.find("queued", name="job", offset=limit - 1, limit=1):
            detail = f"{limit:,} jobs are already waiting. Try again when some have finished."
            raise try_later(429, "queue_full", detail, 10)
        free = shutil.disk_usage(self.root).free
        if free - submission.n_bytes < self._settings.min_free_bytes:
            raise disk_full()
        return None

    def staging(self, submission: Submission) -> tuple[Folder, Work]:
        """A new folder, and the work that checks the request, fills the folder and gives the seed.

        Each submission has its own, so two with one key never write to the same files.
        """
        folder = Folder(self.root / f"{self._id(submission)}.{secrets.token_hex(4)}")
        request = submission.analysis, submission.media_type
        return folder, partial(tasks.stage, *request, self._datasets, self.max_seconds, folder)

    def enqueue(self, submission: Submission, staged: Folder, seed: int) -> Record:
        """If the store fails, the job may still be in it. The upkeep then decides on the folder."""
        job_id = job_id_of(staged.path.name)
        notes = {
            "analysis": submission.analysis,
            "seed": seed,
            "folder": staged.path.name,
            "fingerprint": submission.fingerprint,
        }
        self.queue.add("job", job_id, notes)
        record = self.get(job_id)
        if staged == self.folder(record):
            staged.unconfirmed.unlink(missing_ok=True)
        else:
            staged.delete()
        return _if_same(record, submission.fingerprint)

    def find(self, ids: list[str]) -> list[Record]:
        return self._alive(self.queue.find(workflow_ids=ids))

    def _alive(self, records: list[Record]) -> list[Record]:
        """Without the jobs whose deletion has begun."""
        return [record for record in records if not self.folder(record).tombstone.exists()]

    def get(self, job_id: str) -> Record:
        if re.fullmatch(ID_PATTERN, job_id) and (found := self.find([job_id])):
            return found[0]
        raise no_such_job()

    def page(self, limit: int, offset: int, prefix: str) -> JobPage:
        records = self.queue.find(name="job", sort_desc=True, limit=limit + 1, offset=offset)
        return JobPage(
            items=[record.job(prefix) for record in self._alive(records[:limit])],
            next_offset=offset + limit if len(records) > limit else None,
        )

    def open_result(self, record: Record) -> BinaryIO:
        try:
            with gone_if_missing():
                return self.folder(record).result.open("rb")
        except ServiceError:
            self.get(record.id)  # If it was deleted just now, that is the answer.
            raise

    def cancel(self, job_id: str) -> Record:
        """A job that has already ended stays as it is."""
        self.queue.cancel(self.get(job_id).id)
        record = self.get(job_id)
        self.tidy(record)
        return record

    def delete(self, record: Record) -> None:
        """Either this fails and the job is whole, or the job is gone, whatever happens midway.

        The files go before the record, since on a full disk the database needs their room.
        """
        folder = self.folder(record)
        folder.bury()
        try:
            self.purge(folder)
        except ServiceError:
            if not folder.tombstone.exists():  # If it does, the upkeep does the rest.
                raise

    def purge(self, folder: Folder) -> None:
        """Remove all that is left of a buried job. Its processes stop at their next heartbeat."""
        records = self.queue.find(workflow_id_prefix=job_id_of(folder.path.name))
        self.queue.delete(record for record in records if record.folder == folder.path.name)
        shutil.rmtree(folder.tombstone, ignore_errors=True)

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
