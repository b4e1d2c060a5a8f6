"""What a comparison measures, and for whom: its metrics and segments, as columns of the log."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Array, Coded, Floats, encode
from estimators.data import checks
from estimators.data.log import Log
from estimators.data.policy import Policy
from estimators.errors import DataError, suggest
from estimators.runner import map_rows

Direction = Literal["higher", "lower"]
MOST_METRICS, MOST_SEGMENTS = 100, 1000


def sign_of(direction: str, field: str = "direction") -> int:
    """1 where more is better, and −1 where less is."""
    if direction not in ("higher", "lower"):
        raise DataError(field, 'must be "higher" or "lower"')
    return 1 if direction == "higher" else -1


class MetricFields(TypedDict, total=False):
    """Without `reward`, it is the log's own. A field that is None counts as absent."""

    reward: ArrayLike | None
    per: ArrayLike | None
    direction: Direction | None
    cap: float | None
    max_harm: float | None


@dataclass(frozen=True)
class Metric:
    """The value of one of a log's `rewards` or, with `per`, its ratio to another's."""

    name: str
    column: int = 0
    per: int | None = None
    direction: Direction = "higher"
    max_harm: float | None = None

    @property
    def columns(self) -> list[int]:
        return [self.column] if self.per is None else [self.column, self.per]

    @property
    def sign(self) -> int:
        return sign_of(self.direction)


def read_metrics(
    log: Log, metrics: Mapping[str, MetricFields] | None, direction: Direction
) -> tuple[Log, list[Metric]]:
    """The log with a column for each distinct reward, from rows in the order that `make_log` got.

    `direction` is that of the first metric, unless it has its own.
    """
    if metrics is None:
        return log, [Metric("reward", direction=direction)]
    if not 1 <= len(metrics) <= MOST_METRICS:
        raise DataError("metrics", f"must name 1 to {MOST_METRICS} metrics, or be left out")
    logs = [log, *filter(None, [log.uncut])]
    columns: list[list[Floats]] = []

    def place(field: str, values: Any, cap: float | None = None) -> int:
        """Metrics that read the same numbers share a column, so that their noise can cancel."""
        read = [_column(each, field, values, cap, not columns) for each in logs]
        known = next((at for at, each in enumerate(columns) if _equal(each[-1], read[-1])), None)
        columns.extend([read] * (known is None))
        return len(columns) - 1 if known is None else known

    made: list[Metric] = []
    for name, fields in metrics.items():
        field, given = f"metrics.{name}", _checked(f"metrics.{name}", fields)
        if not made and direction == "lower" and given.setdefault("direction", "lower") != "lower":
            raise DataError("direction", f'is "lower", but the first metric, {name[:80]!r}, is not')
        column = place(f"{field}.reward", given.pop("reward", None), given.pop("cap", None))
        per = place(f"{field}.per", given.pop("per")) if "per" in given else None
        made.append(Metric(name, column, per, **given))
    rewards = dict(zip(logs, zip(*columns, strict=True), strict=True))
    return _changed(log, lambda each: {"rewards": rewards[each]}), made


def _equal(first: Floats, second: Floats) -> bool:
    return all(np.array_equal(first[:rows], second[:rows]) for rows in (10_000, None))


def _checked(field: str, fields: Mapping[str, Any]) -> dict[str, Any]:
    known = MetricFields.__annotations__
    for name in fields.keys() - known.keys():
        raise DataError(f"{field}.{name}", f"is not a field{suggest(name, known)}")
    given = {name: value for name, value in fields.items() if value is not None}
    sign_of(given.get("direction", "higher"), f"{field}.direction")
    if not 0 <= given.get("max_harm", 0) <= 1:
        raise DataError(f"{field}.max_harm", "must lie between 0 and 1: write 2% as 0.02")
    if not abs(given.get("cap", 0)) <= checks.LARGEST:
        raise DataError(f"{field}.cap", "must be a finite number")
    return given


def _column(log: Log, field: str, values: Any, cap: float | None, first: bool) -> Floats:
    assert log.given is not None
    column = log.reward
    if values is not None:
        column = checks.numeric(field, values)
        # A narrow type is kept until its turn comes, since a large log's columns would not fit.
        if first or not checks.within(column):
            column = checks.numbers(field, column)
        column = log.given.arranged({field: column})[field]
    return column if cap is None else np.minimum(column, cap, dtype=np.float64)


def with_segments(log: Log, segment: ArrayLike | Coded | None) -> Log:
    """Each episode is in the segment of its first row."""
    if segment is None:
        return log
    labels = checks.labels("segment", segment, ": put measurements into bands first")
    coded = labels if isinstance(labels, Coded) or labels.dtype.kind == "i" else encode(labels)

    def of_episodes(each: Log) -> dict[str, Coded]:
        assert each.given is not None
        if not isinstance(coded, Coded):
            return {"segment": _narrowed(each.given.by_episode("segment", coded))}
        used = _narrowed(each.given.by_episode("segment", coded.codes))
        return {"segment": Coded(used.codes, coded.labels[used.labels])}

    return _changed(log, of_episodes)


def _narrowed(numbers: Array) -> Coded:
    """As `encode`, in two bytes a row and with no temporary of the whole size."""
    parts = map_rows(lambda rows: _narrow_part(numbers[rows]), len(numbers))
    labels = np.unique(np.concatenate([part.labels for part in parts]))
    if len(labels) > MOST_SEGMENTS:
        problem = f"has {len(labels):,} values, and at most {MOST_SEGMENTS:,} are allowed"
        raise DataError("segment", f"{problem}: group them into fewer")
    places = (labels.searchsorted(part.labels).astype(np.int16) for part in parts)
    return Coded(
        np.concatenate([x.take(part.codes) for x, part in zip(places, parts, strict=True)]), labels
    )


def _narrow_part(numbers: Array) -> Coded:
    coded = encode(numbers)
    return Coded(coded.codes.astype(np.uint16), coded.labels)


def _changed(log: Log, changes: Callable[[Log], dict[str, Any]]) -> Log:
    return replace(
        log, **changes(log), target=None, uncut=log.uncut and _changed(log.uncut, changes)
    )


def placed(policy: Policy, log: Log) -> Policy:
    """The policy on a log of the same rows as its own."""
    uncut = placed(policy.uncut, log.uncut) if policy.uncut and log.uncut else None
    return replace(policy, log=log, uncut=uncut)
