"""A job's summary and its rows as CSV. This runs in a process of the pool."""

import json
from typing import Any

from pydantic import BaseModel, Field

from app.errors import ServiceError
from app.jobs.folder import Folder, gone_if_missing
from app.origin import is_whole, request_of
from app.reports.facts import log_of, policies_of
from app.reports.outline import outline
from app.reports.sheets import as_csv, tables_of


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


def summary_of(folder: Folder, succeeded: bool) -> JobSummary:
    with gone_if_missing():
        manifest = folder.manifest()
    settings = manifest.settings
    summary = JobSummary(
        log=log_of(settings),
        policies=policies_of(manifest.analysis, settings),
        request=request_of(settings),
        request_is_whole=is_whole(settings),
    )
    if succeeded:
        report = outline(manifest.analysis, found := _result(folder), settings)
        summary.answer, summary.reliability = report.answer, report.reliability
        summary.tables = list(tables_of(found))
    return summary


def sheet_of(folder: Folder, table: str | None) -> tuple[str, bytes]:
    tables = tables_of(_result(folder))
    if (name := table or next(iter(tables), "")) not in tables:
        detail = f"table: this result has {', '.join(tables) or 'no rows'}."
        raise ServiceError(422, "invalid_parameter", detail, field="table")
    return name, as_csv(tables[name])


def _result(folder: Folder) -> Any:
    with gone_if_missing():
        return json.loads(folder.result.read_bytes())
