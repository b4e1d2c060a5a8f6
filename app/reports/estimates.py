"""The report of `estimates`."""

from collections import defaultdict
from math import sqrt

from app.reports import phrases
from app.reports.parts import Json, Report, Rows, Section, Table
from app.reports.plots import Chart, Forest, Series
from app.reports.terms import estimator_title
from app.reports.wording import count, counted, label, number, percent, span

_SETTINGS = {
    "n_step_pdis": "k, the number of recent ratios",
    "threshold": "λ, the threshold",
    "bandwidth": "Bandwidth, in standard deviations",
}
_MOST_SPECTRA = 4


def outline(result: Json, settings: Json) -> Report:
    rows = phrases.best_first(result["estimates"], result["recommended"])
    best, diagnostics = rows[0], result["diagnostics"]
    return Report(
        question="What is this policy worth?",
        answer=phrases.valued("the target policy", best, settings),
        detail=phrases.against_logger(best, result["behavior_value"]),
        reliability=best["reliability"],
        reasons=best["reasons"],
        figures=[
            phrases.figure("Target policy", best),
            phrases.logger_figure(result["behavior_value"], best),
            phrases.size_figure(best["effective_sample_size"], result),
            phrases.log_figure(result),
        ],
        sections=[
            _intervals(rows, result, settings),
            *_sizes(diagnostics, result),
            *_weights(diagnostics),
            *_spectra(result["spectrum"], best["estimator"]),
            _table(rows, result, settings),
            _checks(diagnostics),
            *phrases.fitted(result),
        ],
        other_reasons=phrases.reasons_of(rows),
    )


def _intervals(rows: list[Json], result: Json, settings: Json) -> Section:
    quoted = result["recommended"] if rows[0]["reliability"] != "unreliable" else None
    bars = [
        phrases.value_bar(
            code + " (recommended)" * (code == quoted), row, note=estimator_title(code)
        )
        for row in rows
        for code in [row["estimator"]]
    ]
    return Section(
        "Each estimator against the logging policy",
        f"{phrases.dots(settings)} {result['recommended_reason']}",
        Forest(bars, result["behavior_value"], "logging policy"),
    )


def _sizes(diagnostics: Json, result: Json) -> list[Section]:
    steps, n = diagnostics["steps"], result.get("n_clusters") or result["n_trajectories"]
    unit = "cluster" if phrases.clusters(result) else "episode"
    if len(steps) < 2:
        return []
    sizes = Series(
        "", [row["step"] + 1 for row in steps], [row["effective_sample_size"] for row in steps]
    )
    caption = (
        f"How many of the {counted(n, unit)} still count at each step, once weighted by how"
        f" like the target they acted. The least is {count(diagnostics['effective_sample_size'])},"
        f" at step {diagnostics['worst_step'] + 1:,}."
    )
    chart = Chart(
        [sizes], "Step, counted from 1", phrases.effective(result), whole_x=True, y_includes=(0, n)
    )
    return [Section("Effective sample size by step", caption, chart)]


def _weights(diagnostics: Json) -> list[Section]:
    bins, zeros = diagnostics["weight_histogram"], diagnostics["n_zero_weights"]
    if not bins:
        return []
    places, n = range(len(bins)), zeros + sum(row["episodes"] for row in bins)
    series = [
        Series("Share of episodes", places, [100 * row["episodes"] / n for row in bins], "columns"),
        Series("Share of weight", places, [100 * row["share"] for row in bins], "columns"),
    ]
    ticks = [
        (place, number(sqrt(bins[place]["lower"] * bins[place]["upper"]), 2))
        for place in places[:: -max(1, (len(bins) + 1) // 4)]
    ]
    caption = "If most of the weight lies far to the right of most episodes, a few of them decide."
    if zeros:
        caption += f" Not drawn: {counted(zeros, 'episode')} with no weight."
    step = diagnostics["worst_step"] + 1
    x_label = f"Weight at step {step:,}, as a multiple of the mean (log scale)"
    chart = Chart(series, x_label, "Percent", y_includes=(0,), x_ticks=ticks)
    return [Section("The weights", caption, chart)]


def _spectra(spectrum: list[Json], recommended: str) -> list[Section]:
    searches = defaultdict(list)
    for row in spectrum:
        if row["value"] is not None:
            searches[row["estimator"], row["parameter"]].append(row)
    keys = sorted(searches, key=lambda key: key[0] != recommended)[:_MOST_SPECTRA]
    return [_spectrum(*key, searches[key]) for key in keys]


def _spectrum(estimator: str, parameter: str, rows: list[Json]) -> Section:
    """The settings tried lie on a geometric grid, so they are drawn evenly spaced."""
    rows = sorted(rows, key=lambda row: row["setting"])
    places, values = range(len(rows)), [row["value"] for row in rows]
    lower, upper = (
        [row["value"] + sign * 2 * (row["std_error"] or 0) for row in rows] for sign in (-1, 1)
    )
    chosen = [place for place in places if rows[place]["chosen"]]
    series = [
        Series("Estimate ± 2 standard errors", places, values, lower=lower, upper=upper),
        Series("Chosen", chosen, [values[place] for place in chosen], "dots"),
    ]
    ticks = [
        (place, count(setting) if parameter == "n_step_pdis" else number(setting, 2))
        for place in places[:: max(1, (len(rows) + 2) // 5)]
        for setting in [rows[place]["setting"]]
    ]
    return Section(
        f"How {parameter} moves {estimator}",
        "Each setting trades bias for variance. The one chosen is the steadiest that agrees with"
        " all the less biased ones.",
        Chart(series, _SETTINGS[parameter], "Value", x_ticks=ticks),
    )


def _table(rows: list[Json], result: Json, settings: Json) -> Section:
    columns = [
        "Estimator",
        "Value",
        phrases.interval(settings),
        phrases.effective(result),
        "Reliability",
    ]
    body: Rows = [
        [
            row["estimator"],
            *phrases.cells(row),
            count(row["effective_sample_size"]),
            *phrases.verdict(row),
        ]
        for row in rows
    ]
    return Section("Estimates", "", Table([*columns, "Reasons"], body))


def _checks(found: Json) -> Section:
    heaviest = ", ".join(
        f"{label(row['episode'])} ({percent(row['share'])})" for row in found["largest_episodes"]
    )
    rows = [
        ("Mean weight", "should be near 1", number(found["mean_weight"])),
        (
            "Pareto tail index",
            "above 0.7, huge weights may be unseen",
            number(found["pareto_k"], 2),
        ),
        ("Untried actions", "how often the target takes them", percent(found["unsupported_mass"])),
        ("Model residual", "the model's error, best near 0", number(found["model_residual"], 2)),
        (
            "Logged returns",
            "lowest to highest",
            span(found["lowest_return"], found["highest_return"]),
        ),
        ("Heaviest episodes", "with their share of the weight", heaviest or "none"),
    ]
    table = Table(["Check", "Meaning", "Found"], rows, text_columns=3)
    return Section("Diagnostics", "A dash marks a check that does not apply.", table)
