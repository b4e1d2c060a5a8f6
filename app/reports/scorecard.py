"""The parts of a comparison's report that speak of metrics and segments."""

from app.reports import phrases
from app.reports.parts import MAX_BARS, MAX_TABLE_ROWS, Badge, Json, Rows, Section, Table
from app.reports.plots import Bar, Forest
from app.reports.wording import MISSING, count, exact_percent, label, number, quoted, span, within

_WHY = {
    "thin_segment": "too few episodes to judge",
    "unreliable": "fails the checks",
    "no_interval": "no interval",
    "same_as_baseline": "acts as the baseline does",
    "same_as_logging_policy": "acts as the logging policy does",
}
_MOST_PLOTS = 4


def baseline_name(result: Json) -> str:
    return "the logging policy" if result.get("baseline") is None else quoted(result["baseline"])


def lower_is_better(result: Json) -> bool:
    return any(metric["direction"] == "lower" for metric in result.get("metrics", ())[:1])


def guardrails(result: Json, policy: str) -> list[Json]:
    return [row for row in _rows(result, False) if row["policy"] == policy and row["guardrail"]]


def _rows(result: Json, in_segments: bool) -> list[Json]:
    """But for the baseline's own. A result that an earlier release stored has none."""
    rows = (row for row in result.get("scorecard", ()) if row["policy"] != result["baseline"])
    return [row for row in rows if (row["segment"] is not None) == in_segments]


def sections(result: Json, settings: Json, lead: str) -> list[Section]:
    """None for a plain ranking, whose own table says as much."""
    rows, segments = _rows(result, False), _rows(result, True)
    asked = any(settings.get(name) for name in ("metrics", "baseline", "target_lift"))
    if not (segments or (rows and asked)):
        return []
    tests = [test for test in result["segment_tests"] if test["policy"] == lead]
    shown = [test for at, test in enumerate(tests) if at == 0 or test["differ"]][:_MOST_PLOTS]
    plots = [_plot(test, rows, segments, result, settings) for test in shown]
    whole = _metrics(rows, result, settings, lead)
    return [whole, *plots, *([_segments(segments, lead)] if segments else [])]


def _percents(row: Json) -> tuple[float | None, float | None, float | None]:
    value, lower, upper = (None if x is None else 100 * x for x in phrases.estimate(row, "lift"))
    return value, lower, upper


def _lift(row: Json) -> tuple[str, str]:
    """The lift and its interval. Where that has no ends, the difference's stand in."""
    value, lower, upper = _percents(row)
    if lower is None or upper is None:
        ends = span(row["difference_lower"], row["difference_upper"], signed=True)
        ends += " (difference)" * (ends != MISSING)
    else:
        ends = f"{_percent(lower)} to {_percent(upper)}"
    return MISSING if value is None else _percent(value), ends


def _percent(value: float, signed: bool = True) -> str:
    digits = 1 + len(f"{abs(value):.0f}") if 1 <= abs(value) < 1e6 else 2
    return f"{number(value, digits, signed)}%"


def _metrics(rows: list[Json], result: Json, settings: Json, lead: str) -> Section:
    metrics = {metric["metric"]: metric for metric in result["metrics"]}
    ranks = {row["policy"]: at for at, row in enumerate(result["policies"])} | {lead: -1}
    rows = sorted(rows, key=lambda row: ranks[row["policy"]])
    columns = ["Policy", "Metric", "Value", "Lift", f"Its {phrases.interval(settings)}", "Decision"]
    guarded = any(row["guardrail"] for row in rows)
    planned = any(row["episodes_needed"] for row in rows)
    body: Rows = [
        [
            label(row["policy"]),
            label(row["metric"]),
            phrases.cells(row)[0],
            *_lift(row),
            Badge(row["decision"]),
            *[Badge(row["guardrail"]) if row["guardrail"] else ""] * guarded,
            *[count(row["episodes_needed"]) if row["decision"] == "undecided" else ""] * planned,
            ", ".join(row["reasons"]),
        ]
        for row in rows[:MAX_TABLE_ROWS]
    ]
    columns += ["Guardrail"] * guarded + ["Episodes needed"] * planned + ["Reasons"]
    levels = {row["metric"]: row for row in rows}
    told = "; ".join(_described(each, levels[name]) for name, each in metrics.items())
    caption = f"A lift is the change from {baseline_name(result)}, which has: {told}."
    return Section("Scorecard", caption, Table(columns, body, len(rows), text_columns=2))


def _described(metric: Json, row: Json) -> str:
    facts = ["less is better"] * (metric["direction"] == "lower")
    if metric["max_harm"] is not None:
        facts.append(f"may worsen by {exact_percent(metric['max_harm'])}")
    text = f"{label(row['metric'])} {within(row['baseline_value'], row['lower'], row['upper'])}"
    return text + f" ({', '.join(facts)})" * bool(facts)


def _plot(
    test: Json, rows: list[Json], segments: list[Json], result: Json, settings: Json
) -> Section:
    (whole,), own = (
        [row for row in each if (row["policy"], row["metric"]) == (test["policy"], test["metric"])]
        for each in (rows, segments)
    )
    if len(own) > MAX_BARS:
        shown = sorted(
            own, key=lambda row: (row["decision"] == "undecided", -row["n_trajectories"])
        )
        own, cut = shown[:MAX_BARS], phrases.first_of(len(own), MAX_BARS, "decided or largest")
    else:
        cut = ""
    bars = [
        Bar(name, *_percents(row), tone, row["decision"], _note(row))
        for name, row in [("Whole log", whole), *((label(row["segment"]), row) for row in own)]
        for tone in ["unreliable" if row["undecided_because"] in _WHY else row["decision"]]
    ]
    caption = f"In percent, against {baseline_name(result)}. {_finding(test)}"
    if settings.get("ci") is not None:
        caption += (
            f" With {phrases.confidence(settings)} confidence, all segments' bars hold at once."
        )
    title = f"Lift of {quoted(test['policy'])} in {label(test['metric'])}, by segment"
    return Section(title, caption + cut, Forest(bars, 0, "no change", signed=True))


def _note(row: Json) -> str:
    why = _WHY.get(row["undecided_because"])
    return f"{count(row['n_trajectories'])} episodes" + (f": {why}" if why else "")


def _finding(test: Json) -> str:
    if test["p_value"] is None:
        return "Too few segments can be judged to say whether they differ."
    if test["differ"]:
        return "The segments differ by more than chance."
    return "The segments differ by no more than chance could explain."


def _segments(rows: list[Json], lead: str) -> Section:
    rows = sorted(rows, key=lambda row: (row["policy"] != lead, row["decision"] == "undecided"))
    body: Rows = [
        [
            *(label(row[key]) for key in ("policy", "metric", "segment")),
            *_lift(row),
            _detectable(row),
            Badge(row["decision"]),
            ", ".join(row["reasons"]),
        ]
        for row in rows[:MAX_TABLE_ROWS]
    ]
    columns = ["Policy", "Metric", "Segment", "Lift", "Its interval", "Detectable", "Decision"]
    caption = "A detectable lift is one that this log would find four times in five."
    return Section("Segments", caption, Table([*columns, "Reasons"], body, len(rows), 3))


def _detectable(row: Json) -> str:
    lift = row["minimum_detectable_lift"]
    return MISSING if lift is None else _percent(100 * lift, signed=False)


def segment_remark(result: Json, lead: str) -> str:
    """For whom the leading policy is worse, and whether its segments differ at all."""
    tests = [test for test in result.get("segment_tests", ()) if test["policy"] == lead]
    if not tests:
        return ""
    differing = [label(test["metric"]) for test in tests if test["differ"]]
    remark = f"The effect of {quoted(lead)} on {' and '.join(differing)} differs by segment."
    remark = remark if differing else _finding(tests[0])
    hurt = [x for x in _rows(result, True) if x["policy"] == lead and x["decision"] == "worse"]
    if hurt and differing:
        places = [f"{label(x['metric'])} {_lift(x)[0]} in {quoted(x['segment'])}" for x in hurt[:3]]
        remark += f" It is worse for some: {', '.join(places)}{', and more' * (len(hurt) > 3)}."
    return f" {remark}"
