"""Runs a route's reading of files in a process of the pool."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from app.http.admission import Admission
from app.processes import tasks

Result = TypeVar("Result")


async def offload(admission: Admission, work: Callable[..., Result], *arguments: object) -> Result:
    lanes = admission.lanes
    result: Result = await lanes.run(partial(tasks.plain, work, arguments), [], lanes.long_for_jobs)
    return result
