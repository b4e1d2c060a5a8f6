"""Names for datasets: one small file that maps each to an id, and is replaced whole."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from app.datasets.disk import write_whole

FORMAT_VERSION = 1
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,99}$"


class Names:
    def __init__(self, root: Path) -> None:
        self._path = root / "names.json"

    def read(self) -> dict[str, str]:
        """Once a dataset is deleted, its names lead nowhere."""
        try:
            ids: dict[str, str] = json.loads(self._path.read_bytes())["ids"]
        except FileNotFoundError:
            return {}
        return ids

    @contextmanager
    def changing(self) -> Iterator[dict[str, str]]:
        """One change at a time, so that two appends to a name both end up in it."""
        with FileLock(self._path.with_suffix(".lock")):
            yield (ids := self.read())
            kept = {name: id for name, id in ids.items() if self._path.with_name(id).exists()}
            content = {"format_version": FORMAT_VERSION, "ids": kept}
            write_whole(self._path, json.dumps(content).encode())
