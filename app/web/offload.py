"""Runs a route's reading of files away from the event loop."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from app.http.admission import Admission

Result = TypeVar("Result")


async def offload(admission: Admission, work: Callable[..., Result], *arguments: object) -> Result:
    return await admission.short.run(partial(work, *arguments))
