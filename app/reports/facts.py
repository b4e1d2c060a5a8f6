"""What a report is about: its policy, its log and its date."""

from datetime import datetime

from app.origin import ORIGIN
from app.reports.parts import Json
from app.reports.wording import label, quoted
from estimators.fields import TARGETS

_MOST_NAMES = 6


def facts(analysis: str, settings: Json) -> dict[str, str]:
    policies = policies_of(analysis, settings)
    found = {
        "Policies" if len(settings.get("policies", ())) > 1 else "Policy": policies,
        "Log": log_of(settings),
        "Only where": _conditions(settings.get("where") or {}),
        "Reward": _columns(settings, "reward") if not settings.get("metrics") else "",
        "Date": _date(settings.get(ORIGIN, {}).get("date")),
    }
    return {name: text for name, text in found.items() if text}


def log_of(settings: Json) -> str:
    """Its name and, since a name may move on to another dataset, the end of its id."""
    names, id = settings.get(ORIGIN, {}).get("names"), settings.get("dataset_id")
    if id is None:
        return "sent in the request"
    return f"{label(names[0])} (…{id[-6:]})" if names else label(id)


def policies_of(analysis: str, settings: Json) -> str:
    if analysis in ("improvements", "expectations"):
        return "learned from the log" * (analysis == "improvements")
    if names := settings.get("policies"):
        return _listed([label(name) for name in names])
    columns = (_columns(settings, field) for field in TARGETS)
    stored = ORIGIN not in settings and settings.get("dataset_id")
    return next(filter(None, columns), "the log's target" if stored else "sent in the request")


def _date(stamp: str | None) -> str:
    return f"{datetime.fromisoformat(stamp):%d %B %Y, %H:%M} UTC".lstrip("0") if stamp else ""


def _columns(settings: Json, field: str) -> str:
    names = settings.get(ORIGIN, {}).get("columns", {}).get(field, [])
    return f"column{'s' * (len(names) > 1)} {_listed(list(map(quoted, names)))}" if names else ""


def _conditions(where: Json) -> str:
    return "; ".join(f"{label(name)} is {_condition(given)}" for name, given in where.items())


def _condition(given: object) -> str:
    if isinstance(given, dict) and "exactly" in given:
        return _condition(given["exactly"])
    if isinstance(given, dict):
        ends = {"from": given.get("from"), "up to": given.get("to")}
        return " ".join(f"{end} {label(at)}" for end, at in ends.items() if at is not None)
    return _listed(list(map(label, given)), " or ") if isinstance(given, list) else label(given)


def _listed(names: list[str], between: str = ", ") -> str:
    more = len(names) - _MOST_NAMES
    return between.join(names[:_MOST_NAMES]) + f" and {more:,} more" * (more > 0)
