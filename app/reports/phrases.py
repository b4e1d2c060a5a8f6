"""Sentences, cells and bars that several analyses make of a result's rows."""

from collections import Counter
from collections.abc import Sequence

from app.reports.parts import MAX_TABLE_ROWS, Badge, Figure, Json, Section, Table
from app.reports.plots import Bar
from app.reports.wording import (
    MISSING,
    apart,
    count,
    counted,
    exact_percent,
    label,
    number,
    span,
    within,
)
from estimators import LEVELS


def per_unit(settings: Json) -> str:
    """What a value is counted over."""
    horizon = settings.get("horizon")
    if isinstance(horizon, int):
        return f" per episode over {counted(horizon, 'step')}"
    words = {"average": " per step in the long run", "infinite": " per episode with no time limit"}
    return words.get(horizon or "", " per episode")


def confidence(settings: Json) -> str:
    return exact_percent(1 - settings.get("alpha", 0.05))


def first_of(total: int, shown: int, order: str = "first") -> str:
    """A sentence for a plot that leaves rows out."""
    return f" Shown: the {order} {shown} of {total:,}." if total > shown else ""


def reasons_of(rows: Sequence[Json]) -> list[str]:
    return list(dict.fromkeys(reason for row in rows for reason in row["reasons"]))


def tally(rows: Sequence[Json], key: str) -> str:
    """How many rows hold each value of a field, such as "2 better, 1 worse"."""
    return ", ".join(f"{n:,} {name}" for name, n in Counter(row[key] for row in rows).items())


def gravest(rows: Sequence[Json]) -> str:
    return str(max((row["reliability"] for row in rows), key=LEVELS.index, default="unreliable"))


def best_first(rows: Sequence[Json], recommended: str | None) -> list[Json]:
    """The recommended estimator's row, then the others from the most reliable down."""
    return sorted(
        rows, key=lambda row: (row["estimator"] != recommended, LEVELS.index(row["reliability"]))
    )


def clusters(result: Json) -> list[str]:
    """Their count in words, unless each row is one. An old result does not give it."""
    n = result.get("n_clusters")
    apart = n in (result.get("n_trajectories"), result.get("n_samples"))
    return [] if n is None or apart else [counted(n, "cluster")]


def log_figure(result: Json) -> Figure:
    sizes = ", ".join([counted(result["n_steps"], "step"), *clusters(result)])
    return Figure("Logged episodes", count(result["n_trajectories"]), sizes)


def with_verdict_on(quantity: str, row: Json) -> Json:
    """The row, judged also by one of its other numbers. An old result has one verdict for all."""
    own = {name: row.get(f"{quantity}_{name}", row[name]) for name in ("reliability", "reasons")}
    return row | {"reliability": gravest([row, own]), "reasons": reasons_of([own, row])}


def value_bar(
    name: str, row: Json, key: str = "value", note: str = "", logged: float | None = None
) -> Bar:
    """A row's value and interval, coloured by its reliability."""
    return Bar(name, *estimate(row, key), row["reliability"], row["reliability"], note, logged)


def estimate(row: Json, key: str = "value") -> tuple[float | None, float | None, float | None]:
    """A number of a result's row, and the ends of its interval."""
    prefix = "" if key == "value" else f"{key}_"
    return row[key], row[f"{prefix}lower"], row[f"{prefix}upper"]


def cells(row: Json, key: str = "value", signed: bool = False) -> tuple[str, str]:
    """A number and its interval, as two cells of a table."""
    value, lower, upper = estimate(row, key)
    return within(value, lower, upper, signed), span(lower, upper, signed)


def verdict(row: Json) -> tuple[Badge, str]:
    """The cells under "Reliability" and "Reasons"."""
    return Badge(row["reliability"]), ", ".join(row["reasons"])


def stated(row: Json, settings: Json, key: str = "value", unit: str = "") -> str:
    """A number for a sentence, with its interval in brackets if it has one."""
    value, ends = cells(row, key)
    return value + unit + f" ({interval(settings)}: {ends})" * (ends != MISSING)


def figure(name: str, row: Json, key: str = "value") -> Figure:
    value, ends = cells(row, key)
    return Figure(name, value, "" if ends == MISSING else ends)


def valued(subject: str, row: Json, settings: Json) -> str:
    """The opening sentence about one policy's value. An unreliable number never leads it."""
    if row["value"] is None or row["reliability"] == "unreliable":
        return f"This log cannot tell what {subject} is worth."
    return f"{subject.capitalize()} is worth {stated(row, settings, unit=per_unit(settings))}."


def against_logger(row: Json, behavior_value: float) -> str:
    """Where a value stands. An unpaired interval cannot settle it, so this claims no gain."""
    logged = f"The logging policy earned {within(behavior_value, row['lower'], row['upper'])}"
    if row["value"] is None:
        return f"{logged}."
    if row["reliability"] == "unreliable":
        return f"{logged}. The estimate, {cells(row)[0]}, fails the checks below."
    return f"The logging policy earned {placed(behavior_value, row['lower'], row['upper'])}."


def placed(value: float, lower: float | None, upper: float | None) -> str:
    """A number, and where it lies against the interval that was just quoted."""
    shown = within(value, lower, upper)
    if lower is None and upper is None:
        return f"{shown}. With no interval, the gap may be chance"
    if lower is not None and value < lower:
        side, end = "below", lower
    elif upper is not None and value > upper:
        side, end = "above", upper
    else:
        return f"{shown}, which lies inside that interval"
    if shown != within(end, lower, upper):
        return f"{shown}, which lies {side} that interval"
    shown, edge = apart(value, end)
    return f"{shown}, which lies just {side} that interval's end, {edge}"


def logger_figure(value: float, beside: Json, key: str = "value") -> Figure:
    """The log's mean return, to the digits of the estimate that it stands beside."""
    return Figure("Logging policy", within(value, *estimate(beside, key)[1:]), "mean return")


def effective(result: Json) -> str:
    """What an effective sample size counts."""
    return "Effective clusters" if clusters(result) else "Effective episodes"


def size_figure(size: float | None, result: Json) -> Figure:
    return Figure(effective(result), count(size), "after weighting")


def interval(settings: Json) -> str:
    return f"{confidence(settings)} interval"


def dots(settings: Json) -> str:
    if settings.get("ci") is None:
        return "Dots are estimates. No intervals were asked for."
    return f"Dots are estimates, and bars their {interval(settings)}s."


def diamonds(bars: Sequence[Bar]) -> str:
    marked = any(bar.logged is not None for bar in bars)
    return " A black diamond marks the same number under the logging policy." * marked


def fitted(result: Json) -> list[Section]:
    """The table of what the service fitted, if it fitted anything."""
    if not (fits := result["fitted"]):
        return []
    owners = ["policy"] * ("policy" in fits[0])
    rows = [
        (
            *(label(row[key]) for key in owners),
            row["field"].replace("_", " "),
            row["method"],
            number(row["score"]),
            number(row["baseline_score"]),
        )
        for row in fits[:MAX_TABLE_ROWS]
    ]
    columns = [*map(str.capitalize, owners), "Field", "Method", "Error", "Baseline error"]
    caption = "Errors are on held-out episodes. The baseline ignores states and actions."
    table = Table(columns, rows, len(fits), text_columns=len(columns) - 2)
    return [Section("What was fitted", caption, table)]
