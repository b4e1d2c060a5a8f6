"""One HTTP exchange, repeated where that is safe."""

import os
import random
import time
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx

from ope_client.bodies import Body
from ope_client.errors import (
    BUSY,
    AccessError,
    InputError,
    NotFoundError,
    OpeError,
    UnavailableError,
    error_of,
)
from ope_client.progress import Report

CHUNK_BYTES = 1 << 20
# A request that keeps losing its reply may be what brings the service down.
MAX_LOST_REPLIES = 3
# An address that has never answered is more likely wrong than restarting.
MAX_FIRST_ATTEMPTS = 3
_NOT_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout)


class Transport:
    def __init__(
        self, url: str, api_key: str | None, timeout: float, retry_seconds: float, **options: Any
    ) -> None:
        address = _address(url)
        self.url = str(address.copy_with(userinfo=b""))
        self._retry_seconds = retry_seconds
        self._has_answered = False
        defaults: dict[str, Any] = {
            "timeout": httpx.Timeout(timeout, connect=min(timeout, 10)),
            # A proxy named in the environment cannot reach this machine, but would see the log.
            "trust_env": not _is_loopback(address.host),
        }
        self._http = httpx.Client(base_url=address, **defaults | options)
        if api_key and (key := api_key.strip()):
            if not (key.isascii() and key.isprintable()):  # httpx's own error would quote it.
                raise AccessError("An API key holds only printable ASCII.", "unauthorized")
            if address.userinfo or self._http.auth:  # A proxy's login takes Authorization.
                self._http.headers["X-API-Key"] = key
            else:
                self._http.headers["Authorization"] = f"Bearer {key}"

    def close(self) -> None:
        self._http.close()

    def json(self, method: str, path: str, **options: Any) -> Any:
        reply = self.send(method, path, **options)
        try:
            return reply.json()
        except ValueError:
            raise self._error(reply) from None

    def delete(self, path: str) -> None:
        """What is already gone counts as deleted: an earlier attempt may have done it."""
        try:
            self.send("DELETE", path)
        except NotFoundError as error:
            if not error.code.endswith("_not_found"):
                raise

    def send(
        self,
        method: str,
        path: str,
        *,
        body: Body | None = None,
        headers: dict[str, str] | None = None,
        params: dict[str, Any] | None = None,
        repeatable: bool = True,
        report: Report | None = None,
        hold: int = 0,
    ) -> httpx.Response:
        """A refusal is always retried. A lost reply is, only if the request is `repeatable`.

        The service is asked to `hold` its reply for up to so many seconds, which are no silence.
        """
        deadline, n_lost = None, 0
        headers = (headers or {}) | ({"Prefer": f"wait={hold}"} if hold else {})
        timeout = httpx.Timeout(self._http.timeout)
        timeout.read = timeout.read and timeout.read + hold
        for attempt in count(1):
            pause = min(0.1 * 2 ** min(attempt, 10), 5) * random.uniform(0.5, 1)
            try:
                reply = self._http.request(
                    method, path, params=params, timeout=timeout, **_content(body, headers, report)
                )
            except httpx.RequestError as cause:
                error: OpeError = self._unreachable(cause)
                lost = not isinstance(cause, _NOT_SENT)
                n_lost += lost
                retry = self._has_answered or lost or attempt < MAX_FIRST_ATTEMPTS
            else:
                self._has_answered = True
                if reply.is_success:
                    return reply
                error, retry = self._error(reply), reply.status_code in BUSY
                lost = reply.status_code in (502, 504)  # A gateway's: the request may have run.
                pause += _retry_after(reply)
            deadline = deadline or time.monotonic() + self._retry_seconds
            unsafe = lost and (not repeatable or n_lost > MAX_LOST_REPLIES)
            if unsafe or not retry or time.monotonic() + pause > deadline:
                break
            time.sleep(pause)
        raise error

    def _unreachable(self, cause: httpx.RequestError) -> UnavailableError:
        hint = "" if self._has_answered else " Is `ope serve` running there?"
        reason = str(cause).rstrip(".") or type(cause).__name__
        return UnavailableError(f"No reply from {self.url}: {reason}.{hint}", "unreachable")

    def _error(self, reply: httpx.Response) -> OpeError:
        status = reply.status_code
        try:
            problem = reply.json()
            if status == 401:
                problem["detail"] += " Pass api_key to Client, or set OPE_API_KEY."
            return error_of(problem | {"status": status})
        except (ValueError, KeyError, TypeError):
            detail = f"{self.url} answered {status}, and not as the service does: {reply.text:.200}"
            return error_of({"status": status, "code": "unexpected_reply", "detail": detail})


def path_of(collection: str, id: str) -> str:
    """An id stays one segment of the path, whatever it holds."""
    if not id.strip("."):
        raise InputError(f"{id!r} is not an id.", "invalid_request")
    return f"/v1/{collection}/{quote(id, safe='')}"


def _address(url: str) -> httpx.URL:
    try:
        address = httpx.URL(url)
    except httpx.InvalidURL:
        address = httpx.URL()
    if address.scheme not in ("http", "https") or not address.host:
        raise InputError("The service's URL must be like http://127.0.0.1:8000.", "invalid_url")
    return address


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _retry_after(reply: httpx.Response) -> int:
    seconds = reply.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else 0


def _content(body: Body | None, headers: dict[str, str], report: Report | None) -> dict[str, Any]:
    if body is None:
        return {"headers": headers}
    size = body.file.seek(0, os.SEEK_END)
    body.file.seek(0)

    def chunks() -> Iterator[bytes]:
        while chunk := body.file.read(min(CHUNK_BYTES, size - body.file.tell())):
            yield chunk
            if report:
                report("uploading", body.file.tell() / size)

    return {"content": chunks(), "headers": body.headers | headers | {"Content-Length": str(size)}}
