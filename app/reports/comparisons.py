"""The report of `comparisons`."""

from app.reports import phrases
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
    rows = [phrases.with_verdict_on("difference", row) for row in result["policies"]]
    by_risk = result["behavior_risk"] is not None
    usable = [row for row in rows if row["reliability"] != "unreliable"]
    winners = [row for row in rows if row["policy"] == result["recommended"] and not by_risk]
    lead = (winners or usable or rows)[0]
    logger = {end: result[f"behavior_{end}"] for end in ("value", "lower", "upper")}
    # However long the list, the policy that the answer names is drawn.
    drawn = rows[:MAX_BARS] if lead in rows[:MAX_BARS] else [*rows[: MAX_BARS - 1], lead]
    cut = phrases.first_of(len(rows), MAX_BARS, "best")
    # An unreliable policy's wins mean nothing, and they are taken from the others' shares.
    chances = sum(row["probability_best"] or 0 for row in usable) > 0.95 and len(rows) > 1
    chance = Figure("It ranks first in", percent(lead["probability_best"]), "of resamples")
    plots = [_gains(drawn, settings, cut), _ranking(drawn, result, settings, cut, chances)]
    answer, detail = _answer(rows, lead, settings), _detail(rows, lead)
    if by_risk and usable:
        answer = _risk_answer(lead, result, settings)
        detail += f" By its mean, {quoted(lead['policy'])} is {lead['decision']}."
    return Report(
        question="Which policy is best, and does it beat the logging policy?",
        answer=answer,
        detail=detail,
        reliability=lead["reliability"],
        reasons=lead["reasons"],
        figures=[
            phrases.figure(f"Value of {quoted(lead['policy'])}", lead),
            phrases.figure("Logging policy", logger),
            chance if chances else phrases.size_figure(lead["effective_sample_size"], result),
            phrases.log_figure(result),
        ],
        sections=[
            *(plots[::-1] if by_risk else plots),
            _table(rows, result, settings),
            *_accuracy(result),
            *phrases.fitted(result),
        ],
        other_reasons=phrases.reasons_of(rows),
    )


def _answer(rows: list[Json], lead: Json, settings: Json) -> str:
    one = quoted(lead["policy"]) if len(rows) == 1 else None
    if lead["decision"] == "better":
        gain = phrases.stated(lead, settings, "difference", phrases.per_unit(settings))
        return f"{quoted(lead['policy'])} beats the logging policy by {gain}."
    if lead["reliability"] == "unreliable":
        return f"This log cannot tell whether {one or 'any of these policies'} is an improvement."
    if all(row["decision"] == "worse" for row in rows):
        return f"{one or 'Every policy'} is worse than the logging policy."
    if lead["undecided_because"] == "no_interval":
        return f"{quoted(lead['policy'])} leads, but with no intervals nothing is decided."
    if one:
        return f"{one} is not shown to beat the logging policy."
    return "No policy is shown to beat the logging policy."


def _risk_answer(lead: Json, result: Json, settings: Json) -> str:
    logged = within(result["behavior_risk"], lead["risk_lower"], lead["risk_upper"])
    return (
        f"{quoted(lead['policy'])} leads by {_criterion(result, settings)}, at"
        f" {phrases.stated(lead, settings, 'risk')} to the logging policy's {logged}."
    )


def _detail(rows: list[Json], lead: Json) -> str:
    detail = f"Against the logging policy's mean return: {phrases.tally(rows, 'decision')}."
    if tipping := lead.get("tipping_point"):
        detail += (
            f" A hidden confounder that moved an action's odds by a factor of {number(tipping)}"
            f" would undo the decision on {quoted(lead['policy'])}."
        )
    if lead is not rows[0]:
        why = "its estimate is unreliable"
        if rows[0]["reliability"] != "unreliable":
            why = "it is not shown to beat the logging policy"
        detail += f" {quoted(rows[0]['policy'])} ranks first, but {why}."
    return detail


def _gains(rows: list[Json], settings: Json, cut: str) -> Section:
    bars = [
        Bar(label(row["policy"]), *phrases.estimate(row, "difference"), tone, tone)
        for row in rows
        for tone in ["unreliable" if row["reliability"] == "unreliable" else row["decision"]]
    ]
    caption = phrases.dots(settings)
    if settings.get("ci") is not None:
        caption = (
            f"With {phrases.confidence(settings)} confidence, all the bars hold at once. A policy"
            " is better only if its whole bar lies right of the line and it is not unreliable."
        )
    forest = Forest(bars, 0, "no gain", signed=True)
    return Section("Gain over the logging policy", caption + cut, forest)


def _criterion(result: Json, settings: Json) -> str:
    level = exact_percent(settings["level"])
    return {
        "value": "value",
        "lower": "the interval's lower end",
        "quantile": f"the return's {level} quantile",
        "cvar": f"the mean of the worst {level} of returns",
    }[result["rank_by"]]


def _ranking(rows: list[Json], result: Json, settings: Json, cut: str, chances: bool) -> Section:
    key = "value" if result["behavior_risk"] is None else "risk"
    bars = [
        phrases.value_bar(
            f"{row['rank']}. {label(row['policy'])}", row, key, _chance(row) * chances
        )
        for row in rows
    ]
    used = dict.fromkeys(row.get("estimator") or result["estimator"] for row in rows)
    estimator = " or ".join(used) if key == "value" else "cdf_sntis"
    return Section(
        f"Ranking by {_criterion(result, settings)}",
        f"{phrases.dots(settings)} The estimator is {estimator}.{cut}",
        Forest(bars, result[f"behavior_{key}"], "logging policy"),
    )


def _chance(row: Json) -> str:
    chance = row["probability_best"]
    return f"first in {percent(chance)} of resamples" if chance else ""


def _table(rows: list[Json], result: Json, settings: Json) -> Section:
    extra = {"risk": "CVaR" if result["rank_by"] == "cvar" else "Quantile", "true_value": "True"}
    extra = {key: name for key, name in extra.items() if any(r[key] is not None for r in rows)}
    columns = ["Policy", "Value", *extra.values(), "Gain", f"Its {phrases.interval(settings)}"]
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
    return Section("Policies, best first", "", Table(columns, body, len(rows)))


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
