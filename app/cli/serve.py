"""`ope serve` and `ope worker`. They import the service only when run, to keep `--help` quick."""

import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

if TYPE_CHECKING:
    from asyncio import Runner

    from app.jobs.runtime import Runtime
    from app.settings import Settings

DataDir = Annotated[
    Path | None, typer.Option(help="Where datasets and jobs are kept.", show_default="ope-data")
]
EXIT_SECONDS = 5


def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[int | None, typer.Option(help="The port.", show_default="8000")] = None,
    data_dir: DataDir = None,
) -> None:
    """Run the service, with its job workers."""
    with _process(host=host, port=port, data_dir=data_dir) as settings:
        from app.http.server import listen

        with listen(settings) as listener, _running(settings, "app.main") as (runtime, loop):
            from app.http.logs import log
            from app.main import create_server

            server = create_server(settings, runtime)
            sys.setswitchinterval(0.001)  # How long a store's thread can hold up the loop.
            name = f"[{settings.host}]" if ":" in settings.host else settings.host
            page = f"http://{name}:{listener.getsockname()[1]}/"
            log("ready", page=page, docs=f"{page}docs")
            loop.run(server.serve([listener]))


def worker(data_dir: DataDir = None) -> None:
    """Run one more worker, on the PostgreSQL database that OPE_DATABASE_URL names."""
    with _process(data_dir=data_dir) as settings:
        if settings.database_url is None:
            _fail("A worker needs OPE_DATABASE_URL. On SQLite, `ope serve` runs the jobs itself.")
        if settings.workers == 0:
            _fail("With OPE_WORKERS=0 this worker would run nothing.")
        from app.http.logs import log

        with _running(settings) as (runtime, loop):
            log("ready", worker=runtime.worker.name)
            loop.get_loop().run_forever()


@contextmanager
def _running(settings: "Settings", *modules: str) -> Iterator[tuple["Runtime", "Runner"]]:
    """`modules` are loaded before the wait for the first processes."""
    from app.processes.launcher import Launcher

    with closing(Launcher()) as launcher:  # First, so that its imports run beside ours.
        from asyncio import Runner

        from uvloop import new_event_loop

        from app.jobs.runtime import running

        for module in modules:
            import_module(module)
        gc.freeze()  # Or each full collection walks every module, stalling requests.
        gc.enable()
        with Runner(loop_factory=new_event_loop) as loop, running(settings, launcher, loop) as run:
            yield run, loop


@contextmanager
def _process(**flags: Any) -> Iterator["Settings"]:
    """Read the settings, and turn signals and start-up faults into clean exits."""
    if os.name == "nt":
        _fail("The service needs Linux or macOS. On Windows, run it in Docker or WSL.")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # This process computes nothing.
    gc.disable()  # Until all is loaded: imports make no garbage, and start a sixth sooner.
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, lambda *_: sys.exit(0))
    from pydantic import ValidationError

    from app.errors import ServiceError
    from app.http.logs import configure_logs, log
    from app.settings import Settings, unknown_names

    try:
        settings = Settings(**{name: value for name, value in flags.items() if value is not None})
        configure_logs(settings.log_level)
        for name in unknown_names(settings):
            log("unknown_setting", logging.WARNING, name=name)
        yield settings
    except ValidationError as error:
        _fail("; ".join(f"OPE_{e['loc'][0]}".upper() + f": {e['msg']}" for e in error.errors()))
    except (ServiceError, OSError) as error:
        _fail(str(error))
    finally:
        # Python waits for its threads, and one may be retrying a database that is gone for good.
        last_resort = threading.Timer(EXIT_SECONDS, os._exit, [1])
        last_resort.daemon = True
        last_resort.start()


def _fail(message: str) -> NoReturn:
    typer.echo(f"Cannot start: {message}", err=True)
    raise typer.Exit(2)
