"""A stored dataset, read one column at a time."""

import shutil
import unicodedata
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from app.datasets.derived import Derived
from app.datasets.disk import link, reporting_full_disk
from app.datasets.errors import MAX_FRACTIONAL_LABELS, MEASUREMENT, no_dataset, quote
from app.datasets.manifest import FORMAT_VERSION, MANIFEST, ColumnFiles, Manifest, StoredColumn
from app.errors import ServiceError
from app.npy import mapped
from estimators.arrays import Array, Bools, Coded, encode
from estimators.errors import DataError, suggest


class Dataset:
    """An immutable directory of columns. Opening it reads the manifest and nothing else.

    The readers of columns raise `DataError` for the first unfit cell, and a 404 `ServiceError` if
    the dataset has been deleted since it was opened. Arrays already read stay valid.
    """

    def __init__(self, path: Path, min_free_bytes: int = 0) -> None:
        self.path = Path(path)
        self.manifest = _read_manifest(self.path)
        self.n_rows = self.manifest.n_rows
        self.names = [column.name for column in self.manifest.columns]
        self._derived = Derived(self.path, min_free_bytes)

    def find(self, name: str) -> str | None:
        """The file's own name for a column, ignoring case and outer spaces."""
        index = self._index(name)
        return None if index is None else self.names[index]

    def numbers(self, column: str) -> Array:
        """Floats or integers in their stored width, with two axes for a matrix. Never NaN."""
        stored, files = self._column(column)
        if stored.type == "timestamp":
            raise DataError(stored.name, "holds timestamps, where numbers are needed")
        values = _values(stored, files)
        return values.view(np.int8) if stored.type == "boolean" else values

    def labels(self, column: str) -> Array | Coded:
        """Ids, states or actions: integers where every cell is one, else coded text."""
        stored, files = self._single(column)
        as_is = self.manifest.as_is
        if stored.has_text and stored.type != "boolean":
            from app.datasets.labels import text_labels

            found = self._from_text("labels", stored, files, partial(text_labels, as_is=as_is))
        elif stored.type == "float":
            key = ("labels", files.values.name)
            found = self.derived(key, lambda: _float_labels(stored, self.numbers(column), as_is))
        elif stored.type == "timestamp":
            return _values(stored, files).view(np.int64)
        else:
            return self.numbers(column)
        return Coded(**found) if "codes" in found else found["values"]

    def features(self, column: str) -> Array:
        """As `numbers`, but a cell of text may be empty, which is NaN, or name a category."""
        stored, files = self._column(column)
        if not (stored.has_text and stored.fault and stored.width is None):
            return self.numbers(column)
        from app.datasets.labels import text_features

        return self._from_text("features", stored, files, text_features)["values"]

    def flags(self, column: str) -> Bools:
        """A column of true and false, or of 1 and 0, with two axes for a matrix."""
        stored, files = self._column(column)
        if stored.type == "boolean":
            return _values(stored, files)
        if stored.has_text and stored.fault:
            from app.datasets.text import text_flags

            return self._from_text("flags", stored, files, text_flags)["values"]
        values = self.numbers(column)
        flags: Bools = values == 1
        _require(stored.name, values, flags | (values == 0), "is not true, false, 1 or 0")
        return flags

    def positions(self, column: str) -> Array:
        """What orders the steps of an episode: numbers, or timestamps as datetime64."""
        stored, files = self._single(column)
        if stored.has_text and stored.fault and stored.fault.row == 0:
            from app.datasets.text import text_timestamps

            return self._from_text("timestamps", stored, files, text_timestamps)["values"]
        return _values(stored, files) if stored.type == "timestamp" else self.numbers(column)

    def place(self, row: int) -> str:
        """How a person finds a row, given from 0, in the file that was uploaded."""
        match self.manifest.source_format:
            case "npz":
                return f"index {row}"
            case "json" | "jsonl":
                return f"record {row + 1}"
            case _:
                return f"row {row + 1} of the data"

    def derived(
        self, key: tuple[str, ...], build: Callable[[], dict[str, Array]]
    ) -> dict[str, Array]:
        """What `build` returns, kept on disk under `key` for later requests. Treat as read-only."""
        return self._derived.get(key, build)

    def link_to(self, path: Path) -> "Dataset":
        """The same dataset in a new directory, which outlives the deletion of this one."""
        files = [
            file
            for index, column in enumerate(self.manifest.columns)
            for file in ColumnFiles(self.path, index).of(column)
        ]
        with reporting_full_disk():
            path.mkdir(parents=True, exist_ok=True)
            try:
                for file in [*files, self.path / MANIFEST]:
                    link(file, path / file.name)
            except FileNotFoundError:
                shutil.rmtree(path, ignore_errors=True)
                raise no_dataset() from None
        self._derived.link_to(path)
        return Dataset(path, self._derived.min_free_bytes)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices.setdefault(_fold(name), []).append(index)
        return indices

    def _index(self, name: str) -> int | None:
        alike = self._by_folded_name.get(_fold(name), [])
        found = [index for index in alike if self.names[index] == name] or alike
        if len(found) > 1:
            both = " and ".join(quote(self.names[index]) for index in found[:2])
            raise DataError(name, f"matches more than one column: {both}. Rename one of them")
        return found[0] if found else None

    def _column(self, name: str) -> tuple[StoredColumn, ColumnFiles]:
        index = self._index(name)
        if index is None:
            raise DataError(name, f"the dataset has no such column{suggest(name, self.names)}")
        if totals := self.manifest.totals:
            raise DataError(self.names[index], totals.message, totals.row)
        return self.manifest.columns[index], ColumnFiles(self.path, index)

    def _single(self, name: str) -> tuple[StoredColumn, ColumnFiles]:
        stored, files = self._column(name)
        if stored.width is not None and not stored.has_text:
            raise DataError(stored.name, "holds a list in each row, where one value is needed")
        return stored, files

    def _from_text(
        self,
        what: str,
        stored: StoredColumn,
        files: ColumnFiles,
        read: Callable[[StoredColumn, ColumnFiles], dict[str, Array]],
    ) -> dict[str, Array]:
        try:
            return self.derived((what, files.text.name), lambda: read(stored, files))
        except FileNotFoundError:
            raise no_dataset() from None


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def _read_manifest(path: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((path / MANIFEST).read_bytes())
    except FileNotFoundError:
        raise no_dataset() from None
    except ValueError:
        manifest = None
    if manifest is None or manifest.format_version != FORMAT_VERSION:
        raise ServiceError(
            409,
            "dataset_unreadable",
            f"The dataset is damaged, or is not in version {FORMAT_VERSION} of the stored format. "
            "Upload the file again.",
            field="dataset_id",
        )
    return manifest


def _values(stored: StoredColumn, files: ColumnFiles) -> Array:
    if stored.fault:
        raise DataError(stored.name, stored.fault.message, stored.fault.row)
    try:
        return mapped(files.values)
    except FileNotFoundError:
        raise no_dataset() from None


def _require(name: str, values: Array, fit: Bools, complaint: str) -> None:
    if not fit.all():
        cell = np.unravel_index(fit.argmin(), fit.shape)
        raise DataError(name, f"{values[cell]} {complaint}", int(cell[0]))


def _float_labels(stored: StoredColumn, values: Array, as_is: bool) -> dict[str, Array]:
    """Ids, as pandas stores a column that once had a gap; or doses, spelled as in a CSV file."""
    exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
    lost = "is too long for a float, and may have lost digits. Save the ids as integers or text"
    _require(stored.name, values, exact, lost)
    whole = values == np.floor(values)
    if whole.all():
        return {"values": values.astype(np.int64)}
    numbers = encode(values + 0)  # Which makes -0.0 plain.
    if len(numbers.labels) > MAX_FRACTIONAL_LABELS and not as_is:
        _require(stored.name, values, whole, MEASUREMENT)
    spelled = encode(numbers.labels.astype(str))
    return {"codes": spelled.codes[numbers.codes], "labels": spelled.labels}
