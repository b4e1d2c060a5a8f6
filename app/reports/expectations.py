"""The report of `expectations`."""

from app.reports import phrases
from app.reports.parts import Figure, Json, Report, Rows, Section, Table
from app.reports.plots import Forest
from app.reports.wording import count

_QUANTITIES = {
    "weighted": "Weighted",
    "ordinary": "Ordinary",
    "normalizing_constant": "Normalising constant",
    "log_normalizing_constant": "Its logarithm",
}


def outline(result: Json, settings: Json) -> Report:
    weighted, reliability = result["weighted"], result["weighted"]["reliability"]
    answer = f"The expectation under the target is {phrases.stated(weighted, settings)}."
    if weighted["value"] is None or reliability == "unreliable":
        answer = "These draws cannot tell the expectation under the target."
    bars = [phrases.value_bar(_QUANTITIES[key], result[key]) for key in ("weighted", "ordinary")]
    rows: Rows = [
        (name, *phrases.cells(result[key]), *phrases.verdict(result[key]))
        for key, name in _QUANTITIES.items()
    ]
    columns = ["Quantity", "Value", phrases.interval(settings), "Reliability", "Reasons"]
    caption = f"{phrases.dots(settings)} The two agree where the normalising constant is 1."
    return Report(
        question="What is the expectation under the target, from draws of the proposal?",
        answer=answer,
        detail="The weighted estimate holds however the densities are scaled. The ordinary one"
        " needs both to be normalised.",
        reliability=reliability,
        reasons=weighted["reasons"],
        figures=[
            phrases.figure("Weighted estimate", weighted),
            phrases.figure("Normalising constant", result["normalizing_constant"]),
            Figure("Effective draws", count(result["effective_sample_size"]), "after weighting"),
            Figure("Draws", count(result["n_samples"]), "".join(phrases.clusters(result))),
        ],
        sections=[
            Section("The two estimates", caption, Forest(bars)),
            Section("Estimates", "", Table(columns, rows)),
        ],
        other_reasons=phrases.reasons_of([result[key] for key in _QUANTITIES]),
        assumption="No check can show that the draws are independent, or that the proposal reaches"
        " everywhere that the target has mass.",
    )
