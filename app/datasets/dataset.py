"""A stored dataset, read one column at a time."""

import shutil
import unicodedata
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

from app.datasets.aliases import ALIASES, stands_for
from app.datasets.derived import Derived
from app.datasets.disk import link, reporting_full_disk
from app.datasets.errors import (
    LISTS,
    MAX_FRACTIONAL_LABELS,
    MEASUREMENT,
    TWO_READINGS,
    no_dataset,
    quote,
)
from app.datasets.manifest import (
    MANIFEST,
    ColumnFiles,
    Manifest,
    PartEntry,
    StoredColumn,
    part_prefix,
    read_manifest,
)
from app.datasets.pieces import Piece, Pieces
from estimators.arrays import Array, Bools, Coded, Ints, encode
from estimators.errors import DataError, suggest

Key = tuple[str, ...]


class Dataset:
    """An immutable directory of columns, or some of its rows. Opening it reads only the manifest.

    The readers of columns raise `DataError` for the first unfit cell, and a 404 `ServiceError` if
    the dataset has been deleted since it was opened. Arrays already read stay valid.
    """

    def __init__(self, path: Path, min_free_bytes: int = 0, id: str | None = None) -> None:
        self.path, self.id = Path(path), id
        self.known_as: list[str] = []  # The names that led to it, when it was opened for use.
        self.manifest = read_manifest(self.path / MANIFEST)
        self.n_rows = self.manifest.n_rows
        self.names = [column.name for column in self.manifest.columns]
        self.parts = self.manifest.parts or [PartEntry(n_rows=self.n_rows)]
        self.part_starts = np.cumsum([0, *(part.n_rows for part in self.parts)])
        # The stored rows that this one shows, in rising order; None for all.
        self.rows: Ints | None = None
        self._key: Key | None = ()
        self._derived = Derived(self.path, min_free_bytes)
        self._manifests = {} if self.manifest.parts else {0: self.manifest}

    def select(self, rows: Ints, key: Key | None = None) -> "Dataset":
        """These of its rows, which rise. What is derived from them is kept only under a `key`."""
        view = copy(self)
        view.rows, view.n_rows = rows if self.rows is None else self.rows[rows], len(rows)
        view._key = None if key is None or self._key is None else (*self._key, *key, "")
        return view

    def find(self, name: str) -> str | None:
        """The file's own name for a column, ignoring case and outer spaces. Where none has a
        field's name, it may have the name that another tool gives that field.
        """
        index = self._index(name)
        return None if index is None else self.names[index]

    def describe(self, column: str) -> StoredColumn:
        return self.manifest.columns[self._existing(column)]

    def numbers(self, column: str, in_place: bool = False) -> Array:
        """Floats or integers in their stored width, with two axes for a matrix. Never NaN."""
        return _numbers(cells := self.cells(column), cells.array(in_place=in_place))

    def labels(self, column: str, in_place: bool = False) -> Array | Coded:
        """Ids, states or actions: integers where every cell is one, else coded text."""
        cells, first_rows = self.cells(column), self.edges[:-1][np.diff(self.edges) > 0]
        as_is = bool(self.as_is(first_rows).any())
        if as_is and self.describe(column).n_rows == self.manifest.n_rows:
            self._check_labels(column)
        stored = [piece.stored for piece in cells.pieces]
        spelled = any(x.has_text and x.type != "boolean" and x.width != 1 for x in stored)
        if spelled or cells.mixes_floats:
            from app.datasets.labels import text_labels

            found = self._kept(
                "labels", cells, lambda: text_labels(cells.name, cells.text(), as_is)
            )
        elif (values := _single(cells, in_place)).dtype.kind == "f":
            found = self._kept("labels", cells, partial(_float_labels, cells.name, values, as_is))
        else:
            return values.view(np.int64) if values.dtype.kind == "M" else _numbers(cells, values)
        return Coded(**found) if "codes" in found else found["values"]

    def features(self, column: str) -> Array:
        """As `numbers`, but a gap is NaN, and a cell of text may name a category."""
        cells = self.cells(column)
        if not cells.has_words:
            return _numbers(cells, cells.array(Piece.with_gaps))
        try:
            return self.numbers(column)
        except DataError as error:
            from app.datasets.labels import text_features

            return self._kept("features", cells, partial(text_features, cells, error))["values"]

    def flags(self, column: str) -> Bools:
        """A column of true and false, or of 1 and 0, with two axes for a matrix."""
        if (cells := self.cells(column)).has_words:
            from app.datasets.text import text_flags

            read = lambda: {"values": text_flags(cells.name, cells.text())}  # noqa: E731
            return self._kept("flags", cells, read)["values"]
        if (values := cells.array()).dtype == bool:
            return values
        flags: Bools = _numbers(cells, values) == 1
        _require(cells.name, values, flags | (values == 0), "is not true, false, 1 or 0")
        return flags

    def positions(self, column: str) -> Array:
        """What orders the steps of an episode: numbers, or timestamps as datetime64."""
        first, *others = self.readings(column)
        if others:
            cells, row = self.cells(column), int((first != others[0]).argmax())
            raise DataError(cells.name, f"{quote(cells.text()[row].as_py())} {TWO_READINGS}", row)
        return first

    def readings(self, column: str) -> list[Array]:
        """As `positions`, but two arrays where a date's day and month could be swapped."""
        cells = self.cells(column)
        try:
            return [_single(cells)]
        except DataError as error:
            if not cells.has_words or error.row != 0:
                raise
        from app.datasets.times import text_times

        def read() -> dict[str, Array]:
            return {str(at): each for at, each in enumerate(text_times(cells.name, cells.text()))}

        return list(self._kept("times", cells, read).values())

    def gaps(self, column: str) -> Bools:
        """Which rows have no value."""
        return self.cells(column).array(Piece.gaps)

    def cells(self, column: str) -> Pieces:
        index = self._existing(column)
        if totals := self.manifest.totals:
            raise DataError(self.names[index], totals.message, totals.row)
        return Pieces(self.names[index], list(self._pieces(index)))

    @property
    def edges(self) -> Ints:
        """Where each part starts among these rows, and where the last one ends."""
        return self.part_starts if self.rows is None else self.rows.searchsorted(self.part_starts)

    def as_is(self, rows: Any) -> Bools:
        """Which of these rows were uploaded with `as_is`."""
        if not self.manifest.as_is:
            return np.zeros(np.shape(rows), bool)
        parts = np.array([self._manifest_of(at).as_is for at in range(len(self.parts))])
        return np.asarray(parts[self.edges[:-1].searchsorted(rows, "right") - 1])

    def checked(self) -> tuple["Dataset", Ints]:
        """Without the parts that were uploaded with `as_is`; and the rows that are left."""
        rows = np.flatnonzero(~np.repeat(self.as_is(self.edges[:-1]), np.diff(self.edges)))
        return self.select(rows, ("checked",)), rows

    def stored_row(self, row: int) -> int:
        return row if self.rows is None or row >= len(self.rows) else int(self.rows[row])

    def place(self, row: int) -> str:
        """How a person finds one of these rows, given from 0, in the file that was uploaded."""
        row = self.stored_row(row)
        part = int(self.part_starts[:-1].searchsorted(row, "right")) - 1
        row -= int(self.part_starts[part])
        match self._manifest_of(part).source_format:
            case "npz" | "hdf5":
                place = f"index {row}"
            case "json" | "jsonl":
                place = f"record {row + 1}"
            case _:
                place = f"row {row + 1} of the data"
        if file := self.parts[part].file:
            return f"{place} in {quote(file, 200)}"
        return f"{place} in part {part + 1}" if self.manifest.parts else place

    def derived(self, key: Key, build: Callable[[], dict[str, Array]]) -> dict[str, Array]:
        """What `build` returns, kept on disk under `key` for later requests. Treat as read-only."""
        return build() if self._key is None else self._derived.get((*self._key, *key), build)

    def files(self) -> list[str]:
        """The names of all that is stored, but for what is derived."""
        names = [path.name for path in self.path.iterdir() if path.suffix in (".npy", ".json")]
        if not (self.path / MANIFEST).exists():  # A deletion may have cut the list short.
            raise FileNotFoundError(self.path)
        return names

    def link_to(self, path: Path) -> "Dataset":
        """The same dataset in a new directory, which outlives the deletion of this one."""
        with reporting_full_disk():
            path.mkdir(parents=True, exist_ok=True)
            try:
                for name in self.files():
                    link(self.path / name, path / name)
            except FileNotFoundError:
                shutil.rmtree(path, ignore_errors=True)
                raise no_dataset() from None
        self._derived.link_to(path)
        return Dataset(path, self._derived.min_free_bytes, self.id)

    def _check_labels(self, column: str) -> None:
        view, rows = self.checked()
        try:
            if len(rows):
                view.labels(column)
        except DataError as error:
            row = None if error.row is None else int(rows[error.row])
            raise DataError(error.field, error.message, row) from None

    def _manifest_of(self, part: int) -> Manifest:
        if part not in self._manifests:
            self._manifests[part] = read_manifest(self.path / (part_prefix(part) + MANIFEST))
        return self._manifests[part]

    def _pieces(self, index: int) -> Iterator[Piece]:
        bounds = self.edges
        for at in np.flatnonzero(np.diff(bounds)).tolist():
            part, manifest = self.parts[at], self._manifest_of(at)
            place = part.places[index] if part.places else index
            stored, rows = manifest.columns[place], None
            if self.rows is not None and stored.n_rows == part.n_rows:
                if bounds[at + 1] - bounds[at] < part.n_rows:
                    rows = self.rows[bounds[at] : bounds[at + 1]] - self.part_starts[at]
            elif self.rows is not None and stored.n_rows > 1:
                problem = "does not have one value a row, so rows cannot be chosen from it"
                raise DataError(stored.name, problem)
            files = ColumnFiles(self.path, place, part_prefix(at) if self.manifest.parts else "")
            yield Piece(stored, files, manifest.decimal, rows)

    @cached_property
    def _by_folded_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            indices.setdefault(fold(name), []).append(index)
        return indices

    def _index(self, name: str) -> int | None:
        alike = self._by_folded_name.get(fold(name), []) or self._other_named(name)
        found = [index for index in alike if self.names[index] == name] or alike
        if len(found) > 1:
            both = " and ".join(quote(self.names[index]) for index in found[:2])
            raise DataError(name, f"matches more than one column: {both}. Rename one of them")
        return found[0] if found else None

    def _other_named(self, field: str) -> list[int]:
        named, columns = self._by_folded_name, self.manifest.columns
        found = (index for alias in ALIASES.get(field, ()) for index in named.get(alias, ()))
        return [index for index in found if stands_for(field, columns[index], named)][:1]

    def _existing(self, name: str) -> int:
        if (index := self._index(name)) is None:
            raise DataError(name, f"the dataset has no such column{suggest(name, self.names)}")
        return index

    def _kept(self, what: str, cells: Pieces, read: Callable[[], Any]) -> dict[str, Array]:
        return self.derived((what, cells.name), read)


def fold(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip()).casefold()


def _numbers(cells: Pieces, values: Array) -> Array:
    if values.dtype.kind == "M":
        raise DataError(cells.name, "holds timestamps, where numbers are needed")
    return values.view(np.int8) if values.dtype == bool else values


def _single(cells: Pieces, in_place: bool = False) -> Array:
    if (values := cells.array(in_place=in_place)).shape[1:] not in ((), (1,)):
        raise DataError(cells.name, LISTS)
    return values if values.ndim == 1 else values.reshape(-1)


def _require(name: str, values: Array, fit: Bools, complaint: str) -> None:
    if not fit.all():
        cell = np.unravel_index(fit.argmin(), fit.shape)
        raise DataError(name, f"{values[cell]} {complaint}", int(cell[0]))


def _float_labels(name: str, values: Array, as_is: bool) -> dict[str, Array]:
    """Ids, as pandas stores a column that once had a gap; or doses, spelled as in a CSV file."""
    exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
    lost = "is too long for a float, and may have lost digits. Save the ids as integers or text"
    _require(name, values, exact, lost)
    whole = values == np.floor(values)
    if whole.all():
        return {"values": values.astype(np.int64)}
    numbers = encode(values + 0)  # Which makes -0.0 plain.
    if len(numbers.labels) > MAX_FRACTIONAL_LABELS and not as_is:
        _require(name, values, whole, MEASUREMENT)
    spelled = encode(numbers.labels.astype(str))
    return {"codes": spelled.codes[numbers.codes], "labels": spelled.labels}
