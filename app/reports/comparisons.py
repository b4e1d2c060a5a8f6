"""The report of `comparisons`."""

from app.reports import phrases, scorecard
from app.reports.parts import (
    MAX_BARS,
    MAX_TABLE_ROWS,
    Badge,
    Figure,
    Json,
    Report,
    Rows,
    Section,
    Table,
)
from app.reports.plots import Bar, Forest
from app.reports.wording import count, exact_percent, label, number, percent, quoted, within

_TOP_K = 3


def outline(result: Json, settings: Json) -> Report:
    baseline, base = result.get("baseline"), scorecard.baseline_name(result)
    rows = [phrases.with_verdict_on("difference", row) for row in result["policies"]]
    rivals = [row for row in rows if row["policy"] != baseline]
    usable = [row for row in rows if row["reliability"] != "unreliable"]
    lead = _lead(rivals, result)
    level = {end: result[f"behavior_{end}"] for end in ("value", "lower", "upper")}
    level["risk"] = result["behavior_risk"]
    level = next((row for row in rows if row["policy"] == baseline), level)
    # However long the list, the policy that the answer names is drawn.
    drawn = rows[:MAX_BARS] if lead in rows[:MAX_BARS] else [*rows[: MAX_BARS - 1], lead]
    cut = phrases.first_of(len(rows), MAX_BARS, "best")
    # An unreliable policy's wins mean nothing, and they are taken from the others' shares.
    chances = sum(row["probability_best"] or 0 for row in usable) > 0.95 and len(rows) > 1
    chance = Figure("It ranks first in", percent(lead["probability_best"]), "of resamples")
    size = phrases.size_figure(lead["effective_sample_size"], result)
    by_risk, drawn_rivals = level["risk"] is not None, [x for x in drawn if x["policy"] != baseline]
    # Each value's own interval is not drawn: beside the line, it can contradict the decision.
    plots = [_ranking(drawn, result, level, settings, cut, chances)] if by_risk else []
    plots.append(_gains(drawn_rivals, base, settings, cut, chances and not by_risk))
    judged = [lead, *scorecard.guardrails(result, lead["policy"])]
    return Report(
        question=f"Which policy is best, and does it beat {base}?",
        answer=result.get("headline") or _stored_answer(result),
        detail=_detail(rivals, lead, result, settings, level),
        reliability=phrases.gravest(judged),
        reasons=phrases.reasons_of(judged),
        figures=[
            phrases.figure(f"Value of {quoted(lead['policy'])}", lead),
            phrases.figure("Logging policy" if baseline is None else f"Value of {base}", level),
            chance if chances and lead is rows[0] else size,
            phrases.log_figure(result),
        ],
        sections=[
            *scorecard.sections(result, settings, lead["policy"]),
            *plots,
            _table(rows, result, settings),
            *_accuracy(result),
            *phrases.fitted(result),
        ],
        other_reasons=phrases.reasons_of([*rows, *result.get("scorecard", ())]),
    )


def _lead(rivals: list[Json], result: Json) -> Json:
    """The policy that the headline speaks of."""
    name = result.get("leading") or result["recommended"]
    return next((row for row in rivals if row["policy"] == name), rivals[0])


def _stored_answer(result: Json) -> str:
    """A result that an earlier release stored has no headline."""
    if result["recommended"] is None:
        return "No policy is shown to beat the logging policy."
    return f"{quoted(result['recommended'])} beats the logging policy."


def _detail(rivals: list[Json], lead: Json, result: Json, settings: Json, level: Json) -> str:
    name, base = quoted(lead["policy"]), scorecard.baseline_name(result)
    detail = f"Against {base}: {phrases.tally(rivals, 'decision')}."
    if lead["reliability"] != "unreliable" and lead["difference"] is not None:
        gain = phrases.cells(lead, "difference", signed=True)[0]
        ratio = any(metric["is_ratio"] for metric in result.get("metrics", ())[:1])
        detail += (
            f" For {name}, the difference is {gain}{phrases.per_unit(settings) * (not ratio)}."
        )
        if level["risk"] is not None and lead["risk"] is not None:
            own, theirs = phrases.stated(lead, settings, "risk"), phrases.estimate(lead, "risk")[1:]
            detail += f" By {_criterion(result, settings)} it has {own},"
            detail += f" and {base} {within(level['risk'], *theirs)}."
    if tipping := lead.get("tipping_point"):
        detail += (
            f" A hidden confounder that moved an action's odds by a factor of {number(tipping)}"
            f" would undo the decision on {name}."
        )
    detail += scorecard.segment_remark(result, lead["policy"])
    if lead is not (first := rivals[0]):
        detail += f" {quoted(first['policy'])} ranks higher, but {_passed_over(first, result)}."
    return detail


def _passed_over(row: Json, result: Json) -> str:
    if row["reliability"] == "unreliable":
        return "its estimate is unreliable"
    guardrails = scorecard.guardrails(result, row["policy"])
    if breached := [label(x["metric"]) for x in guardrails if x["guardrail"] == "breached"]:
        return f"it breaches the guardrail on {' and '.join(breached)}"
    if row["decision"] == "better":
        return "it is not shown to be safe"
    return f"it is not shown to beat {scorecard.baseline_name(result)}"


def _gains(rows: list[Json], base: str, settings: Json, cut: str, chances: bool) -> Section:
    bars = [
        Bar(
            label(row["policy"]),
            *phrases.estimate(row, "difference"),
            tone,
            tone,
            _chance(row) * chances,
        )
        for row in rows
        for tone in ["unreliable" if row["reliability"] == "unreliable" else row["decision"]]
    ]
    caption = phrases.dots(settings)
    if settings.get("ci") is not None:
        caption = (
            f"With {phrases.confidence(settings)} confidence, all the bars hold at once. A policy"
            " is decided only if its whole bar is clear of the line and it is not unreliable."
        )
    forest = Forest(bars, 0, "no change", signed=True)
    return Section(f"Difference from {base}, on average", caption + cut, forest)


def _criterion(result: Json, settings: Json) -> str:
    level, costs = exact_percent(settings["level"]), scorecard.lower_is_better(result)
    return {
        "value": "value",
        "lower": f"the interval's {'upper' if costs else 'lower'} end",
        "quantile": f"the return's {level} quantile{' from the top' * costs}",
        "cvar": f"the mean of the worst {level} of returns",
    }[result["rank_by"]]


def _ranking(
    rows: list[Json], result: Json, level: Json, settings: Json, cut: str, chances: bool
) -> Section:
    bars = [
        phrases.value_bar(
            f"{row['rank']}. {label(row['policy'])}", row, "risk", _chance(row) * chances
        )
        for row in rows
    ]
    return Section(
        f"Ranking by {_criterion(result, settings)}",
        f"{phrases.dots(settings)} The estimator is cdf_sntis. This plot sets the order. Whether a"
        f" policy is better is decided on its average, in the next.{cut}",
        Forest(bars, level["risk"], label(result.get("baseline") or "logging policy")),
    )


def _chance(row: Json) -> str:
    chance = row["probability_best"]
    return f"first in {percent(chance)} of resamples" if chance else ""


def _table(rows: list[Json], result: Json, settings: Json) -> Section:
    extra = {"risk": "CVaR" if result["rank_by"] == "cvar" else "Quantile", "true_value": "True"}
    extra = {key: name for key, name in extra.items() if any(r[key] is not None for r in rows)}
    columns = [
        "Policy",
        "Value",
        *extra.values(),
        "Difference",
        f"Its {phrases.interval(settings)}",
    ]
    body: Rows = [
        [
            label(row["policy"]),
            phrases.cells(row)[0],
            *(number(row[key]) for key in extra),
            *phrases.cells(row, "difference", signed=True),
            count(row["effective_sample_size"]),
            Badge(row["decision"]),
            *phrases.verdict(row),
        ]
        for row in rows[:MAX_TABLE_ROWS]
    ]
    columns += [phrases.effective(result), "Decision", "Reliability", "Reasons"]
    used = dict.fromkeys(row.get("estimator") or result["estimator"] for row in rows)
    caption = f"Ranked by {_criterion(result, settings)}. The estimator is {' or '.join(used)}."
    return Section("Policies, best first", caption, Table(columns, body, len(rows)))


def _accuracy(result: Json) -> list[Section]:
    if not result["estimator_scores"]:
        return []
    k = min(_TOP_K, len(result["policies"]))
    tops = {row["estimator"]: row for row in result["top_k"] if row["k"] == k}
    scores = sorted(
        result["estimator_scores"],
        key=lambda row: (row["mean_squared_error"] is None, row["mean_squared_error"]),
    )
    rows = [
        [
            row["estimator"],
            *(number(row[key], 3) for key in ("mean_squared_error", "rank_correlation", "regret")),
            percent(row["type_i_error_rate"]),
            percent(row["type_ii_error_rate"]),
            number(tops[row["estimator"]]["sharpe_ratio"], 3),
        ]
        for row in scores
    ]
    columns = ["Estimator", "Squared error", "Rank correlation", "Regret@1", "Type I", "Type II"]
    caption = (
        f"A policy is safe if it is worth {number(result['safety_threshold'])} or more. Type I is"
        " the share of safe policies estimated as unsafe, and type II the reverse."
    )
    table = Table([*columns, f"SharpeRatio@{k}"], rows)
    return [Section("Estimators against the true values", caption, table)]
