"""The direct route of each analysis: `POST /v1/NAME` answers with the result."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.routing import APIRoute

from app.analyses import ANALYSES
from app.analysis import Analysis
from app.body import MEDIA_TYPES
from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.http.admission import Admission, WhileWanted
from app.processes import tasks
from app.processes.messages import Frozen
from app.settings import Settings

# The limit is on a prediction, which can be wrong. The deadline is this many times the limit.
OVERRUN = 5
LEAST_DEADLINE = 1


def media_type_of(request: Request) -> str:
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    if media_type not in MEDIA_TYPES:
        detail = f"Set Content-Type to {' or '.join(MEDIA_TYPES)}. Files go to /v1/datasets."
        raise ServiceError(415, "unsupported_media_type", detail)
    return media_type


class _Bare(APIRoute):
    """Its endpoint takes the request and gives the response, so FastAPI has nothing to resolve."""

    def get_route_handler(self) -> Callable[[Request], Any]:
        return self.endpoint


class DirectRoutes:
    def __init__(self, settings: Settings, admission: Admission, datasets: DatasetStore) -> None:
        self._admission, self._datasets = admission, datasets
        self._limit = settings.max_direct_seconds
        self._deadline = max(LEAST_DEADLINE, OVERRUN * self._limit)

    def add_to(self, router: APIRouter) -> None:
        """To the app's own router, since an included one takes twice as long to find a route."""
        for analysis in ANALYSES:
            router.add_api_route(
                f"/v1/{analysis.name}",
                self._endpoint(analysis),
                methods=["POST"],
                name=analysis.name,
                summary=analysis.question,
                tags=["analyses"],
                route_class_override=_Bare,
            )

    def _endpoint(self, analysis: Analysis[Any]) -> Callable[[Request], Awaitable[Response]]:
        name, lanes, works = analysis.name, self._admission.lanes, {}
        for media_type in MEDIA_TYPES:
            task = partial(tasks.answer, name, media_type, self._datasets, self._limit)
            works[media_type] = Frozen(task), Frozen(partial(task, only_short=True))

        async def answer(request: Request) -> Response:
            work, if_short = works[media_type_of(request)]
            try:
                async with (
                    self._admission.body(request) as body,
                    WhileWanted(request, self._deadline),
                ):
                    result = await lanes.run(work, body, lanes.long, if_short)
            except TimeoutError:
                stopped = f"was stopped after {self._deadline:g} s"
                raise tasks.too_heavy(name, stopped, self._limit) from None
            return Response(result, media_type="application/json")

        return answer
