"""Policies as rules, functions and fitted models. Only a model's output is sent."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ope_client.datasets import Dataset
from ope_client.errors import bad_data

RULES = ("evaluation_policy", "behavior_policy")
_STATES = ("state_features", "state")


def is_model(value: Any) -> bool:
    return callable(value) or hasattr(value, "predict") or hasattr(value, "predict_proba")


def with_models_called(
    fields: Mapping[str, Any], log: Any, data: Mapping[str, Any]
) -> dict[str, Any]:
    """A function gives an action a row, or a chance of each. A classifier gives `predict_proba`,
    for its `classes_`. Either may also stand for the `scores` or the `mean` of a rule.
    """
    fields = dict(fields)
    for name in filter(fields.__contains__, RULES):
        rule = fields[name]
        if is_model(rule):
            output, classes = _called(name, rule, log, data)
            if _is_lists(output) and not _is_continuous(data):
                fields[name] = {"probabilities": output, "actions": classes}
            elif name == RULES[0]:
                fields |= {name: None, "evaluation_policy_action": output}
            else:
                raise bad_data(name, "must give the chance of each action, not one action")
        elif isinstance(rule, Mapping):
            fields[name] = rule = dict(rule)
            if isinstance(rule.get("table"), Dataset):
                rule["table"] = rule["table"].id
            for part in [part for part, value in rule.items() if is_model(value)]:
                rule[part], classes = _called(f"{name}.{part}", rule[part], log, data)
                rule |= {} if classes is None else {"actions": classes}
    return fields


def _is_continuous(data: Mapping[str, Any]) -> bool:
    logger = data.get("behavior_policy")
    gaussian = isinstance(logger, Mapping) and logger.get("mean") is not None
    return gaussian or data.get("action_type") == "continuous"


def _is_lists(output: Any) -> bool:
    if hasattr(output, "shape") and len(output.shape) == 2:
        return bool(output.shape[1] > 1)
    return isinstance(next(iter(output), None), list | tuple | np.ndarray)


def _called(field: str, model: Any, log: Any, data: Mapping[str, Any]) -> tuple[Any, Any]:
    """Its output and, of a classifier, the action that each column is for."""
    states = _states(field, model, log, data)
    if hasattr(model, "predict_proba"):
        return model.predict_proba(states), getattr(model, "classes_", None)
    output = model.predict(states) if hasattr(model, "predict") else model(states)
    if not hasattr(output, "__len__") or isinstance(output, str):
        raise bad_data(field, "is called once, with all the rows, and must answer for each")
    return output, None


def _states(field: str, model: Any, log: Any, data: Mapping[str, Any]) -> Any:
    """The columns that the model was fitted on; else the log's states; else the whole frame."""
    columns = getattr(log, "column_names", getattr(log, "columns", None))
    columns = None if isinstance(log, Dataset) else columns
    fitted = list(getattr(model, "feature_names_in_", ()))
    if columns is not None and fitted and {*fitted} <= {*columns}:
        return _select(log, fitted)
    name = next((name for name in _STATES if data.get(name) is not None), None)
    given = None if name is None else data[name]
    names = None if log is None or isinstance(log, Mapping) else _as_names(given)
    if given is not None and names is None:
        return given if hasattr(given, "shape") else np.asarray(given)
    if columns is None:
        raise bad_data(
            field,
            "is a model, which is called on your side. Pass the log as a data frame, or give"
            " state_features or state as an array",
        )
    if names is None:
        return log
    return log[given] if name == "state" and isinstance(given, str) else _select(log, names)


def _as_names(given: Any) -> list[str] | None:
    """The columns that a field names: as one text, or a list, a tuple or an index of them."""
    names = [given] if isinstance(given, str) else given
    listed = isinstance(names, list | tuple) or hasattr(names, "get_loc")
    return list(names) if listed and isinstance(next(iter(names), None), str) else None


def _select(frame: Any, names: list[str]) -> Any:
    return frame.select(names) if hasattr(frame, "column_names") else frame[names]
