"""Write an array of an `.npz` or HDF5 file as a column, a piece at a time."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from app.datasets.disk import CHUNK_BYTES, ArrayFile, Budget
from app.datasets.errors import NOT_A_NUMBER, quote
from app.datasets.manifest import COLUMN_TYPES, ColumnFiles, Fault, StoredColumn
from estimators.arrays import Array


def write_array(
    name: str,
    shape: tuple[int, ...],
    dtype: np.dtype[Any],
    pieces: Iterator[Array],
    files: ColumnFiles,
    budget: Budget,
    fortran_order: bool = False,
) -> StoredColumn:
    """`pieces` are flat, and are not read if the array can be no column."""
    shape = shape or (1,)
    if 0 in shape or dtype.itemsize == 0:
        return unusable(name, 0, "is an empty array")
    if len(shape) > 2:
        return unusable(name, shape[0], f"has the shape {shape}. Give it one row for each step")
    budget.require(math.prod(shape) * dtype.itemsize)
    pieces = (piece.astype(dtype.newbyteorder("="), copy=False) for piece in pieces)
    if dtype.kind in "USO" and len(shape) == 1:
        return _write_text(name, pieces, files, budget)
    if dtype.kind not in COLUMN_TYPES:
        return unusable(name, shape[0], f"has the type {quote(dtype)}, not numbers")
    width = shape[1] if len(shape) == 2 else None
    column = StoredColumn(name=name, type=COLUMN_TYPES[dtype.kind], n_rows=shape[0], width=width)
    column.fault = _write_numbers(pieces, shape, fortran_order, ArrayFile(files.values, budget))
    column.by_row = column.fault is not None and dtype.kind != "m"
    return column


def write_constant(
    name: str, cell: str, n_rows: int, files: ColumnFiles, budget: Budget
) -> StoredColumn:
    step = CHUNK_BYTES // (4 * len(cell) + 8) + 1
    pieces = (np.full(min(step, n_rows - start), cell) for start in range(0, n_rows, step))
    return _write_text(name, pieces, files, budget)


def unusable(name: str, n_rows: int, message: str) -> StoredColumn:
    fault = Fault(row=None, message=message)
    return StoredColumn(name=name, type="other", n_rows=n_rows, fault=fault)


def _write_text(
    name: str, pieces: Iterator[Array], files: ColumnFiles, budget: Budget
) -> StoredColumn:
    import pyarrow as pa

    from app.datasets.columns import TextWriter

    writer = TextWriter(name, files, budget, "point")
    for piece in pieces:
        writer.append(pa.array(piece))
    return writer.finish()


def _write_numbers(
    pieces: Iterator[Array], shape: tuple[int, ...], fortran_order: bool, file: ArrayFile
) -> Fault | None:
    gap_rows = []
    for piece in pieces:
        if piece.dtype.kind in "fmM" and len(gaps := np.flatnonzero(np.isnan(piece))):
            rows = np.unravel_index(gaps + file.shape[0], shape, "F" if fortran_order else "C")[0]
            gap_rows.append(int(rows.min()))
        file.append(_usual(piece))
    file.shape = shape
    file.finish(fortran_order)
    return Fault(row=min(gap_rows), message=NOT_A_NUMBER) if gap_rows else None


def _usual(values: Array) -> Array:
    """The values in a type that arithmetic treats as it does a table's."""
    if values.dtype.kind == "m":
        return values.view(np.int64)
    if values.dtype.kind == "f" and values.itemsize not in (4, 8):
        return values.astype(np.float64)
    return values
