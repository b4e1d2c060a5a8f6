"""Opens the data directory and runs the workers: what `ope serve` and `ope worker` share."""

import asyncio
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from filelock import FileLock, Timeout

from app.datasets.store import DatasetStore
from app.errors import ServiceError
from app.jobs.store import JobStore
from app.jobs.upkeep import Upkeep
from app.jobs.worker import Worker
from app.processes.launcher import Launcher
from app.processes.pool import Pool
from app.settings import Settings


@dataclass(frozen=True)
class Runtime:
    datasets: DatasetStore
    jobs: JobStore
    worker: Worker
    pool: Pool


@contextmanager
def running(settings: Settings, launcher: Launcher, loop: asyncio.Runner) -> Iterator[Runtime]:
    """Work goes on only while the caller runs `loop`."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        if settings.database_url is None:
            _lock(settings, stack)
        datasets = DatasetStore(
            settings.data_dir / "datasets",
            settings.max_upload_bytes,
            settings.max_inflated_bytes,
            settings.min_free_bytes,
        )
        jobs = JobStore(settings, datasets)
        pool = Pool(launcher, loop.get_loop(), settings.max_work_bytes)
        stack.callback(pool.close)
        loop.run(pool.start())
        worker, upkeep = Worker(settings, jobs, pool), Upkeep(settings, jobs, datasets)
        worker.start()
        stack.callback(worker.stop)
        upkeep.start(worker.name)
        stack.callback(upkeep.stop)
        yield Runtime(datasets, jobs, worker, pool)


def _lock(settings: Settings, stack: ExitStack) -> None:
    """Two services on one SQLite file would take each other for dead."""
    try:
        stack.enter_context(FileLock(settings.data_dir / "lock", timeout=1))
    except Timeout:
        detail = (
            f"Another service is using {settings.data_dir}. Give this one its own --data-dir, "
            "or give both an OPE_DATABASE_URL."
        )
        raise ServiceError(409, "data_dir_in_use", detail) from None
