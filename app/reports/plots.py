"""The two kinds of plot. They are drawn as SVG inside HTML, so their text keeps its size on a
phone, wraps, and is escaped like any other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import ClassVar, Literal

from app.reports.axes import Axis
from estimators.caching import cached

# How far an axis grows to show an unreliable value, in widths of all the other intervals.
_STRETCH = 1


@dataclass(frozen=True)
class Bar:
    """One row of a `Forest`. `tone` colours it, and `badge` says the same in words.

    `logged` is the logging policy's own number, to mark on the row.
    """

    label: str
    value: float | None
    lower: float | None = None
    upper: float | None = None
    tone: str = "plain"
    badge: str = ""
    note: str = ""
    logged: float | None = None

    @property
    def ends(self) -> list[float]:
        """The interval, if there is one. An end that the log cannot bound is infinite."""
        if self.lower is None and self.upper is None:
            return []
        return [
            -inf if self.lower is None else self.lower,
            inf if self.upper is None else self.upper,
        ]

    @property
    def numbers(self) -> list[float]:
        return [v for v in (self.value, self.lower, self.upper) if v is not None]


@dataclass(frozen=True)
class Forest:
    """Values with their intervals, one a row, beside an optional reference line."""

    kind: ClassVar[str] = "forest"

    bars: Sequence[Bar]
    reference: float | None = None
    reference_label: str = ""
    signed: bool = False

    @cached
    def axis(self) -> Axis:
        """One wild, unreliable row runs off the edge rather than squeeze the others to a dot."""
        marks = self.reference, *(bar.logged for bar in self.bars)
        fixed = [mark for mark in marks if mark is not None]
        trusted = [v for bar in self.bars if bar.tone != "unreliable" for v in bar.numbers]
        if not trusted:
            return Axis.over([*fixed, *(v for bar in self.bars for v in bar.numbers)])
        core = Axis.over([*fixed, *trusted])
        room = _STRETCH * (core.high - core.low)
        near = [bar.value for bar in self.bars if bar.value is not None]
        near = [value for value in near if core.low - room <= value <= core.high + room]
        return Axis.over([*fixed, *trusted, *near])


@dataclass(frozen=True)
class Series:
    """Points as a line, steps, dots or columns. The first two may have a band."""

    label: str
    x: Sequence[float]
    y: Sequence[float]
    shape: Literal["line", "steps", "dots", "columns"] = "line"
    lower: Sequence[float] = ()
    upper: Sequence[float] = ()


@dataclass(frozen=True)
class Chart:
    """Series on two axes. `x_ticks` replaces round numbers with labels of its own."""

    kind: ClassVar[str] = "chart"

    series: Sequence[Series]
    x_label: str
    y_label: str
    whole_x: bool = False
    y_includes: Sequence[float] = ()
    x_ticks: Sequence[tuple[float, str]] = ()

    @cached
    def x(self) -> Axis:
        xs = [x for series in self.series for x in series.x]
        if any(series.shape == "columns" for series in self.series):
            xs += [min(xs) - 0.5, max(xs) + 0.5]
        return Axis.over(xs, self.whole_x)

    @cached
    def y(self) -> Axis:
        ys = [y for series in self.series for y in (*series.y, *series.lower, *series.upper)]
        return Axis.over([*ys, *self.y_includes])

    @property
    def ticks(self) -> list[tuple[float, str]]:
        return [(self.x.place(x), text) for x, text in self.x_ticks] or self.x.ticks

    def line(self, series: Series) -> str:
        return " ".join(self._points(series, series.y))

    def band(self, series: Series) -> str:
        there, back = self._points(series, series.lower), self._points(series, series.upper)
        return " ".join(there + back[::-1])

    def columns(self, index: int) -> list[tuple[float, ...]]:
        """The left, top, width and height of one series' columns. All series share each slot."""
        series, width = self.series[index], 0.8 / len(self.series)
        boxes = []
        for x, y in zip(series.x, series.y, strict=True):
            left, right = (self.x.place(x - 0.4 + width * edge) for edge in (index, index + 1))
            top = self.y.place(y)
            box = left, 100 - top, right - left, top - self.y.place(0)
            boxes.append(tuple(round(side, 2) for side in box))
        return boxes

    def _points(self, series: Series, ys: Sequence[float]) -> list[str]:
        """SVG points. A step holds until the next one, and the last to the plot's edge."""
        xs = [self.x.place(x) for x in series.x]
        points = []
        for x, following, y in zip(xs, [*xs[1:], 100], ys, strict=True):
            height = f"{100 - self.y.place(y):.2f}"
            points.append(f"{x},{height}")
            if series.shape == "steps":
                points.append(f"{following},{height}")
        return list(dict.fromkeys(points))
