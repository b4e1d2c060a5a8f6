"""What a report is made of. Each analysis fills these in, and one template lays them out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

from app.reports.plots import Chart, Forest

Json = dict[str, Any]

MAX_TABLE_ROWS = 100
MAX_BARS = 25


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
