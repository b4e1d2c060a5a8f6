"""Which stored columns stand in for the fields that a request omits."""

from collections.abc import Collection

from app.data.schemas import Data, LoggedFields
from app.data.source import Source
from estimators.core.catalogue import MODEL_FIELD
from estimators.data.validation import INITIAL, MARGINALS, Q_MATRIX, STATES, TARGETS, VALUE_COLUMNS

MODELS = (MODEL_FIELD, *MARGINALS)
# Where several are stored, the first is used. Ids come first: they alone allow any row order.
_MARKERS = ("trajectory_id", "done", "trajectory_length", "step_per_trajectory")
_Q_FIELDS = (Q_MATRIX, *VALUE_COLUMNS)


def lacks_model(wanted: Collection[str], fields: Collection[str]) -> bool:
    """Whether any wanted model is missing from the fields, and so would be fitted."""
    present = {*fields, MODEL_FIELD} if Q_MATRIX in fields else fields
    return any(name in wanted and name not in present for name in MODELS)


def choose_fields(
    source: Source, data: Data | LoggedFields, needs: Collection[str], optional: Collection[str]
) -> dict[str, object]:
    """The fields that the request gives, and the stored columns to read beside them."""
    if source.dataset is None:
        return source.named(data)
    wanted = {*needs, *optional}
    stored = ["reward", "pscore", "action", *_first_stored(source, data, _MARKERS)]
    if "trajectory_id" in source.named(data, stored):
        stored.append("step")
    if isinstance(data, Data):
        stored += _first_stored(source, data, TARGETS)
        compact = "evaluation_policy_pscore" in source.named(data, stored)
        models = _models(source, data, wanted, compact, MODEL_FIELD in needs)
        _note_other_policy(source, data, models)
        stored += models
    states = _first_stored(source, data, STATES)
    if not ("state" in wanted or lacks_model(wanted, source.named(data, stored))):
        # State ids still tell the diagnostics which actions the log never tries, and cost little.
        states = [name for name in states if name == "state"]
    return source.named(data, stored + states)


def _first_stored(source: Source, data: LoggedFields, names: Collection[str]) -> list[str]:
    """Among alternatives, what the request names wins; else the first that is stored, if any."""
    if any(getattr(data, name) is not None for name in names):
        return []
    return [name for name in names if name not in data.model_fields_set and source.has(name)][:1]


def _models(source: Source, data: Data, wanted: set[str], compact: bool, needed: bool) -> list[str]:
    """`compact` says that the target is only the logged action's probability."""
    models = [name for name in MARGINALS if name in wanted]
    if MODEL_FIELD not in wanted:
        return models
    # Such a target cannot use a matrix of Q̂. If nothing else will do, reading it explains why.
    forms: tuple[str, ...] = _Q_FIELDS
    if compact and data.action_type == "discrete":
        forms = (*VALUE_COLUMNS, Q_MATRIX) if needed else VALUE_COLUMNS
    chosen = _first_stored(source, data, forms)
    by_matrix = Q_MATRIX in chosen or data.state_action_value_prediction is not None
    models += chosen if by_matrix else VALUE_COLUMNS
    if data.model_fields_set.isdisjoint(_Q_FIELDS):  # Else they are another model's values.
        models.append(INITIAL)
    if needed and lacks_model([MODEL_FIELD], source.named(data, models)):
        models.append(MARGINALS[1])  # The interval of a fitted `dm` reads them.
    return list(dict.fromkeys(models))


def _note_other_policy(source: Source, data: Data, models: list[str]) -> None:
    own = any(getattr(data, name) is not None for name in TARGETS)
    borrowed = [name for name in models if name not in data.model_fields_set and source.has(name)]
    if own and borrowed and any(source.has(name) for name in TARGETS):
        source.notes.append(
            f"The stored {', '.join(borrowed)} were used with the request's own target. If they"
            " belong to the stored target, send this policy's, or set them to null."
        )
