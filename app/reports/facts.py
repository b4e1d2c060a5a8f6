"""What a report is about: its policy, its log and its date."""

from datetime import datetime

from app.origin import ORIGIN, stands_for_array
from app.reports.parts import Json
from app.reports.wording import exact_percent, label, quoted
from estimators.fields import RULE, TARGETS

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
        return _listed([_named(name, fields.get(RULE)) for name, fields in names.items()])
    if rule := settings.get("data", {}).get(RULE):
        return _rule(rule)
    columns = (_columns(settings, field) for field in TARGETS)
    stored = ORIGIN not in settings and settings.get("dataset_id")
    return next(filter(None, columns), "the log's target" if stored else "sent in the request")


def _named(name: str, rule: Json | None) -> str:
    """With its rule, unless the name says as much."""
    if rule is None or (told := _rule(rule)).replace("“", "").replace("”", "") == name:
        return label(name)
    return f"{label(name)} ({told})"


def _rule(rule: Json) -> str:
    if (action := rule.get("action")) is not None:
        return f"always {quoted(action)}"
    if rule.get("uniform"):
        return "every action alike"
    if (table := rule.get("table")) is not None:
        return "a lookup table" + f", {quoted(table)}" * (not stands_for_array(table))
    if rule.get("mean") is not None:
        return f"a Gaussian with mean {_part(rule['mean'])} and deviation {_part(rule['std'])}"
    if rule.get("scores") is None:
        return f"the chances {_part(rule['probabilities'])}"
    scores = f"the scores {_part(rule['scores'])}"
    if (temperature := rule.get("temperature")) is not None:
        return f"a softmax of {scores}, at temperature {temperature:g}"
    if (k := rule.get("top_k")) is not None:
        return f"any of the {k:,} highest of {scores}"
    epsilon = rule.get("epsilon")
    at_random = f", but at random {exact_percent(epsilon)} of the time" if epsilon else ""
    return f"the highest of {scores}{at_random}"


def _part(given: float | str | list[str]) -> str:
    if isinstance(given, float | int):
        return f"{given:g}"
    if stands_for_array(given):
        return "as sent"
    return f"in {_listed(list(map(quoted, [given] if isinstance(given, str) else given)))}"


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
