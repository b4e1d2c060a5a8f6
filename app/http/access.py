"""Who may call: the API key, and the checks that keep web pages away from a local service."""

import hashlib
import hmac
from functools import lru_cache
from ipaddress import ip_address

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import ServiceError
from app.http.cookies import has_session
from app.http.prefix import route_path
from app.http.problems import problem_response
from app.settings import Settings

PROBES = ("/healthz", "/readyz")
DOCS_ASSETS = "/docs/assets"
PAGE_ASSETS = "/assets"
OPEN_PATHS = (*PROBES, "/", "/docs", "/openapi.json")


class AccessGuard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self.app = app
        self.settings = settings
        self.key = settings.api_key and _digest(settings.api_key.get_secret_value().encode())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            if scope["type"] == "http" and (path := route_path(scope)) not in PROBES:
                headers = Headers(scope=scope)
                self._check_host(headers)
                self._check_origin(headers)
                self._check_key(headers, scope["method"], path)
        except ServiceError as error:
            await problem_response(error)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _check_host(self, headers: Headers) -> None:
        """A page can point its own domain at us (DNS rebinding), but it cannot know the key."""
        if self.key and not self.settings.allowed_hosts:
            return
        name = _host_name(headers.get("host", ""))
        if not (_cannot_be_rebound(name) or name in self.settings.allowed_hosts):
            detail = "The Host header names an unknown host. Add it to OPE_ALLOWED_HOSTS."
            raise ServiceError(403, "host_not_allowed", detail)

    def _check_origin(self, headers: Headers) -> None:
        origin = headers.get("origin")
        if origin is None or origin.lower() in self.settings.cors_origins:
            return
        if origin.partition("://")[2] != headers.get("host"):
            detail = "Pages from this origin may not call the service. Add it to OPE_CORS_ORIGINS."
            raise ServiceError(403, "origin_not_allowed", detail)

    def _check_key(self, headers: Headers, method: str, path: str) -> None:
        if (
            not self.key
            or path in OPEN_PATHS
            or path.startswith((f"{DOCS_ASSETS}/", f"{PAGE_ASSETS}/"))
        ):
            return
        scheme, _, token = headers.get("authorization", "").partition(" ")
        sent = headers.get("x-api-key") or (token.strip() if scheme.lower() == "bearer" else "")
        renews = (method, path) == ("POST", "/v1/session")  # Which takes the key itself.
        if not (sent or renews) and has_session(self.settings, headers):
            return
        if not hmac.compare_digest(_digest(sent.encode("latin-1")), self.key):
            detail = "Send the service's API key, as `Authorization: Bearer KEY` or `X-API-Key`."
            raise ServiceError(401, "unauthorized", detail, headers={"WWW-Authenticate": "Bearer"})


def _digest(key: bytes) -> bytes:
    """Digests have one length, so comparing them does not give away the key's."""
    return hashlib.sha256(key).digest()


def _host_name(host: str) -> str:
    return host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].lower()


@lru_cache(64)
def _cannot_be_rebound(name: str) -> bool:
    try:
        ip_address(name)
    except ValueError:
        return name == "localhost"
    return True
