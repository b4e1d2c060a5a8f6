"""Where a number falls along a plot, in percent, so that a plot takes any width."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil, floor, log10
from sys import float_info

from app.reports.wording import digits_for, number

_MARGIN = 0.04
# A difference of two numbers this large is still a float.
_LARGEST = float_info.max / 4
_TICK_COUNTS = (7, 5)
# In characters of an axis's labels.
_PHONE_WIDTH, _LONG_LABEL = 38, 10


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    whole: bool = False

    @classmethod
    def over(cls, values: Iterable[float | None], whole: bool = False) -> "Axis":
        """An axis that holds the values with a margin. It has width even if they are all alike."""
        known = [max(min(v, _LARGEST), -_LARGEST) for v in values if v is not None] or [0.0]
        low, high = min(known), max(known)
        size = max(abs(low), abs(high), 1e-290)
        margin = _MARGIN * (high - low)
        if high - low < 1e-12 * size:
            margin = max(size / 10, whole or size == 1e-290)
        return cls(low - margin, high + margin, whole)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def place(self, value: float) -> float:
        """From 0 to 100. A value past either end stands at that end."""
        inside = max(min(value, self.high), self.low)
        return round((inside - self.low) / (self.high - self.low) * 100, 2)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """The places and labels of round numbers: fewer of them where the labels are long."""
        for most in _TICK_COUNTS:
            ticks = self._ticks(most)
            longest = max((len(text) for _, text in ticks), default=0)
            if len(ticks) * (longest + 3) <= _PHONE_WIDTH and longest <= _LONG_LABEL:
                return ticks
        # A label at an edge moves inwards, by about 1% of a phone's width for each character.
        ends = ticks[:: max(len(ticks) - 1, 1)]
        return ends if ends[-1][0] - ends[0][0] >= 4 * longest else ends[:1]

    def _ticks(self, most: int) -> list[tuple[float, str]]:
        least = max((self.high - self.low) / most, self.whole)
        unit = 10.0 ** floor(log10(least))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)
        values = [i * step for i in range(ceil(self.low / step), floor(self.high / step) + 1)]
        return [(self.place(v), number(v, max(digits_for(v, step), 1))) for v in values]
