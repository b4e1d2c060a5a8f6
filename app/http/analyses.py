"""The direct route of each analysis: `POST /v1/NAME` answers with the result."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.requests import ClientDisconnect

from app.analyses import ANALYSES
from app.analysis import Analysis
from app.body import MEDIA_TYPES
from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.execution import Prepared, prepare
from app.http.admission import Admission
from app.settings import Settings
from estimators.runner import Runner

# Work predicted to take less runs on the thread that checked it, which saves a hand-over.
SHORT_SECONDS = 0.05
# A prediction can be wrong, so work is stopped once it has taken this many times the limit.
OVERRUN = 5

Load = Callable[[], Prepared]


def media_type_of(request: Request) -> str:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in MEDIA_TYPES:
        detail = f"Set Content-Type to {' or '.join(MEDIA_TYPES)}. Files go to /v1/datasets."
        raise ServiceError(415, "unsupported_media_type", detail)
    return media_type


class DirectRoutes:
    def __init__(self, settings: Settings, admission: Admission, datasets: DatasetStore) -> None:
        self._limit, self._admission, self._datasets = (
            settings.max_direct_seconds,
            admission,
            datasets,
        )

    def router(self) -> APIRouter:
        router = APIRouter(prefix="/v1", tags=["analyses"])
        for analysis in ANALYSES:
            add = router.post(f"/{analysis.name}", name=analysis.name, summary=analysis.question)
            add(self._endpoint(analysis))
        return router

    def _endpoint(self, analysis: Analysis[Any]) -> Callable[[Request], Awaitable[Response]]:
        async def answer(request: Request) -> Response:
            media_type = media_type_of(request)
            async with self._admission.body(request) as body:
                load = partial(prepare, analysis, body, media_type, self._datasets.use)
                result = await self._admission.short.run(partial(self._start, analysis, load))
                if not isinstance(result, str):
                    result = await self._run_long(analysis, result, request)
            return Response(result, media_type="application/json")

        return answer

    def _start(self, analysis: Analysis[Any], load: Load) -> str | Load:
        """Check the request, and answer it at once if that is quick."""
        prepared = load()
        if prepared.seconds > self._limit:
            raise self._too_heavy(analysis, f"would take about {prepared.seconds:,.0f} s")
        if prepared.seconds <= SHORT_SECONDS:
            return prepared.run(Runner()).model_dump_json()
        # Its arrays can be far larger than its body, so one that must wait is loaded again later.
        return load if self._admission.long.busy else lambda: prepared

    async def _run_long(self, analysis: Analysis[Any], load: Load, request: Request) -> str:
        # With the body read, the only message still to come says that the client has gone.
        gone = asyncio.ensure_future(request.receive())
        allowed = OVERRUN * self._limit

        def run() -> str:
            deadline = time.monotonic() + allowed

            def check(fraction: float) -> None:
                if gone.done():
                    raise ClientDisconnect
                if time.monotonic() > deadline:
                    raise self._too_heavy(analysis, f"was stopped after {allowed:g} s")

            check(0)
            return load().run(Runner(check)).model_dump_json()

        try:
            return await self._admission.long.run(run)
        finally:
            gone.cancel()

    def _too_heavy(self, analysis: Analysis[Any], what: str) -> ServiceError:
        detail = (
            f"This request {what}, and a direct one may take {self._limit:g} s. "
            f"Send the same body to POST /v1/{analysis.name}/jobs."
        )
        return ServiceError(413, "use_a_job", detail)
