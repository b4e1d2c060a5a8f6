"""Choose how a column is stored, so that the choice does not depend on where its batches end."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import types

from app.datasets.columns import LISTS, TextWriter, TypedWriter
from app.datasets.disk import Budget
from app.datasets.formats import Decimal
from app.datasets.manifest import ColumnFiles, StoredColumn


@dataclass(frozen=True)
class Layout:
    """What a column's cells so far call for. Text also holds the lists that no matrix does."""

    as_text: bool = False
    first_length: int | None = None

    def after(self, cells: pa.Array) -> "Layout":
        if self.as_text or _is_text(cells.type):
            return Layout(as_text=True)
        if not isinstance(cells.type, LISTS):
            return self
        item = cells.type.value_type
        if (_is_text(item) and item != pa.binary(16)) or types.is_dictionary(item):
            return Layout(as_text=True)
        seen = (self.first_length, *pc.unique(pc.list_value_length(cells)).to_pylist())
        lengths = [length for length in seen if length is not None]
        if len(set(lengths)) > 1 and (types.is_integer(item) or types.is_floating(item)):
            return Layout(as_text=True)
        return Layout(first_length=lengths[0]) if lengths else self


class ColumnWriter:
    """Writes in the layout of the first batch. If a later one calls for another, the column is
    `outgrown` and must be read again: a matrix has lost what tells a null from NaN, and long ids.
    """

    def __init__(self, name: str, files: ColumnFiles, budget: Budget, decimal: Decimal) -> None:
        self.name, self.files, self.budget, self.decimal = name, files, budget, decimal
        self.layout, self.outgrown = Layout(), False
        self.writer: TextWriter | TypedWriter | None = None

    def append(self, cells: pa.Array) -> None:
        before, self.layout = self.layout, self.layout.after(cells)
        if isinstance(self.writer, TypedWriter) and self.layout != before:
            self.writer.file.discard()
            self.writer, self.outgrown = None, True
        if not self.outgrown:
            self.writer = self.writer or self._begin()
            self.writer.append(cells)

    def _begin(self) -> TextWriter | TypedWriter:
        if self.layout.as_text:
            return TextWriter(self.name, self.files, self.budget, self.decimal)
        return TypedWriter(self.name, self.files, self.budget, self.layout.first_length or 1)

    def finish(self) -> StoredColumn:
        assert self.writer
        return self.writer.finish()


def _is_text(type: pa.DataType) -> bool:
    """Decimals count as text: they may be long ids, which a float would round. So do UUIDs."""
    tests = (types.is_string, types.is_large_string, types.is_string_view, types.is_decimal)
    return type == pa.binary(16) or any(test(type) for test in tests)
