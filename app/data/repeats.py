"""Rows that were exported twice. They would double a return, or the evidence for it.

Two rows of a log may well be alike by chance, so the sign is that many are, in the same order.
"""

from collections.abc import Iterator

import numpy as np

from app.data.source import Source
from app.datasets.dataset import Dataset, fold
from app.datasets.errors import AS_IS
from app.datasets.pieces import Piece
from estimators import DataError
from estimators.arrays import Array, Ints
from estimators.runner import map_rows

# So many distinct rows do not recur in step by chance.
_FEWEST = 20
# A longer log is sampled by its cells, so that both copies of a row are taken or neither is.
_MOST_ROWS = 100_000
_WINDOW = 2000
_MOST_COLUMNS = 50
_INDEXES = ("", "index", "unnamed: 0", "__index_level_0__")
_ODD = np.uint64(0x9E3779B97F4A7C15)


def check_repeats(source: Source, reward: object) -> None:
    """Inline rewards are not in the dataset, so its rows may be alike while the log's are not."""
    dataset = source.dataset
    assert dataset is not None
    if dataset.manifest.as_is or dataset.n_rows < 2 * _FEWEST or isinstance(reward, np.ndarray):
        return
    pair = dataset.derived(("repeats",), lambda: {"pair": _find(dataset)})["pair"]
    if len(pair):
        raise repeated(source, pair.tolist(), "as many other rows do")


def repeated(source: Source, pair: list[int], why: str) -> DataError:
    assert source.dataset is not None
    first_place, place = map(source.dataset.place, pair)
    problem = f"{place} repeats {first_place} in every column, {why}. Remove the repeated rows"
    return DataError("dataset_id", f"{problem}. {AS_IS}")


def row_hashes(dataset: Dataset, rows: Ints) -> Array:
    """Equal for rows that are equal. `rows` rise."""
    hashes, view = np.zeros(len(rows), np.uint64), dataset.select(rows)
    for name in _columns(dataset):
        hashes = _mixed(hashes, view, name)
    return hashes


def _columns(dataset: Dataset) -> list[str]:
    """Fractions first, as they tell most rows apart. An index that pandas added tells nothing."""
    columns = [
        column
        for column in dataset.manifest.columns
        if column.n_rows == dataset.manifest.n_rows and fold(column.name) not in _INDEXES
    ]
    return [column.name for column in sorted(columns, key=lambda column: column.type != "float")]


def _bits(dataset: Dataset, name: str) -> Array:
    """Each row's cells as integers, (N, width). A column that cannot be read has none."""
    try:
        if (cells := dataset.cells(name)).has_words:
            values = cells.text().dictionary_encode().indices.to_numpy()
        else:
            values = cells.array(Piece.with_gaps)
    except DataError:
        return np.empty((dataset.n_rows, 0), np.uint64)
    values = values.astype(np.float64 if values.dtype.kind == "f" else np.int64, copy=False)
    return np.asarray(values.view(np.uint64).reshape(dataset.n_rows, -1))


def _mixed(hashes: Array, dataset: Dataset, name: str) -> Array:
    for bits in _bits(dataset, name).T:
        hashes = (hashes ^ bits ^ (bits >> np.uint64(32))) * _ODD
        hashes ^= hashes >> np.uint64(29)
    return hashes


def _find(dataset: Dataset) -> Ints:
    """A row and its copy, or nothing."""
    pair = _twins(dataset) or next(_doubled_runs(dataset), ())
    return np.array(pair, np.int64)


def _twins(dataset: Dataset) -> tuple[int, ...]:
    """Rows that come two or three times: nearly all the log's, or many at one distance."""
    sample = _sample(dataset)
    places, hashes = np.arange(len(sample)), np.zeros(len(sample), np.uint64)
    for name in _columns(dataset):
        if len(places) < 2 * _FEWEST:
            return ()
        hashes = _mixed(hashes, dataset.select(sample[places]), name)
        if (np.diff(np.sort(hashes)) != 0).all():
            return ()
        _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
        places, hashes = places[sizes[group] > 1], hashes[sizes[group] > 1]
    order = np.argsort(hashes, kind="stable")
    _, starts, sizes = np.unique(hashes[order], return_index=True, return_counts=True)
    first, second = (places[order[starts[sizes <= 3] + copy]] for copy in (0, 1))
    if len(first) < _FEWEST:
        return ()
    first, second = sample[first], sample[second]
    if sizes[sizes <= 3].sum() >= 0.9 * len(sample):
        return int(first.min()), int(second[first.argmin()])
    distances, counts = np.unique(second - first, return_counts=True)
    counts[distances < _FEWEST] = 0  # Alike neighbours are a sign of sorting.
    if counts.max() < _FEWEST:
        return ()
    # Rows of like steps are a whole episode apart by chance, but not so every row between them.
    distance = int(distances[counts.argmax()])
    first = np.sort(first[second - first == distance])
    start = int(first[(len(first) - _FEWEST) // 2])
    length = min(int(first[(len(first) + _FEWEST) // 2 - 1]) - start + 1, distance)
    return (start, start + distance) if _repeated_run(dataset, start, length, distance).size else ()


def _repeated_run(dataset: Dataset, start: int, length: int, distance: int) -> Array:
    """The hashes of the run's first rows, if they come again at that distance. Else none."""
    window = start + np.arange(min(length, _WINDOW))
    first, second = np.split(row_hashes(dataset, np.append(window, window + distance)), 2)
    return first if np.array_equal(first, second) else first[:0]


def _sample(dataset: Dataset) -> Ints:
    if (n_rows := dataset.n_rows) <= _MOST_ROWS:
        return np.arange(n_rows)
    glance = dataset.select(np.unique(np.random.default_rng(0).integers(n_rows, size=1000)))
    names = [x for x in _columns(dataset) if (dataset.describe(x).width or 1) <= 8][:_MOST_COLUMNS]
    counts = [len(np.unique(_bits(glance, name)[:, :1])) for name in names]
    if max(counts, default=0) < _FEWEST:
        return np.arange(0)
    bits = _bits(dataset, names[int(np.argmax(counts))])[:, :1].reshape(-1)
    share = np.uint64(2**64 * _MOST_ROWS // n_rows)
    # Less 1, so that the commonest cell of all, 0, is never chosen.
    chosen = map_rows(lambda rows: bits[rows] * _ODD - np.uint64(1) < share, len(bits))
    return np.flatnonzero(np.concatenate([np.zeros(0, bool), *chosen]))[: 10 * _MOST_ROWS]


def _doubled_runs(dataset: Dataset) -> Iterator[tuple[int, ...]]:
    """Where rows are too plain to be told apart: halves of the log, or of two parts, that are the
    same, and are no pattern that simply goes on.
    """
    runs = [(0, dataset.n_rows // 2)] * (dataset.n_rows % 2 == 0)
    if dataset.rows is None:
        starts, lengths = dataset.part_starts, np.diff(dataset.part_starts)
        runs += [(starts[at], lengths[at]) for at in np.flatnonzero(np.diff(lengths) == 0)[-40:]]
    for start, length in runs:
        run = _repeated_run(dataset, start, length, length)
        periodic = run.tobytes().find(run[: len(run) // 2].tobytes(), 1) >= 0
        if np.count_nonzero(np.diff(run)) >= _FEWEST and not periodic:
            yield int(start), int(start + length)
