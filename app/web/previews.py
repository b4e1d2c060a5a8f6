"""A look into a stored dataset: its rows, a column's values, and what its columns seem to be."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.datasets.store import DatasetStore
from app.http.admission import Admission
from app.web.guesses import Guesses
from app.web.offload import offload
from app.web.tables import Rows, Values, guesses_of, rows_of, values_of


def make_router(store: DatasetStore, admission: Admission) -> APIRouter:
    router = APIRouter(prefix="/v1/datasets/{id}", tags=["datasets"])

    @router.get("/rows")
    async def show_rows(
        id: str,
        limit: Annotated[int, Query(ge=1, le=100)] = 10,
        offset: Annotated[int, Query(ge=0, le=10**12)] = 0,
    ) -> Rows:
        """Some rows, as the file has them. An error's `row` serves as `offset`."""
        return await offload(admission, rows_of, store, id, offset, limit)

    @router.get("/values")
    async def list_values(
        id: str, column: Annotated[str, Query(description="A column of labels, such as actions.")]
    ) -> Values:
        """The distinct values of a column."""
        return await offload(admission, values_of, store, id, column)

    @router.get("/guesses")
    async def guess_columns(id: str) -> Guesses:
        """Which column seems to be what, for a person to check. No analysis acts on a guess."""
        return await offload(admission, guesses_of, store, id)

    return router
