"""Arrays on disk: written a piece at a time within limits, and read by memory map."""

import errno
import math
import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from app.datasets.errors import disk_full, too_large
from app.errors import ServiceError, try_later
from app.npy import mapped
from estimators.arrays import Array

CHUNK_BYTES = 1 << 22
RUN_CELLS = 1 << 16
# What NumPy's header takes for any plain array of one or two axes.
HEADER_BYTES = 128
# The columns of a table are written side by side, out of one budget.
_spending = threading.Lock()


@dataclass
class Budget:
    """How many bytes one stage of an upload may write, and how many it must leave free."""

    directory: Path
    max_bytes: int
    min_free_bytes: int
    spent: int = 0

    def spend(self, n_bytes: int) -> None:
        with _spending:
            self.require(n_bytes)
            self.spent += n_bytes

    def refund(self, n_bytes: int) -> None:
        with _spending:
            self.spent -= n_bytes

    def require(self, n_bytes: int) -> None:
        if self.spent + n_bytes > self.max_bytes:
            raise too_large(
                f"Unpacked, the file takes more than the limit of {self.max_bytes:,} bytes. "
                "Leave out unused columns, or raise the limit."
            )
        if shutil.disk_usage(self.directory).free - n_bytes < self.min_free_bytes:
            raise disk_full()


def is_disk_full(error: Exception) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def storage_fault(error: Exception) -> ServiceError | None:
    """The service's refusal for an error that says its disk is full, or takes no writes."""
    if isinstance(error, OSError) and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
        detail = f"The service cannot use its data directory: {error.strerror}."
        return try_later(503, "data_dir_unwritable", detail, 5)
    return disk_full() if is_disk_full(error) else None


@contextmanager
def reporting_full_disk() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if is_disk_full(error):
            raise disk_full() from error
        raise


class ArrayFile:
    """A `.npy` file that grows. It is open only during a write, as a table may be very wide."""

    def __init__(self, path: Path, budget: Budget) -> None:
        self.path, self.budget = path, budget
        self._begin()

    def _begin(self) -> None:
        self.dtype: np.dtype[Any] = np.dtype(np.uint8)
        self.shape: tuple[int, ...] = (0,)
        self.path.write_bytes(bytes(HEADER_BYTES))

    def append(self, values: Array) -> None:
        self.budget.spend(values.nbytes)
        self.dtype, self.shape = values.dtype, (self.shape[0] + len(values), *values.shape[1:])
        with self.path.open("ab") as file:
            file.write(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)

    def finish(self, fortran_order: bool = False) -> None:
        header = {"descr": self.dtype.str, "fortran_order": fortran_order, "shape": self.shape}
        with self.path.open("r+b") as file:
            npy.write_array_header_1_0(file, header)

    def set_aside(self) -> Iterator[Array]:
        """Begin again, and give what was written so far in runs, to be written in another form."""
        self.finish()
        self.budget.refund(self.path.stat().st_size - HEADER_BYTES)
        earlier, n_rows = self.path.rename(self.path.with_suffix(".earlier")), self.shape[0]
        run_rows = RUN_CELLS // math.prod(self.shape[1:]) + 1
        self._begin()

        def runs() -> Iterator[Array]:
            for start in range(0, n_rows, run_rows):
                yield read_rows(earlier, start, start + run_rows)
            earlier.unlink()

        return runs()

    def clear(self) -> None:
        self.discard()
        self._begin()

    def discard(self) -> None:
        self.budget.refund(self.path.stat().st_size - HEADER_BYTES)
        self.path.unlink()


def read_rows(path: Path, start: int, stop: int) -> Array:
    """A copy of some rows. A map that is read from end to end would stay in the resident set."""
    return np.array(mapped(path)[start:stop])


def sync(path: Path) -> None:
    """Make a file, or a directory's list of names, survive a power cut."""
    if os.name == "nt":  # It cannot open a directory, and there only scratch files are written.
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def publish(directory: Path, target: Path) -> None:
    """Move a finished directory into place, so that readers see all of it or none."""
    for path in directory.iterdir():
        if path.stat().st_nlink == 1:  # A file that is shared has been stored before.
            sync(path)
    sync(directory)
    directory.rename(target)
    sync(target.parent)


def write_whole(path: Path, content: bytes) -> None:
    """Write durably, and so that readers see all or nothing."""
    draft = path.with_name(f".{secrets.token_hex(8)}")
    try:
        draft.write_bytes(content)
        sync(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    sync(path.parent)


def link(source: Path, target: Path) -> None:
    """A hard link, or a copy on a file system that has none."""
    try:
        target.hardlink_to(source)
    except OSError:
        shutil.copyfile(source, target)
