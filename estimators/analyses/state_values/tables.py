"""Sums under their labels: how a table is saved, read back and joined with another."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from estimators.analyses.state_values.results import SavedTable
from estimators.arrays import Array, Coded, Ints, encode
from estimators.core.visits.sums import Sums
from estimators.core.visits.visits import Pairs, names
from estimators.data import checks
from estimators.errors import DataError

# Wider than any log can reach, yet narrow enough that nothing made from them leaves float64.
_BOUNDS = {
    "episodes": (1, 1e15),
    "visits": (1, 1e15),
    "log_scale": (-1e15, 1e15),
    "weight": (0, 1e15),
    "mean": (-1e110, 1e110),
    "dd": (0, 1e280),
    "db": (-1e150, 1e150),
    "dm": (-1e180, 1e180),
    "bb": (0, 1e30),
    "bm": (0, 1e45),
    "mm": (1e-31, 1e60),
    "units": (1, 1e15),
    "mass": (1e-16, 1e30),
}
# Format version 1 leaves out these sums, which in a plain table equal others.
_IMPLIED = {"units": "episodes", "mass": "visits"}
# A result this long still fits in a request, to come back as `previous`.
MAX_TABLE_ROWS = 500_000


def check_table_size(n_rows: int) -> None:
    if n_rows > MAX_TABLE_ROWS:
        problem = (
            f"would make a table of {n_rows:,} rows, which may have {MAX_TABLE_ROWS:,}. A state"
            " must recur to be learned from: merge similar states, and leave ids and times out of"
            " them"
        )
        raise DataError("state", problem, kind="too_large")


def altered(what: str) -> DataError:
    return DataError("previous", f"has {what}. Send an earlier result just as it came")


@dataclass(frozen=True, eq=False)
class Keys:
    """The labels of each row of a table: of V if there is no `action`, else of Q."""

    state: Coded
    action: Coded | None = None

    def __len__(self) -> int:
        return len(self.state)

    def joined(self, earlier: "Keys") -> tuple["Keys", Ints]:
        """The rows of both, sorted, and the place among them of these rows and then the earlier."""
        states = _chained("state", self.state, earlier.state)
        if self.action is None or earlier.action is None:
            return Keys(Coded(np.arange(len(states.labels)), states.labels)), states.codes
        pairs = Pairs.of(states, _chained("action", self.action, earlier.action))
        return Keys(pairs.state, pairs.action), pairs.codes


def _chained(field: str, new: Coded, old: Coded) -> Coded:
    """Two columns of labels, end to end. A file whose labels are all digits is read as numbers,
    so 7 in one batch is "7" in another.
    """
    both: list[Array] = [new.labels, old.labels]
    numbered = [labels.dtype.kind == "i" for labels in both]
    if not all(numbered):
        both = [labels.astype(np.dtypes.StringDType()) for labels in both]
    joint = encode(np.concatenate(both))
    if numbered[0] != numbered[1] and len(joint.labels) == len(joint):
        raise DataError(
            field,
            f"has labels such as {str(new.label(0))[:80]!r}, but previous has such as"
            f" {str(old.label(0))[:80]!r}. Name them in the same way in every batch",
        )
    return joint[np.concatenate([new.codes, old.codes + len(new.labels)])]


@dataclass(frozen=True, eq=False)
class Table:
    keys: Keys
    sums: Sums

    def merged(self, earlier: "Table") -> "Table":
        keys, places = self.keys.joined(earlier.keys)
        return Table(keys, self.sums.merged(earlier.sums, places))

    @property
    def is_plain(self) -> bool:
        """Whether no cluster and no sample weight shows in its sums."""
        columns = self.sums.columns
        return all((columns[name] == columns[same]).all() for name, same in _IMPLIED.items())

    def saved(self, version: int) -> SavedTable:
        action = None if self.keys.action is None else names(self.keys.action)
        columns = self.sums.columns
        sums = {name: columns[name].astype(float).tolist() for name in _names(version)}
        behavior = None if np.isnan(self.sums.behavior).any() else self.sums.behavior.tolist()
        return SavedTable(names(self.keys.state), action, sums, behavior)

    @classmethod
    def restored(cls, saved: SavedTable, version: int, with_actions: bool) -> Self:
        labels = [saved.state] if saved.action is None else [saved.state, saved.action]
        if saved.sums.keys() != set(_names(version)) or len(labels) != 1 + with_actions:
            raise altered(f"a checkpoint with other columns than format version {version} has")
        behavior = np.array(saved.behavior or [np.nan] * len(saved.state))
        if len({*map(len, labels), *map(len, saved.sums.values()), len(behavior)}) > 1:
            raise altered("a checkpoint with columns of unequal length")
        try:
            keys = Keys(*(encode(checks.labels("previous", column)) for column in labels))
        except DataError:
            raise altered("a checkpoint with unfit labels") from None
        columns: dict[str, Array] = {name: np.array(column) for name, column in saved.sums.items()}
        columns = {name: columns[same] for name, same in _IMPLIED.items()} | columns
        for name, (low, high) in _BOUNDS.items():
            if not ((low <= columns[name]) & (columns[name] <= high)).all():
                raise altered(f"a checkpoint with an impossible value in {name}")
        if (np.abs(behavior) > _BOUNDS["mean"][1]).any():
            raise altered("a checkpoint with an impossible value in behavior")
        for name in ("episodes", "visits", "units"):
            columns[name] = columns[name].astype(np.int64)
        return cls(keys, Sums(**columns, behavior=behavior))


def _names(version: int) -> list[str]:
    return [name for name in _BOUNDS if version > 1 or name not in _IMPLIED]
