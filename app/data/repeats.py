"""Rows that were exported twice. They would double a return, or the evidence for it.

Two rows of a log may well be alike by chance, so the sign is that many are, in the same order.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.data.source import Source
from app.datasets.dataset import Dataset, fold
from app.datasets.errors import AS_IS
from app.datasets.pieces import Piece
from estimators import DataError
from estimators.arrays import Array, Ints
from estimators.hashing import ODD, mixed, run_hashes
from estimators.runner import map_rows

# So many distinct rows do not recur in step by chance.
_FEWEST = 20
# Nor do two episodes of a simulator stay alike for so long.
_LONG_RUN = 500
# A longer log is sampled by its cells, so that both copies of a row are taken or neither is.
_MOST_ROWS = 100_000
_WINDOW = 2000
_MOST_COLUMNS = 50
_INDEXES = ("", "index", "unnamed: 0", "__index_level_0__")
# Plain rows are told by runs with so many changes of reward, among the log's last rows.
_CHANGES, _LAST_ROWS = 48, 1_000_000

Pair = tuple[int, int]


def check_repeats(source: Source, named: dict[str, Any]) -> None:
    """Inline rewards are not in the dataset, so its rows may be alike while the log's are not."""
    dataset, given = source.dataset, named.get("reward")
    assert dataset is not None
    if dataset.n_rows < 2 * _FEWEST or isinstance(given, np.ndarray):
        return
    views: list[tuple[Dataset, Ints | None]] = [(dataset, None)]
    if dataset.manifest.as_is:  # The repeats that were meant could hide others.
        view, rest = dataset.checked()
        views = [*views * bool(len(rest)), *[(view, rest)] * (len(rest) >= 2 * _FEWEST)]
    for view, rows in views:
        for search, how in _searches(source, view, named):
            if pair := search.kept():
                raise repeated(source, pair if rows is None else rows[pair].tolist(), how)


def _searches(
    source: Source, dataset: Dataset, named: dict[str, Any]
) -> Iterator[tuple["_Search", str]]:
    every, used = _columns(dataset), source.used(named)
    reward, ids, cluster = (
        next(iter(source.used({field: named.get(field)}) & {*every}), None)
        for field in ("reward", "trajectory_id", "cluster_id")
    )
    yield _Search(dataset, every, reward, True), "in every column, as many other rows do"
    # A second export may have been given row numbers or a file name of its own, or new ids.
    read, how = [name for name in every if name in used], "in every column that is read"
    if reward and read != every:
        yield _Search(dataset, read, reward, False), f"{how}, as the rows after it do"
    if reward and ids and ids != reward:
        but = f"but for {ids[:80]!r}, as whole episodes do"
        read = [name for name in read if name == reward or name not in (ids, cluster)]
        yield _Search(dataset, read, reward, False, ids), f"{how}, {but}"
        every = [name for name in every if name != ids]
        yield _Search(dataset, every, reward, True, ids), f"in every column, {but}"


def repeated(source: Source, pair: list[int], how: str) -> DataError:
    assert source.dataset is not None
    first_place, place = map(source.dataset.place, pair)
    problem = f"{place} repeats {first_place} {how}. Remove the repeated rows"
    return DataError("dataset_id", f"{problem}. {AS_IS}")


def row_hashes(dataset: Dataset, rows: Ints, columns: list[str] | None = None) -> Array:
    """Equal for rows that are equal. `rows` rise."""
    hashes, view = np.zeros(len(rows), np.uint64), dataset.select(rows)
    for name in columns or _columns(dataset):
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


def _cells(dataset: Dataset, name: str) -> Array:
    """Each row's cells as numbers. A column that cannot be read has none."""
    try:
        if (cells := dataset.cells(name)).has_words:
            values = cells.text().dictionary_encode().indices.to_numpy()
        else:
            values = cells.array(Piece.with_gaps, in_place=True)
    except DataError:
        return np.empty((dataset.n_rows, 0))
    return values  # type: ignore[no-any-return]


def _as_bits(cells: Array) -> Array:
    """As integers, (N, width)."""
    wide = cells.astype(np.float64 if cells.dtype.kind == "f" else np.int64, copy=False)
    return np.asarray(wide.view(np.uint64).reshape(len(cells), -1))


def _bits(dataset: Dataset, name: str) -> Array:
    return _as_bits(_cells(dataset, name))


def _mixed(hashes: Array, dataset: Dataset, name: str) -> Array:
    for bits in _bits(dataset, name).T:
        hashes = mixed(hashes, bits)
    return hashes


@dataclass
class _Search:
    """For rows that are equal in `columns`. Unless those are `whole_rows`, the same users may just
    have come again, so the rewards must vary and recur too. `ids` is the column of episodes' ids,
    if the copies may differ in it.
    """

    dataset: Dataset
    columns: list[str]
    reward: str | None
    whole_rows: bool
    ids: str | None = None

    def kept(self) -> list[int]:
        """A row and its copy, or nothing."""
        key = ("repeats", self.reward or "", self.ids or "", *self.columns * (not self.whole_rows))
        pair = self.dataset.derived(key, lambda: {"pair": np.array(self._find(), np.int64)})["pair"]
        return [int(row) for row in pair]

    def _find(self) -> Pair | tuple[()]:
        return next((x for x in self._pairs() if x and not self.dataset.as_is(x[1])), ())

    def _pairs(self) -> Iterator[Pair | None]:
        yield self._twins()
        if not (self.ids and self.whole_rows):
            yield from self._doubled_runs()
        if self.ids and not self.whole_rows:
            yield self._recurring_rewards()

    @cached_property
    def _narrow(self) -> list[str]:
        """The columns that are cheap to read whole."""
        widths = {name: self.dataset.describe(name).width or 1 for name in self.columns}
        return [name for name in self.columns if widths[name] <= 8][:_MOST_COLUMNS]

    def _twins(self) -> Pair | None:
        """Rows that come two or three times: nearly all the log's, or many at one distance."""
        rows = sample = self._sample()
        hashes = np.zeros(len(rows), np.uint64)
        for name in self.columns:
            if len(rows) < 2 * _FEWEST:
                return None
            hashes = _mixed(hashes, self.dataset.select(rows), name)
            if (np.diff(np.sort(hashes)) != 0).all():
                return None
            _, group, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
            rows, hashes = rows[sizes[group] > 1], hashes[sizes[group] > 1]
        rows = rows[order := np.argsort(hashes, kind="stable")]
        _, starts, sizes = np.unique(hashes[order], return_index=True, return_counts=True)
        first, second = (rows[starts[sizes <= 3] + copy] for copy in (0, 1))
        if len(first) < _FEWEST:
            return None
        if self.whole_rows and self._nearly_all(sample, rows[np.repeat(sizes <= 3, sizes)]):
            pair = int(first.min()), int(second[first.argmin()])
            return pair if self._of_other_episodes(first, second) else None
        if self.whole_rows and self.ids:  # The same users may have come again, with new ids.
            return None
        return self._in_step(first, second, varied=sizes[sizes > 3].sum() < 0.05 * len(sample))

    def _nearly_all(self, sample: Ints, twins: Ints) -> bool:
        """Where clicks are rare, most of a user's rows are alike. Those with a click are not."""
        is_twin = np.isin(sample, twins)
        if self.reward is None or is_twin.mean() < 0.9:
            return bool(is_twin.mean() >= 0.9)
        rewards = row_hashes(self.dataset, sample, [self.reward])
        values, counts = np.unique(rewards, return_counts=True)
        return len(values) > 1 and bool(is_twin[rewards != values[counts.argmax()]].mean() >= 0.9)

    def _of_other_episodes(self, first: Ints, second: Ints) -> bool:
        """Steps of one episode may be alike, and so may a few episodes."""
        if self.ids is None:
            return True
        ours, theirs = _bits(self.dataset, self.ids)[:, :1].reshape(-1)[[first, second]]
        return len(np.unique(ours[ours != theirs])) >= _FEWEST and np.mean(ours != theirs) >= 0.9

    def _recurring_rewards(self) -> Pair | None:
        """In a table of few states every row is common, while a long run of rewards is not."""
        assert self.reward is not None
        rows = np.arange(max(self.dataset.n_rows - _LAST_ROWS, 0), self.dataset.n_rows)
        rewards = row_hashes(self.dataset, rows, [self.reward])
        changes = np.flatnonzero(np.diff(rewards)) + 1
        runs = run_hashes(rewards, changes[:-_CHANGES], changes[_CHANGES:])
        if np.diff(np.sort(runs)).all():
            return None
        order = np.argsort(runs, kind="stable")
        starts, again = rows[changes[order]], np.diff(runs[order]) == 0
        return self._in_step(starts[:-1][again], starts[1:][again], varied=False)

    def _in_step(self, first: Ints, second: Ints, varied: bool) -> Pair | None:
        """`varied`: few rows are common. Not so where episodes branch from one path."""
        distances, counts = np.unique(second - first, return_counts=True)
        counts[distances < _FEWEST] = 0  # Alike neighbours are a sign of sorting.
        if counts.max() < _FEWEST:
            return None
        # Rows of like steps are a whole episode apart by chance, but not so every row between them.
        distance = int(distances[counts.argmax()])
        first = np.sort(first[second - first == distance])
        row = int(first[(len(first) - _FEWEST) // 2])
        length = min(int(first[(len(first) + _FEWEST) // 2 - 1]) - row + 1, distance)
        if not self._repeated_run(row, length, distance).size:
            return None
        start, stop = self._extent(row, distance)
        if self.whole_rows:
            found = varied or stop - start >= _LONG_RUN or self._is_appended(start, stop, distance)
        else:
            run = self._telling(start, min(stop - start, distance), distance)
            found = run and self._is_appended(start, stop, distance)
        return (start, start + distance) if found else None

    def _extent(self, row: int, distance: int) -> Pair:
        """The whole stretch around a row that comes again at this distance."""
        differs = np.zeros(self.dataset.n_rows - distance, bool)
        for bits in (_bits(self.dataset, name) for name in self._narrow):
            differs |= (bits[distance:] != bits[:-distance]).any(axis=1)
        before, after = np.append(differs[:row][::-1], True), np.append(differs[row:], True)
        return row - int(before.argmax()), row + int(after.argmax())

    def _is_appended(self, start: int, stop: int, distance: int) -> bool:
        """The copy follows straight on, or it begins or ends a file."""
        edges = self.dataset.edges
        at_edge = (start + distance <= edges) & (edges <= stop + distance)
        return stop - start >= distance or bool(at_edge.any())

    def _repeated_run(self, start: int, length: int, distance: int) -> Array:
        """The hashes of the run's first rows, if they come again at that distance. Else none."""
        window = start + np.arange(min(length, _WINDOW))
        rows = np.append(window, window + distance)
        for columns in (self.columns[:1], self.columns):  # One column mostly settles it.
            first, second = np.split(row_hashes(self.dataset, rows, columns), 2)
            if not np.array_equal(first, second):
                return first[:0]
        return first

    def _telling(self, start: int, length: int, distance: int) -> bool:
        """Whether the run comes again, and is too varied for chance or for a short pattern."""
        run = self._repeated_run(start, length, distance)
        if len(run) and self.ids and not self._many_episodes(start, length):
            return False
        if len(run) and self.reward and not self.whole_rows:
            run = row_hashes(self.dataset, start + np.arange(len(run)), [self.reward])
        periodic = run.tobytes().find(run[: len(run) // 2].tobytes(), 1) >= 0
        return bool(np.count_nonzero(np.diff(run)) >= _FEWEST and not periodic)

    def _many_episodes(self, start: int, length: int) -> bool:
        """A simulator's are often alike, but not three that all differ, or twenty in turn."""
        assert self.ids is not None
        rows = start + np.arange(min(length, _MOST_ROWS))
        firsts = np.flatnonzero(np.append(1, np.diff(row_hashes(self.dataset, rows, [self.ids]))))
        episodes = np.add.reduceat(row_hashes(self.dataset, rows, self._narrow), firsts)
        all_differ = len(np.unique(episodes)) == len(episodes) >= 3
        return all_differ or bool(np.count_nonzero(np.diff(episodes)) >= _FEWEST)

    def _sample(self) -> Ints:
        if (n_rows := self.dataset.n_rows) <= _MOST_ROWS:
            return np.arange(n_rows)
        rows = np.unique(np.random.default_rng(0).integers(n_rows, size=1000))
        glance = self.dataset.select(rows)
        counts = [len(np.unique(_bits(glance, name)[:, :1])) for name in self._narrow]
        if max(counts, default=0) < _FEWEST:
            return np.arange(0)
        cells = _cells(self.dataset, self._narrow[int(np.argmax(counts))])
        share = np.uint64(2**64 * _MOST_ROWS // n_rows)

        def chosen(rows: slice) -> Ints:
            # Less 1, so that the commonest cell of all, 0, is never chosen.
            hashes = _as_bits(cells[rows])[:, 0] * ODD - np.uint64(1)
            return np.flatnonzero(hashes < share) + int(rows.start)

        return np.concatenate(map_rows(chosen, n_rows))[: 10 * _MOST_ROWS]

    def _doubled_runs(self) -> Iterator[Pair]:
        """Where rows are too plain to be told apart: like halves of the log, or two like parts."""
        dataset = self.dataset
        runs = [(0, dataset.n_rows // 2)] * (dataset.n_rows % 2 == 0)
        lengths = np.diff(starts := np.unique(dataset.edges))
        alike = np.flatnonzero(np.diff(lengths) == 0)[-40:]
        runs += [(int(starts[at]), int(lengths[at])) for at in alike]
        return ((start, start + n) for start, n in runs if self._telling(start, n, n))
