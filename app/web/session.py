"""`/v1/session`: lets a browser that has shown the API key go on without it."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from app.http.cookies import SESSION_SECONDS, cookie_name, new_session
from app.settings import Settings


class Session(BaseModel):
    needs_key: bool = Field(description="Whether the service has an API key.")


def make_router(settings: Settings) -> APIRouter:
    router = APIRouter(prefix="/v1/session", tags=["browser"])

    @router.get("")
    async def check_session() -> Session:
        """Answers if the caller is let in."""
        return Session(needs_key=bool(settings.api_key))

    @router.post("", status_code=204)
    async def open_session(request: Request, response: Response) -> None:
        """Set a cookie that stands for the API key for 30 days, so that links to reports open."""
        if settings.api_key:
            _set_cookie(request, response, new_session(settings), SESSION_SECONDS)

    @router.delete("", status_code=204)
    async def close_session(request: Request, response: Response) -> None:
        """Make the browser forget its cookie."""
        _set_cookie(request, response, "", 0)

    return router


def _set_cookie(request: Request, response: Response, value: str, seconds: int) -> None:
    """With no path, it goes only to the routes under /v1, wherever a proxy has put them. Lax lets a
    link in a mail open a report; what another site posts is refused by its Origin.
    """
    # Behind a proxy that ends TLS, only the page's origin tells the scheme.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    name = cookie_name(request.headers)
    response.set_cookie(name, value, seconds, path=None, secure=secure, httponly=True)
