"""A dataset's cells as text, for a person to look at."""

from contextlib import suppress
from copy import copy

import numpy as np

from app.datasets.dataset import Dataset
from estimators import DataError
from estimators.arrays import Ints

_MOST_NUMBERS = 6


def some_rows(dataset: Dataset, offset: int, limit: int) -> Dataset:
    return _view(
        dataset, np.arange(min(offset, dataset.n_rows), min(offset + limit, dataset.n_rows))
    )


def sample_of(dataset: Dataset, size: int) -> Dataset:
    """Rows from all over, since a file may be sorted by what is looked at."""
    drawn = np.random.default_rng(0).choice(dataset.n_rows, min(size, dataset.n_rows), False)
    return _view(dataset, np.sort(drawn))


def _view(dataset: Dataset, rows: Ints) -> Dataset:
    """A row of totals bars an analysis, but must be seen to be mended."""
    shown = copy(dataset)
    shown.manifest = dataset.manifest.model_copy(update={"totals": None})
    return shown.select(rows)


def cells_of(rows: Dataset, column: str) -> list[str] | None:
    """As the file spells them. None where the column has no cell for each row that can be shown."""
    with suppress(DataError):
        if rows.n_rows == 0:
            return []
        pieces = rows.cells(column)
        if rows.describe(column).width is None or pieces.has_text:
            cells: list[str] = pieces.text().to_pylist()
        else:
            cells = [_listed(row) for piece in pieces.pieces for row in piece.with_gaps()]
        return cells if len(cells) == rows.n_rows else None
    return None


def _listed(row: np.ndarray) -> str:
    numbers = [f"{number:.6g}" for number in row.ravel()[:_MOST_NUMBERS].tolist()]
    return f"[{', '.join(numbers + ['…'] * (row.size > _MOST_NUMBERS))}]"
