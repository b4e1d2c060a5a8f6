"""The routes that watch the service: liveness, readiness and metrics."""

import logging
import shutil
import tempfile
from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel

from app.datasets.disk import is_disk_full, storage_fault
from app.datasets.store import DatasetStore
from app.errors import ServiceError, try_later
from app.http import metrics
from app.http.admission import Admission
from app.http.logs import log
from app.jobs.runtime import Runtime
from app.jobs.store import JobStore
from app.processes.messages import ProcessDied

PROBE_SECONDS = 3


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def make_router(runtime: Runtime, admission: Admission) -> APIRouter:
    jobs, datasets = runtime.jobs, runtime.datasets
    router = APIRouter(tags=["operations"])

    @router.get("/healthz")
    async def alive() -> Health:
        """The process answers."""
        return Health()

    @router.get("/readyz")
    async def ready() -> Health:
        """The job store and the data directory take writes, and work can be started."""
        try:
            await runtime.pool.check()
        except ProcessDied:
            detail = "The service cannot start a process. The log has the cause."
            raise try_later(503, "no_process", detail, 5) from None
        await admission.ask_store(lambda: _check(jobs, datasets), PROBE_SECONDS)
        return Health()

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        try:
            await admission.ask_store(lambda: _measure(jobs, datasets), PROBE_SECONDS)
            metrics.STORE_UP.set(1)
        except ServiceError:
            metrics.STORE_UP.set(0)
        return Response(generate_latest(), media_type="text/plain; version=0.0.4")

    return router


def _check(jobs: JobStore, datasets: DatasetStore) -> None:
    """A full disk passes: the service must stay within reach of the deletes that mend it."""
    jobs.queue.check()
    for directory in (jobs.root, datasets.root, datasets.staging):
        try:
            tempfile.TemporaryFile(dir=directory).close()
        except OSError as error:
            if not is_disk_full(error):
                log("data_dir_unwritable", logging.WARNING, cause=error.strerror)
                detail = f"The data directory does not answer: {error.strerror}."
                raise storage_fault(error) or try_later(503, "store_down", detail, 5) from None


def _measure(jobs: JobStore, datasets: DatasetStore) -> None:
    _check(jobs, datasets)
    metrics.DISK_FREE.set(shutil.disk_usage(jobs.root).free)
    queued, running = jobs.queue.find("queued", name="job"), jobs.queue.find("running", name="job")
    metrics.JOBS.labels("queued").set(len(queued))
    metrics.JOBS.labels("running").set(len(running))
    now = datetime.now(UTC)
    metrics.OLDEST_QUEUED.set((now - queued[0].created_at).total_seconds() if queued else 0)
