"""What a report is made of. Each analysis fills these in, and one template lays them out."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any, ClassVar

from app.reports.plots import Chart, Forest

Json = dict[str, Any]

MAX_TABLE_ROWS = 100
MAX_BARS = 25
# In widths of a digit: the most that a column of text is sure to get, and a letter.
_TEXT_WIDTH, _LETTER = 14, 0.9


@dataclass(frozen=True)
class Badge:
    """A verdict in a table's cell."""

    tone: str


Rows = Sequence[Sequence[str | Badge]]


@dataclass(frozen=True)
class Table:
    """`total` counts the rows of the result, where `rows` holds only the first of them."""

    kind: ClassVar[str] = "table"

    columns: Sequence[str]
    rows: Rows
    total: int = 0
    text_columns: int = 1

    def role(self, column: int) -> str:
        """What a column holds: "text", "number", "verdict" or "reasons"."""
        if self.columns[column] == "Reasons":
            return "reasons"
        if any(isinstance(row[column], Badge) for row in self.rows):
            return "verdict"
        return "text" if column < self.text_columns else "number"

    @property
    def places(self) -> list[int]:
        """The columns of the page's table. The reasons go on a line under their row."""
        return [place for place, name in enumerate(self.columns) if name != "Reasons"]

    def reasons(self, row: Sequence[str | Badge]) -> str:
        return str(row[self.columns.index("Reasons")]) if "Reasons" in self.columns else ""

    @property
    def width(self) -> int:
        """The least room that it needs on a page, in widths of a digit."""
        return ceil(sum(self._width(place) + 1.5 for place in self.places))

    def _width(self, place: int) -> float:
        """A heading breaks between words, and text anywhere. A number does not break."""
        cells = (row[place] for row in self.rows)
        widest = max(
            (_room(x) if isinstance(x, str) else len(x.tone) + 2.5 for x in cells), default=0
        )
        if self.role(place) == "text":
            widest = min(max(_LETTER * widest, 8), _TEXT_WIDTH)
        return max(widest, *(_LETTER * len(word) for word in self.columns[place].split()), 0)


def _room(text: str) -> float:
    """Points and spaces are half as wide as a digit, and a sign is wider."""
    return len(text) - sum(map(text.count, " .,")) / 2 + sum(map(text.count, "+−%")) / 2


@dataclass(frozen=True)
class Section:
    title: str
    caption: str
    body: Forest | Chart | Table


@dataclass(frozen=True)
class Figure:
    """A key number, shown large."""

    label: str
    value: str
    note: str = ""


@dataclass(frozen=True)
class Report:
    """`reasons` are the codes behind `reliability`; `other_reasons` those of lesser rows."""

    question: str
    answer: str
    detail: str
    reliability: str
    reasons: Sequence[str]
    figures: Sequence[Figure]
    sections: Sequence[Section]
    other_reasons: Sequence[str] = ()
    assumption: str = (
        "No check can show that the logged probabilities hold all that drove each action, that"
        " episodes are independent, or that the future will be like the log."
    )
