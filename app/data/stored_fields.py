"""Which stored columns stand in for the fields that a request omits."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from app.analysis import Schema
from app.data.forms import stored_loggers
from app.data.rules import Rule
from app.data.schemas import Data, LoggedFields
from app.data.source import Source
from app.datasets.dataset import fold
from estimators import Estimator, fields_read
from estimators.fields import (
    CANDIDATES,
    DESIGN,
    EACH_LOGGER,
    ENDINGS,
    GROUPS,
    INITIAL,
    LOGGER_ID,
    LOGGER_MARGINAL,
    LOGGERS,
    MARGINALS,
    MODELS,
    Q_MATRIX,
    RULE,
    STATE_WEIGHT,
    STATES,
    TARGET_MARGINAL,
    TARGET_PSCORE,
    TARGETS,
    VALUE_COLUMNS,
    VALUES,
)

Fields = TypeVar("Fields", bound=LoggedFields)
# Where several are stored, the first is used. Ids come first: they alone allow any row order.
_MARKERS = ("trajectory_id", "done", "trajectory_length", "step_per_trajectory")
_Q_FIELDS = (Q_MATRIX, *VALUE_COLUMNS)
# With one step and discrete actions, Q̂ is the mean reward and every policy meets the same states.
SHARED_IN_ONE_STEP = (Q_MATRIX, STATE_WEIGHT)


@dataclass(frozen=True)
class Wanted:
    """What an analysis reads beside the log and its target.

    `estimators` must run, and `optional` lists any of `MODELS` and "state" that others could use.
    A model that is not there brings in the states, to be fitted from. `states` and `actions` say
    that those are needed in any case, and `rules` that some policy may choose among candidates.
    """

    estimators: Sequence[Estimator] = ()
    optional: Collection[str] = ()
    states: bool = False
    actions: bool = False
    rules: bool = False

    def needed(self, fields: Collection[str]) -> set[str]:
        """The models that the estimators read, of a policy with these fields."""
        return fields_read(self.estimators, _with_values(fields))

    def needs_states(self, fields: Collection[str]) -> bool:
        return self.states or bool(self.needed(fields) - _with_values(fields))

    def can_use_states(self, fields: Collection[str]) -> bool:
        return self.needs_states(fields) or bool({*self.optional} - _with_values(fields))


def _with_values(fields: Collection[str]) -> set[str]:
    present = {*fields, VALUES} if Q_MATRIX in fields else {*fields}
    return present & {*MODELS, INITIAL}


def under_rules(data: Fields, rules: Iterable[Rule | None]) -> Fields:
    gaussian = any(rule is not None and rule.mean is not None for rule in rules)
    if gaussian and "action_type" not in data.model_fields_set:
        return data.model_copy(update={"action_type": "continuous"})
    return data


def with_action_type(source: Source, data: LoggedFields) -> LoggedFields:
    """Actions are continuous under a Gaussian, as are another tool's rows of fractions."""
    dataset, data = (
        source.whole,
        under_rules(data, [data.behavior_policy, getattr(data, RULE, None)]),
    )
    if dataset is None or data.model_fields_set & {"action", "action_type"}:
        return data
    if fold(dataset.find("action") or "") != "actions":
        return data
    column = dataset.describe("action")
    if column.type != "float" or column.width is None or column.fault:
        return data
    if column.width == 1 and not (dataset.numbers("action")[:1000] % 1).any():
        return data
    return data.model_copy(update={"action_type": "continuous"})


def choose_fields(
    source: Source, data: LoggedFields, wanted: Wanted, is_bandit: Callable[[], bool]
) -> dict[str, object]:
    """The fields that the request gives, and the stored columns to read beside them."""
    if source.dataset is None:
        return source.named(data)
    stored = ["reward", "action", *DESIGN, *first_stored(source, data, _MARKERS)]
    stored += [LOGGER_ID, LOGGER_MARGINAL, GROUPS]
    if wanted.rules or data.behavior_policy or getattr(data, RULE, None):
        stored.append(CANDIDATES)
    if "pscore" not in data.model_fields_set:  # Null asks for none, so that it can be fitted.
        stored += first_stored(source, data, LOGGERS)
    # One stored flag alone may miss half of the endings, or mean something else.
    pair = ENDINGS[1:]
    if source.named(data, stored).keys().isdisjoint(_MARKERS) and source.named(
        data, pair
    ).keys() >= {*pair}:
        stored += pair
    if "trajectory_id" in source.named(data, stored):
        stored.append("step")
    if isinstance(data, Data):
        stored += first_stored(source, data, TARGETS)
        stored += [TARGET_MARGINAL] * _is_stored(source, data, TARGETS)
        compact = TARGET_PSCORE in source.named(data, stored)
        stored += _owned(source, data, _models(source, data, wanted, compact), is_bandit)
    states = first_stored(source, data, STATES)
    if not wanted.can_use_states(source.named(data, stored)):
        states = []
    loggers = {} if EACH_LOGGER in data.model_fields_set else stored_loggers(source)
    return source.named(data, stored + states) | ({EACH_LOGGER: loggers} if loggers else {})


def first_stored(source: Source, data: Schema, names: Collection[str]) -> list[str]:
    """Among alternatives, what the request names wins; else the first that is stored, if any. One
    under its own name goes before one under another tool's.
    """
    if any(getattr(data, name) is not None for name in names):
        return []
    stored = [name for name in names if name not in data.model_fields_set and source.has(name)]
    stored = [name for name in stored if name != RULE]  # Such a column holds a policy's name.
    return sorted(stored, key=lambda name: name not in map(fold, source.found([name])))[:1]


def _models(source: Source, data: Data, wanted: Wanted, compact: bool) -> list[str]:
    """`compact` says that the target is only the logged action's probability."""
    needed, models = wanted.needed([VALUES]), list[str]()
    if VALUES in {*needed, *wanted.optional}:
        # Such a target cannot use a matrix of Q̂. If nothing else will do, reading it explains why.
        forms: tuple[str, ...] = _Q_FIELDS
        if compact and data.action_type == "discrete":
            forms = (*VALUE_COLUMNS, Q_MATRIX) if VALUES in needed else VALUE_COLUMNS
        chosen = first_stored(source, data, forms)
        by_matrix = Q_MATRIX in chosen or data.state_action_value_prediction is not None
        models += chosen if by_matrix else VALUE_COLUMNS
        if data.model_fields_set.isdisjoint(_Q_FIELDS):  # Else they are another model's values.
            models.append(INITIAL)
    read = {*wanted.needed(source.named(data, models)), *wanted.optional}
    return models + [name for name in MARGINALS if name in read]


def _owned(
    source: Source, data: Data, models: list[str], is_bandit: Callable[[], bool]
) -> list[str]:
    """Stored models belong to the stored target and reward. No other takes them unless named."""
    models = [name for name in models if name not in data.model_fields_set and source.has(name)]
    target, reward = _is_stored(source, data, TARGETS), is_stored_reward(source, data)
    shared = [name for name in models if reward or name in MARGINALS]
    if not target:
        shared = [name for name in shared if name in SHARED_IN_ONE_STEP]
        shared = shared if shared and is_bandit() else []
    if others := [name for name in models if name not in shared]:
        whose = "reward than this one" if target else "policy than this target"
        why = (
            f"The stored {', '.join(others)} may belong to another {whose}."
            " To use such a column, name it in the request"
        )
        source.notes.append(f"Not used: {why[0].lower()}{why[1:]}.")
        source.withheld |= dict.fromkeys([*others, *[Q_MATRIX] * (VALUES in others)], why)
    return shared


def is_stored_reward(source: Source, data: LoggedFields) -> bool:
    """Where no column is called reward, the one that a request maps to it is the only claimant."""
    return _is_stored(source, data, ["reward"]) or (
        isinstance(data.reward, str) and not source.has("reward")
    )


def _is_stored(source: Source, data: Schema, alternatives: Collection[str]) -> bool:
    """Whether the request takes the column that it would take with no word on these fields."""
    dataset, default = source.dataset, next(filter(source.has, alternatives), None)
    for field, given in source.named(data, first_stored(source, data, alternatives)).items():
        if field in alternatives:
            named = dataset and field == default and isinstance(given, str) and dataset.find(given)
            return bool(dataset and named and named == dataset.find(field))
    return True
