"""The report of `distributions`."""

from app.reports import phrases
from app.reports.parts import MAX_TABLE_ROWS, Figure, Json, Report, Rows, Section, Table
from app.reports.plots import Chart, Forest, Series
from app.reports.wording import MISSING, count, exact_percent, gap, within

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
    figures = _pair("Mean", best, "mean", result["behavior_value"])
    if tail is not None and (tail in spoken or best["reliability"] == "unreliable"):
        figures += _pair(f"Worst {_level(tail)}", tail, "cvar", _cvar(logged, tail))
    plots = [_tails(best, logged, settings), _cdf(best, logged, settings)] if best["risk"] else []
    return Report(
        question="How is the return spread, and how bad is the tail?",
        answer=_answer(best, tail, settings),
        detail=_detail(best, tail, logged, settings),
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


def _is_cost(settings: Json) -> bool:
    return settings.get("direction") == "lower"


def _cvar(logged: dict[float, Json], row: Json) -> float | None:
    return logged.get(row["level"], {}).get("cvar")


def _pair(name: str, row: Json, key: str, logged: float | None) -> list[Figure]:
    """One of the target's numbers, and beside it the same number of the log."""
    ours = phrases.figure(f"{name}: target", row, key)
    if logged is None:
        return [ours]
    more = _gap(row, key, logged)
    shown = within(logged, *phrases.estimate(row, key)[1:])
    return [ours, Figure(f"{name}: as logged", shown, f"the target is {more}" * (more != MISSING))]


def _gap(row: Json, key: str, logged: float | None) -> str:
    """The target's number less the log's. An unreliable one is no ground for a difference."""
    value, lower, upper = phrases.estimate(row, key)
    if value is None or logged is None or row["reliability"] == "unreliable":
        return MISSING
    return gap(value, logged, lower, upper)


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


def _detail(best: Json, tail: Json | None, logged: dict[float, Json], settings: Json) -> str:
    if tail is None:
        return "No estimator has a value on this log."
    if "unreliable" in (best["reliability"], tail["reliability"]):
        return f"The numbers are by {best['estimator']}. Those marked unreliable fail the checks."
    if tail["level"] not in logged:
        return f"The numbers are by {best['estimator']}."
    theirs = logged[tail["level"]]["cvar"]
    which = "lower" if _is_cost(settings) else "higher"
    return (
        f"The logging policy's worst {_level(tail)} averaged"
        f" {phrases.placed(theirs, *phrases.estimate(tail, 'cvar')[1:])}. The difference is"
        f" {_gap(tail, 'cvar', theirs)}, and {which} is better."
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
        levels = [1 - level if _is_cost(settings) else level for level in logged]
        series.append(Series("Logging policy", quantiles, levels, "dots"))
        caption += " Where the curve lies right of the dots, the target's returns are higher."
    chart = Chart(series, "Return", "Cumulative probability", y_includes=(0, 1))
    return Section("Distribution of the return", caption, chart)


def _tails(best: Json, logged: dict[float, Json], settings: Json) -> Section:
    rows = sorted(best["risk"], key=lambda row: row["level"])
    bars = [
        phrases.value_bar(f"Worst {_level(row)}", row, "cvar", logged=_cvar(logged, row))
        for row in rows[:_MOST_LEVELS]
    ]
    caption = phrases.dots(settings) + phrases.diamonds(bars)
    caption += " Lower is better, so the worst are the highest." * _is_cost(settings)
    caption += phrases.first_of(len(rows), _MOST_LEVELS, "lowest")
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
        for theirs in [_cvar(logged, row)]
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
