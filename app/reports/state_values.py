"""The report of `state-values`."""

from heapq import nlargest

from app.reports import phrases
from app.reports.parts import (
    MAX_BARS,
    MAX_TABLE_ROWS,
    Figure,
    Json,
    Report,
    Rows,
    Section,
    Table,
)
from app.reports.plots import Forest
from app.reports.wording import count, counted, label, quoted, within


def outline(result: Json, settings: Json) -> Report:
    states = result["states"]
    usable = [r for r in states if r["reliability"] != "unreliable" and r["weighted"] is not None]
    usable.sort(key=lambda row: -row["weighted"])
    ends = usable[:1] + usable[1:][-1:]
    figures = [
        phrases.figure(f"{name}: {quoted(row['state'])}", row, "weighted")
        for name, row in zip(("Highest", "Lowest") if ends[1:] else ("State",), ends, strict=False)
    ]
    tables = [_table("States", states, ["state"], settings)]
    if result["actions"]:
        tables.append(_table("Actions", result["actions"], ["state", "action"], settings))
    return Report(
        question="What is each state, and each action in it, worth?",
        answer=_answer(ends, settings),
        detail=_detail(states, ends, result["visit"]),
        reliability=phrases.gravest(ends),
        reasons=phrases.reasons_of(ends or states),
        figures=[
            *figures,
            Figure("States", count(len(states)), f"{len(usable):,} with a usable value"),
            phrases.log_figure(result),
        ],
        sections=[_plot(states, settings), *tables],
        other_reasons=phrases.reasons_of([*states, *result["actions"]]),
    )


def _answer(ends: list[Json], settings: Json) -> str:
    if not ends:
        return "This log cannot tell what any state is worth."
    if len(ends) == 1:
        value = phrases.stated(ends[0], settings, "weighted")
        return f"State {quoted(ends[0]['state'])} is worth {value} under the target policy."
    high, low = (f"{phrases.cells(r, 'weighted')[0]} in state {quoted(r['state'])}" for r in ends)
    return f"Under the target policy, values run from {low} to {high}."


def _detail(states: list[Json], ends: list[Json], visit: str) -> str:
    """A state's value leaves out the steps before the visit, so it is less than an episode's."""
    if not ends:
        return f"Of {counted(len(states), 'state')}: {phrases.tally(states, 'reliability')}."
    logged = [_logged(row) for row in ends[::-1] if row.get("behavior_value") is not None]
    visits = "first visits" if visit == "first" else "all visits"
    return (
        f"From the same visits, the logging policy earned {' and '.join(logged)}. "
        * bool(logged)
        + f"A value averages what follows {visits} to a state, however many steps are left, so it"
        " cannot be held against a whole episode's return."
        + " The verdict below is for the states named."
        * (len(states) > len(ends))
    )


def _logged(row: Json) -> str:
    return within(row.get("behavior_value"), row["weighted_lower"], row["weighted_upper"])


def _plot(states: list[Json], settings: Json) -> Section:
    rows = nlargest(MAX_BARS, states, key=lambda row: row["visits"])
    rows.sort(key=lambda row: (row["weighted"] is None, -(row["weighted"] or 0)))
    bars = [
        phrases.value_bar(label(row["state"]), row, "weighted", visits, row.get("behavior_value"))
        for row in rows
        for visits in [counted(row["visits"], "visit")]
    ]
    caption = phrases.dots(settings) + phrases.diamonds(bars)
    caption += phrases.first_of(len(states), MAX_BARS, "most visited")
    return Section("What follows a visit to each state", caption, Forest(bars))


def _table(title: str, rows: list[Json], names: list[str], settings: Json) -> Section:
    cut = len(rows) > MAX_TABLE_ROWS
    body: Rows = [
        [
            *(label(row[name]) for name in names),
            count(row["visits"]),
            *phrases.cells(row, "weighted"),
            _logged(row),
            phrases.cells(row, "ordinary")[0],
            *phrases.verdict(row),
        ]
        for row in (nlargest(MAX_TABLE_ROWS, rows, key=lambda row: row["visits"]) if cut else rows)
    ]
    columns = [*map(str.capitalize, names), "Visits", "Weighted", phrases.interval(settings)]
    columns += ["As logged", "Ordinary", "Reliability", "Reasons"]
    table = Table(columns, body, len(rows), len(names))
    caption = "“Weighted” is the target policy's value, and “As logged” the logging policy's."
    if "action" in names:
        caption = (
            "What follows an action, with the target acting afterwards. One that is mostly taken"
            " late in an episode has fewer steps left, and looks worse for that alone."
        )
    return Section(title, caption + " The most visited come first." * cut, table)
