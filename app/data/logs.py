"""From `data` to a checked log."""

from collections.abc import Collection
from typing import Any

import numpy as np

from app.data.forms import COMPOSITE, in_action_order, read_composite
from app.data.limits import MAX_STEPS
from app.data.markers import MARKING, read_markers, stored_endings
from app.data.rows import choose_rows, without_final_states
from app.data.schemas import Data, LoggedFields
from app.data.source import Source, array_fields
from app.data.stored_fields import Wanted, choose_fields, with_action_type
from app.data.suspects import suspected_clusters
from app.data.witnesses import names_cut
from app.errors import ServiceError
from estimators import DataError, Grouping, Log, make_log
from estimators.fields import (
    CANDIDATES,
    CHOICE,
    DIST,
    GROUPS,
    LOGGER_DIST,
    LOGGER_ID,
    LOGGER_RULE,
    Q_MATRIX,
    RULE,
    STATES,
)

_BY_ACTION = (DIST, Q_MATRIX, LOGGER_DIST)


def load_log(source: Source, data: LoggedFields, wanted: Wanted) -> Log:
    """The log, with only the stored columns that the analysis reads.

    A column of states or actions that nothing needs and that is unfit is left out with a note,
    since the request never asked for it.
    """
    data = with_action_type(source, data)
    named = choose_fields(
        source, data, wanted, lambda: is_bandit(load_log(source, data.logged(), Wanted()))
    )
    named = choose_rows(source, data, named)
    if GROUPS not in data.model_fields_set and "action" not in named:
        named.pop(GROUPS, None)
    spare = {*_spare(named, wanted), GROUPS, LOGGER_ID} - data.model_fields_set
    while True:
        try:
            return _make_log(source, data, named)
        except DataError as error:
            if error.field not in spare & named.keys():
                raise
            del named[error.field]
            source.notes.append(f"Not used: {source.explain(error).problem.detail}")


def is_bandit(log: Log) -> bool:
    return log.episodes.horizon == 1 and not log.continuous


def indexes_actions(fields: Collection[str]) -> bool:
    readers = (DIST, CHOICE, RULE, Q_MATRIX, LOGGER_DIST, LOGGER_RULE, CANDIDATES)
    return any(name in fields for name in readers)


def _spare(named: Collection[str], wanted: Wanted) -> set[str]:
    if wanted.needs_states(named):
        return set()
    return {*STATES} if wanted.actions or indexes_actions(named) else {*STATES, "action"}


def read_fields(source: Source, named: dict[str, Any], continuous: bool) -> dict[str, Any]:
    """The fields, with the columns that they name read."""
    kinds, fields = array_fields(Data), dict(named)
    for name, value in named.items():
        if name in kinds and name not in COMPOSITE:
            vectors = continuous and name in ("action", CHOICE)
            value = in_action_order(source, value) if name in _BY_ACTION else value
            fields[name] = source.read(name, value, "numbers" if vectors else kinds[name].reader)
    for name in filter(named.__contains__, COMPOSITE):
        fields[name] = read_composite(source, name, named[name], continuous)
    return fields


def _make_log(source: Source, data: LoggedFields, named: dict[str, Any]) -> Log:
    others = {name: value for name, value in named.items() if name not in MARKING}
    fields = read_markers(source, named)
    source.log_fields = named
    fields |= read_fields(source, others, data.action_type == "continuous")
    if np.size(fields.get("reward", ())) > MAX_STEPS:
        raise ServiceError(413, "too_large", f"A log may have {MAX_STEPS:,} steps.")
    _order_done(source, fields)
    if trimmed := without_final_states(fields):
        fields |= trimmed
        source.notes.append("The states have extra rows, which were left out as final states.")
    log = make_log(**fields)
    assert log.given is not None
    more: dict[str, Any] = {**stored_endings(source, data, named, log.given.rows)}
    if "cluster_id" not in {*fields, *data.model_fields_set}:
        more["suspected_cluster_id"] = suspected_clusters(source, log)
    if any(column is not None for column in more.values()):
        log = make_log(**fields, **more)
    _note_censored(source, log)
    source.notes += [note for each in (log.logger, log.target) if each for note in each.notes]
    if "step" not in named and log.given is not None:
        _note_joined(source, log.given.rows)
    return log


def _order_done(source: Source, fields: dict[str, Any]) -> None:
    """Of stored columns in `done`, only one whose name says so is `truncated`. Others, such as
    death and discharge, are all real endings.
    """
    names = source.columns.get("done", []) if "done" in fields else []
    if len(names) > 1 and fields["done"].shape[1] == len(names):
        cuts = np.array([names_cut(name) for name in names])
        flags = fields["done"]
        fields["done"] = np.column_stack([flags[:, ~cuts].any(axis=1), flags[:, cuts].any(axis=1)])


def _note_joined(source: Source, rows: Grouping) -> None:
    """Only the user knows whether ids start again in each file, or a file stops in mid-episode."""
    dataset = source.dataset
    if dataset is None or len(dataset.parts) == 1 or len(rows.lengths) == dataset.n_rows:
        return
    if rows.lengths.sum() != dataset.n_rows:  # The fields are inline, and have other rows.
        return
    first, last = (
        dataset.edges.searchsorted(x, "right") for x in (rows.first_rows(), rows.last_rows())
    )
    if count := np.count_nonzero(first != last):
        source.notes.append(
            f"Of the episodes, {count:,} go on in a later part. If each file holds episodes of its"
            " own, give them ids that no other file has, or mark the end of each file's last."
        )


def _note_censored(source: Source, log: Log) -> None:
    if log.uncut:
        count = log.uncut.episodes.n - log.episodes.n
        source.notes.append(
            f"Cut short: {count:,} of the episodes. They are truncated, or never done. Their future"
            " is estimated from the other episodes, which is right if the cut did not depend on"
            " how an episode went. If these really ended, mark them as terminated."
        )
