"""Turn a file, or a folder of files, into a dataset."""

import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from app.datasets.arrays import write_constant
from app.datasets.dataset import Dataset, fold
from app.datasets.disk import Budget, reporting_full_disk
from app.datasets.errors import quote, unreadable
from app.datasets.folders import data_files, extract, list_files, partitions
from app.datasets.formats import SHEETS, FileKind, kind_of_file
from app.datasets.manifest import MAX_NAME_LENGTH, ColumnFiles, StoredColumn, write_manifest
from app.datasets.parts import join
from app.datasets.readers import read_columns, unpacked
from app.datasets.totals import find_totals
from app.errors import ServiceError


def import_file(
    path: Path, directory: Path, *, encoding: str | None = None, **options: Any
) -> Dataset:
    """Make a dataset in `directory` from a file, folder or glob. `options` are `FileKind`'s."""
    if path.is_file():
        convert(path, replace(kind_of_file(path, encoding), **options), directory, sys.maxsize, 0)
        return Dataset(directory)
    root, files = list_files(path)
    with _building(directory) as scratch:
        kind = FileKind("tar", encoding=encoding, **options)
        _convert_folder(files, root.as_posix(), kind, scratch, Budget(directory, sys.maxsize, 0))
    return Dataset(directory)


def convert(
    file: Path, kind: FileKind, directory: Path, max_bytes: int, min_free_bytes: int
) -> None:
    """Write the columns and then the manifest. `max_bytes` bounds each stage's output."""
    budget = Budget(directory, max_bytes, min_free_bytes)
    with _building(directory) as scratch:
        if kind.format == "tar":
            with unpacked(file, kind, scratch, budget) as archive:
                files = extract(archive, scratch, replace(budget))
            _convert_folder(files, ".", kind, scratch, budget)
        elif not _convert_part(file, kind, {}, scratch, budget):
            raise unreadable("The file holds no rows of data.")


@contextmanager
def _building(directory: Path) -> Iterator[Path]:
    with reporting_full_disk():
        directory.mkdir(parents=True, exist_ok=True)
        # Windows cannot delete what a failed reader holds open, and that must not hide the failure.
        with tempfile.TemporaryDirectory(dir=directory, ignore_cleanup_errors=True) as scratch:
            yield Path(scratch)


def _convert_folder(
    files: dict[str, Path], root: str, kind: FileKind, scratch: Path, budget: Budget
) -> None:
    """Each file's suffix names its format, and `kind` says the rest."""
    parts: dict[str, Dataset] = {}
    for index, name in enumerate(data_files(files)):
        own = replace(budget, directory=scratch / str(index))
        own.directory.mkdir()
        try:
            named = kind_of_file(PurePosixPath(name), kind.encoding)
            if named.format == "tar":
                raise unreadable("An archive inside a folder is not read.")
            each = replace(kind, format=named.format, compression=named.compression)
            if _convert_part(files[name], each, partitions(f"{root}/{name}"), scratch, own):
                parts[name] = Dataset(own.directory)
        except ServiceError as error:
            status, code = error.problem.status, error.problem.code
            advice = " To leave files out, give a glob." * (status == 415)
            raise ServiceError(status, code, f"In {quote(name, 200)}: {error}{advice}") from None
        budget.spent = own.spent
    if not parts:
        raise unreadable("The folder holds no rows of data.")
    join(list(parts.values()), list(parts), budget.directory)


def _convert_part(
    file: Path, kind: FileKind, constants: dict[str, str], scratch: Path, budget: Budget
) -> bool:
    """Whether the file had any rows. `constants` become columns, unless it has them already."""
    columns = read_columns(file, kind, scratch, budget) if file.stat().st_size else []
    if not (n_rows := _count_rows(columns)):
        return False
    totals = None if kind.as_is else find_totals(budget.directory, columns, n_rows)
    for name, cell in constants.items():
        if all(fold(column.name) != fold(name) for column in columns):
            files = ColumnFiles(budget.directory, len(columns))
            columns.append(write_constant(name[:MAX_NAME_LENGTH], cell, n_rows, files, budget))
    write_manifest(
        budget.directory,
        source_format=kind.format,
        n_rows=n_rows,
        columns=columns,
        totals=totals,
        as_is=kind.as_is,
        decimal=kind.decimal if kind.format in SHEETS else "point",
    )
    return True


def _count_rows(columns: list[StoredColumn]) -> int:
    """Arrays may be longer than the log, as observations are, or hold one value an episode."""
    lengths = Counter(column.n_rows for column in columns if column.n_rows)
    return max(lengths, key=lambda n_rows: (n_rows > 1, lengths[n_rows], n_rows), default=0)


class _NoPandas:
    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


@contextmanager
def without_pandas() -> Iterator[None]:
    """Where pandas is installed, PyArrow imports it for nothing, which costs more than a small log.

    For a process of our own: the whole of it is affected.
    """
    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
