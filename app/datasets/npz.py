"""NumPy archives, copied a piece at a time. Arrays may differ in length, and none is unpickled."""

import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from app.datasets.arrays import unusable, write_array
from app.datasets.disk import CHUNK_BYTES, Budget
from app.datasets.errors import check_width, quote, unreadable
from app.datasets.manifest import MAX_NAME_LENGTH, ColumnFiles, StoredColumn
from app.npy import read_header
from estimators.arrays import Array


def read_npz(path: Path, budget: Budget) -> list[StoredColumn]:
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        check_width(len(members))
        budget.require(sum(member.file_size for member in members))
        columns = []
        for index, member in enumerate(members):
            # Python inflates the other methods with no bound on the size of one read.
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise unreadable("The archive is not as numpy.savez or savez_compressed writes it.")
            with archive.open(member) as file:
                name = member.filename.removesuffix(".npy")[:MAX_NAME_LENGTH]
                files = ColumnFiles(budget.directory, index)
                columns.append(_read_array(name, file, files, budget))
        return columns


def _read_array(name: str, file: IO[bytes], files: ColumnFiles, budget: Budget) -> StoredColumn:
    if npy.read_magic(file) != (1, 0):  # Later versions serve only arrays of named fields.
        return unusable(name, 0, "has named fields. Save each field as an array of its own")
    shape, fortran_order, dtype = read_header(file)
    if dtype.hasobject:
        raise unreadable(
            f"The array {quote(name)} holds Python objects, which are never loaded. "
            "Convert it with .astype(float) or .astype(str)."
        )
    if min(shape, default=0) < 0 or dtype.itemsize > CHUNK_BYTES:
        raise unreadable(f"The array {quote(name)} has an impossible shape or type.")
    pieces = _pieces(file, dtype, math.prod(shape))
    return write_array(name, shape, dtype, pieces, files, budget, fortran_order)


def _pieces(file: IO[bytes], dtype: np.dtype[Any], size: int) -> Iterator[Array]:
    step = CHUNK_BYTES // dtype.itemsize
    for start in range(0, size, step):
        count = min(step, size - start)
        yield np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
