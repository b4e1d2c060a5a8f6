"""Runs a route's reading of files in a process of the pool."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from app.http.admission import Admission
from app.processes.messages import Call

Result = TypeVar("Result")


async def offload(admission: Admission, work: Callable[..., Result], *arguments: object) -> Result:
    lanes = admission.lanes
    result: Result = await lanes.run(partial(_call, work, arguments), [], lanes.long_for_jobs)
    return result


def _call(work: Callable[..., Result], arguments: tuple[object, ...], _: Call) -> Result:
    return work(*arguments)
