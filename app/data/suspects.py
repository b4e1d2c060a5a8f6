"""A stored column that the request leaves unused, though its rows seem to come in clusters."""

import re
from collections.abc import Iterator

from app.data.schemas import Data
from app.data.source import Source
from app.datasets.aliases import snake_case
from estimators import DataError, Log, seem_clustered
from estimators.arrays import Array, Coded

# The search reads whole columns, so a large dataset has only its likeliest searched.
_MOST_CELLS, _MOST_COLUMNS = 20_000_000, 30
# Alike returns cannot tell users from countries or items. Only the name can.
_UNIT = re.compile(
    "(^|_)(user|patient|subject|customer|client|account|session|site|cluster|visitor|member|person"
    "|player|student|participant|household|device|hospital|clinic|ward|school|store)"
    "(s|id|name|no)?(_|$)|^[a-z]?_?id$"
)


def names_unit(name: str) -> bool:
    return bool(_UNIT.search(snake_case(name)))


def suspected_clusters(source: Source, log: Log) -> Array | Coded | None:
    """A note names the first such column. It is returned if it holds units, and not mere groups."""
    for name in _candidates(source):
        try:
            assert source.dataset is not None
            column = source.dataset.labels(name, in_place=True)
            if not (kind := seem_clustered(log, column, names_unit(name))):
                continue
        except DataError:
            continue  # It has empty cells or changes within an episode, so it names no cluster.
        note = (
            f"Episodes that share a value of column {name[:80]!r} have alike returns. If they share"
            " a user, a site or a period that got one action, give that column as cluster_id; if"
            " not, set cluster_id to null."
        )
        source.notes.append(note)
        return column if kind == "units" else None
    return None


def _candidates(source: Source) -> Iterator[str]:
    if source.dataset is None:
        return
    used = {name for names in source.columns.values() for name in names}
    used |= source.found(Data.model_fields)
    names = [
        column.name
        for column in source.dataset.manifest.columns
        if column.name not in used and column.width is None and column.type in ("integer", "text")
    ]
    names.sort(key=lambda name: not names_unit(name))
    yield from names[: min(max(_MOST_CELLS // source.dataset.n_rows, 1), _MOST_COLUMNS)]
