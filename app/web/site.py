"""Serves the page and its files, and adds its routes to the app."""

import re
from importlib.resources import files

from fastapi import FastAPI, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.datastructures import Headers
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.datasets.store import DatasetStore
from app.http.access import PAGE_ASSETS
from app.http.admission import Admission
from app.jobs.store import JobStore
from app.settings import Settings
from app.web import examples, previews, runs, session

# Only our own files run, and no text can become markup: Trusted Types bars innerHTML and its kin.
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self';"
    " frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'; trusted-types 'none'"
)
# A browser asks each time whether its copy still holds, so an upgrade never mixes two releases.
_REVALIDATE = {"Cache-Control": "no-cache"}
_REPORT = re.compile("/v1/jobs/([0-9a-f]{32})/report$")


def add_workbench(
    api: FastAPI, settings: Settings, datasets: DatasetStore, jobs: JobStore, admission: Admission
) -> None:
    page = (files("app.web") / "index.html").read_bytes()

    @api.get("/", include_in_schema=False)
    async def workbench() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": POLICY, **_REVALIDATE})

    api.mount(PAGE_ASSETS, _Assets(packages=[("app.web", "static"), ("app.reports", "static")]))
    api.include_router(previews.make_router(datasets, admission))
    api.include_router(runs.make_router(jobs, admission))
    api.include_router(examples.router)
    api.include_router(session.make_router(settings))
    api.add_middleware(ReportLinks)


class _Assets(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_REVALIDATE)
        return response


class ReportLinks:
    """A browser that opens a report which cannot be shown goes to the run's page instead. That asks
    for the key, shows the progress, or says what went wrong. Programs get the error itself.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        link = _REPORT.search(scope.get("path", ""))
        if not link or not Headers(scope=scope).get("accept", "").startswith("text/html"):
            await self.app(scope, receive, send)
            return
        refused = False

        async def send_unless_refused(message: Message) -> None:
            nonlocal refused
            refused = refused or message.get("status") in (401, 404, 409, 410)
            if not refused:
                await send(message)

        await self.app(scope, receive, send_unless_refused)
        if refused:
            await RedirectResponse(f"../../../#/runs/{link[1]}", 303)(scope, receive, send)
