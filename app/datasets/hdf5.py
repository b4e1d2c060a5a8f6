"""HDF5: flat arrays, as D4RL writes them, and the episodes of Minari and d3rlpy."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from app.datasets.arrays import unusable, write_array
from app.datasets.disk import CHUNK_BYTES, Budget
from app.datasets.errors import check_width, quote, unreadable
from app.datasets.manifest import MAX_NAME_LENGTH, ColumnFiles, StoredColumn
from estimators.arrays import Array


@dataclass(frozen=True)
class Run:
    """Rows of one array. It is opened when needed, as a file may have a million."""

    path: str
    start: int
    stop: int
    row_shape: tuple[int, ...]
    dtype: np.dtype[Any]


Columns = dict[str, list[Run] | Array]


def read_hdf5(path: Path, budget: Budget) -> list[StoredColumn]:
    with h5py.File(path, "r", locking=False) as file:
        arrays = _arrays(file)
        if "episode_0/rewards" in arrays:
            columns = _minari(arrays)
        elif "num_episodes" in arrays and "rewards_0" in arrays:
            columns = _d3rlpy(file, arrays)
        else:  # D4RL keeps the weights of its logging policy under `metadata`.
            columns = {at: [run] for at, run in arrays.items() if not at.startswith("metadata/")}
        check_width(len(columns))
        return [
            _write(file, name.replace("/", ".")[:MAX_NAME_LENGTH], source, index, budget)
            for index, (name, source) in enumerate(columns.items())
        ]


def _arrays(file: h5py.File) -> dict[str, Run]:
    """Every array by its path. None is opened until it is sure that no link leaves the file."""
    links: dict[str, object] = {}
    file.visititems_links(links.__setitem__)
    for path, link in links.items():
        if not isinstance(link, h5py.HardLink | h5py.SoftLink):
            raise _outside(path)
    arrays = {}
    for path in links:
        if isinstance(array := file.get(path), h5py.Dataset) and array.shape is not None:
            if array.external or array.is_virtual:
                raise _outside(path)
            n_rows, *row_shape = array.shape or (1,)
            arrays[path] = Run(path, 0, n_rows, tuple(row_shape), array.dtype)
    return arrays


def _outside(path: str) -> Exception:
    return unreadable(f"{quote(path)} links to another file. Copy its data into this one.")


def _minari(arrays: dict[str, Run]) -> Columns:
    """An episode of T steps has T + 1 observations, the last after its end, and T + 1 infos, the
    first from its reset.
    """
    episodes = _by_episode(arrays, r"episode_(?P<episode>\d+)/(?P<key>.+)")
    for episode in episodes.values():
        n = episode["rewards"].stop
        for key, run in episode.items():
            if run.stop == n + 1:
                episode[key] = (
                    replace(run, start=1) if key.startswith("infos/") else replace(run, stop=n)
                )
    return _end_to_end(episodes)


def _d3rlpy(file: h5py.File, arrays: dict[str, Run]) -> Columns:
    """`rewards_7` is of episode 7, and `observations_7_1` the second part of its observations."""
    episodes = _by_episode(arrays, r"(?P<key>\D+)_(?P<episode>\d+)(?P<rest>_\d+)?")
    ended = np.array([file[each.pop("terminated").path][()] for each in episodes.values()], bool)
    columns = _end_to_end(episodes)
    last = np.cumsum([episode["rewards"].stop for episode in episodes.values()]) - 1
    for name, flags in (("terminated", ended), ("truncated", ~ended)):
        columns[name] = column = np.zeros(last[-1] + 1, bool)
        column[last] = flags
    return columns


def _by_episode(arrays: dict[str, Run], pattern: str) -> dict[int, dict[str, Run]]:
    episodes: dict[int, dict[str, Run]] = {}
    for path, run in arrays.items():
        if found := re.fullmatch(pattern, path):
            key = found["key"] + (found.groupdict().get("rest") or "")
            episodes.setdefault(int(found["episode"]), {})[key] = run
    return dict(sorted(episodes.items()))


def _end_to_end(episodes: dict[int, dict[str, Run]]) -> Columns:
    """Lengths mark the episodes, and not ids, which would start again in an appended file."""
    lengths = np.array([episode["rewards"].stop for episode in episodes.values()])
    columns: Columns = {"trajectory_length": lengths}
    for key in dict.fromkeys(key for episode in episodes.values() for key in episode):
        runs = [episode[key] for episode in episodes.values() if key in episode]
        columns[key] = runs if np.array_equal([r.stop - r.start for r in runs], lengths) else []
    return columns


def _write(
    file: h5py.File, name: str, source: list[Run] | Array, index: int, budget: Budget
) -> StoredColumn:
    files = ColumnFiles(budget.directory, index)
    if isinstance(source, np.ndarray):
        return write_array(name, source.shape, source.dtype, iter([source]), files, budget)
    if len({(run.row_shape, run.dtype.kind in "iufb") for run in source}) != 1:
        return unusable(name, 0, "does not have one row of one shape for each step")
    shape = (sum(run.stop - run.start for run in source), *source[0].row_shape)
    if source[0].dtype.hasobject and not h5py.check_string_dtype(source[0].dtype):
        return unusable(name, shape[0], "has rows of unequal length")
    dtype = np.result_type(*{run.dtype for run in source})
    return write_array(name, shape, dtype, _pieces(file, source, dtype), files, budget)


def _pieces(file: h5py.File, runs: list[Run], dtype: np.dtype[Any]) -> Iterator[Array]:
    step = CHUNK_BYTES // (math.prod(runs[0].row_shape) * max(dtype.itemsize, 8)) + 1
    for run in runs:
        array = file[run.path]
        for start in range(run.start, run.stop, step):
            yield np.ravel(array[slice(start, min(start + step, run.stop)) if array.shape else ()])
