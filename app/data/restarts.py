"""Ids that are counted afresh in each file. With no `step`, they would join unrelated episodes."""

import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

import numpy as np

from app.data.clocks import counts_steps
from app.data.layout import Layout
from app.data.markers import only_at_ends, stored_grouping
from app.data.schemas import LoggedFields
from app.data.source import Source
from app.datasets.dataset import Dataset
from estimators import DataError
from estimators.arrays import Array, Coded, Ints
from estimators.fields import ENDINGS


def check_restarts(source: Source, data: LoggedFields, named: dict[str, Any]) -> None:
    """All the rows are searched, since `where` goes by the episodes that the ids form."""
    whole, given = source.whole, named.get("trajectory_id")
    assert whole is not None
    if not isinstance(given, str) or "step" in {*named, *data.model_fields_set}:
        return
    name = source.resolve("trajectory_id", [given])[0]

    def find() -> dict[str, Array]:
        rows: list[int] = []
        with suppress(DataError):  # Reading the log names the bad cell.
            rows = _restarts(whole, name)[:1]
            rows = [] if rows and _borne_out(whole, name) else rows
        return {"rows": np.array(rows, np.int64)}

    for row in whole.derived(("restarts", name), find)["rows"].tolist():
        source.dataset = whole
        problem = (
            "starts counting again here, so one id may stand for unrelated episodes. Give each"
            " episode an id of its own, or give step; if the earlier episodes do go on here, set"
            " step to null"
        )
        raise DataError("trajectory_id", problem, row)


def _restarts(dataset: Dataset, name: str) -> list[int]:
    """The first rows of blocks that count from the least id, with next to no gap, as an earlier
    block did. Episodes that go on are some of the earlier ones, and leave gaps.
    """
    labels = dataset.labels(name)
    ids = labels.codes if isinstance(labels, Coded) else labels
    if len(ids) != dataset.n_rows:
        return []
    edges = np.union1d(dataset.edges, _joins(ids))
    if len(edges) == 2 or (counts := _counts(labels)) is None:
        return []
    if not np.isin(np.flatnonzero(counts[1:] < counts[:-1]) + 1, edges).all():
        edges = np.unique(dataset.edges)  # The ids come and go, so their returns mark no joins.
    least, blocks = int(counts.min()), list(pairwise(edges.tolist()))
    blocks = [(start, stop) for start, stop in blocks if _may_count(counts[start:stop], least)]
    found, seen = [], np.zeros(0, ids.dtype)
    for start, stop in blocks if len(blocks) > 1 else []:
        if _is_a_count(counts[start:stop], least):
            own = np.unique(ids[start:stop])
            if 2 * np.isin(own, seen).sum() > min(len(own), len(seen)):
                found.append(start)
            seen = np.union1d(seen, own)
    return [row for row in found if not dataset.as_is(row)]


def _may_count(block: Array, least: int) -> bool:
    return int(block.min()) - least <= (int(block.max()) - least + 1) / 10


def _is_a_count(block: Array, least: int) -> bool:
    """Users who come and go in no order were not numbered as they came."""
    runs = block[np.append(True, block[1:] != block[:-1])]
    firsts = np.unique(runs, return_index=True)[1]
    in_turn = len(firsts) == len(runs) or 4 * (np.diff(firsts) < 0).sum() < len(firsts)
    return bool(in_turn and len(firsts) >= 0.9 * (int(block.max()) - least + 1))


def _joins(ids: Array) -> Ints:
    """Where files may have been joined into one: the first id comes back, after whole episodes."""
    firsts = np.flatnonzero(ids[1:] != ids[:-1]) + 1
    again = firsts[ids[firsts] == ids[0]]
    in_runs = 3 * len(firsts) <= 2 * len(ids) and 5 * len(again) <= len(firsts)
    return np.asarray(again[: 1000 * in_runs])


def _counts(labels: Array | Coded) -> Array | None:
    """Each id as a number: itself, or the digits that end it."""
    if not isinstance(labels, Coded):
        return labels
    counts = []
    for label in labels.labels.tolist():
        if not (digits := re.search(r"\d{1,18}$", label)):
            return None
        counts.append(int(digits[0]))
    return np.array(counts)[labels.codes]


def _borne_out(dataset: Dataset, name: str) -> bool:
    """A stored flag or count of steps shows that the episodes do go on."""
    rows = stored_grouping(Source(dataset), name, None)
    ends = []
    for field in filter(dataset.find, ENDINGS):
        with suppress(DataError):
            if (flags := dataset.flags(field)).shape == (dataset.n_rows,) and flags.any():
                ends.append(only_at_ends(flags, rows))
    layout = Layout.of(dataset, rows)
    columns = (
        x.name for x in dataset.manifest.columns if (x.width, x.n_rows) == (None, dataset.n_rows)
    )
    return all(ends) if ends else any(counts_steps(column, layout) for column in columns)
