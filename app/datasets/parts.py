"""Join datasets end to end. Their files are linked, so the cost does not grow with their rows."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from app.datasets.dataset import Dataset, fold
from app.datasets.disk import link
from app.datasets.errors import AS_IS, no_dataset, quote, too_large
from app.datasets.manifest import (
    MANIFEST,
    Fault,
    PartEntry,
    StoredColumn,
    part_prefix,
    write_manifest,
)
from app.datasets.pieces import Piece
from app.errors import ServiceError
from estimators.errors import DataError
from estimators.spelling import NUMBER

MAX_PARTS = 10_000
# What a column of text holds is judged from this many rows, spread evenly.
SAMPLE_ROWS = 2000


def join(datasets: Sequence[Dataset], files: Sequence[str | None], directory: Path) -> None:
    """Make `directory` a dataset of them all. `files` name those that came from a folder."""
    first, parts, n_rows = datasets[0], list[PartEntry](), 0
    columns = [column.model_copy(update={"n_rows": 0}) for column in first.manifest.columns]
    check_parts(sum(len(dataset.parts) for dataset in datasets))
    for dataset, file in zip(datasets, files, strict=True):
        which = quote(file, 200) if file else "The earlier data" if dataset is first else "The file"
        if totals := dataset.manifest.totals:
            raise _clash(f"{which}, {dataset.place(totals.row or 0)}: {totals.message}.")
        places = _places(first, dataset, which)
        for column, place in zip(columns, places, strict=True):
            if dataset is not first:
                _check_types(first, dataset, column, dataset.manifest.columns[place], which)
                _check_length(column, n_rows, dataset, dataset.manifest.columns[place], which)
            _extend(column, dataset.manifest.columns[place])
        _link_parts(dataset, directory, len(parts))
        parts += [_entry(part, places, file) for part in dataset.parts]
        n_rows += dataset.n_rows
    write_manifest(
        directory,
        source_format=first.manifest.source_format,
        n_rows=n_rows,
        columns=columns,
        as_is=any(dataset.manifest.as_is for dataset in datasets),
        parts=parts,
    )


def check_parts(n_parts: int) -> None:
    if n_parts > MAX_PARTS:
        raise too_large(f"A dataset may have {MAX_PARTS:,} parts. Merge small files into fewer.")


def _clash(detail: str) -> ServiceError:
    return ServiceError(422, "parts_differ", detail)


def _places(first: Dataset, other: Dataset, which: str) -> list[int]:
    """Where `other` has each column of `first`."""
    ours, theirs = (
        sorted((fold(name), name, at) for at, name in enumerate(each.names))
        for each in (first, other)
    )
    if [key[0] for key in ours] != [key[0] for key in theirs]:
        known, given = {key[0] for key in ours}, {key[0] for key in theirs}
        lacking = [f"lacks {quote(name)}" for key, name, _ in ours if key not in given]
        new = [f"adds {quote(name)}" for key, name, _ in theirs if key not in known]
        problem = ", ".join([*lacking[:5], *new[:5]]) or "has a name more or less often"
        raise _clash(f"{which} must have the columns of the earlier data, but {problem}.")
    return [place for _, place in sorted((a[2], b[2]) for a, b in zip(ours, theirs, strict=True))]


def _check_types(
    first: Dataset, other: Dataset, ours: StoredColumn, theirs: StoredColumn, which: str
) -> None:
    if (ours.type, ours.width) == (theirs.type, theirs.width) and ours.type != "text":
        return
    before, now = _holds(first, ours), _holds(other, theirs)
    # Words may join whole numbers as new labels, but never join measurements.
    slip = (before, now, ours.type) == ("numbers", "numbers and words", "float")
    if not slip and (before == now or {before, now} & {None, "numbers and words"}):
        return
    doubtful = slip or {before, now} == {"numbers", "words"}
    if not (doubtful and other.manifest.as_is):
        raise _clash(
            f"{which} has {now} in column {quote(theirs.name)}, where the earlier data has "
            f"{before}. Give it the same type.{f' {AS_IS}.' * doubtful}"
        )


def _check_length(
    ours: StoredColumn, n_rows: int, other: Dataset, theirs: StoredColumn, which: str
) -> None:
    """A final state that only some parts have would shift the states of those after it."""
    if (ours.n_rows > n_rows) != (theirs.n_rows > other.n_rows):
        raise _clash(
            f"{which} has {theirs.n_rows:,} values of {quote(theirs.name)} in {other.n_rows:,} "
            f"rows, and the earlier data {ours.n_rows:,} in {n_rows:,}. Keep final states in all "
            "or none."
        )


def _holds(dataset: Dataset, column: StoredColumn) -> str | None:
    """None where the column shows no type: it is empty, or of no use in any case."""
    kind = "timestamps" if column.type == "timestamp" else "numbers"
    kind = kind if column.width is None else f"lists of {column.width} {kind}"
    if column.fault is None:
        return kind
    rows = np.unique(np.linspace(0, dataset.n_rows - 1, SAMPLE_ROWS).astype(np.int64))
    try:
        cells = dataset.select(rows).cells(column.name)
        filled = ~cells.array(Piece.gaps)
        if not (filled.any() and cells.has_words):
            return kind if filled.any() else None
        from app.datasets.text import list_width, matches

        text = cells.text().filter(filled)
    except DataError:
        return None
    if width := list_width(text):
        return f"lists of {width} numbers"
    numbers = matches(text, rf"{NUMBER}|^-?\d+,\d+$|(?i)^(true|false)$")
    return "numbers" if numbers.all() else "numbers and words" if numbers.any() else "words"


def _extend(column: StoredColumn, more: StoredColumn) -> None:
    """Describe the column as one upload of both would."""
    ranks = ["boolean", "integer", "float", "timestamp", "text", "other"]
    column.type = max(column.type, more.type, key=ranks.index)
    column.width = column.width or more.width
    if more.fault and not column.fault:
        row = None if more.fault.row is None else column.n_rows + more.fault.row
        column.fault = Fault(row=row, message=more.fault.message)
    column.n_rows += more.n_rows


def _entry(part: PartEntry, places: list[int], file: str | None) -> PartEntry:
    inner = [part.places[place] for place in places] if part.places else places
    moved = inner != list(range(len(inner)))
    return PartEntry(n_rows=part.n_rows, file=part.file or file, places=inner if moved else None)


def _link_parts(dataset: Dataset, directory: Path, first_index: int) -> None:
    try:
        for name in dataset.files():
            index, own = "0", name
            if dataset.manifest.parts:
                if name == MANIFEST:
                    continue
                index, _, own = name.removeprefix("part-").partition(".")
            target = part_prefix(first_index + int(index)) + own
            link(dataset.path / name, directory / target)
    except FileNotFoundError:
        raise no_dataset() from None
