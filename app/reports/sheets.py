"""A result's rows as CSV, for a spreadsheet."""

import csv
import io
from collections import defaultdict
from typing import Any

from app.reports.parts import Json

# The rows that answer each question. A scorecard holds a comparison's and more.
_MAIN = ("scorecard", "estimates", "policies", "risk", "states", "policy", "quantities")
# A spreadsheet runs a cell that starts with one of these.
_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def tables_of(result: Json) -> dict[str, list[Json]]:
    """Every list of rows, the main one first. The rows inside an estimator's are one table too."""
    tables: dict[str, list[Json]] = defaultdict(list)
    for name, value in result.items():
        if isinstance(value, dict) and "value" in value:
            tables["quantities"].append({"quantity": name} | value)
        elif _is_rows(value) and name != "explanations":
            tables[name] = value
    for row in result.get("distributions", ()):
        for name in filter(lambda name: _is_rows(row[name]), row):
            tables[name] += [{"estimator": row["estimator"]} | inner for inner in row[name]]
    return {name: tables[name] for name in (*_MAIN, *tables) if name in tables}


def as_csv(rows: list[Json]) -> bytes:
    """With a byte-order mark, without which Excel does not take it for UTF-8."""
    nested = {name for row in rows[:100] for name, value in row.items() if _is_rows(value)}
    names = [name for name in rows[0] if name not in nested]
    file = io.StringIO()
    # All text is quoted, so that a spreadsheet which splits at ";" finds no formula inside it.
    writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(names)
    writer.writerows([_cell(row.get(name)) for name in names] for row in rows)
    return file.getvalue().encode("utf-8-sig", "replace")


def _is_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _cell(value: Any) -> Any:
    if isinstance(value, list):
        value = " ".join(map(str, value))
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA) else value
