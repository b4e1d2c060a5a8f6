"""A job as a person needs it: what it asked, what it found, and its rows as CSV."""

import json
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from app.errors import ServiceError
from app.http.admission import Admission
from app.jobs.folder import Manifest
from app.jobs.store import JobStore
from app.origin import is_whole, request_of
from app.reports.facts import log_of, policies_of
from app.reports.outline import outline
from app.reports.sheets import as_csv, tables_of
from app.web.offload import offload


class JobSummary(BaseModel):
    log: str = Field(description="The log, as the report names it.")
    policies: str = Field(description="The policy or policies, as the report names them.")
    request: dict[str, Any] = Field(
        description="The request that gives the same numbers. An inline array stands as its shape."
    )
    request_is_whole: bool = Field(description="Whether `request` can be sent as it is.")
    answer: str | None = Field(None, description="The report's headline, once there is one.")
    reliability: str | None = Field(None, description="How far to trust that answer.")
    tables: list[str] = Field([], description="What `rows.csv` can give, the main one first.")


def make_router(jobs: JobStore, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"])

    def read(job_id: str) -> tuple[Manifest, bytes | None]:
        record = jobs.get(job_id)
        return jobs.manifest(record), jobs.result(record) if record.status == "succeeded" else None

    @router.get("/summary")
    async def summarise_job(job_id: str) -> JobSummary:
        """What the job asks, and once it has succeeded, its answer in a sentence."""
        return await offload(admission, _summary, *await admission.ask_store(partial(read, job_id)))

    @router.get(
        "/rows.csv",
        response_class=Response,
        responses={200: {"content": {"text/csv": {"schema": {"type": "string"}}}}},
    )
    async def download_rows(
        job_id: str,
        table: Annotated[
            str | None, Query(description="One of the summary's `tables`; by default the first.")
        ] = None,
    ) -> Response:
        """Rows of the result. Text that a spreadsheet would run gets an apostrophe in front."""
        _, result = await admission.ask_store(partial(read, job_id))
        if result is None:
            raise ServiceError(409, "no_result", "Only a job that has succeeded has rows.")
        name, sheet = await offload(admission, _sheet, result, table)
        saved_as = {"Content-Disposition": f'attachment; filename="{name}-{job_id[:8]}.csv"'}
        return Response(sheet, headers=saved_as, media_type="text/csv")

    return router


def _summary(manifest: Manifest, result: bytes | None) -> JobSummary:
    settings = manifest.settings
    summary = JobSummary(
        log=log_of(settings),
        policies=policies_of(manifest.analysis, settings),
        request=request_of(settings),
        request_is_whole=is_whole(settings),
    )
    if result is not None:
        report = outline(manifest.analysis, found := json.loads(result), settings)
        summary.answer, summary.reliability = report.answer, report.reliability
        summary.tables = list(tables_of(found))
    return summary


def _sheet(result: bytes, table: str | None) -> tuple[str, bytes]:
    tables = tables_of(json.loads(result))
    if (name := table or next(iter(tables), "")) not in tables:
        detail = f"table: this result has {', '.join(tables) or 'no rows'}."
        raise ServiceError(422, "invalid_parameter", detail, field="table")
    return name, as_csv(tables[name])
