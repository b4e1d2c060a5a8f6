"""The `/v1/datasets` routes."""

import re
from dataclasses import replace
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Header, Query, Request, Response

from app.body import JSON
from app.datasets.formats import MEDIA_TYPES, Decimal, Quotes, kind_of_upload
from app.datasets.listing import DatasetDescription, DatasetPage
from app.datasets.names import NAME_PATTERN
from app.datasets.store import ID_PATTERN, DatasetStore
from app.datasets.upload import Uploads
from app.errors import ServiceError
from app.http.lanes import Lanes
from app.http.prefix import prefix_of
from app.processes import tasks
from app.processes.pool import Pool

FILE_BODY = {
    "requestBody": {
        "required": True,
        "description": "The file itself, not a form. Text is UTF-8 unless `charset` names another.",
        "content": {
            name: {"schema": {"type": "string", "format": "binary"}} for name in MEDIA_TYPES
        },
    }
}


def make_router(store: DatasetStore, pool: Pool, lanes: Lanes) -> APIRouter:
    router = APIRouter(prefix="/v1/datasets", tags=["datasets"])
    uploads = Uploads(store, pool, lanes)

    @router.post("", status_code=201, response_model=DatasetDescription, openapi_extra=FILE_BODY)
    async def upload_dataset(
        request: Request,
        append_to: Annotated[
            str | None, Query(description="An id or a name: the new dataset is that one and this.")
        ] = None,
        name: Annotated[
            str | None, Query(pattern=NAME_PATTERN, description="A name to point at the new one.")
        ] = None,
        decimal: Annotated[Decimal, Query(description="The decimal mark of a CSV file.")] = "point",
        skip_rows: Annotated[
            int, Query(ge=0, le=1000, description="Lines above the header of a CSV file.")
        ] = 0,
        quotes: Annotated[
            Quotes, Query(description="How a CSV file writes a quote inside a cell.")
        ] = "doubled",
        sheet: Annotated[
            str | None, Query(description="Which sheet of a workbook, if several hold tables.")
        ] = None,
        as_is: Annotated[
            bool, Query(description="Do not look for totals, repeated rows or slips in labels.")
        ] = False,
        content_encoding: Annotated[
            str, Header(description="`gzip`, `bzip2` or `zstd`, for a compressed file.")
        ] = "identity",
    ) -> Response:
        """Store a log, to be named as `dataset_id` in any analysis.

        A bad cell does not refuse the upload: it is reported when its column is used.
        """
        kind = kind_of_upload(request.headers.get("Content-Type", ""), content_encoding)
        kind = replace(
            kind, decimal=decimal, skip_rows=skip_rows, quotes=quotes, sheet=sheet, as_is=as_is
        )
        if name is not None and re.fullmatch(ID_PATTERN, name):
            raise ServiceError(422, "invalid_request", "name: must not be an id.", field="name")
        id, description = await uploads.receive(request, kind, append_to, name)
        location = f"{prefix_of(request)}{router.prefix}/{id}"
        return Response(description, 201, {"Location": location}, JSON)

    @router.get("", response_model=DatasetPage)
    async def list_datasets(
        limit: Annotated[int, Query(ge=1, le=1000)] = 50, offset: Annotated[int, Query(ge=0)] = 0
    ) -> Response:
        """List the stored datasets, newest first."""
        work = partial(tasks.list_datasets, store, limit, offset)
        return Response(await lanes.run(work, (), lanes.long_for_jobs), media_type=JSON)

    @router.get("/{id}", response_model=DatasetDescription)
    async def describe_dataset(id: str) -> Response:
        """Give a dataset's columns, with the first cell of each that is not a number."""
        work = partial(tasks.describe_dataset, store, id)
        return Response(await lanes.run(work, (), lanes.long_for_jobs), media_type=JSON)

    @router.delete("/{id}", status_code=204)
    def delete_dataset(id: str) -> None:
        """Delete a dataset. Those that share its parts stay whole, and its jobs still finish."""
        store.delete(id)

    return router
