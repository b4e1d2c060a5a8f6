"""From `data` to a checked log."""

from collections.abc import Collection
from typing import Any

import numpy as np

from app.data.limits import MAX_STEPS
from app.data.markers import check_markers, stored_count, stored_grouping
from app.data.schemas import Data, LoggedFields
from app.data.source import Source, array_fields
from app.data.stored_fields import choose_fields, lacks_model
from app.errors import ServiceError
from estimators.data.grouping import Grouping
from estimators.data.log import Log
from estimators.data.validation import ACTIONS, DIST, Q_MATRIX, STATES, make_log
from estimators.errors import DataError


def load_log(
    source: Source,
    data: Data | LoggedFields,
    needs: Collection[str] = (),
    optional: Collection[str] = (),
) -> Log:
    """The log, with only the stored columns that the analysis reads.

    `needs` and `optional` list any of `MODELS` and "state" (ids or features). A model that is not
    stored brings in the states, to be fitted from. A column of states or actions that nothing
    needs and that is unfit is left out with a note, since the request never asked for it.
    """
    named = choose_fields(source, data, needs, optional)
    spare = _spare(named, needs) - data.model_fields_set
    while True:
        try:
            return _make_log(source, data, named)
        except DataError as error:
            if error.field not in spare & named.keys():
                raise
            del named[error.field]
            source.notes.append(f"Not used: {source.explain(error).problem.detail}")


def _spare(named: Collection[str], needs: Collection[str]) -> set[str]:
    if "state" in needs or lacks_model(needs, named):
        return set()
    indexed = any(name in named for name in (DIST, "evaluation_policy_action", Q_MATRIX))
    return {*STATES} if indexed else {*STATES, "action"}


def _make_log(source: Source, data: Data | LoggedFields, named: dict[str, Any]) -> Log:
    kinds, fields = array_fields(Data), dict(named)
    if isinstance(fields.get("trajectory_id"), str) and isinstance(fields.get("step", ""), str):
        step = fields.pop("step", None)
        fields["trajectory_id"] = stored_grouping(source, fields["trajectory_id"], step)
    if isinstance(fields.get("step_per_trajectory"), str):
        fields["step_per_trajectory"] = stored_count(source)
    for name, value in fields.items():
        if name in kinds and not isinstance(value, Grouping):
            vectors = name in ACTIONS and data.action_type == "continuous"
            fields[name] = source.read(name, value, "numbers" if vectors else kinds[name].reader)
    if np.size(fields.get("reward", ())) > MAX_STEPS:
        raise ServiceError(413, "too_large", f"A log may have {MAX_STEPS:,} steps.")
    log, ids = make_log(**fields), fields.get("trajectory_id")
    if ids is None or isinstance(ids, Grouping):
        check_markers(source, data, named, log.episodes, ids.order if ids else None)
    return log
