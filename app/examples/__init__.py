"""Synthetic logs to try the service on. They are made from a seed, so their truth is known."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from app.examples import clinic, offers


def as_csv(rows: Iterable[Sequence[object]]) -> str:
    file = io.StringIO()
    csv.writer(file, lineterminator="\n").writerows(rows)
    return file.getvalue()


@dataclass(frozen=True)
class Example:
    title: str
    story: str
    rows: Callable[[], Iterable[Sequence[object]]]
    analysis: str
    request: dict[str, Any]

    @cached_property
    def csv(self) -> str:
        return as_csv(self.rows())


EXAMPLES = {
    "clinic": Example(
        "Should a clinic adopt a new guideline?",
        "1,500 patients, each treated at four monthly visits. Three rules are held against what"
        " the doctors did.",
        clinic.rows,
        "comparisons",
        clinic.REQUEST,
    ),
    "offers": Example(
        "Which offer should a shop show?",
        "12,000 visits, each shown one of three offers. Two new ways to choose must sell more,"
        " without shrinking the orders.",
        offers.rows,
        "comparisons",
        offers.REQUEST,
    ),
}
