"""A log stored on the service."""

from datetime import datetime
from typing import Any, Self

from ope_client.records import Record, Rows
from ope_client.tables import printable
from ope_client.transport import Transport, path_of


class Fault(Record):
    """The first cell that keeps a column from being read as numbers."""

    row: int | None
    message: str


class Column(Record):
    _columns = ("name", "type", "n_rows", "width")

    name: str
    type: str
    n_rows: int
    width: int | None
    fault: Fault | None


class Dataset(Record):
    """It stays until it is deleted, which the end of a `with` block does."""

    id: str
    names: list[str]
    created_at: datetime
    n_rows: int
    n_parts: int
    columns: Rows[Column]
    totals: Fault | None

    def __init__(self, raw: dict[str, Any], transport: Transport) -> None:
        super().__init__(raw)
        self._transport = transport

    def delete(self) -> None:
        """Jobs that have accepted the dataset still finish."""
        self._transport.delete(path_of("datasets", self.id))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.delete()

    def __repr__(self) -> str:
        return f"Dataset({self.id!r}, {self.n_rows:,} rows)"

    def __str__(self) -> str:
        return f"Dataset {printable(self.id)}, {self.n_rows:,} rows\n{self.columns}"
