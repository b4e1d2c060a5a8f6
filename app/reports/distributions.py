"""The report of `distributions`."""

from app.reports import phrases
from app.reports.parts import MAX_TABLE_ROWS, Json, Report, Rows, Section, Table
from app.reports.plots import Chart, Forest, Series
from app.reports.wording import count, exact_percent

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
    figures = [phrases.figure("Mean return", best, "mean")]
    if tail is not None and (tail in spoken or best["reliability"] == "unreliable"):
        figures.append(phrases.figure(f"Mean of the worst {_level(tail)}", tail, "cvar"))
    figures.append(phrases.logger_figure(result["behavior_value"], best, "mean"))
    plots = [_cdf(best, settings), _tails(best, settings)] if best["risk"] else []
    return Report(
        question="How is the return spread, and how bad is the tail?",
        answer=_answer(best, tail, settings),
        detail=_detail(best, tail),
        reliability=phrases.gravest(spoken),
        reasons=phrases.reasons_of(spoken),
        figures=[*figures, phrases.log_figure(result)],
        sections=[
            *plots,
            *([_risk_table(best, settings)] if plots else []),
            _table(rows, result, settings),
            *phrases.fitted(result),
        ],
        other_reasons=phrases.reasons_of([*rows, *best["risk"]]),
    )


def _level(row: Json) -> str:
    return exact_percent(row["level"])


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


def _detail(best: Json, tail: Json | None) -> str:
    if tail is None:
        return "No estimator has a value on this log."
    if "unreliable" in (best["reliability"], tail["reliability"]):
        return f"The numbers are by {best['estimator']}. Those marked unreliable fail the checks."
    quantile = phrases.cells(tail, "quantile")[0]
    return f"At least {_level(tail)} of episodes return {quantile} or less, by {best['estimator']}."


def _cdf(best: Json, settings: Json) -> Section:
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
    curve = Series("", [start, *returns], chances, "steps", lower, upper)
    chart = Chart([curve], "Return", "Cumulative probability", y_includes=(0, 1))
    return Section("Distribution of the return", caption, chart)


def _tails(best: Json, settings: Json) -> Section:
    rows = sorted(best["risk"], key=lambda row: row["level"])
    bars = [phrases.value_bar(f"Worst {_level(row)}", row, "cvar") for row in rows[:_MOST_LEVELS]]
    caption = phrases.dots(settings) + phrases.first_of(len(rows), _MOST_LEVELS, "lowest")
    forest = Forest(bars, best["mean"], "all episodes")
    return Section("Mean return of the worst episodes (CVaR)", caption, forest)


def _risk_table(best: Json, settings: Json) -> Section:
    interval = phrases.interval(settings)
    rows: Rows = [
        [
            _level(row),
            *phrases.cells(row, "quantile"),
            *phrases.cells(row, "cvar"),
            *phrases.verdict(row),
        ]
        for row in best["risk"][:MAX_TABLE_ROWS]
    ]
    columns = ["Level", "Quantile", interval, "CVaR", interval, "Reliability", "Reasons"]
    table = Table(columns, rows, len(best["risk"]))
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
