"""From the body of a request to a stored dataset, without holding up the event loop."""

import asyncio
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from starlette.requests import Request

from app.datasets.disk import Budget
from app.datasets.errors import too_large, unreadable
from app.datasets.formats import FileKind
from app.datasets.store import DatasetStore
from app.errors import try_later
from app.processes import tasks
from app.processes.messages import OutOfMemory, ProcessDied
from app.processes.pool import Cap, Pool, Work

CONVERSIONS_AT_ONCE = 2
MAX_MEMORY_BYTES = 3 << 30
MAX_SECONDS = 3600
WRITE_BYTES = 1 << 20


class Uploads:
    def __init__(self, store: DatasetStore, pool: Pool) -> None:
        self.store, self._pool = store, pool
        self._conversions = asyncio.Semaphore(CONVERSIONS_AT_ONCE)

    async def receive(
        self, request: Request, kind: FileKind, append_to: str | None, name: str | None
    ) -> str:
        """Store the body and return its id. Whatever goes wrong, nothing is left behind."""
        store, stack = self.store, ExitStack()
        self._check_size(int(request.headers.get("Content-Length", 0)))
        if append_to is not None:
            await run_sync(store.use, append_to)  # So that a wrong id costs no upload.
        try:
            workspace = stack.enter_context(store.workspace())
            await self._save_body(request, workspace / "body")
            work = partial(tasks.store_upload, store, workspace, kind, append_to, name)
            return await self._convert(work)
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

    async def _convert(self, work: Work) -> str:
        """A small file can unpack to any size, and a damaged one can crash its reader or leave its
        memory corrupt. So a process reads one file, and is not used again.
        """
        try:
            async with self._conversions, asyncio.timeout(MAX_SECONDS):
                return str(await self._pool.run(work, Cap(MAX_MEMORY_BYTES), reuse=False))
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
