"""What a report says, apart from how it looks. The page and the terminal both print this."""

from collections.abc import Callable

from app.reports import (
    comparisons,
    distributions,
    estimates,
    expectations,
    improvements,
    state_values,
)
from app.reports.parts import Json, Report
from estimators import REASONS

_OUTLINES: dict[str, Callable[[Json, Json], Report]] = {
    "estimates": estimates.outline,
    "comparisons": comparisons.outline,
    "distributions": distributions.outline,
    "state-values": state_values.outline,
    "improvements": improvements.outline,
    "expectations": expectations.outline,
}

# Each reliability as a heading and a sentence.
TRUST = {
    "ok": ("The checks passed", "Nothing in the data speaks against this answer."),
    "caution": ("Use with caution", "This answer may be less certain than it looks."),
    "unreliable": ("Do not rely on this", "The data cannot support an answer."),
}


def outline(analysis_name: str, result: Json, settings: Json) -> Report:
    return _OUTLINES[analysis_name](result, settings)


def sentence(code: str, result: Json) -> str:
    """What a reason means and what to do. The result's own sentence may name an episode."""
    for item in result.get("diagnostics", result).get("explanations", ()):
        if item["code"] == code:
            return str(item["message"])
    # A stored result may be older than today's list of reasons.
    return REASONS[code].message if code in REASONS else f"{code.replace('_', ' ').capitalize()}."
