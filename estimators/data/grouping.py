"""From the four ways of marking episodes to one order of the rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from estimators.arrays import Array, Bools, Coded, Ints, encode, take
from estimators.data import checks
from estimators.errors import DataError
from estimators.fields import MARKERS
from estimators.runner import map_chunks


@dataclass(frozen=True)
class Grouping:
    """Episode lengths; the rows in episode order, unless they already are; the episodes' ids."""

    lengths: Ints
    order: Ints | None = None
    ids: Array | None = None

    @staticmethod
    def of(given: Mapping[str, Any], n_rows: int, flags: Mapping[str, Bools]) -> "Grouping":
        """By the marker among a log's fields, or else by the flags that end an episode."""
        if "step_per_trajectory" in given:
            return by_count(given["step_per_trajectory"], n_rows)
        if "trajectory_length" in given:
            return by_length(given["trajectory_length"], n_rows)
        if "trajectory_id" not in given:
            return by_flags(flags)
        rows = given["trajectory_id"]
        if not isinstance(rows, Grouping):
            rows = by_id(rows, given.get("step"))
        checks.same_length("trajectory_id", range(rows.lengths.sum()), n_rows, "reward")
        return rows

    def first_rows(self) -> Ints:
        """The caller's row at which each episode starts."""
        starts: Ints = np.cumsum(self.lengths) - self.lengths
        return starts if self.order is None else self.order[starts]

    def last_rows(self) -> Ints:
        """The caller's row at which each episode ends."""
        ends: Ints = np.cumsum(self.lengths) - 1
        return ends if self.order is None else self.order[ends]

    def sorted(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Columns of the caller's rows, in episode order."""
        if (order := self.order) is None:
            return columns
        ordered = map_chunks(lambda column: take(column, order), list(columns.values()))
        return dict(zip(columns, ordered, strict=True))

    def by_episode(self, field: str, values: Array, constant: str | None = None) -> Array:
        """One value an episode, from a column or from a list in order of first appearance.

        A column is read at each first step. With `constant`, it must not change within an episode,
        and that is the complaint if it does.
        """
        n, n_rows = len(self.lengths), int(self.lengths.sum())
        if len(values) == n == n_rows and self.order is None:
            return values
        starts = np.cumsum(self.lengths) - self.lengths
        if len(values) == n_rows:
            column = values if self.order is None else values[self.order]
            if constant and n < n_rows:
                self._check_constant(field, column, starts, constant)
            return np.asarray(column[starts])
        if len(values) != n:
            problem = f"has {len(values)} values, but there are {n} episodes in {n_rows} rows"
            raise DataError(field, problem)
        if self.order is None:
            return values
        return values[np.argsort(np.argsort(np.minimum.reduceat(self.order, starts)))]

    def _check_constant(self, field: str, column: Array, starts: Ints, problem: str) -> None:
        changes = np.append(False, column[1:] != column[:-1])
        changes[starts] = False
        if changes.any():
            row = int(changes.argmax())
            episode = int(starts.searchsorted(row)) - 1
            name = episode if self.ids is None else repr(str(self.ids[episode])[:80])
            given = row if self.order is None else int(self.order[row])
            raise DataError(field, f"episode {name} {problem}", given)


def by_count(step_per_trajectory: int, n_rows: int) -> Grouping:
    if step_per_trajectory < 1 or n_rows % step_per_trajectory:
        raise DataError(
            "step_per_trajectory",
            f"{n_rows} rows do not divide into episodes of {step_per_trajectory} steps. For"
            " episodes of unequal length, give trajectory_length, trajectory_id or done",
        )
    # One number stands for all, since a bandit log has as many episodes as rows.
    return Grouping(np.broadcast_to(np.int64(step_per_trajectory), n_rows // step_per_trajectory))


def by_length(values: object, n_rows: int) -> Grouping:
    field = "trajectory_length"
    lengths = checks.whole_numbers(field, values)
    bad = (lengths < 1) | (lengths > n_rows)
    checks.refuse(field, lengths, bad, f"is not a length between 1 and the {n_rows} rows")
    if len(lengths) == n_rows < lengths.sum():
        return _by_repeated_length(lengths)
    if lengths.sum() != n_rows:
        raise DataError(
            field, f"sums to {lengths.sum()}, but there are {n_rows} rows: give one an episode"
        )
    return Grouping(lengths)


def _by_repeated_length(column: Ints) -> Grouping:
    """A table's column, in which each row holds the length of its episode."""
    firsts = np.flatnonzero(np.diff(column, prepend=0))
    counts, rest = np.divmod(np.diff(firsts, append=len(column)), column[firsts])
    if rest.any():
        row = int(firsts[np.flatnonzero(rest)[0]])
        problem = f"is {column[row]} in a run of rows that does not divide into such episodes"
        raise DataError("trajectory_length", problem, row)
    return Grouping(np.repeat(column[firsts], counts))


def by_flags(flags: Mapping[str, Bools]) -> Grouping:
    """Episodes that end where any of the flags is true. The log may stop inside its last one."""
    done = np.any(list(flags.values()), axis=0)
    lengths = np.diff(np.flatnonzero(done[:-1]), prepend=-1, append=len(done) - 1)
    if done[-1]:
        return Grouping(lengths)
    if lengths[-1] > lengths[:-1].max(initial=0):
        doubt = (
            "the last episode has no end, and is the longest. Drop its rows, or mark the end; if a"
            " time limit cuts episodes, give the truncated column as well"
        )
    elif done[0] and (lengths[:-1] == 1).sum() == 1:
        doubt = (
            "true in the first, as if it marked where episodes start, or the rows ran backwards."
            " It must be true where one ends"
        )
    else:
        return Grouping(lengths)
    raise DataError(next(iter(flags)), f"is false in the last row, and {doubt}", len(done) - 1)


def with_open_end(given: Mapping[str, Any], flags: dict[str, Bools]) -> dict[str, Bools]:
    """Where flags alone mark the episodes, a log that stops inside its last one cuts that short."""
    by_flags_alone = given.keys().isdisjoint(MARKERS[:3])
    if not by_flags_alone or "truncated" not in flags or any(x[-1] for x in flags.values()):
        return flags
    return flags | {"truncated": np.append(flags["truncated"][:-1], True)}


def by_id(trajectory_id: object, step: object | None) -> Grouping:
    """Episodes in the order of their ids, and rows in the order of `step`, else as they came."""
    ids = encode(checks.labels("trajectory_id", trajectory_id, ": send ids as integers or text"))
    lengths = np.bincount(ids.codes)
    used = lengths > 0
    if step is None:
        in_order = (np.diff(ids.codes) >= 0).all()
        order = None if in_order else np.argsort(ids.codes, kind="stable")
    else:
        order = _order_by_step(ids, _positions(step, len(ids)), lengths)
    return Grouping(lengths[used], order, ids.labels[used])


def _positions(step: object, n_rows: int) -> Array:
    """Steps as integers, floats or times."""
    if isinstance(step, np.ndarray) and step.dtype.kind == "M" and step.ndim == 1:
        if np.isnat(step).any():
            raise DataError("step", "is missing", int(np.isnat(step).argmax()))
        positions = step
    else:
        positions = checks.numeric("step", step)
        if positions.dtype.kind in "fb":
            positions = checks.numbers("step", positions)
        if (positions == np.rint(positions)).all() and np.abs(positions).max() < 2**63:
            positions = positions.astype(np.int64, copy=False)
    checks.same_length("step", positions, n_rows, "trajectory_id")
    return positions


# Whole numbers from here up are read as clock times, which may leave gaps: 10⁸ s is in 1973.
_FIRST_TIMESTAMP = 10**8


def _order_by_step(ids: Coded, step: Array, lengths: Ints) -> Ints | None:
    counted = step.dtype.kind == "i" and step.min() < _FIRST_TIMESTAMP
    order = _place_counted(ids, step, lengths) if counted else None
    if order is None:
        order = np.lexsort((step, ids.codes))
        _check_steps(ids, step, order, counted and not _are_dates(step))
    return None if (order[1:] > order[:-1]).all() else order


def _are_dates(step: Ints) -> bool:
    """As 20240112, or as Excel's count of days, from 1970 to 2099. A count of all the log's steps
    may lie in that range too, but has no value twice and next to no gaps.
    """
    low, high = step.min(), step.max()
    if low >= 19700101 and high <= 20991231:
        month, day = step // 100 % 100, step % 100
        return bool(((month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all())
    if low < 25569 or high > 73050:
        return False
    return bool(np.mean(np.diff(np.sort(step)) != 1) >= 0.1)


def _place_counted(ids: Coded, step: Ints, lengths: Ints) -> Ints | None:
    """Put each row straight in its place, if all episodes count up from the same first step."""
    offset = step - step.min()
    if offset.min() < 0 or (offset >= lengths[ids.codes]).any():
        return None
    order = np.full(len(step), -1)
    order[(np.cumsum(lengths) - lengths)[ids.codes] + offset] = np.arange(len(step))
    return order if order.min() >= 0 else None


def _check_steps(ids: Coded, step: Array, order: Ints, counted: bool) -> None:
    """Refuse a repeated step and, where steps are counted, a missing one."""
    ordered = step[order]
    inside = np.diff(ids.codes[order]) == 0
    repeated = inside & (ordered[1:] == ordered[:-1])
    bad = repeated | (inside & (np.diff(ordered) != 1)) if counted else repeated
    if not bad.any():
        return
    at = int(bad.argmax())
    row = int(order[at + 1])
    fault = (
        f"has step {ordered[at]} twice: remove the duplicate row, or give each episode its own id"
        if repeated[at]
        else f"goes from step {ordered[at]} to {ordered[at + 1]}: a row is missing. If these are"
        " times, not step numbers, send them as timestamps"
    )
    raise DataError("step", f"episode {str(ids.label(row))[:80]!r} {fault}", row)
