"""Which files of a folder, a glob or a tar archive make one log, and in what order."""

import glob
import re
import shutil
import tarfile
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from app.datasets.disk import Budget
from app.datasets.errors import quote, unreadable
from app.datasets.parts import check_parts

# Such a table keeps files that it has replaced, so its folder holds some rows twice.
_TABLE_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_MINARI = "main_data.hdf5"


def list_files(path: Path) -> tuple[Path, dict[str, Path]]:
    """The folder that a path or a glob starts from, and the files by their names under it."""
    root, found = path, [path]
    if not path.is_dir():
        root = next((parent for parent in path.parents if not glob.has_magic(str(parent))), Path())
        found = list(root.glob(str(path.relative_to(root)))) if glob.has_magic(str(path)) else []
    if not found:
        raise unreadable(f"There is no file {path}.")
    files = (file for each in found for file in _under(each))
    return root, {file.relative_to(root).as_posix(): file for file in files}


def _under(path: Path) -> list[Path]:
    """Unlike `rglob`, this follows links, and fails on a folder that it may not list."""
    return [file for each in path.iterdir() for file in _under(each)] if path.is_dir() else [path]


def extract(archive: Path, scratch: Path, budget: Budget) -> dict[str, Path]:
    """The files of an archive. They are saved by number, so that no name in it enters a path."""
    files: dict[str, Path] = {}
    with tarfile.open(archive, "r:") as tar:
        for index, member in enumerate(tar):
            check_parts(index // 4)  # Spark writes a checksum for each file, and has folders.
            if member.isdir():
                continue
            if not member.isreg() or member.name in files:
                raise unreadable(f"{quote(member.name)} in the archive is a link, or comes twice.")
            budget.spend(member.size)
            source, files[member.name] = tar.extractfile(member), scratch / f"{index}.member"
            assert source is not None
            with files[member.name].open("wb") as target:
                shutil.copyfileobj(source, target)
    return files


def data_files(names: Iterable[str]) -> list[str]:
    """In natural order, without the bookkeeping of Spark, Hive and Minari."""
    paths = {name: PurePosixPath(name) for name in names}
    for path in paths.values():
        for mark in _TABLE_LOGS.keys() & path.parts:
            raise unreadable(
                f"The folder is a {_TABLE_LOGS[mark]} table, whose files include replaced rows. "
                "Export its current version."
            )
    minari = any(path.name == _MINARI for path in paths.values())
    chosen = [
        name
        for name, path in paths.items()
        if not any(part[0] == "." or (part[0] == "_" and "=" not in part) for part in path.parts)
        and not (minari and path.name.endswith("metadata.json"))
    ]
    check_parts(len(chosen))
    return sorted(chosen, key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(30), name))


def partitions(path: str) -> dict[str, str]:
    """The `key=value` folders above a file, with Hive's escapes and its word for null undone."""
    pairs = (part.partition("=") for part in PurePosixPath(path).parent.parts)
    return {
        unquote(key): "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }
