"""A comparison's decision, in a manager's words."""

from collections.abc import Sequence

from estimators.analyses.compare.results import Comparison, ScoreRow
from estimators.spelling import label


def _rivals(result: Comparison) -> list[ScoreRow]:
    """By the first metric, best first."""
    first = result.metrics[0].metric
    rows = {x.policy: x for x in result.scorecard if x.segment is None and x.metric == first}
    return [rows[x.policy] for x in result.policies if x.policy != result.baseline]


def leading(result: Comparison) -> ScoreRow:
    """The recommended policy, or else the one that comes nearest to it."""
    breached = {
        x.policy for x in result.scorecard if x.segment is None and x.guardrail == "breached"
    }

    def distance(row: ScoreRow) -> tuple[bool, ...]:
        out = row.decision == "worse" or row.policy in breached
        faults = row.reliability == "unreliable", out, row.decision == "worse"
        return row.policy != result.recommended, *faults, row.decision != "better"

    return min(_rivals(result), key=distance)


def headline(result: Comparison, lead: ScoreRow) -> str:
    rows = _rivals(result)
    against = "the logging policy" if result.baseline is None else _quoted(result.baseline)
    name, effect = _quoted(lead.policy), f"{_effect(lead)} against {against}"
    effect += ", where less is better" * (result.metrics[0].direction == "lower")
    own = [x for x in result.scorecard if x.segment is None and x.policy == lead.policy]
    guardrails = [row for row in own if row.guardrail]
    if lead.policy == result.recommended:
        return f"Ship {name}: {effect}{_holding(len(guardrails))}.{_caution([lead, *guardrails])}"
    if lead.reliability == "unreliable":
        subject = name if len(rows) == 1 else "any of these policies"
        return f"This log cannot tell whether {subject} beats {against}."
    if len(rows) > 1 and all(row.decision == "worse" for row in rows):
        return (
            f"Do not ship any: each is worse than {against}. At best, {name} has {_effect(lead)}."
        )
    if lead.decision == "worse":
        return f"Do not ship {name}: it is worse, with {effect}."
    if breached := [row for row in guardrails if row.guardrail == "breached"]:
        return f"Do not ship {name}: {effect}, but {_breaching(breached)}."
    if lead.decision == "better":
        return _held_back(name, effect, guardrails)
    if lead.undecided_because in ("same_as_baseline", "same_as_logging_policy"):
        return f"Nothing to ship: {name} acts as {against} does."
    return f"No decision yet: {name} has {effect}.{_outlook(lead, result.metrics[0].direction)}"


def _held_back(name: str, effect: str, guardrails: Sequence[ScoreRow]) -> str:
    """Of a policy that is better and breaches nothing, yet is not recommended."""
    if doubted := [row for row in guardrails if row.guardrail == "undecided"]:
        harm = f"too much harm is not ruled out for {' or '.join(map(_effect, doubted[:3]))}"
        return f"No decision yet: {name} has {effect}, but {harm}."
    return f"Do not ship {name}: {effect}, but its tail is worse."


def _breaching(rows: Sequence[ScoreRow]) -> str:
    verb = "breaches its guardrail" if len(rows) == 1 else "breach their guardrails"
    return f"{' and '.join(map(_effect, rows[:3]))} {verb}"


def _holding(count: int) -> str:
    words = {0: "", 1: "; the guardrail holds", 2: "; both guardrails hold"}
    return words.get(count, f"; all {count} guardrails hold")


def _caution(rows: Sequence[ScoreRow]) -> str:
    doubted = any(row.reliability != "ok" for row in rows)
    return " The checks advise caution." * doubted


def _outlook(row: ScoreRow, direction: str) -> str:
    if row.undecided_because == "no_interval":
        return " It has no interval."
    if row.episodes_needed and row.episodes_needed > row.n_trajectories:
        rounded = float(f"{row.episodes_needed:.2g}")
        return f" Finding the target lift takes about {rounded:,.0f} episodes."
    if row.minimum_detectable_lift is None:
        return ""
    change = "rise" if direction == "higher" else "fall"
    return (
        f" This log would find a {change} of {_percent(row.minimum_detectable_lift)[1:]} or more."
    )


def _effect(row: ScoreRow) -> str:
    """The lift or, where that has no ends, the difference."""
    if "no_variation" in row.reasons and row.difference_lower is None:
        return f"{label(row.metric)} (which never varies in this log)"
    relative = row.lift_lower is not None or (row.difference_lower is None and row.lift is not None)
    key, spell = ("lift", _percent) if relative else ("difference", "{:+.3g}".format)
    value, lower, upper = (getattr(row, key + end) for end in ("", "_lower", "_upper"))
    text = "unknown" if value is None else spell(value)
    ends = "" if lower is None or upper is None else f" ({spell(lower)} to {spell(upper)})"
    return f"{label(row.metric)} {text}{ends}"


def _percent(share: float) -> str:
    """An end that is clear of 0 is never rounded to it."""
    return f"{share:+,.1%}" if 0.001 <= abs(share) < 1e6 else f"{100 * share:+.2g}%"


def _quoted(name: str) -> str:
    return f"'{label(name)}'"
