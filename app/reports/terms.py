"""The terms that a report uses, in plain words."""

import re
from collections.abc import Iterator

from app.reports.parts import Badge, Report, Table
from app.reports.plots import Forest
from estimators import CATALOGUE, CDF_ESTIMATORS

# Each term: how to find it in a report, and what it means.
_TERMS = {
    "Policy": ("polic", "A rule that chooses the action in each situation."),
    "Logging policy": (
        "logging policy",
        "The policy that was in use when the log was made: what was really done.",
    ),
    "Target policy": ("target policy", "The policy that is asked about. It was not run."),
    "Episode": (
        "episode",
        "One run of decisions from start to end, such as a patient's course or one page view.",
    ),
    "Return, value": (
        r"\breturns?\b|is worth",
        "The return is the sum of an episode's rewards. A policy's value is its average return.",
    ),
    "Interval": (
        "interval",
        "The range in which the true number plausibly lies. A 95% interval is built to hold it 19"
        " times in 20. The wider it is, the less the log can say.",
    ),
    "Lift": (r"\blift\b", "A difference as a share of the value that it is measured from."),
    "Undecided": ("undecided", "The log cannot show which is better. They may still differ."),
    "Segment": ("segment", "A part of the log, such as one device or one country."),
    "Guardrail": ("guardrail", "A metric that must be shown not to worsen by more than a limit."),
    "Weight": (
        r"\bweight",
        "How much a logged episode counts: more if the policy would have acted as the log did, and"
        " nothing if it never would.",
    ),
    "Effective number": (
        "effective (episode|cluster|draw|sample)",
        "How many equally weighted ones would give as sure an answer. Far fewer than were logged"
        " means that the log seldom does what is asked about.",
    ),
    "Cluster": ("cluster", "Episodes that belong together, such as one user's. They count as one."),
    "State": (r"\bstates?\b", "The situation in which an action was chosen."),
    "Quantile": ("quantile", "The return that a given share of episodes do not exceed."),
    "CVaR": ("cvar", "Conditional value at risk: the average return of the worst episodes."),
    "Variance": ("variance", "How widely numbers scatter about their average."),
    "Weighted, ordinary": (
        r"\bordinary\b(?! importance)",
        "Two ways to average under weights. The weighted one is steadier, and the one to quote.",
    ),
    "Target, proposal": (
        "proposal",
        "The draws came from the proposal distribution. The question is about the target one.",
    ),
    "Marginal weights": (
        "marginal|n_step_pdis",
        "Weights from how often a policy comes to each state. They vary less than an episode's,"
        " but are themselves estimated. n_step_pdis says how many last steps are weighted exactly.",
    ),
    "Slot": (
        r"\bslots?\b|sniips|\biips|pseudo_inverse|snpi",
        "A place in a list that was shown. iips and sniips weigh each slot alone, so they assume"
        " that its reward depends on its own item. pseudo_inverse and snpi assume that slots'"
        " effects add up.",
    ),
    "Group of actions": (
        "mips|offcem",
        "Actions that are alike, such as a category. mips and snmips assume that the group decides"
        " the reward. offcem and snoffcem leave the differences within a group to a model.",
    ),
    "Normalising constant": (
        "normalising constant",
        "The average weight. It is 1 where both densities sum to 1.",
    ),
    "Held out": ("held.out", "Kept back while learning, to give a fair test."),
    "Resample": ("resample", "The log, drawn again at random from itself, to see what is chance."),
    "Standard error": ("standard error", "How far an estimate typically lies from the truth."),
    "pscore": ("pscore", "The chance that the logging policy gave to the action that it took."),
    "Estimator": (
        "estimator",
        "A method of working out the answer from the log. Several are run, as a check on each"
        " other. Importance sampling reweights the logged rewards, the direct method predicts them"
        " with a model, and doubly robust methods do both.",
    ),
}
_ESTIMATORS = CATALOGUE | CDF_ESTIMATORS


def estimator_title(code: str) -> str:
    """A stored result may name an estimator that is gone."""
    return _ESTIMATORS[code].title if code in _ESTIMATORS else code


def terms(report: Report, sentences: list[str]) -> list[tuple[str, str]]:
    """Those that the report or these sentences use."""
    text = " ".join([*_texts(report), *sentences]).lower()
    return [(term, meaning) for term, (mark, meaning) in _TERMS.items() if re.search(mark, text)]


def estimators(report: Report, sentences: list[str]) -> list[tuple[str, str]]:
    words = set(re.findall(r"\w+", " ".join([*_texts(report), *sentences])))
    return [
        (code, f"{row.title} ({row.reference}).")
        for code, row in _ESTIMATORS.items()
        if code in words
    ]


def _texts(report: Report) -> Iterator[str]:
    yield from (report.question, report.answer, report.detail)
    for figure in report.figures:
        yield from (figure.label, figure.note)
    for section in report.sections:
        yield from (section.title, section.caption)
        if isinstance(body := section.body, Table):
            yield from body.columns
            yield from {x.tone for row in body.rows for x in row if isinstance(x, Badge)}
            if "Estimator" in body.columns:
                yield from (str(row[body.columns.index("Estimator")]) for row in body.rows)
        elif isinstance(body, Forest):
            yield from (bar.note for bar in body.bars)
