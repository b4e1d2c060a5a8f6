"""Dates and times in text. Day and month may come in either order, so there may be two readings."""

import re
from contextlib import suppress
from datetime import datetime
from functools import partial
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.datasets.errors import EMPTY, quote
from app.datasets.text import Parser, Unfit, as_numpy, parse_whole
from estimators.arrays import Array
from estimators.errors import DataError

_CELL = r"^(?P<date>.*?)(?:[ T,]+(?P<clock>\d{1,2}:\d\d.*))?$"
# With each run of marks as one space.
_SURE = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_READINGS = (("%d %m %Y", "%d %m %y", *_SURE), ("%m %d %Y", "%m %d %y", *_SURE))
_CLOCKS = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M:%S %p", "%I:%M %p", "%I:%M%p", "")
_NO_DATE = np.datetime64("1900-01-01")  # What strptime gives a time of day.


def text_times(name: str, cells: pa.Array) -> list[Array]:
    """The readings that fit every cell, and differ."""
    iso = [partial(_iso, unit=unit, zone=zone) for unit in ("us", "ns") for zone in (None, "UTC")]
    written: list[Parser] = [partial(_written, formats=formats) for formats in _READINGS]
    readings, stops = list[Array](), []
    for tried in (list[Parser](iso), written[:1], written[1:]):
        try:
            values = parse_whole(cells, tried)
        except Unfit as stop:
            stops.append(stop.args)
            continue
        if not stops:
            return [values]
        if not (readings and np.array_equal(readings[0], values)):
            readings.append(values)
    if readings:
        return readings
    row, cell = max(stops)
    complaint = (
        "is neither a number nor a time such as 2024-01-31 09:30:00. Write every row in one way, "
        "and give a time zone in all or in none"
    )
    raise DataError(name, f"{quote(cell)} {complaint}" if cell else EMPTY, row)


def in_repeated_hour(pairs: Array) -> bool:
    """Whether, in some zone, most of these pairs of times (k, 2) came twice as clocks went back."""
    near = pairs[np.abs(pairs[:, 1] - pairs[:, 0]) < np.timedelta64(1, "h")]
    # Clocks go back at night, and that is quicker to test than every zone.
    near = near[(near[:, 0].astype("M8[h]").view(np.int64) + 2) % 24 < 6]
    near = near[(near[:, 0] > _NO_DATE) & (near[:, 0] < np.datetime64("2200"))]
    if 2 * len(near) <= len(pairs):
        return False
    times = near.astype("M8[us]").tolist()

    def twice(time: datetime, zone: ZoneInfo) -> bool:
        earlier, later = (time.replace(tzinfo=zone, fold=fold).timestamp() for fold in (0, 1))
        return 0 < later - earlier <= 3600

    return any(
        2 * sum(twice(a, zone) and twice(b, zone) for a, b in times) > len(pairs)
        for zone in map(ZoneInfo, available_timezones())
    )


def _iso(cells: pa.Array, unit: str, zone: str | None) -> Array:
    cells = pc.replace_substring(cells, "/", "-")  # Year first is unambiguous with either mark.
    if zone:
        cells = pc.replace_substring_regex(cells, " ?UTC$", "Z")
    return as_numpy(cells.cast(pa.timestamp(unit, zone)))


def _written(cells: pa.Array, formats: tuple[str, ...]) -> Array:
    parts = pc.extract_regex(cells, _CELL)
    if parts.null_count:
        raise ValueError("a cell has several lines")
    dates = pc.replace_substring_regex(parts.field("date"), r"[-/., ]+", " ")
    times: Array = _parsed(dates, formats) + (_parsed(parts.field("clock"), _CLOCKS) - _NO_DATE)
    return times


def _parsed(cells: pa.Array, formats: tuple[str, ...]) -> Array:
    """Even a long log has few distinct dates, and few distinct times of day."""
    coded = cells.dictionary_encode()
    times = [_strptime(cell.as_py(), formats) for cell in coded.dictionary]
    return np.array(times, "datetime64[us]")[as_numpy(coded.indices)]


def _strptime(cell: str, formats: tuple[str, ...]) -> datetime:
    for format in formats:
        with suppress(ValueError):
            return datetime.strptime(re.sub(r"(?i)\bsept\b", "Sep", cell), format)
    raise ValueError("no format fits")
