"""The report of `distributions`."""

from app.reports import phrases
from app.reports.parts import MAX_TABLE_ROWS, Figure, Json, Report, Rows, Section, Table
from app.reports.plots import Bar, Chart, Forest, Series
from app.reports.wording import MISSING, count, exact_percent, within

# The tail that the opening sentence speaks of is the level nearest to this.
_TAIL = 0.1
_MOST_LEVELS = 12


def outline(result: Json, settings: Json) -> Report:
    rows = phrases.best_first(result["distributions"], result["recommended"])
    best = rows[0]
    rows = [phrases.with_verdict_on("variance", row) for row in rows]
    tail = min(best["risk"], key=lambda row: abs(row["level"] - _TAIL), default=None)
    # The opening speaks of the mean and of the tail, so it takes the graver of their verdicts.
    spoken = [best] if tail is None or tail["reliability"] == "unreliable" else [best, tail]
    # A result from an earlier release lacks the log's own tail.
    logged = {row["level"]: row for row in result.get("behavior_risk", ())}
    figures = _pair("Mean return", best, "mean", result["behavior_value"])
    if tail is not None and (tail in spoken or best["reliability"] == "unreliable"):
        theirs = logged.get(tail["level"], {}).get("cvar")
        figures += _pair(f"Worst {_level(tail)}", tail, "cvar", theirs)
    plots = [_tails(best, logged, settings), _cdf(best, logged, settings)] if best["risk"] else []
    return Report(
        question="How is the return spread, and how bad is the tail?",
        answer=_answer(best, tail, settings),
        detail=_detail(best, tail, logged),
        reliability=phrases.gravest(spoken),
        reasons=phrases.reasons_of(spoken),
        figures=[*figures, phrases.log_figure(result)],
        sections=[
            *plots,
            *([_risk_table(best, logged, settings)] if plots else []),
            _table(rows, result, settings),
            *phrases.fitted(result),
        ],
        other_reasons=phrases.reasons_of([*rows, *best["risk"]]),
    )


def _level(row: Json) -> str:
    return exact_percent(row["level"])


def _pair(name: str, row: Json, key: str, logged: float | None) -> list[Figure]:
    """One of the target's numbers, and beside it the same number of the log."""
    ours = phrases.figure(f"{name}: target", row, key)
    if logged is None:
        return [ours]
    gap = _gap(row, key, logged)
    shown = within(logged, *phrases.estimate(row, key)[1:])
    return [ours, Figure(f"{name}: as logged", shown, f"difference {gap}" * (gap != MISSING))]


def _gap(row: Json, key: str, logged: float | None) -> str:
    """The target's number less the log's. An unreliable one is no ground for a difference."""
    value, lower, upper = phrases.estimate(row, key)
    if value is None or logged is None or row["reliability"] == "unreliable":
        return MISSING
    return within(value - logged, lower, upper, signed=True)


def _answer(best: Json, tail: Json | None, settings: Json) -> str:
    if tail is None or best["reliability"] == "unreliable":
        return "This log cannot tell how the target policy's return is spread."
    if tail["reliability"] == "unreliable":
        mean = phrases.stated(best, settings, "mean")
        return f"The target policy's return averages {mean}, but this log cannot show its tail."
    return (
        f"The target policy's return averages {phrases.cells(best, 'mean')[0]}, and its worst"
        f" {_level(tail)} of episodes average {phrases.stated(tail, settings, 'cvar')}."
    )


def _detail(best: Json, tail: Json | None, logged: dict[float, Json]) -> str:
    if tail is None:
        return "No estimator has a value on this log."
    if "unreliable" in (best["reliability"], tail["reliability"]):
        return f"The numbers are by {best['estimator']}. Those marked unreliable fail the checks."
    if tail["level"] not in logged:
        quantile = phrases.cells(tail, "quantile")[0]
        return f"At least {_level(tail)} of episodes return {quantile} or less."
    theirs = logged[tail["level"]]["cvar"]
    return (
        f"The logging policy's worst {_level(tail)} averaged"
        f" {phrases.placed(theirs, *phrases.estimate(tail, 'cvar')[1:])}. The target's tail differs"
        f" from that by {_gap(tail, 'cvar', theirs)}."
    )


def _cdf(best: Json, logged: dict[float, Json], settings: Json) -> Section:
    rows = best["cdf"]
    returns = [row["return"] for row in rows]
    # F is 0 left of the first return, and the plot shows that first rise.
    start = returns[0] - ((returns[-1] - returns[0]) / 30 or max(abs(returns[0]) / 10, 0.1))
    lower, upper, caption = [], [], "The chance that an episode returns this much or less."
    if best["upper_below"] is not None and all(row["upper"] is not None for row in rows):
        lower = [0, *(row["lower"] for row in rows)]
        upper = [best["upper_below"], *(row["upper"] for row in rows)]
        caption += (
            f" The band holds the whole curve with {phrases.confidence(settings)} confidence."
        )
    chances = [0, *(row["probability"] for row in rows)]
    series = [Series("Target policy", [start, *returns], chances, "steps", lower, upper)]
    if logged:
        quantiles = [row["quantile"] for row in logged.values()]
        series.append(Series("Logging policy", quantiles, list(logged), "dots"))
        caption += " Where the curve lies right of the dots, the target's returns are higher."
    chart = Chart(series, "Return", "Cumulative probability", y_includes=(0, 1))
    return Section("Distribution of the return", caption, chart)


def _tails(best: Json, logged: dict[float, Json], settings: Json) -> Section:
    rows = sorted(best["risk"], key=lambda row: row["level"])
    bars = []
    for row in rows[:_MOST_LEVELS]:
        name = f"Worst {_level(row)}"
        bars.append(phrases.value_bar(name, row, "cvar", "target policy"))
        if theirs := logged.get(row["level"]):
            bars.append(Bar("", theirs["cvar"], tone="logged", note="as logged", beside=bars[-1]))
    caption = phrases.dots(settings) + phrases.first_of(len(rows), _MOST_LEVELS, "lowest")
    return Section("Mean return of the worst episodes (CVaR)", caption, Forest(bars))


def _risk_table(best: Json, logged: dict[float, Json], settings: Json) -> Section:
    interval = phrases.interval(settings)
    rows: Rows = [
        [
            _level(row),
            *phrases.cells(row, "quantile"),
            *phrases.cells(row, "cvar"),
            within(theirs, row["cvar_lower"], row["cvar_upper"]),
            _gap(row, "cvar", theirs),
            *phrases.verdict(row),
        ]
        for row in best["risk"][:MAX_TABLE_ROWS]
        for theirs in [logged.get(row["level"], {}).get("cvar")]
    ]
    columns = ["Level", "Quantile", interval, "CVaR", interval, "Logged CVaR", "Difference"]
    table = Table([*columns, "Reliability", "Reasons"], rows, len(best["risk"]))
    return Section(f"Quantiles and CVaR, by {best['estimator']}", "", table)


def _table(rows: list[Json], result: Json, settings: Json) -> Section:
    body: Rows = [
        [
            row["estimator"],
            *phrases.cells(row, "mean"),
            phrases.cells(row, "variance")[0],
            count(row["effective_sample_size"]),
            *phrases.verdict(row),
        ]
        for row in rows
    ]
    columns = [
        "Estimator",
        "Mean",
        phrases.interval(settings),
        "Variance",
        phrases.effective(result),
    ]
    return Section("Estimators", "", Table([*columns, "Reliability", "Reasons"], body))
