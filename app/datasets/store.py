"""The directory of all datasets, which several processes may share."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from app.datasets.dataset import Dataset
from app.datasets.disk import publish, reporting_full_disk
from app.datasets.errors import no_dataset
from app.datasets.names import Names
from app.datasets.parts import join
from app.errors import ServiceError

# The time of storing, so that ids sort by age, and then 96 random bits.
ID_PATTERN = "^[0-9a-f]{40}$"
TIME_DIGITS = 16


class DatasetStore:
    """Datasets appear and disappear by one rename each, out of and into `root/staging`."""

    def __init__(
        self, root: Path, max_upload_bytes: int, max_inflated_bytes: int, min_free_bytes: int
    ) -> None:
        self.root = Path(root).absolute()
        self.max_upload_bytes = max_upload_bytes
        self.max_inflated_bytes = max_inflated_bytes
        self.min_free_bytes = min_free_bytes
        self.staging = self.root / "staging"
        self.staging.mkdir(parents=True, exist_ok=True)
        self.staging.chmod(0o700)
        self.names = Names(self.root)
        self.sweep()

    def open(self, id_or_name: str) -> Dataset:
        path = self._path(id_or_name)
        return Dataset(path, self.min_free_bytes, path.name)

    def use(self, id_or_name: str) -> Dataset:
        """Open it for an analysis. Its directory's time, which retention goes by, is then now."""
        dataset = self.open(id_or_name)
        dataset.known_as = [name for name, id in self.names.read().items() if id == dataset.id]
        with suppress(OSError):  # It was deleted just now, or the disk is read-only.
            os.utime(dataset.path)
        return dataset

    def ids(self) -> list[str]:
        """Newest first."""
        names = (path.name for path in self.root.iterdir())
        return sorted((name for name in names if re.fullmatch(ID_PATTERN, name)), reverse=True)

    @contextmanager
    def workspace(self) -> Iterator[Path]:
        """A scratch directory. Its lock dies with the process, which is how `sweep` knows."""
        path = self.staging / secrets.token_hex(16)
        with reporting_full_disk(), self._claim(path, timeout=-1):
            path.mkdir(mode=0o700)
            yield path

    def add(self, directory: Path, append_to: str | None = None, name: str | None = None) -> str:
        """Take in a finished dataset from a workspace, and return its id.

        A name moves last, so that whatever stops this midway, it leads to a whole dataset.
        """
        if append_to is None and name is None:
            return self._publish(directory)
        with self.names.changing() as ids:
            moved = [] if name is None else [name]
            if append_to is not None:
                parent = self.open(append_to)
                moved += [each for each, id in ids.items() if id == parent.id]
                directory = _appended(parent, directory)
            id = self._publish(directory)
            ids.update(dict.fromkeys(moved, id))
        return id

    def _publish(self, directory: Path) -> str:
        id = f"{time.time_ns():0{TIME_DIGITS}x}{secrets.token_hex(12)}"
        directory.chmod(0o700)
        publish(directory, self.root / id)
        return id

    def delete(self, id: str) -> None:
        # No lock and no new file, so that this works on a full disk. A sweep can only help.
        trash = self.staging / secrets.token_hex(16)
        try:
            self._path(id).rename(trash)
        except FileNotFoundError:
            raise no_dataset() from None
        shutil.rmtree(trash, ignore_errors=True)

    def delete_unused(self, seconds: float) -> list[str]:
        """Delete the datasets that were last used more than `seconds` ago, and return their ids."""
        cutoff, deleted = time.time() - seconds, []
        for id in self.ids():
            with suppress(ServiceError, FileNotFoundError):  # Another process was first.
                if (self.root / id).stat().st_mtime < cutoff:
                    self.delete(id)
                    deleted.append(id)
        return deleted

    def sweep(self) -> None:
        """Clear what dead processes left behind, and leave live uploads alone."""
        for name in {path.stem for path in self.staging.iterdir()}:
            with suppress(Timeout, OSError), self._claim(self.staging / name, timeout=0):
                pass

    @contextmanager
    def _claim(self, path: Path, timeout: float) -> Iterator[None]:
        """Own a place in the staging directory, and clear it afterwards."""
        lock = path.with_suffix(".lock")
        with FileLock(lock, timeout=timeout, thread_local=False):
            try:
                yield
            finally:
                shutil.rmtree(path, ignore_errors=True)
                lock.unlink(missing_ok=True)

    def _path(self, id_or_name: str) -> Path:
        id = (
            id_or_name
            if re.fullmatch(ID_PATTERN, id_or_name)
            else self.names.read().get(id_or_name, "")
        )
        if not re.fullmatch(ID_PATTERN, id):
            raise no_dataset()
        return self.root / id


def _appended(parent: Dataset, directory: Path) -> Path:
    joined = directory.with_name("joined")
    joined.mkdir()
    join([parent, Dataset(directory)], [None, None], joined)
    shutil.rmtree(directory)  # The new files then have one link, so `publish` flushes them.
    return joined
