"""From a result to its page. Nothing here keeps state, so any thread may call it."""

import json
from functools import cache

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template

from app.origin import is_whole, request_of
from app.reports import terms, wording
from app.reports.facts import facts
from app.reports.outline import TRUST, outline, sentence
from app.reports.parts import Json, Table

_MOST_NOTES = 20


def render_report(analysis_name: str, result: Json, settings: Json) -> str:
    """One HTML page, with no scripts and no outside loads.

    `result` is the analysis's JSON result, and `settings` is `Prepared.settings`.
    """
    report, request = outline(analysis_name, result, settings), request_of(settings)
    reasons = {code: sentence(code, result) for code in (*report.reasons, *report.other_reasons)}
    tables = [section.body for section in report.sections if isinstance(section.body, Table)]
    return _template().render(
        analysis=analysis_name,
        report=report,
        facts=facts(analysis_name, settings),
        trust=TRUST[report.reliability],
        reasons=[(code, reasons[code]) for code in report.reasons],
        other_reasons=[pair for pair in reasons.items() if pair[0] not in report.reasons],
        terms=terms.terms(report, [*reasons.values()]),
        estimators=terms.estimators(report, [*reasons.values()]),
        table_widths=sorted({table.width for table in tables}),
        notes=result.get("notes", [])[:_MOST_NOTES],
        settings={name: x for name, x in request.items() if isinstance(x, str | float | int)},
        request=json.dumps(request, indent=2, ensure_ascii=False),
        is_whole=is_whole(settings),
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=ChoiceLoader([PackageLoader("app.reports", x) for x in ("templates", "static")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(within=wording.within, span=wording.span, count=wording.count)
    environment.filters["label"] = wording.label
    return environment.get_template("page.html")
