"""A comparison's metrics and segments, from the request or from stored columns."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

from pydantic import Field, model_validator

from app.analysis import Schema, about
from app.data.arrays import Vector
from app.data.policies import check_names
from app.data.schemas import SharedData
from app.data.source import Source
from estimators import LARGEST, DataError, Direction, Log, with_segments

_COLUMNS = ("reward", "per")


class Metric(Schema):
    """One thing to measure each policy by."""

    reward: Vector | None = about("The step's reward by this metric, (N). Required.")
    per: Vector | None = about(
        "Makes the metric a ratio of two values, such as revenue per click, (N)."
    )
    direction: Direction | None = about("Which values are better; `higher` by default.")
    cap: Annotated[float, Field(ge=-LARGEST, le=LARGEST)] | None = about(
        "A reward above this counts as this, which tames a long tail."
    )
    max_harm: Annotated[float, Field(ge=0)] | None = about(
        "Makes the metric a guardrail: the relative loss that must be ruled out. 0.02 is 2%."
    )

    @model_validator(mode="after")
    def _need_reward(self) -> "Metric":
        if self.reward is None:
            raise ValueError("needs a reward: an array, or a column's name")
        return self


def with_first_reward(
    source: Source, data: SharedData, metrics: Mapping[str, Metric] | None
) -> SharedData:
    """The first metric's reward is the log's. The other columns are marked as used, so that none
    is suspected of naming clusters.
    """
    with suppress(DataError):  # Reading it names the fault, if the request named the column.
        _segment(source, data)
    if metrics is None:
        return data
    check_names("metrics", metrics)
    if data.reward is not None:
        raise DataError("metrics", "takes the place of data.reward: make that one of the metrics")
    for name, metric in metrics.items():
        for field in _COLUMNS:
            if isinstance(column := getattr(metric, field), str):
                source.resolve(f"metrics.{name}.{field}", [column])
    return data.model_copy(update={"reward": next(iter(metrics.values())).reward})


def read_metrics(source: Source, metrics: Mapping[str, Metric] | None) -> dict[str, Any] | None:
    if metrics is None:
        return None
    read: dict[str, Any] = {name: dict(metric) for name, metric in metrics.items()}
    next(iter(read.values()))["reward"] = None  # The log has it.
    for name, fields in read.items():
        for field in _COLUMNS:
            if fields[field] is not None:
                fields[field] = source.read(f"metrics.{name}.{field}", fields[field], "numbers")
    return read


def _segment(source: Source, data: SharedData) -> Any:
    given = source.named(data, ["segment"]).get("segment")
    names = [given] if isinstance(given, str) else given
    # A list with a label for each row names no column.
    if isinstance(names, list) and source.whole and len(names) != source.whole.n_rows:
        source.resolve("segment", names)
    return given


def with_segment(source: Source, data: SharedData, log: Log) -> Log:
    """A stored column that the request never named is left out, with a note, if it is unfit."""
    try:
        given = _segment(source, data)
        return with_segments(
            log, None if given is None else source.read("segment", given, "labels")
        )
    except DataError as error:
        if data.segment is not None:
            raise
        source.notes.append(f"Not used: {source.explain(error).problem.detail}")
        return log
