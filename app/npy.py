"""Reading .npy data from several threads.

NumPy parses each header with `ast`, which on Python 3.11 raises SystemError if two threads are in
it at once (CPython gh-106905). So every header is read under one lock.
"""

import math
import mmap
import threading
from contextlib import suppress
from functools import lru_cache
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from estimators.arrays import Array

Header = tuple[tuple[int, ...], bool, np.dtype[Any]]
_header_lock = threading.Lock()


def read_header(file: IO[bytes]) -> Header:
    """The shape, Fortran order and type that follow the magic bytes of a version 1 file."""
    length = file.read(2)
    return _parsed(length + file.read(int.from_bytes(length, "little")))


@lru_cache(maxsize=256)
def _parsed(header: bytes) -> Header:
    """Parsing takes longer than mapping a file, and a dataset's columns have few headers."""
    with _header_lock:
        return npy.read_array_header_1_0(BytesIO(header))


def read_array(file: IO[bytes], most_bytes: int) -> Array:
    """A read-only array. Python objects are a ValueError, and are never unpickled."""
    if npy.read_magic(file) != (1, 0):
        raise ValueError("an array has named fields")
    shape, fortran_order, dtype = read_header(file)
    size = math.prod(shape) * dtype.itemsize
    if not 0 <= size <= most_bytes:
        raise ValueError("an array's shape does not match its size")
    return np.frombuffer(file.read(size), dtype).reshape(shape, order="F" if fortran_order else "C")


def mapped(path: Path) -> Array:
    """A stored array, read-only and not copied."""
    with path.open("rb") as file:
        npy.read_magic(file)
        shape, fortran_order, dtype = read_header(file)
        cells = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        # Linux then caches the file in large pages. Small ones take longer to map than to read.
        with suppress(AttributeError, OSError):
            cells.madvise(mmap.MADV_HUGEPAGE)
        flat = np.frombuffer(cells, dtype, math.prod(shape), file.tell())
    return flat.reshape(shape, order="F" if fortran_order else "C")
