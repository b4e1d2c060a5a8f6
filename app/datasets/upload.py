"""From the body of a request to a stored dataset, without holding up the event loop."""

import asyncio
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import anyio
from anyio.to_thread import run_sync
from starlette.requests import Request

from app.datasets.disk import Budget
from app.datasets.errors import too_large, unreadable
from app.datasets.formats import FileKind
from app.datasets.store import DatasetStore
from app.errors import try_later
from app.http.admission import WhileWanted
from app.http.lanes import Lanes
from app.processes import tasks
from app.processes.messages import OutOfMemory, ProcessDied
from app.processes.pool import Cap, Pool, Work

CONVERSIONS_AT_ONCE = 2
MAX_MEMORY_BYTES = 3 << 30
MAX_SECONDS = 3600
WRITE_BYTES = 1 << 20


class Uploads:
    def __init__(self, store: DatasetStore, pool: Pool, lanes: Lanes) -> None:
        self.store, self._pool, self._lanes = store, pool, lanes
        self._conversions = asyncio.Semaphore(CONVERSIONS_AT_ONCE)

    async def receive(
        self, request: Request, kind: FileKind, append_to: str | None, name: str | None
    ) -> tuple[str, bytes]:
        """Store the body, and return its id and description. A failure leaves nothing behind."""
        store, stack = self.store, ExitStack()
        self._check_size(int(request.headers.get("Content-Length", 0)))
        if append_to is not None:  # So that a wrong id costs no upload.
            check = partial(tasks.use_dataset, store, append_to)
            await self._lanes.run(check, (), self._lanes.long_for_jobs)
        try:
            workspace = stack.enter_context(store.workspace())
            file, directory = workspace / "body", workspace / "dataset"
            await self._save_body(request, file)
            await self._convert(
                request, partial(tasks.convert_upload, store, file, kind, directory)
            )
            # Not ended with its client, which could leave a dataset stored but its name not moved.
            commit = partial(tasks.commit_upload, store, directory, append_to, name)
            stored: tuple[str, bytes] = await self._run(commit, reuse=True)
            return stored
        finally:
            with anyio.CancelScope(shield=True):
                await run_sync(stack.close)  # Deleting gigabytes takes a while.

    def _check_size(self, n_bytes: int) -> None:
        if n_bytes > self.store.max_upload_bytes:
            raise too_large(
                f"The upload is larger than the limit of {self.store.max_upload_bytes:,} bytes. "
                "Compress it, send Parquet, or raise OPE_MAX_UPLOAD_BYTES."
            )

    async def _save_body(self, request: Request, path: Path) -> None:
        budget = Budget(path.parent, self.store.max_upload_bytes, self.store.min_free_bytes)
        pending, size = list[bytes](), 0
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                pending.append(chunk)
                self._check_size(size := size + len(chunk))
                if size - budget.spent >= WRITE_BYTES:
                    budget.spend(size - budget.spent)
                    await file.writelines(pending)
                    pending.clear()
            await file.writelines(pending)

    async def _convert(self, request: Request, work: Work) -> None:
        """A small file can unpack to any size, and a damaged one can crash its reader or leave its
        memory corrupt. So a process reads one file, and is not used again.
        """
        async with WhileWanted(request), self._conversions:
            await self._run(work, reuse=False)

    async def _run(self, work: Work, reuse: bool) -> Any:
        try:
            async with asyncio.timeout(MAX_SECONDS):
                return await self._pool.run(work, Cap(MAX_MEMORY_BYTES), reuse=reuse)
        except ProcessDied:
            detail = "The file is damaged, or has a part too large to read. Export it again."
            raise unreadable(detail) from None
        except (OutOfMemory, TimeoutError) as error:
            if isinstance(error, OutOfMemory) and error.crowded:
                detail = "The service's memory is taken by other work. Try again shortly."
                raise try_later(429, "overloaded", detail, 10) from None
            most = min(MAX_MEMORY_BYTES, self._pool.max_bytes) / 2**30
            raise too_large(
                f"Reading the file takes more than {most:.2g} GiB of memory, or more than "
                f"{MAX_SECONDS // 60} minutes. Write it in smaller batches, or with fewer columns."
            ) from None
