"""Short flags for a policy that is a rule: `--policy-scores s0,s1 --policy-epsilon 0.1`."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from app.cli.flags import Flag, IsColumn, _number, _set, usage_error
from app.data.rules import Rule
from estimators.fields import LOGGER_RULE, RULE

_PREFIXES = {RULE: "policy", LOGGER_RULE: "behavior"}
# --policy-action is a column of actions.
_WORDS = {"action": "always"}
_METAVARS = {
    **dict.fromkeys(("scores", "probabilities", "on"), "COLUMN,..."),
    **dict.fromkeys(("mean", "std"), "COLUMN|VALUE,..."),
    "action": "ACTION",
    "actions": "COUNT|ACTION,...",
    "table": "FILE",
}
# The form that each setting goes with.
_OWNERS = {
    **dict.fromkeys(("temperature", "epsilon", "top_k"), ("scores",)),
    "actions": ("uniform", "scores", "probabilities"),
    "std": ("mean",),
    "on": ("table",),
}


@dataclass(frozen=True)
class RuleFlag(Flag):
    """`path` ends in the rule's field, and in one of its parts."""

    @property
    def _part(self) -> str:
        return self.path[-1]

    @property
    def key(self) -> str:
        return "__".join(self.path)

    @property
    def names(self) -> list[str]:
        word = _WORDS.get(self._part, self._part).replace("_", "-")
        return [f"--{_PREFIXES[self.path[-2]]}-{word}"]

    @property
    def section(self) -> str:
        if self.by_name:
            return super().section
        return f"The {'target' if self.path[-2] == RULE else 'logging policy'} as a rule"

    @property
    def is_switch(self) -> bool:
        return self._part == "uniform" and not self.by_name

    @property
    def metavar(self) -> str:
        if self._part == "uniform":
            return "NAME"
        return "[NAME=]" * self.by_name + _METAVARS.get(self._part, "VALUE")

    @property
    def help(self) -> str:
        if self._part == "on":
            return "The columns that choose the table's rows."
        return self.field.description or ""

    def put(self, request: dict[str, Any], given: bool | list[str], is_column: IsColumn) -> None:
        def read(texts: list[str]) -> Any:
            value = self._value(texts, is_column)
            return _as_spelt(value, texts) if self._names_actions(request) else value

        if isinstance(given, bool) or not self.by_name:
            value = given if isinstance(given, bool) else read(given)
            _set(request, self.path, value)
            return
        texts: dict[str, list[str]] = {}
        for text in given:
            name, sign, rest = text.partition("=")
            named = sign and not is_column(text) and self._part != "uniform"
            for each in [name] if named else self._unnamed(request, text):
                texts.setdefault(each, []).append(rest if named else text)
        for name, own in texts.items():
            value = self._part == "uniform" or read(own)
            _set(request, (self.path[0], name, *self.path[1:]), value)

    def _names_actions(self, request: dict[str, Any]) -> bool:
        data = request.get("data")
        are_amounts = isinstance(data, dict) and data.get("action_type") == "continuous"
        return self._part in ("action", "actions") and not are_amounts

    def _unnamed(self, request: dict[str, Any], text: str) -> list[str]:
        """A form is named for its value. A setting goes to every policy that it suits."""
        if self._part not in _OWNERS:
            return [{"action": f"always {text}", "table": Path(text).stem}.get(self._part, text)]
        names = [
            name
            for name, policy in (request.get(self.path[0]) or {}).items()
            if {*(policy.get(RULE) or ())} & {*_OWNERS[self._part]}
        ]
        if not names:
            owner = f"--policy-{_OWNERS[self._part][0]}"
            raise usage_error(f"{self.names[0]} goes with {owner}, which no policy has.")
        return names

    def _value(self, texts: list[str], is_column: IsColumn) -> Any:
        several = "," in self.metavar
        if len(texts) > 1 and not several:
            raise usage_error(f"{self.names[0]} takes one value, but has {' and '.join(texts)}.")
        if self._part == "table":
            return _grid(Path(texts[0])) or texts[0]
        words = [
            word for text in texts for word in ([text] if is_column(text) else text.split(","))
        ]
        if self._part == "on":
            return words
        if "COLUMN" in self.metavar and any(map(is_column, words)):
            return words if len(words) > 1 else words[0]
        values = [_number(word.strip()) for word in words]
        if any(isinstance(value, str) for value in values):
            return words if several and len(words) > 1 else texts[0]
        return values if len(values) > 1 else values[0]


def _as_spelt(value: Any, texts: list[str]) -> Any:
    """Labels such as 007 and 1e3 stay text, or they would name the actions 7 and 1000."""
    if isinstance(value, str):
        return value
    words = [word.strip() for text in texts for word in text.split(",")]
    if words == [str(number) for number in (value if isinstance(value, list) else [value])]:
        return value
    return words if isinstance(value, list) else words[0]


def _grid(path: Path) -> list[list[float]] | None:
    """A CSV file of numbers alone has no header: it is a matrix, with a row for each action."""
    if path.suffix.lower() == ".csv" and path.is_file():
        with suppress(ValueError), path.open(encoding="utf-8-sig") as lines:
            if lines.read(1):
                lines.seek(0)
                return np.loadtxt(lines, delimiter=",", ndmin=2).tolist()  # type: ignore[no-any-return]
    return None


def with_rule_flags(flags: Iterable[Flag]) -> Iterator[Flag]:
    for flag in flags:
        if flag.path[-1] not in _PREFIXES:
            yield flag
            continue
        for name, field in Rule.model_fields.items():
            yield RuleFlag((*flag.path, name), field, flag.by_name)


def rule_hint(field: str, flags: Iterable[Flag]) -> str:
    """How a part of a rule that is at fault is typed."""
    for flag in flags:
        if isinstance(flag, RuleFlag) and ".".join(flag.path[-2:]) + "." in f"{field}.":
            return f" See {flag.names[0]} in --help."
    return ""
