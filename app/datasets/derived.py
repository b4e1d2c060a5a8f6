"""Arrays worked out from a dataset's columns, kept so that the work is done once."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

from app.datasets.disk import link, publish
from app.npy import mapped
from estimators.arrays import Array

# Raise this when anything that is derived changes its meaning: old entries are then not found.
VERSION = 4
# Each mapping of columns makes an entry, so without a cap requests alone could fill the disk.
MAX_ENTRIES = 32
NAMES = "names.json"


class Derived:
    """A cache on disk. Whatever goes wrong with it, the arrays are built afresh."""

    def __init__(self, dataset: Path, min_free_bytes: int) -> None:
        self.root = dataset / "derived"
        self.min_free_bytes = min_free_bytes

    def get(self, key: tuple[str, ...], build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        entry = self.root / hashlib.sha256(json.dumps([VERSION, *key]).encode()).hexdigest()[:32]
        try:
            return _load(entry)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError, EOFError):
            shutil.rmtree(entry, ignore_errors=True)
        arrays = build()
        with suppress(OSError, ValueError):
            self._save(entry, arrays)
            return _load(entry)
        return arrays

    def link_to(self, dataset: Path) -> None:
        with suppress(OSError):
            for file in self.root.glob("[!.]*/*"):
                target = dataset / file.relative_to(self.root.parent)
                target.parent.mkdir(parents=True, exist_ok=True)
                link(file, target)

    def _save(self, entry: Path, arrays: dict[str, Array]) -> None:
        self.root.mkdir(exist_ok=True)  # Without parents, so that a deleted dataset stays deleted.
        size = sum(values.nbytes for values in arrays.values())
        if shutil.disk_usage(self.root).free - size < self.min_free_bytes:
            return
        for old in sorted(self.root.iterdir(), key=lambda p: -p.stat().st_mtime)[MAX_ENTRIES - 1 :]:
            shutil.rmtree(old, ignore_errors=True)
        draft = self.root / f".{secrets.token_hex(8)}"
        draft.mkdir()
        try:
            for index, values in enumerate(arrays.values()):
                np.save(draft / f"{index}.npy", values, allow_pickle=False)
            (draft / NAMES).write_text(json.dumps(list(arrays)))
            shutil.rmtree(entry, ignore_errors=True)  # It may have lost some of its files.
            publish(draft, entry)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def _load(entry: Path) -> dict[str, Array]:
    names = json.loads((entry / NAMES).read_bytes())
    return {name: mapped(entry / f"{index}.npy") for index, name in enumerate(names)}
