"""The stored format: a directory with a manifest and a `.npy` file or three for each column.

manifest.json     a `Manifest`
3.npy             the values of column 3, unless they are unfit
3.text.npy        its cells as UTF-8, end to end, where the spelling may matter
3.offsets.npy     where each of those cells starts, and where the last one ends
derived/          arrays worked out from the columns, which may be deleted at any time

That is one file's part. A dataset of several has no columns of its own: its manifest lists the
parts, and holds hard links to their files as `part-7.manifest.json`, `part-7.3.npy` and so on. So
the file system counts the users of each part, and a deletion needs to know of no other dataset.

Version 2 added the fields that say so. With their defaults, they describe a dataset of version 1.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from app.datasets.errors import no_dataset
from app.datasets.formats import Decimal
from app.errors import ServiceError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
# Longer names are cut, since every request reads the whole manifest.
MAX_NAME_LENGTH = 500

ColumnType = Literal["integer", "float", "boolean", "timestamp", "text", "other"]
# By NumPy's letter for the kind of an array.
COLUMN_TYPES: dict[str, ColumnType] = {
    "i": "integer",
    "u": "integer",
    "m": "integer",
    "f": "float",
    "b": "boolean",
    "M": "timestamp",
}


class Fault(BaseModel):
    """The first cell that keeps a column from being read as numbers."""

    row: int | None = Field(description="Counted from 0; null if the whole column is at fault.")
    message: str


class Column(BaseModel):
    name: str = Field(description="The file's own name for the column.")
    type: ColumnType
    n_rows: int
    width: int | None = Field(None, description="The numbers in each row of a matrix.")
    fault: Fault | None = None


class StoredColumn(Column):
    has_text: bool = False
    # Version 2. The fault is in single cells: the others are read from the text, or else from
    # values that have NaN for each gap.
    by_row: bool = False
    # Version 2. Every cell has the same text.
    constant: bool = False

    @property
    def has_values(self) -> bool:
        return self.fault is None or (self.by_row and not self.has_text)


class PartEntry(BaseModel):
    n_rows: int
    file: str | None = Field(None, description="Its path in the folder that was uploaded.")
    # For each of the dataset's columns, its place in the part, unless that is the same.
    places: list[int] | None = None


class Manifest(BaseModel):
    format_version: int
    created_at: datetime
    source_format: str
    n_rows: int
    columns: list[StoredColumn]
    totals: Fault | None = None
    as_is: bool = False
    # Version 2.
    decimal: Decimal = "point"
    parts: list[PartEntry] = []


def write_manifest(directory: Path, **fields: Any) -> None:
    manifest = Manifest(format_version=FORMAT_VERSION, created_at=datetime.now(UTC), **fields)
    (directory / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


def read_manifest(path: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        raise no_dataset() from None
    except ValueError:
        manifest = None
    if manifest is None or not 1 <= manifest.format_version <= FORMAT_VERSION:
        detail = "The dataset is damaged, or a newer release stored it. Upload the file again."
        raise ServiceError(409, "dataset_unreadable", detail, field="dataset_id")
    return manifest


def part_prefix(index: int) -> str:
    return f"part-{index}."


class ColumnFiles:
    """Where one column is kept. Files go by position, so that no user's text enters a path."""

    def __init__(self, directory: Path, index: int, prefix: str = "") -> None:
        self.values = directory / f"{prefix}{index}.npy"
        self.text = directory / f"{prefix}{index}.text.npy"
        self.offsets = directory / f"{prefix}{index}.offsets.npy"
