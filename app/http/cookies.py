"""A browser's proof that it once had the API key: a date, signed with that key.

The service stores nothing, so every process accepts it, and a new key ends every session.
"""

import hmac
import time

from starlette.datastructures import Headers
from starlette.requests import cookie_parser

from app.settings import Settings

SESSION_SECONDS = 30 * 24 * 3600


def cookie_name(headers: Headers) -> str:
    """A browser shares cookies among a host's ports, where each service has its own key."""
    port = headers.get("host", "").rpartition(":")[2]
    return f"ope_session_{port}" if port.isascii() and port.isdigit() else "ope_session"


def new_session(settings: Settings) -> str:
    return _signed(settings, str(int(time.time()) + SESSION_SECONDS))


def has_session(settings: Settings, headers: Headers) -> bool:
    sent = cookie_parser(headers.get("cookie", "")).get(cookie_name(headers), "")
    until = sent.partition(".")[0]
    genuine = hmac.compare_digest(sent.encode(), _signed(settings, until).encode())
    return genuine and int(until) > time.time()


def _signed(settings: Settings, until: str) -> str:
    assert settings.api_key is not None
    key = settings.api_key.get_secret_value().encode()
    return f"{until}.{hmac.new(key, f'session {until}'.encode(), 'sha256').hexdigest()}"
