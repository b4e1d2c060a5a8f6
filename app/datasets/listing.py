"""Stored datasets, as callers see them."""

from contextlib import suppress
from datetime import datetime

from pydantic import BaseModel, Field

from app.datasets.manifest import Column, Fault
from app.datasets.store import DatasetStore
from app.errors import ServiceError


class DatasetDescription(BaseModel):
    id: str = Field(description="What an analysis takes as `dataset_id`.")
    names: list[str] = Field(description="The names that now lead to it, which serve as its id.")
    created_at: datetime
    n_rows: int
    n_parts: int = Field(description="The files that it was made of.")
    columns: list[Column]
    totals: Fault | None = Field(description="A row of totals, which bars the dataset from use.")


class DatasetPage(BaseModel):
    items: list[DatasetDescription]
    next_offset: int | None = Field(description="The `offset` of the next page; null on the last.")


def describe(store: DatasetStore, id: str) -> DatasetDescription:
    dataset = store.open(id)
    return DatasetDescription(
        id=dataset.path.name,
        names=[name for name, named in store.names.read().items() if named == dataset.id],
        n_parts=len(dataset.parts),
        **dataset.manifest.model_dump(exclude={"parts"}),
    )


def page(store: DatasetStore, limit: int, offset: int) -> DatasetPage:
    ids, items, stop = store.ids(), [], offset + limit
    for id in ids[offset:stop]:
        with suppress(ServiceError):  # It was deleted just now, or cannot be read.
            items.append(describe(store, id))
    return DatasetPage(items=items, next_offset=stop if stop < len(ids) else None)
