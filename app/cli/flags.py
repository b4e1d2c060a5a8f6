"""A command's flags, derived from its request model, and the request that they spell."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from app.body import JSON, parse_body
from app.data.arrays import column_of
from app.errors import ServiceError
from app.refusals import model_in

TARGET = "evaluation_policy_"
WHERE = ("where",)
NULLS = ("none", "null")
IsColumn = Callable[[str], bool]


def usage_error(detail: str) -> ServiceError:
    return ServiceError(422, "invalid_flag", detail)


def read_json(path: Path) -> dict[str, Any]:
    try:
        document = parse_body(path.read_bytes(), JSON)
    except ServiceError as error:
        raise usage_error(f"{path}: {error}") from None
    if not isinstance(document, dict):
        raise usage_error(f"{path} must hold a JSON object.")
    return document


@dataclass(frozen=True)
class Flag:
    """One field of a request, at `path`. With `by_name`, a policy's or a metric's goes between."""

    path: tuple[str, ...]
    field: FieldInfo
    by_name: bool = False

    @property
    def key(self) -> str:
        return "_".join(self.path)

    @property
    def names(self) -> list[str]:
        name = self.path[-1]
        short = f"policy_{name.removeprefix(TARGET)}"
        if self.path[0] == "metrics":
            words = ["metric" if name == "reward" else f"metric_{name}"]
        elif self.by_name:
            words = [short]
        elif self.path[0] == "data":
            words = [short, name] if name.startswith(TARGET) else [name]
        else:
            words = [self.key]
        return ["--" + word.replace("_", "-") for word in words]

    @property
    def section(self) -> str:
        if self.by_name:
            return f"{self.path[0].capitalize()} (repeat a flag for each)"
        return "Columns" if self.path[0] == "data" else "Settings"

    @property
    def is_switch(self) -> bool:
        return self.field.annotation in (bool, bool | None)

    @property
    def metavar(self) -> str:
        if self._is_column:
            return "[NAME=]" * self.by_name + ("COLUMN,..." if self._is_list else "COLUMN")
        if self.path == WHERE:
            return "COLUMN=A,B|FROM..TO"
        if self._is_mapping or self.by_name:
            return "NAME=VALUE"
        if model_in(self.field.annotation):
            return "FILE.json"
        return "VALUE,..." if self._is_list else "VALUE"

    @property
    def help(self) -> str:
        parts = [self.field.description or ""]
        choices = list(dict.fromkeys(_choices(self.field.annotation)))
        if choices and choices != ["auto"]:
            parts.append(f"Choices: {', '.join(choices)}.")
        default = self.field.default
        if isinstance(default, str | int | float | list) and not self.is_switch:
            shown = ",".join(map(str, default)) if isinstance(default, list) else default
            parts.append(f"Default: {shown}.")
        return " ".join(parts).strip()

    def put(self, request: dict[str, Any], given: bool | list[str], is_column: IsColumn) -> None:
        """Write what was typed into the request."""
        if isinstance(given, bool):
            _set(request, self.path, given)
        elif self.by_name:
            if not self._is_column and (bare := [text for text in given if "=" not in text]):
                raise usage_error(f"{self.names[0]} takes NAME=VALUE, not {bare[0]!r}.")
            for name, texts in _by_name(given, is_column).items():
                _set(request, (self.path[0], name, self.path[1]), self._value(texts, is_column))
        elif self.path == WHERE:
            for name, condition in _conditions(given).items():
                _set(request, (*WHERE, name), condition)
        elif self._is_mapping:
            for name, sign, text in (pair.rpartition("=") for pair in given):
                if not sign:
                    raise usage_error(f"{self.names[0]} takes NAME=VALUE, not {text!r}.")
                _set(request, (*self.path, name), _number(text))
        else:
            _set(request, self.path, self._value(given, is_column))

    def _value(self, texts: list[str], is_column: IsColumn) -> Any:
        if len(texts) > 1 and not self._is_list:
            raise usage_error(f"{self.names[0]} takes one value, but has {' and '.join(texts)}.")
        if self._is_column:
            return self._columns(texts, is_column)
        if texts[0].lower() in NULLS and len(texts) == 1:
            return None
        if model_in(self.field.annotation):
            return read_json(Path(texts[0]))
        words = [word.strip() for text in texts for word in text.split(",")]
        numbers = list(map(_number, words))
        forms = [numbers, words] if self._is_list else []
        if len(words) == 1 or not forms:
            forms.insert(0, _number(texts[0]))
        # The field's own type says whether "1" is a number, a list of one, or a label.
        for form in forms:
            with suppress(ValidationError):
                self._type.validate_python(form)
                return form
        return numbers if self._is_only_list else forms[0]  # The request's check names the fault.

    def _columns(self, texts: list[str], is_column: IsColumn) -> str | list[str] | None:
        """A column whose own name has a comma, or is "none", is still that column."""
        if texts[0].lower() in NULLS and len(texts) == 1 and not is_column(texts[0]):
            return None
        names = [
            name
            for text in texts
            for name in (text.split(",") if self._is_list and not is_column(text) else [text])
        ]
        return names if len(names) > 1 else names[0]

    @cached_property
    def _type(self) -> TypeAdapter[Any]:
        kind: Any = Annotated[self.field.annotation, None, *self.field.metadata]
        return TypeAdapter(kind, config=ConfigDict(strict=True))

    @cached_property
    def _forms(self) -> list[dict[str, Any]]:
        """The alternatives in the field's JSON schema, but for null."""
        if model_in(self.field.annotation):
            return []
        schema = self._type.json_schema()
        return [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]

    @property
    def _is_column(self) -> bool:
        return column_of(self.field) is not None

    @property
    def _is_mapping(self) -> bool:
        return not self._is_column and any(form.get("type") == "object" for form in self._forms)

    @property
    def _is_list(self) -> bool:
        if column := column_of(self.field):
            return column.takes_several
        return any(form.get("type") == "array" for form in self._forms)

    @property
    def _is_only_list(self) -> bool:
        return all(form.get("type") == "array" for form in self._forms)


def flags_of(request: type[BaseModel]) -> Iterator[Flag]:
    """A part whose fields are all optional gets a flag for each; any other part is a JSON file."""
    for name, field in request.model_fields.items():
        part = None if (name,) == WHERE else model_in(field.annotation)
        if part and not any(inner.is_required() for inner in part.model_fields.values()):
            by_name = _is_dict(field.annotation)
            for inner_name, inner in part.model_fields.items():
                yield Flag((name, inner_name), inner, by_name)
        elif name != "dataset_id":
            yield Flag((name,), field)


def _is_dict(annotation: Any) -> bool:
    return get_origin(annotation) is dict or any(map(_is_dict, get_args(annotation)))


def _choices(annotation: Any) -> Iterator[str]:
    for part in get_args(annotation):
        if get_origin(annotation) is Literal:
            yield str(part)
        else:
            yield from _choices(part)


def _by_name(texts: list[str], is_column: IsColumn) -> dict[str, list[str]]:
    """A policy or a metric that is given no name takes its column's."""
    named: dict[str, list[str]] = {}
    for text in texts:
        name, sign, columns = text.partition("=")
        if not sign or is_column(text):
            name = columns = text
        named.setdefault(name, []).append(columns)
    return named


def _conditions(texts: list[str]) -> dict[str, Any]:
    """Values stay text: the column's type says how they are compared."""
    conditions: dict[str, Any] = {}
    for text in texts:
        name, sign, values = text.partition("=")
        if not sign or name in conditions:
            raise usage_error(
                f"--where takes COLUMN=A,B or COLUMN=FROM..TO, once for a column, not {text!r}."
            )
        low, dots, high = values.partition("..")
        conditions[name] = {"from": low or None, "to": high or None} if dots else values.split(",")
    return conditions


def _number(text: str) -> int | float | str:
    """The text as a number, if it is one. "007" is no integer, since it may be a label."""
    with suppress(ValueError):
        if str(int(text)) == text:
            return int(text)
    with suppress(ValueError):
        return float(text)
    return text


def _set(request: dict[str, Any], path: tuple[str, ...], value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(request.get(name), dict):
            request[name] = {}
        request = request[name]
    request[path[-1]] = value
