"""From the body of a request to a stored dataset, without holding up the event loop."""

from contextlib import ExitStack
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from starlette.requests import Request

from app.datasets.child import Conversion, convert_in_child
from app.datasets.convert import convert
from app.datasets.disk import Budget, reporting_full_disk
from app.datasets.errors import too_large
from app.datasets.formats import FileKind
from app.datasets.store import DatasetStore

CONVERSIONS_AT_ONCE = 2
WRITE_BYTES = 1 << 20


class Uploads:
    def __init__(self, store: DatasetStore) -> None:
        self.store = store
        self._conversions = anyio.CapacityLimiter(CONVERSIONS_AT_ONCE)

    async def receive(
        self, request: Request, kind: FileKind, append_to: str | None, name: str | None
    ) -> str:
        """Store the body and return its id. Whatever goes wrong, nothing is left behind."""
        store, stack = self.store, ExitStack()
        self._check_size(int(request.headers.get("Content-Length", 0)))
        if append_to is not None:
            await run_sync(store.use, append_to)  # So that a wrong id costs no upload.
        try:
            with reporting_full_disk():
                workspace = stack.enter_context(store.workspace())
                await self._save_body(request, workspace / "body")
                await run_sync(self._convert, workspace, kind, limiter=self._conversions)
                return await run_sync(store.add, workspace / "dataset", append_to, name)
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
        pending = bytearray()
        async with await anyio.open_file(path, "wb") as file:
            async for chunk in request.stream():
                pending += chunk
                self._check_size(budget.spent + len(pending))
                if len(pending) >= WRITE_BYTES:
                    budget.spend(len(pending))
                    await file.write(pending)
                    pending.clear()
            await file.write(pending)

    def _convert(self, workspace: Path, kind: FileKind) -> None:
        store, directory = self.store, workspace / "dataset"
        task = Conversion(
            file=workspace / "body",
            kind=kind,
            directory=directory,
            max_bytes=store.max_inflated_bytes,
            min_free_bytes=store.min_free_bytes,
        )
        # An archive is only copied, in pieces of our own choosing, so it can do without a child.
        if kind.format == "npz" and not kind.compression:
            convert(**dict(task))
        else:
            convert_in_child(task)
