"""A column as a request reads it: a piece of each part, and of each piece only the chosen rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from app.datasets.errors import EMPTY, LISTS, NOT_A_NUMBER, no_dataset
from app.datasets.formats import Decimal
from app.datasets.manifest import ColumnFiles, StoredColumn
from app.npy import mapped
from estimators.arrays import Array, Bools
from estimators.errors import DataError
from estimators.lazy import concatenated
from estimators.spelling import GAP, GAP_AMONG_NUMBERS

if TYPE_CHECKING:
    import pyarrow as pa


@dataclass(frozen=True)
class Piece:
    """One part's column. `rows` are the chosen ones, in order; None is all of them.

    A fault outside those rows does no harm, where the column can be read by row.
    """

    stored: StoredColumn
    files: ColumnFiles
    decimal: Decimal
    rows: Array | None

    def __len__(self) -> int:
        return self.stored.n_rows if self.rows is None else len(self.rows)

    def values(self) -> Array:
        stored, fault = self.stored, self.stored.fault
        if fault is None:
            return self.with_gaps()
        if self.rows is None or not stored.by_row or self._place(fault.row) is not None:
            raise DataError(stored.name, fault.message, self._place(fault.row))
        if stored.has_text:
            from app.datasets.text import text_numbers

            return text_numbers(stored.name, self.text(), self.decimal)
        gaps = np.isnan(values := self.with_gaps()).reshape(len(values), -1).any(axis=1)
        if gaps.any():
            message = EMPTY if fault.message == EMPTY else NOT_A_NUMBER
            raise DataError(stored.name, message, int(gaps.argmax()))
        return values

    def with_gaps(self) -> Array:
        """The stored values, which have NaN or NaT for each gap."""
        stored = self.stored
        if stored.fault and not stored.has_values:
            raise DataError(stored.name, stored.fault.message, self._place(stored.fault.row))
        values = mapped(self.files.values)
        return values if self.rows is None else values[self.rows]

    def text(self) -> "pa.Array":
        """The cells as they were spelled, or else as Arrow spells them. A gap is empty."""
        import pyarrow as pa

        from app.datasets.text import stored_text

        if self.stored.has_text:
            cells = stored_text(self.files)
            return cells if self.rows is None else cells.take(self.rows)
        if (values := self.with_gaps()).ndim > 1:
            raise DataError(self.stored.name, LISTS)
        return pa.array(values, from_pandas=True).cast(pa.large_string()).fill_null("")

    def gaps(self) -> Bools:
        if self.stored.fault is None:
            return np.zeros(len(self), bool)
        if self.stored.has_text:
            from app.datasets.text import matches

            return matches(self.text(), f"{GAP}|({GAP_AMONG_NUMBERS})")
        return np.asarray(np.isnan(self.with_gaps()).reshape(len(self), -1).all(axis=1))

    def _place(self, row: int | None) -> int | None:
        """Where a row of the part stands among the chosen ones, if it is there."""
        if row is None or self.rows is None:
            return row
        place = int(self.rows.searchsorted(row))
        return place if place < len(self.rows) and self.rows[place] == row else None


@dataclass(frozen=True)
class Pieces:
    name: str
    pieces: list[Piece]

    @property
    def has_words(self) -> bool:
        """Whether it is text of which some cell is no number."""
        return any(piece.stored.has_text and piece.stored.fault for piece in self.pieces)

    @property
    def has_text(self) -> bool:
        return any(piece.stored.has_text for piece in self.pieces)

    @property
    def has_decimal_commas(self) -> bool:
        return all(piece.decimal == "comma" for piece in self.pieces)

    @property
    def mixes_floats(self) -> bool:
        """Then only the spelling shows that one part's 0.1 is another's."""
        if len(self.pieces) == 1 or all(piece.stored.type != "float" for piece in self.pieces):
            return False
        types = self.each(lambda x: x.stored.has_values and mapped(x.files.values).dtype.str[1:])
        return {"f4", "f8"} <= {*types}

    def each(self, read: Callable[[Piece], Any]) -> list[Any]:
        """What `read` gives for each piece. An error's row is counted over them all."""
        results, above = [], 0
        for piece in self.pieces:
            try:
                results.append(read(piece))
            except DataError as error:
                row = None if error.row is None else above + error.row
                raise DataError(self.name, error.message, row) from None
            except FileNotFoundError:
                raise no_dataset() from None
            above += len(piece)
        return results

    def array(self, read: Callable[[Piece], Array] = Piece.values, in_place: bool = False) -> Array:
        """`in_place` is for a caller that can take a `Lazy`: long parts are then not copied."""
        arrays: list[Array] = self.each(read)
        if len(arrays) == 1:
            return arrays[0]
        if len({(values.shape[1:], values.dtype.kind == "M") for values in arrays}) > 1:
            raise DataError(self.name, "has another type or width in some parts than in others")
        return concatenated(arrays) if in_place else np.concatenate(arrays)

    def text(self) -> "pa.Array":
        import pyarrow as pa

        cells = self.each(Piece.text)
        return cells[0] if len(cells) == 1 else pa.concat_arrays(cells)
