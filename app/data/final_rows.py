"""Rows that hold only the state after an episode's last step: no action, chance or reward."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from app.data.markers import group_rows, stored_count
from app.data.source import Source
from app.datasets.dataset import Dataset
from estimators import DataError, Grouping
from estimators.arrays import Bools, Ints, encode
from estimators.fields import ENDINGS, LOGGERS

_OF_A_STEP = ("reward", "action", *LOGGERS)


def drop_final_rows(source: Source, named: dict[str, Any]) -> dict[str, Any]:
    """Leave them out if each ends an episode, and every episode has one or only the file does.

    Otherwise they may be steps whose record was lost, and their empty cells are refused.
    """
    whole = source.whole
    assert whole is not None
    try:
        if (final := _bare_rows(whole, named)) is None:
            return named
        source.dataset = whole.select(
            np.flatnonzero(~final), ("steps", *_columns(named, _OF_A_STEP))
        )
        if (mended := _mend(source, named, np.flatnonzero(final))) is not None:
            return mended
    except DataError:
        pass  # Reading the log as it lies gives the better message.
    source.dataset, source.moved_flags = whole, {}
    return named


def _columns(named: dict[str, Any], fields: Iterable[str]) -> list[str]:
    """The columns that these fields name. A stored flag counts though the request omits it."""
    values = [named.get(field, field if field in ENDINGS else None) for field in fields]
    listed = (value if isinstance(value, list) else [value] for value in values)
    return [name for names in listed for name in names[:1000] if isinstance(name, str)]


def _bare_rows(dataset: Dataset, named: dict[str, Any]) -> Bools | None:
    reward = named["reward"]
    if not isinstance(reward, str) or dataset.describe(reward).fault is None:
        return None
    columns = [name for name in _columns(named, _OF_A_STEP) if dataset.find(name)]
    markers = _columns(named, ("trajectory_id", "step", *ENDINGS))
    lengths = {dataset.describe(name).n_rows for name in [*columns, *markers] if dataset.find(name)}
    if len(columns) < 2 or lengths != {dataset.n_rows}:
        return None
    bare: Bools = np.logical_and.reduce([dataset.gaps(name) for name in columns])
    return bare if bare.any() and not bare.all() else None


def _mend(source: Source, named: dict[str, Any], final: Ints) -> dict[str, Any] | None:
    whole, steps = source.whole, source.dataset
    assert whole is not None
    assert steps is not None
    assert steps.rows is not None
    if (count := named.get("step_per_trajectory")) is not None:
        count = stored_count(source) if isinstance(count, str) else count
        if count > 1 and np.array_equal(final, np.arange(count - 1, whole.n_rows, count)):
            named = named | {"step_per_trajectory": count - 1}
    before = final - 1
    if isinstance(named.get("trajectory_id"), str):
        before = _last_steps(source, named, final)
    if before.min() < 0 or np.isin(before, final).any():
        return None
    for name in _columns(named, ENDINGS):
        if (column := whole.find(name)) is not None:
            source.moved_flags[column] = _moved_up(whole, column, final, before)
    rows = group_rows(source, named)
    ends = steps.rows[rows.last_rows()]
    without = np.setdiff1d(ends, before)
    everywhere = len(without) == 0 or without.tolist() == [whole.n_rows - 1]
    each_once = len(ends) - len(without) == len(final)
    return named if each_once and (everywhere or final.tolist() == [whole.n_rows - 1]) else None


def _last_steps(source: Source, named: dict[str, Any], final: Ints) -> Ints:
    """For each of these rows, the last step of its episode; −1 if that does not come before it."""
    whole, steps = source.whole, source.dataset
    assert whole is not None
    assert steps is not None
    assert steps.rows is not None
    rows: Grouping = group_rows(source, {k: v for k, v in named.items() if k not in ENDINGS})
    ids, ends = encode(whole.labels(named["trajectory_id"])), steps.rows[rows.last_rows()]
    last = np.full(len(ids.labels), -1)
    last[ids.codes[ends]] = ends
    before = last[ids.codes[final]]
    if not isinstance(step := named.get("step"), str):
        return np.where(before < final, before, -1)
    timed = np.flatnonzero(~whole.gaps(step))
    told, times = np.isin(final, timed), whole.select(timed).readings(step)[0]
    early = times[timed.searchsorted(final[told])] < times[timed.searchsorted(before[told])]
    return np.where(early.any(), -1, before)


def _moved_up(dataset: Dataset, column: str, final: Ints, before: Ints) -> Bools:
    """The flag that ends an episode may stand on its final state. It belongs to the last step."""
    known = np.ones(dataset.n_rows, bool)
    known[final] = ~dataset.gaps(column)[final]
    read = dataset.select(np.flatnonzero(known)).flags(column)
    flags = np.zeros((dataset.n_rows, *read.shape[1:]), bool)
    flags[known] = read
    flags[before] |= flags[final]
    return flags
