"""Whether a column tells the time or counts the steps, and whether the rows follow it."""

import re
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from app.data.layout import Layout
from app.datasets.aliases import snake_case
from estimators import DataError
from estimators.arrays import Array, Ints

_OF = "((event|log|logged|visit|action|decision|record|obs|observation|chart)_?)?"
_TIME = re.compile(f"{_OF}(ts|time|time_?stamp|date|date_?time)(_(utc|ms|s|ns|us))?|logged_at")
_STEP = re.compile("(time_?)?step(_?(id|no|num|number|index|idx))?|seq(uence)?_(no|num|number)")
_PERIOD = "t|day|week|month|year|turn|visit|round|period|seq|sequence|tick|frame"
_TIMELY = re.compile(
    f"(^|_)({_PERIOD}|time|timestamp|date|ts|step|order(?!_id)|hour|minute|second|elapsed|epoch)s?"
    "(_|$)|_at(_(utc|ms|s|ns|us))?$"
)
# From here up, a number may be a date as 20240112 or in seconds; or else one of Excel's days.
_FIRST_STAMP, _FIRST_DAY = 1e7, 25569
_FEWEST_PAIRS = 10
_CYCLES = {"day": 366, "week": 53, "month": 12}
_COUNTDOWN = re.compile("(^|_)(left|remaining|until|to|before|countdown)(_|$)")


@dataclass(frozen=True)
class Clock:
    # How sure it is that the column orders the steps: its name says so; it holds times; or it
    # only looks like a count.
    NAMED: ClassVar[int] = 3
    TIMES: ClassVar[int] = 2
    WEAK: ClassVar[int] = 1

    name: str
    weight: int
    # The first row at which it goes back inside an episode, if any.
    fall: int | None
    agrees: bool = False
    counts_down: bool = False
    # Whether it can be nothing but the order, and puts every step in one place.
    orders: bool = False
    # Pairs of rows, (2, k), at which it stands still, if it mostly rises.
    ties: Ints | None = None


def names_order(name: str) -> bool:
    """As a feature, a bare "time" is as likely to be the time of day."""
    words = snake_case(name)
    return words != "time" and bool(
        words == "t" or _TIME.fullmatch(words) or _STEP.fullmatch(words)
    )


def counts_steps(name: str, layout: Layout) -> bool:
    """Whether, by its name and its values, it numbers each episode's steps."""
    try:
        return names_order(name) and _are_places(
            layout, layout.arranged(layout.dataset.numbers(name))
        )
    except DataError:
        return False


def read_clock(name: str, layout: Layout, sample: Layout | None) -> Clock | None:
    """None if the column is no clock. Of dates with two readings, one that fits is taken."""
    words = snake_case(name)
    if not (_TIME.fullmatch(words) or _STEP.fullmatch(words)):
        if sample is None or not (found := _read(name, words, sample)):
            return None
        if found.fall is not None or sample is layout:
            return found
    return _read(name, words, layout)


def _read(name: str, words: str, layout: Layout) -> Clock | None:
    seen = layout.filled(name)
    if not seen.inside.any():
        return None
    try:
        readings = seen.dataset.readings(name)
    except DataError:
        return _backwards(name, seen) if _TIMELY.search(words) else None
    sure = seen is layout and len(readings) == 1
    clocks = [_clock(name, words, seen, seen.arranged(values), sure) for values in readings]
    return min(clocks, key=lambda clock: clock is not None and clock.fall is not None)


def _backwards(name: str, seen: Layout) -> Clock | None:
    """Text such as 09:30 or "visit 2" may wrap round, so it counts only if it always falls."""
    codes = seen.codes(name)
    if seen.inside.sum() < _FEWEST_PAIRS or (codes[1:] >= codes[:-1])[seen.inside].any():
        return None
    return Clock(name, Clock.WEAK, seen.row(int(seen.inside.argmax()) + 1), counts_down=True)


def _clock(name: str, words: str, seen: Layout, values: Array, sure: bool) -> Clock | None:
    is_step, is_times = bool(_STEP.fullmatch(words)), values.dtype.kind == "M"
    rises, falls = (
        (values[1:] > values[:-1]) & seen.inside,
        (values[1:] < values[:-1]) & seen.inside,
    )
    n_rises, n_falls, n_pairs = (int(np.count_nonzero(x)) for x in (rises, falls, seen.inside))
    if is_step:
        falls, n_falls = seen.inside & ~rises, n_pairs - n_rises
    named = is_step or bool(_TIME.fullmatch(words))
    if not (named or is_times or _looks_like_a_count(words, seen, values, n_rises, n_falls)):
        return None
    weight = Clock.NAMED if named else Clock.TIMES if is_times else Clock.WEAK
    if n_falls:
        stamps = is_times or values.min() >= _FIRST_STAMP
        plain = (named and stamps) or ((named or words == "t") and _are_places(seen, values))
        orders = sure and plain and not (_sorted_gaps(seen, values) == 0).any()
        return Clock(name, weight, seen.row(int(falls.argmax()) + 1), False, not n_rises, orders)
    agrees, ties = 4 * n_rises >= n_pairs, None
    if named and agrees and n_rises < n_pairs:
        steps = np.flatnonzero(seen.inside & ~rises)[:1000].tolist()
        ties = np.array([[seen.row(step + later) for step in steps] for later in (0, 1)])
    return Clock(name, weight, None, agrees, ties=ties)


def _looks_like_a_count(
    words: str, seen: Layout, values: Array, n_rises: int, n_falls: int
) -> bool:
    if _COUNTDOWN.search(words) or values.dtype == bool or n_rises + n_falls < 3:
        return False
    timely, n_pairs = bool(_TIMELY.search(words)), np.count_nonzero(seen.inside)
    if timely and (values.min() >= _FIRST_STAMP or not n_rises):
        return True
    if n_falls == n_pairs >= _FEWEST_PAIRS and (
        values.min() >= _FIRST_DAY or _from_one_start(seen, values)
    ):
        return True
    if not (timely or (values.dtype.kind in "iu" and n_pairs >= _FEWEST_PAIRS)):
        return False
    if _are_places(seen, values) or _starts_again(seen, values):
        return True
    if not timely or (_sorted_gaps(seen, values) == 0).any():
        return False
    if _from_one_start(seen, values):
        return True
    wraps = 0 < n_falls < n_rises and _wraps(words, seen, values)
    return bool(re.fullmatch(_PERIOD, words)) and not wraps


def _wraps(words: str, seen: Layout, values: Array) -> bool:
    """As the calendar does: it falls only from near its top to near its bottom."""
    drops = -np.diff(values.astype(np.float64))[seen.inside]
    low, high = float(values.min()), float(values.max())
    return high <= _CYCLES.get(words, 0) and bool((2 * drops[drops > 0] > high - low).all())


def _from_one_start(seen: Layout, values: Array) -> bool:
    """As time since the start of the episode does."""
    starts = np.minimum.reduceat(values, np.flatnonzero(seen.first))
    return bool(len(starts) > 1 and np.mean(starts == starts.min()) >= 0.9)


def _sorted_gaps(seen: Layout, values: Array) -> Array:
    """The differences between an episode's values, once those are in order."""
    numbers = values.view(np.int64) if values.dtype.kind == "M" else values
    if not ((numbers[1:] < numbers[:-1]) & seen.inside).any():
        return np.diff(numbers)[seen.inside]
    return np.diff(numbers[np.lexsort((numbers, seen.episode))])[seen.inside]


def _are_places(seen: Layout, values: Array) -> bool:
    """Each episode holds 0, 1, 2, …, or 1, 2, 3, …, in some order."""
    if values.dtype.kind not in "iuf" or (low := values.min()) not in (0, 1):
        return False
    if (values[seen.first] == low).all() and ((np.diff(values) == 1) | seen.first[1:]).all():
        return True  # In order, as is usual, and told in a fraction of the time.
    starts = np.flatnonzero(seen.first)
    highest = np.maximum.reduceat(values, starts) - low
    if (highest != np.diff(starts, append=len(values)) - 1).any():
        return False
    return bool((_sorted_gaps(seen, values) == 1).all())


def _starts_again(seen: Layout, values: Array) -> bool:
    """A count of steps from the start of every episode, which also goes back inside some."""
    low = values.min()
    if low not in (0, 1) or values.max() < low + 2 or (values[seen.first] != low).any():
        return False
    if np.count_nonzero(seen.first) < 3:  # A cycle, such as the weekday, may start so by chance.
        return False
    onward = values[1:] == values[:-1] + 1
    return bool((onward | (values[1:] == low)).all() and onward.mean() >= 0.6)
