"""The app factory."""

from functools import cache
from typing import Any

from fastapi import Depends, FastAPI
from fastapi_offline import FastAPIOffline
from starlette.middleware.cors import CORSMiddleware

from app.datasets import routes as dataset_routes
from app.http import catalogue, openapi, probes
from app.http.access import DOCS_ASSETS, AccessGuard
from app.http.admission import Admission, SilenceTimeout, bounded_read
from app.http.analyses import DirectRoutes
from app.http.observe import Observer
from app.http.prefix import PathPrefix
from app.http.problems import handle_problems
from app.http.server import Server
from app.jobs.routes import JobRoutes
from app.jobs.runtime import Runtime
from app.jobs.watch import Watcher
from app.settings import Settings
from app.web.site import add_workbench


def create_server(settings: Settings, runtime: Runtime) -> Server:
    admission = Admission(settings, runtime.pool)
    watcher = Watcher(runtime.jobs, admission)
    runtime.worker.on_finish = watcher.nudge
    api = _create_app(settings)
    DirectRoutes(settings, admission, runtime.datasets).add_to(api.router)
    api.include_router(JobRoutes(runtime.jobs, admission, watcher).router())
    api.include_router(
        dataset_routes.make_router(runtime.datasets, runtime.pool, admission.lanes),
        dependencies=[Depends(admission.upload)],
    )
    api.include_router(catalogue.router)
    api.include_router(probes.make_router(runtime, admission))
    add_workbench(api, settings, runtime.datasets, runtime.jobs, admission)
    return Server(api, settings, on_stop=watcher.close)


def _create_app(settings: Settings) -> FastAPI:
    """The app without its routes. A request meets the middleware from the last to the first."""
    api: FastAPI = FastAPIOffline(
        title="Off-policy evaluation",
        summary="What another policy would have earned, and whether to trust it.",
        version="1",
        redoc_url=None,
        static_url=DOCS_ASSETS,
        redirect_slashes=False,
        # We keep our own logs and metrics. FastAPI would look for a collector in each request.
        telemetry={"tracing": False, "metrics": False, "logs": False},
        dependencies=[Depends(bounded_read, scope="function")],  # It ends before a stream begins.
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    handle_problems(api)
    _complete_document(api, settings)
    api.add_middleware(SilenceTimeout, seconds=settings.max_silence_seconds)
    api.add_middleware(AccessGuard, settings=settings)
    api.add_middleware(PathPrefix, root_path=settings.root_path)
    api.add_middleware(Observer)
    if settings.cors_origins:  # Outermost, so that errors get its headers too.
        api.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["*"],
            expose_headers=["Location", "Retry-After", "X-Request-ID"],
        )
    return api


def _complete_document(api: FastAPI, settings: Settings) -> None:
    generate = api.openapi

    @cache
    def document() -> dict[str, Any]:
        generated = generate()
        openapi.complete(generated, needs_key=settings.api_key is not None)
        return generated

    api.openapi = document  # type: ignore[method-assign]
