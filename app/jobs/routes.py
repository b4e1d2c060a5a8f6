"""The job routes."""

import asyncio
import hashlib
import math
import re
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from fastapi.responses import HTMLResponse, StreamingResponse

from app.analyses import ANALYSES
from app.analysis import Analysis
from app.body import JSON
from app.errors import ServiceError
from app.http.admission import Admission, WhileWanted, in_time
from app.http.analyses import media_type_of
from app.http.prefix import prefix_of
from app.jobs.queue import Record
from app.jobs.schemas import Job, JobPage
from app.jobs.store import JobStore, Submission
from app.jobs.watch import Watcher
from app.processes import tasks
from app.processes.messages import Blocks, size_of

MAX_WAIT_SECONDS = 60
KEEP_ALIVE_SECONDS = 15
PIECE_BYTES = 1 << 18
# The ID of a job's last event. A browser sends it back as it reconnects, and is told to stop.
LAST_EVENT = "end"
# The report shows users' text, so it may run nothing and load nothing.
REPORT_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'"

Prefer = Annotated[
    str | None,
    Header(
        description=f"`wait=N` holds the reply until the job ends, for up to {MAX_WAIT_SECONDS} s."
    ),
]
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1, max_length=255, description="A repeat with this key returns the same job."
    ),
]


EVENT_SCHEMA = {
    "type": "object",
    "required": ["data"],
    "properties": {
        "event": {"enum": ["message", "problem"]},
        "id": {"const": LAST_EVENT},
        "data": {"type": "string", "description": "JSON: the job, or why the stream ends early."},
    },
}
EVENTS = "text/event-stream"


class JobRoutes:
    def __init__(self, jobs: JobStore, admission: Admission, watcher: Watcher) -> None:
        self._jobs, self._admission, self._watcher = jobs, admission, watcher
        self._ask, self._lanes = admission.ask_store, admission.lanes

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/v1", tags=["jobs"])
        for analysis in ANALYSES:
            router.post(
                f"/{analysis.name}/jobs",
                name=f"submit_{analysis.name}",
                summary=f"As a job: {analysis.question}",
                status_code=202,
                response_model=Job,
            )(self._submitter(analysis))
        router.get("/jobs")(self.list_jobs)
        router.get("/jobs/{job_id}", response_model=Job)(self.get_job)
        router.post("/jobs/{job_id}/cancel", response_model=Job)(self.cancel_job)
        router.delete("/jobs/{job_id}", status_code=204)(self.delete_job)
        router.get(
            "/jobs/{job_id}/events",
            response_class=Response,
            responses={
                200: {"content": {EVENTS: {"schema": EVENT_SCHEMA}}},
                204: {"description": "`Last-Event-ID` shows that the caller has the last event."},
            },
        )(self.follow_job)
        router.get("/jobs/{job_id}/report", response_class=HTMLResponse)(self.get_report)
        return router

    def _submitter(self, analysis: Analysis[Any]) -> Callable[..., Awaitable[Response]]:
        async def submit(
            request: Request, idempotency_key: IdempotencyKey = None, prefer: Prefer = None
        ) -> Response:
            record = await self._accept(analysis, request, idempotency_key)
            request.state.log["job_id"] = record.id
            with suppress(ServiceError):  # The job is accepted, so the caller must learn its ID.
                record = await self._wait(request, record, prefer)
            reply = await self._reply(request, record, 202)
            location = f"{prefix_of(request)}/v1/jobs/{record.id}"
            reply.headers.update({"Location": location, "Retry-After": "1"})
            return reply

        return submit

    async def _accept(self, analysis: Analysis[Any], request: Request, key: str | None) -> Record:
        media_type = media_type_of(request)
        async with self._admission.body(request) as body:
            digest = key and await asyncio.to_thread(_digest, body)
            submission = Submission(analysis.name, media_type, size_of(body), key, digest)
            if known := await self._ask(partial(self._jobs.admit, submission)):
                return known
            folder, work = self._jobs.staging(submission)
            try:
                async with in_time(request, self._jobs.max_seconds):
                    seed = await self._lanes.run(work, body, self._lanes.long_for_jobs)
            except BaseException:
                await asyncio.to_thread(folder.delete)
                raise
        return await self._ask(partial(self._jobs.enqueue, submission, folder, seed))

    async def list_jobs(
        self,
        request: Request,
        limit: Annotated[int, Query(ge=1, le=1000)] = 100,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> JobPage:
        """Newest first, without their results."""
        return await self._ask(partial(self._jobs.page, limit, offset, prefix_of(request)))

    async def get_job(self, request: Request, job_id: str, prefer: Prefer = None) -> Response:
        """The job's status and progress, and its result or error once it has ended."""
        record = await self._find(request, job_id)
        return await self._reply(request, await self._wait(request, record, prefer))

    async def cancel_job(self, request: Request, job_id: str) -> Response:
        """Stop the job. One that has already ended stays as it is."""
        await self._find(request, job_id)
        return await self._reply(request, await self._ask(partial(self._jobs.cancel, job_id)))

    async def delete_job(self, request: Request, job_id: str) -> None:
        """Remove the job and its result, stopping it first if need be."""
        await self._ask(partial(self._jobs.delete, await self._find(request, job_id)))

    async def get_report(self, request: Request, job_id: str) -> Response:
        """The result of a job that has succeeded, as one self-contained page."""
        record = await self._find(request, job_id)
        if record.status != "succeeded":
            detail = f"The job is {record.status}. Only one that has succeeded has a report."
            raise ServiceError(409, "no_result", detail)
        work = partial(tasks.report, self._jobs.folder(record))
        page = await self._lanes.run(work, (), self._lanes.long_for_jobs)
        return HTMLResponse(page, headers={"Content-Security-Policy": REPORT_POLICY})

    async def follow_job(self, request: Request, job_id: str) -> Response:
        """Server-sent events: the job whenever it changes. The last has its result or error."""
        record = await self._find(request, job_id)
        if record.job().ended and request.headers.get("last-event-id") == LAST_EVENT:
            return Response(status_code=204)
        with self._admission.watchers.take():  # Refuse now, while a status can still be sent.
            headers = {"Cache-Control": "no-cache", "X-Accel-Buffering": "no"}
        return StreamingResponse(self._events(request, record), headers=headers, media_type=EVENTS)

    async def _events(self, request: Request, record: Record) -> AsyncIterator[bytes]:
        try:
            with self._admission.watchers.take():
                shown, shown_at = record.job(), time.monotonic()
                async for piece in self._event(request, record):
                    yield piece
                async for latest in self._watcher.follow(record, math.inf):
                    if latest.job() != shown or time.monotonic() - shown_at > KEEP_ALIVE_SECONDS:
                        shown, shown_at = latest.job(), time.monotonic()
                        async for piece in self._event(request, latest):
                            yield piece
        except ServiceError as error:
            yield b"event: problem\ndata: %s\n\n" % error.problem.model_dump_json().encode()

    def _event(self, request: Request, record: Record) -> AsyncIterator[bytes]:
        last = f"\nid: {LAST_EVENT}".encode() * record.job().ended
        return self._json(request, record, b"data: ", last + b"\n\n")

    async def _find(self, request: Request, job_id: str) -> Record:
        record = await self._ask(partial(self._jobs.get, job_id))
        request.state.log["job_id"] = record.id
        return record

    async def _wait(self, request: Request, record: Record, prefer: str | None) -> Record:
        if wait := re.search(r'\bwait\s*=\s*"?([0-9]+\.?[0-9]*)', prefer or "", re.IGNORECASE):
            seconds = min(float(wait[1]), MAX_WAIT_SECONDS)
            with self._admission.watchers.take():
                async with WhileWanted(request):
                    async for latest in self._watcher.follow(record, seconds):
                        record = latest
        return record

    async def _reply(self, request: Request, record: Record, status: int = 200) -> Response:
        pieces = self._json(request, record)
        first = await anext(pieces)  # While an error can still be the reply.
        if len(first) < PIECE_BYTES:
            await pieces.aclose()
            return Response(first, status, media_type=JSON)
        return StreamingResponse(_chain(first, pieces), status, media_type=JSON)

    async def _json(
        self, request: Request, record: Record, before: bytes = b"", after: bytes = b""
    ) -> AsyncGenerator[bytes]:
        """The job, with its stored result as it is. No reader makes us hold a large one whole."""
        job = record.job(prefix_of(request)).model_dump_json(exclude={"result"})
        head, piece = b'%s%s,"result":' % (before, job.encode()[:-1]), b"null"
        if record.status == "succeeded":
            with await self._ask(partial(self._jobs.open_result, record)) as file:
                while len(piece := await asyncio.to_thread(file.read, PIECE_BYTES)) == PIECE_BYTES:
                    yield head + piece
                    head = b""
        yield head + piece + b"}" + after


async def _chain(first: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield first
    async for piece in rest:
        yield piece


def _digest(body: Blocks) -> str:
    digest = hashlib.sha256()
    for block in body:
        digest.update(block)
    return digest.hexdigest()
