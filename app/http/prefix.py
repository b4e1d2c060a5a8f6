"""The path under which a proxy shows the service, which its pages and `Location` must include."""

import re

from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from app.settings import PREFIX_PATTERN


class PathPrefix:
    """Makes the prefix `root_path`, and `path` begin with it whether or not the proxy took it off.

    The header changes only the links in the reply to whoever sent it, so it needs no trust.
    """

    def __init__(self, app: ASGIApp, root_path: str) -> None:
        self.app, self.root_path = app, root_path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        told = dict(scope["headers"]).get(b"x-forwarded-prefix", b"").decode("latin-1")
        prefix = (self.root_path or told).rstrip("/")
        if prefix and re.fullmatch(PREFIX_PATTERN, prefix):
            scope["root_path"] = prefix
            if scope["path"] == prefix:  # The page's links are relative, so they need the slash.
                await RedirectResponse(f"{prefix}/")(scope, receive, send)
                return
            if not scope["path"].startswith(f"{prefix}/"):
                scope["path"] = prefix + scope["path"]
        await self.app(scope, receive, send)


def prefix_of(request: Request) -> str:
    return str(request.scope["root_path"])


def route_path(scope: Scope) -> str:
    """The path without the prefix."""
    path: str = scope["path"]
    return path.removeprefix(scope.get("root_path", ""))
