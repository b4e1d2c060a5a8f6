"""The routes that watch the service: liveness, readiness and metrics."""

import shutil
from datetime import UTC, datetime
from typing import Literal

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import generate_latest
from pydantic import BaseModel

from app.errors import ServiceError, try_later
from app.http import metrics
from app.http.admission import Admission
from app.jobs.store import JobStore

PROBE_SECONDS = 3


class Health(BaseModel):
    status: Literal["ok"] = "ok"


def make_router(jobs: JobStore, admission: Admission) -> APIRouter:
    router = APIRouter(tags=["operations"])

    @router.get("/healthz")
    async def alive() -> Health:
        """The process answers."""
        return Health()

    @router.get("/readyz")
    async def ready() -> Health:
        """The job store and the data directory answer too."""
        await admission.ask_store(lambda: _check(jobs), PROBE_SECONDS)
        return Health()

    @router.get("/metrics", response_class=PlainTextResponse)
    async def prometheus_metrics() -> Response:
        try:
            await admission.ask_store(lambda: _measure(jobs), PROBE_SECONDS)
            metrics.STORE_UP.set(1)
        except ServiceError:
            metrics.STORE_UP.set(0)
        return Response(generate_latest(), media_type="text/plain; version=0.0.4")

    return router


def _check(jobs: JobStore) -> None:
    jobs.queue.get("")
    if not jobs.root.is_dir():
        raise try_later(503, "store_down", "The data directory is missing.", 5)


def _measure(jobs: JobStore) -> None:
    _check(jobs)
    metrics.DISK_FREE.set(shutil.disk_usage(jobs.root).free)
    queued, running = jobs.queue.find("queued", name="job"), jobs.queue.find("running", name="job")
    metrics.JOBS.labels("queued").set(len(queued))
    metrics.JOBS.labels("running").set(len(running))
    now = datetime.now(UTC)
    metrics.OLDEST_QUEUED.set((now - queued[0].created_at).total_seconds() if queued else 0)
