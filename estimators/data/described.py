"""A policy from its description: a constant, uniform, scores, chances, a Gaussian or a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from estimators.arrays import Floats, safe_log
from estimators.data import checks
from estimators.data.choosing import Greedy, Rule, Softmax
from estimators.data.kernels import log_kernel
from estimators.data.log import Log
from estimators.data.lookup import looked_up
from estimators.data.policy import ByLoggedAction, Deterministic, Policy, Smoothed
from estimators.data.scored import Chooser
from estimators.errors import DataError, missing, suggest


class Description(TypedDict, total=False):
    """One of the forms, with the keys that go with it."""

    action: Any
    uniform: bool | None
    scores: Any
    temperature: float | None
    epsilon: float | None
    top_k: int | None
    probabilities: Any
    # What `uniform` is over, or what the columns of `scores` are: a list, or their number.
    actions: Any
    mean: ArrayLike | None
    std: ArrayLike | None
    table: Any
    on: Any


_SETTINGS = ("temperature", "epsilon", "top_k")
_FORMS = {
    "action": (),
    "uniform": ("actions",),
    "scores": ("actions", *_SETTINGS),
    "probabilities": ("actions",),
    "mean": ("std",),
    "table": ("on",),
}


def is_gaussian(description: Any) -> bool:
    return isinstance(description, Mapping) and description.get("mean") is not None


def described(log: Log, name: str, description: Any, width: int | None = None) -> Policy:
    """`name` is the field's. `width` is that of any matrix which the actions index."""
    parts = _parts(name, description)
    form = _form(name, parts)
    log.need("action", name)
    if log.continuous != (form == "mean") and form not in ("action", "table"):
        kind = 'set action_type to "continuous"' if form == "mean" else "give mean and std"
        problem = f"does not suit {'continuous' if log.continuous else 'discrete'} actions: {kind}"
        raise DataError(f"{name}.{form}", problem)
    chooser = Chooser(log, name, parts.get("actions"), width)
    match form:
        case "action":
            policy = _constant(log, f"{name}.action", parts["action"])
        case "uniform":
            policy = chooser.uniform()
        case "scores":
            policy = chooser.scored(parts["scores"], _rule(name, parts))
        case "probabilities":
            policy = chooser.weighted(parts["probabilities"])
        case "mean":
            policy = _gaussian(log, name, parts)
        case _:
            policy = looked_up(log, name, parts["table"], parts.get("on"))
    return replace(policy, described=True)


def _parts(name: str, description: Any) -> dict[str, Any]:
    if not isinstance(description, Mapping):
        raise DataError(name, 'must be an object, such as {"uniform": true}')
    for key in description:
        if key not in (known := Description.__annotations__):
            raise DataError(f"{name}.{key}", f"is not a field{suggest(str(key), known)}")
    parts = {key: value for key, value in description.items() if value is not None}
    return {key: value for key, value in parts.items() if key != "uniform" or value}


def _form(name: str, parts: dict[str, Any]) -> str:
    forms = [form for form in _FORMS if form in parts]
    if len(forms) != 1:
        found = f", not {' and '.join(forms)}" if forms else ""
        raise DataError(name, f"needs one of {', '.join(_FORMS)}{found}")
    for key in parts.keys() - {forms[0], *_FORMS[forms[0]]}:
        owners = " or ".join(form for form, keys in _FORMS.items() if key in keys)
        raise DataError(f"{name}.{key}", f"goes with {owners}, not with {forms[0]}")
    return forms[0]


def _rule(name: str, parts: dict[str, Any]) -> Rule:
    setting = checks.one_of(False, **{f"{name}.{key}": parts.get(key) for key in _SETTINGS})
    if setting is None:
        return Greedy()
    key = setting.rpartition(".")[2]
    value = float(checks.numbers(setting, [parts[key]])[0])
    holds, must = {
        "temperature": (value >= 1e-100, "be above 0. For the best action alone, leave it out"),
        "epsilon": (0 <= value <= 1, "lie between 0 and 1"),
        "top_k": (value >= 1 and value % 1 == 0, "be 1, 2, 3, …"),
    }[key]
    if not holds:
        raise DataError(setting, f"must {must}")
    if key == "temperature":
        return Softmax(value)
    return Greedy(epsilon=value) if key == "epsilon" else Greedy(top_k=int(min(value, 2**31)))


def _constant(log: Log, field: str, action: Any) -> Policy:
    assert log.given is not None
    n_rows = log.episodes.n_steps
    if log.continuous:
        return Smoothed(log, np.array(_by_dimension(log, field, np.reshape(action, (1, -1)))))
    if np.ndim(action):
        raise DataError(field, "is one action. Give one for each row as evaluation_policy_action")
    label = action.item() if isinstance(action, np.generic | np.ndarray) else action
    if isinstance(label, float) and label % 1 and log.action_labels is not None:
        label = str(label)  # A dose, which a stored column spells as text.
    try:
        code, labels = log.given.actions.read_choices([label], None, field)
    except DataError as error:
        raise DataError(field, error.message) from None
    return Deterministic(log, np.full(n_rows, code[0]), labels=labels)


def _gaussian(log: Log, name: str, parts: dict[str, Any]) -> Policy:
    if "std" not in parts:
        raise missing(f"{name}.std", "is required with mean")
    field = f"{name}.std"
    checks.numbers(
        field, np.atleast_1d(parts["std"]), (1, 2), low=1e-100, problem="must be above 0"
    )
    mean, std = (_by_dimension(log, f"{name}.{key}", parts[key]) for key in ("mean", "std"))
    with np.errstate(over="ignore"):
        gaps = (log.need("action", name) - mean) / std
        logs = log_kernel("gaussian", gaps, np.ones(gaps.shape[1])) - safe_log(std).sum(axis=1)
    if logs.max() > np.log(checks.LARGEST):
        raise DataError(field, f"is so small that the density passes {checks.LARGEST:g}")
    return ByLoggedAction(log, np.exp(logs))


def _by_dimension(log: Log, field: str, values: Any) -> Floats:
    """(N, d), from a number, one for each dimension, one for each row, or a matrix."""
    assert log.given is not None
    shape, n_rows = log.need("action", field).shape, log.given.n_rows
    array = checks.numbers(field, np.atleast_1d(values), (1, 2))
    if array.ndim == 1:
        array = array[:, None] if len(array) == n_rows else array[None]
    if len(array) not in (1, n_rows) or array.shape[1] not in (1, shape[1]):
        problem = f"has the shape {np.shape(values)}, but action has {(n_rows, shape[1])}"
        raise DataError(field, problem)
    return np.broadcast_to(array[log.given.origin] if len(array) > 1 else array, shape)
