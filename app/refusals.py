"""Pydantic's errors as one clear 422, which never echoes the input."""

from typing import Any, get_args

from pydantic import BaseModel
from pydantic_core import ErrorDetails

from app.errors import ServiceError
from estimators.errors import suggest


def refusal(model: type[BaseModel], errors: list[ErrorDetails]) -> ServiceError:
    """One fault, without the input. A misspelt name goes first: it is the cause of the others."""
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    path, owner = _locate(model, error["loc"])
    field, row = ".".join(path)[:200] or "body", error.get("ctx", {}).get("row")
    if error["type"] == "extra_forbidden":
        hint = _elsewhere(path[-1], model) or suggest(path[-1], owner.model_fields)
        message = f"is not a field{hint}"
    elif error["type"] == "model_type":
        message = "must be a JSON object"
    else:  # A union reports once for each form that it allows.
        alike = [e["msg"] for e in errors[:20] if _locate(model, e["loc"])[0] == path]
        message = "; or ".join(list(dict.fromkeys(alike))[:3])
        if error["type"] == "literal_error" and isinstance(error["input"], str):
            message += suggest(error["input"], error["ctx"]["expected"].split("'")[1::2])
    detail = f"{field}{'' if row is None else f' (row {row})'}: {message}"
    code = "invalid_data" if error["type"] == "invalid_data" else "invalid_request"
    name = path[-1] if code == "invalid_data" else field
    return ServiceError(422, code, detail + "." * (detail[-1] != "?"), field=name, row=row)


def _elsewhere(name: str, model: type[BaseModel]) -> str:
    """A hint for a real field at the wrong level."""
    if name in model.model_fields:
        return ". It belongs at the top level"
    inner = model_in(model.model_fields["data"].annotation)
    return ". It belongs inside data" if inner and name in inner.model_fields else ""


def _locate(
    model: type[BaseModel], loc: tuple[int | str, ...]
) -> tuple[list[str], type[BaseModel]]:
    """An error's path without Pydantic's tags for unions, and the model that it ends in."""
    path: list[str] = []
    owner = model
    inner: type[BaseModel] | None = model
    for part in loc:
        if inner is None:
            break
        path.append(str(part))
        owner = inner
        if part in inner.model_fields:
            # The forms of a condition are a union, whose tags would pass for fields.
            inner = None if part == "where" else model_in(inner.model_fields[str(part)].annotation)
    return path, owner


def model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(model_in, get_args(annotation))), None)
