"""A job, as callers see it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.errors import Problem

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Job(BaseModel):
    id: str
    analysis: str
    status: Status
    progress: float = Field(ge=0, le=1)
    random_state: int = Field(description="The seed, fixed when the job was accepted.")
    created_at: datetime
    started_at: datetime | None = Field(description="When the latest attempt began.")
    finished_at: datetime | None
    error: Problem | None = Field(description="Why the job failed.")
    result: dict[str, Any] | None = Field(
        None, description="What the direct route would answer. Lists leave it out."
    )
    report_url: str = Field(
        description="The path of its report, which is there once it has succeeded."
    )

    @property
    def ended(self) -> bool:
        return self.status not in ("queued", "running")


class JobPage(BaseModel):
    items: list[Job]
    next_offset: int | None = Field(description="Where the next page starts, if there is one.")
