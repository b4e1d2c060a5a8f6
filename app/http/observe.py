"""Gives each request an ID, a log line and a count, and each unforeseen fault a reply."""

import asyncio
import logging
import random
import re
import time
from functools import cache

from prometheus_client import Counter, Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.errors import ServiceError, try_later
from app.http.access import PROBES
from app.http.logs import log, log_failure
from app.http.metrics import REQUEST_SECONDS, REQUESTS
from app.http.problems import problem_response

_REQUEST_ID = re.compile(r"[A-Za-z0-9_-]{8,64}")
_METHODS = {"GET", "HEAD", "POST", "DELETE", "OPTIONS"}


class Observer:
    """A route adds to its request's log line through `request.state.log`."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0
        request_id = dict(scope["headers"]).get(b"x-request-id", b"").decode("latin-1")
        if not _REQUEST_ID.fullmatch(request_id):
            request_id = random.randbytes(8).hex()
        fields = scope.setdefault("state", {})["log"] = {"request_id": request_id}
        stamp = [(b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")]

        async def stamped_send(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message = {**message, "headers": [*message.get("headers", ()), *stamp]}
            await send(message)

        try:
            await self.app(scope, receive, stamped_send)
        except asyncio.CancelledError:  # A stop has run out of patience. uvicorn would send a 500.
            if not status:
                stopping = try_later(503, "stopping", "The service is stopping. Try again.", 5)
                await problem_response(stopping)(scope, receive, stamped_send)
        except Exception as error:
            log_failure("request_failed", error, **fields)
            if not status:
                detail = f"The service failed. Its log has the cause under request {request_id}."
                reply = problem_response(ServiceError(500, "internal_error", detail))
                await reply(scope, receive, stamped_send)
        finally:
            _record(scope, status, time.perf_counter() - started, fields)


def _record(scope: Scope, status: int, seconds: float, fields: dict[str, str]) -> None:
    # Only names of our own: a raw path or method would let clients write to logs and labels.
    route = getattr(scope.get("route"), "path", "other")
    method = scope["method"] if scope["method"] in _METHODS else "other"
    count, times = _series(method, route, status)
    count.inc()
    times.observe(seconds)
    level = logging.DEBUG if route in PROBES and status == 200 else logging.INFO
    milliseconds = round(1000 * seconds, 1)
    log("request", level, **fields, method=method, route=route, status=status, ms=milliseconds)


@cache
def _series(method: str, route: str, status: int) -> tuple[Counter, Histogram]:
    return REQUESTS.labels(method, route, status), REQUEST_SECONDS.labels(method, route)
