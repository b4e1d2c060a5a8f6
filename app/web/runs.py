"""A job as a person needs it: what it asked, what it found, and its rows as CSV."""

from functools import partial
from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.errors import ServiceError
from app.http.admission import Admission
from app.jobs.folder import Folder
from app.jobs.store import JobStore
from app.web.offload import offload
from app.web.summaries import JobSummary, sheet_of, summary_of


def make_router(jobs: JobStore, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["jobs"])

    async def find(job_id: str) -> tuple[Folder, bool]:
        record = await admission.ask_store(partial(jobs.get, job_id))
        return jobs.folder(record), record.status == "succeeded"

    @router.get("/summary")
    async def summarise_job(job_id: str) -> JobSummary:
        """What the job asks, and once it has succeeded, its answer in a sentence."""
        return await offload(admission, summary_of, *await find(job_id))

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
        folder, succeeded = await find(job_id)
        if not succeeded:
            raise ServiceError(409, "no_result", "Only a job that has succeeded has rows.")
        name, sheet = await offload(admission, sheet_of, folder, table)
        saved_as = {"Content-Disposition": f'attachment; filename="{name}-{job_id[:8]}.csv"'}
        return Response(sheet, headers=saved_as, media_type="text/csv")

    return router
